"""The kinds of work in the benchmark, and who contends in each."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from spanlab.bench.encoders import random_encoder
from spanlab.bench.measure import Command, Measurement, measured
from spanlab.bench.task import Task
from spanlab.documents import Corpus
from spanlab.errors import SpanlabError
from spanlab.machine import has_gpu

OURS = "spanlab"
_TAGGERS = ("dictionary", "bilstm-crf", "transformer")
_GPU_COPIES = {"tiny": (1, 1), "quick": (12, 4), "full": (60, 20)}
"""Of the training texts, and of those to tag, which the tutorial takes a sentence at a time."""
_GPU_EPOCHS = 2


@dataclass(frozen=True)
class Call:
    """A function of this package by `module.name`, so that only its own process imports it."""

    function: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def __call__(self) -> Measurement:
        module, name = self.function.split(".")
        function = getattr(import_module(f"spanlab.bench.{module}"), name)
        measurement: Measurement = function(*self.arguments, **self.options)
        return measurement


def _call(function: str, *arguments: Any, **options: Any) -> Call:
    return Call(function, arguments, options)


Contest = tuple[str, Mapping[str, Callable[[], Measurement]]]
"""A name, and the contenders in the order in which they run."""


def _peers(function: str, *arguments: Any, **options: Any) -> dict[str, Call]:
    return {
        recipe: _call(function, *arguments, careful=recipe == "careful", **options)
        for recipe in ("careful", "tutorial")
    }


def _model(task: Task, system: str) -> Path:
    """At full size, the system as the cpu profile trains it. Otherwise this benchmark's own fit."""
    if task.size_name == "full":
        from spanlab.experiments.study import Study

        settings = {"transformer": {"backbone": task.backbone}}
        return Study("cpu", task.source, settings=settings).model_folder(system)
    if not (task.folder / system).exists():
        measured(_call("own.fit", task, system))
    return task.folder / system


def _fine_tuning(task: Task) -> Iterator[Contest]:
    ours = _call("own.fit", task, "transformer")
    yield "fine-tuning", {OURS: ours} | _peers("hugging_face.fine_tune", task)


def _tagging(task: Task) -> Iterator[Contest]:
    model = _model(task, "transformer")
    ours = {OURS: _call("own.tag", task, model), "exact": _call("own.tag", task, model, True)}
    ours["no exits"] = _call("own.tag", task, model, exits=False)
    yield "tagging", ours | _peers("hugging_face.tag", task, model)


def _bilstm_training(task: Task) -> Iterator[Contest]:
    ours = _call("own.fit", task, "bilstm-crf")
    yield "bilstm-training", {OURS: ours} | _peers("flair_recipes.train", task)


def _bilstm_tagging(task: Task) -> Iterator[Contest]:
    model = _model(task, "bilstm-crf")
    ours = _call("own.tag", task, model)
    yield "bilstm-tagging", {OURS: ours} | _peers("flair_recipes.tag", task, model)


def _taggers(task: Task) -> Iterator[Contest]:
    from spanlab.experiments.profiles import Profile

    systems = Profile.named("cpu").systems if task.size_name == "full" else _TAGGERS
    yield "taggers", {system: _call("own.tag", task, _model(task, system)) for system in systems}


def _fast_tagging(task: Task) -> Iterator[Contest]:
    """The cpu profile's models, beside the pipeline over the whole of `best`'s encoder."""
    from spanlab.experiments.study import Study

    study = Study("cpu", task.source)
    ours = {OURS: "fast", "best": "best"}
    calls = {name: _call("own.tag", task, study.model_folder(own)) for name, own in ours.items()}
    backbone = study.profile.tagger("best").settings["backbone"]
    yield "fast-tagging", calls | _peers("hugging_face.tag_untrained", task, backbone)


def _scoring(task: Task) -> Iterator[Contest]:
    from spanlab.bench.scores import write_files

    write_files(task, task.size.mentions)
    yield "scoring", {OURS: _call("scores.score", task)} | _peers("scores.seqeval", task)


def _bootstrap(task: Task) -> Iterator[Contest]:
    recipes = (OURS, "careful", "tutorial")
    yield "bootstrap", {recipe: _call("scores.bootstrap", task, recipe) for recipe in recipes}


def _linking(task: Task) -> Iterator[Contest]:
    if task.corpus.has_codes:
        yield (
            "link-indexing",
            {OURS: _call("linking.fit", task), "careful": _call("linking.fit_peer", task)},
        )
        yield "linking", {OURS: _call("linking.link", task)} | _peers("linking.nearest", task)


def _rerun(task: Task) -> Iterator[Contest]:
    """The demo, twice. The first run finds an empty cache."""
    arguments = ("run", *task.size.run, "--out", task.folder / "run")
    command = Command.of(*arguments, SPANLAB_CACHE=str(task.folder / "cache"))
    yield "rerun", dict.fromkeys(("cold", OURS), command)


def _commands(task: Task) -> Iterator[Contest]:
    from spanlab.bench.commands import commands

    for name, command in commands(task, partial(_model, task)):
        yield "commands", {name: command}


def _formats(task: Task) -> Iterator[Contest]:
    from spanlab.bench.commands import formats

    for name, command in formats(task):
        yield "formats", {name: command}


def _levers(task: Task) -> Iterator[Contest]:
    from spanlab.bench.levers import CHANGES

    yield "levers", {name: _call("levers.fit", task, own) for name, own in CHANGES.items()}


def for_gpu(task: Task) -> Task:
    """The task's texts, repeated until they keep a GPU busy."""
    if task.size_name != "tiny" and not has_gpu():
        raise SpanlabError("torch sees no GPU. Check nvidia-smi, and that torch is a CUDA build.")
    copies = _GPU_COPIES[task.size_name]
    splits = {
        name: [replace(d, id=f"{copy}-{d.id}") for copy in range(times) for d in documents]
        for name, documents, times in zip(
            ("train", "test"), (task.documents, task.texts), copies, strict=True
        )
    }
    corpus = Corpus(task.corpus.name, splits, "test")
    described = (
        f"random encoders, with each training text {copies[0]} and each other {copies[1]} time(s)"
    )
    return replace(task, corpus=corpus, backbone=described, is_sampled=False)


def _gpu(task: Task) -> Iterator[Contest]:
    """A random encoder's F1 says nothing, so every side trains for the same epochs."""
    for shape in ["tiny"] if task.size_name == "tiny" else ["base", "large"]:
        folder = task.folder / shape
        backbone = random_encoder(shape, [d.text for d in task.documents], folder / "encoder")
        own = replace(task, backbone=str(backbone), folder=folder)
        ours = _call("own.fit", own, "transformer", epochs=_GPU_EPOCHS)
        yield (
            f"gpu-{shape}-fine-tuning",
            {OURS: ours} | _peers("hugging_face.fine_tune", own, epochs=_GPU_EPOCHS),
        )
        model = folder / "transformer"
        ours = _call("own.tag", own, model)
        yield f"gpu-{shape}-tagging", {OURS: ours} | _peers("hugging_face.tag", own, model)


WORKS: dict[str, Callable[[Task], Iterator[Contest]]] = {
    "fine-tuning": _fine_tuning,
    "tagging": _tagging,
    "bilstm-training": _bilstm_training,
    "bilstm-tagging": _bilstm_tagging,
    "taggers": _taggers,
    "fast-tagging": _fast_tagging,
    "scoring": _scoring,
    "bootstrap": _bootstrap,
    "linking": _linking,
    "rerun": _rerun,
    "commands": _commands,
    "formats": _formats,
    "levers": _levers,
    "gpu": _gpu,
}
ON_REQUEST = ("fast-tagging", "commands", "formats", "levers", "gpu")
