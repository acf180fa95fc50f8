"""What the neural taggers share: windows, the batches of each epoch, and the tuning slice.

Nothing here imports torch, which stored results and 8-bit tagging can do without.
"""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from spanlab import store
from spanlab.components import Evaluation, Table
from spanlab.corpora.loading import hold_out
from spanlab.documents import Document, Entry, Mention, in_batches
from spanlab.progress import progress, say
from spanlab.scoring.entities import score_entities
from spanlab.taggers.base import Tagger
from spanlab.taggers.plan import Example, planned
from spanlab.text.batches import Array
from spanlab.text.inner import InnerCuts
from spanlab.text.tags import Scheme, from_tags, tag_set, to_tags
from spanlab.text.tweets import cut_at
from spanlab.text.windows import Window, check_overlap, windows
from spanlab.text.words import Spans, word_spans

if TYPE_CHECKING:
    from spanlab.taggers.training import Network

Infer = Callable[[Sequence[Array]], list[Array]]
"""Gives each sequence of inputs a row of output for each token."""

_BIO: Scheme = "BIO"


@dataclass(frozen=True)
class Encoded:
    """A text as a network reads it: one row of `inputs` for each token in `spans`."""

    words: Spans
    spans: Spans
    inputs: Array
    windows: list[Window]


@dataclass(kw_only=True)
class NeuralTagger(Tagger):
    """Tags sentence by sentence; a sentence longer than `window` is read in overlapping windows.

    Each epoch takes every sentence with a mention and a new share, `negatives`, of the others.
    `tuning_share` of the documents are held out, to keep the epoch with the best strict F1 and to
    stop after `patience` epochs below it.
    """

    epochs: PositiveInt
    learning_rate: PositiveFloat
    patience: PositiveInt
    weight_decay: NonNegativeFloat = 0.01
    warmup: Annotated[float, Field(ge=0, le=1)] = 0.06
    batch_tokens: PositiveInt = 768
    batch_size: PositiveInt | None = None
    negatives: Annotated[float, Field(ge=0, le=1)] = 0.3
    bfloat16: bool = True
    tuning_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    window: PositiveInt = 256
    overlap: NonNegativeInt = 64
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    revision = 2
    # Without annotations, so that they are settings only in a subclass that declares them.
    scheme = _BIO
    adam_epsilon = 1e-8
    tuning_seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_overlap(self.window, self.overlap)
        self.network: Network
        self.tags: list[str] = []
        self.history: Table = []
        self._inner: InnerCuts | None = None
        self.watch: Callable[[float], None] | None = None
        """Called with each epoch's tuning F1. It may raise, to abandon the fit."""

    def _build(self, training: Sequence[str], unlabelled: Sequence[str]) -> None:
        """Make the untrained `network` for `tags`, given the training and pretraining texts."""
        raise NotImplementedError

    @abstractmethod
    def _encode(self, documents: Sequence[Document]) -> list[Encoded]: ...

    @abstractmethod
    def _decode(self, encoded: Encoded, outputs: Array) -> list[Mention]: ...

    def _calibrate(self, tuning: Sequence[Array]) -> None:
        """Adjust the trained network to the windows of the tuning slice."""

    def _tagging(self) -> Infer:
        """What `predict` runs."""
        return self.network.infer

    def _inner_cuts(self, learning: Sequence[Document]) -> InnerCuts | None:
        return InnerCuts.learned(learning)

    def _words(self, text: str) -> Spans:
        return cut_at(word_spans(text), self._inner.of(text)) if self._inner else word_spans(text)

    def _windows(self, sentences: Sequence[tuple[int, int]], limit: int) -> list[Window]:
        size = min(self.window, limit)
        return [w for start, end in sentences for w in windows(start, end, size, self.overlap)]

    def tuning_documents(self, documents: Sequence[Document]) -> list[Document]:
        tuning = hold_out(documents, self.tuning_share, self.tuning_seed)[1]
        with_mentions = sum(bool(document.mentions) for document in tuning)
        usable = 0 < with_mentions < sum(bool(document.mentions) for document in documents)
        return tuning if usable else []

    def is_watched(self, documents: Sequence[Document]) -> bool:
        """Whether a fit on the documents has a tuning F1 to give `watch`."""
        return bool(self.tuning_documents(documents))

    def _slices(self, documents: Sequence[Document]) -> tuple[list[Document], list[Document]]:
        """The documents to learn from, and the tuning slice."""
        tuning = self.tuning_documents(documents)
        return hold_out(documents, self.tuning_share if tuning else 0, self.tuning_seed)[0], tuning

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        self._learn(documents, *self._slices(documents), unlabelled)

    def _learn(
        self,
        documents: Sequence[Document],
        learning: Sequence[Document],
        tuning: Sequence[Document],
        unlabelled: Sequence[str],
    ) -> None:
        from spanlab.devices import seeded
        from spanlab.taggers.training import train

        def tuning_f1() -> float:
            f1 = self._f1(tuning, held)
            if self.watch:
                self.watch(f1)
            return f1

        start = time.perf_counter()
        self.tags = tag_set((m.label for d in documents for m in d.mentions), self.scheme)
        self._inner = self._inner_cuts(learning)
        with seeded(self.seed):
            texts = [document.text for document in documents]
            self._build(texts, unlabelled or texts)
            plan = planned(self, list(self._examples(learning)))
            held = [encoded for _, encoded in self._encoded([d.with_mentions(()) for d in tuning])]
            self.history = train(self.network, self, plan, tuning_f1 if tuning else None, start)
            self._calibrate(_sequences(held))

    def _examples(self, documents: Sequence[Document]) -> Iterator[Example]:
        number, inexact = {tag: index for index, tag in enumerate(self.tags)}, 0
        for document, encoded in self._encoded(documents):
            exact = from_tags(encoded.words, to_tags(encoded.words, document.mentions))
            inexact += len({m[:3] for m in document.mentions} - {m[:3] for m in exact})
            tags = to_tags(encoded.spans, document.mentions, self.scheme)
            targets = np.array([number[tag] for tag in tags], np.int64)
            for window in encoded.windows:
                inputs, own = (a[window.start : window.end] for a in (encoded.inputs, targets))
                yield Example(inputs, own, bool(own.any()), self._size(encoded, window))
        if inexact:
            say(
                f"{inexact:,} training mention(s) are not whole words, or overlap a longer one. "
                "The tagger learns the whole words, or the longer mention."
            )

    def _size(self, encoded: Encoded, window: Window) -> int:
        """What a window counts for in `batch_tokens`."""
        return window.end - window.start

    def _encoded(self, documents: Sequence[Document]) -> Iterator[tuple[Document, Encoded]]:
        for chunk in _chunks(documents, f"Reading for {self.name}"):
            yield from zip(chunk, self._encode(chunk), strict=True)

    def _f1(self, gold: Sequence[Document], encoded: list[Encoded]) -> float:
        outputs = zip(encoded, outputs_of(encoded, self.network.infer), strict=True)
        predicted = [d.with_mentions(self._decode(*o)) for d, o in zip(gold, outputs, strict=True)]
        return score_entities(gold, predicted).scores().f1

    def _run(
        self, documents: Sequence[Document], infer: Infer
    ) -> Iterator[tuple[Document, Encoded, Array]]:
        for chunk in _chunks(documents, f"Tagging with {self.name}"):
            encoded = self._encode(chunk)
            yield from zip(chunk, encoded, outputs_of(encoded, infer), strict=True)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        found = self._run(documents, self._tagging())
        return [d.with_mentions(self._decode(encoded, outputs)) for d, encoded, outputs in found]

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        return Evaluation(super().evaluate(gold).predictions, {"history": self.history})

    def _write(self, folder: Path) -> None:
        store.write_json(folder / "training.json", {"tags": self.tags, "history": self.history})
        if self._inner:
            self._inner.save(folder)

    def _read(self, folder: Path) -> None:
        content = store.read_json(folder / "training.json")
        self.tags, self.history = content["tags"], content["history"]
        self._inner = InnerCuts.saved_in(folder)


def _sequences(encoded: Sequence[Encoded]) -> list[Array]:
    return [text.inputs[w.start : w.end] for text in encoded for w in text.windows]


def outputs_of(encoded: Sequence[Encoded], infer: Infer) -> list[Array]:
    """Each text's rows of output, every token's from the window that keeps it."""
    rows = iter(infer(_sequences(encoded)))
    kept = (
        [next(rows)[w.keep_start - w.start : w.keep_end - w.start] for w in text.windows]
        for text in encoded
    )
    return [np.concatenate(parts) if parts else np.empty(0, np.float32) for parts in kept]


def _chunks(documents: Sequence[Document], description: str) -> Iterator[list[Document]]:
    with progress(None, description, total=len(documents), unit="text") as bar:
        for chunk in in_batches(documents):
            yield chunk
            bar.update(len(chunk))
