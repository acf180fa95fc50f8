"""Which system should you use, and what did each of its parts add?"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from spanlab.analysis import leaderboard, taggers
from spanlab.analysis.claims import signed
from spanlab.analysis.mentions import pick
from spanlab.corpora.catalogue import data_folder
from spanlab.corpora.predictions import read_predictions
from spanlab.documents import Document
from spanlab.errors import SpanlabError
from spanlab.experiments.papers.base import estimates
from spanlab.experiments.questions.base import Question
from spanlab.experiments.study import Study
from spanlab.results import Result
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, interval
from spanlab.taggers.ensemble import unite_documents

_PARTICIPANT = "livingner-scorer-cases/predictions/participant_valid_subtask2.tsv"
_ESTIMATE = list(Interval._fields)


class Leaderboard(Question):
    name = "leaderboard"

    def _systems(self) -> Iterable[str]:
        lexicon = [self.plan["texts_only"]] * bool(self.study.corpus.lexicon)
        return [self.plan["fast"], *lexicon, *self.study.systems()]

    @cached_property
    def _results(self) -> dict[str, dict[str, Result]]:
        """By corpus, every system that was scored on its whole evaluation split."""
        found = {}
        for name, study in self.studies.items():
            shared = [self.plan["headline"], self.plan["fast"], "dictionary"]
            own = study.tag(self.systems() if study is self.study else shared)
            every = self.recorded(study) | own
            found[name] = {n: r for n, r in every.items() if "scored_documents" not in r.info}
        return found

    @cached_property
    def standings(self) -> pd.DataFrame:
        return pd.concat(
            leaderboard.standings(self.studies[name].corpus, own).assign(corpus=name)
            for name, own in self._results.items()
        )

    @property
    def leaders(self) -> pd.DataFrame:
        """Without the variants and seeds that only serve an experiment."""
        table = self.standings
        return table[~table["system"].str.contains("--") | table["system"].isin(self.systems())]

    @staticmethod
    def laid_out(table: pd.DataFrame) -> pd.DataFrame:
        scores = [str(Interval(*row)) for row in table[_ESTIMATE].to_numpy()]
        table = table.drop(columns=_ESTIMATE).set_index(["corpus", "system"])
        table.insert(0, "strict F1", scores)
        return table

    @property
    def published(self) -> pd.DataFrame:
        table = pd.concat(map(taggers.published, ("ner", "norm", "leaderboard")))
        table = table[table["data"].str.split().str[0].str.lower().isin(self.studies)]
        return table.assign(status="published; not directly comparable")

    def _found(self, system: str, study: Study | None = None) -> list[Document]:
        study = study or self.study
        return study.tag([system])[system].documents(study.corpus.evaluation)

    def _rival(self) -> list[Document] | None:
        """The predictions that the plan names or, for LivingNER, a participant's if at hand."""
        data, path = data_folder(), self.plan["rival"] and Path(self.plan["rival"]).expanduser()
        if path and not path.exists():
            raise SpanlabError(f"Found no predictions at {path}. Give their path as plan.rival.")
        if not path and self.is_own_corpus and data and (data / _PARTICIPANT).exists():
            path = data / _PARTICIPANT
        if not path:
            return None
        claims = read_predictions(path, self.gold)
        return [d.with_mentions(c.mention for c in claims.get(d.id, ())) for d in self.gold]

    @cached_property
    def contests(self) -> pd.DataFrame:
        """Paired tests on the evaluation splits."""
        best, fast, linker = (self.plan[key] for key in ("headline", "fast", "linker"))
        ours, rival, voters = self._found(best), self._rival(), self.plan["voters"]
        pairs = {f"{best} against the rival": (ours, rival)} if rival else {}
        if self.study.corpus.lexicon:
            without = self._found(self.plan["texts_only"])
            pairs[f"{best} with and without the mentions that have no text"] = (ours, without)
        for members in (voters, [best, *voters[1:]]) if {*voters} <= {*self.systems()} else ():
            vote = unite_documents(list(map(self._found, members)), len(members) // 2 + 1)
            pairs[f"a vote of {', '.join(members)} against {best}"] = (vote, ours)
        tables = [leaderboard.paired(self.gold, pairs)]
        if self.study.corpus.has_codes:
            coded = self.study.link([linker], best)[linker].documents(self.gold)
            has_codes = rival and any(m.codes for document in rival for m in document.mentions)
            other = self.study.link([linker], fast)[linker].documents(self.gold)
            pairs = {f"{best}+{linker} against the rival, with codes": (coded, rival or [])}
            pairs = pairs if has_codes else {}
            pairs[f"{fast}+{linker} against {best}+{linker}, with codes"] = (other, coded)
            tables.append(leaderboard.paired(self.gold, pairs, codes=True))
        for name, study in self.studies.items():
            pair = (self._found(fast, study), self._found(best, study))
            named = {f"{fast} against {best}, {name}": pair}
            tables.append(leaderboard.paired(study.corpus.evaluation, named))
        return pd.concat(table for table in tables if len(table))

    @cached_property
    def slice(self) -> Study:
        """Where the levers are measured: no evaluation text plays a part."""
        return self.study.sliced()

    @property
    def slice_scope(self) -> str:
        corpus = self.slice.corpus
        return self.study.marked(
            f"{self.study.corpus.name}, within the training split: {len(corpus.evaluation):,} "
            f"texts are scored, and {len(corpus.training):,} are left to learn from."
        )

    @cached_property
    def levers(self) -> pd.DataFrame:
        """What each lever adds. A part that changes nothing for this corpus is left out."""
        single, plan = self.plan["single"], self.plan
        pairs = {name: (single, f"{single}--{part}") for name, part in plan["kept"].items()}
        pairs |= {name: (f"{single}--{part}", single) for name, part in plan["left_out"].items()}
        pairs["several networks"] = (plan["headline"], single)
        pairs |= {f"({own})": (own, single) for own in self.seeded(single)[1:]}
        if not self.study.corpus.lexicon:
            pairs = {name: own for name, own in pairs.items() if name not in plan["of_lexicon"]}
        self.slice.tag([system for pair in pairs.values() for system in pair])
        found = {
            name: (self._found(first, self.slice), self._found(second, self.slice))
            for name, (first, second) in pairs.items()
        }
        table = leaderboard.paired(self.slice.corpus.evaluation, found)
        return table.rename(columns={"comparison": "lever", "first": "with", "second": "without"})

    @cached_property
    def learning_curve(self) -> pd.DataFrame:
        """Without the mentions that have no text, which would not shrink with the texts."""
        rows = []
        for percent in self.plan["percents"]:
            study = self.slice if percent == 100 else self.study.sliced(percent)
            for system in (self.plan["single"], "dictionary"):
                own = f"{system}{'--texts-only' * bool(study.corpus.lexicon)}"
                tally = score_entities(study.corpus.evaluation, self._found(own, study))
                rows.append((system, len(study.corpus.training), interval(tally)))
        return estimates(rows, "tagger", "training texts")

    def _by_corpus(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        pairs = zip(self.studies, tables, strict=True)
        return pd.concat(table.assign(corpus=name) for name, table in pairs)

    @property
    def calibration(self) -> pd.DataFrame:
        results = (own[self.plan["headline"]] for own in self._results.values())
        return self._by_corpus(list(map(leaderboard.reliability, results)))

    @property
    def thresholds(self) -> pd.DataFrame:
        tables = [
            leaderboard.thresholds(study.corpus.evaluation, self._results[n][self.plan["headline"]])
            for n, study in self.studies.items()
        ]
        return self._by_corpus(tables).set_index(["corpus", "min_confidence"]).round(3)

    @property
    def scope(self) -> str:
        return " ".join(study.scope for study in self.studies.values())

    def answer(self) -> list[str]:
        best, fast, lines = self.plan["headline"], self.plan["fast"], []
        for name, own in self.standings.groupby("corpus", sort=False):
            other = own[~own["system"].str.match(rf"({best}|{fast})\b")].iloc[0]["system"]
            lines.append(
                f"On {name}, {best} has a strict F1 of {pick(own, system=best)} and {fast} of "
                f"{pick(own, system=fast)}. The best other system, {other}, has "
                f"{pick(own, system=other)}."
            )
        for row in self.contests.to_dict("records"):
            if "rival" in row["comparison"]:
                gap = Interval(*(row[column] for column in _ESTIMATE))
                lines.append(f"{row['comparison']}: {signed(gap)}, which {taggers.verdict(gap)}.")
        sure = self.levers[self.levers["low"] > 0].sort_values("value", ascending=False)["lever"]
        gains = "; ".join(f"{n}, {signed(g)}" for n in sure if (g := pick(self.levers, lever=n)))
        lines.append(
            f"On the training slice, the levers whose gain is beyond chance in the choice of "
            f"documents are: {gains or 'none'}. Each was trained once."
        )
        return lines
