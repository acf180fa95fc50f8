"""The data and backbone that every contender in a benchmark gets."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from spanlab.corpora.loading import hold_out
from spanlab.documents import Corpus, Document, Mention, in_batches
from spanlab.text.tags import to_tags
from spanlab.text.words import Spans, sentences, word_spans


class Size(NamedTuple):
    training_characters: int
    held_share: float
    """Of that training text, the share on which each fit is scored instead."""
    tagging_characters: int
    mentions: int
    resamples: int
    cases: int
    """A large folder to tag. LivingNER's test and background sets have 13,472."""
    embeddings: Mapping[str, int]
    """The BiLSTM-CRF's budget for pretraining them, where it is not the default."""
    run: Sequence[str] = ()
    """The arguments of the run that is repeated."""


SIZES = {
    "tiny": Size(
        6_000,
        0.25,
        3_000,
        2_000,
        200,
        20,
        {"lm_characters": 20_000, "fasttext_epochs": 2},
        ("3", "-p", "systems", "dictionary"),
    ),
    "quick": Size(90_000, 0.3, 120_000, 100_000, 10_000, 1347, {"lm_characters": 800_000}),
    "full": Size(450_000, 0.6, 600_000, 100_000, 10_000, 13_472, {}),
}


class Sentence(NamedTuple):
    """What a peer is given for nothing: a sentence, cut into words and tagged."""

    document: Document
    spans: Spans
    tags: list[str]

    @property
    def words(self) -> list[str]:
        return [self.document.text[start:end] for start, end in self.spans.tolist()]

    @property
    def start(self) -> int:
        return int(self.spans[0, 0])

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.spans[-1, 1]]


def sentences_of(documents: Sequence[Document]) -> list[Sentence]:
    found = []
    for document in documents:
        spans = word_spans(document.text)
        tags = to_tags(spans, document.mentions)
        ranges = sentences(document.text, spans)
        found += [Sentence(document, spans[first:last], tags[first:last]) for first, last in ranges]
    return found


def gathered(
    sentences: Sequence[Sentence], found: Sequence[Sequence[Mention]]
) -> dict[str, list[Mention]]:
    """Each sentence's mentions, by document."""
    mentions: dict[str, list[Mention]] = {}
    for sentence, own in zip(sentences, found, strict=True):
        mentions.setdefault(sentence.document.id, []).extend(own)
    return mentions


@dataclass(frozen=True)
class Task:
    """Fits are scored on `held`, a slice of the training split. Only `texts` are for evaluation."""

    corpus: Corpus
    source: str
    size_name: str
    backbone: str
    folder: Path
    """Scratch space, where contenders leave models for later ones."""
    is_sampled: bool = True

    @property
    def size(self) -> Size:
        return SIZES[self.size_name]

    @cached_property
    def documents(self) -> list[Document]:
        return self._sample(self.corpus.training, self.size.training_characters)

    @property
    def learning(self) -> list[Document]:
        return hold_out(self.documents, self.size.held_share)[0]

    @property
    def held(self) -> list[Document]:
        return hold_out(self.documents, self.size.held_share)[1]

    @cached_property
    def texts(self) -> list[Document]:
        return self._sample(self.corpus.evaluation, self.size.tagging_characters)

    def _sample(self, documents: list[Document], characters: int) -> list[Document]:
        """A fixed draw of about so many characters."""
        drawn = random.Random(0).sample(documents, len(documents))
        return next(in_batches(drawn, characters)) if self.is_sampled else documents
