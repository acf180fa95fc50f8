"""Finding the names that share words with a mention, in any order and spelling."""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from itertools import count
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Prefix

from spanlab.progress import progress
from spanlab.terminology.spelling import key, keys, tokens
from spanlab.terminology.strings import (
    Array,
    Arrays,
    Strings,
    Trigrams,
    bounds_of,
    distinct,
    inverted,
    nested,
    part,
    spread,
)

_NEAR_WORDS, _VARIANTS, _LEAST_LIKENESS = 40, 6, 0.7
_NAMES_A_WORD = 2500
"""Names are in order of length, so a common word brings only its shortest."""
_INITIAL = 0.9


class Query(NamedTuple):
    words: Sequence[str]
    """As `spelling.keys`."""
    weights: Array
    initials: Sequence[str]
    """For each word, the letter if it is an initial as in `S. aureus`, or else nothing."""


class Hits(NamedTuple):
    rows: Array
    matches: Array
    """How well each name has each word of the query."""
    of_query: Array
    of_name: Array
    """The share of each that the other covers."""
    scores: Array


def likeness(word: str, other: str) -> float:
    """Of two keys, by edits or by a shared stem as in `leishmaniosis` and `antitreponema`."""
    edited = OSA.normalized_similarity(word, other)
    stem = len(other) if other in word else Prefix.similarity(word, other)
    is_stem = stem >= 5 or (stem == 4 == len(other))
    return max(edited, is_stem * (0.5 + 0.45 * stem**2 / (len(word) * len(other))))


def _running_hashes(words: Array) -> Array:
    mixed = (words.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.concatenate([np.zeros(1, np.uint64), np.cumsum(mixed * (mixed >> np.uint64(29)))])


def _hashes(words: Array, bounds: Array) -> Array:
    """A number for each bag of words."""
    return np.diff(_running_hashes(words)[bounds])


class NameIndex:
    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self.names, self.vocabulary = (Strings(part(arrays, n)) for n in ("names", "vocabulary"))
        self.values = arrays["values"]
        self._arrays, self._trigrams = arrays, Trigrams(part(arrays, "trigrams"))
        self.variants = lru_cache(maxsize=1 << 16)(self._variants)

    @staticmethod
    def pack(names: Sequence[str], values: Array) -> Arrays:
        """The arrays for names with a whole number each."""
        numbers: dict[str, int] = defaultdict(count().__next__)
        flat, lengths = array("i"), array("i")
        for name in progress(names, "Indexing names", unit="name", unit_scale=True):
            lengths.append(len(own := tokens(name)))
            flat.extend(map(numbers.__getitem__, own))
        spelt = list(map(key, numbers))
        vocabulary = {word: row for row, word in enumerate(sorted(set(spelt)))}
        sizes = np.array(lengths, np.int32)
        order = np.argsort(sizes, kind="stable")
        at = spread(bounds_of(sizes)[order], sizes[order])
        words = np.array([vocabulary[word] for word in spelt], np.int32)[np.array(flat, int)[at]]
        bounds = bounds_of(sizes[order])
        hashes = _hashes(words, bounds)
        by_hash = np.argsort(hashes, kind="stable").astype(np.int32)
        return nested(
            names=Strings.pack([names[row] for row in order.tolist()]),
            vocabulary=Strings.pack(list(vocabulary)),
            trigrams=Trigrams.pack([word if word.isalpha() else "" for word in vocabulary]),
            holders=inverted(
                np.repeat(np.arange(len(names)), sizes[order]), words, len(vocabulary)
            ),
        ) | {
            "values": values[order].astype(np.int32),
            "words": words,
            "bounds": bounds,
            "hashes": hashes[by_hash],
            "by_hash": by_hash,
        }

    def holders(self, word: int) -> Array:
        """The names that have a word of the vocabulary."""
        first, last = self._arrays["holders.bounds"][word : word + 2]
        return self._arrays["holders.owners"][first:last]

    def same_words(self, text: str) -> Array:
        """The names with just the text's keys, in any order."""
        return self._with_only([self.vocabulary.find(word) for word in keys(text)])

    def runs_named(self, words: Array, width: int) -> Array:
        """At `[i, w]`, whether the words `i` to `i + w` are a name's. An unknown word is -1."""
        ends = np.arange(len(words))[:, None] + np.arange(1, width + 1)
        gaps = np.cumsum([0, *(words < 0), *[1] * width])
        first, extra = np.nonzero(gaps[ends] == gaps[: len(words), None])
        sums, hashes = _running_hashes(words), self._arrays["hashes"]
        wanted, found = sums[first + extra + 1] - sums[first], np.zeros(ends.shape, bool)
        found[first, extra] = hashes.take(hashes.searchsorted(wanted), mode="clip") == wanted
        return found

    def _with_only(self, words: Sequence[int]) -> Array:
        if min(words, default=-1) < 0:
            return np.empty(0, np.int32)
        wanted, hashes = _hashes(np.array(words), np.array([0, len(words)])), self._arrays["hashes"]
        first, last = (hashes.searchsorted(wanted, side)[0] for side in ("left", "right"))
        return self._arrays["by_hash"][first:last]

    def _variants(self, word: str) -> dict[int, float]:
        """The words of the vocabulary that a key may stand for, with their likeness to it."""
        found = {}
        if len(word) > 3 and word.isalpha():
            near = self._trigrams.nearest(word, _NEAR_WORDS)[0].tolist()
            rated = [(likeness(word, self.vocabulary[row]), row) for row in near]
            rated = [pair for pair in rated if pair[0] >= _LEAST_LIKENESS]
            rated.sort(key=lambda pair: -pair[0] - 0.01 * np.log(len(self.holders(pair[1]))))
            found = {row: value for value, row in rated[:_VARIANTS]}
        return found | ({row: 1.0} if (row := self.vocabulary.find(word)) >= 0 else {})

    def beside(self, known: str, word: str) -> dict[int, float]:
        """A key's variants among the words that follow a known one, as epithets do their genus.

        So few can all be compared, which finds slips that leave too few trigrams.
        """
        if (row := self.vocabulary.find(known)) < 0 or len(word) < 4 or not word.isalpha():
            return {}
        starts = self._arrays["bounds"][self.holders(row)[:_NAMES_A_WORD]]
        rows = distinct(self._arrays["words"].take(starts + 1, mode="clip")).tolist()
        near = process.extract(
            word,
            {own: self.vocabulary[own] for own in rows},
            scorer=OSA.normalized_similarity,
            score_cutoff=0.6,
            limit=2,
        )
        return {own: value for _, value, own in near}

    def search(self, query: Query, also: Sequence[Mapping[int, float]] = ()) -> Hits:
        """Every name that may be the query's. `also` has further variants of each word."""
        variants = [self.variants(word) for word in query.words]
        variants = [{**more, **own} for more, own in zip(also, variants, strict=False)] or variants
        exact = [next((w for w, v in own.items() if v == 1), -1) for own in variants]
        known = np.array([-1, *sorted({word for own in variants for word in own})])
        table = np.array([[own.get(word, 0) for own in variants] for word in known.tolist()])
        # A lone letter or digit is in too many names to be worth following.
        is_telling = [len(word) > 1 or len(query.words) == 1 for word in query.words]
        followed = [
            w for own, wanted in zip(variants, is_telling, strict=True) if wanted for w in own
        ]
        lists = [self.holders(word)[:_NAMES_A_WORD] for word in followed]
        rows = distinct(np.concatenate([self._with_only(exact), *lists]))
        if not len(rows):
            return Hits(rows, np.empty((0, len(variants))), *np.empty((3, 0)))
        starts = self._arrays["bounds"][rows]
        sizes = self._arrays["bounds"][rows + 1] - starts
        words, firsts = self._arrays["words"][spread(starts, sizes)], np.cumsum(sizes) - sizes
        slots = np.minimum(known.searchsorted(words), len(known) - 1)
        matches = table[np.where(known[slots] == words, slots, 0)]
        for column, letter in enumerate(query.initials):
            if letter:
                opening = self.names.bytes[self.names.bounds[rows]] | 32
                fits = (opening == ord(letter)) & (sizes > 1) & ~matches[firsts].any(axis=1)
                matches[firsts[fits], column] = _INITIAL
        bounds = self._arrays["holders.bounds"]
        weights = np.log1p(len(self.names) / (bounds[words + 1] - bounds[words]))
        by_word = reduce(np.maximum, matches.T)  # max(axis=1) is slow over so few columns
        covered = np.add.reduceat(by_word * weights, firsts)
        by_name = np.maximum.reduceat(matches, firsts)
        of_query = by_name @ query.weights / query.weights.sum()
        of_name = covered / np.add.reduceat(weights, firsts)
        return Hits(rows, by_name, of_query, of_name, of_query**0.4 * of_name**0.6)
