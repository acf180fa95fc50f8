"""Every command and notebook on small and large input, from start to exit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from spanlab.bench.measure import Command
from spanlab.bench.scores import write_files
from spanlab.bench.task import Task
from spanlab.corpora.writing import write_corpus
from spanlab.experiments.runner import find_notebooks
from spanlab.systems.system import System
from spanlab.taggers.base import Tagger

_NEURAL_SHARE = 20


def _folder(task: Task, count: int) -> Path:
    """So many cases: the evaluation split, over and over."""
    folder = task.folder / f"cases-{count}"
    folder.mkdir(exist_ok=True)
    for number, document in enumerate(islice(cycle(task.corpus.evaluation), count)):
        (folder / f"{number}.txt").write_bytes(document.text.encode())
    return folder


def _one_file(task: Task, count: int) -> Path:
    path = task.folder / f"joined-{count}.txt"
    with path.open("wb") as file:
        file.writelines(
            f"{d.text}\n".encode() for d in islice(cycle(task.corpus.evaluation), count)
        )
    return path


def formats(task: Task) -> Iterator[tuple[str, Command]]:
    """Conversions of the evaluation split and of ten times as much, and scoring what they wrote."""
    for times in (1, 10):
        documents = [replace(d, id=f"{n}-{d.id}") for n in range(times) for d in task.texts]
        gold, size = task.folder / f"gold-{times}", f"{len(documents):,} cases"
        write_corpus(documents, gold, "brat")
        for to in ("jsonl", "tsv", "conll"):
            out = task.folder / f"{to}-{times}"
            yield f"convert to {to}, {size}", Command.of("convert", gold, out, "--to", to)
        yield f"score conll, {size}", Command.of("score", gold, task.folder / f"conll-{times}")
        yield f"agree, {size}", Command.of("agree", gold, task.folder / f"jsonl-{times}")


def commands(task: Task, trained: Callable[[str], Path]) -> Iterator[tuple[str, Command]]:
    """Each is made ready only when it is drawn, so that one can use what an earlier one wrote."""
    folder, cases, source = task.folder, task.size.cases, task.source
    yield "--help", Command.of("--help")
    yield "figures", Command.of("figures", "--out", folder / "figures")
    linker = ["--linker", "svm"] if task.corpus.has_codes else []
    for corpus in dict.fromkeys(("demo", source)):
        options = ["--tagger", "dictionary", *linker, "--corpus", corpus]
        yield (
            f"train dictionary, {corpus}",
            Command.of("train", *options, "--out", folder / "model-dictionary"),
        )
        options = ["--corpus", corpus, "--tokenizer", task.backbone]
        yield f"fragmentation, {corpus}", Command.of("fragmentation", *options)

    for name in ("dictionary", "bilstm-crf", "transformer"):
        model, most = folder / f"model-{name}", 10 * cases
        if name != "dictionary":
            System(Tagger.load(trained(name))).save(model)
            most = cases // _NEURAL_SHARE
        for count in dict.fromkeys((1, max(1, most // 10), most)):
            out = folder / f"{name}-{count}.tsv"
            yield (
                f"tag {name}, {count:,} cases",
                Command.of("tag", model, _folder(task, count), "--out", out),
            )
        joined, out = _one_file(task, min(most, cases)), folder / "joined.tsv"
        yield (
            f"tag {name}, {min(most, cases):,} cases as one text",
            Command.of("tag", model, joined, "--out", out),
        )

    for count in (1, cases) if linker else ():
        arguments = (folder / "model-dictionary", folder / f"dictionary-{count}.tsv")
        yield (
            f"link, {count:,} cases",
            Command.of("link", *arguments, "--out", folder / "linked.tsv"),
        )
    for mentions in (task.size.mentions // 100, task.size.mentions, 10 * task.size.mentions):
        written = write_files(task, mentions, conll=False)
        yield (
            f"score, {written:,} mentions",
            Command.of("score", folder / "gold.tsv", folder / "predicted.tsv"),
        )

    # After the first run, each notebook finds its results stored.
    for corpus in dict.fromkeys(("demo", source)) if task.size_name == "full" else ():
        first = Command.of("run", "--corpus", corpus, "--out", folder / f"first-{corpus}")
        yield f"run, {corpus}, with the cache as it was", first
        for path in find_notebooks(()):
            yield (
                f"run {path.stem}, {corpus}",
                Command.of("run", path.stem, "--corpus", corpus, "--out", folder / "run-again"),
            )
