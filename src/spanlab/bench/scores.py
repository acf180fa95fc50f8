"""Scoring from files beside seqeval, and the bootstrap beside loops."""

import random
from itertools import count, islice
from pathlib import Path

import numpy as np

from spanlab.bench.measure import Measurement, timed
from spanlab.bench.task import Sentence, Task, gathered, sentences_of
from spanlab.corpora.tables import submission_header, submission_row
from spanlab.documents import Annotations
from spanlab.scoring.entities import score_entities
from spanlab.scoring.files import score_files
from spanlab.scoring.intervals import interval
from spanlab.text.tags import OUTSIDE, from_tags

_SIDES = ("gold", "predicted")
_BOOTSTRAP_DOCUMENTS = 500


def _sides(task: Task) -> list[list[Sentence]]:
    """The evaluation split's tags, and a copy with one in ten of those in mentions lost."""
    gold, generator = sentences_of(task.corpus.evaluation), random.Random(0)

    def noisy(tag: str) -> str:
        return OUTSIDE if generator.random() < 0.1 else tag

    return [gold, [s._replace(tags=list(map(noisy, s.tags))) for s in gold]]


def _mentions(sentences: list[Sentence]) -> Annotations:
    return gathered(sentences, [from_tags(s.spans, s.tags) for s in sentences])


def write_files(task: Task, at_least: int, *, conll: bool = True) -> int:
    """The same mentions as tables and as CoNLL: the split, repeated. Returns the gold's count."""
    sides, documents = _sides(task), {d.id: d for d in task.corpus.evaluation}
    each = sum(map(len, _mentions(sides[0]).values()))
    copies = -(-at_least // each)
    for side, sentences in zip(_SIDES, sides, strict=True):
        rows = [
            submission_row(name, "T1", mention, documents[name].text_of(mention), False)
            for name, own in _mentions(sentences).items()
            for mention in own
        ]
        table = "".join(f"{copy}-{row}" for copy in range(copies) for row in rows)
        (task.folder / f"{side}.tsv").write_text(submission_header(False) + table, "utf-8")
        if conll:
            lines = ("".join(map("{} {}\n".format, s.words, s.tags)) + "\n" for s in sentences)
            (task.folder / f"{side}.conll").write_text("".join(lines) * copies, "utf-8")
    return each * copies


def score(task: Task) -> Measurement:
    """All that `spanlab score` reports: three kinds of match, and an interval."""
    with timed() as measurement:
        measurement.f1 = score_files(task.folder / "gold.tsv", task.folder / "predicted.tsv")["f1"]
    return measurement


def _tags(path: Path) -> list[list[str]]:
    return [block.split()[1::2] for block in path.read_text("utf-8").split("\n\n")[:-1]]


def seqeval(task: Task, careful: bool) -> Measurement:
    """Its README prints the report. The careful user asks for F1 alone."""
    from seqeval.metrics import classification_report, f1_score

    with timed() as measurement:
        tags = [_tags(task.folder / f"{side}.conll") for side in _SIDES]
        report = None if careful else classification_report(*tags, output_dict=True)
        measurement.f1 = float(report["micro avg"]["f1-score"] if report else f1_score(*tags))
    return measurement


def bootstrap(task: Task, recipe: str) -> Measurement:
    """The plain loop matches each resample's mentions. The careful one adds up counts."""
    gold, predicted = (
        dict(islice(((f"{c}-{n}", ms) for c in count() for n, ms in side), _BOOTSTRAP_DOCUMENTS))
        for side in [_mentions(sentences).items() for sentences in _sides(task)]
    )
    names, resamples = list(gold), task.size.resamples
    generator = np.random.default_rng(0)
    with timed() as measurement:
        if recipe == "spanlab":
            measurement.f1 = interval(score_entities(gold, predicted), resamples=resamples).value
            return measurement
        sets = [({m[:3] for m in gold[name]}, {m[:3] for m in predicted[name]}) for name in names]
        counts = np.array([(2 * len(g & p), len(g) + len(p)) for g, p in sets])
        values = []
        for _ in range(resamples):
            drawn = generator.integers(len(names), size=len(names))
            if recipe == "careful":
                top, bottom = counts[drawn].sum(axis=0)
            else:
                ours = {(row, m[:3]) for row, i in enumerate(drawn) for m in gold[names[i]]}
                theirs = {(row, m[:3]) for row, i in enumerate(drawn) for m in predicted[names[i]]}
                top, bottom = 2 * len(ours & theirs), len(ours) + len(theirs)
            values.append(top / bottom)
        measurement.f1 = float(np.median(values))
    return measurement
