"""Running the benchmark, and its report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tabulate import tabulate

from spanlab import store
from spanlab.bench.measure import Measurement, measured
from spanlab.bench.task import SIZES, Task
from spanlab.bench.works import ON_REQUEST, OURS, WORKS, for_gpu
from spanlab.corpora.catalogue import is_at_hand
from spanlab.corpora.loading import load_corpus
from spanlab.errors import SpanlabError, unknown
from spanlab.experiments.provenance import circumstances
from spanlab.progress import say
from spanlab.taggers.transformer import TransformerTagger

Report = dict[str, Any]
_TO_EQUAL_F1 = ("fine-tuning", "bilstm-training")


def benchmark(
    works: Sequence[str] | str = (),
    *,
    corpus: str | Path | None = None,
    size: str = "quick",
    backbone: str | None = None,
) -> Report:
    """Time each contender in turn, alone and in a new process, with the same threads and data."""
    works = [name.strip() for name in works.split(",")] if isinstance(works, str) else works
    for kind, names, known in (("work", works, WORKS), ("size", [size], SIZES)):
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
    if "gpu" in works and (len(works) > 1 or backbone):
        raise SpanlabError("gpu makes its own encoders. Give it without other works or a backbone.")
    corpus = corpus or ("livingner" if is_at_hand("livingner") else "demo")
    loaded = load_corpus(corpus, split=True)
    rows: list[dict[str, Any]] = []
    # The scratch files quote the corpus, so they stay in the private cache.
    with TemporaryDirectory(prefix=".bench.", dir=store.cache_folder()) as folder:
        task = Task(loaded, str(corpus), size, backbone or TransformerTagger.backbone, Path(folder))
        task = for_gpu(task) if "gpu" in works else task
        if not all(any(d.mentions for d in own) for own in (task.learning, task.held, task.texts)):
            raise SpanlabError(f"{corpus} has too few mentions for a {size} benchmark.")
        for work in dict.fromkeys(works or [name for name in WORKS if name not in ON_REQUEST]):
            for name, contenders in WORKS[work](task):
                found = {}
                for recipe, contender in contenders.items():
                    found[recipe] = measured(contender)
                    say(f"{name}, {recipe}: {found[recipe].seconds:.2f} s")
                rows += compared(name, found)
    if not rows:
        raise SpanlabError(f"{corpus} has no codes to link. Choose another corpus or work.")
    import torch  # noqa: F401 - for the device and the threads in `circumstances`
    import transformers  # noqa: F401

    data = {
        name: {
            "texts": len(own),
            "characters": sum(len(d.text) for d in own),
            "mentions": sum(len(d.mentions) for d in own),
        }
        for name, own in (("learning", task.learning), ("held", task.held), ("tagged", task.texts))
    }
    setting = {"corpus": loaded.name, "size": size, "backbone": task.backbone, "data": data}
    return store.manifest("benchmark", setting | circumstances() | {"rows": rows})


def compared(work: str, found: dict[str, Measurement]) -> Iterator[dict[str, Any]]:
    """Each contender's row. Its `ratio` is its time over spanlab's.

    In training, that is spanlab's time to the first epoch with the peer's final F1, and there is no
    ratio if none had it. `whole_ratio` is over all of spanlab's epochs.
    """
    ours = found.get(OURS)
    for recipe, own in found.items():
        row = {"work": work, "recipe": recipe, **asdict(own), "ratio": None, "whole_ratio": None}
        if ours and own is not ours:
            row["ratio"] = row["whole_ratio"] = own.seconds / ours.seconds
            if work in _TO_EQUAL_F1:
                needed = next((seconds for seconds, f1 in ours.curve if f1 >= (own.f1 or 0)), None)
                row["ratio"] = needed and own.seconds / needed
        yield row


def describe(report: Report) -> str:
    """What the timings rest on."""
    hardware, data = report["hardware"], report["data"]
    device = hardware["processor"] if hardware["device"] == "cpu" else hardware["device"]
    first = report["rows"][0]["work"]
    is_profile = first == "fast-tagging" or (report["size"] == "full" and first[:3] != "gpu")
    models = "the cpu profile's models" if is_profile else "those fits"
    encoder = "the encoder of best" if first == "fast-tagging" else Path(report["backbone"]).name
    scope = (
        f"{device}, {hardware['threads']} threads, {'with' if hardware['bfloat16'] else 'no'} "
        f"bfloat16; {encoder}. {report['corpus']}: fits on "
        f"{data['learning']['texts']:,} training texts, scored on {data['held']['texts']:,} "
        f"others; tagging on {data['tagged']['texts']:,} evaluation texts, by {models}. "
        "One run each."
    )
    is_demo = report["corpus"] == "demo"
    return f"DEMO (model-written, model-labelled cases). {scope}" if is_demo else scope


def format_report(report: Report) -> str:
    columns = ("work", "recipe", "seconds", "f1", "peak_memory_mb", "ratio", "whole_ratio")
    headers = ("work", "recipe", "seconds", "F1", "peak MB", "ratio", "over the whole fit")
    rows = [
        [row[c] if c != "whole_ratio" or row["work"] in _TO_EQUAL_F1 else None for c in columns]
        for row in report["rows"]
    ]
    table = tabulate(rows, headers, floatfmt=("", "", ".2f", ".3f", "", ".1f", ".1f"))
    return (
        f"{table}\n\nA ratio is the row's time over spanlab's. In training, spanlab's time is to "
        f"the row's F1, and no ratio means that it fell short.\n{describe(report)}"
    )
