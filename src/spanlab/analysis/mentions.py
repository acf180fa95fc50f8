"""A table of gold mentions, and rates over its groups: the ground of most analyses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from spanlab.documents import Corpus, Document, Entry
from spanlab.results import Result
from spanlab.scoring.intervals import Interval, bootstrap
from spanlab.scoring.tally import Floats, divide
from spanlab.text.words import fold, words

ALL = "All labels"
LENGTH = "words in the mention"
_MAX_LABEL_PANELS = 3

Results = Mapping[str, Result]


def mention_table(documents: Sequence[Document]) -> pd.DataFrame:
    """A row for each distinct mention, with its folded text as `form`."""
    rows = []
    for document in documents:
        for mention in document.mentions:
            text = document.text_of(mention)
            length = sum(word[0].isalnum() for word in words(text))
            rows.append((document.id, *mention[:4], fold(text), max(length, 1)))
    table = pd.DataFrame(
        rows, columns=["filename", "start", "end", "label", "codes", "form", "words"]
    )
    table[LENGTH] = [str(n) if n < 4 else "4+" for n in table["words"]]
    return table.drop_duplicates(["filename", "start", "end", "label"], ignore_index=True)


def frequencies(table: pd.DataFrame, training: Iterable[Entry]) -> list[int]:
    """How often each mention's form had the same label in training."""
    counts = Counter((fold(entry.text), entry.label) for entry in training)
    return [counts[key] for key in zip(table["form"], table["label"], strict=True)]


def outcomes(corpus: Corpus, results: Results) -> pd.DataFrame:
    """A row for each system and gold mention: was it `found`, `coded` rightly, seen in training?"""
    gold, training = mention_table(corpus.evaluation), corpus.training_entries
    keys = list(zip(gold["filename"], gold["start"], gold["end"], gold["label"], strict=True))
    tables = []
    for name, result in results.items():
        known = result.learned_from
        codes = {(d, *m[:3]): m.codes for d, own in result.predictions.items() for m in own[::-1]}
        tables.append(
            gold.assign(
                system=name,
                frequency=frequencies(gold, (e for e in training if e.document in known)),
                found=[key in codes for key in keys],
                answer=[codes.get(key, ()) for key in keys],
                coded=[codes.get(key) == own for key, own in zip(keys, gold["codes"], strict=True)],
            )
        )
    table = pd.concat(tables, ignore_index=True)
    return table.assign(mentions=np.where(table["frequency"] > 0, "seen", "unseen"))


def all_then_by_seen(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of `outcomes` once as "all" mentions, then again as seen and unseen ones."""
    return pd.concat([table.assign(mentions="all"), table.sort_values("mentions", kind="stable")])


def label_scopes(labels: Iterable[str]) -> Iterator[tuple[str, list[str] | None]]:
    """All labels together, then each on its own if there are few enough to draw side by side."""
    yield ALL, None
    if 1 < len(distinct := sorted(set(labels))) <= _MAX_LABEL_PANELS:
        yield from ((label, [label]) for label in distinct)


def with_scopes(table: pd.DataFrame) -> pd.DataFrame:
    """The rows once under each of `label_scopes`."""
    return pd.concat(
        (table if kept is None else table[table["label"].isin(kept)]).assign(label=name)
        for name, kept in label_scopes(table["label"])
    )


def ratio(totals: Floats) -> Floats:
    """The first total over the second; NaN where a resample has none of the second."""
    top, bottom = totals[..., 0], totals[..., 1]
    return np.where(bottom > 0, divide(top, bottom), np.nan)


def rates(table: pd.DataFrame, by: list[str], top: str, bottom: str | None = None) -> pd.DataFrame:
    """For each group, the sum of `top` over that of `bottom` (or the rows), with an interval."""
    table = table.assign(_top=table[top], _bottom=table[bottom] if bottom else 1)
    rows = []
    for key, group in table.groupby(by, sort=False):
        counts = group.groupby("filename")[["_top", "_bottom"]].sum().to_numpy(float)
        if size := int(counts[:, 1].sum()):
            estimate = bootstrap(counts, ratio)
            rows.append([*key, size, *estimate])
    return pd.DataFrame(rows, columns=[*by, "n", *Interval._fields])


def calibration(
    table: pd.DataFrame, by: list[str], right: str, edges: Sequence[float]
) -> pd.DataFrame:
    """In each band of `confidence`, the share that is `right` beside the mean confidence."""
    names = np.array([f"{float(low)} to {float(high)}" for low, high in pairwise(edges)])
    table = table.assign(band=names[np.digitize(table["confidence"], edges[1:-1])])
    shares = {"share right": right, "mean confidence": "confidence"}
    rows = [rates(table, [*by, "band"], own).assign(measure=n) for n, own in shares.items()]
    return pd.concat(rows).rename(columns={"band": "confidence"})


def pick(table: pd.DataFrame, **where: Any) -> Interval | None:
    """The estimate in the first row that has the given values."""
    for column, value in where.items():
        table = table[table[column] == value]
    return Interval(*table.iloc[0][list(Interval._fields)]) if len(table) else None


def wide(table: pd.DataFrame, rows: str | list[str], columns: str | list[str]) -> pd.DataFrame:
    """A table of estimates laid out for reading, as `value [low, high]`."""
    cells = [str(Interval(*row)) for row in table[list(Interval._fields)].to_numpy()]
    laid_out = table.assign(cell=cells).pivot_table("cell", rows, columns, "first", sort=False)
    return laid_out.fillna("")
