"""The text on either side of a mention."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from spanlab.documents import Document
from spanlab.text.words import sentences, word_spans

MARK = "<e>"
_MAX_CHARACTERS = 1500


def surroundings(document: Document, neighbours: int) -> Iterator[tuple[str, str]]:
    """What stands before and after each mention, in its sentence and so many on each side.

    >>> from spanlab.documents import Mention
    >>> case = Document("a", "Tiene tos. Vive con un gato negro. Mejora.", [Mention(23, 27, "S")])
    >>> list(surroundings(case, 0)), list(surroundings(case, 1))
    ([('Vive con un ', ' negro.')], [('Tiene tos. Vive con un ', ' negro. Mejora.')])
    """
    if not document.mentions:
        return
    text, words = document.text, word_spans(document.text)
    ranges = sentences(text, words)
    starts = [int(words[first, 0]) for first, _ in ranges] or [0]
    ends = [int(words[last - 1, 1]) for _, last in ranges] or [0]
    for start, end, *_ in document.mentions:
        first = starts[max(0, bisect_right(starts, start) - 1 - neighbours)]
        last = ends[min(len(ends) - 1, bisect_left(ends, end) + neighbours)]
        yield (
            text[max(first, start - _MAX_CHARACTERS) : start],
            text[end : min(last, end + _MAX_CHARACTERS)],
        )


def marked(text: str) -> str:
    return f"{MARK} {text} {MARK}"
