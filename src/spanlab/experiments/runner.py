"""Running notebooks through papermill, after checking all that can be checked beforehand."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from spanlab import store
from spanlab.corpora.loading import catalogue_name
from spanlab.errors import SpanlabError, first_line, unknown
from spanlab.experiments.outputs import make_private, spare_the_record, write_split
from spanlab.experiments.receipts import Receipt, surroundings
from spanlab.experiments.report import note_inputs, results_in, write_report
from spanlab.experiments.study import Study
from spanlab.machine import environment
from spanlab.progress import say
from spanlab.results import Result
from spanlab.taggers.base import READY_MADE
from spanlab.workers import WORKERS, Workers

_OPTIONS = ("profile", "corpus", "out")
_OF_A_STUDY = ("split", "settings", "results", "terminology")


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


def ready_made_settings(sources: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, str]]:
    """The dotted setting for each of other people's models and predictions, given by tagger.

    >>> list(ready_made_settings({"flair": ["runs/best model.pt"]}))
    [('settings.flair--best-model.model', 'runs/best model.pt')]
    """
    for kind, setting in READY_MADE.items():
        own = sources.get(kind, ())
        names = ["-".join(re.findall(r"\w+", Path(source).stem)) or kind for source in own]
        for number, (name, source) in enumerate(zip(names, own, strict=True), 1):
            apart = f"-{number}" if names.count(name) > 1 else ""
            yield f"settings.{kind}--{name}{apart}.{setting}", source


class Run:
    """Notebooks with their corpus and parameters, to `check` and to `execute` in order."""

    def __init__(
        self,
        names: Sequence[str] = (),
        *,
        profile: str | None = None,
        corpus: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        out: Path | None = None,
        workers: Workers = None,
    ) -> None:
        self._given = given = dict(parameters or {})
        self._notebooks = {path: _metadata(path) for path in find_notebooks(names)}
        profile = profile or ("cpu" if corpus and catalogue_name(corpus) != "demo" else "demo")
        if not corpus and profile != "demo":  # a run of one paper's notebook is about its corpus
            preferred = {own.get("corpus") for own in self._notebooks.values()}
            corpus = preferred.pop() if len(preferred) == 1 else None
        options = {name: given[name] for name in _OF_A_STUDY if name in given}
        self.study = study = Study(profile, corpus, workers=workers, **options)
        self.out = out or Path("papermill_runs", f"{profile}-{study.corpus.name}")
        spare_the_record(self.out, profile, study.source)
        store.require_writable(self.out / "report.html")
        self._values: dict[str, Any] = given | {
            "profile": profile,
            "corpus": corpus,
            "out": str(self.out),
        }
        self._skipped = {p: lack for p, own in self._notebooks.items() if (lack := self._lack(own))}
        self._targets = {
            path: self.out / f"{_corpus_name(study, corpus, own)}_{path.name}"
            for path, own in self._notebooks.items()
            if path not in self._skipped
        }

    @property
    def folds(self) -> list[int]:
        """Every fold, if the parameters ask for folds and name none. `execute` runs only one."""
        split = self._given.get("split")
        count = split.get("folds") if isinstance(split, Mapping) and "fold" not in split else None
        return list(range(1, (count or 0) + 1))

    def _lack(self, metadata: Mapping[str, Any]) -> str | None:
        """What a notebook needs and the corpus does not have."""
        corpus = self.study.corpus
        if metadata.get("needs_codes") and not corpus.has_codes:
            return "codes"
        has_evidence = self._given.get("evidence") or corpus.name == "livingner"
        has_impact = has_evidence or any(d.impact is not None for d in corpus.documents)
        return (
            "labels of clinical impact" if metadata.get("needs_impact") and not has_impact else None
        )

    def check(self, pending: Iterable[Path] | None = None) -> dict[Path, dict[str, Any]]:
        """The values that each pending notebook takes, once they are known to be usable."""
        from spanlab.experiments.kernel import declared_parameters

        declared = {path: declared_parameters(path) for path in self._notebooks}
        _check_names(self._given, {n: v for own in declared.values() for n, v in own.items()})
        taken = {}
        for path in self._targets if pending is None else pending:
            taken[path] = own = {n: v for n, v in self._values.items() if n in declared[path]}
            listed, guests = (declared[path] | own).get("systems"), self.study.profile.ready_made
            if listed is not None and guests and "settings" in own:
                own["systems"] = list(dict.fromkeys([*self.study.systems(listed), *guests]))
            _check(self.study, declared[path] | own)
            if paper := self._notebooks[path].get("paper"):
                from spanlab.experiments.papers import PAPERS
                from spanlab.experiments.questions import QUESTIONS

                names = ("profile", "corpus", "plan", *_OF_A_STUDY)
                {**PAPERS, **QUESTIONS}[paper](**{name: own[name] for name in names if name in own})
        return taken

    def execute(self, *, fresh: bool = False) -> Path:
        """Returns the path of the report."""
        corpus, workers = self.study.corpus, self.study.workers
        say(corpus.describe())
        variables = store.fresh_from_now() if fresh else {}
        with (
            environment(variables | ({WORKERS: str(workers)} if workers else {})),
            store.alone_in(self.out, lambda: say(f"Waiting for another run into {self.out}.")),
        ):
            data = {corpus.name: store.fingerprint(corpus)}
            pending = self._pending(data[corpus.name])
            checked = self.check(pending) if pending else {}
            remarks = [
                f"Skipped {path.stem}: {corpus.name} has no {lack}."
                for path, lack in self._skipped.items()
            ] + [
                f"Kept {path.stem} as last executed: nothing has changed."
                for path in self._targets
                if path not in pending
            ]
            make_private(self.out)
            if not catalogue_name(self.study.source):
                write_split(corpus, self.out)
            for remark in remarks:
                say(remark)
            for count, (path, receipt) in enumerate(pending.items(), 1):
                from spanlab.experiments.kernel import execute

                say(f"[{count}/{len(pending)}] {path.stem}")
                with receipt.issued() as written:
                    execute(path, receipt.target, checked[path])
                    is_on_it = receipt.target.name == f"{corpus.name}_{path.name}"
                    note_inputs(receipt.target, data if is_on_it else {}, written())
            return write_report(self.out, self.study, data, remarks)

    def _pending(self, digest: str) -> dict[Path, Receipt]:
        """The notebooks that would not merely repeat their last execution."""
        named = self._given | {"corpus": self._values["corpus"]}
        around = [digest, surroundings(self.study.corpus.name, named), repr(self._values)]
        receipts = {
            path: Receipt(target, store.fingerprint(around, path.read_text("utf-8")))
            for path, target in self._targets.items()
        }
        repeatable = find_notebooks(())  # any other notebook may read anything, or time something
        return {p: own for p, own in receipts.items() if p not in repeatable or not own.holds()}

    def results(self) -> list[Result]:
        """Those that the notebooks used, once they are executed."""
        executed = map(store.read_json, self._targets.values())
        return results_in(self.out, self.study.corpus.name, executed)


def _corpus_name(study: Study, given: str | None, metadata: Mapping[str, Any]) -> str:
    """Outside the demo, a paper's notebook takes the paper's corpus unless another is given."""
    is_default = not given and study.profile.name != "demo"
    return str((is_default and metadata.get("corpus")) or study.corpus.name)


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
