"""Masked-language training of an encoder on unlabelled text."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from spanlab import store
from spanlab.devices import fast_precision, reuse_freed_memory, seeded
from spanlab.errors import SpanlabError
from spanlab.optimiser import stepper
from spanlab.pretraining.pretrained import load_model
from spanlab.progress import progress
from spanlab.text.framing import Framing
from spanlab.text.subwords import longest_input, plain_copy, pretrained_tokenizer

LOSSES_FILE = "losses.json"
_REVISION = 1
_MAX_PASSES, _STEPS, _CHECKS = 20, 5000, 8
_HELD_BLOCKS = 24
_Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Masking:
    """How to train. `tokens` is the budget, of which a text gives at most 20 passes."""

    tokens: int
    learning_rate: float = 1e-4
    share: float = 0.15
    freeze_embeddings: bool = True
    bfloat16: bool = True


def adapted(backbone: str, texts: Sequence[str], masking: Masking) -> Path:
    """Train the encoder on the texts, or find it in the cache. Its folder also has the losses."""
    key = store.fingerprint(_REVISION, backbone, store.stamp_if_path(backbone), texts, masking)
    return store.cached("encoders", key, lambda folder: train(backbone, texts, masking, folder))


def train(source: str, texts: Sequence[str], masking: Masking, folder: Path) -> None:
    """Save the trained encoder, and its loss at nine points on text that it did not train on."""
    tokenizer = pretrained_tokenizer(source)
    if tokenizer.mask_token_id is None:
        raise SpanlabError(
            f"{source!r} has no mask token, so it cannot be adapted. Choose another."
        )
    with seeded(0):
        model = load_model("AutoModelForMaskedLM", source, attention_dropout=False)
        model.get_input_embeddings().requires_grad_(not masking.freeze_embeddings)
        plain = plain_copy(tokenizer.backend_tokenizer)
        framing = Framing.of(plain, None)
        size = min(512, longest_input(model.config.to_dict(), tokenizer.model_max_length))
        learning, held = _blocks(plain, texts, size - len(framing), masking.tokens)
        task = _Task(model, framing, tokenizer.mask_token_id, np.union1d(learning, held), masking)
        losses = list(task.run(learning, held))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    store.write_json(folder / LOSSES_FILE, losses)


def _blocks(tokenizer: Any, texts: Sequence[str], size: int, budget: int) -> tuple[_Ids, _Ids]:
    """Shuffled texts, end to end, in rows of one size: for training, and held out."""
    drawn = random.Random(0).sample(list(texts), len(texts))
    encodings = chain.from_iterable(
        tokenizer.encode_batch(drawn[start : start + 256], add_special_tokens=False)
        for start in range(0, len(drawn), 256)
    )
    ids = chain.from_iterable(encoding.ids for encoding in encodings)
    stream = np.fromiter(islice(ids, budget + (_HELD_BLOCKS + 2) * size), np.int64)
    if not (size := min(size, len(stream) // 10)):
        raise SpanlabError("There is too little unlabelled text to pretrain on. Give more.")
    rows = stream[: len(stream) // size * size].reshape(-1, size)
    held = min(_HELD_BLOCKS, max(1, len(rows) // 10))
    return rows[held:], rows[:held]


class _Task:
    """Scores only the masked places, against only the pieces that the text holds.

    That spares most of the output layer, which in a multilingual model outweighs the encoder.
    """

    def __init__(
        self, model: Any, framing: Framing, mask: int, pieces: _Ids, masking: Masking
    ) -> None:
        self.model, self.framing, self.mask = model, framing, mask
        self.pieces, self.masking = pieces, masking
        self.decoder = model.get_output_embeddings()
        self.decoder.forward = lambda states: states  # so the model's "logits" are its states
        self.rows = torch.from_numpy(pieces).to(model.device)

    def loss(self, blocks: _Ids, generator: np.random.Generator) -> torch.Tensor:
        """As in BERT, a chosen piece is masked, or one time in ten each replaced or left."""
        ids, _, of_text = self.framing.frame(list(blocks))
        flat, places = ids.reshape(-1), np.flatnonzero(of_text)
        places = generator.choice(places, math.ceil(self.masking.share * len(places)), False)
        gold, lot = np.searchsorted(self.pieces, flat[places]), generator.random(len(places))
        flat[places[lot < 0.8]] = self.mask
        flat[places[lot > 0.9]] = generator.choice(self.pieces, int((lot > 0.9).sum()))
        inputs, chosen, targets = (
            torch.from_numpy(array).to(self.model.device, non_blocking=self.rows.is_cuda)
            for array in (ids, places, gold)
        )
        with fast_precision(self.model.device, self.masking.bfloat16):
            states = self.model(input_ids=inputs).logits.flatten(0, 1).index_select(0, chosen)
            bias = None if self.decoder.bias is None else self.decoder.bias[self.rows]
            logits = functional.linear(states, self.decoder.weight[self.rows], bias)
        return functional.cross_entropy(logits.float(), targets)

    def held_loss(self, held: _Ids) -> float:
        generator = np.random.default_rng(0)  # the same masks every time
        self.model.eval()
        with torch.no_grad():
            loss = float(sum(self.loss(row[None], generator) for row in held)) / len(held)
        self.model.train()
        if not math.isfinite(loss):
            raise SpanlabError("Masked-language training diverged. Choose another backbone.")
        return loss

    def run(self, learning: _Ids, held: _Ids) -> Iterator[dict[str, float]]:
        size, generator = learning.shape[1], np.random.default_rng(0)
        total = min(max(1, self.masking.tokens // size), _MAX_PASSES * len(learning))
        passes = [generator.permutation(len(learning)) for _ in range(-(-total // len(learning)))]
        each = min(max(2, -(-total // _STEPS)), 32)
        batches = np.array_split(np.concatenate(passes)[:total], -(-total // each))
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        step, reset = stepper([{"params": weights}], len(batches), self.masking.learning_rate)
        checks = {-(-len(batches) * point // _CHECKS) for point in range(1, _CHECKS + 1)}
        reuse_freed_memory()
        yield {"tokens": 0, "loss": self.held_loss(held)}
        read = 0
        for number, batch in enumerate(progress(batches, "Masked-language training"), 1):
            torch.autograd.backward(self.loss(learning[batch], generator))
            step()
            reset()
            read += len(batch) * size
            if number in checks:
                yield {"tokens": read, "loss": self.held_loss(held)}
