"""How finely a tokenizer cuts words and mentions. Light enough for the command line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tabulate import tabulate
from tokenizers import Tokenizer

from spanlab.corpora.loading import read_corpus
from spanlab.documents import Document
from spanlab.progress import progress
from spanlab.scoring.tally import Floats, divide
from spanlab.text.subwords import cut, load_tokenizer, unknown_id
from spanlab.text.tags import mention_spans
from spanlab.text.words import Spans, alphanumeric, overlapping

MEASURES = (
    "pieces_per_word",
    "pieces_per_word_in_mentions",
    "pieces_per_word_outside_mentions",
    "pieces_per_mention",
    "share_of_words_split",
    "share_of_pieces_unknown",
    "share_of_words_split_in_mentions",
    "share_of_words_split_outside_mentions",
    "share_of_pieces_unknown_in_mentions",
    "share_of_pieces_unknown_outside_mentions",
    "share_of_boundaries_inside_a_piece",
)


def count_pieces(documents: Sequence[Document], tokenizer: Tokenizer) -> Floats:
    """For each document and each of `MEASURES`, the top and bottom of its ratio."""
    return count_by_label(documents, tokenizer, [None])[:, 0]


def count_by_label(
    documents: Sequence[Document], tokenizer: Tokenizer, labels: Sequence[str | None]
) -> Floats:
    """The same for each label, as if its mentions were the only ones. None stands for all.

    Words here are runs of letters and digits: punctuation would only dilute the measures.
    """
    counts, unknown = (
        np.zeros((len(documents), len(labels), len(MEASURES), 2)),
        unknown_id(tokenizer),
    )
    for row, document in enumerate(progress(documents, "Cutting words", unit="text")):
        pieces = cut(tokenizer, document.text)
        real, is_unknown = alphanumeric(document.text, pieces.words), pieces.ids == unknown
        sizes, present = np.diff(pieces.of_words())[real, 0], {m.label for m in document.mentions}
        for column, label in enumerate(labels):
            if label is None or label in present:
                mentions = mention_spans([m for m in document.mentions if label in (None, m.label)])
                inside, within = (
                    _touched(pieces.words, mentions)[real],
                    _touched(pieces.spans, mentions),
                )
                # A piece that overlaps a span of no length runs across that offset.
                bounds = np.repeat(mentions.reshape(-1, 1), 2, axis=1)
                samples = (
                    *(sizes, sizes[inside], sizes[~inside]),
                    np.diff(overlapping(pieces.spans, mentions)),
                    *(sizes > 1, is_unknown, sizes[inside] > 1, sizes[~inside] > 1),
                    *(is_unknown[within], is_unknown[~within]),
                    np.diff(overlapping(pieces.spans, bounds)) > 0,
                )
                counts[row, column] = [(sample.sum(), len(sample)) for sample in samples]
    return counts


def _touched(tokens: Spans, mentions: Spans) -> NDArray[np.bool_]:
    found = np.zeros(len(tokens), bool)
    for first, last in overlapping(tokens, mentions).tolist():
        found[first:last] = True
    return found


def measure_pieces(documents: Sequence[Document], tokenizer: Tokenizer) -> dict[str, float]:
    top, bottom = count_pieces(documents, tokenizer).sum(axis=0).T
    return dict(zip(MEASURES, divide(top, bottom).tolist(), strict=True))


def compare_tokenizers(source: str, names: Sequence[str]) -> list[dict[str, Any]]:
    """The measures on a corpus's evaluation split, or on all of a corpus that has none."""
    documents = read_corpus(source).scored
    tokenizers = {name: load_tokenizer(name) for name in names}
    return [{"tokenizer": n, **measure_pieces(documents, own)} for n, own in tokenizers.items()]


def format_measures(rows: Sequence[dict[str, Any]]) -> str:
    headers = ["tokenizer", "per word", "in mentions", "outside", "per mention", "split", "unknown"]
    cells = [[*list(row.values())[: len(headers)], row[MEASURES[-1]]] for row in rows]
    return str(tabulate(cells, [*headers, "bounds in a piece"], floatfmt=".3f"))
