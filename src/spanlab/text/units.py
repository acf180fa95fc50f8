"""The stretches of text that a model reads at once: sentences, runs of them, or the whole."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import regex
from pydantic import PositiveInt

from spanlab.text.words import Spans, sentences

Splitter = Literal["default", "period"]
Unit = PositiveInt | Literal["document", "truncated"]
"""A number of sentences; or the whole text, either in windows or cut off after the first."""

_PERIOD = regex.compile(r"\.(?= )")


def units(text: str, words: Spans, unit: Unit, splitter: Splitter) -> list[tuple[int, int]]:
    """Ranges of word indices. `period` ends a sentence at every period before a space.

    >>> from spanlab.text.words import word_spans
    >>> text = "Tiene E. coli. Mejora. Alta."
    >>> units(text, word_spans(text), 2, "period"), units(text, word_spans(text), 2, "default")
    ([(0, 5), (5, 9)], [(0, 7), (7, 9)])
    """
    if isinstance(unit, str):
        starts = [0]
    elif splitter == "period":
        ends = np.searchsorted(words[:, 0], [match.end() for match in _PERIOD.finditer(text)])
        starts = sorted({0, *ends.tolist()})[::unit]
    else:
        starts = [first for first, _ in sentences(text, words)][::unit]
    return list(pairwise(sorted({*starts, len(words)})))


def runs(ranges: Sequence[tuple[int, int]], size: int) -> Iterator[tuple[int, int]]:
    """Join neighbouring ranges while they fit.

    >>> list(runs([(0, 2), (2, 4), (4, 9), (9, 10)], 4))
    [(0, 4), (4, 9), (9, 10)]
    """
    first = last = 0
    for start, end in ranges:
        if end - first > size and last > first:
            yield first, last
            first = start
        last = end
    yield first, last
