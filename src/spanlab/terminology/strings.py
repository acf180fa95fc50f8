"""Millions of strings as a few arrays, and the nearest of them by character trigrams."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
_BUCKETS = 2**16 + 1


def nested(**parts: Mapping[str, Array]) -> Arrays:
    return {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}


def part(arrays: Mapping[str, Array], name: str) -> Arrays:
    """One of the `nested` parts."""
    return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{name}.")}


def spread(starts: Array, sizes: Array) -> Array:
    """The indices of several ranges, end to end.

    >>> spread(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    ends = np.cumsum(sizes)
    return np.asarray(
        np.arange(ends[-1] if len(ends) else 0) + np.repeat(starts - ends + sizes, sizes)
    )


def distinct(rows: Array) -> Array:
    """`np.unique` for whole numbers from 0. Sorting is several times as quick as its hashing."""
    rows = np.sort(rows)
    return np.asarray(rows[np.diff(rows, prepend=-1) > 0])


def bounds_of(sizes: Array) -> Array:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)


def inverted(owners: Array, items: Array, count: int) -> Arrays:
    """For each of `count` items, its owners in rising order, given pairs in that order."""
    return {
        "bounds": bounds_of(np.bincount(items, minlength=count)),
        "owners": owners[np.argsort(items, kind="stable")].astype(np.int32),
    }


def best(values: Array, count: int) -> Array:
    """The indices of the largest values, largest first, and of equal ones the earliest."""
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    near = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return near[np.argsort(-values[near], kind="stable")[:count]]


class Strings:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.bytes, self.bounds = arrays["bytes"], arrays["bounds"]
        self._bytes, self._bounds = self.bytes.data, self.bounds.data  # quicker for single items

    @staticmethod
    def pack(strings: Sequence[str]) -> Arrays:
        sizes = np.fromiter((len(s.encode()) for s in strings), np.int32, len(strings))
        content = np.frombuffer("".join(strings).encode(), np.uint8)
        return {"bytes": content, "bounds": bounds_of(sizes)}

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, row: int) -> str:
        return str(self._bytes[self._bounds[row] : self._bounds[row + 1]], "utf-8")

    def find(self, string: str) -> int:
        """Its row among sorted strings, or -1."""
        row = bisect_left(self, string)
        return row if row < len(self) and self[row] == string else -1


def _trigrams(strings: Sequence[str]) -> tuple[Array, Array]:
    """The row and the bucket of every distinct trigram of each string, with a space at each end."""
    sizes = np.array([len(string) for string in strings], np.int64)
    points = np.frombuffer(f" {' '.join(strings)} ".encode("utf-32-le"), np.uint32).astype(np.int64)
    at = spread(np.cumsum(sizes + 1) - sizes - 1, sizes)
    buckets = (points[at] * 1681 + points[at + 1] * 41 + points[at + 2]) % _BUCKETS
    pairs = distinct(np.repeat(np.arange(len(strings)), sizes) * _BUCKETS + buckets)
    return divmod(pairs, _BUCKETS)


class Trigrams:
    """The cosine between sets of trigrams, each weighed by its rarity."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._bounds, self._owners, self._norms = (arrays[n] for n in ("bounds", "owners", "norms"))

    @staticmethod
    def pack(strings: Sequence[str]) -> Arrays:
        rows, buckets = _trigrams(strings)
        arrays = inverted(rows, buckets, _BUCKETS)
        squares = _rarity(np.diff(arrays["bounds"]), len(strings))[buckets] ** 2
        norms = np.sqrt(np.bincount(rows, squares, len(strings)))
        return arrays | {"norms": norms.astype(np.float32)}

    def nearest(self, string: str, count: int) -> tuple[Array, Array]:
        """The rows of the nearest strings, and their cosines."""
        buckets = _trigrams([string])[1]
        starts = self._bounds[buckets]
        sizes = self._bounds[buckets + 1] - starts
        squares = _rarity(sizes, len(self._norms)) ** 2
        rows, back = np.unique(self._owners[spread(starts, sizes)], return_inverse=True)
        products = np.bincount(back, np.repeat(squares, sizes), len(rows))
        cosines = products / (self._norms[rows] * np.sqrt(squares.sum()))
        top = best(cosines, count)
        return rows[top], cosines[top]


def _rarity(holders: Array, total: int) -> Array:
    return np.asarray(1 + np.log((1 + total) / (1 + holders)))
