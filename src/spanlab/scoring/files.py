"""Scoring a file of predictions against a gold table or corpus."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from spanlab.corpora import folders, tables
from spanlab.corpora.catalogue import CATALOGUE
from spanlab.corpora.checks import disagreeing
from spanlab.corpora.files import read_file
from spanlab.corpora.loading import read_corpus
from spanlab.corpora.predictions import read_predictions
from spanlab.documents import Annotations, Corpus, Document, annotations
from spanlab.errors import SpanlabError, unknown
from spanlab.machine import without_collection
from spanlab.scoring.entities import Pairing, require_shared_documents, score_entities
from spanlab.scoring.impact import score_impact
from spanlab.scoring.intervals import compare, interval
from spanlab.scoring.tally import Scores, Tally
from spanlab.scoring.tokens import score_tokens
from spanlab.text.tags import OUTSIDE

Report = dict[str, Any]


@without_collection()
def score_files(
    gold: str | Path,
    predicted: Path,
    task: str = "ner",
    *,
    versus: Path | None = None,
    valid_codes: Path | None = None,
) -> Report:
    """Every score that the inputs allow, with the task's official one at the top level.

    `gold` is a table, or a corpus by name or path, whose evaluation split counts if it has one.
    """
    if valid_codes and task == "ner":
        raise SpanlabError("A list of valid codes has no effect on mentions. Add --task norm.")
    valid = set(read_file(valid_codes).split()) if valid_codes else None
    scorer = _Scorer(gold, None if _is_table(gold) else read_corpus(gold), valid)
    tasks = {"ner": scorer.ner, "norm": scorer.norm, "impact": scorer.impact}
    if task not in tasks:
        raise unknown("task", task, tasks)
    tally, details = tasks[task](predicted)
    report = summary(tally) | {"f1_interval": list(interval(tally)[1:])} | details
    if versus:
        difference, p_value = compare(tally, tasks[task](versus)[0])
        bounds = list(difference[1:])
        report["versus"] = {"f1_difference": difference.value, "interval": bounds, "p": p_value}
    return report


@dataclass(frozen=True)
class _Scorer:
    """Each task gives its official tally, and the rest of its report."""

    gold: str | Path
    corpus: Corpus | None
    valid_codes: Collection[str] | None

    @cached_property
    def documents(self) -> list[Document]:
        return self.corpus.scored if self.corpus else []

    @cached_property
    def mentions(self) -> Annotations:
        return annotations(self.documents) if self.corpus else tables.read_mentions(Path(self.gold))

    def ner(self, path: Path) -> tuple[Tally, Report]:
        predicted, details = self._read(path)
        pairing = Pairing(self.mentions, predicted)
        details["overlap"] = summary(pairing.tally("overlap"))
        details["socialdisner_overlap"] = pairing.tally("socialdisner-overlap").scores()._asdict()
        if self.corpus:
            words = score_tokens(self.documents, predicted)
            details["words_with_O"] = summary(words)
            details["words_without_O"] = summary(words.without(OUTSIDE))
        return pairing.tally(), details

    def norm(self, path: Path) -> tuple[Tally, Report]:
        predicted, details = self._read(path)
        for source, side in ((self.gold, self.mentions), (path, predicted)):
            if any(side.values()) and not any(m.codes for ms in side.values() for m in ms):
                raise SpanlabError(f"{source} has no codes. Add an NCBITax or code column.")
        options: Report = {"codes": True, "valid_codes": self.valid_codes}
        return score_entities(self.mentions, predicted, **options), details

    def impact(self, path: Path) -> tuple[Tally, Report]:
        if not self.corpus:
            gold = tables.read_impact(Path(self.gold))
        elif not (gold := {d.id: d.impact for d in self.documents if d.impact is not None}):
            raise SpanlabError(f"{self.gold} has no impact labels. Give a subtask 3 table instead.")
        predicted = tables.read_impact(path)
        answers, with_codes = (
            score_impact(gold, predicted, codes=codes, valid_codes=self.valid_codes)
            for codes in (False, True)
        )
        return answers, {"with_codes": summary(with_codes)}

    def _read(self, path: Path) -> tuple[Annotations, Report]:
        """Offsets decide, as in the official scorers; quotes that disagree are only counted."""
        is_public = self.corpus is not None and self.corpus.name in CATALOGUE
        claims = read_predictions(path, self.documents, recount=not is_public)
        require_shared_documents(self.mentions, claims)
        misquoted = sum(len(disagreeing(d.text, claims.get(d.id, []))) for d in self.documents)
        predicted = {name: [claim.mention for claim in own] for name, own in claims.items()}
        require_same_spelling(self.mentions, predicted, path)
        ignored = len(predicted.keys() - self.mentions.keys())
        return predicted, {"ignored_documents": ignored, "misquoted_mentions": misquoted}


def require_same_spelling(gold: Annotations, predicted: Annotations, path: Path) -> None:
    ours, theirs = ({m.label for ms in side.values() for m in ms} for side in (gold, predicted))
    spelling = {label.casefold(): label for label in ours}
    for label in sorted(theirs - ours):
        if label.casefold() in spelling:
            raise SpanlabError(
                f"{path} has the label {label!r} where the gold has "
                f"{spelling[label.casefold()]!r}. Spell the labels alike."
            )


def _is_table(source: str | Path) -> bool:
    path = Path(source)
    is_file = path.exists() and not path.is_dir() and path.suffix.lower() != ".zip"
    is_named = is_file or path.name.lower().endswith(tables.SUFFIXES)
    return is_named and folders.format_of(path) == folders.TABLE


def summary(tally: Tally) -> Report:
    return {
        **tally.scores()._asdict(),
        "macro": tally.scores("macro")._asdict(),
        "labels": {label: scores._asdict() for label, scores in tally.per_label().items()},
    }


def format_scores(report: Report) -> str:
    """A report of `score_files` as a table for the terminal."""
    from tabulate import tabulate

    def rows(name: str, scores: Report) -> Iterator[list[Any]]:
        yield [name, *(scores[measure] for measure in Scores._fields)]
        for key, value in scores.items():
            if key == "labels" and "words" not in name:
                for label, own in value.items():
                    yield from rows(f"{name}: {label}", own)
            elif key == "macro":
                yield from rows(f"{name}, macro", value)

    table = list(rows("official", report))
    for key, value in report.items():
        if isinstance(value, dict) and "f1" in value and key != "macro":
            table += rows(key.replace("_", " "), value)
    lines = [tabulate(table, ["", "precision", "recall", "F1"], floatfmt=".4f"), ""]
    lines.append(
        "F1, with its 95% interval: {:.4f} [{:.4f}, {:.4f}]".format(
            report["f1"], *report["f1_interval"]
        )
    )
    if versus := report.get("versus"):
        numbers = (versus["f1_difference"], *versus["interval"], versus["p"])
        lines.append(
            "Less the other system's: {:+.4f} [{:+.4f}, {:+.4f}], p = {:.4f}".format(*numbers)
        )
    if ignored := report.get("ignored_documents"):
        lines.append(f"Ignored the predictions for {ignored} document(s) that the gold lacks.")
    if misquoted := report.get("misquoted_mentions"):
        lines.append(f"{misquoted} prediction(s) disagree with the text at their offsets.")
    return "\n".join(lines)
