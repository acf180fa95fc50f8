"""How finely a tokenizer cuts words and mentions. Light enough for the command line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tabulate import tabulate
from tokenizers import Tokenizer

from spanlab.corpora.loading import read_corpus
from spanlab.documents import Document
from spanlab.progress import progress
from spanlab.scoring.tally import Floats, divide
from spanlab.text.subwords import cut, load_tokenizer, unknown_id
from spanlab.text.tags import mention_spans
from spanlab.text.words import alphanumeric, overlapping

MEASURES = (
    "pieces_per_word",
    "pieces_per_word_in_mentions",
    "pieces_per_word_outside_mentions",
    "pieces_per_mention",
    "share_of_words_split",
    "share_of_pieces_unknown",
)


def count_pieces(documents: Sequence[Document], tokenizer: Tokenizer) -> Floats:
    """For each document and each of `MEASURES`, the top and bottom of its ratio.

    Words here are runs of letters and digits: punctuation would only dilute the measures.
    """
    counts, unknown = np.zeros((len(documents), len(MEASURES), 2)), unknown_id(tokenizer)
    for row, document in enumerate(progress(documents, "Cutting words", unit="text")):
        pieces, mentions = cut(tokenizer, document.text), mention_spans(document.mentions)
        inside = np.zeros(len(pieces.words), bool)
        for first, last in overlapping(pieces.words, mentions).tolist():
            inside[first:last] = True
        real = alphanumeric(document.text, pieces.words)
        sizes, inside = np.diff(pieces.of_words())[real, 0], inside[real]
        of_mentions = np.diff(overlapping(pieces.spans, mentions))
        samples = (
            sizes,
            sizes[inside],
            sizes[~inside],
            of_mentions,
            sizes > 1,
            pieces.ids == unknown,
        )
        counts[row] = [(sample.sum(), len(sample)) for sample in samples]
    return counts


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
    return str(tabulate([list(row.values()) for row in rows], headers, floatfmt=".3f"))
