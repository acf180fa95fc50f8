"""Entity-level scores: a mention is right or wrong as a whole."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, count
from operator import itemgetter
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from spanlab.documents import Annotations, Codes, Document, annotations
from spanlab.errors import SpanlabError, unknown
from spanlab.scoring.tally import Tally

Match = Literal["strict", "overlap", "socialdisner-overlap"]
_Numbers = NDArray[np.int64]


def score_entities(
    gold: Annotations | Sequence[Document],
    predicted: Annotations | Sequence[Document],
    match: Match = "strict",
    *,
    codes: bool = False,
    valid_codes: Collection[str] | None = None,
) -> Tally:
    """Count matches in the gold's documents, ignoring predictions for any others.

    `strict` needs the same label and offsets and, with `codes`, the same set of codes: these are
    LivingNER's subtasks 1 and 2, and SocialDisNER's strict score. `overlap` needs the same label
    and a shared character. `socialdisner-overlap` also accepts spans that only touch, and counts
    every matching pair. Of mentions with the same label and offsets, the first counts. A mention
    with a code outside `valid_codes` is dropped.
    """
    if codes and match != "strict":
        raise SpanlabError("Codes are scored on strict matches only. Use match='strict'.")
    return Pairing(gold, predicted, codes=codes, valid_codes=valid_codes).tally(match)


class _Side(NamedTuple):
    """Distinct mentions in order. A group is a document and a label, and has offsets of its own."""

    groups: _Numbers
    starts: _Numbers
    ends: _Numbers
    codes: _Numbers

    def partners(self, others: "_Side", reach: int) -> _Numbers:
        """How many of `others` each overlaps; a `reach` of 1 includes those that only touch."""
        begun = np.searchsorted(others.starts, self.ends + reach)
        return begun - np.searchsorted(np.sort(others.ends), self.starts + 1 - reach)


class Pairing:
    """Gold and predicted mentions as arrays, ready for any kind of match."""

    def __init__(
        self,
        gold: Annotations | Sequence[Document],
        predicted: Annotations | Sequence[Document],
        *,
        codes: bool = False,
        valid_codes: Collection[str] | None = None,
    ) -> None:
        gold, predicted = as_annotations(gold), as_annotations(predicted)
        require_shared_documents(gold, predicted)
        self.documents = sorted(gold)
        lists = [side.get(name, ()) for side in (gold, predicted) for name in self.documents]
        mentions = list(chain.from_iterable(lists))

        def column(field: int, numbers: Mapping[Any, int] | None = None) -> _Numbers:
            values = map(itemgetter(field), mentions)
            return np.fromiter(map(numbers.get, values) if numbers else values, np.int64)

        self.labels = sorted(set(map(itemgetter(2), mentions)))
        owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        groups = owners * len(self.labels) + column(2, dict(zip(self.labels, count())))
        starts, ends = column(0), column(1)
        stride = ends.max(initial=0) + 2
        shift = groups * stride
        numbers = np.zeros(len(mentions), np.int64)
        if codes:
            numbers = column(3, _numbered(set(map(itemgetter(3), mentions)), valid_codes))
        every = np.stack([groups, starts + shift, ends + shift, numbers])
        every = every[:, np.lexsort(every[2:0:-1])]  # stable, so the first of equal spans leads
        every = every[:, np.diff(every[1:3], prepend=-1).any(axis=0) & (every[3] >= 0)]
        self._groups = len(self.documents) * len(self.labels)
        ours, theirs = np.split(every, [np.searchsorted(every[0], self._groups)], axis=1)
        theirs[0] -= self._groups
        theirs[1:3] -= self._groups * stride
        self._gold, self._predicted = _Side(*ours), _Side(*theirs)

    def tally(self, match: Match = "strict") -> Tally:
        if match not in get_args(Match):
            raise unknown("match", match, get_args(Match))
        gold, predicted = self._gold, self._predicted

        def total(groups: _Numbers, weights: Any = None) -> NDArray[Any]:
            return np.bincount(groups, weights, self._groups)

        of_gold, of_predicted = total(gold.groups), total(predicted.groups)
        if match == "strict":
            both = np.concatenate([gold, predicted], axis=1)
            both = both[:, np.lexsort(both[2:0:-1])]
            right = found = total(both[0, 1:], ~np.diff(both).any(axis=0))
        elif match == "overlap":
            right = total(predicted.groups, predicted.partners(gold, 0) > 0)
            found = total(gold.groups, gold.partners(predicted, 0) > 0)
        else:
            right = found = total(gold.groups, partners := gold.partners(predicted, 1))
            of_predicted = right + total(predicted.groups, predicted.partners(gold, 1) == 0)
            of_gold = found + total(gold.groups, partners == 0)
        counts = np.stack([right, of_predicted, found, of_gold], axis=1).astype(float)
        return Tally(
            self.documents, self.labels, counts.reshape(len(self.documents), len(self.labels), 4)
        )


def _numbered(codes: Iterable[Codes], valid_codes: Collection[str] | None) -> dict[Codes, int]:
    """The same number for the same set of codes, and -1 for an invalid one."""
    sets: dict[frozenset[str], int] = {}
    return {
        own: sets.setdefault(frozenset(own), len(sets))
        if has_valid_codes(own or [""], valid_codes)
        else -1
        for own in codes
    }


def as_annotations(source: Annotations | Sequence[Document]) -> Annotations:
    return source if isinstance(source, Mapping) else annotations(source)


def require_shared_documents(gold: Collection[str], predicted: Collection[str]) -> None:
    if not gold:
        raise SpanlabError("The gold has no documents, so there is nothing to score against.")
    if predicted and not any(name in gold for name in predicted):
        raise SpanlabError(
            f"No predicted document is in the gold: the predictions name {min(predicted)!r}, and "
            f"the gold {min(gold)!r}. Check the split and the file names."
        )


def has_valid_codes(codes: Iterable[str], valid_codes: Collection[str] | None) -> bool:
    return valid_codes is None or all(code in valid_codes for code in codes if code != "H")
