"""A small network that shares a mention's probability among its candidates and "none of these"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from spanlab.terminology.strings import Array, Arrays

_HIDDEN, _MEMBERS, _STEPS, _BATCH = 32, 5, 400, 128
_FEWEST_CASES, _DECAY = 20, 3.0
_SLOPE, _EVEN = 10.0, 0.6
"""Before any learning, a candidate's logit is `_SLOPE` times its plain score's lead on `_EVEN`."""


class Case(NamedTuple):
    features: Array
    right: int
    """The right candidate, or -1 if none is."""
    is_narrower: bool


@dataclass(frozen=True)
class Ranker:
    """Its members' logits are averaged, and added to the plain score's.

    So with few cases to learn from, it ranks much as the plain score does.
    """

    arrays: Arrays

    def probabilities(self, features: Array) -> tuple[Array, Array]:
        """That each candidate is right, and that it takes `H` if it is."""
        logits = np.stack([_SLOPE * (features[:, 0] - _EVEN), np.full(len(features), -3.0)], 1)
        if own := self.arrays:
            hidden = np.maximum(
                (features - own["mean"]) / own["scale"] @ own["first"] + own["bias"], 0
            )
            logits = logits + (hidden @ own["second"] + own["offset"]).mean(axis=0)
        return softmax(np.append(logits[:, 0], 0))[:-1], expit(logits[:, 1])

    @classmethod
    def fitted(cls, cases: Sequence[Case], seed: int) -> Self:
        if len(cases) < _FEWEST_CASES:
            return cls({})
        import torch
        from torch.nn import functional

        every = np.concatenate([case.features for case in cases])
        mean, scale = every.mean(axis=0), np.maximum(every.std(axis=0), 0.1)
        inputs, sizes = torch.from_numpy((every - mean) / scale), [len(c.features) for c in cases]
        plain = torch.from_numpy(_SLOPE * (every[:, 0] - _EVEN))
        starts = torch.tensor(np.cumsum(sizes) - sizes)
        places = torch.arange(max(sizes))
        is_there = places < torch.tensor(sizes)[:, None]
        right = torch.tensor([case.right for case in cases])
        narrower = torch.tensor([float(case.is_narrower) for case in cases])
        generator = torch.Generator().manual_seed(seed)
        width = every.shape[1]
        weights = {
            "first": torch.randn(_MEMBERS, width, _HIDDEN, generator=generator) / width**0.5,
            "bias": torch.zeros(_MEMBERS, 1, _HIDDEN),
            "second": torch.zeros(_MEMBERS, _HIDDEN, 2),
            "offset": torch.zeros(_MEMBERS, 1, 2),
        }
        optimiser = torch.optim.Adam([w.requires_grad_() for w in weights.values()], 0.01)
        for step in range(_STEPS):
            optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / _STEPS)
            batch = torch.randperm(len(cases), generator=generator)[:_BATCH]
            mask, gold = is_there[batch], right[batch]
            rows = (starts[batch, None] + places)[mask]
            hidden = torch.relu(inputs[rows] @ weights["first"] + weights["bias"])
            outputs = hidden @ weights["second"] + weights["offset"]
            logits = torch.full((_MEMBERS, *mask.shape), -torch.inf)
            logits[:, mask] = outputs[..., 0] + plain[rows]
            shares = functional.pad(logits, (0, 1)).log_softmax(dim=2)
            loss = -shares[:, torch.arange(len(batch)), gold].sum()
            counts = mask.sum(dim=1)
            marks = outputs[:, (counts.cumsum(0) - counts + gold)[gold >= 0], 1] - 3
            wanted = narrower[batch][gold >= 0].expand_as(marks)
            loss += functional.binary_cross_entropy_with_logits(marks, wanted, reduction="sum")
            size = sum(weights[name].square().sum() for name in ("first", "second", "offset"))
            optimiser.zero_grad()
            torch.autograd.backward(loss / len(batch) + _DECAY * size / len(cases))
            optimiser.step()
        learned = {name: weight.detach().numpy() for name, weight in weights.items()}
        return cls(learned | {"mean": mean, "scale": scale})
