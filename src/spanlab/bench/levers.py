"""What each shortcut in training saves and costs: the same small fit, with one thing changed."""

from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import torch

from spanlab.bench.measure import Measurement
from spanlab.bench.own import warm_up
from spanlab.bench.task import Task
from spanlab.taggers.transformer import TransformerTagger
from spanlab.text.windows import Window

_EPOCHS = 3
CHANGES: dict[str, dict[str, Any]] = {
    "spanlab": {},
    "seed 1": {"seed": 1},
    "seed 2": {"seed": 2},
    "every sentence": {"negatives": 1},
    "embeddings trained, trimmed": {"freeze_embeddings": False},
    "embeddings trained, whole": {"freeze_embeddings": False, "trim_embeddings": False},
    "shuffled batches of 20": {"batch_size": 20},
    "packed sentences": {"packed": True},
    "unfused optimiser": {"fused": False},
    "float32": {"bfloat16": False},
}


class _Packed(TransformerTagger):
    """Joins neighbouring sentences into sequences of up to 128 subwords."""

    def _windows(self, sentences: Sequence[tuple[int, int]], limit: int) -> list[Window]:
        packs: list[tuple[int, int]] = []
        for start, end in sentences:
            packs.append((packs.pop()[0] if packs and end - packs[-1][0] <= 128 else start, end))
        return super()._windows(packs, limit)


def fit(task: Task, change: dict[str, Any]) -> Measurement:
    """Two of the changes are not settings, as neither is worth having."""
    settings = {name: value for name, value in change.items() if name not in ("packed", "fused")}
    kind = _Packed if change.get("packed") else TransformerTagger
    tagger = kind(backbone=task.backbone, epochs=_EPOCHS, tuning_share=0, **settings)
    warm_up(tagger)
    adam = torch.optim.AdamW
    with patch(
        "torch.optim.AdamW", lambda *a, **o: adam(*a, **o | {"fused": change.get("fused", True)})
    ):
        tagger.fit(task.learning)
    return Measurement(tagger.history[-1]["seconds"]).scored(task.held, tagger.predict(task.held))
