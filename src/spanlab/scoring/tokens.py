"""Token-level scores: each word or subword is classified on its own, as a label or as O."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from spanlab.documents import Annotations, Document, annotations
from spanlab.scoring.entities import as_annotations, require_shared_documents
from spanlab.scoring.tally import Tally
from spanlab.text.tags import OUTSIDE, to_tags
from spanlab.text.words import Spans, word_spans

Confusion = tuple[str, str, str, int]
"""A document, a gold label, a predicted label, and how many tokens had that pair."""


def confusions(name: str, gold_tags: Sequence[str], tags: Sequence[str]) -> list[Confusion]:
    """Count a document's pairs of labels. `B-` and `I-` of one label are the same class."""
    counts: Counter[tuple[str, str]] = Counter()
    for (ours, theirs), count in Counter(zip(gold_tags, tags, strict=True)).items():
        counts[ours[2:] or OUTSIDE, theirs[2:] or OUTSIDE] += count
    return [(name, ours, theirs, count) for (ours, theirs), count in sorted(counts.items())]


def tally_confusions(documents: Iterable[str], rows: Sequence[Confusion]) -> Tally:
    names, labels = sorted(documents), sorted({label for row in rows for label in row[1:3]})
    row_of, column_of = ({key: index for index, key in enumerate(keys)} for keys in (names, labels))
    counts = np.zeros((len(names), len(labels), 4))
    for name, ours, theirs, count in rows:
        right = count * (ours == theirs)
        counts[row_of[name], column_of[theirs], :2] += right, count
        counts[row_of[name], column_of[ours], 2:] += right, count
    return Tally(names, labels, counts)


def score_tokens(
    gold: Sequence[Document],
    predicted: Annotations | Sequence[Document],
    tokens: Mapping[str, Spans] | None = None,
) -> Tally:
    """Score the label that the mentions give each word, or each of a document's `tokens`.

    O is one of the labels; `without("O")` leaves it out.
    """
    predicted = as_annotations(predicted)
    require_shared_documents(annotations(gold), predicted)
    rows = []
    for document in gold:
        spans = word_spans(document.text) if tokens is None else tokens[document.id]
        theirs = to_tags(spans, predicted.get(document.id, ()))
        rows += confusions(document.id, to_tags(spans, document.mentions), theirs)
    return tally_confusions(annotations(gold), rows)
