"""Why does token-level F1 hide entity-level differences?"""

from collections.abc import Callable, Iterable
from functools import cached_property

import pandas as pd
from tokenizers import Tokenizer

from spanlab.analysis import gap, picks
from spanlab.analysis.claims import signed
from spanlab.analysis.levels import decoded
from spanlab.analysis.mentions import pick
from spanlab.documents import Document
from spanlab.experiments.papers.base import estimates
from spanlab.experiments.questions.base import Question
from spanlab.results import Result
from spanlab.scoring.intervals import over_seeds

_Analysis = Callable[[list[Document], Result, Tokenizer], pd.DataFrame]


class TwoScores(Question):
    name = "two-scores"

    def _systems(self) -> Iterable[str]:
        return self.plan["transformers"]  # type: ignore[no-any-return]

    def _stored(self, name: str) -> dict[str, Result]:
        """The plan's runs, and the recorded taggers whose mentions tags can hold."""
        study, plan = self.studies[name], self.plan
        found = {
            n: r for n, r in self.recorded(study).items() if "nested" not in r.info["settings"]
        }
        own = [*study.systems(), *self.systems()] if study is self.study else []
        if system := plan["checkpointed"]:
            own += self.seeded(system + plan["suffixes"].get(name, ""))
        return found | study.tag(["dictionary", *own])

    @cached_property
    def _groups(self) -> dict[str, tuple[picks.Tallies, dict[str, Result]]]:
        """Systems compare only on the same texts, so those scored on a draw are a group apart."""
        groups = {}
        for name, study in self.studies.items():
            by_size: dict[int, dict[str, Result]] = {}
            for system, result in self._stored(name).items():
                by_size.setdefault(len(result.scored(study.corpus.evaluation)), {})[system] = result
            for size, results in sorted(by_size.items(), reverse=True):
                gold = next(iter(results.values())).scored(study.corpus.evaluation)
                title = name if size == len(study.corpus.evaluation) else f"{name}, {size} texts"
                groups[title] = picks.tallies(gold, results), results
        return groups

    def _by_corpus(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(dict(zip(self._groups, tables, strict=True)), names=["corpus"])

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._by_corpus(picks.both_scores(own) for own, _ in self._groups.values())

    @property
    def points(self) -> pd.DataFrame:
        table = self.scores.reset_index().rename(columns={picks.STRICT: "value"})
        return (
            table.assign(tokens=table[picks.PAPERS])
            .dropna(subset="tokens")
            .drop(columns=picks.PAPERS)
        )

    @cached_property
    def wrong_picks(self) -> pd.DataFrame:
        tables = (picks.wrong_picks(*own) for own in self._groups.values())
        return self._by_corpus(tables).reset_index(level=0).reset_index(drop=True)

    @property
    def winners(self) -> pd.DataFrame:
        return self._by_corpus(picks.winners(self.scores.loc[name]) for name in self._groups)

    def _each(self, analyse: _Analysis) -> pd.DataFrame:
        results = self.study.tag(self.systems()).values()
        cutters = (self.study.tokenizers(result.backbones).popitem()[1] for result in results)
        return pd.concat(analyse(self.gold, *pair) for pair in zip(results, cutters, strict=True))

    @cached_property
    def gap(self) -> pd.DataFrame:
        return self._each(gap.breakdown)

    @cached_property
    def independence(self) -> pd.DataFrame:
        return self._each(gap.independent_errors)

    @cached_property
    def decodings(self) -> pd.DataFrame:
        """Each decoding's strict F1 less that of the first subword, from the same logits."""
        rows = []
        for system in self.plan["decoded"]:
            runs = [decoded(result) for result in self.seeds_of(self.drawn, system)]
            for method in list(runs[0])[1:]:
                ours, first = ([own[name] for own in runs] for name in (method, "first"))
                rows.append((system, method, over_seeds(ours, first)))
        return estimates(rows, "system", "decoding")

    @property
    def scope(self) -> str:
        counts = ", ".join(f"{name}: {len(own)}" for name, (own, _) in self._groups.items())
        return f"{'DEMO. ' * self.study.is_demo}Systems and seeds by corpus ({counts})."

    def answer(self) -> list[str]:
        system, parts = self.plan["headline"], self.gap[self.gap["system"] == self.plan["headline"]]
        whole = parts.iloc[-1]
        largest = parts.iloc[:-1].nlargest(3, "value")["step"]
        steps = "; ".join(
            f"{step}, {signed(own)}" for step in largest if (own := pick(parts, step=step))
        )
        lines = [
            f"For {system}, subword macro-F1 is {whole['from']:.3f} and strict F1 "
            f"{whole['to']:.3f}, a gap of {pick(parts, step=gap.WHOLE)}. "
            f"Its largest parts are {steps}."
        ]
        table = self.wrong_picks
        table = table[
            (table["corpus"] == self.study.corpus.name) & (table["measure"] == picks.PAPERS)
        ]
        for row in table.to_dict("records"):
            lines.append(
                f"Among {row['among']} ({row['pairs']:,}), subword macro-F1 picks the worse model "
                f"in {pick(table, among=row['among'])} of them, which then costs "
                f"{row['mean cost']:.3f} strict F1 on average and "
                f"{row['largest cost']:.3f} at most."
            )
        own = self.independence[self.independence["system"] == system]
        if len(own):
            size = max(own[gap.PIECES], key=lambda band: int(band.rstrip("+")))
            observed, expected = (
                pick(own, recall=r, **{gap.PIECES: size}) for r in own["recall"].unique()
            )
            lines.append(
                f"For mentions of {size} pieces, recall is {observed}, where independent errors "
                f"would give {expected}."
            )
        return lines
