"""Flair's SequenceTagger over stacked Flair embeddings and FastText vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from spanlab.documents import Document, Mention
from spanlab.errors import SpanlabError
from spanlab.taggers.neural import Encoded, NeuralTagger
from spanlab.text.batches import Array
from spanlab.text.tags import OUTSIDE, from_tags
from spanlab.text.words import sentence_words, sentences

# Torch and Flair take seconds to import, which a notebook with stored results need not pay.
if TYPE_CHECKING:
    from spanlab.taggers.embeddings import StackedWords

AUTO = "auto"
_CALIBRATION_SENTENCES = 1000
_EMBEDDINGS = ("forward", "backward", "fasttext")


@dataclass(kw_only=True)
class BiLstmCrfTagger(NeuralTagger):
    """A BiLSTM with a CRF on top, over frozen embeddings that are computed once.

    `forward`, `backward` and `fasttext` each take a pretrained name or path, None to go without,
    or "auto" to train on the unlabelled text: for `lm_characters` characters in each direction
    (at most 20 passes), and for `fasttext_epochs` passes.
    """

    name = "bilstm-crf"
    scheme = "BIOES"

    forward: str | None = AUTO
    backward: str | None = AUTO
    fasttext: str | None = AUTO
    crf: bool = True
    hidden_size: PositiveInt = 256
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    lm_characters: PositiveInt = 40_000_000
    fasttext_epochs: PositiveInt = 10
    epochs: PositiveInt = 16
    learning_rate: PositiveFloat = 3e-3
    patience: PositiveInt = 6

    def __post_init__(self) -> None:
        for embedding in _EMBEDDINGS:
            if isinstance(switch := getattr(self, embedding), bool):
                setattr(self, embedding, AUTO if switch else None)
        super().__post_init__()
        if not self._sources:
            raise SpanlabError("bilstm-crf has no embeddings. Keep forward, backward or fasttext.")

    @property
    def uses_unlabelled(self) -> bool:
        return AUTO in (self.forward, self.backward, self.fasttext)

    @property
    def _sources(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in _EMBEDDINGS if getattr(self, name)}

    def check(self) -> None:
        if named := {name: source for name, source in self._sources.items() if source != AUTO}:
            self._stack(named, [])

    def pretrained(self, unlabelled: Sequence[str]) -> "StackedWords":
        """The embeddings, before they are calibrated on any training text."""
        return self._stack(self._sources, unlabelled)

    def _stack(self, sources: dict[str, str], texts: Sequence[str]) -> "StackedWords":
        from spanlab.pretraining import characters, vectors
        from spanlab.taggers.embeddings import StackedWords

        models, word_vectors = {}, None
        # Pretrained ones come first, so that a wrong name fails before any training.
        for name, source in sorted(sources.items(), key=lambda item: item[1] == AUTO):
            if name == "fasttext" and source == AUTO:
                word_vectors = vectors.train_vectors(texts, epochs=self.fasttext_epochs)
            elif name == "fasttext":
                word_vectors = vectors.pretrained_vectors(source)
            elif source == AUTO:
                models[name] = characters.train_character_model(
                    texts, forward=name == "forward", characters=self.lm_characters
                )
            else:
                models[name] = characters.pretrained_character_model(source)
        ordered = {name: models[name] for name in sources if name in models}
        return StackedWords(ordered, word_vectors, bfloat16=self.bfloat16)

    def _build(self, training: Sequence[str], unlabelled: Sequence[str]) -> None:
        import torch

        embeddings = self.pretrained(unlabelled)
        sample = (own[: self.window] for text in training for own in sentence_words(text))
        embeddings.calibrate(list(islice(sample, _CALIBRATION_SENTENCES)))
        torch.manual_seed(self.seed)  # alike whether the embeddings were trained or cached
        self._assemble(embeddings)

    def _assemble(self, embeddings: "StackedWords") -> None:
        from flair.models import SequenceTagger

        from spanlab.pretraining.characters import flair_dictionary
        from spanlab.taggers.recurrent import Recurrent

        self.embeddings = embeddings
        tagger = SequenceTagger(
            embeddings,
            flair_dictionary(self.tags),
            "ner",
            hidden_size=self.hidden_size,
            use_crf=self.crf,
            locked_dropout=self.dropout,
            reproject_embeddings=False,
        )
        self.network = Recurrent(tagger, bfloat16=self.bfloat16)
        if self.crf:  # random transitions would outweigh the first epochs' evidence
            transitions = tagger.crf.transitions.detach()
            transitions[transitions > -1000] = 0

    def _encode(self, documents: Sequence[Document]) -> list[Encoded]:
        texts = [document.text for document in documents]
        spans = list(map(self._words, texts))
        cuts = [
            self._windows(sentences(t, s), self.window) for t, s in zip(texts, spans, strict=True)
        ]
        # The language models read each window's own words, which together are the whole text.
        parts = [
            [text[start:end] for start, end in words[window.keep_start : window.keep_end].tolist()]
            for text, words, own in zip(texts, spans, cuts, strict=True)
            for window in own
        ]
        rows = np.split(
            self.embeddings.matrix(parts).numpy(), np.cumsum([len(s) for s in spans[:-1]])
        )
        return [Encoded(s, s, r, c) for s, r, c in zip(spans, rows, cuts, strict=True)]

    def _decode(self, encoded: Encoded, outputs: Array) -> list[Mention]:
        numbers, confidences = outputs.reshape(-1, 2).T.tolist()
        tags = [*self.tags, OUTSIDE, OUTSIDE]  # Flair adds a start and a stop
        return from_tags(encoded.words, [tags[int(n)] for n in numbers], confidences)

    def _write(self, folder: Path) -> None:
        from safetensors.torch import save_file

        super()._write(folder)
        self.embeddings.save(folder)
        tensors = {
            name: value.cpu().clone() for name, value in self.network.module.state_dict().items()
        }
        save_file(tensors, folder / "tagger.safetensors")

    def _read(self, folder: Path) -> None:
        from safetensors.torch import load_file

        from spanlab.taggers.embeddings import StackedWords

        super()._read(folder)
        self._assemble(StackedWords.load(folder, list(self._sources), bfloat16=self.bfloat16))
        self.network.module.load_state_dict(load_file(folder / "tagger.safetensors"))
