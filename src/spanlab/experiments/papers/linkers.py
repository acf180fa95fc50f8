"""The two LivingNER papers' linkers, and tests of why they scored as they did."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from spanlab.analysis import linking
from spanlab.analysis.claims import UNTOLD, Claim, gap, judge_no_loss, published, signed
from spanlab.analysis.mentions import outcomes, pick, rates
from spanlab.documents import entries
from spanlab.experiments.papers.base import PLANS, Paper, difference
from spanlab.experiments.search import linker_slices
from spanlab.experiments.study import GOLD
from spanlab.linking.base import Linker
from spanlab.linking.transformer import FLAGS, flags_of
from spanlab.results import Result
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, interval, over_seeds
from spanlab.scoring.tally import Tally
from spanlab.scoring.tokens import tally_confusions

ALONE, CONTEXT = "sgd-svm", "sgd-svm--context"
PLAIN, ADAPTED = "transformer", "transformer--adapted"
PARTNER, LEAK = "partner", "partner--leak"
_READS = {ALONE: "the mention alone", CONTEXT: "three sentences"}
_SEARCHED, _FIXED, _REPAIRED = "--searched", f"{CONTEXT}--fixed-labels", f"{ALONE}--best-of-grid"
_CONSTANT = "always the commonest code"
_CODED = "strict F1 with codes"


class PaperLinkers(Paper):
    name = "linkers"
    corpus = "livingner"

    def _systems(self) -> Iterable[str]:
        return [self.plan["second"]]

    def _search(self, linker: str, space: str) -> dict[str, Any]:
        budget = {name: self.plan[name] for name in ("trials", "startup")}
        return self.study.search(f"+{linker}", PLANS["spaces"][space], **budget)

    def _grid(self, linker: str) -> dict[str, Any]:
        space = {"alpha": self.plan["alphas"], "balanced": [True, False]}
        return self.study.search(f"+{linker}", space, name="grid")

    @cached_property
    def searches(self) -> dict[str, dict[str, Any]]:
        """The paper's space for its SVM, once for each thing that the SVM may have read."""
        return {reads: self._search(linker, "svm") for linker, reads in _READS.items()}

    @cached_property
    def causes(self) -> pd.DataFrame:
        """The SVM's accuracy on the tuning slice for each alpha, input and weighting of classes."""
        learning, tuning = linker_slices(self.study.corpus)
        commonest = Counter(entry.codes for entry in entries(learning)).most_common(1)[0][0]
        held = [entry.codes for entry in entries(tuning)]
        rows = []
        for linker, reads in _READS.items():
            for trial in self._grid(linker)["trials"]:
                power = round(math.log10(trial["settings"]["alpha"]), 1)
                classes = "balanced" if trial["settings"]["balanced"] else "unweighted"
                rows.append((reads, f"{power:g}", classes, trial["value"]))
                rows.append((reads, f"{power:g}", _CONSTANT, held.count(commonest) / len(held)))
        columns = ["reads", "log10 of alpha", "classes", "value"]
        return pd.DataFrame(rows, columns=columns).drop_duplicates(columns[:3])

    @cached_property
    def linkers(self) -> dict[str, Linker]:
        """The SVM as the paper's search leaves it, at that search's least alpha, and repaired."""
        found = {}
        for name, reads in _READS.items():
            found[name + _SEARCHED] = self.study.linker(name).untrained(
                **_best(self.searches[reads])
            )
        found |= self.study.linkers([ALONE, CONTEXT])
        found[_FIXED] = found[CONTEXT].untrained(fixed_labels=True)
        found[_REPAIRED] = found[ALONE].untrained(**_best(self._grid(ALONE)))
        for name in (PLAIN, ADAPTED):
            chosen = (
                _best(self._search(name, "classifier")) if self.plan["search_transformer"] else {}
            )
            found[name] = self.study.linker(name).untrained(**chosen)
        return found | self.study.linkers([PARTNER, LEAK])

    @cached_property
    def on_gold(self) -> dict[str, Result]:
        return self.study.link(self.linkers)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """On every gold mention, and then on those of the labels that need a linker."""
        corpus, results = self.study.corpus, self.on_gold
        results = {f"LEAK: {name}" if name == LEAK else name: own for name, own in results.items()}
        table = outcomes(corpus, results).rename(columns={"system": "linker"})
        commonest = Counter(entry.codes for entry in corpus.training_entries).most_common(1)[0][0]
        first = table[table["linker"] == ALONE]
        constant = first.assign(linker=_CONSTANT, coded=[c == commonest for c in first["codes"]])
        every = rates(pd.concat([constant, table]), ["linker"], "coded")
        own = linking.accuracy(corpus, results).query("mentions != 'seen'")
        labels = ", ".join(linking.open_labels(corpus))
        own["mentions"] = own["mentions"].map({"all": labels, "unseen": f"{labels}, unseen"})
        return pd.concat([every.assign(mentions="All labels"), own], ignore_index=True)

    def _tally(self, linker: str, mentions: str = GOLD) -> Tally:
        result = self.study.link({linker: self.linkers[linker]}, mentions)[linker]
        return score_entities(self.gold, result.predictions, codes=True)

    def _classes(self, linker: str) -> dict[str, Tally]:
        """The counts behind the paper's macro-F1, for each flag and for the codes."""
        result, corpus = self.on_gold[linker], self.study.corpus.flagged()
        links = result.table("links")
        found = iter([] if links is None else links["flags"].fillna(""))
        rows: dict[str, list[tuple[str, str, str, int]]] = {
            name: [] for name in (*FLAGS, "NCBITax")
        }
        for gold in corpus.evaluation:
            for mention, answer in zip(
                gold.mentions, result.predictions.get(gold.id, ()), strict=True
            ):
                ours, theirs = flags_of(mention.codes, mention), next(found, "").split()
                for flag in FLAGS:
                    rows[flag].append((gold.id, str(flag in ours), str(flag in theirs), 1))
                codes = ("|".join(own.codes) or "none" for own in (mention, answer))
                rows["NCBITax"].append((gold.id, next(codes), next(codes), 1))
        names = {document.id for document in self.gold}
        return {task: tally_confusions(names, own) for task, own in rows.items()}

    @cached_property
    def macro(self) -> dict[str, dict[str, Interval]]:
        """Macro-F1 by linker and task. Resampling drops rare codes, so theirs has no interval."""
        found: dict[str, dict[str, Interval]] = {}
        for linker in (PLAIN, ADAPTED):
            tallies = self._classes(linker)
            codes = tallies.pop("NCBITax").scores("macro").f1
            found[linker] = {flag: interval(own, average="macro") for flag, own in tallies.items()}
            found[linker]["NCBITax"] = Interval(codes, math.nan, math.nan)
        return found

    @property
    def flags(self) -> pd.DataFrame:
        return pd.DataFrame(
            {n: {t: _told(e) for t, e in own.items()} for n, own in self.macro.items()}
        )

    def _claims(self) -> Iterator[Claim]:
        first, second = self.plan["headline"], self.plan["second"]
        theirs = published("norm", "Vaca-Serrano TF-IDF + SVM", _CODED)
        for linker, reads in _READS.items():
            ours = interval(self._tally(linker + _SEARCHED, first))
            yield self.level(f"The SVM from raw text, if it read {reads}", theirs, ours, first)
        backbone = self.linkers[PLAIN].settings["backbone"].rpartition("/")[2]
        theirs = published("norm", "Vaca-Serrano BioLarge", _CODED)
        ours = interval(self._tally(ADAPTED, first))
        yield self.level("The adapted transformer from raw text", theirs, ours, backbone)
        for task, ours in self.macro[ADAPTED].items():
            theirs = published("classifiers", f"BioLarge: {task}", "macro F1")
            claim = self.level(f"Its macro-F1 for {task}", theirs, ours, backbone)
            yield claim._replace(ours=_told(ours))
        ours = over_seeds([self._tally(ADAPTED)], [self._tally(PLAIN)])
        yield difference("Adaptation raises its accuracy", None, ours, 1, f"{backbone}, 1 seed")
        ours = over_seeds([self._tally(_FIXED)], [self._tally(CONTEXT)])
        theirs = gap("human", "set to 9606", "classified", "F1")
        yield difference("Setting HUMAN to 9606 helps", theirs, ours, 1, CONTEXT)
        clean, leaky = (self._tally(linker, second) for linker in (PARTNER, LEAK))
        theirs = published("norm", "ParTNER", _CODED)
        yield self.level("ParTNER's dictionary from raw text", theirs, interval(clean), second)
        alone = score_entities(self.gold, self.result(second).predictions)
        for name, tally in (("with the LEAK", leaky), ("without the leak", clean)):
            ours = over_seeds([tally], [alone])
            verdict = judge_no_loss(ours, 3) if self.is_own_corpus else UNTOLD  # no seed differs
            yield Claim(f"Its codes cost no F1, {name}", "+0.000", signed(ours), verdict, second)

    def answer(self) -> list[str]:
        table, every = self.causes, {"mentions": "All labels"}
        balanced = table[table["classes"] == "balanced"]
        is_searched = balanced["log10 of alpha"].astype(float) >= -2
        lines = [
            f"Always giving the commonest code is right for {pick(self.accuracy, **every)} of gold "
            "mentions."
        ]
        for linker, reads in _READS.items():
            own = balanced["value"].where(balanced["reads"] == reads)
            lines.append(
                f"If the SVM read {reads}, the paper's search gives "
                f"{pick(self.accuracy, linker=linker + _SEARCHED, **every)}. On the tuning "
                f"slice, the grid's best with balanced classes is {own[is_searched].max():.3f} "
                f"among the paper's alphas, and {own.max():.3f} with the smaller ones."
            )
        lines.append(
            f"The best of the grid scores {pick(self.accuracy, linker=_REPAIRED, **every)}."
        )
        return [*lines, *super().answer()]


def _told(estimate: Interval) -> str:
    return f"{estimate.value:.3f}" if math.isnan(estimate.low) else str(estimate)


def _best(search: Mapping[str, Any]) -> dict[str, Any]:
    return dict(max(search["trials"], key=lambda trial: trial["value"])["settings"])
