"""A transformer that gives a whole text one class: the papers' tool for codes, flags and impact."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from spanlab.components import Table
from spanlab.devices import seeded
from spanlab.linking.fine_tuning import FineTuning, Text
from spanlab.pretraining.pretrained import load_model
from spanlab.taggers.encoder import Encoder
from spanlab.taggers.plan import Example, planned
from spanlab.taggers.training import train
from spanlab.text.batches import Array
from spanlab.text.framing import Framing
from spanlab.text.subwords import longest_input, plain_copy, pretrained_tokenizer

_HEAD_RATE = 10
"""The new head learns so many times as fast as the encoder, or rare classes would never arrive."""


class _Network(Encoder):
    def _forward(self, sequences: Sequence[Array]) -> tuple[torch.Tensor, None]:
        ids, attended, _ = self.framing.frame(sequences)
        mask = self.on_device(attended.astype(np.int64))
        return self.module(input_ids=self.on_device(ids), attention_mask=mask).logits.float(), None

    def row_count(self, sequence: Array) -> int:
        return 1

    def rows(self, sequences: Sequence[Array]) -> torch.Tensor:
        return functional.log_softmax(self._forward(sequences)[0], dim=1)

    @contextmanager
    def learning(self, sequences: Sequence[Array]) -> Iterator[list[dict[str, Any]]]:
        inside = set(map(id, self.module.base_model.parameters()))
        head = [weight for weight in self.module.parameters() if id(weight) not in inside]
        with super().learning(sequences) as (group,):
            encoder = [w for w in group["params"] if all(w is not own for own in head)]
            yield [{"params": encoder}, {"params": head, "lr": _HEAD_RATE * self.learning_rate}]

    learning_rate = 0.0


@dataclass
class Labelled:
    texts: Sequence[Text]
    classes: Sequence[int]


class Classifier:
    def __init__(self, source: str, settings: FineTuning, **options: Any) -> None:
        self._pretrained_tokenizer = tokenizer = pretrained_tokenizer(source)
        model = load_model(
            "AutoModelForSequenceClassification", source, attention_dropout=False, **options
        )
        self._tokenizer = plain_copy(tokenizer.backend_tokenizer)
        framing = Framing.of(self._tokenizer, model.config.pad_token_id)
        longest = longest_input(model.config.to_dict(), tokenizer.model_max_length)
        self._limit = min(settings.window, longest - len(framing))
        self._network = _Network(model, framing, bfloat16=settings.bfloat16, trim=True)
        self.history: Table = []

    @classmethod
    def fitted(
        cls, source: str, settings: FineTuning, classes: int, learning: Labelled, tuning: Labelled
    ) -> "Classifier":
        """Keeps the epoch with the best macro-F1 on `tuning`. Of two classes, 0 is the negative."""
        from sklearn.metrics import f1_score

        def tuning_f1() -> float:
            found = new.scores(tuning.texts).argmax(axis=1)
            return float(f1_score(tuning.classes, found, average="macro", zero_division=0))

        with seeded(settings.seed):
            new = cls(source, settings, num_labels=classes, ignore_mismatched_sizes=True)
            network = new._network
            network.module.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
            network.learning_rate = settings.learning_rate
            is_thinned = classes == 2 and 0 < 2 * sum(learning.classes) < len(learning.classes)
            examples = [
                Example(ids, np.array([own]), own > 0 or not is_thinned)
                for ids, own in zip(new._encode(learning.texts), learning.classes, strict=True)
            ]
            scorer = tuning_f1 if len(set(tuning.classes)) > 1 else None
            plan = planned(settings, examples)
            new.history = train(network, settings, plan, scorer, time.perf_counter())
        return new

    @classmethod
    def load(cls, folder: Path, settings: FineTuning) -> "Classifier":
        return cls(str(folder), settings, use_safetensors=True, local_files_only=True)

    def save(self, folder: Path) -> None:
        self._network.module.save_pretrained(folder)
        self._pretrained_tokenizer.save_pretrained(folder)

    def scores(self, texts: Sequence[Text]) -> Array:
        """A row of log-probabilities for each text. They are its logits, less a constant."""
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        if not distinct:
            return np.empty((0, self._network.module.config.num_labels))
        rows = np.concatenate(self._network.infer(self._encode(list(distinct))))
        return rows[[distinct[text] for text in texts]]

    def _encode(self, texts: Sequence[Text]) -> list[Array]:
        """A text that is too long loses its ends, evenly around the core."""
        parts = [part for text in texts for part in text]
        cut = (e.ids for e in self._tokenizer.encode_batch(parts, add_special_tokens=False))
        sequences = []
        for opening, before, core, after in zip(cut, cut, cut, cut, strict=True):
            room = max(0, self._limit - len(opening) - len(core))
            left = min(len(before), max(room // 2, room - len(after)))
            ids = [*opening, *before[len(before) - left :], *core, *after][: self._limit]
            sequences.append(np.array(ids, np.int64))
        return sequences
