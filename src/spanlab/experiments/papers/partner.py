"""ParTNER (IberLEF 2022): schemes, units of training and reading, rules, and errors."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanlab.analysis import searches
from spanlab.analysis.claims import (
    FAILS,
    HOLDS,
    UNTOLD,
    Claim,
    gap,
    judge_no_loss,
    published,
    signed,
)
from spanlab.analysis.errors import error_counts, error_examples
from spanlab.documents import Document
from spanlab.errors import SpanlabError
from spanlab.experiments.outputs import is_reference
from spanlab.experiments.papers.base import PUBLISHED, Paper, Runs, difference, estimates, ruled
from spanlab.scoring.intervals import mean_of
from spanlab.taggers.rules import FIVE_RULES, Rule

_READINGS = {
    "1 sentence": "--read-1",
    "2 sentences": "--read-2",
    "3 sentences": "",
    "5 sentences": "--read-5",
    "7 sentences": "--read-7",
    "document, truncated": "--read-truncated",
    "document, in windows": "--read-document",
}
_UNITS = {"sentences": 1, "paragraphs": 5, "documents": "document"}
_SCHEMES = {"IO": "--plain", "BIO": "--bio--plain", "BIOES": "--bioes--plain"}
_ALL: tuple[Rule, ...] = ("merge", *FIVE_RULES, "propagate")
_NO_FIVE, _INSIDE = "without the five rules", "propagating inside words"
_RULE_SETS: dict[str, Sequence[Rule]] = {
    "the recipe": _ALL,
    **{f"without {rule}": [other for other in _ALL if other != rule] for rule in _ALL},
    _NO_FIVE: ["merge", "propagate"],
    "without any step": [],
    _INSIDE: ["merge", *FIVE_RULES, "propagate-inside"],
    f"{_INSIDE}, {_NO_FIVE}": ["merge", "propagate-inside"],
}


class Partner(Paper):
    name = "partner"
    corpus = "livingner"

    @property
    def _readers(self) -> list[str]:
        return list(dict.fromkeys([self.plan["headline"], self.plan["ablated"]]))

    @property
    def _raw(self) -> list[str]:
        """The systems before any rule: the headline one, and one with the authors' labels."""
        return [
            f"{self.plan['headline']}--no-rules",
            f"{self.plan['ablated']}--word-labels--no-rules",
        ]

    def _systems(self) -> Iterable[str]:
        headline, ablated = self.plan["headline"], self.plan["ablated"]
        yield from self.seeded(*(ablated + part for part in _SCHEMES.values()), self._raw[1])
        yield from (self._raw[0], *(headline + part for part in _READINGS.values()))
        yield from self.seeded(*(ablated + part for part in _READINGS.values()))
        yield "dictionary"

    @cached_property
    def schemes(self) -> pd.DataFrame:
        """Each scheme's F1 with whole words and no rules, since merging would undo a `B`."""
        ablated = self.plan["ablated"]
        rows = [(name, self.score(self.runs(ablated + part))) for name, part in _SCHEMES.items()]
        return estimates(rows, "scheme")

    @cached_property
    def _splits(self) -> dict[str, list[float]]:
        space = {
            "tuning_seed": list(range(self.plan["splits"])),
            "training_unit": list(_UNITS.values()),
            "tuning_share": [0.25],
            "negatives": [1.0],  # or shorter units would lose more of their text to sampling
        }
        trials = self.study.search(self.plan["ablated"], space, name="units")["trials"]
        return {
            name: [t["value"] for t in trials if t["settings"]["training_unit"] == unit]
            for name, unit in _UNITS.items()
        }

    @cached_property
    def units(self) -> pd.DataFrame:
        """F1 on a held-out quarter of the training texts, read in the unit of training."""
        rows: list[tuple[Any, ...]] = []
        for name, values in self._splits.items():
            rows += [(name, self.plan["ablated"], mean_of(values))]
            rows += [(name, PUBLISHED, published("units", name))]
        return estimates(rows, "trained on", "source")

    @cached_property
    def grid(self) -> pd.DataFrame:
        """The tuning slice's F1 for each point of the paper's grid, best first."""
        study = self.study.search(self.plan["ablated"], self.plan["grid"], name="grid")
        return searches.ranked(study)

    @cached_property
    def readings(self) -> pd.DataFrame:
        rows: list[tuple[Any, ...]] = []
        for name, part in _READINGS.items():
            rows += [(name, own, self.score(self.runs(own + part))) for own in self._readers]
            if "windows" not in name:
                rows += [(name, PUBLISHED, published("readings", name))]
        return estimates(rows, "read at once", "source")

    @cached_property
    def _ruled(self) -> dict[tuple[str, str], Runs]:
        raw = {system: self.runs(system) for system in self._raw}
        return {(n, s): ruled(raw[s], rules) for n, rules in _RULE_SETS.items() for s in raw}

    @cached_property
    def rules(self) -> pd.DataFrame:
        rows = [
            (name, system.removesuffix("--no-rules"), self.score(runs))
            for (name, system), runs in self._ruled.items()
        ]
        return estimates(rows, "post-processing", "source")

    @cached_property
    def _erring(self) -> dict[str, tuple[Sequence[Document], Sequence[Document]]]:
        """By system: its predictions, and the same before propagation."""
        headline, raw = self.plan["headline"], self._raw[0]
        before = self._ruled["without propagate", raw][0]
        return {
            headline: (self._ruled["the recipe", raw][0], before),
            f"{headline}, {_INSIDE}": (self._ruled[_INSIDE, raw][0], before),
            **{name: (self.runs(name)[0],) * 2 for name in (raw, "dictionary")},
        }

    @cached_property
    def errors(self) -> pd.DataFrame:
        return error_counts(self.gold, self._erring)

    def examples(self, quote: bool = False) -> pd.DataFrame:
        """Errors of each type: model-written ones or, with `quote`, the headline system's own."""
        if not quote:
            return error_examples()
        if self.study.out and is_reference(self.study.out):
            raise SpanlabError("The reference record quotes no corpus. Choose another --out.")
        return error_examples((self.gold, *self._erring[self.plan["headline"]]))

    def _claims(self) -> Iterator[Claim]:
        headline, ablated = self.plan["headline"], self.plan["ablated"]
        runs = self.runs(headline)
        theirs, basis = published("readings", "3 sentences"), self.basis(headline, len(runs))
        yield self.level("The recipe's strict F1", theirs, self.score(runs), basis)
        for scheme in ("BIO", "BIOES"):
            runs = self.runs(ablated + _SCHEMES["IO"])
            ours = self.score(runs, self.runs(ablated + _SCHEMES[scheme]))
            verdict, basis = judge_no_loss(ours, len(runs)), self.basis(ablated, len(runs))
            yield Claim(f"IO does as well as {scheme}", "no loss", signed(ours), verdict, basis)
        yield from self._training()
        for other in ("1 sentence", "5 sentences", "7 sentences", *list(_READINGS)[-2:]):
            theirs = gap("readings", "3 sentences", other.replace("in windows", "truncated"))
            claim = f"Reading 3 sentences beats {other.replace('document', 'the document')}"
            for system in self._readers:
                yield self.effect(claim, theirs, system, system + _READINGS[other])
        yield from self._post_processing()

    def _training(self) -> Iterator[Claim]:
        ablated, splits = self.plan["ablated"], self._splits
        basis = self.basis(ablated, self.plan["splits"]).replace("seed", "split")
        for other in ("paragraphs", "documents"):
            ours = mean_of(np.subtract(splits["sentences"], splits[other]).tolist())
            claim, theirs = f"Training on sentences beats {other}", gap("units", "sentences", other)
            yield difference(claim, theirs, ours, self.plan["splits"], basis)
        names = ("epochs", "learning_rate")
        ours_best = [self.grid.iloc[0].get(name, np.nan) for name in names]
        their_best = [published("grid", "ParTNER", name) for name in names]
        # The best learning rate belongs to the encoder, so a stand-in cannot speak for mBERT.
        verdict = UNTOLD if not self.is_faithful else HOLDS if ours_best == their_best else FAILS
        theirs_told, ours_told = ("{:g} epochs at {:g}".format(*b) for b in (their_best, ours_best))
        yield Claim(
            "The grid's best point", theirs_told, ours_told, verdict, self.basis(ablated, 1)
        )

    def _post_processing(self) -> Iterator[Claim]:
        theirs = published("readings", "3 sentences") - published("rules", _NO_FIVE)
        plain, authors = self._raw
        five, inside = "The five rules raise F1", (_INSIDE, f"{_INSIDE}, {_NO_FIVE}")
        for claim, figure, system, pair in (
            (five, theirs, plain, ("the recipe", _NO_FIVE)),
            (f"{five}, {_INSIDE}", theirs, plain, inside),
            (f"{five}, {_INSIDE} and with the authors' labels", theirs, authors, inside),
            ("Merging neighbours", None, plain, ("the recipe", "without merge")),
            ("Propagation within a document", None, plain, ("the recipe", "without propagate")),
        ):
            runs, less = (self._ruled[name, system] for name in pair)
            yield self.effect(claim, figure, system, (runs, less))
        own = self.errors[self.errors["system"] == self.plan["headline"]]
        counts = ", ".join(f"{kind} {count}" for kind, count in own[["type", "errors"]].to_numpy())
        yield Claim("Errors by type", "", counts, "", self.basis(plain, 1))
