"""Labelled texts as examples for the network, in folds that keep its dictionaries honest."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spanlab.documents import Document, Entry, Mention
from spanlab.taggers.hybrid.features import KEYS, has_match, word_keys
from spanlab.taggers.hybrid.gazetteer import Counts, Labelled
from spanlab.taggers.neural import Encoded
from spanlab.taggers.plan import Example
from spanlab.text.batches import Array
from spanlab.text.tags import mention_spans, tag_set, to_tags
from spanlab.text.words import Spans, overlapping, words

_WIDTHS, _SHARE_OF_MENTIONS = (8, 32), 0.9995


class Fold(NamedTuple):
    documents: list[Document]
    encoded: list[Encoded]
    examples: list[Example]


def fold_numbers(
    documents: Sequence[Document], lexicon: Sequence[Entry], count: int
) -> dict[str, int]:
    """By document id. The same for every seed and order."""
    ids = sorted({document.id for document in documents})
    random.Random(0).shuffle(ids)
    others = sorted({entry.document for entry in lexicon} - {*ids})
    return {name: number % count for number, name in enumerate([*ids, *others])}


def phrase_width(mentions: Sequence[Entry]) -> int:
    """The most words in a phrase. Time grows with it, so the very longest mentions are given up."""
    lengths = [len(words(mention.text)) for mention in mentions]
    return int(np.clip(np.quantile(lengths, _SHARE_OF_MENTIONS, method="higher"), *_WIDTHS))


def as_document(entry: Entry) -> Document:
    return Document(entry.document, entry.text, [Mention(0, len(entry.text), entry.label)])


def word_ranges(document: Document, spans: Spans, labels: Sequence[str]) -> Array:
    """For each mention: its first word, the word after its last, and its label's number."""
    numbers = np.array([labels.index(mention.label) for mention in document.mentions], int)
    rows: Array = np.c_[overlapping(spans, mention_spans(document.mentions)), numbers]
    return rows[rows[:, 1] > rows[:, 0]]


def counted(
    texts: Sequence[tuple[Document, Spans, int, bool]], labels: Sequence[str], width: int
) -> list[Counts]:
    """For each kind of key, given each text with its words, its fold, and if it is only listed."""
    kinds: list[list[Labelled]] = [[] for _ in KEYS]
    for document, spans, fold, is_listed in texts:
        strings = [document.text[start:end] for start, end in spans.tolist()]
        ranges = word_ranges(document, spans, labels)
        for own, keys in zip(kinds, word_keys(strings), strict=True):
            own.append(Labelled(keys, ranges, fold, is_listed))
    return [Counts(own, len(labels), width) for own in kinds]


def examples(document: Document, encoded: Encoded, labels: Sequence[str]) -> Iterator[Example]:
    """A sentence that only the dictionary marks counts as positive, so it is never left out."""
    spans, width = encoded.words, encoded.inputs["phrases"].shape[1]
    number = {tag: index for index, tag in enumerate(tag_set(labels, "BIOES"))}
    ranges = word_ranges(document, spans, labels)
    targets = np.zeros((len(spans), 1 + width), np.int16)
    short = ranges[ranges[:, 1] - ranges[:, 0] <= width]
    targets[short[:, 0], short[:, 1] - short[:, 0]] = short[:, 2] + 1
    for start, end, *_ in encoded.windows:
        inputs, own = encoded.inputs[start:end], targets[start:end].copy()
        if len(inside := ranges[(ranges[:, 0] < end) & (ranges[:, 1] > start)]):
            cut = (
                Mention(int(spans[first, 0]), int(spans[last - 1, 1]), labels[label])
                for first, last, label in inside.tolist()
            )
            own[:, 0] = [number[tag] for tag in to_tags(spans[start:end], list(cut), "BIOES")]
        yield Example(inputs, own, bool(len(inside)) or has_match(inputs))


def out_of_reach(document: Document, spans: Spans, width: int) -> int:
    """How many mentions are not whole words, or have too many."""
    bounds = mention_spans(document.mentions)
    first, last = overlapping(spans, bounds).T
    is_whole = np.isin(bounds[:, 0], spans[:, 0]) & np.isin(bounds[:, 1], spans[:, 1])
    return int((~is_whole | (last - first > width)).sum())
