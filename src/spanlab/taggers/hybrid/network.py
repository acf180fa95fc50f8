"""A BiLSTM over a word's features, under a head that scores every phrase and a CRF head."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

from spanlab.devices import best_device
from spanlab.pretraining.pretrained import QuickDropout
from spanlab.taggers.crf import Crf
from spanlab.taggers.hybrid.features import BUCKETS, INPUTS
from spanlab.taggers.recurrent import both_ways
from spanlab.taggers.training import Network, Reader
from spanlab.text.batches import Array, padded

_FORM, _PHRASE = 24, 64
_GAIN = 4
"""Weights that start at zero learn so many times as fast as the others."""
_SAMPLE = 1000
_FORBIDDEN = -30.0


class Shape(NamedTuple):
    layout: np.dtype[Any]
    labels: int
    hidden_size: int
    dropout: float


def _blank(layer: Any) -> Any:
    """A feature that training never meets must do nothing."""
    nn.init.zeros_(layer.weight)
    return layer


class Words(nn.Module):
    """A state for each word, from its record."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        sizes = {name: shape.layout[name].shape[0] for name in ("context", "vector", "marks")}
        dense, size = sizes["context"] + sizes["vector"], 2 * shape.hidden_size
        self.mean, self.scale = nn.Buffer(torch.zeros(dense)), nn.Buffer(torch.ones(dense))
        self.dense = nn.Linear(dense + 3 * _FORM, size)
        self.forms = _blank(nn.Embedding(BUCKETS, _FORM))
        self.marks = _blank(nn.Linear(sizes["marks"], size, bias=False))
        self.labels = _blank(nn.Embedding(shape.labels + 1, size))
        self.norm = nn.LayerNorm(size)
        self.rnn = nn.LSTM(size, shape.hidden_size, batch_first=True, bidirectional=True)
        self.dropout = QuickDropout(shape.dropout)

    def forward(self, fields: dict[str, torch.Tensor], lengths: Array) -> torch.Tensor:
        dense = torch.cat([fields["context"], fields["vector"]], dim=2)
        dense = self.dropout(dense.float().sub_(self.mean).mul_(self.scale))
        forms = self.dropout(_GAIN * self.forms(fields["form"].long()).flatten(2))
        states = self.dense(torch.cat([dense, forms], dim=2))
        states = states + _GAIN * self.marks(fields["marks"].float())
        states = self.norm(functional.gelu(states + self.labels(fields["label"].long())))
        states = states + 2 * both_ways(self.rnn, self.dropout(states), lengths)
        return torch.as_tensor(self.dropout(states))


class SpanHead(nn.Module):
    """For each word and width, the logits of no mention and of each label."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width, features = shape.layout["phrases"].shape or (0, 0)
        self.parts = nn.Linear(2 * shape.hidden_size, 3 * _PHRASE)
        self.widths = nn.Parameter(torch.zeros(width, _PHRASE))
        self.features = _blank(nn.Linear(features, _PHRASE, bias=False))
        self.labels = _blank(nn.Embedding(shape.labels + 1, shape.labels + 1))
        self.out = nn.Linear(_PHRASE, shape.labels + 1)
        nn.init.constant_(self.out.bias[:1], 6)

    def forward(self, states: torch.Tensor, fields: dict[str, torch.Tensor]) -> torch.Tensor:
        width = len(self.widths)
        first, last, inner = self.parts(states).chunk(3, dim=2)
        sums, shares = inner.cumsum(dim=1), 1 / torch.arange(1, width + 1, device=states.device)
        # In place: there is a row for every word and width, and each copy would take longer.
        hidden = functional.linear(fields["phrases"].float(), _GAIN * self.features.weight)
        hidden.add_(self.widths).add_(first[:, :, None]).add_(_ahead(last, width))
        for part in (_ahead(sums, width), (inner - sums)[:, :, None]):  # the mean of `inner`
            hidden.addcmul_(part, shares[:, None])
        logits = self.out(hidden.relu_()) + self.labels(fields["phrase_labels"].long())
        return torch.as_tensor(logits)


def _ahead(values: torch.Tensor, width: int) -> torch.Tensor:
    """At `[sentence, i, w]`, the values of word `i + w`."""
    return functional.pad(values, (0, 0, 0, width - 1)).unfold(1, width, 1).transpose(2, 3)


class CrfHead(nn.Module):
    """Over BIOES tags in the order of `tag_set`, and then the start and the stop."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        tags = [("O", 0), *((p, n) for n in range(shape.labels) for p in "BIES"), *[("O", 0)] * 2]
        allowed = [
            [(to in "IE" and n == m) if at in "BI" else to in "OBS" for at, m in tags]
            for to, n in tags
        ]
        self.barred = nn.Buffer(~torch.tensor(allowed) * _FORBIDDEN, persistent=False)
        self.transitions = nn.Parameter(torch.zeros(len(tags), len(tags)))
        self.out = nn.Linear(2 * shape.hidden_size, len(tags) - 2)
        nn.init.constant_(self.out.bias[:1], 4)

    def forward(self, states: torch.Tensor) -> tuple[Crf, torch.Tensor]:
        size = self.out.out_features
        emissions = functional.pad(self.out(states), (0, 2), value=-1e4)
        return Crf(self.transitions + self.barred, size, size + 1), emissions


def crf_chances(crf: Crf, emissions: torch.Tensor, lengths: Array, width: int) -> torch.Tensor:
    """For each word, width and label, the probability of all the paths with that mention."""
    before, after = crf.marginal_scores(emissions, lengths)
    b, i, e, s = (torch.arange(n, crf.start, 4, device=emissions.device) for n in range(1, 5))
    moves, closing = crf.transitions, _ahead((emissions + after)[..., e], width)
    inner, opening = _ahead(emissions[..., i], width), before[..., b]
    scores = [(before + after)[..., s]]
    for extra in range(1, width):
        origin = b if extra == 1 else i
        scores.append(opening + moves[e, origin] + closing[:, :, extra])
        opening = opening + moves[i, origin] + inner[:, :, extra]
    return torch.stack(scores, dim=2).clamp(max=0).exp()


class SpanNetwork(Network):
    """A word's targets are its BIOES tag, then the label plus one of each phrase that it starts.

    It computes in float32 on any hardware. For layers so small, bfloat16 trains more slowly.
    """

    cpu_tokens = 2048

    def __init__(self, shape: Shape, heads: Sequence[str]) -> None:
        kinds = {"span": SpanHead, "crf": CrfHead}
        parts = {"words": Words(shape), **{name: kinds[name](shape) for name in heads}}
        super().__init__(nn.ModuleDict(parts).to(best_device()), best_device(), False)

    def standardise(self, sequences: Sequence[Array]) -> None:
        """Centre and scale the pretrained vectors as they are in a sample of the sequences."""
        sample = np.concatenate(sequences[:: 1 + len(sequences) // _SAMPLE])
        dense = np.concatenate([sample["context"], sample["vector"]], axis=1, dtype=np.float32)
        self.module.words.mean[:] = self.on_device(dense.mean(axis=0))
        self.module.words.scale[:] = self.on_device(1 / (dense.std(axis=0) + 1e-3))

    def batch(self, sequences: Sequence[Array]) -> "Batch":
        block, lengths = padded(sequences)
        fields = {name: self.on_device(block[name].copy()) for name in INPUTS}
        ends = np.arange(block.shape[1])[:, None] + np.arange(block["phrases"].shape[2])
        return Batch(fields, lengths, ends < lengths[:, None, None])

    def loss(self, sequences: Sequence[Array], targets: Sequence[Array]) -> torch.Tensor:
        (fields, lengths, fits), gold = self.batch(sequences), padded(targets)[0].astype(np.int64)
        states, losses = self.module.words(fields, lengths), []
        if "span" in self.module:
            logits = self.module.span(states, fields).flatten(0, 2)
            wanted = self.on_device(np.where(fits, gold[..., 1:], -100).ravel())
            losses.append(functional.cross_entropy(logits, wanted, reduction="sum"))
        if "crf" in self.module:
            crf, emissions = self.module.crf(states)
            losses.append(crf.loss(emissions, self.on_device(gold[..., 0].copy()), lengths))
        return torch.stack(losses).sum()

    def chances(self, batch: "Batch") -> list[torch.Tensor]:
        """By each head, the probability of each word, width and label."""
        states, found = self.module.words(batch.fields, batch.lengths), []
        if "span" in self.module:
            found.append(self.module.span(states, batch.fields).softmax(dim=3)[..., 1:])
        if "crf" in self.module:
            crf, emissions = self.module.crf(states)
            found.append(crf_chances(crf, emissions, batch.lengths, batch.fits.shape[2]))
        return found

    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        return Vote([self]).rows(sequences)


class Batch(NamedTuple):
    fields: dict[str, torch.Tensor]
    lengths: Array
    fits: Array
    """Whether each word and width is a phrase of its sentence."""


class Vote(Reader):
    """The mean of every head of every network."""

    cpu_tokens = SpanNetwork.cpu_tokens

    def __init__(self, networks: Sequence[SpanNetwork]) -> None:
        first, self._networks = networks[0], networks
        super().__init__(nn.ModuleList(own.module for own in networks), first.device, False)

    def save(self, path: Path) -> None:
        save_file({name: own.cpu().clone() for name, own in self.module.state_dict().items()}, path)

    def load(self, path: Path) -> None:
        self.module.load_state_dict(load_file(path))

    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        """For each word and width: the best label's chance, that by the first head, the label."""
        batch = self._networks[0].batch(sequences)
        heads = [sum(own) for own in zip(*(n.chances(batch) for n in self._networks), strict=True)]
        chances, labels = (torch.as_tensor(sum(heads)) / len(heads)).max(dim=3, keepdim=True)
        both = torch.cat([chances, torch.as_tensor(heads[0]).gather(3, labels)], dim=3)
        both = both * self.on_device(batch.fits)[..., None] / len(self._networks)
        real = self.on_device(np.flatnonzero(batch.fits[..., 0]))
        return torch.cat([both, labels], dim=3).flatten(0, 1).index_select(0, real)
