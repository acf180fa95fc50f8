"""The optimiser and schedule that fine-tuning and pretraining share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch


def stepper(
    groups: Sequence[dict[str, Any]],
    steps: int,
    learning_rate: float,
    *,
    warmup: float = 0.06,
    weight_decay: float = 0.01,
    epsilon: float = 1e-8,
) -> tuple[Callable[[], None], Callable[[], None]]:
    """AdamW with a linear rise and fall: a function that takes a step, and one that resets.

    A step first clips the gradient of the first group.
    """
    optimiser = torch.optim.AdamW(
        groups, learning_rate, eps=epsilon, weight_decay=weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda s: min((s + 1) / (warmup * steps + 1), 1 - s / (steps + 1))
    )

    def step() -> None:
        torch.nn.utils.clip_grad_norm_(groups[0]["params"], 1.0, foreach=True)
        optimiser.step()
        schedule.step()

    return step, optimiser.zero_grad
