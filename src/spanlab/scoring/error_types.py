"""ParTNER's six types of error, assigned by the geometry of the spans."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import regex

from spanlab.documents import Document, Mention

ERROR_TYPES = (
    "nested",
    "false entity",
    "expansion",
    "propagation",
    "pre-processing",
    "omission",
    "missed",
)
"""The paper's six, and one that it lacks: a gold mention that no prediction touches."""

# The place between a word and a hyphen, slash or the like that joins it to the next.
_AT_A_JOINT = regex.compile(r"(?<=\w)(?=[-\p{Pd}/+]+\w)|(?<=\w[-\p{Pd}/+]+)(?=[-\p{Pd}/+]*\w)")
_ONLY_SYMBOLS = regex.compile(r"[^\p{L}\p{N}\p{M}]*")


class Error(NamedTuple):
    kind: str
    mention: Mention
    is_gold: bool
    """Whether it is a gold mention that was not found, rather than a wrong prediction."""


def errors(
    gold: Document, predicted: Document, propagated: Collection[tuple[int, int, str]] = ()
) -> Iterator[Error]:
    """Every false positive and false negative once. `propagated` are the spans that a rule added.

    A prediction that overlaps no gold mention of its label is a false entity. A gold mention inside
    another is nested. Otherwise both sides of a wrong boundary take the same type.
    """
    theirs, ours = ({m[:3]: m for m in d.mentions} for d in (gold, predicted))
    for key, mention in ours.items():
        if key not in theirs:
            kind = _against(gold.text, mention, _nearest(mention, theirs.values()))
            yield Error("propagation" if key in propagated else kind, mention, False)
    for key, mention in theirs.items():
        if key not in ours:
            others = (m for m in theirs.values() if m[:2] != key[:2])
            nearest = _nearest(mention, ours.values())
            if any(m.start <= mention.start and mention.end <= m.end for m in others):
                kind = "nested"
            else:
                kind = _against(gold.text, nearest, mention) if nearest else "missed"
            yield Error(kind, mention, True)


def _nearest(mention: Mention, others: Collection[Mention]) -> Mention | None:
    """The one that shares the most characters with it, those of its label first."""
    shared = [(min(m.end, mention.end) - max(m.start, mention.start), m) for m in others]
    touching = [(m.label == mention.label, size, m) for size, m in shared if size > 0]
    return max(touching, key=lambda own: own[:2])[2] if touching else None


def _against(text: str, predicted: Mention, gold: Mention | None) -> str:
    if gold is None or gold.label != predicted.label:
        return "false entity"
    if all(
        _ONLY_SYMBOLS.fullmatch(text, *sorted((ours, theirs))) or _AT_A_JOINT.match(text, ours)
        for ours, theirs in zip(predicted[:2], gold[:2], strict=True)
    ):
        return "pre-processing"
    return "expansion" if predicted.start < gold.start or predicted.end > gold.end else "omission"
