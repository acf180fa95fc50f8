"""All that the network is told of a word, and of each phrase that starts at it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import regex

from spanlab.taggers.hybrid.gazetteer import (
    PHRASE_FEATURES,
    WORD_FEATURES,
    Gazetteer,
    phrase_keys,
)
from spanlab.terminology import spelling
from spanlab.terminology.index import Terminology
from spanlab.text.batches import Array
from spanlab.text.words import Spans, fold_word

if TYPE_CHECKING:
    from spanlab.pretraining.vectors import WordVectors

BUCKETS = 8192
"""Shapes, prefixes and suffixes share so many rows of one table."""
KEYS = ("exact", "loose")
"""A word without case or accents, and also without its ending and the spelling of its sounds."""

INPUTS = ("context", "vector", "form", "marks", "label", "phrases", "phrase_labels")
"""The fields of a record that a network reads."""

_SHAPES = {
    "X": regex.compile(r"\p{Lu}"),
    "x": regex.compile(r"\p{Ll}"),
    "d": regex.compile(r"\p{N}"),
}
_LONG_RUN = regex.compile(r"(x)x{3,}|(X)X{4,}|(d)d{9,}")
_REMEMBERED = 2**17
_OTHER_MARKS = 8
"""The spacing and the terminology's marks, which come before the gazetteers'."""


def _number(string: str) -> int:
    return int.from_bytes(hashlib.blake2b(string.encode(), digest_size=8).digest()) | 1


def shape(word: str) -> str:
    """
    >>> [shape(word) for word in ("Escherichia", "pT2N0", "28046", "🤒")]
    ['Xx+', 'xXdXd', 'ddddd', '🤒']
    """
    for letter, kind in _SHAPES.items():
        word = kind.sub(letter, word)
    return str(_LONG_RUN.sub(lambda run: f"{run[0][0]}+", word))


@lru_cache(maxsize=_REMEMBERED)
def _keys(word: str) -> tuple[int, int]:
    return _number(fold_word(word)), _number(spelling.key(fold_word(word)))


def word_keys(strings: Sequence[str]) -> Array:
    """A row for each of the `KEYS`."""
    return np.array(list(map(_keys, strings)), np.uint64).reshape(-1, len(KEYS)).T


@dataclass
class Features:
    """`width` is the longest phrase in words, and `context` the size of the encoder's vectors."""

    width: int
    context: int
    vectors: "WordVectors | None"
    terminology: Terminology | None

    @cached_property
    def layout(self) -> np.dtype[Any]:
        """One record for each word."""
        return np.dtype(
            [
                ("context", np.float16, (self.context,)),
                ("vector", np.float16, (self.vectors.vectors.shape[1] if self.vectors else 0,)),
                ("form", np.int16, (3,)),
                ("marks", np.float16, (_OTHER_MARKS + len(KEYS) * (WORD_FEATURES + 4),)),
                ("key", np.uint64),
                ("label", np.int16),
                ("phrases", np.float16, (self.width, len(KEYS) * PHRASE_FEATURES + 1)),
                ("phrase_labels", np.int16, (self.width,)),
            ]
        )

    @cached_property
    def _spelled(self) -> np.dtype[Any]:
        """What a word's letters settle, with its row in the terminology and its names there."""
        shared = [(name, self.layout[name]) for name in ("vector", "form")]
        return np.dtype([*shared, ("keys", np.uint64, len(KEYS)), ("row", int), ("names", int)])

    @cached_property
    def _of_word(self) -> Callable[[str], bytes]:
        """A `_spelled` record as bytes, which are far quicker to join than arrays."""

        @lru_cache(maxsize=_REMEMBERED)
        def described(word: str) -> bytes:
            folded, row, names = fold_word(word), -1, 0
            forms = (f"shape {shape(word)}", f"prefix {folded[:3]}", f"suffix {folded[-3:]}")
            if self.terminology:
                row = self.terminology.index.vocabulary.find(spelling.key(folded))
                names = len(self.terminology.index.holders(row)) if row >= 0 else 0
            vector = self.vectors.vector(word) if self.vectors else np.empty(0)
            buckets = [_number(form) // 2 % BUCKETS for form in forms]
            return np.array((vector, buckets, _keys(word), row, names), self._spelled).tobytes()

        return described

    def of(
        self, text: str, words: Spans, context: Array | None, gazetteers: Sequence[Gazetteer]
    ) -> Array:
        """Without `gazetteers`, one for each of the `KEYS`, their features are all 0."""
        found = np.zeros(len(words), self.layout)
        if not len(words):
            return found
        starts, ends = words.T.tolist()
        strings = [text[start:end] for start, end in zip(starts, ends, strict=True)]
        spelled = np.frombuffer(b"".join(map(self._of_word, strings)), self._spelled)
        found["vector"], found["form"], rows = spelled["vector"], spelled["form"], spelled["row"]
        if context is not None:
            found["context"] = context
        gaps = [text[end:start] for end, start in zip([0, *ends], starts, strict=False)]
        marks: list[Any] = [np.c_[[not g for g in gaps], ["\n" in g or "\r" in g for g in gaps]]]
        marks += [np.c_[rows >= 0, np.log1p(spelled["names"]) / 5]]
        phrases, every = found["phrases"], spelled["keys"].T
        found["key"] = every[0]
        if self.terminology:
            phrases[..., 0] = self.terminology.index.runs_named(rows, self.width)
        marks.append(_by_place(phrases[..., 0]))
        for number, (own, keys) in enumerate(zip(gazetteers, every, strict=False)):
            phrase, word = own.phrases.rows(phrase_keys(keys, self.width)), own.words.rows(keys)
            first = 1 + number * PHRASE_FEATURES
            phrases[..., first : first + PHRASE_FEATURES] = own.phrases.features[phrase]
            marks += [_by_place(phrases[..., first]), own.words.features[word]]
            if not number:
                found["phrase_labels"] = own.phrases.labels[phrase]
                found["label"] = own.words.labels[word]
        joined = np.concatenate(marks, axis=1)
        found["marks"][:, : joined.shape[1]] = joined
        return found


def has_match(records: Array) -> bool:
    """Whether the words hold a phrase that is a mention at least now and then."""
    return bool((records["phrases"][..., 1 + PHRASE_FEATURES] > 0.1).any())


def _by_place(scores: Array) -> Array:
    """Each word's best phrase score: alone, and as a longer one's first, later and last word.

    >>> _by_place(np.array([[0, 0, 2], [1, 0, 0], [0, 0, 0]])).tolist()
    [[0.0, 2.0, 0.0, 0.0], [1.0, 0.0, 2.0, 0.0], [0.0, 0.0, 2.0, 2.0]]
    """
    found = np.zeros((len(scores), 4), np.float32)
    found[:, 0] = scores[:, 0]
    for first, extra in np.argwhere(scores[:, 1:]).tolist():
        score, last = scores[first, extra + 1], first + extra + 1
        for place in (found[first, 1:2], found[first + 1 : last + 1, 2], found[last, 3:]):
            np.maximum(place, score, out=place)
    return found
