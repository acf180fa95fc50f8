"""Counts that add up, and the scores that derive from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spanlab.errors import unknown
from spanlab.markup import facts

Average = Literal["micro", "macro"]
Floats = NDArray[np.float64]


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Tally:
    """For each document and label: predictions right, predictions, gold found, and gold."""

    documents: Sequence[str]
    labels: Sequence[str]
    counts: Floats
    """Shape (documents, labels, 4)."""

    def scores(self, average: Average = "micro") -> Scores:
        return Scores(*derive(self.counts.sum(axis=0), average).tolist())

    def _repr_html_(self) -> str:
        rows = {"all labels": self.scores(), **self.per_label()}
        told = "precision {:.3f}, recall {:.3f}, F1 {:.3f}".format
        return facts(f"{len(self.documents):,} texts", {n: told(*own) for n, own in rows.items()})

    def per_label(self) -> dict[str, Scores]:
        return {label: self.only(label).scores() for label in self.labels}

    def only(self, *labels: str) -> "Tally":
        kept = [index for index, label in enumerate(self.labels) if label in labels]
        return Tally(self.documents, [self.labels[index] for index in kept], self.counts[:, kept])

    def without(self, label: str) -> "Tally":
        return self.only(*(other for other in self.labels if other != label))

    @property
    def gold(self) -> int:
        return int(self.counts[..., 3].sum())

    @property
    def predicted(self) -> int:
        return int(self.counts[..., 1].sum())


def divide(top: Floats | np.float64, bottom: Floats | np.int64) -> Floats:
    """A share of nothing is 0, as in the official scorers."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


def derive(totals: Floats, average: Average) -> Floats:
    """Precision, recall and F1, shape (..., 3), from totals of shape (..., labels, 4).

    The macro average is over the labels that occur in the gold or the predictions.
    """
    if average not in ("micro", "macro"):
        raise unknown("average", average, ("micro", "macro"))
    if average == "micro":
        totals = totals.sum(axis=-2, keepdims=True)
    right, predicted, found, gold = np.moveaxis(totals, -1, 0)
    precision, recall = divide(right, predicted), divide(found, gold)
    scores = np.stack([precision, recall, divide(2 * precision * recall, precision + recall)], -1)
    occurring = (predicted + gold > 0).sum(axis=-1, keepdims=True)
    return divide(scores.sum(axis=-2), occurring)
