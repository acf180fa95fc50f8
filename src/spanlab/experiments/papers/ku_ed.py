"""KU_ED (SMM4H 2022): backbones, steps of tokenisation, silver data, and its future work."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import pandas as pd

from spanlab.analysis.claims import UNTOLD, Claim, gap, published
from spanlab.experiments.papers.base import (
    PUBLISHED,
    Paper,
    Runs,
    difference,
    estimates,
    ruled,
    united,
    untested,
)
from spanlab.experiments.profiles import Settings
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import interval, over_seeds
from spanlab.scoring.tally import Tally
from spanlab.scoring.tokens import score_tokens
from spanlab.text.tags import OUTSIDE, from_tags, mention_spans, to_tags
from spanlab.text.tweets import Splitting, WordSplitter, count_words, cut_at

_SIMPLE, _SIGNS = "split at spaces (simple)", "and at # and @"
_CUTS, _LEAK = "and at the gold, in training (improved)", "LEAK: at the gold in evaluation too"
_HASHTAGS = "inside hashtags, without gold"
_STEPS: dict[str, tuple[str, Splitting]] = {
    _SIMPLE: ("--spaces", "spaces"),
    "and at punctuation": ("--punctuation", "punctuation"),
    _SIGNS: ("--signs", "signs"),
    _CUTS: ("--gold-cuts", "signs"),
    _LEAK: ("--gold-cuts--leak", "signs"),
    _HASHTAGS: ("", "hashtags"),
}
_STRICT, _OVERLAP, _WORDS = "strict F1", "overlap F1", "token F1"


class KuEd(Paper):
    name = "ku-ed"
    corpus = "socialdisner"

    def settings(self, given: Settings | None) -> Settings | None:
        silver = {"ku-ed--silver": {"silver": self.plan["silver"]}} if self.plan["silver"] else {}
        return {**silver, **(given or {})} or None

    @property
    def _silver(self) -> tuple[str, str]:
        """A system with silver data, and the same without. The paper's had simple tokenisation."""
        gold = self.plan["ablated"] + ("--spaces" if self.plan["silver"] else "--subset")
        return gold + ("--silver" if self.plan["silver"] else "--self-trained"), gold

    def _systems(self) -> Iterable[str]:
        plan, ablated = self.plan, self.plan["ablated"]
        yield from (f"{plan['headline']}--no-rules", f"{plan['headline']}--by-piece--no-rules")
        yield from (*plan["backbones"], plan["specific"], plan["general"], plan["english"])
        yield from self.seeded(*self._silver, plan["tweet_adapted"], plan["clinically_adapted"])
        yield from self.seeded(f"{ablated}--emoji-kept")
        yield from self.seeded(*(ablated + part for part, _ in _STEPS.values()))

    def _measures(self, system: str) -> dict[str, Tally]:
        found = self.result(system).predictions
        return {
            _STRICT: score_entities(self.gold, found),
            _OVERLAP: score_entities(self.gold, found, "socialdisner-overlap"),
            _WORDS: score_tokens(self.gold, found).without(OUTSIDE),
        }

    @cached_property
    def _scored(self) -> dict[str, dict[str, Tally]]:
        roles = [self.plan[role] for role in ("headline", "specific", "general", "english")]
        names = dict.fromkeys([roles[0], *self.plan["backbones"], *roles])
        return {name: self._measures(name) for name in names if name}

    @cached_property
    def backbones(self) -> pd.DataFrame:
        rows = [(n, m, interval(t)) for n, own in self._scored.items() for m, t in own.items()]
        return estimates(rows, "system", "measure")

    def _step(self, name: str) -> Runs:
        return self.runs(self.plan["ablated"] + _STEPS[name][0])

    def _ceiling(self, name: str, counts: dict[str, int]) -> Runs:
        """What a tagger would predict if it gave each of the step's words the right tag."""
        split, best = WordSplitter(_STEPS[name][1], counts), []
        for document in self.gold:
            words = split(document.text)
            if name == _LEAK:
                words = cut_at(words, mention_spans(document.mentions).ravel().tolist())
            best.append(document.with_mentions(from_tags(words, to_tags(words, document.mentions))))
        return [best]

    @cached_property
    def steps(self) -> pd.DataFrame:
        counts = count_words(document.text for document in self.study.corpus.training)
        rows: list[tuple[Any, ...]] = []
        for name in _STEPS:
            rows += [(name, self.plan["ablated"], self.score(self._step(name)))]
            rows += [(name, "every word tagged rightly", self.score(self._ceiling(name, counts)))]
        rows += [(_SIMPLE, PUBLISHED, published("tokenisation", "simple"))]
        rows += [(_CUTS, PUBLISHED, published("tokenisation", "improved"))]
        return estimates(rows, "words", "source")

    def _claims(self) -> Iterator[Claim]:
        headline = self.plan["headline"]
        own, basis = self._scored[headline], self.basis(headline, 1)
        for measure in (_STRICT, _OVERLAP):
            theirs = published("tokenisation", "improved", measure)
            claim = f"The recipe's {measure}, without gold cuts"
            yield self.level(claim, theirs, interval(own[measure]), basis)
        theirs = published("tokenisation", "improved", _OVERLAP) - published(
            "tokenisation", "improved"
        )
        ours = over_seeds([own[_OVERLAP]], [own[_STRICT]])
        yield difference("Overlap F1 exceeds strict F1", theirs, ours, 1, basis)
        yield from self._backbones()
        yield from self._tokenisation()
        yield from self._rules()
        yield from self._more_data()

    def _backbones(self) -> Iterator[Claim]:
        for claim, roles, names in (
            (
                "A biomedical encoder beats a general one",
                ("specific", "general"),
                ("bsc-bio-es", "BETO"),
            ),
            (
                "An encoder that knows Spanish beats an English one",
                ("general", "english"),
                ("BETO", "DistilBERT"),
            ),
        ):
            claim, theirs = f"{claim} in {_WORDS}", gap("backbones", *names, _WORDS)
            first, second = (self.plan[role] for role in roles)
            if first and second:
                ours = over_seeds([self._scored[first][_WORDS]], [self._scored[second][_WORDS]])
                basis = f"{self.basis(first, 1)}, {self.result(first).info['training_scope']}"
                yield difference(claim, theirs, ours, 1, basis)
            else:
                yield untested(claim, f"{theirs:+.3f}")

    def _tokenisation(self) -> Iterator[Claim]:
        theirs = gap("tokenisation", "improved", "simple")
        for claim, figure, step, before in (
            ("Improved tokenisation beats simple", theirs, _CUTS, _SIMPLE),
            ("Step 1: splitting off punctuation", None, "and at punctuation", _SIMPLE),
            ("Step 2: splitting off # and @", None, _SIGNS, "and at punctuation"),
            ("Step 3: cutting partly annotated words, in training", None, _CUTS, _SIGNS),
            ("LEAK, an upper bound: cutting them in evaluation too", None, _LEAK, _CUTS),
            ("Cutting hashtags without gold, against step 3", None, _HASHTAGS, _CUTS),
        ):
            pair = self._step(step), self._step(before)
            yield self.effect(claim, figure, self.plan["ablated"], pair)

    def _rules(self) -> Iterator[Claim]:
        headline, ablated = self.plan["headline"], self.plan["ablated"]
        yield self.effect("Replacing emoji", None, ablated, f"{ablated}--emoji-kept")
        yield self.effect("The three-character filter", None, headline, f"{headline}--no-rules")
        pieces = self.runs(f"{headline}--by-piece--no-rules")
        claim = "Expanding to whole words, where each subword keeps its own tag"
        yield self.effect(claim, None, headline, (ruled(pieces, ["whole-words"]), pieces))

    def _more_data(self) -> Iterator[Claim]:
        theirs = gap("tokenisation", "simple + silver", "simple")
        claim = self.effect("Silver data lowers F1", theirs, *self._silver)
        if not self.plan["silver"]:
            basis = f"self-training, not the organisers' data; {claim.measured_on}"
            claim = claim._replace(verdict=UNTOLD, measured_on=basis)
        yield claim
        names = {"tweet": self.plan["tweet_adapted"], "clinically": self.plan["clinically_adapted"]}
        for kind, name in names.items() if all(names.values()) else ():
            pair = united([self.runs(own) for own in names.values()]), self.runs(name)
            claim_told = f"The ensemble of both adapted models, against the {kind} adapted one"
            yield self.effect(claim_told, None, name, pair)
