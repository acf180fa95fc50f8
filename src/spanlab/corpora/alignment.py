"""Finding the same texts in two sets of documents, whatever their ids, order and spacing."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

import numpy as np
from numpy.typing import NDArray

from spanlab.documents import Document, Mention
from spanlab.text.words import word_spans, words


def paired(ours: Sequence[Document], theirs: Sequence[Document]) -> dict[str, list[Document]]:
    """For the id of each of our documents, theirs with the same visible characters.

    That is one document, or several in a row where theirs are only sentences.
    """
    texts = {document.id: document.text for document in ours}
    found = {d.id: [d] for d in theirs if texts.get(d.id) == d.text}
    if not (others := [d for d in theirs if d.id not in found]):
        return found
    waiting: dict[str, dict[str, None]] = defaultdict(dict)
    for name in (name for name in texts if name not in found):
        waiting[_visible(texts[name])][name] = None
    ordered, parts = sorted(waiting), [_visible(document.text) for document in others]
    stream, starts = "".join(parts), list(accumulate(map(len, parts), initial=0))
    numbers, first = {start: number for number, start in enumerate(starts)}, 0
    while first < len(others):
        part, start, last = parts[first], starts[first], first + 1
        if part and not waiting.get(part):
            later = (ordered[at] for at in range(bisect_left(ordered, part), len(ordered)))
            longer = [
                text
                for text in takewhile(lambda text, part=part: text.startswith(part), later)  # type: ignore[misc]
                if waiting[text] and start + len(text) in numbers and stream.startswith(text, start)
            ]
            part = max(longer, key=len, default=part)
            last = numbers[start + len(part)] if longer else last
        if names := waiting.get(part):
            name = others[first].id if others[first].id in names else next(iter(names))
            del names[name]
            found[name] = others[first:last]
        first = last
    return found


def moved(theirs: Sequence[Document], text: str) -> Iterator[Mention]:
    """The mentions of documents that were `paired` with the text, at their offsets in it."""
    if [document.text for document in theirs] == [text]:
        yield from theirs[0].mentions
        return
    targets, done = _places(text), 0
    for document in theirs:
        places = _places(document.text)
        for mention in document.mentions:
            ranges = (places.searchsorted(mention.fragments or [mention[:2]]) + done).tolist()
            parts = [(int(targets[a]), int(targets[b - 1]) + 1) for a, b in ranges if a < b]
            if parts:
                fragments = tuple(parts) if len(parts) > 1 else ()
                yield mention._replace(start=parts[0][0], end=parts[-1][1], fragments=fragments)
        done += len(places)


def _visible(text: str) -> str:
    return "".join(words(text))


def _places(text: str) -> NDArray[np.int64]:
    """The offset of each character of `_visible`."""
    starts, ends = word_spans(text).T
    sizes = ends - starts
    return np.asarray(np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes))
