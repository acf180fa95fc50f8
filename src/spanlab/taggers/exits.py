"""Small classifiers between an encoder's layers, by which a sentence without a mention leaves."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from spanlab.text.batches import Array

_WIDTH = 64
_HIGHEST_CHANCE = 0.02
_MARGIN = math.log(3)
_FEWEST_SENTENCES = 20


class Exits(nn.ModuleDict):
    """After each layer past the first third, the logit that a piece lies in a mention.

    They learn beside the tagger from its hidden states, and send no gradient back into it.
    """

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):  # the tagger trains alike with exits or without
            for depth in range(max(1, layers // 3), layers):
                parts = (nn.Linear(width, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
                self[str(depth)] = nn.Sequential(*parts)

    def forward(self, states: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.cat([own(states[int(depth)].detach()) for depth, own in self.items()], dim=-1)

    def calibrated(self, outputs: Sequence[Array]) -> dict[str, Array]:
        """The weights, and thresholds that lose no mention found in the tuning slice.

        `outputs` has each tuning window's tag probabilities and exit logits. A threshold is a third
        of the odds of the weakest window with a mention, or a chance of 2% if that is lower. With
        too few such windows to judge by, there are no exits.
        """
        found = [rows[:, -len(self) :] for rows in outputs if rows[:, 0].min() < 0.5]
        if len(found) < _FEWEST_SENTENCES:
            return {}
        weakest = np.min([logits.max(axis=0) for logits in found], axis=0)
        thresholds = np.minimum(
            weakest - _MARGIN, math.log(_HIGHEST_CHANCE / (1 - _HIGHEST_CHANCE))
        )
        tensors = {name: value.cpu().numpy() for name, value in self.state_dict().items()}
        return tensors | {f"{depth}.threshold": thresholds[[i]] for i, depth in enumerate(self)}
