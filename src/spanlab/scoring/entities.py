"""Entity-level scores: a mention is right or wrong as a whole."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from spanlab.documents import Annotations, Codes, Document, Mention, annotations
from spanlab.errors import SpanlabError, unknown
from spanlab.scoring.tally import Tally

Match = Literal["strict", "overlap", "socialdisner-overlap"]
_Group = dict[tuple[int, int], Codes]
_Counts = tuple[int, int, int, int]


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
    gold, predicted = as_annotations(gold), as_annotations(predicted)
    require_shared_documents(gold, predicted)
    if match not in _MATCHES:
        raise unknown("match", match, _MATCHES)
    if codes and match != "strict":
        raise SpanlabError("Codes are scored on strict matches only. Use match='strict'.")
    documents = sorted(gold)
    labels = sorted({m.label for n in documents for m in (*gold[n], *predicted.get(n, ()))})
    column = {label: index for index, label in enumerate(labels)}
    counts = np.zeros((len(documents), len(labels), 4))
    for row, name in enumerate(documents):
        ours = _by_label(gold[name], codes, valid_codes)
        theirs = _by_label(predicted.get(name, ()), codes, valid_codes)
        for label in ours.keys() | theirs.keys():
            counts[row, column[label]] = _MATCHES[match](ours[label], theirs[label])
    return Tally(documents, labels, counts)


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


def _by_label(
    mentions: Sequence[Mention], codes: bool, valid_codes: Collection[str] | None
) -> dict[str, _Group]:
    groups: dict[str, _Group] = defaultdict(dict)
    for mention in mentions:
        groups[mention.label].setdefault(mention[:2], mention.codes if codes else ())
    if codes and valid_codes is not None:
        for label, group in groups.items():
            groups[label] = {
                span: value
                for span, value in group.items()
                if has_valid_codes(value or [""], valid_codes)
            }
    return groups


def _strict(gold: _Group, predicted: _Group) -> _Counts:
    right = sum(span in gold and {*gold[span]} == {*codes} for span, codes in predicted.items())
    return right, len(predicted), right, len(gold)


def _partners(spans: _Group, others: _Group, reach: int) -> list[int]:
    """How many of `others` each span overlaps; a `reach` of 1 includes those that only touch."""
    starts, ends = sorted(start for start, _ in others), sorted(end for _, end in others)
    return [bisect_left(starts, e + reach) - bisect_left(ends, s + 1 - reach) for s, e in spans]


def _overlap(gold: _Group, predicted: _Group) -> _Counts:
    wrong, missed = _partners(predicted, gold, 0).count(0), _partners(gold, predicted, 0).count(0)
    return len(predicted) - wrong, len(predicted), len(gold) - missed, len(gold)


def _pairs(gold: _Group, predicted: _Group) -> _Counts:
    of_gold = _partners(gold, predicted, 1)
    pairs, wrong = sum(of_gold), _partners(predicted, gold, 1).count(0)
    return pairs, pairs + wrong, pairs, pairs + of_gold.count(0)


_MATCHES: dict[str, Callable[[_Group, _Group], _Counts]] = {
    "strict": _strict,
    "overlap": _overlap,
    "socialdisner-overlap": _pairs,
}
