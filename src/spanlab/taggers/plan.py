"""Which examples a network meets in each epoch, and in which batches."""

import random
from typing import NamedTuple, Protocol

from spanlab.text.batches import Array, by_token_budget

_MIN_STEPS_PER_EPOCH = 40


class Example(NamedTuple):
    inputs: Array
    targets: Array
    is_positive: bool
    size: int = 0
    """What it counts for in a batch's budget, if not its length."""


class Schedule(Protocol):
    """The settings that training reads."""

    @property
    def name(self) -> str: ...

    epochs: int
    patience: int
    learning_rate: float
    warmup: float
    weight_decay: float
    adam_epsilon: float
    batch_tokens: int
    batch_size: int | None
    negatives: float
    seed: int


def planned(schedule: Schedule, examples: list[Example]) -> list[list[list[Example]]]:
    """The batches of every epoch. A small corpus gets smaller batches, and so enough steps."""
    generator, epochs = random.Random(schedule.seed), []
    for _ in range(schedule.epochs):
        chosen = [e for e in examples if e.is_positive or generator.random() < schedule.negatives]
        generator.shuffle(chosen)
        if size := schedule.batch_size:
            epochs.append([chosen[i : i + size] for i in range(0, len(chosen), size)])
            continue
        lengths = [example.size or len(example.inputs) for example in chosen]
        budget = min(schedule.batch_tokens, sum(lengths) // _MIN_STEPS_PER_EPOCH)
        batches = [[chosen[i] for i in batch] for batch in by_token_budget(lengths, budget)]
        generator.shuffle(batches)
        epochs.append(batches)
    return epochs
