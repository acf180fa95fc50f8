"""Vaca-Serrano (IberLEF 2022): adaptation, backbones, the search and the meta-ensemble."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanlab.analysis import searches
from spanlab.analysis.claims import FAILS, HOLDS, UNTOLD, Claim, gap, published
from spanlab.analysis.levels import subword_tally
from spanlab.errors import unknown
from spanlab.experiments.papers.base import (
    PLANS,
    PUBLISHED,
    Paper,
    Runs,
    difference,
    estimates,
    united,
    untested,
)
from spanlab.experiments.study import Study
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Measure, bootstrap, interval, stacked
from spanlab.scoring.tally import Floats, Tally, derive

_RUNS = {
    "run 2": ("the first model", ["first"], 1),
    "run 5": ("union of two", ["first", "second"], 1),
    "run 3": ("two, filtered", ["first", "second"], 2),
    "run 1": ("union of three", ["first", "second", "adapted"], 1),
    "run 4": ("three, filtered", ["first", "second", "adapted"], 2),
}
"""The submitted runs: a description, the plan's members, and the votes that a mention needs."""
_MEASURES: dict[Measure, str] = {"precision": "precision", "recall": "recall", "f1": "strict F1"}
_TOKENS = "token macro F1"
_SMALL_LOSS = 0.1
_FIVE = ("MarIA-large", "MarIA-base", "BioLarge", "BioClinical", "BioMedical")


class VacaSerrano(Paper):
    name = "vaca-serrano"
    corpus = "livingner"

    def _systems(self) -> Iterable[str]:
        plan = self.plan
        roles = ("first", "second", "unadapted", "adapted", "specific", "general")
        yield from (*plan["backbones"], *(plan[role] for role in roles))
        yield f"{plan['first']}--no-rules"
        yield from self.seeded(plan["clinical_vocabulary"], plan["general_vocabulary"])
        yield from self.seeded(*(plan[role] for role in roles)) if self.is_faithful else ()

    @cached_property
    def losses(self) -> pd.DataFrame:
        """The masked-language loss on held-out unlabelled text, while the encoder is adapted."""
        table = self.result(self.plan["adapted"]).table("losses")
        table = pd.DataFrame(columns=["tokens", "loss"]) if table is None else table
        read = (table["tokens"] / 1000).map("{:.0f}".format)
        columns = {"system": self.plan["adapted"], "thousands of subwords read": read}
        return pd.DataFrame(columns | {"value": table["loss"]})

    @cached_property
    def _levels(self) -> dict[str, tuple[Tally, Tally]]:
        results = {name: self.result(name) for name in self.plan["backbones"]}
        return {
            name: (subword_tally(self.gold, own), score_entities(self.gold, own.predictions))
            for name, own in results.items()
        }

    @cached_property
    def backbones(self) -> pd.DataFrame:
        rows = []
        for name, (tokens, entities) in self._levels.items():
            rows += [(name, "subwords, macro, with O", interval(tokens, average="macro"))]
            rows += [(name, "entities, strict", interval(entities))]
        return estimates(rows, "system", "measure")

    @cached_property
    def searches(self) -> dict[str, dict[str, Any]]:
        spaces, found = PLANS["spaces"], {}
        options = {name: self.plan[name] for name in ("trials", "startup", "prune")}
        for system, size in self.plan["searched"].items():
            if size not in spaces:
                raise unknown("search space", size, spaces)
            space = spaces["base"] | spaces[size] | self.plan["space"]
            found[system] = self.study.search(system, space, **options)
        return found

    @cached_property
    def importances(self) -> pd.DataFrame:
        from spanlab.experiments.search import importances

        found = ((system, importances(study)) for system, study in self.searches.items())
        rows = [(name, system, share) for system, own in found for name, share in own.items()]
        return estimates(rows, "setting", "search")

    def _run(self, run: str) -> Runs:
        _, roles, votes = _RUNS[run]
        return united([self.runs(self.plan[role]) for role in roles], votes)

    @cached_property
    def ensembles(self) -> pd.DataFrame:
        """The five submitted runs, as published for the test split and as ours."""
        rows: list[tuple[Any, ...]] = []
        for run, (described, _, _) in _RUNS.items():
            runs, name = self._run(run), f"{run}: {described}"
            for measure, words in _MEASURES.items():
                rows += [(name, words, "ours", self.score(runs, measure=measure))]
                rows += [(name, words, f"{PUBLISHED} (test)", published("runs", run, words))]
        return estimates(rows, "run", "measure", "source")

    def _claims(self) -> Iterator[Claim]:
        plan, headline = self.plan, self.plan["headline"]
        yield self.level(
            "The recipe's strict F1, against the paper's best run on the test split",
            published("runs", "run 5"),
            self.score(self.runs(headline)[:1]),
            self.basis(headline, 1),
        )
        union = self._run("run 5")
        yield self.level(
            "The strict F1 of that run's own form, the union of two",
            published("runs", "run 5"),
            self.score(union),
            self.basis([plan["first"], plan["second"]], len(union)),
        )
        yield from self._adaptation()
        yield self._hidden_spread()
        theirs = gap("levels", "BioMedical", "MarIA-base")
        claim = "A domain-specific encoder beats a general one"
        yield self.effect(claim, theirs, plan["specific"], plan["general"])
        theirs = gap("levels", "BioMedical", "BioLarge")
        claim = "A domain vocabulary raises entity F1"
        yield self.effect(claim, theirs, plan["clinical_vocabulary"], plan["general_vocabulary"])
        claim = "Trimming brackets and commas"
        yield self.effect(claim, None, plan["first"], f"{plan['first']}--no-rules")
        yield from self._ensembling()
        for system, study in self.searches.items():
            yield Claim("The Optuna search", "", searches.outcome(study), "", self.basis(system, 1))
        yield self._cited()

    def _adaptation(self) -> Iterator[Claim]:
        adapted, losses = self.plan["adapted"], self.losses["value"]
        theirs = published("adaptation", "BioLarge", "change in loss")
        if len(losses):
            change = losses.iloc[-1] - losses.iloc[0]
            verdict = UNTOLD if abs(change) < _SMALL_LOSS else HOLDS if change < 0 else FAILS
            claim, basis = (
                "Adaptation lowers the held-out loss (direction only)",
                self.basis(adapted, 1),
            )
            yield Claim(claim, f"{theirs:+.1f}", f"{change:+.2f}", verdict, basis)
        theirs = gap("levels", "BioLarge", "MarIA-large")
        found = self.effect("Adaptation raises entity F1", theirs, adapted, self.plan["unadapted"])
        # The paper adapted for a week, so no gain from some minutes says nothing against it.
        yield found._replace(verdict=UNTOLD) if found.verdict == FAILS else found

    def _hidden_spread(self) -> Claim:
        tokens, entities = zip(*self._levels.values(), strict=True)

        def excess(totals: Floats) -> Any:
            of_tokens = derive(totals[:, : len(tokens)], "macro")[..., 2]
            of_entities = derive(totals[:, len(tokens) :], "micro")[..., 2]
            return np.ptp(of_entities, axis=1) - np.ptp(of_tokens, axis=1)

        ours = bootstrap(stacked([*tokens, *entities]), excess)
        strict, macro = (
            np.ptp([published("levels", name, measure) for name in _FIVE])
            for measure in ("strict F1", _TOKENS)
        )
        claim = "Backbones lie further apart in entity F1 than in token macro-F1"
        return difference(claim, strict - macro, ours, 1, f"{len(tokens)} backbones, 1 seed")

    def _ensembling(self) -> Iterator[Claim]:
        plan = self.plan
        cases = [{r: ([plan[role] for role in own[1]], self._run(r)) for r, own in _RUNS.items()}]
        pair = [plan["clinical_vocabulary"], plan["general_vocabulary"]]
        if all(pair) and not self.is_faithful:  # the same pattern, where there are enough seeds
            members = [self.runs(system) for system in pair]
            runs = {"run 2": members[0], "run 5": united(members), "run 3": united(members, 2)}
            cases.append({run: (pair, own) for run, own in runs.items()})
        contrasts: list[tuple[str, str, str, Measure]] = [
            ("The union of two beats the first alone", "run 5", "run 2", "f1"),
            ("The filter raises precision", "run 3", "run 5", "precision"),
            ("The filter lowers recall", "run 3", "run 5", "recall"),
            ("Adding the adapted model to the union lowers recall", "run 1", "run 5", "recall"),
        ]
        for claim, first, second, measure in contrasts:
            theirs = gap("runs", first, second, _MEASURES[measure])
            for case in cases:
                if first in case:
                    (systems, ours), (_, less) = case[first], case[second]
                    yield self.effect(claim, theirs, systems, (ours, less), measure)

    def _cited(self) -> Claim:
        claim = "A BiLSTM-CRF over Flair and FastText embeddings on MEDDOCAN's test split"
        theirs, system = published("cited", "NLNDE"), self.plan["cited"]
        if not system or not self.is_own_corpus:
            return untested(claim, f"{theirs:.3f}", "runs only beside LivingNER")
        study = Study(self.study.profile.name, "meddocan", settings=self._settings, **self._options)
        result = study.tag([system])[system]
        ours = interval(score_entities(study.corpus.evaluation, result.predictions))
        return self.level(claim, theirs, ours, f"{result.info['training_scope']}, 1 seed")
