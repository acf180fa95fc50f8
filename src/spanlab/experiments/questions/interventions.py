"""What does a tokenizer's fragmentation of domain words cost?"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

import pandas as pd
from tokenizers import Tokenizer

from spanlab import store
from spanlab.analysis import fragmentation, regression
from spanlab.analysis.claims import judge_effect, signed
from spanlab.analysis.levels import decoded
from spanlab.experiments.papers.base import estimates
from spanlab.experiments.questions.base import Question
from spanlab.experiments.study import Study
from spanlab.pretraining.encoders import vocabulary_of
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, contrast
from spanlab.text.subwords import load_tokenizer

DECODINGS = ("majority", "first")
_PLACEBO = "placebo"
_CROSSED = ("added", "adapted", "added--adapted")
_VOCABULARIES = ("clinical-vocabulary", "general-vocabulary")
_OWN_VOCABULARY = 31_002
Weights = Mapping[str, float]
"""By system. The effect is the weighted sum of their scores."""


def _dose(part: str) -> str:
    words, _, extra = part.partition("-")
    words = {"all": "every word", "mentions": "mention words", "context": "context words"}.get(
        words, ""
    )
    return f"{words}: +{extra}" if words else "placebo: other cuts, as many pieces"


class Interventions(Question):
    name = "interventions"

    def _check(self) -> None:
        self.drawn.check(self.seeded(*self.arms))
        self.study.check(self.systems())

    def systems(self) -> list[str]:
        """Those that are scored on every evaluation text."""
        return list(self._systems())

    def _systems(self) -> Iterable[str]:
        pairs = (self.plan["small"], self.plan["longer_pretrained"])
        small = [f"{system}--{part}" for system in pairs if system for part in _VOCABULARIES]
        return [self.plan["observed"], *self.seeded(self.plan["control"], *small)]

    @property
    def arms(self) -> list[str]:
        """The variants of one pretrained encoder, that encoder as it is first."""
        parts = [*self.plan["doses"], *(_CROSSED if self.plan["crossed"] else ())]
        return [self.plan["headline"], *(f"{self.plan['headline']}--{part}" for part in parts)]

    def train(self) -> pd.DataFrame:
        self.drawn.tag(self.seeded(*self.arms))
        return pd.concat([self.drawn.sources(), super().train()])

    def tokenizers(self, names: list[str] | None = None) -> dict[str, Tokenizer]:
        """The study's, and WordPiece vocabularies learned here from clinical text and tweets."""
        tweets = self.studies.get("socialdisner")
        texts = {"tweets": [d.text for d in tweets.corpus.training] if tweets else []}
        kept = set(self.study.pool.texts)  # which has no near-copy of an evaluation text
        texts = {
            "clinical": sorted(kept - {*texts["tweets"]}),
            "tweets": sorted(kept & {*texts["tweets"]}),
        }
        own = {f"ours, {name}": _learned(corpus) for name, corpus in texts.items() if corpus}
        return self.study.tokenizers(names) | own

    def measures(self, tokenizers: Mapping[str, Tokenizer]) -> pd.DataFrame:
        tables = {n: fragmentation.by_label(s.corpus, tokenizers) for n, s in self.studies.items()}
        return pd.concat(tables, names=["corpus"]).reset_index(level=0).reset_index(drop=True)

    @property
    def measured_on(self) -> str:
        return f"{'DEMO. ' * self.study.is_demo}The evaluation split of each corpus."

    @staticmethod
    def laid_out(measures: pd.DataFrame) -> pd.DataFrame:
        table = measures.drop(columns=["low", "high"]).rename(columns={"value": "pieces a word"})
        table = table.sort_values(["corpus", "words"], kind="stable").round(3)
        return table.set_index(["corpus", "words", "tokenizer"]).astype(object).fillna("")

    @cached_property
    def observation(self) -> pd.DataFrame:
        """The change in recall with one more piece a word, by the headline's tokenizer."""
        plan, rows = self.plan, []
        backbones = self.seeds_of(self.drawn, plan["headline"])[0].backbones
        tokenizer = self.study.tokenizers(backbones).popitem()[1]
        for study, system, names in (
            (self.drawn, plan["headline"], self.seeded(plan["headline"])),
            (self.study, plan["observed"], [plan["observed"]]),
            (self.study, plan["control"], self.seeded(plan["control"])),
        ):
            table = fragmentation.cut_outcomes(study.corpus, study.tag(names), tokenizer)
            for name in (regression.RAW, regression.ADJUSTED):
                effect = regression.piece_effect(table, adjust=name == regression.ADJUSTED)
                rows.append((f"{system}, {len(names)} seed(s)", name, effect))
        return estimates(rows, "tagger", "estimate")

    def _effect(self, study: Study, weights: Weights, decoding: str) -> Interval:
        runs = ([decoded(r)[decoding] for r in self.seeds_of(study, system)] for system in weights)
        return contrast(list(zip(weights.values(), runs, strict=True)))

    @property
    def levels(self) -> pd.DataFrame:
        """What each variant did to the words, and its own strict scores."""
        rows = {}
        small = [f"{self.plan['small']}--{part}" for part in _VOCABULARIES if self.plan["small"]]
        for study, systems in ((self.drawn, self.arms), (self.study, small)):
            for system in systems:
                counts = self.seeds_of(study, system)[0].table("pieces")
                totals = pd.DataFrame(counts).groupby("in")[["pieces", "words"]].sum()
                ratios = (totals["pieces"] / totals["words"]).round(2)
                rows[system] = {f"pieces a word in {place}": own for place, own in ratios.items()}
                rows[system] |= {d: str(self._effect(study, {system: 1}, d)) for d in DECODINGS}
                runs = [decoded(r)[DECODINGS[0]].scores() for r in self.seeds_of(study, system)]
                rows[system] |= (
                    pd.DataFrame(runs)[["precision", "recall"]].mean().round(3).to_dict()
                )
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def dose_response(self) -> pd.DataFrame:
        base, rows = self.plan["headline"], []
        for decoding in DECODINGS:
            for part in self.plan["doses"]:
                words, _, extra = _dose(part).partition(": +")
                effect = self._effect(self.drawn, {f"{base}--{part}": 1, base: -1}, decoding)
                rows += [(decoding, words, "0", Interval(0, 0, 0))] if extra else []
                rows.append((decoding, words, extra or "0", effect))
        return estimates(rows, "decoding", "cut", "more pieces a word").drop_duplicates()

    def _contrasts(self) -> Iterator[tuple[str, Study, Weights]]:
        base, main = self.plan["headline"], f"{self.plan['headline']}--{self.plan['main_contrast']}"
        for part in self.plan["doses"]:
            yield f"1. {_dose(part)}", self.drawn, {f"{base}--{part}": 1, base: -1}
        if _PLACEBO in self.plan["doses"] and self.plan["main_contrast"] in self.plan["doses"]:
            title = f"1. {_dose(self.plan['main_contrast'])}, less the placebo"
            yield title, self.drawn, {main: 1, f"{base}--{_PLACEBO}": -1}
        if self.plan["crossed"]:
            crossed = [base, *(f"{base}--{part}" for part in _CROSSED)]
            for title, signs in {
                "2. domain words in the vocabulary": (-0.5, 0.5, -0.5, 0.5),
                "2. adaptation to domain text": (-0.5, -0.5, 0.5, 0.5),
                "2. their interaction": (1, -1, -1, 1),
            }.items():
                yield title, self.drawn, dict(zip(crossed, signs, strict=True))
        if small := self.plan["small"]:
            pair = {
                f"{small}--{part}": sign for part, sign in zip(_VOCABULARIES, (1, -1), strict=True)
            }
            yield "3. clinical vocabulary, from scratch", self.study, pair

    @cached_property
    def effects(self) -> pd.DataFrame:
        rows = [
            (title, decoding, self._effect(study, weights, decoding))
            for title, study, weights in self._contrasts()
            for decoding in DECODINGS
        ]
        if longer := self.plan["longer_pretrained"]:  # Vaca-Serrano's recipe, which only votes
            runs = (self.seeds_of(self.study, f"{longer}--{part}") for part in _VOCABULARIES)
            tallies = ([score_entities(self.gold, r.predictions) for r in own] for own in runs)
            effect = contrast(list(zip((1, -1), tallies, strict=True)))
            rows.append(("3. clinical vocabulary, long pretraining", DECODINGS[0], effect))
        smallest, seeds = self.plan["smallest_effect"], self.plan["seeds"]
        verdicts = [judge_effect(effect, smallest, seeds) for *_, effect in rows]
        return estimates(rows, "intervention", "decoding").assign(verdict=verdicts)

    @property
    def verdicts(self) -> pd.DataFrame:
        table = self.effects.set_index(["intervention", "decoding"])
        return table[["verdict"]].assign(effect=_told(table))[["effect", "verdict"]]

    @property
    def scope(self) -> str:
        result = self.seeds_of(self.drawn, self.plan["headline"])[0]
        return (
            f"{'DEMO. ' * self.study.is_demo}{self.study.corpus.name}, "
            f"{self.plan['seeds']} seed(s). {Path(result.backbones[0]).name} learns from "
            f"{result.info['training_scope']}, and is scored on "
            f"{len(self.drawn.corpus.evaluation):,} of the {len(self.gold):,} evaluation texts."
        )

    def answer(self) -> list[str]:
        votes, seen = self.verdicts.xs(DECODINGS[0], level="decoding"), self.observation
        main = f"1. {_dose(self.plan['main_contrast'])}"
        lines = [
            f"{title}{' (the main contrast)' * (title == main)}: {effect}; {verdict}."
            for title, effect, verdict in votes.itertuples()
        ]
        observed = map(", ".join, zip(seen["tagger"], seen["estimate"], _told(seen), strict=True))
        return [
            "Changes in strict F1 under majority decoding, where "
            f"{self.plan['smallest_effect']} is the least that matters:",
            *lines,
            f"4. The change in recall with one more piece a word: {'; '.join(observed)}.",
        ]


def _told(table: pd.DataFrame) -> list[str]:
    return [signed(Interval(*row)) for row in table[list(Interval._fields)].to_numpy()]


def _learned(texts: list[str]) -> Tokenizer:
    def learn(folder: Path) -> None:
        vocabulary_of(_OWN_VOCABULARY, texts).save(str(folder / "tokenizer.json"))

    key = store.fingerprint(texts, _OWN_VOCABULARY)
    return load_tokenizer(str(store.cached("tokenizers", key, learn) / "tokenizer.json"))
