"""What the papers' experiments share: a plan, runs over seeds, and claims."""

import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from spanlab import store
from spanlab.analysis.claims import (
    UNTOLD,
    Claim,
    as_table,
    judge_difference,
    judge_level,
    signed,
    summary,
)
from spanlab.corpora.loading import Source, catalogue_name
from spanlab.documents import Document
from spanlab.errors import SpanlabError, unknown
from spanlab.experiments.profiles import BACKBONES, Settings
from spanlab.experiments.study import Study
from spanlab.results import Result
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, Measure, over_seeds
from spanlab.scoring.tally import Tally
from spanlab.taggers.ensemble import unite_documents
from spanlab.taggers.rules import Rule, apply_rules

PLANS = tomllib.loads(Path(__file__).with_name("plans.toml").read_text("utf-8"))
PUBLISHED = "published"
Runs = Sequence[Sequence[Document]]
"""A system's predictions for the evaluation split, once for each seed."""


class Planned(ABC):
    """A notebook's runs under one profile. `plan` changes values of plans.toml, such as `seeds`."""

    name: ClassVar[str]
    corpus: ClassVar[str]
    """The paper's own, which is the default outside the demo."""

    def __init__(
        self,
        profile: str = "demo",
        corpus: Source | None = None,
        *,
        split: Mapping[str, Any] | None = None,
        plan: Mapping[str, Any] | None = None,
        settings: Settings | None = None,
        results: str = "auto",
        out: str | Path | None = None,
        terminology: str | None = None,
    ) -> None:
        self.plan = PLANS[self.name]["all"] | PLANS[self.name].get(profile, {})
        if plan is not None and not isinstance(plan, Mapping):
            raise SpanlabError(f"plan cannot be {plan!r}. Give it as in {{seeds: 2}}.")
        others = {key for paper in PLANS.values() for own in paper.values() for key in own}
        for key, value in (plan or {}).items():
            if key not in others:  # one plan may serve several notebooks
                raise unknown("part of the plan", key, self.plan)
            usual = self.plan.get(key, value)
            if type(value) is not type(usual) or (type(value) is int and value < 1):
                raise SpanlabError(
                    f"The plan's {key} cannot be {value!r}. Give one like {usual!r}."
                )
            self.plan[key] = value
        corpus = corpus or (None if profile == "demo" else self.corpus)
        self._options: dict[str, Any] = {"results": results, "out": out, "terminology": terminology}
        self._options["split"] = split
        self._settings = settings
        self.study = Study(profile, corpus, settings=self.settings(settings), **self._options)
        self.gold = self.study.corpus.evaluation
        self.is_own_corpus = catalogue_name(corpus) == self.corpus
        self.is_faithful = profile == "gpu"
        """Whether the backbones and budgets are the paper's."""
        self._check()

    def _check(self) -> None:
        self.study.check(self.systems())

    def __repr__(self) -> str:
        return repr(self.study)

    def _repr_html_(self) -> str:
        return self.study._repr_html_()

    def settings(self, given: Settings | None) -> Settings | None:
        return given

    @abstractmethod
    def _systems(self) -> Iterable[str]: ...

    def systems(self) -> list[str]:
        """Every system that the notebook needs, the headline one first."""
        return list(dict.fromkeys(filter(None, [self.plan["headline"], *self._systems()])))

    def train(self) -> pd.DataFrame:
        """Get every system's result, and say where each came from."""
        self.study.tag(self.systems())
        return self.study.sources()

    def seeded(self, *systems: str) -> list[str]:
        seeds = range(self.plan["seeds"])
        return [f"{s}--seed{seed}" if seed else s for s in systems if s for seed in seeds]


class Paper(Planned):
    """One paper's experiments, and a verdict on each of its claims."""

    @abstractmethod
    def _claims(self) -> Iterator[Claim]: ...

    def result(self, system: str) -> Result:
        return self.study.tag([system])[system]

    def runs(self, system: str) -> Runs:
        """For every seed of the system that the plan has."""
        planned = [name for name in self.seeded(system)[1:] if name in self._planned]
        return [self.result(name).documents(self.gold) for name in [system, *planned]]

    @cached_property
    def _planned(self) -> set[str]:
        return set(self.systems())

    def tallies(self, runs: Runs) -> list[Tally]:
        return [score_entities(self.gold, run) for run in runs]

    def score(self, runs: Runs, less: Runs = (), measure: Measure = "f1") -> Interval:
        """The mean strict score over the seeds, or its difference from that of `less`."""
        return over_seeds(self.tallies(runs), self.tallies(less), measure)

    def basis(self, system: str | Sequence[str], seeds: int) -> str:
        """What a figure was measured on, such as "small, 3 seeds"."""
        systems = [system] if isinstance(system, str) else system
        short = {name: part for part, name in BACKBONES.items()}
        names = [short.get(b, Path(b).name) for own in systems for b in self.result(own).backbones]
        return f"{' + '.join(names or systems)}, {seeds} seed{'s' * (seeds > 1)}"

    def effect(
        self,
        claim: str,
        theirs: float | None,
        system: str | Sequence[str],
        pair: tuple[Runs, Runs] | str,
        measure: Measure = "f1",
    ) -> Claim:
        """A claim on the difference within a `pair` of runs, or of `system` from another system."""
        if not system or not pair:
            return untested(claim, "" if theirs is None else f"{theirs:+.3f}")
        runs, less = (self.runs(str(system)), self.runs(pair)) if isinstance(pair, str) else pair
        seeds = min(len(runs), len(less))
        ours = self.score(runs[:seeds], less[:seeds], measure)
        return difference(claim, theirs, ours, seeds, self.basis(system, seeds))

    def level(self, claim: str, theirs: float, ours: Interval, basis: str) -> Claim:
        verdict = judge_level(ours, theirs, is_faithful=self.is_faithful)
        verdict = verdict if self.is_own_corpus else UNTOLD
        return Claim(claim, f"{theirs:.3f}", str(ours), verdict, basis)

    @cached_property
    def claims(self) -> pd.DataFrame:
        """Each claim with its verdict. With an `out` folder, the table is also written there."""
        table = as_table(list(self._claims()))
        if self.study.out:
            path = self.study.out / "claims" / f"{self.study.corpus.name}_{self.name}.json"
            store.write_json(path, table.reset_index().to_dict("records"))
        return table

    def answer(self) -> list[str]:
        return summary(self.claims)


def difference(claim: str, theirs: float | None, ours: Interval, seeds: int, basis: str) -> Claim:
    if theirs is None:
        return Claim(claim, "", signed(ours), "", basis)
    return Claim(
        claim, f"{theirs:+.3f}", signed(ours), judge_difference(ours, theirs, seeds), basis
    )


def untested(claim: str, theirs: str, cause: str = "needs the paper's backbones") -> Claim:
    return Claim(claim, theirs, "", UNTOLD if theirs else "", cause)


def united(members: Sequence[Runs], votes: int = 1) -> Runs:
    """The meta-ensemble of the members, seed by seed, for the seeds that all of them have."""
    return [unite_documents(seed, votes) for seed in zip(*members, strict=False)]


def ruled(runs: Runs, rules: Collection[Rule]) -> Runs:
    return [[apply_rules(document, rules) for document in run] for run in runs]


def estimates(rows: Iterable[Sequence[Any]], *columns: str) -> pd.DataFrame:
    """A table from rows that end in an `Interval`, or in a figure that has none."""
    flat = ([*keys, *(last if isinstance(last, Interval) else [last] * 3)] for *keys, last in rows)
    return pd.DataFrame(flat, columns=[*columns, *Interval._fields])
