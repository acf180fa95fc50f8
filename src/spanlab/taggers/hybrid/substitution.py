"""Sentences for the training mentions that have no text."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from spanlab.documents import Document, Entry, Mention, entries
from spanlab.text.batches import Array
from spanlab.text.context import surroundings
from spanlab.text.words import fold

_ENOUGH = 2
"""A mention that the texts show so often needs no further sentence."""
_NEAREST, _LONGEST = 5, 300


def rare_entries(lexicon: Sequence[Entry], documents: Sequence[Document]) -> list[Entry]:
    shown, kept = Counter(fold(entry.text) for entry in entries(documents)), []
    for entry in lexicon:
        shown[form := fold(entry.text)] += 1
        if form and shown[form] <= _ENOUGH:
            kept.append(entry)
    return kept


def substituted(
    wanted: Sequence[Entry], documents: Sequence[Document], vector: Callable[[str], Array]
) -> Document:
    """A text with a line for each entry, which stands in the place of a mention that is like it."""
    hosts = defaultdict(list)
    for document in documents:
        for host in _hosts(document):
            hosts[host[1].label].append(host)
    vectors = {k: np.array([vector(d.text_of(m)) for d, m in own]) for k, own in hosts.items()}
    generator, lines, mentions, size = random.Random(0), [], list[Mention](), 0
    for entry in (entry for entry in wanted if entry.label in hosts):
        nearest = np.argsort(-vectors[entry.label] @ vector(entry.text), kind="stable")[:_NEAREST]
        sentence, slot = hosts[entry.label][generator.choice(nearest)]
        line = swapped(sentence, slot, entry.text)
        mentions += (m._replace(start=m.start + size, end=m.end + size) for m in line.mentions)
        lines.append(line.text)
        size += len(line.text) + 1
    return Document("substituted", "\n".join(lines), mentions)


def swapped(sentence: Document, slot: Mention, text: str) -> Document:
    """
    >>> cat, aunt = Mention(3, 7, "S"), Mention(14, 17, "H")
    >>> new = swapped(Document("a", "Un gato de su tía.", [cat, aunt]), cat, "hurón")
    >>> new.text, [new.text_of(mention) for mention in new.mentions]
    ('Un hurón de su tía.', ['hurón', 'tía'])
    """
    more = len(text) - (slot.end - slot.start)
    moved = [
        Mention(m.start + more * (m.start >= slot.end), m.end + more * (m.end >= slot.end), m.label)
        for m in sentence.mentions
    ]
    whole = sentence.text[: slot.start] + text + sentence.text[slot.end :]
    return Document(sentence.id, whole, moved)


def _hosts(document: Document) -> Iterator[tuple[Document, Mention]]:
    """Each short sentence with a mention that touches no other mention, nor a word."""
    for slot, (before, after) in zip(document.mentions, surroundings(document, 0), strict=True):
        start, end = slot.start - len(before), slot.end + len(after)
        near = [m for m in document.mentions if m.start < end and m.end > start]
        if (
            end - start <= _LONGEST
            and not (before[-1:].isalnum() or after[:1].isalnum())
            and all(start <= m.start and m.end <= end for m in near)
            and sum(m.start < slot.end and m.end > slot.start for m in near) == 1
        ):
            own = [Mention(m.start - start, m.end - start, m.label) for m in near]
            yield Document(document.id, document.text[start:end], own), own[near.index(slot)]
