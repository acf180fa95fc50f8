"""Running notebooks through papermill, after checking all that can be checked beforehand."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from spanlab import store
from spanlab.corpora.catalogue import CATALOGUE
from spanlab.corpora.loading import catalogue_name
from spanlab.errors import SpanlabError, first_line, unknown
from spanlab.experiments.receipts import Receipt, surroundings
from spanlab.experiments.report import write_report
from spanlab.experiments.study import Study, is_reference
from spanlab.machine import environment
from spanlab.progress import say
from spanlab.workers import WORKERS, Workers

_OPTIONS = ("profile", "corpus", "out")


def find_notebooks(names: Sequence[str]) -> list[Path]:
    """Notebooks by path, name (`taggers`) or number (`2`); without names, the main path."""
    ours = sorted(store.bundled("notebooks").glob("*.ipynb"))
    if not names:
        return [path for path in ours if _metadata(path).get("main_path")]
    aliases: dict[str, Path] = {}
    for path in ours:
        number, _, title = path.stem.partition("_")
        aliases |= dict.fromkeys((number, number.lstrip("0"), title, path.stem, path.name), path)
    found = []
    for name in names:
        if Path(name).is_file() and (name.endswith(".ipynb") or name not in aliases):
            found.append(Path(name))
        elif name in aliases:
            found.append(aliases[name])
        else:
            raise unknown("notebook", name, [path.stem.partition("_")[2] for path in ours])
    return found


def _metadata(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())["metadata"].get("spanlab", {}))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SpanlabError(f"{path} is not a notebook ({first_line(error)}).") from error


def run(
    names: Sequence[str] = (),
    *,
    profile: str | None = None,
    corpus: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    fresh: bool = False,
    out: Path | None = None,
    workers: Workers = None,
) -> Path:
    """Execute the notebooks in order, and return the path of the report."""
    given = dict(parameters or {})
    notebooks = {path: _metadata(path) for path in find_notebooks(names)}
    profile = profile or ("cpu" if corpus and catalogue_name(corpus) != "demo" else "demo")
    if not corpus and profile != "demo":  # a run of one paper's notebook is about its corpus
        preferred = {own.get("corpus") for own in notebooks.values()}
        corpus = preferred.pop() if len(preferred) == 1 else None
    study = Study(
        profile,
        corpus,
        settings=given.get("settings"),
        results=given.get("results", "auto"),
        workers=workers,
        terminology=given.get("terminology"),
    )
    say(study.corpus.describe())
    out = out or Path("papermill_runs", f"{profile}-{study.corpus.name}")
    if is_reference(out) and (
        profile != "cpu" or (corpus and catalogue_name(corpus) not in CATALOGUE)
    ):
        raise SpanlabError(
            f"{out} records the cpu profile on public corpora. Choose another --out."
        )

    skipped = [
        p for p, own in notebooks.items() if own.get("needs_codes") and not study.corpus.has_codes
    ]
    remarks = [f"Skipped {path.stem}: {study.corpus.name} has no codes." for path in skipped]
    planned = [path for path in notebooks if path not in skipped]
    values = given | {"profile": profile, "corpus": corpus, "out": str(out)}
    repeatable = find_notebooks(())  # any other notebook may read anything, or time something
    variables = {store.FRESH_SINCE: str(time.time())} if fresh else {}
    with environment(variables | ({WORKERS: str(study.workers)} if study.workers else {})):
        around, pending = surroundings(study.corpus, given | {"corpus": corpus}), {}
        for path in planned:
            key = store.fingerprint(around, path.read_text("utf-8"), repr(values))
            receipt = Receipt(
                out / f"{_corpus_name(study, corpus, notebooks[path])}_{path.name}", key
            )
            if path in repeatable and receipt.holds():
                remarks.append(f"Kept {path.stem} as last executed: nothing has changed.")
            else:
                pending[path] = receipt
        checked = _checked(study, list(notebooks), pending, given, values) if pending else {}
        if not is_reference(out) and not out.exists():
            out.mkdir(parents=True)
            (out / ".gitignore").write_text("# A run may hold clinical text.\n*\n")
        for remark in remarks:
            say(remark)
        for count, (path, receipt) in enumerate(pending.items(), 1):
            from spanlab.experiments.kernel import execute

            say(f"[{count}/{len(pending)}] {path.stem}")
            with receipt.issued():
                execute(path, receipt.target, checked[path])
    return write_report(out, study, remarks)


def _corpus_name(study: Study, given: str | None, metadata: Mapping[str, Any]) -> str:
    """Outside the demo, a paper's notebook takes the paper's corpus unless another is given."""
    is_default = not given and study.profile.name != "demo"
    return str((is_default and metadata.get("corpus")) or study.corpus.name)


def _checked(
    study: Study,
    notebooks: Sequence[Path],
    pending: Iterable[Path],
    given: Mapping[str, Any],
    values: Mapping[str, Any],
) -> dict[Path, dict[str, Any]]:
    """The values that each pending notebook takes, once they are known to be usable."""
    from spanlab.experiments.kernel import declared_parameters

    declared = {path: declared_parameters(path) for path in notebooks}
    _check_names(given, {name: value for own in declared.values() for name, value in own.items()})
    taken = {path: {n: v for n, v in values.items() if n in declared[path]} for path in pending}
    for path, own in taken.items():
        _check(study, declared[path] | own)
        if paper := _metadata(path).get("paper"):
            from spanlab.experiments.papers import PAPERS
            from spanlab.experiments.questions import QUESTIONS

            names = ("profile", "corpus", "plan", "settings", "results", "terminology")
            {**PAPERS, **QUESTIONS}[paper](**{name: own[name] for name in names if name in own})
    return taken


def _check_names(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """papermill only warns about a parameter that a notebook lacks."""
    for name, value in given.items():
        if name in _OPTIONS:
            raise SpanlabError(f"Set {name} with --{name}, not with -p.")
        if name not in defaults:
            raise unknown("parameter", name, sorted(defaults.keys() - set(_OPTIONS)))
        if isinstance(defaults[name], int | float) and not isinstance(value, int | float):
            raise SpanlabError(f"{name} cannot be {value!r}. Give a value like {defaults[name]}.")


def _check(study: Study, parameters: Mapping[str, Any]) -> None:
    """Meet every bad name or unreachable model now, rather than hours into the run."""
    if "systems" in parameters:
        study.check(parameters["systems"])
    if "ablations" in parameters:
        study.check(study.ablations(parameters["ablations"]))
    if "linkers" in parameters:
        for linker in study.linkers(parameters["linkers"]).values():
            if parameters.get("results") != "reference":
                linker.check()
    if "tokenizers" in parameters:
        study.tokenizers(parameters["tokenizers"])
    if "tokenizers" in parameters and "systems" in parameters:
        study.lead_tokenizer(parameters["systems"])
