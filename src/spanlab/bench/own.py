"""spanlab's side of the benchmark: its defaults, through its public interfaces."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanlab.bench.measure import Measurement, timed
from spanlab.bench.task import Task
from spanlab.corpora.pool import unlabelled_pool
from spanlab.taggers.base import Tagger
from spanlab.taggers.bilstm_crf import BiLstmCrfTagger
from spanlab.taggers.neural import NeuralTagger
from spanlab.taggers.transformer import EXITS_FILE

if TYPE_CHECKING:
    from spanlab.taggers.embeddings import StackedWords


def _untrained(task: Task, name: str, **changes: Any) -> Tagger:
    neural = {"tuning_share": task.size.held_share}
    settings: dict[str, dict[str, Any]] = {
        "dictionary": {"use_lexicon": False},
        "transformer": neural | {"backbone": task.backbone},
        "bilstm-crf": neural | dict(task.size.embeddings),
    }
    return Tagger.create(name, **settings[name] | changes)


def _unlabelled(task: Task) -> Sequence[str]:
    if task.size_name == "full":
        return unlabelled_pool(task.corpus, task.source).texts
    return [document.text for document in task.corpus.training]


def embeddings(task: Task) -> "StackedWords":
    """What both sides of the BiLSTM-CRF's benchmark read. Pretraining them is in neither's time."""
    tagger = _untrained(task, "bilstm-crf")
    assert isinstance(tagger, BiLstmCrfTagger)
    return tagger.pretrained(_unlabelled(task))


def warm_up(tagger: Tagger) -> None:
    """Import the libraries, as the peers do before their clocks start."""
    import torch

    torch.optim.AdamW([torch.zeros(1)])  # the first optimiser imports torch's compiler
    tagger.check()


def fit(task: Task, name: str, **changes: Any) -> Measurement:
    """Train on the task's documents, and leave the model in its folder."""
    tagger = _untrained(task, name, **changes)
    unlabelled = _unlabelled(task) if tagger.uses_unlabelled else ()
    if tagger.uses_unlabelled:
        embeddings(task)
    warm_up(tagger)
    tagger.fit(
        task.documents if isinstance(tagger, NeuralTagger) else task.learning, (), unlabelled
    )
    tagger.save(task.folder / name)
    if not isinstance(tagger, NeuralTagger):
        return Measurement()
    curve = [(epoch["seconds"], epoch["tuning_f1"]) for epoch in tagger.history]
    return Measurement(*curve[-1], curve=curve)


def tag(task: Task, model: Path, exact: bool = False, exits: bool = True) -> Measurement:
    if not exits:
        left_out = shutil.ignore_patterns(EXITS_FILE)
        model = shutil.copytree(model, task.folder / "without-exits", ignore=left_out)
    tagger = Tagger.load(model, exact=exact, only_predict=True)
    texts = [document.with_mentions(()) for document in task.texts]
    tagger.predict(texts[:1])
    with timed() as measurement:
        found = tagger.predict(texts)
    return measurement.scored(task.texts, found)
