"""A search over a component's settings, scored on a tuning slice. It resumes where it stopped."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from operator import eq
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from spanlab import store
from spanlab.corpora.loading import hold_out
from spanlab.documents import Corpus, Document, entries
from spanlab.errors import Diverged, SpanlabError
from spanlab.experiments.experiment import cache_key
from spanlab.experiments.provenance import circumstances
from spanlab.linking.base import Linker
from spanlab.progress import say
from spanlab.taggers.base import Tagger
from spanlab.taggers.neural import NeuralTagger
from spanlab.workers import completed

Space = Mapping[str, Any]
"""By setting: a list of choices, or a range such as `{low = 1e-5, high = 7e-5, log = true}`."""
Trial = dict[str, Any]
"""Its `number`, `settings`, `state`, best `value`, `scores` by epoch and `seconds`."""

_LINKER_TUNING_SHARE = 0.2
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}
optuna.logging.set_verbosity(optuna.logging.WARNING)  # it would announce every study


def distributions(space: Space) -> dict[str, BaseDistribution]:
    found: dict[str, BaseDistribution] = {}
    for name, values in space.items():
        try:
            is_range = isinstance(values, Mapping)
            if not is_range and not isinstance(values, list):
                raise TypeError
            found[name] = (
                FloatDistribution(
                    float(values["low"]), float(values["high"]), bool(values.get("log"))
                )
                if is_range
                else CategoricalDistribution(values)
            )
        except (KeyError, TypeError, ValueError) as error:
            raise SpanlabError(
                f"The search cannot take {name} from {values!r}. Give a list of choices, or a "
                "range such as {low: 0.00001, high: 0.001, log: true}."
            ) from error
    return found


def as_study(space: Space, trials: Sequence[Trial], **options: Any) -> optuna.Study:
    """The trials as an Optuna study in memory, for its samplers, pruners and plots."""
    study, known = optuna.create_study(direction="maximize", **options), distributions(space)
    study.add_trials(
        optuna.trial.create_trial(
            state=_STATES.get(trial["state"], TrialState.FAIL),
            params=trial["settings"],
            distributions=known,
            value=trial["value"] if trial["state"] in _STATES else None,
            intermediate_values=dict(enumerate(trial["scores"])),
        )
        for trial in trials
    )
    return study


def importances(study: Mapping[str, Any]) -> dict[str, float]:
    """Each setting's share of the variation in the trials' best scores, by Optuna's default.

    Pruned trials count too, or the settings that make a trial hopeless would seem not to matter.
    """
    trials = [trial | {"state": "complete"} for trial in study["trials"]]
    if len({trial["value"] for trial in trials}) < 2:
        return {}
    with warnings.catch_warnings(action="ignore"):  # it calls its own default experimental
        return optuna.importance.get_param_importances(as_study(study["space"], trials))


def searched_tagger(tagger: Tagger) -> NeuralTagger:
    """What a search trains: the system, or its only member, less what acts after training."""
    while len(parts := tagger.parts()) == 1:
        tagger = parts[0]
    if not isinstance(trained := tagger.as_trained(), NeuralTagger):
        raise SpanlabError(f"{tagger.name} cannot be searched. Name a system with one network.")
    return trained


@dataclass(frozen=True)
class Search:
    """`trials` from Optuna's TPE sampler, the first `startup` at random; or, with None, a grid.

    With `prune`, a trial stops once it is below the median of the others at the same epoch.
    """

    name: str
    component: NeuralTagger | Linker
    corpus: Corpus
    pool: Sequence[str]
    space: Space
    trials: int | None = None
    startup: int = 10
    prune: bool = False

    def __post_init__(self) -> None:
        for name, own in distributions(self.space).items():  # refuses a bad setting now
            if isinstance(own, FloatDistribution) and self.trials is None:
                raise SpanlabError(f"A grid cannot cover the range of {name}. Give trials.")
            ends = (own.low, own.high) if isinstance(own, FloatDistribution) else self.space[name]
            for value in ends:
                self.component.configured(self.component.settings | {name: value})

    @cached_property
    def key(self) -> str:
        """It leaves out the number of trials, so that a study can be carried further."""
        method = "grid" if self.trials is None else (self.startup, self.prune)
        data: list[Any] = [self.corpus.training, self.pool]
        if isinstance(self.component, Tagger):
            self.component.keep_out([document.text for document in self.corpus.evaluation])
        if isinstance(self.component, Linker) or self.component.uses_lexicon:
            data.append(self.corpus.lexicon)
        return store.fingerprint(self.component.identity(), *data, list(self.space.items()), method)

    @cached_property
    def _grid(self) -> list[dict[str, Any]]:
        return [dict(zip(self.space, own, strict=True)) for own in product(*self.space.values())]

    def run(self, workers: int | str, record: Path | None = None) -> dict[str, Any]:
        """The study, from the cache or the `record` as far as they go, and computed from there."""
        path = store.cache_folder() / "searches" / cache_key(self.key) / "search.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent.with_suffix(".lock")):
            stored = [path] if store.cache_entry("searches", path.parent.name) else []
            stored += [record] if record and not store.is_fresh_run() else []
            studies = [store.read_manifest(own, "search") for own in stored if own.is_file()]
            studies = [study for study in studies if study["key"] == self.key]
            study = max(studies or [self._described([])], key=lambda own: len(own["trials"]))
            done: list[Trial] = study["trials"]
            wanted = self.trials or len(self._grid)
            missing = sorted({*range(wanted)} - {trial["number"] for trial in done})
            if missing:
                self.component.check()
                say(f"Searching {self.name}: {len(missing)} of {wanted} trials to run.")
            asked = ((number, self._ask(number, done), list(done)) for number in missing)
            for _, trial in completed(self._try, asked, workers if missing else 1):
                done.append(trial)
                study = self._described(done) | {"hardware": trial.pop("hardware")}
                store.write_json(path, study)
        return study | {"trials": sorted((t for t in done if t["number"] < wanted), key=_number)}

    def _described(self, trials: list[Trial]) -> dict[str, Any]:
        content = {
            "key": self.key,
            "corpus": self.corpus.name,
            self.component.kind: self.component.name,
            "settings": self.component.settings,
            "training_scope": self.corpus.training_scope,
            "space": dict(self.space),
            "startup": None if self.trials is None else self.startup,
            **circumstances(),
            "trials": trials,
        }
        return store.manifest("search", content)

    def _ask(self, number: int, done: Sequence[Trial]) -> dict[str, Any]:
        if self.trials is None:
            return self._grid[number]
        # Seeded by the trial, so that a resumed search asks what an unbroken one would have.
        startup = self.trials if number < self.startup else 1
        sampler = optuna.samplers.TPESampler(n_startup_trials=startup, seed=number)
        return as_study(self.space, done, sampler=sampler).ask(distributions(self.space)).params

    def _try(self, asked: tuple[int, dict[str, Any], list[Trial]]) -> Trial:
        number, settings, done = asked
        component, state = self.component.untrained(**settings), "complete"
        scores: list[float] = []
        start = time.perf_counter()
        try:
            if isinstance(component, Linker):
                scores.append(self._accuracy(component))
            else:
                self._fit(component, done, scores)
        except optuna.TrialPruned:
            state = "pruned"
        except Diverged:
            state = "diverged"
        return {
            "number": number,
            "settings": settings,
            "state": state,
            "value": max(scores, default=0.0),
            "scores": scores,
            "seconds": round(time.perf_counter() - start, 1),
            "hardware": circumstances()["hardware"],
        }

    def _fit(self, tagger: NeuralTagger, done: Sequence[Trial], scores: list[float]) -> None:
        if not tagger.is_watched(self.corpus.training):
            raise SpanlabError("A search needs a tuning slice with mentions. Raise tuning_share.")
        pruner = optuna.pruners.MedianPruner(n_startup_trials=self.startup, n_warmup_steps=1)
        watched = as_study(self.space, done, pruner=pruner).ask()

        def watch(score: float) -> None:
            watched.report(score, len(scores))
            scores.append(score)
            if self.prune and len(scores) < tagger.epochs and watched.should_prune():
                raise optuna.TrialPruned

        tagger.watch = watch
        tagger.keep_out([document.text for document in self.corpus.evaluation])
        tagger.fit(self.corpus.training, self.corpus.lexicon, self.pool)

    def _accuracy(self, linker: Linker) -> float:
        learning, tuning = linker_slices(self.corpus)
        if not (gold := [entry.codes for entry in entries(tuning)]):
            raise SpanlabError("A search needs five or more training texts with mentions.")
        found = linker.fit(learning, self.corpus.lexicon, self.pool).link(tuning)
        return sum(map(eq, found, gold)) / len(gold)


def linker_slices(corpus: Corpus) -> tuple[list[Document], list[Document]]:
    """The training texts that a linker's trial learns from, and those on which it is scored."""
    return hold_out(corpus.training, _LINKER_TUNING_SHARE)


def _number(trial: Trial) -> int:
    return int(trial["number"])
