"""The codes that a mention may have, from each way of searching for it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex

from spanlab.documents import Codes, parse_codes, without_mark
from spanlab.linking.memory import Memory
from spanlab.linking.readings import initials, listed
from spanlab.terminology.names import Hits, NameIndex, Query
from spanlab.terminology.spelling import keys, tokens
from spanlab.terminology.strings import Array, best
from spanlab.text.words import fold

_MAX_WORDS, _NAMES, _BASES = 16, 60, 12
_KIN = 5
MAX_CHARACTERS = 500
_CAPITALS = regex.compile(r"\p{Lu}{3,4}")
_SURE = 0.75
"""The least score of a reading of a list's item."""


class Match(NamedTuple):
    """A base's best name in one source."""

    score: float = 0.0
    of_query: float = 0.0
    of_name: float = 0.0
    name: str = ""
    words: Sequence[float] = ()


class Reading:
    """One text, searched for in the training mentions and in the terminology."""

    def __init__(self, text: str, memory: Memory) -> None:
        self.text, self.form, self.memory = text, fold(text), memory
        words = keys(text)[:_MAX_WORDS]
        known = np.array([memory.word(word) for word in words]).reshape(-1, 3)
        weights, self.leans, self.likeness = known.T
        self.query = Query(words, weights, initials(text[:MAX_CHARACTERS])[:_MAX_WORDS])
        self.is_searchable = bool(words) and len(text) <= MAX_CHARACTERS

    @cached_property
    def _hits(self) -> Hits:
        capitals = {word.lower() for word in _CAPITALS.findall(self.text)}
        words = tokens(self.text)[:_MAX_WORDS]
        also = [self.memory.anagrams(word) if word in capitals else {} for word in words]
        return self.memory.index.search(self.query, also)

    @cached_property
    def genus(self) -> list[int]:
        """The lineage of the taxon that the first word names, if there is more to the mention."""
        terminology, words = self.memory.terminology, tokens(self.text)
        if not terminology or len(words) < 2 or len(words[0]) < 4:
            return []
        rows = [terminology.row(code) for code in terminology.lookup(words[0])]
        known = max(
            rows, key=lambda row: self.memory.familiar[terminology.parents[row]], default=-1
        )
        return terminology.upwards(known)[:_KIN]

    def kinship(self, rows: Array) -> Array:
        """From 1 for the taxa in that genus down to 0. A renamed species is seldom moved far."""
        found, terminology = np.zeros(len(rows)), self.memory.terminology
        for _ in range(_KIN + 1) if terminology else ():
            for level, ancestor in enumerate(self.genus):
                found = np.maximum(found, (rows == ancestor) * (1 - level / (_KIN + 1)))
            rows = np.where(rows < 0, -1, terminology.parents[rows] if terminology else -1)
        return found

    @cached_property
    def remembered(self) -> tuple[dict[Codes, Match], dict[Codes, Match]]:
        """Among the training mentions without `H`, and among those with it."""
        return self._remembered(False), self._remembered(True)

    def _remembered(self, is_narrower: bool) -> dict[Codes, Match]:
        hits, memory = self._hits, self.memory
        scores = hits.scores * (memory.is_narrower[hits.rows] == is_narrower)
        top = best(scores, _NAMES)
        top = top[scores[top] > 0]
        return _matches(memory.index, hits, top, [memory.bases[row] for row in hits.rows[top]])

    @cached_property
    def named(self) -> dict[Codes, Match]:
        memory, terminology = self.memory, self.memory.terminology
        if not terminology:
            return {}
        glosses = [memory.glosses.get(word, {}) for word in self.query.words]
        words = self.query.words
        if 2 <= len(words) <= 3 and not len(terminology.index.same_words(self.text)):
            glosses[1] = terminology.index.beside(*words[:2]) | glosses[1]
        hits = terminology.index.search(self.query, glosses)
        rows = terminology.index.values[hits.rows]
        # Of thousands of like names, those near the corpus's taxa, and the well studied, go first.
        near = memory.familiar[rows] + memory.familiar[terminology.parents[rows]]
        prior = 0.05 * (near > 0) + 0.005 * np.log1p(terminology.descendants[rows])
        if self.genus:
            prior += (
                0.35 * self.kinship(rows) * (hits.matches[:, 1] > 0.8) * (hits.matches[:, 0] < 1)
            )
        top = best(hits.scores + prior, _NAMES // 3)
        codes = [memory.spellings.get(row) or terminology.codes[row] for row in rows[top].tolist()]
        return _matches(terminology.index, hits, top, [(code,) for code in codes])

    @cached_property
    def spelt(self) -> dict[Codes, list[float]]:
        """The cosines of each base's mentions among those nearest by trigrams."""
        found: dict[Codes, list[float]] = {}
        for row, cosine in zip(*self.memory.trigrams.nearest(self.form, 20), strict=True):
            found.setdefault(self.memory.bases[row], []).append(float(cosine))
        return found

    @cached_property
    def guess(self) -> tuple[float, Codes]:
        """The likeliest codes by plain scores."""
        if codes := self.memory.forms.get(self.form):
            return 1.0, codes
        if not self.is_searchable:
            return 0.0, ()
        sources = zip((1, 1, 0.97), (*self.remembered, self.named), strict=True)
        found = [(trust * m.score, base) for trust, own in sources for base, m in own.items()]
        return max(found, key=lambda pair: pair[0], default=(0.0, ()))

    @cached_property
    def renamed(self) -> dict[Codes, Match]:
        """With its longest known part put as the terminology has it: `meningococo B`, say."""
        words, terminology = tokens(self.text)[:_MAX_WORDS], self.memory.terminology
        for size in range(len(words) - 1, 0, -1) if terminology else ():
            for start in range(len(words) - size + 1):
                codes = self.memory.forms.get(" ".join(words[start : start + size]), ())
                is_telling = self.query.weights[start : start + size].max() > 0.4
                if terminology and is_telling and len(codes) == 1:
                    name = terminology.describe(codes) or self.memory.names[codes]
                    text = " ".join([*words[:start], name, *words[start + size :]])
                    return Reading(text, self.memory).named
        return {}

    @cached_property
    def united(self) -> dict[Codes, float]:
        """The codes of a list's items together, with the score of the least sure."""
        guesses = [
            max((Reading(text, self.memory).guess for text in item), key=lambda pair: pair[0])
            for item in listed(self.text)
        ]
        sure = [(score, codes) for score, codes in guesses if score >= _SURE]
        base = without_mark(parse_codes("|".join(code for _, own in sure for code in own)))
        is_list = len({codes for _, codes in sure}) > 1
        return {base: min(sure)[0] * len(sure) / len(guesses)} if is_list else {}


def _matches(index: NameIndex, hits: Hits, top: Array, bases: list[Codes]) -> dict[Codes, Match]:
    found: dict[Codes, Match] = {}
    for at, base in zip(top.tolist(), bases, strict=True):
        if base not in found and len(found) < _BASES:
            shares = (float(own[at]) for own in (hits.scores, hits.of_query, hits.of_name))
            score, of_query, of_name = shares
            name = fold(index.names[hits.rows[at]])
            found[base] = Match(score, of_query, of_name, name, hits.matches[at].tolist())
    return found
