"""One component on one corpus: trained once and scored once, under a key of all that matters."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spanlab import store
from spanlab.documents import Corpus, Document, Entry
from spanlab.experiments.provenance import circumstances
from spanlab.linking.base import Linker
from spanlab.progress import say
from spanlab.results import Result
from spanlab.taggers.base import Evaluation, Tagger
from spanlab.workers import Workers, completed, local_processes

REFERENCE = Path("papermill_runs", "reference")
_WORKER_THREADS, _WORKER_BYTES = 4, 6 * 2**30


def recorded(corpus: str, name: str) -> Result:
    """A system's place in the reference record that ships with spanlab."""
    return Result(name, store.bundled(f"{REFERENCE}/predictions") / corpus / name, "reference")


@dataclass(frozen=True)
class Experiment:
    name: str
    component: Tagger | Linker
    corpus: Corpus
    inputs: Sequence[Document]
    """The gold documents for a tagger; for a linker, the mentions that it is to link."""
    unlabelled: Sequence[str] = ()

    @property
    def _lexicon(self) -> Sequence[Entry]:
        """The corpus's lexicon, if the component learns from it."""
        is_used = isinstance(self.component, Linker) or self.component.uses_lexicon
        return self.corpus.lexicon if is_used else ()

    @cached_property
    def _model_key(self) -> str:
        data = (self.corpus.training, self._lexicon, self.unlabelled)
        return store.fingerprint(self.component.identity(), *data)

    @cached_property
    def _key(self) -> str:
        return store.fingerprint(self._model_key, self.inputs)

    def stored(self) -> Result | None:
        """The result for exactly these settings and data, from the cache or the record."""
        if folder := store.cache_entry("results", self._key):
            return Result(self.name, folder / "result", "cache")
        record = recorded(self.corpus.name, self.name)
        usable = not store.is_fresh_run() and record.exists() and record.info["key"] == self._key
        return record if usable else None

    def result(self) -> Result:
        return self.stored() or Result(
            self.name, store.cached("results", self._key, self._evaluate) / "result", "computed"
        )

    def files(self) -> dict[str, bytes]:
        """The result's files, for a process that may have another cache."""
        return {path.name: path.read_bytes() for path in self.result().stem.parent.iterdir()}

    def receive(self, files: Mapping[str, bytes]) -> Result:
        def write(folder: Path) -> None:
            for name, content in files.items():
                (folder / Path(name).name).write_bytes(content)

        return Result(self.name, store.cached("results", self._key, write) / "result", "computed")

    def trained(self) -> Path:
        """The cache folder with the trained `model` and an account of its training."""
        return store.cached("models", self._model_key, self._train)

    def _train(self, folder: Path) -> None:
        say(f"Training {self.name} on {self.corpus.name}")
        # A copy is trained, so that its weights are freed before the next experiment.
        component, corpus = self.component.untrained(), self.corpus
        start = time.perf_counter()
        component.fit(corpus.training, corpus.lexicon, self.unlabelled)
        seconds = round(time.perf_counter() - start, 1)
        component.save(folder / "model")
        tuning = (
            component.tuning_documents(corpus.training) if isinstance(component, Tagger) else []
        )
        account = {
            component.kind: component.name,
            "settings": component.settings,
            "seed": component.settings.get("seed"),
            **circumstances(),
            "training_seconds": seconds,
            "training_scope": corpus.training_scope,
            "unlabelled_documents": len(self.unlabelled),
            "training_documents": [document.id for document in corpus.training],
            "tuning_documents": [document.id for document in tuning],
            "lexicon_documents": sorted({entry.document for entry in self._lexicon}),
        }
        store.write_json(folder / "account.json", account)

    def _evaluate(self, folder: Path) -> None:
        trained = self.trained()
        component = type(self.component).load(trained / "model")
        start = time.perf_counter()
        if isinstance(component, Tagger):
            evaluation = component.evaluate(self.inputs)
        else:
            evaluation = Evaluation(component.predict(self.inputs), {})
        info = {
            "key": self._key,
            "corpus": self.corpus.name,
            "split": self.corpus.evaluation_split,
            "prediction_seconds": round(time.perf_counter() - start, 1),
            **store.read_json(trained / "account.json"),
        }
        Result(self.name, folder / "result").write(evaluation.predictions, evaluation.tables, info)


def results_of(experiments: Sequence[Experiment], workers: Workers) -> Iterator[Result]:
    """Each one's result: first the stored ones, then the others as the workers finish them."""
    pending = []
    for experiment in experiments:
        if result := experiment.stored():
            yield result
        else:
            pending.append(experiment)
    if pending:
        workers = workers or local_processes(_WORKER_THREADS, _WORKER_BYTES, len(pending))
        if workers != 1:
            say(f"Sharing out {len(pending)} experiment(s) to the workers: {workers}")
        for experiment, files in completed(Experiment.files, pending, workers):
            yield experiment.receive(files)
