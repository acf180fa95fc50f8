"""What each shortcut in training saves and costs: the same small fit, with one setting changed."""

from typing import Any

from spanlab.bench.measure import Measurement
from spanlab.bench.own import warm_up
from spanlab.bench.task import Task
from spanlab.taggers.transformer import TransformerTagger

_EPOCHS = 3
CHANGES: dict[str, dict[str, Any]] = {
    "spanlab": {},
    "seed 1": {"seed": 1},
    "seed 2": {"seed": 2},
    "every sentence": {"negatives": 1},
    "embeddings trained, trimmed": {"freeze_embeddings": False},
    "embeddings trained, whole": {"freeze_embeddings": False, "trim_embeddings": False},
    "shuffled batches of 20": {"batch_size": 20},
    "float32": {"bfloat16": False},
}


def fit(task: Task, change: dict[str, Any]) -> Measurement:
    tagger = TransformerTagger(backbone=task.backbone, epochs=_EPOCHS, tuning_share=0, **change)
    warm_up(tagger)
    tagger.fit(task.learning)
    return Measurement(tagger.history[-1]["seconds"]).scored(task.held, tagger.predict(task.held))
