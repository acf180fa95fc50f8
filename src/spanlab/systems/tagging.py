"""Tagging text files in shards: in bounded memory, by several workers, and resuming if stopped."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from spanlab import __version__, store
from spanlab.corpora import tables
from spanlab.corpora.files import read_blocks, text_files
from spanlab.documents import Codes, Mention, in_batches
from spanlab.errors import SpanlabError
from spanlab.progress import progress, say
from spanlab.systems.files import keep_input, refuse_folder, submission_table
from spanlab.systems.system import System, kinds_of_parts, tagger_name
from spanlab.text.passages import Passage, apart, passages
from spanlab.workers import Workers, chosen_workers, completed, local_processes

SHARD_CHARACTERS = 200_000
IMPACT_FILE = "subtask3-Clinical-Impact.tsv"
_LAYOUT = 3
"""Of a checkpoint."""
_TABLES = (".tsv", ".tsv.gz")
_WORKER_BYTES = 3 * 2**30
# The text from which more processes win back their start. A transformer fills every core itself.
_PARALLEL_BYTES = {"dictionary": 20 * 2**20, "bilstm-crf": 4 * 2**20, "fast": 8 * 2**20}
_Row = tuple[str, int, int, int, str, list[str], float | None, str]
"""A document and a passage's start; a mention's start, end, label, codes, confidence and text."""


class _Model(NamedTuple):
    folder: Path
    stamp: str
    exact: bool
    min_confidence: float | None


class _Shard(NamedTuple):
    passages: list[Passage]
    checkpoint: Path


def tag_files(
    model: Path,
    source: Path,
    out: Path,
    *,
    exact: bool = False,
    workers: Workers = None,
    min_confidence: float | None = None,
    details: bool = False,
) -> dict[Path, int]:
    """Tag a text file or a folder of them. Returns the files written, with their rows.

    A `.tsv` gets codes if the model has a linker; a folder gets one file for each subtask.
    With `details`, a further column has each mention's confidence.
    """
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise SpanlabError(f"min_confidence cannot be {min_confidence}. Give one from 0 to 1.")
    files, workers = text_files(source), chosen_workers(workers)
    keep_input(source, out)
    targets, impact_file = _targets(out, kinds_of_parts(model))
    size = sum(path.stat().st_size for path in files.values())
    if workers is None:
        is_large = size > _PARALLEL_BYTES.get(tagger_name(model), size)
        workers = local_processes(1, _WORKER_BYTES) if is_large else 1
    # Checkpoints quote the text, so they wait in the private cache rather than beside the output.
    folder = store.cache_folder() / "tagging" / store.fingerprint(str(out.resolve()))
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if any(folder.glob("*.json")):
            say("Resuming an unfinished job.")
        opened = _Model(model.resolve(), _stamp(model), exact, min_confidence)
        with progress(None, "Tagging", total=size, unit="B", unit_scale=True) as bar:
            checkpoints = _complete(opened, _shards(files, opened, folder), workers, bar)
        written = dict.fromkeys(targets, _write(_stored(checkpoints, "mentions"), targets, details))
        if impact_file:
            written[impact_file] = _write_impact(_stored(checkpoints, "impact"), impact_file)
        shutil.rmtree(folder)
    return written


def _stored(checkpoints: Iterable[Path], kind: str) -> Iterator[Any]:
    return (row for path in checkpoints for row in store.read_json(path)[kind])


def _shards(files: Mapping[str, Path], model: _Model, folder: Path) -> Iterator[_Shard]:
    """A checkpoint is named by its text and model, so one that either has outdated is never met."""
    every = (
        passage for name, path in files.items() for passage in passages(name, read_blocks(path))
    )
    for batch in in_batches(every, SHARD_CHARACTERS):
        content = [(p.id, p.text, p.start, p.kept.stop) for p in batch]
        key = store.fingerprint(__version__, _LAYOUT, *model[1:], content)
        yield _Shard(batch, folder / f"{key}.json")


def _complete(model: _Model, shards: Iterable[_Shard], workers: int | str, bar: Any) -> list[Path]:
    """Tag the shards that have no checkpoint yet. Returns every checkpoint, in order."""
    checkpoints = []

    def advance(shard: _Shard) -> None:
        bar.update(sum(len(passage.kept_text.encode()) for passage in shard.passages))

    def unfinished() -> Iterator[_Shard]:
        for shard in shards:
            checkpoints.append(shard.checkpoint)
            if shard.checkpoint.exists():
                advance(shard)
            else:
                yield shard

    try:
        for shard, rows in completed(partial(_tag, model), unfinished(), workers):
            store.write_json(shard.checkpoint, rows, indent=None)
            advance(shard)
    finally:
        _load.cache_clear()
    return checkpoints


def _targets(out: Path, kinds: list[str]) -> tuple[dict[Path, bool], Path | None]:
    """The tables of mentions, with whether each has codes, and any of impact.

    One that cannot be written fails now.
    """
    with_codes, impact_file = "linker" in kinds, None
    if out.name.lower().endswith(_TABLES):
        targets = {out: with_codes}
    elif out.is_dir() or not (out.suffix or out.exists()):
        targets = {out / "subtask1-NER.tsv": False}
        targets |= {out / "subtask2-Norm.tsv": True} if with_codes else {}
        impact_file = out / IMPACT_FILE if "impact" in kinds else None
    else:
        raise SpanlabError(f"Cannot write mentions to {out}. Give a .tsv file or a folder.")
    for path in filter(None, [*targets, impact_file]):
        refuse_folder(path)
        store.require_writable(path)
    return targets, impact_file


def _stamp(model: Path) -> str:
    return store.fingerprint(store.file_stamp(model))


@lru_cache(maxsize=1)
def _load(model: _Model) -> System:
    if not model.folder.is_dir() or _stamp(model.folder) != model.stamp:
        raise SpanlabError(
            f"A worker finds no model, or another one, at {model.folder}. "
            "Keep it unchanged, in a folder that every worker can read."
        )
    system = System.load(model.folder, exact=model.exact, only_predict=True)
    if model.min_confidence is not None:
        system.tagger.min_confidence = model.min_confidence
    return system


def _tag(model: _Model, shard: _Shard) -> dict[str, list[Any]]:
    system = _load(model)
    pairs = list(
        zip(shard.passages, system.coded([p.document for p in shard.passages]), strict=True)
    )
    rows: list[_Row] = [
        (p.id, p.start, *m[:3], list(m.codes), m.confidence, p.text_of(m))
        for p, document in pairs
        for m in p.own(document.mentions)
    ]
    kept = [d.with_mentions(m for m in d.mentions if m.start + p.start in p.kept) for p, d in pairs]
    judged = system.impact.predict(kept) if system.impact else []
    return {"mentions": rows, "impact": [(document.id, document.impact) for document in judged]}


def _write_impact(rows: Iterable[Any], path: Path) -> int:
    """A long text's answer is "Yes" if that of any of its passages is."""
    count = 0
    with submission_table(path, tables.impact_header()) as file:
        for name, own in groupby(rows, itemgetter(0)):
            impact: dict[str, Codes] = {}
            for axis, codes in (pair for _, answers in own for pair in answers.items()):
                impact[axis] = tuple(sorted({*impact.get(axis, ()), *codes}))
            file.write(tables.impact_row(name, impact))
            count += 1
    return count


def _write(rows: Iterable[Any], targets: dict[Path, bool], details: bool) -> int:
    count, more = 0, ["confidence"] * details
    with ExitStack() as stack:
        opened = [
            (stack.enter_context(submission_table(path, tables.submission_header(own, more))), own)
            for path, own in targets.items()
        ]
        for name, own in groupby(rows, itemgetter(0)):
            mentions = apart(
                (Mention(*row[2:-1])._replace(notes=row[-1]) for row in rows)
                for _, rows in groupby(own, itemgetter(1))
            )
            for number, m in enumerate(mentions, 1):
                count += 1
                cells = ["" if m.confidence is None else f"{m.confidence:.3f}" for _ in more]
                for file, with_codes in opened:
                    file.write(
                        tables.submission_row(name, f"T{number}", m, m.notes, with_codes, cells)
                    )
    return count
