"""One label's training mentions, searchable, and what they say about words and taxa."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from spanlab.documents import NARROWER, Codes, without_mark
from spanlab.terminology.index import Terminology
from spanlab.terminology.names import NameIndex
from spanlab.terminology.spelling import key, keys
from spanlab.terminology.strings import Array, Trigrams

_LEAST_CODES, _LEAST_SHARE = 2, 0.15


def _typical(texts: Sequence[str], bases: Sequence[Codes]) -> dict[Codes, str]:
    """For each base, the mention whose words its other mentions share most."""
    grouped = defaultdict(list)
    for text, base in zip(texts, bases, strict=True):
        grouped[base].append(text)
    names = {}
    for base, own in grouped.items():
        counts = Counter(word for text in own for word in set(text.split()))
        scores = [sum(counts[w] - 1 - len(own) / 4 for w in set(text.split())) for text in own]
        names[base] = own[scores.index(max(scores))]
    return names


class Memory:
    """`forms` has the codes of each folded mention. A base is a set of codes without `H`."""

    def __init__(self, forms: Mapping[str, Codes], terminology: Terminology | None) -> None:
        self.forms, self.terminology = forms, terminology
        self.index = NameIndex(NameIndex.pack(list(forms), np.arange(len(forms))))
        self.texts = [self.index.names[row] for row in range(len(forms))]
        self.trigrams = Trigrams(Trigrams.pack(self.texts))
        self.bases = [without_mark(forms[text]) for text in self.texts]
        self.is_narrower = np.array([NARROWER in forms[text] for text in self.texts])
        self.counts = Counter(self.bases)
        self.narrower_counts = Counter(
            base for base, own in zip(self.bases, self.is_narrower, strict=True) if own
        )
        self.names = _typical(self.texts, self.bases)
        self.spellings: dict[int, str] = {}
        """By a terminology's row, the code as the corpus has it, which may be a retired one."""
        self.familiar = np.zeros(len(terminology or ()) + 1, np.float32)
        """For each row, how many training codes are it or lie below it. The last is for -1."""
        self.glosses: dict[str, dict[int, float]] = {}
        if terminology:
            self._place(terminology)
            self._gloss(terminology)
        self._words: dict[str, tuple[float, float, float]] = {}

    def _place(self, terminology: Terminology) -> None:
        codes = Counter(code for base in self.bases for code in base)
        for code, _ in codes.most_common():
            if (row := terminology.row(code)) >= 0 and row not in self.spellings:
                self.spellings[row] = code
                self.familiar[terminology.upwards(row)] += 1

    def _gloss(self, terminology: Terminology) -> None:
        """Learn which words of names stand for which of mentions, as `human` does for `humano`."""
        together: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        holders = defaultdict(set)
        for text, (code, *others) in zip(self.texts, self.bases, strict=True):
            if not others and code in terminology:
                ours, theirs = set(keys(text)), set(keys(terminology.name(code)))
                for word in ours:
                    holders[word].add(code)
                for word in ours - theirs if len(ours - theirs) <= 2 else ():
                    for other in theirs - ours if len(theirs - ours) <= 2 else ():
                        together[word][other].add(code)
        for word, found in together.items():
            for other, codes in found.items():
                share = len(codes) / (len(holders[word]) + 1)
                if len(codes) >= _LEAST_CODES and share >= _LEAST_SHARE:
                    row = terminology.index.vocabulary.find(other)
                    self.glosses.setdefault(word, {})[row] = 0.6 + 0.4 * share

    def lineage(self, base: Codes) -> list[int]:
        """The rows of a single code and of its ancestors, if the terminology has it."""
        names = self.terminology
        return names.upwards(names.row(base[0])) if names and len(base) == 1 else []

    def anagrams(self, word: str) -> dict[int, float]:
        """The known acronyms with the same letters, as VHC is to HCV."""
        orders = {"".join(own) for own in permutations(word)} if 3 <= len(word) <= 4 else ()
        return {row: 0.8 for own in orders if (row := self.index.vocabulary.find(key(own))) >= 0}

    def word(self, word: str) -> tuple[float, float, float]:
        """How well a key tells the code, how it leans to `H`, and how like a known word it is."""
        if word not in self._words:
            variants = self.index.variants(word)
            nearest = max(variants, key=variants.__getitem__, default=-1)
            rows: Array = self.index.holders(nearest) if variants else np.empty(0, int)
            likeness = variants.get(nearest, 0.0)
            bases = {self.bases[row] for row in rows.tolist()}
            lean = (self.is_narrower[rows].sum() + 0.15) / (len(rows) + 0.5)
            weight = max(len(bases) if likeness > 0.85 else 1, 1) ** -0.35
            self._words[word] = weight, float(lean), likeness
        return self._words[word]
