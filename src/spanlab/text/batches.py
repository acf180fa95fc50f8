"""Sequences into batches: by token budget, and in smaller passes when memory runs out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanlab.errors import SpanlabError
from spanlab.progress import say

Array = NDArray[Any]


def by_token_budget(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Indices in batches of like length, longest first, of at most `budget` tokens once padded."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= budget:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def padded(sequences: Sequence[Array], value: int = 0) -> tuple[Array, NDArray[np.int64]]:
    """The sequences as the rows of one array, and their lengths."""
    lengths, first = np.array([len(s) for s in sequences], np.int64), sequences[0]
    block = np.full((len(sequences), lengths.max(), *first.shape[1:]), value, first.dtype)
    for row, sequence in zip(block, sequences, strict=True):
        row[: len(sequence)] = sequence
    return block, lengths


def in_order(batches: Sequence[Sequence[int]], outputs: Sequence[Sequence[Array]]) -> list[Array]:
    """Undo the batching: one output for each index."""
    found = {
        index: output
        for batch, own in zip(batches, outputs, strict=True)
        for index, output in zip(batch, own, strict=True)
    }
    return [found[index] for index in range(len(found))]


@dataclass
class Passes:
    """The most padded tokens to give a device at once. It is halved whenever memory runs out."""

    tokens: int

    def run[T](self, lengths: Sequence[int], work: Callable[[list[list[int]]], T]) -> T:
        """Call `work` on the indices in batches that fit. It must be safe to call again."""
        while True:
            batches = by_token_budget(lengths, self.tokens)
            try:
                return work(batches)
            except RuntimeError as error:  # as torch.OutOfMemoryError is, and Apple's error
                if "out of memory" not in str(error).lower():
                    raise
            # Out here the traceback is gone, and with it the tensors of the failed pass.
            shared = [len(batch) * lengths[batch[0]] for batch in batches if len(batch) > 1]
            if not shared:
                raise SpanlabError(
                    f"Out of memory on a single window of up to {max(lengths)} tokens. "
                    "Lower window, or choose a smaller model."
                )
            self.tokens = max(shared) // 2
            say(f"Out of memory: going on in passes of {self.tokens:,} tokens.")
