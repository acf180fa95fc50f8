"""The unlabelled sentences from which a student has most to learn."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from spanlab.documents import Document, entries
from spanlab.text.batches import Array
from spanlab.text.words import sentences, word_spans, words

_SENTENCES_A_WORD, _SENTENCES_A_TEXT = 2, 20
_LONGEST = 60
_RARE = 2


def informative(
    unlabelled: Sequence[str],
    documents: Sequence[Document],
    vector: Callable[[str], Array],
    budget: int,
) -> list[Document]:
    """Sentences of about `budget` words in all, for the words that the labelled texts lack.

    Those words come first that are most like the words of mentions.
    """
    seen = Counter(word for document in documents for word in words(document.text.lower()))
    inside = Counter(word for entry in entries(documents) for word in words(entry.text.lower()))
    typical = [word for word, count in inside.items() if 2 * count > seen[word]] or list(inside)
    labelled = {document.text for document in documents}
    holders: dict[str, dict[str, int]] = defaultdict(dict)
    for text in (text for text in unlabelled if text not in labelled):
        spans, strings = word_spans(text), words(text)
        for first, last in sentences(text, spans):
            for word in map(str.lower, strings[first:last] if last - first <= _LONGEST else ()):
                if seen[word] < _RARE and word.isalpha() and len(holders[word]) < _SENTENCES_A_WORD:
                    holders[word][text[spans[first, 0] : spans[last - 1, 1]]] = last - first
    if not holders or not typical:
        return []
    known = np.array(list(map(vector, typical))).T
    likeness = {word: float((vector(word) @ known).max()) for word in holders}
    chosen: dict[str, int] = {}
    for word in sorted(holders, key=likeness.__getitem__, reverse=True):
        budget -= sum(size for line, size in holders[word].items() if line not in chosen)
        chosen |= holders[word]
        if budget <= 0:
            break
    lines = list(chosen)
    bounds = pairwise([*range(0, len(lines), _SENTENCES_A_TEXT), len(lines)])
    return [Document(f"silver-{first}", "\n".join(lines[first:last])) for first, last in bounds]
