"""Mentions to per-token tags and back."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

import numpy as np

from spanlab.documents import Mention
from spanlab.text.words import Spans, overlapping

Scheme = Literal["IO", "BIO", "BIOES"]
OUTSIDE = "O"
UNNAMED = "ENTITY"
"""The label of a mention whose tags are only `B` and `I`."""

_TAG = re.compile(r"O|([BIESLU])(?:[-_](.+))?", re.IGNORECASE)
_PREFIXES = {"L": "E", "U": "S"}


@lru_cache(maxsize=4096)
def standard_tag(tag: str) -> str | None:
    """Another tool's tag as we spell it, or None if it is no tag.

    >>> [standard_tag(tag) for tag in ("u-Drug", "B", "o", "PER")]
    ['S-Drug', 'B-ENTITY', 'O', None]
    """
    if not (match := _TAG.fullmatch(tag)):
        return None
    if not (prefix := (match[1] or "").upper()):
        return OUTSIDE
    return f"{_PREFIXES.get(prefix, prefix)}-{normalize('NFC', match[2] or UNNAMED)}"


def tag_or_inside(tag: str) -> str:
    """As `standard_tag`, but a bare label is an IO tag, as Stanford's tagger has them."""
    return standard_tag(tag) or f"I-{tag}"


def mention_spans(mentions: Sequence[Mention]) -> Spans:
    return np.array([mention[:2] for mention in mentions], np.int64).reshape(-1, 2)


def tag_set(labels: Iterable[str], scheme: Scheme) -> list[str]:
    prefixes = scheme.replace("O", "")
    return [OUTSIDE, *(f"{prefix}-{label}" for label in sorted(set(labels)) for prefix in prefixes)]


def to_tags(spans: Spans, mentions: Sequence[Mention], scheme: Scheme = "BIO") -> list[str]:
    """Tag every token that a mention touches. Of mentions that share a token, the longest wins.

    >>> to_tags(np.array([[0, 1], [1, 2], [3, 7], [8, 9]]), [Mention(0, 7, "X")], "BIOES")
    ['B-X', 'I-X', 'E-X', 'O']
    """
    tags = [OUTSIDE] * len(spans)
    ordered = sorted(mentions, key=lambda m: (m.start - m.end, m.start, m.label))
    ranges = overlapping(spans, mention_spans(ordered)).tolist()
    for mention, (first, last) in zip(ordered, ranges, strict=True):
        if set(tags[first:last]) != {OUTSIDE}:
            continue
        prefixes = ["I"] * (last - first)
        if scheme != "IO":
            prefixes[0] = "B"
        if scheme == "BIOES":
            prefixes[-1] = "E" if last - first > 1 else "S"
        tags[first:last] = [f"{prefix}-{mention.label}" for prefix in prefixes]
    return tags


def from_tags(
    spans: Spans, tags: Sequence[str], confidences: Sequence[float] | None = None
) -> list[Mention]:
    """Read tags of any scheme. An `I-` or `E-` that continues nothing opens a mention.

    A mention's confidence is that of its least certain token.

    >>> [m[:3] for m in from_tags(np.array([[0, 1], [1, 2], [3, 7]]), ["I-X", "I-X", "B-X"])]
    [(0, 2, 'X'), (3, 7, 'X')]
    """
    runs: list[list[int]] = []
    previous = OUTSIDE
    for index, tag in enumerate(tags):
        if tag != OUTSIDE:
            if tag[0] in "IE" and previous[0] in "BI" and previous[2:] == tag[2:]:
                runs[-1][1] = index
            else:
                runs.append([index, index])
        previous = tag
    return [
        Mention(
            int(spans[first, 0]),
            int(spans[last, 1]),
            tags[first][2:],
            confidence=None if confidences is None else float(min(confidences[first : last + 1])),
        )
        for first, last in runs
    ]
