"""Flair's SequenceTagger over stacked Flair embeddings and FastText vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file

from spanlab.documents import Mention
from spanlab.errors import SpanlabError
from spanlab.taggers.neural import Encoded, NeuralTagger
from spanlab.text.tags import from_tags
from spanlab.text.words import sentence_words, sentences, word_spans, words

# Flair takes seconds to import, which a notebook that finds its results stored need not pay.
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
        return StackedWords(
            {name: models[name] for name in sources if name in models}, word_vectors
        )

    def _build(self, training: Sequence[str], unlabelled: Sequence[str]) -> None:
        embeddings = self._stack(self._sources, unlabelled)
        sample = (own[: self.window] for text in training for own in sentence_words(text))
        embeddings.calibrate(list(islice(sample, _CALIBRATION_SENTENCES)))
        torch.manual_seed(self.seed)  # alike whether the embeddings were trained or cached
        self._assemble(embeddings)

    def _assemble(self, embeddings: "StackedWords") -> None:
        from flair.models import SequenceTagger

        from spanlab.pretraining.characters import flair_dictionary

        self.embeddings = embeddings
        self.network = self._flair = SequenceTagger(
            embeddings,
            flair_dictionary(self.tags),
            "ner",
            hidden_size=self.hidden_size,
            use_crf=self.crf,
            locked_dropout=self.dropout,
            reproject_embeddings=False,
        )
        self._device = self._flair.linear.weight.device
        if self.crf:  # random transitions would outweigh the first epochs' evidence
            transitions = self._flair.crf.transitions.detach()
            transitions[transitions > -1000] = 0

    def _encode(self, texts: Sequence[str]) -> list[Encoded]:
        spans = [word_spans(text) for text in texts]
        cuts = [
            self._windows(sentences(t, s), self.window) for t, s in zip(texts, spans, strict=True)
        ]
        # The language models read each window's own words, which together are the whole text.
        parts = [
            strings[window.keep_start : window.keep_end]
            for strings, own in zip(map(words, texts), cuts, strict=True)
            for window in own
        ]
        rows = torch.split(self.embeddings.matrix(parts), [len(own) for own in spans])
        return [Encoded(s, s, r, c) for s, r, c in zip(spans, rows, cuts, strict=True)]

    def _loss(
        self, inputs: torch.Tensor, lengths: torch.Tensor, targets: torch.Tensor
    ) -> torch.Tensor:
        # Flair's CRF loops over the lengths in Python, which is far quicker over an array.
        scores = self._flair(inputs.to(self._device, torch.float32), lengths.numpy())
        loss: torch.Tensor = self._flair.loss_function(scores, targets.to(self._device))
        return loss

    def _infer(self, inputs: torch.Tensor, lengths: torch.Tensor) -> Sequence[torch.Tensor]:
        """Rows of (tag number, confidence)."""
        scores = self._flair(inputs.to(self._device, torch.float32), lengths.numpy())
        if not self.crf:
            confidences, best = scores.softmax(dim=1).cpu().max(dim=1)
            return torch.split(torch.stack([best.float(), confidences], dim=1), lengths.tolist())
        number = {tag: index for index, tag in enumerate(self.tags)}
        decoded, _ = self._flair.viterbi_decoder.decode(scores, False, [])
        return [torch.tensor([(number.get(tag, 0), p) for tag, p in own]) for own in decoded]

    def _decode(self, encoded: Encoded, outputs: torch.Tensor) -> list[Mention]:
        numbers, confidences = outputs.reshape(-1, 2).T.tolist()
        return from_tags(encoded.words, [self.tags[int(n)] for n in numbers], confidences)

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        self.embeddings.save(folder)
        tensors = {name: value.cpu().clone() for name, value in self.network.state_dict().items()}
        save_file(tensors, folder / "tagger.safetensors")

    def _read(self, folder: Path) -> None:
        from spanlab.taggers.embeddings import StackedWords

        super()._read(folder)
        self._assemble(StackedWords.load(folder, list(self._sources)))
        self.network.load_state_dict(load_file(folder / "tagger.safetensors"))
