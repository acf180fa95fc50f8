"""How far two annotators agree, on the texts that both labelled."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from spanlab.corpora.alignment import moved, paired
from spanlab.corpora.loading import Source, read_corpus
from spanlab.documents import Document, annotations
from spanlab.errors import SpanlabError
from spanlab.scoring.entities import score_entities
from spanlab.scoring.files import Report, require_same_spelling, summary
from spanlab.scoring.intervals import interval
from spanlab.scoring.tokens import score_tokens


def agreement(first: Source, second: Source) -> Report:
    """Strict F1 is the same whichever is the gold; precision takes the first as the gold."""
    ours, theirs = read_corpus(first).documents, read_corpus(second).documents
    pairs, named = paired(ours, theirs), {document.id for document in theirs}
    if edited := [d.id for d in ours if d.id in named and d.id not in pairs]:
        raise SpanlabError(
            f"The two have different texts for {edited[0]}, so its offsets do not compare. "
            "Give both the same text."
        )
    if not (gold := [document for document in ours if document.id in pairs]):
        raise SpanlabError("The two have no text in common. Check the paths.")
    other = [document.with_mentions(moved(pairs[document.id], document.text)) for document in gold]
    require_same_spelling(annotations(gold), annotations(other), Path(str(second)))
    strict = score_entities(gold, other)
    return summary(strict) | {
        "f1_interval": list(interval(strict)[1:]),
        "overlap": summary(score_entities(gold, other, "overlap")),
        "kappa_of_words": _kappa(gold, other),
        "same_codes": _share_with_same_codes(gold, other),
        "documents": len(gold),
        "only_in_first": len(ours) - len(gold),
        "only_in_second": len(theirs) - sum(map(len, pairs.values())),
    }


def _kappa(gold: Sequence[Document], other: Sequence[Document]) -> float | None:
    """Cohen's, over each word's label or O."""
    same, theirs, _, ours = score_tokens(gold, other).counts.sum(axis=0).T
    total = ours.sum()
    chance = (ours * theirs).sum() / total**2 if total else 1
    return float((same.sum() / total - chance) / (1 - chance)) if chance < 1 else None


def _share_with_same_codes(gold: Sequence[Document], other: Sequence[Document]) -> float | None:
    """Among the mentions that both have, and that either gave a code."""
    ours, theirs = ({(d.id, m[:3]): m.codes for d in s for m in d.mentions} for s in (gold, other))
    both = [key for key in ours.keys() & theirs.keys() if ours[key] or theirs[key]]
    return Counter(ours[key] == theirs[key] for key in both)[True] / len(both) if both else None


def format_agreement(report: Report) -> str:
    from tabulate import tabulate

    rows = [["strict F1", report["f1"], "[{:.4f}, {:.4f}]".format(*report["f1_interval"])]]
    rows += [[f"strict F1: {label}", own["f1"]] for label, own in report["labels"].items()]
    rows += [
        ["overlap F1", report["overlap"]["f1"]],
        ["Cohen's kappa over words", report["kappa_of_words"]],
        ["shared mentions with the same codes", report["same_codes"]],
    ]
    return (
        f"{tabulate([row for row in rows if row[1] is not None], floatfmt='.4f')}\n"
        f"On {report['documents']:,} shared text(s). Left out: {report['only_in_first']:,} that "
        f"only the first has, and {report['only_in_second']:,} that only the second has."
    )
