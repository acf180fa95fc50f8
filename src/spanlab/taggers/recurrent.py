"""Flair's SequenceTagger as a `Network`: its layers and weights, on quicker paths."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from spanlab.taggers.crf import Crf
from spanlab.taggers.training import Network
from spanlab.text.batches import Array, padded


def both_ways(rnn: Any, words: torch.Tensor, lengths: Array) -> torch.Tensor:
    """A BiLSTM of one layer over padded sentences, the longest first."""
    if words.device.type != "cpu":
        packed = pack_padded_sequence(words, torch.from_numpy(lengths), batch_first=True)
        with torch.autocast(words.device.type, enabled=False):  # cuDNN may be given float16
            return pad_packed_sequence(rnn(packed)[0], batch_first=True)[0]
    # On a CPU, packing rules out the fused kernel. So each direction runs on its own, the
    # backward one over sentences mirrored within their length, and meets the padding last.
    rows, place = np.arange(len(lengths))[:, None], np.arange(words.shape[1])
    mirror = torch.from_numpy(rows * len(place) + (lengths[:, None] - 1 - place) % len(place))

    def mirrored(states: torch.Tensor) -> torch.Tensor:
        return states.flatten(0, 1).index_select(0, mirror.flatten()).view(states.shape)

    blank = [words.new_zeros(1, len(words), rnn.hidden_size)] * 2
    forward, backward = (
        torch.lstm(own, blank, weights, True, 1, 0.0, rnn.training, False, True)[0]
        for own, weights in zip((words, mirrored(words)), rnn.all_weights, strict=True)
    )
    return torch.cat([forward, mirrored(backward)], dim=2)


class Recurrent(Network):
    cpu_tokens = 4096

    def __init__(self, tagger: Any, *, bfloat16: bool) -> None:
        super().__init__(tagger, tagger.linear.weight.device, bfloat16)
        self._crf = None
        if tagger.use_crf:
            decoder = tagger.viterbi_decoder
            self._crf = Crf(tagger.crf.transitions, decoder.start_tag, decoder.stop_tag)

    def _emissions(self, sequences: Sequence[Array]) -> tuple[torch.Tensor, Array, torch.Tensor]:
        """Each word's score for each tag, the lengths, and where the real words are when flat."""
        tagger, (block, lengths) = self.module, padded(sequences)
        words = tagger.word_dropout(self.on_device(block).float())
        locked = tagger.locked_dropout if tagger.use_locked_dropout else lambda states: states
        emissions = tagger.linear(locked(both_ways(tagger.rnn, locked(words), lengths)))
        real = np.flatnonzero(np.arange(block.shape[1]) < lengths[:, None])
        return emissions.float(), lengths, self.on_device(real)

    def loss(self, sequences: Sequence[Array], targets: Sequence[Array]) -> torch.Tensor:
        emissions, lengths, real = self._emissions(sequences)
        if self._crf is None:
            gold = self.on_device(np.concatenate(targets))
            return functional.cross_entropy(emissions.flatten(0, 1)[real], gold, reduction="sum")
        with torch.autocast(self.device.type, enabled=False):
            return self._crf.loss(emissions, self.on_device(padded(targets)[0]), lengths)

    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        """Each word's tag number and confidence."""
        emissions, lengths, real = self._emissions(sequences)
        if self._crf is None:
            confidences, tags = emissions.softmax(dim=2).max(dim=2)
        else:
            tags, confidences = self._crf.decode(emissions, lengths)
        return torch.stack([tags.float(), confidences], dim=2).flatten(0, 1)[real]
