"""What the networks read beside the labels: an encoder, word vectors and a terminology."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from spanlab import store
from spanlab.components import saved_files
from spanlab.documents import Entry
from spanlab.taggers.hybrid.features import Features
from spanlab.taggers.hybrid.frozen import FrozenEncoder
from spanlab.taggers.hybrid.gazetteer import Gazetteer
from spanlab.terminology.choice import AUTO, distinct_codes, opened
from spanlab.terminology.hierarchy import FILE
from spanlab.terminology.index import Terminology
from spanlab.text.batches import Array
from spanlab.text.words import Spans, words

if TYPE_CHECKING:  # gensim is slow to import
    from spanlab.pretraining.vectors import WordVectors

_EPOCHS, _ADAPTATION_RATE = 10, 5e-5
_MANY_CODES = 300
"""With fewer in the corpus, `auto` spares the download of a terminology."""
_ENCODER, _VECTORS, _PHRASES = "encoder", "fasttext.npz", "phrases.json"


class Choices(Protocol):
    backbone: str | None
    depth: float
    adaptation_tokens: int
    fasttext: str | None
    terminology: str


@dataclass
class Sources:
    encoder: FrozenEncoder | None
    features: Features

    @classmethod
    def of(
        cls,
        width: int,
        encoder: FrozenEncoder | None,
        vectors: "WordVectors | None",
        terminology: Terminology | None,
    ) -> Self:
        return cls(encoder, Features(width, encoder.width if encoder else 0, vectors, terminology))

    @staticmethod
    def check(chosen: Choices) -> None:
        """Open what is named, so that a wrong name fails before any training."""
        if chosen.backbone:
            FrozenEncoder.lower_layers(chosen.backbone, chosen.depth)
        if chosen.fasttext != AUTO:
            _vectors(chosen.fasttext, ())
        if chosen.terminology != AUTO:
            opened(chosen.terminology)

    @classmethod
    def gathered(
        cls, chosen: Choices, width: int, mentions: Sequence[Entry], unlabelled: Sequence[str]
    ) -> Self:
        is_worthwhile = chosen.terminology != AUTO or len(distinct_codes(mentions)) >= _MANY_CODES
        terminology = opened(chosen.terminology, mentions) if is_worthwhile else None
        backbone = chosen.backbone
        if backbone and chosen.adaptation_tokens:
            from spanlab.pretraining.masked import Masking, adapted

            masking = Masking(chosen.adaptation_tokens, _ADAPTATION_RATE)
            backbone = str(adapted(backbone, unlabelled, masking))
        encoder = FrozenEncoder.lower_layers(backbone, chosen.depth) if backbone else None
        return cls.of(width, encoder, _vectors(chosen.fasttext, unlabelled), terminology)

    def records(
        self, texts: Sequence[tuple[str, Spans]], gazetteers: Sequence[Gazetteer], *, remember: bool
    ) -> list[Array]:
        """For each text, its words' records. With `remember`, the encoder's part is cached."""
        contexts: Sequence[Array | None] = [None] * len(texts)
        if self.encoder:
            contexts = self.encoder.remembered(texts) if remember else self.encoder.vectors(texts)
        pairs = zip(texts, contexts, strict=True)
        return [self.features.of(*text, context, gazetteers) for text, context in pairs]

    def direction(self, text: str) -> Array:
        """A vector of length 1, by which to find like phrases. Without vectors, all are alike."""
        if not (vectors := self.features.vectors):
            return np.ones(1)
        total = np.sum([vectors.vector(word) for word in words(text) or [text]], axis=0)
        return np.asarray(total / (np.linalg.norm(total) + 1e-9))

    def save(self, folder: Path) -> None:
        store.write_json(folder / _PHRASES, {"width": self.features.width})
        if self.encoder:
            self.encoder.save(folder / _ENCODER)
        if self.features.vectors:
            self.features.vectors.save(folder / _VECTORS)
        if self.features.terminology:
            self.features.terminology.save(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        files, vectors = saved_files(folder), None
        if _VECTORS in files:
            from spanlab.pretraining.vectors import WordVectors

            vectors = WordVectors.load(folder / _VECTORS)
        return cls.of(
            store.read_json(folder / _PHRASES)["width"],
            FrozenEncoder(folder / _ENCODER) if _ENCODER in files else None,
            vectors,
            Terminology(folder / FILE) if FILE in files else None,
        )


def _vectors(source: str | None, unlabelled: Sequence[str]) -> "WordVectors | None":
    if not source:
        return None
    from spanlab.pretraining import vectors

    if source == AUTO:
        return vectors.train_vectors(unlabelled, epochs=_EPOCHS)
    return vectors.pretrained_vectors(source)
