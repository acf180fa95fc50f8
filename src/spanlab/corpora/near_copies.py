"""Keeping near-copies of evaluation documents out of training text."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from spanlab.documents import Corpus

SEQUENCE_WORDS = 8
_WORD = re.compile(r"\w+")
_BLOCK = 500


def find_near_copies(texts: Sequence[str], evaluation: Sequence[str]) -> NDArray[np.bool_]:
    """Mark each text that holds half the 8-word sequences of some evaluation text.

    Case and punctuation are ignored. A text of fewer words is one sequence.
    """
    copies = np.zeros(len(texts), bool)
    numbers: dict[str, int] = defaultdict(count(1).__next__)
    held = [_sequences(text, numbers) for text in evaluation]
    if not any(map(len, held)):
        return copies
    known = np.unique(np.concatenate(held))
    needed = np.array([len(sequences) / 2 for sequences in held])
    columns = _incidence(held, known).T.tocsr()
    for start in range(0, len(texts), _BLOCK):
        block = [_sequences(text, numbers) for text in texts[start : start + _BLOCK]]
        shared = (_incidence(block, known) @ columns).tocoo()
        copies[start + shared.row[shared.data >= needed[shared.col]]] = True
    return copies


def _sequences(text: str, numbers: dict[str, int]) -> NDArray[np.uint64]:
    """The distinct 64-bit hashes of a text's word sequences."""
    words = np.array([numbers[word] for word in _WORD.findall(text.lower())], np.uint64)
    width = min(SEQUENCE_WORDS, len(words))
    hashes = np.zeros(len(words) - width + 1 if width else 0, np.uint64)
    for shift in range(width):
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + words[shift : shift + len(hashes)]
    hashes.sort()
    return np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))


def _incidence(rows: list[NDArray[np.uint64]], known: NDArray[np.uint64]) -> sparse.csr_array:
    """A matrix of which text holds which of the known sequences."""
    hashes = np.concatenate(rows)
    row = np.repeat(np.arange(len(rows)), [len(sequences) for sequences in rows])
    column = np.searchsorted(known, hashes) % len(known)
    hit = known[column] == hashes
    cells = (np.ones(hit.sum(), np.int32), (row[hit], column[hit]))
    return sparse.csr_array(cells, shape=(len(rows), len(known)))


def without_near_copies(corpus: Corpus) -> Corpus:
    """Drop the training documents that nearly copy an evaluation document, and name them."""
    training = corpus.training
    marks = find_near_copies([d.text for d in training], [d.text for d in corpus.evaluation])
    copies = [document for document, mark in zip(training, marks, strict=True) if mark]
    dropped = set(map(id, copies))  # document ids may repeat across splits
    splits = {name: [d for d in ds if id(d) not in dropped] for name, ds in corpus.splits.items()}
    return replace(
        corpus, splits=splits, near_copies=[*corpus.near_copies, *(d.id for d in copies)]
    )
