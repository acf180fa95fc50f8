"""Flair and FastText embeddings, stacked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flair
import numpy as np
import torch
from flair.embeddings import TokenEmbeddings

from spanlab.devices import fast_precision, reuse_freed_memory
from spanlab.pretraining.characters import CharacterModel
from spanlab.pretraining.vectors import WordVectors
from spanlab.text.batches import by_token_budget

_BATCH_CHARACTERS = 8192
_BLOCK_SENTENCES = 8192
_SPREAD = 0.25


class StackedWords(TokenEmbeddings):  # type: ignore[misc]
    """The vectors of Flair's `StackedEmbeddings`, computed without an object for each token."""

    def __init__(
        self, models: dict[str, CharacterModel], vectors: WordVectors | None, *, bfloat16: bool
    ) -> None:
        super().__init__()
        self.name = "spanlab"
        self.models, self.vectors, self._bfloat16 = models, vectors, bfloat16
        self.register_buffer("centre", torch.zeros(self.embedding_length))
        self.register_buffer("scale", torch.ones(self.embedding_length))

    def save(self, folder: Path) -> None:
        for direction, model in self.models.items():
            model.save(folder / direction)
        if self.vectors:
            self.vectors.save(folder / "fasttext")

    @classmethod
    def load(cls, folder: Path, names: Sequence[str], *, bfloat16: bool) -> "StackedWords":
        models = {name: CharacterModel.load(folder / name) for name in names if name != "fasttext"}
        vectors = WordVectors.load(folder / "fasttext") if "fasttext" in names else None
        return cls(models, vectors, bfloat16=bfloat16)

    @property
    def embedding_length(self) -> int:
        widths = [model.network.nout or model.network.hidden_size for model in self.models.values()]
        return int(sum(widths) + (self.vectors.vectors.shape[1] if self.vectors else 0))

    def parts(self, sentences: Sequence[Sequence[str]]) -> list[torch.Tensor]:
        """For each embedding, a row for each word of the sentences, end to end."""
        with torch.no_grad(), fast_precision(flair.device, self._bfloat16):
            parts = [_contextual(model, sentences) for model in self.models.values()]
        if self.vectors:
            distinct: dict[str, int] = {}
            rows = [distinct.setdefault(w, len(distinct)) for words in sentences for w in words]
            table = np.stack([self.vectors.vector(word) for word in distinct])
            parts.append(torch.from_numpy(table)[rows])
        return parts

    def calibrate(self, sentences: Sequence[Sequence[str]]) -> None:
        """Centre the embeddings on some text, and give each the same spread.

        Vectors trained on little text are nearly alike, and would otherwise tell a tagger nothing.
        """
        parts = self.parts(sentences)
        spreads = [(part - part.mean(dim=0)).square().mean().sqrt() for part in parts]
        scales = [
            (_SPREAD / s if s else s + 1).expand(p.shape[1])
            for s, p in zip(spreads, parts, strict=True)
        ]
        self.centre, self.scale = torch.cat(parts, dim=1).mean(dim=0), torch.cat(scales)

    def matrix(self, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
        """The `parts` side by side and calibrated, at half precision to save memory."""
        matrix = torch.empty(sum(map(len, sentences)), self.embedding_length, dtype=torch.half)
        done = 0
        reuse_freed_memory()
        for start in range(0, len(sentences), _BLOCK_SENTENCES):
            rows = torch.cat(self.parts(sentences[start : start + _BLOCK_SENTENCES]), dim=1)
            rows.sub_(self.centre.cpu()).mul_(self.scale.cpu()).clamp_(-1e4, 1e4)
            matrix[done : done + len(rows)] = rows
            done += len(rows)
        return matrix

    def _add_embeddings_internal(self, sentences: list[Any]) -> None:
        rows = self.matrix([[token.text for token in sentence] for sentence in sentences])
        tokens = (token for sentence in sentences for token in sentence)
        for token, row in zip(tokens, rows.float(), strict=True):
            token.set_embedding(self.name, row)


def _contextual(model: CharacterModel, sentences: Sequence[Sequence[str]]) -> torch.Tensor:
    """Each word's vector is the model's state once it has read the word and the space after."""
    if model.lowercase:
        sentences = [[word.lower() for word in words] for words in sentences]
    network, lines = model.network, [" ".join(words) for words in sentences]
    marker = network.document_delimiter
    rows = [torch.empty(0)] * len(lines)
    for batch in by_token_budget([len(line) for line in lines], _BATCH_CHARACTERS):
        states = network.get_representation([lines[index] for index in batch], marker, " ")
        sizes = [np.array([len(word) + 1 for word in sentences[index]]) for index in batch]
        read = [s.cumsum() if network.is_forward_lm else s[::-1].cumsum()[::-1] for s in sizes]
        counts = list(map(len, sizes))
        columns = np.repeat(np.arange(len(batch)), counts)
        chosen = states[np.concatenate(read) - 1 + len(marker), columns].cpu()
        for index, own in zip(batch, chosen.split(counts), strict=True):
            rows[index] = own
    return torch.cat(rows).float()
