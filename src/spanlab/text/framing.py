"""An encoder's special tokens and padding around the pieces of a window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from spanlab.text.batches import Array, padded


@dataclass(frozen=True)
class Framing:
    opening: Array
    closing: Array
    padding: int

    @classmethod
    def of(cls, tokenizer: Tokenizer, padding: int | None) -> Self:
        probe = tokenizer.encode("a")
        text = [index for index, part in enumerate(probe.sequence_ids) if part is not None]
        ids = np.array(probe.ids, np.int64)
        return cls(ids[: text[0]], ids[text[-1] + 1 :], padding or 0)

    def __len__(self) -> int:
        return len(self.opening) + len(self.closing)

    def frame(self, sequences: Sequence[Array]) -> tuple[Array, Array, Array]:
        """The ids of a batch, which of them the encoder attends to, and which are the text's."""
        whole = [np.concatenate([self.opening, pieces, self.closing]) for pieces in sequences]
        ids, lengths = padded(whole, self.padding)
        place, ends = np.arange(ids.shape[1]), lengths[:, None]
        return ids, place < ends, (place >= len(self.opening)) & (place < ends - len(self.closing))
