"""A network in torch, and the loop that trains it."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from spanlab.components import Table
from spanlab.devices import attention_for_any_shape, fast_precision, reuse_freed_memory
from spanlab.errors import Diverged
from spanlab.optimiser import stepper
from spanlab.progress import progress
from spanlab.taggers.plan import Example, Schedule
from spanlab.text.batches import Array, Passes, in_order

_GPU_TOKENS = 32_768


class Reader(ABC):
    """A module on its device. Every batch that it is given has its longest sequence first."""

    cpu_tokens = 1024
    """A batch for prediction. A CPU is quickest while that stays in its caches."""

    def __init__(self, module: Any, device: torch.device, bfloat16: bool) -> None:
        self.module, self.device = module, device
        self.precision = partial(fast_precision, device, bfloat16)
        self._passes = Passes(self.cpu_tokens if device.type == "cpu" else _GPU_TOKENS)

    @abstractmethod
    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        """A row of output for each token, end to end."""

    def row_count(self, sequence: Array) -> int:
        return len(sequence)

    def infer(self, sequences: Sequence[Array]) -> list[Array]:
        """Each sequence's `rows`."""
        lengths = [len(sequence) for sequence in sequences]
        counts = [self.row_count(sequence) for sequence in sequences]

        def work(batches: list[list[int]]) -> list[Array]:
            # Nothing is fetched until all is queued, so that a GPU never waits for Python.
            outputs = [self.rows([sequences[index] for index in batch]) for batch in batches]
            cuts = (np.cumsum([counts[index] for index in batch[:-1]]) for batch in batches)
            split = [np.split(o.cpu().numpy(), c) for o, c in zip(outputs, cuts, strict=True)]
            return in_order(batches, split)

        self.module.eval()
        reuse_freed_memory()
        with torch.no_grad(), self.precision():  # one context, so the weights are cast once
            return self._passes.run(lengths, work)

    def on_device(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")


class Network(Reader):
    """A module that can be trained."""

    @abstractmethod
    def loss(self, sequences: Sequence[Array], targets: Sequence[Array]) -> torch.Tensor:
        """The loss, summed over the tokens."""

    @contextmanager
    def learning(self, sequences: Sequence[Array]) -> Iterator[list[dict[str, Any]]]:
        """The optimiser's groups while training on the sequences. The first is the tagger's own."""
        yield [{"params": [weight for weight in self.module.parameters() if weight.requires_grad]}]


def gradients(
    network: Network, batch: Sequence[Example], passes: Passes, reset: Callable[[], None]
) -> torch.Tensor:
    """Leave the gradient of the batch's mean loss, in however many passes. Returns the sum."""
    lengths = [len(example.inputs) for example in batch]
    targets = sum(len(example.targets) for example in batch)

    def work(parts: list[list[int]]) -> torch.Tensor:
        reset()
        losses = []
        for part in parts:
            with network.precision():
                loss = network.loss(
                    [batch[i].inputs for i in part], [batch[i].targets for i in part]
                )
            torch.autograd.backward(loss / targets)
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    return passes.run(lengths, work)


def train(
    network: Network,
    schedule: Schedule,
    plan: Sequence[Sequence[Sequence[Example]]],
    tuning_f1: Callable[[], float] | None,
    start: float,
    averaged: int = 0,
) -> Table:
    """Run the planned batches and keep the best epoch. Returns a row for each epoch.

    With `averaged`, every epoch runs, and the mean of the last so many epochs' weights is kept.
    A row's `seconds` count from `start`, less the time spent in `tuning_f1`.
    """
    steps, passes = sum(map(len, plan)), Passes(2**31)
    inputs = [example.inputs for batches in plan for batch in batches for example in batch]
    history: Table = []
    best_f1, best_epoch, best = -1.0, 0, list[torch.Tensor]()
    reuse_freed_memory()
    with (
        attention_for_any_shape(),
        network.learning(inputs) as groups,
        progress(None, f"Training {schedule.name}", total=steps, unit="step") as bar,
    ):
        weights = [weight for group in groups for weight in group["params"]]
        step, reset = stepper(
            groups,
            steps,
            schedule.learning_rate,
            warmup=schedule.warmup,
            weight_decay=schedule.weight_decay,
            epsilon=schedule.adam_epsilon,
        )
        for epoch, batches in enumerate(plan, 1):
            network.module.train()
            losses = []
            for batch in batches:
                losses.append(gradients(network, batch, passes, reset))
                step()
                bar.update()
            reset()
            loss = float(sum(losses)) / max(1, sum(len(e.targets) for b in batches for e in b))
            if not math.isfinite(loss):
                raise Diverged(f"{schedule.name} diverged. Lower its learning_rate.")
            paused = time.perf_counter()
            f1 = tuning_f1() if tuning_f1 else None
            seconds = round(paused - start, 2)
            history.append({"epoch": epoch, "loss": loss, "tuning_f1": f1, "seconds": seconds})
            start += time.perf_counter() - paused
            if f1 is not None:
                bar.set_postfix_str(f"epoch {epoch}, tuning F1 {f1:.3f}", False)
            if averaged:
                count = max(1, epoch - max(0, len(plan) - averaged))
                best = [
                    mean.detach().cpu().lerp(weight.detach().cpu(), 1 / count)
                    for mean, weight in zip(best or weights, weights, strict=True)
                ]
            elif (f1 or 0) >= best_f1:  # the copy stays off the GPU, whose memory is the scarcer
                best_f1, best_epoch = f1 or 0, epoch
                best = [weight.detach().to("cpu", copy=True) for weight in weights]
            elif epoch - best_epoch >= schedule.patience:
                bar.total = bar.n  # or a notebook would show the bar as failed
                break
        with torch.no_grad():
            for weight, value in zip(weights, best, strict=True):
                weight.copy_(value)
    return history
