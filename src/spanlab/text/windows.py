"""Overlapping windows, so that a model with a limited input still reads every token."""

from typing import NamedTuple

from spanlab.errors import SpanlabError


class Window(NamedTuple):
    """A model reads tokens `start:end`, and its answer counts for `keep_start:keep_end`."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def check_overlap(size: int, overlap: int) -> None:
    if not 0 <= overlap < size:
        raise SpanlabError(
            f"An overlap of {overlap} does not fit a window of {size} tokens, which could never "
            f"advance. Set overlap between 0 and {size - 1}."
        )


def windows(start: int, end: int, size: int, overlap: int) -> list[Window]:
    """Cover `start:end`. Each token is kept once, by a window that has context on both sides.

    >>> [tuple(window) for window in windows(0, 10, size=6, overlap=2)]
    [(0, 6, 0, 5), (4, 10, 5, 10)]
    """
    check_overlap(size, overlap)
    if start >= end:
        return []
    starts = range(start, max(start + 1, end - overlap), size - overlap)
    cuts = [start, *(first + overlap // 2 for first in starts[1:]), end]
    return [Window(s, min(s + size, end), cuts[i], cuts[i + 1]) for i, s in enumerate(starts)]
