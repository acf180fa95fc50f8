"""The evidence for each of a mention's candidates, as a row of numbers.

A saved ranker has weights for these columns, so any change to them needs a new format version.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from math import log1p

import numpy as np
from rapidfuzz import fuzz

from spanlab.documents import NARROWER, Codes, without_mark
from spanlab.linking.candidates import Match, Reading
from spanlab.linking.memory import Memory
from spanlab.linking.readings import Neighbours, listed
from spanlab.terminology.spelling import keys
from spanlab.terminology.strings import Array
from spanlab.text.words import fold

_NEAR_LEVELS, _SURE_LIST = 3, 0.9


@lru_cache(maxsize=1 << 14)
def _symbols(text: str) -> frozenset[str]:
    """The letters and numbers that tell types apart, as in `hepatitis B` and `VIH 2`."""
    return frozenset(w for w in keys(text) if not w.isalpha() or (len(w) == 1 and w not in "yo"))


class Setting:
    """The codes that training knows for one document's mentions, and the parents of those."""

    def __init__(self, neighbours: Neighbours, memory: Memory) -> None:
        self.neighbours, self._memory = neighbours, memory

    @cached_property
    def bases(self) -> set[Codes]:
        return {without_mark(self._memory.forms.get(fold(t), ())) for t in self.neighbours.texts}

    @cached_property
    def rows(self) -> set[int]:
        codes = {code for base in self.bases for code in base}
        return {row for code in codes for row in self._memory.lineage((code,))[:2]}


class Evidence:
    """`bases` are the candidates, and `table` has a row for each."""

    def __init__(self, reading: Reading, setting: Setting) -> None:
        self._reading, self._setting, self._memory = reading, setting, reading.memory
        self._sources = (*reading.remembered, reading.named, reading.renamed)
        self._tops = [max((m.score for m in own.values()), default=0) for own in self._sources]
        self._top_spelt = max((own[0] for own in reading.spelt.values()), default=0)
        meaning = setting.neighbours.meaning(reading.text)
        self._meant_codes: Codes
        score, self._meant_codes = Reading(meaning, self._memory).guess if meaning else (0, ())
        self._meant = {without_mark(self._meant_codes): score} if self._meant_codes else {}
        every = (*self._sources, reading.spelt, reading.united, self._meant)
        self.bases = list(dict.fromkeys(base for source in every for base in source))
        if self._siblings >= _SURE_LIST:  # then no part of it is the answer
            (whole,) = reading.united
            self.bases = [base for base in self.bases if not set(base) < set(whole)]
        self._scores = {base: self._plain_score(base) for base in self.bases}
        self._lineages = {base: self._memory.lineage(base) for base in self.bases}

    def _plain_score(self, base: Codes) -> float:
        return max(
            *(source[base].score if base in source else 0 for source in self._sources[:3]),
            0.9 * self._reading.spelt.get(base, [0])[0],
            1.05 * self._reading.united.get(base, 0),
            self._meant.get(base, 0),
        )

    @cached_property
    def _siblings(self) -> float:
        """The score of a list whose taxa are close relatives, as those of most true lists are."""
        for base, score in self._reading.united.items():
            near = [set(self._memory.lineage((code,))[1 : _NEAR_LEVELS + 1]) for code in base]
            return score * bool(set.intersection(*near))
        return 0

    def table(self) -> Array:
        """The first column is a plain score of likeness, which ranks before anything is learned."""
        top, shared = max(self._scores.values(), default=0), list(self._of_mention())
        rows = [
            [score, top - score, *self._of_names(base), *self._of_code(base), *shared]
            for base, score in self._scores.items()
        ]
        return np.array(rows, np.float32)

    def _of_mention(self) -> Iterator[float]:
        reading, query = self._reading, self._reading.query
        yield from (*self._tops, self._top_spelt, max(reading.united.values(), default=0))
        yield from (log1p(len(query.words)), log1p(len(reading.form)))
        yield from (reading.text[:1].isupper(), reading.text.isupper(), any(query.initials))
        yield from (reading.leans.max(), reading.likeness.min(), query.words[-1] == "sp")
        yield from map(bool, (listed(reading.text), reading.genus, _symbols(reading.text)))

    def _of_names(self, base: Codes) -> Iterator[float]:
        """How the candidate's best name in each source fits the mention."""
        reading, query = self._reading, self._reading.query
        matches = [source.get(base, Match()) for source in self._sources]
        ours = _symbols(reading.text) - set(query.initials)
        for match, top in zip(matches, self._tops, strict=True):
            theirs = _symbols(match.name) if match.name else ours
            yield from (match.score, match.of_query, match.of_name, match.score >= top > 0)
            yield from (fuzz.ratio(reading.form, match.name) / 100, match.of_name > 0.99)
            yield from (bool(ours - theirs), bool(theirs - ours))
        cosines = reading.spelt.get(base, [0])
        yield from (cosines[0], self._top_spelt - cosines[0], log1p(sum(c**3 for c in cosines)))
        yield from (reading.united.get(base, 0), self._meant.get(base, 0))
        yield any(set(base) < set(own) for own in reading.united)
        yield from (self._siblings, self._siblings * (base in reading.united))
        yield base in self._meant and NARROWER in self._meant_codes
        # The words that no name without `H` accounts for are those that may make it narrower.
        plain, _, named, _ = matches
        covered = [match.words for match in (plain, named) if match.words]
        left = 1 - np.max(covered, axis=0) if covered else np.ones(len(query.words))
        weighed, kinship = left * query.weights, self._kinships[base]
        yield from ((left * reading.leans).max(), weighed.max(), weighed.sum(), left[0], left[-1])
        yield from (kinship, kinship * left[0] * (1 - left[1:2].sum()))
        first = next(iter(keys(named.name or plain.name)), "")
        yield self._setting.neighbours.words.get(first, 0) > (first in query.words)

    def _of_code(self, base: Codes) -> Iterator[float]:
        """How familiar the candidate is: in training, in the terminology, and in this document."""
        memory, lineage, terminology = self._memory, self._lineages[base], self._memory.terminology
        row, parent, _ = near = [*lineage, -1, -1, -1][:3]
        yield from (len(base) > 1, log1p(memory.counts[base]))
        yield (memory.narrower_counts[base] + 0.1) / (memory.counts[base] + 1)
        familiar = memory.familiar[near].tolist()
        yield from (*map(log1p, familiar), familiar[1] > 0, familiar[2] > 0)
        if terminology and lineage:  # a taxon known for longer has a shorter number
            sizes = (terminology.descendants[row], terminology.name_counts[row])
            yield from (False, *map(log1p, sizes), len(base[0]))
        else:
            yield from (True, 0, 0, 0)
        by_row, below = self._relatives
        yield max((by_row.get(own, 0) for own in lineage[1 : _NEAR_LEVELS + 1]), default=0)
        yield below.get(row, 0)
        yield from (base in self._setting.bases, bool({row, parent} & self._setting.rows))

    @cached_property
    def _kinships(self) -> dict[Codes, float]:
        rows = np.array([[*own, -1][0] for own in self._lineages.values()], int)
        return dict(zip(self.bases, self._reading.kinship(rows).tolist(), strict=True))

    @cached_property
    def _relatives(self) -> tuple[dict[int, float], dict[int, float]]:
        """By row, the plain score of the candidate there, and of the best one a little below."""
        by_row, below = {}, dict[int, float]()
        for base, lineage in self._lineages.items():
            by_row.update(dict.fromkeys(lineage[:1], self._scores[base]))
            for row in lineage[1 : _NEAR_LEVELS + 1]:
                below[row] = max(below.get(row, 0), self._scores[base])
        return by_row, below
