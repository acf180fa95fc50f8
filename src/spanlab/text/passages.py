"""A text of any length as overlapping passages, so that tagging it takes bounded memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spanlab.documents import Document, Mention

PASSAGE_CHARACTERS = 100_000
MARGIN = 2000
"""The context on each side of a cut. A sentence or mention within it reads as in the whole text."""


class Passage(NamedTuple):
    """The text from `start`. It answers for the mentions that begin in the range `kept`."""

    id: str
    text: str
    start: int
    kept: range

    @property
    def document(self) -> Document:
        return Document(self.id, self.text)

    @property
    def kept_text(self) -> str:
        return self.text[self.kept.start - self.start : self.kept.stop - self.start]

    def text_of(self, mention: Mention) -> str:
        """Of one of its `own` mentions."""
        return self.text[mention.start - self.start : mention.end - self.start]

    def own(self, mentions: Iterable[Mention]) -> list[Mention]:
        """Of the mentions found in `document`, those that it answers for, at their true offsets."""
        if self.start:
            mentions = (
                m._replace(start=m.start + self.start, end=m.end + self.start) for m in mentions
            )
        return [mention for mention in mentions if mention.start in self.kept]


def apart(by_passage: Iterable[Iterable[Mention]]) -> Iterator[Mention]:
    """One text's mentions in order. Where two passages saw one differently, the first counts."""
    done = 0
    for mentions in by_passage:
        own = [mention for mention in mentions if mention.start >= done]
        done = max((mention.end for mention in own), default=done)
        yield from own


def passages(name: str, blocks: Iterable[str]) -> Iterator[Passage]:
    """The passages of a text that arrives in blocks. They are the same however it was blocked."""
    text, start, keep = "", 0, 0
    for block in blocks:
        text, used = text + block, 0
        while len(text) - used > PASSAGE_CHARACTERS:
            cut = start + PASSAGE_CHARACTERS - MARGIN
            yield Passage(name, text[used : used + PASSAGE_CHARACTERS], start, range(keep, cut))
            used, start, keep = used + cut - MARGIN - start, cut - MARGIN, cut
        text = text[used:]
    yield Passage(name, text, start, range(keep, start + len(text)))
