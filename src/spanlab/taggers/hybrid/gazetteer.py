"""What the training labels say of each phrase and word, as features.

A network that met a dictionary of its own labels would find it always right, and learn nothing
else. So the counts are kept by fold, and a training text is described without its own fold.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spanlab.terminology.strings import part
from spanlab.text.batches import Array

_STEP = np.uint64(0x9E3779B97F4A7C15)
_OUTSIDE, _WITHIN, _LISTED, _FIRST, _LAST, _LABELS = range(6)
"""Columns of counts. From `_LABELS` on there is one for each label."""
PHRASE_FEATURES, WORD_FEATURES = 6, 7


class Labelled(NamedTuple):
    """A text, or an entry of the lexicon, as its words' keys."""

    keys: Array
    mentions: Array
    """Rows of the first word, the word after the last, and the label's number."""
    fold: int
    is_listed: bool = False


def phrase_keys(keys: Array, width: int) -> Array:
    """At `[i, w]`, a number for the words `i` to `i + w`, or 0 past the end."""
    found = np.zeros((len(keys), width), np.uint64)
    found[:, 0] = keys
    for extra in range(1, min(width, len(keys))):
        found[:-extra, extra] = found[:-extra, extra - 1] * _STEP + keys[extra:]
    return found


@dataclass(frozen=True)
class Table:
    """The first row, with the key 0, stands for all that is unknown."""

    keys: Array
    features: Array
    labels: Array
    """The commonest label's number plus one, or 0."""

    def rows(self, keys: Array) -> Array:
        rows = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, rows, 0)


class Gazetteer(NamedTuple):
    phrases: Table
    words: Table


def as_arrays(gazetteers: Sequence[Gazetteer]) -> dict[str, Array]:
    """In row order, since safetensors writes an array's memory as it lies."""
    return {
        f"{number}.{name}.{field}": np.ascontiguousarray(array)
        for number, gazetteer in enumerate(gazetteers)
        for name, table in gazetteer._asdict().items()
        for field, array in vars(table).items()
    }


def from_arrays(arrays: Mapping[str, Array]) -> list[Gazetteer]:
    numbers = sorted({name.partition(".")[0] for name in arrays})
    return [
        Gazetteer(*(Table(**part(part(arrays, number), name)) for name in Gazetteer._fields))
        for number in numbers
    ]


class Counts:
    """How often each phrase and word was a mention, lay within one, or stood outside."""

    def __init__(self, texts: Sequence[Labelled], labels: int, width: int) -> None:
        mentioned = [_mentioned(text, phrase_keys(text.keys, width))[0] for text in texts]
        known = Table(_sorted(mentioned), *np.empty((2, 0)))
        columns = _LABELS + labels
        self._phrases = _Events(columns, [(t.fold, _of_phrases(t, known, width)) for t in texts])
        self._words = _Events(columns, [(text.fold, _of_words(text)) for text in texts])

    def gazetteer(self, without: int | None = None) -> Gazetteer:
        """As if the texts of that fold had never been labelled."""
        counts = self._phrases.counts(without)
        known = counts[:, _LABELS:].sum(axis=1) > 0
        counts *= known[:, None]  # or its other counts would betray a phrase of the missing fold
        mentions, share = _mentions_and_share(counts)
        scaled = np.log1p(np.c_[mentions, counts[:, :_FIRST]]) / 3
        phrases = self._phrases.table(counts, np.c_[share * known, known, scaled])

        counts = self._words.counts(without)
        mentions, share = _mentions_and_share(counts)
        total = counts[:, _LABELS:].sum(axis=1)
        scaled = np.log1p(np.c_[mentions, counts[:, [_OUTSIDE, _LISTED]]]) / 3
        ends = counts[:, [_FIRST, _LAST]] / (total[:, None] + 1)
        return Gazetteer(phrases, self._words.table(counts, np.c_[share, total > 0, scaled, ends]))


def _mentions_and_share(counts: Array) -> tuple[Array, Array]:
    """Those in the texts, and their smoothed share. The lexicon does not tell of misses."""
    mentions = counts[:, _LABELS:].sum(axis=1) - counts[:, _LISTED]
    return mentions, (mentions + 0.5) / (mentions + counts[:, _OUTSIDE] + 1)


_Event = tuple[Array, Array | int]
"""Keys, and the column in which each counts."""


class _Events:
    def __init__(self, columns: int, texts: Sequence[tuple[int, Iterator[_Event]]]) -> None:
        events = [(keys, column, fold) for fold, own in texts for keys, column in own]
        self._keys, self._columns = _sorted([keys for keys, _, _ in events]), columns
        cells = [self._keys.searchsorted(keys) * columns + column for keys, column, _ in events]
        self._cells = np.concatenate([np.empty(0, int), *cells])
        self._folds = np.repeat([fold for _, _, fold in events], [len(own) for own in cells])

    def counts(self, without: int | None) -> Array:
        cells = self._cells if without is None else self._cells[self._folds != without]
        size = len(self._keys) * self._columns
        return np.bincount(cells, minlength=size).reshape(-1, self._columns)

    def table(self, counts: Array, features: Array) -> Table:
        votes = np.c_[np.zeros(len(counts)), counts[:, _LABELS:]]
        return Table(self._keys, features.astype(np.float16), votes.argmax(axis=1).astype(np.int16))


def _sorted(keys: Sequence[Array]) -> Array:
    return np.unique(np.concatenate([np.zeros(1, np.uint64), *keys]))


def _mentioned(text: Labelled, phrases: Array) -> tuple[Array, Array]:
    """The keys of the mentions that are short enough to have one, and their rows."""
    short = text.mentions[text.mentions[:, 1] - text.mentions[:, 0] <= phrases.shape[1]]
    return phrases[short[:, 0], short[:, 1] - short[:, 0] - 1], short


def _reach(text: Labelled) -> Array:
    """For each word, the furthest end of a mention that starts there or before."""
    ends = np.zeros(len(text.keys), int)
    np.maximum.at(ends, text.mentions[:, 0], text.mentions[:, 1])
    return np.maximum.accumulate(ends)


def _of_phrases(text: Labelled, known: Table, width: int) -> Iterator[_Event]:
    phrases = phrase_keys(text.keys, width)
    keys, mentions = _mentioned(text, phrases)
    yield keys, _LABELS + mentions[:, 2]
    if text.is_listed:
        yield keys, _LISTED
        return
    others = known.rows(phrases) > 0
    others[mentions[:, 0], mentions[:, 1] - mentions[:, 0] - 1] = False
    first, extra = np.nonzero(others)
    yield phrases[others], np.where(first + extra < _reach(text)[first], _WITHIN, _OUTSIDE)


def _of_words(text: Labelled) -> Iterator[_Event]:
    first, last, labels = text.mentions.T
    inside = text.keys[[word for own in zip(first, last, strict=True) for word in range(*own)]]
    yield inside, _LABELS + np.repeat(labels, last - first)
    yield text.keys[first], _FIRST
    yield text.keys[last - 1], _LAST
    if text.is_listed:
        yield inside, _LISTED
    else:
        yield text.keys[_reach(text) <= np.arange(len(text.keys))], _OUTSIDE
