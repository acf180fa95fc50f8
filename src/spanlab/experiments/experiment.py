"""One component on one corpus: trained once and scored once, under a key of all that matters."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, cast

from spanlab import store
from spanlab.documents import Corpus, Document, Entry
from spanlab.experiments.provenance import circumstances
from spanlab.linking.base import Linker
from spanlab.progress import say
from spanlab.results import Result
from spanlab.taggers.base import Tagger
from spanlab.workers import Workers, completed, local_processes

REFERENCE = Path("papermill_runs", "reference")
_WORKER_THREADS, _WORKER_BYTES = 4, 6 * 2**30
_EDITION = 2
"""Raise it to outdate users' caches, when shared code changes results but none that is recorded."""


def cache_key(key: str) -> str:
    return store.fingerprint(_EDITION, key)


def recorded(corpus: str, name: str) -> Result:
    """A system's place in the reference record that ships with spanlab."""
    return Result(name, store.bundled(f"{REFERENCE}/predictions") / corpus / name, "reference")


def recorded_taggers(corpus: str, gold: Sequence[Document]) -> dict[str, Result]:
    """Every tagger in a corpus's record, unless these are other texts of the same name."""
    paths = sorted(recorded(corpus, "").stem.glob("*.json"))
    found = {path.stem: recorded(corpus, path.stem) for path in paths if "+" not in path.stem}
    names = {document.id for document in gold}
    return {name: result for name, result in found.items() if result.predictions.keys() <= names}


def _recorded_under(corpus: str, name: str, key: str) -> Result | None:
    """The recorded result with that key, whatever its name."""
    own = recorded(corpus, name)
    others = (recorded(corpus, path.stem) for path in sorted(own.stem.parent.glob("*.json")))
    found = (r for r in chain([own] if own.exists() else [], others) if r.info["key"] == key)
    return next((replace(result, name=name) for result in found), None)


@dataclass(frozen=True)
class Experiment:
    """A tagger that has `parts` is never run: its result is made from theirs."""

    name: str
    component: Tagger | Linker
    corpus: Corpus
    inputs: Sequence[Document]
    """The gold documents for a tagger; for a linker, the mentions that it is to link."""
    pool: Sequence[str] = ()

    @property
    def _unlabelled(self) -> Sequence[str]:
        return self.pool if self.component.uses_unlabelled else ()

    @property
    def _lexicon(self) -> Sequence[Entry]:
        """The corpus's lexicon, if the component learns from it."""
        is_used = isinstance(self.component, Linker) or self.component.uses_lexicon
        return self.corpus.lexicon if is_used else ()

    @cached_property
    def _parts(self) -> list["Experiment"]:
        parts = self.component.parts() if isinstance(self.component, Tagger) else []
        return [replace(self, component=part) for part in parts]

    def _untrained(self) -> Tagger | Linker:
        component = self.component
        return component.as_trained() if isinstance(component, Tagger) else component.untrained()

    def _fingerprint(self, component: Tagger | Linker) -> str:
        data = (self.corpus.training, self._lexicon, self._unlabelled)
        if isinstance(component, Tagger):
            component.keep_out([document.text for document in self.corpus.evaluation])
        return store.fingerprint(component.identity(), *data)

    @cached_property
    def _model_key(self) -> str:
        return self._fingerprint(self._untrained())

    @cached_property
    def _key(self) -> str:
        return store.fingerprint(self._fingerprint(self.component), self.inputs)

    def stored(self) -> Result | None:
        """The result for exactly these settings and data, from the cache or the record."""
        if folder := store.cache_entry("results", cache_key(self._key)):
            return Result(self.name, folder / "result", "cache")
        if store.is_fresh_run():
            return None
        return _recorded_under(self.corpus.name, self.name, self._key)

    def check(self) -> None:
        """Fail now if what is still to be computed could not be."""
        if self.stored():
            return
        for part in self._parts:
            part.check()
        if not self._parts:
            self.component.check()
            if isinstance(self.component, Tagger):
                self.component.check_on(self.corpus.training, self.inputs)

    def result(self) -> Result:
        compute = self._combine if self._parts else self._evaluate
        return self.stored() or Result(
            self.name, store.cached("results", cache_key(self._key), compute) / "result", "computed"
        )

    def files(self) -> dict[str, bytes]:
        """The result's files, for a process that may have another cache."""
        return {path.name: path.read_bytes() for path in self.result().stem.parent.iterdir()}

    def receive(self, files: Mapping[str, bytes]) -> Result:
        def write(folder: Path) -> None:
            for name, content in files.items():
                (folder / Path(name).name).write_bytes(content)

        return Result(
            self.name, store.cached("results", cache_key(self._key), write) / "result", "computed"
        )

    def trained(self) -> Path:
        """The cache folder with the trained `model` and an account of its training."""
        return store.cached("models", cache_key(self._model_key), self._train)

    def model(self) -> Tagger | Linker:
        """The trained component. It is trained if it is not cached."""
        component = self.component
        if isinstance(component, Linker):
            return Linker.load(self.trained() / "model")
        if self._parts:
            return component.of_parts([cast(Tagger, part.model()) for part in self._parts])
        if not component.can_save:
            return component.untrained().fit(self.corpus.training)
        return Tagger.load(self.trained() / "model").set_as(component)

    def _train(self, folder: Path) -> None:
        say(f"Training {self.name} on {self.corpus.name}")
        # A copy is trained, so that its weights are freed before the next experiment.
        component, corpus = self._untrained(), self.corpus
        used, tuning, earlier = corpus.training, [], 0.0
        if isinstance(component, Tagger):
            component.keep_out([document.text for document in corpus.evaluation])
            used, tuning = component.labelled_documents(used), component.tuning_documents(used)
            if untrained := component.teacher():
                teacher = replace(self, name=f"the teacher of {self.name}", component=untrained)
                component.learn_from(cast(Tagger, teacher.model()))
                earlier = store.read_json(teacher.trained() / "account.json")["training_seconds"]
        start = time.perf_counter()
        component.fit(corpus.training, corpus.lexicon, self._unlabelled)
        seconds = _since(start - earlier, component)
        if isinstance(component, Linker) or component.can_save:
            component.save(folder / "model")
        account = {
            **self._described(),
            **circumstances(),
            "training_seconds": seconds,
            "training_scope": corpus.scope_of(len(used)),
            "unlabelled_documents": len(self._unlabelled),
            "training_documents": [document.id for document in used],
            "tuning_documents": [document.id for document in tuning],
            "lexicon_documents": sorted({entry.document for entry in self._lexicon}),
        }
        store.write_json(folder / "account.json", account)

    def _described(self) -> dict[str, Any]:
        component, settings = self.component, self.component.settings
        return {component.kind: component.name, "settings": settings, "seed": settings.get("seed")}

    def _evaluate(self, folder: Path) -> None:
        component = self.model()
        start = time.perf_counter()
        evaluation = component.evaluate(self.inputs)
        info = {
            "key": self._key,
            "corpus": self.corpus.name,
            "split": self.corpus.evaluation_split,
            "prediction_seconds": _since(start, component),
            **store.read_json(self.trained() / "account.json"),
            **self._described(),
        }
        if len(self.inputs) < len(self.corpus.evaluation):
            info["scored_documents"] = [document.id for document in self.inputs]
        Result(self.name, folder / "result").write(evaluation.predictions, evaluation.tables, info)

    def _combine(self, folder: Path) -> None:
        parts = [part.result() for part in self._parts]
        found = cast(Tagger, self.component).combined([p.documents(self.inputs) for p in parts])
        infos = [part.info for part in parts]
        info = max(infos, key=lambda own: len(own["training_documents"])) | self._described()
        info["key"], info["seed"] = self._key, infos[0]["seed"]
        for name in ("training_seconds", "prediction_seconds"):
            info[name] = round(sum(own[name] for own in infos), 1)
        info["unlabelled_documents"] = max(own["unlabelled_documents"] for own in infos)
        info["lexicon_documents"] = sorted({d for own in infos for d in own["lexicon_documents"]})
        learned = set().union(*(part.learned_from for part in parts))
        info["tuning_documents"] = [d for d in info["tuning_documents"] if d not in learned]
        tables = parts[0].tables() if len(parts) == 1 else {}
        Result(self.name, folder / "result").write(found, tables, info)


def _since(start: float, component: Tagger | Linker) -> float:
    spared = component.spared_seconds() if isinstance(component, Tagger) else 0
    return round(time.perf_counter() - start + spared, 1)


def default_workers() -> int:
    return local_processes(_WORKER_THREADS, _WORKER_BYTES)


def results_of(experiments: Sequence[Experiment], workers: Workers) -> Iterator[Result]:
    """Each one's result: first the stored ones, then the others as the workers finish them."""
    pending = []
    for experiment in experiments:
        if result := experiment.stored():
            yield result
        else:
            pending.append(experiment)
    if pending:
        workers = workers or min(default_workers(), len(pending))
        if workers != 1:
            say(f"Sharing out {len(pending)} experiment(s) to the workers: {workers}")
        for experiment, files in completed(Experiment.files, pending, workers):
            yield experiment.receive(files)
