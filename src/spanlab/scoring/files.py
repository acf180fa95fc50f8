"""Scoring a file of predictions against a gold table or corpus."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from spanlab.corpora import brat, tables
from spanlab.corpora.checks import Errata, checked
from spanlab.corpora.files import find, read_file
from spanlab.corpora.loading import read_corpus
from spanlab.documents import Annotations, Document, annotations
from spanlab.errors import SpanlabError
from spanlab.scoring.entities import require_shared_documents, score_entities
from spanlab.scoring.impact import score_impact
from spanlab.scoring.intervals import compare, interval
from spanlab.scoring.tally import Scores, Tally
from spanlab.scoring.tokens import score_tokens
from spanlab.text.tags import OUTSIDE


def score_files(
    gold: str | Path,
    predicted: Path,
    task: str = "ner",
    *,
    versus: Path | None = None,
    valid_codes: Path | None = None,
) -> dict[str, Any]:
    """Every score that the inputs allow, with the task's official one at the top level.

    `gold` is a table, or a corpus by name or path, whose evaluation split counts if it has one.
    """
    valid = set(read_file(valid_codes).split()) if valid_codes else None
    if valid is not None and task == "ner":
        raise SpanlabError("A list of valid codes has no effect on mentions. Add --task norm.")
    documents = None if _is_table(gold) else _documents(gold)
    score = _impact if task == "impact" else _mentions
    tally, details = score(gold, documents, predicted, task, valid)
    report = _summary(tally) | {"f1_interval": list(interval(tally)[1:])} | details
    if versus:
        difference, p_value = compare(tally, score(gold, documents, versus, task, valid)[0])
        bounds = list(difference[1:])
        report["versus"] = {"f1_difference": difference.value, "interval": bounds, "p": p_value}
    return report


def format_scores(report: dict[str, Any]) -> str:
    """A report of `score_files` as a table for the terminal."""
    from tabulate import tabulate

    def rows(name: str, scores: dict[str, Any]) -> Iterator[list[Any]]:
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
            table += rows(
                key.replace("_", " ").replace(" o", " O" if "words" in key else " o"), value
            )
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
    return "\n".join(lines)


def _is_table(source: str | Path) -> bool:
    path = Path(source)
    is_file = path.exists() and not path.is_dir() and path.suffix.lower() != ".zip"
    return is_file or path.name.lower().endswith(tables.SUFFIXES)


def _documents(source: str | Path) -> list[Document]:
    corpus = read_corpus(source)
    return corpus.evaluation or corpus.training


def _summary(tally: Tally) -> dict[str, Any]:
    return {
        **tally.scores()._asdict(),
        "macro": tally.scores("macro")._asdict(),
        "labels": {label: scores._asdict() for label, scores in tally.per_label().items()},
    }


def _impact(
    gold: str | Path,
    documents: list[Document] | None,
    predicted: Path,
    task: str,
    valid: Collection[str] | None,
) -> tuple[Tally, dict[str, Any]]:
    if documents is None:
        ours = tables.read_impact(Path(gold))
    elif not (ours := {d.id: d.impact for d in documents if d.impact is not None}):
        raise SpanlabError(f"{gold} has no impact labels. Give a subtask 3 table as the gold.")
    theirs = tables.read_impact(predicted)
    with_codes = score_impact(ours, theirs, codes=True, valid_codes=valid)
    return score_impact(ours, theirs, valid_codes=valid), {"with_codes": _summary(with_codes)}


def _mentions(
    gold: str | Path,
    documents: list[Document] | None,
    predicted: Path,
    task: str,
    valid: Collection[str] | None,
) -> tuple[Tally, dict[str, Any]]:
    ours = tables.read_mentions(Path(gold)) if documents is None else annotations(documents)
    theirs = _predictions(predicted, documents)
    require_shared_documents(ours, theirs)
    _require_shared_labels(ours, theirs, predicted)
    details: dict[str, Any] = {"ignored_documents": len(theirs.keys() - ours.keys())}
    if task == "norm":
        for source, side in ((gold, ours), (predicted, theirs)):
            if any(side.values()) and not any(m.codes for ms in side.values() for m in ms):
                raise SpanlabError(f"{source} has no codes. Add an NCBITax or code column.")
        return score_entities(ours, theirs, codes=True, valid_codes=valid), details
    details["overlap"] = _summary(score_entities(ours, theirs, "overlap"))
    pairs = score_entities(ours, theirs, "socialdisner-overlap")
    details["socialdisner_overlap"] = pairs.scores()._asdict()
    if documents is not None:
        words = score_tokens(documents, theirs)
        details["words_with_o"] = _summary(words)
        details["words_without_o"] = _summary(words.without(OUTSIDE))
    return score_entities(ours, theirs), details


def _predictions(path: Path, documents: list[Document] | None) -> Annotations:
    """Where the gold has its texts, predictions are checked against them like any mention."""
    if path.is_dir() and not any(path.glob("*.ann")):
        raise SpanlabError(f"{path} is a folder without .ann files. Give the table inside it.")
    if path.is_dir():
        claims = {p.stem: brat.read_claims(p) for p in find(path, ".ann")}
    else:
        claims = tables.by_document(tables.read_claims(path))
    texts = {document.id: document.text for document in documents or ()}
    return {
        name: checked(name, texts[name], own, Errata()).mentions
        if name in texts
        else [claim.mention for claim in own]
        for name, own in claims.items()
    }


def _require_shared_labels(gold: Annotations, predicted: Annotations, path: Path) -> None:
    ours, theirs = ({m.label for ms in side.values() for m in ms} for side in (gold, predicted))
    spelling = {label.casefold(): label for label in ours}
    for label in sorted(theirs - ours):
        if label.casefold() in spelling:
            raise SpanlabError(
                f"{path} has the label {label!r} where the gold has "
                f"{spelling[label.casefold()]!r}. Spell the labels alike."
            )
