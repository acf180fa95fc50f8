"""A Hugging Face token classifier as a `Network`, with what makes it quick to train."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from spanlab.taggers.exits import Exits
from spanlab.taggers.training import Network
from spanlab.text.batches import Array
from spanlab.text.framing import Framing

_EXIT_LEARNING_RATE = 2e-3


class Encoder(Network):
    """With `trim`, the optimiser holds only the embedding rows that training reads."""

    def __init__(self, model: Any, framing: Framing, *, bfloat16: bool, trim: bool) -> None:
        super().__init__(model, model.device, bfloat16)
        self.framing, self._trim = framing, trim
        self.exits: Exits | None = None

    def _forward(self, sequences: Sequence[Array]) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The logits of the text's pieces, end to end, and those of the exits while they learn."""
        ids, attended, of_text = self.framing.frame(sequences)
        output = self.module(
            input_ids=self.on_device(ids),
            attention_mask=self.on_device(attended.astype(np.int64)),
            output_hidden_states=self.exits is not None,
        )
        # Selecting by a mask would make Python wait for the GPU, to learn how many rows there are.
        places = self.on_device(np.flatnonzero(of_text))
        logits = output.logits.flatten(0, 1).index_select(0, places).float()
        if self.exits is None:
            return logits, None
        return logits, self.exits(output.hidden_states).flatten(0, 1).index_select(
            0, places
        ).float()

    def loss(self, sequences: Sequence[Array], targets: Sequence[Array]) -> torch.Tensor:
        logits, exits = self._forward(sequences)
        gold = self.on_device(np.concatenate(targets))
        loss = functional.cross_entropy(logits, gold, reduction="sum")
        if exits is None:
            return loss
        inside = (gold > 0).float()[:, None].expand_as(exits)
        aside = functional.binary_cross_entropy_with_logits(exits, inside, reduction="sum")
        return loss + (aside - aside.detach())  # the exits' gradients, but the tagger's own loss

    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        """Each tag's probability and then, if there are exits, their logits."""
        logits, exits = self._forward(sequences)
        return torch.cat([logits.softmax(dim=1), *([] if exits is None else [exits])], dim=1)

    @contextmanager
    def learning(self, sequences: Sequence[Array]) -> Iterator[list[dict[str, Any]]]:
        with self._trimmed(sequences) as rows, super().learning(sequences) as groups:
            groups[0]["params"] += rows
            if self.exits is not None:
                groups.append({"params": list(self.exits.parameters()), "lr": _EXIT_LEARNING_RATE})
            yield groups

    @contextmanager
    def _trimmed(self, sequences: Sequence[Array]) -> Iterator[list[nn.Parameter]]:
        """The vocabulary stays whole: every other piece keeps its id and its pretrained row."""
        table = self.module.get_input_embeddings()
        if not (self._trim and table.weight.requires_grad and type(table) is nn.Embedding):
            yield []
            return
        read = np.concatenate([self.framing.opening, self.framing.closing, *sequences])
        ids = self.on_device(np.unique(read))
        rows = nn.Parameter(table.weight.detach()[ids])
        slots = torch.full((table.num_embeddings,), -1, device=self.device)
        slots[ids] = torch.arange(len(ids), device=self.device)

        def substitute(_: Any, arguments: tuple[torch.Tensor], pretrained: torch.Tensor) -> Any:
            own = slots[arguments[0]]
            trained = functional.embedding(own.clamp(min=0), rows)
            return torch.where(own[..., None] >= 0, trained, pretrained)

        table.requires_grad_(False)
        with table.register_forward_hook(substitute):
            yield [rows]
        table.weight[ids] = rows.detach()
