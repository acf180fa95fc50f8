"""A frozen encoder in torch: for a GPU, for `exact`, and for what cannot run in 8 bits."""

from collections.abc import Sequence

import numpy as np
import torch

from spanlab.pretraining.pretrained import load_model
from spanlab.taggers.architectures import upper_half
from spanlab.taggers.training import Reader
from spanlab.text.batches import Array
from spanlab.text.framing import Framing


class States(Reader):
    def __init__(self, folder: str, framing: Framing, *, bfloat16: bool) -> None:
        model = load_model("AutoModel", folder, use_safetensors=True, local_files_only=True)
        super().__init__(model, model.device, bfloat16)
        self._framing = framing

    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        """Each piece's mean state in the upper half of the layers."""
        ids, attended, of_text = self._framing.frame(sequences)
        states = self.module(
            input_ids=self.on_device(ids),
            attention_mask=self.on_device(attended.astype(np.int64)),
            output_hidden_states=True,
        ).hidden_states
        mean = torch.stack([state.float() for state in upper_half(states)]).mean(dim=0)
        return mean.flatten(0, 1).index_select(0, self.on_device(np.flatnonzero(of_text)))
