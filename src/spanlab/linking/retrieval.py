"""Our linker: candidates from the training mentions and a terminology, and then a ranking."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from spanlab import store
from spanlab.documents import NARROWER, Codes, without_mark
from spanlab.linking.base import Link, Occurrence, only_codes
from spanlab.linking.candidates import Reading
from spanlab.linking.features import Evidence, Setting
from spanlab.linking.lookup import Votes, commonest, votes_of
from spanlab.linking.memory import Memory
from spanlab.linking.named import NamedLinker
from spanlab.linking.ranker import Case, Ranker
from spanlab.linking.readings import Neighbours
from spanlab.progress import progress
from spanlab.terminology.strings import best
from spanlab.text.words import fold

_FOLDS, _MAX_CASES = 10, 6000
_FORMS_OF_A_FIXED_LABEL = 3
_OVERRULE = 0.8
"""How sure the document's reading of an initial must be, to overrule training's."""


def by_document(mentions: Sequence[Occurrence]) -> list[list[int]]:
    """The indices of each document's mentions. One that names no document stands alone."""
    groups = defaultdict(list)
    for index, mention in enumerate(mentions):
        is_alone = not (mention.source or mention.document)
        groups[id(mention.source), index if is_alone else mention.document].append(index)
    return list(groups.values())


@dataclass(kw_only=True)
class RetrievalLinker(NamedLinker):
    """A mention seen in training keeps its codes. docs/linking.md describes the rest.

    The ranker learns from the mentions that are new to the other nine tenths of the training
    documents, so its probabilities are those of unseen mentions.
    """

    name = "retrieval"

    min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.15
    runners_up: NonNegativeInt = 4
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None:
        self._open(examples)
        self._votes = votes_of(examples)
        self._fixed = {
            label: codes
            for label, codes in only_codes(examples).items()
            if not self.names or len(self._votes[label]) >= _FORMS_OF_A_FIXED_LABEL
        }
        groups = [[examples[index] for index in own] for own in by_document(examples)]
        random.Random(self.seed).shuffle(groups)
        cases: list[Case] = []
        seen: list[bool] = []
        for part in progress(range(_FOLDS), "Training retrieval", unit="fold"):
            others = [e for n, own in enumerate(groups) if n % _FOLDS != part for e in own]
            memories = self._memories(votes_of(others))
            for own in groups[part::_FOLDS]:
                has_room = len(cases) < _MAX_CASES * (part + 1) // _FOLDS
                cases += _cases(own, memories) if has_room else ()
                known = ((e, memories[e.label].forms) for e in own if e.label in memories)
                seen += [forms[f] == e.codes for e, forms in known if (f := fold(e.text)) in forms]
        self._agreement = (sum(seen) + 1) / (len(seen) + 2)
        self._ranker = Ranker.fitted(cases, self.seed)
        self._prepare()

    def _memories(self, votes: Votes) -> dict[str, Memory]:
        forms = commonest({label: own for label, own in votes.items() if label not in self._fixed})
        return {label: Memory(own, self.names) for label, own in forms.items()}

    def _prepare(self) -> None:
        self._memory = self._memories(self._votes)
        self._reading = lru_cache(maxsize=1 << 12)(lambda t, label: Reading(t, self._memory[label]))
        self._seen = lru_cache(maxsize=1 << 16)(self._recall)

    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]:
        links = [Link()] * len(mentions)
        for indices in progress(by_document(mentions), "Linking", unit="text"):
            own = [mentions[index] for index in indices]
            neighbours = Neighbours(own)
            settings = {label: Setting(neighbours, m) for label, m in self._memory.items()}
            done: dict[tuple[str, str, str], Link] = {}
            for place, (index, (text, label, *_)) in enumerate(zip(indices, own, strict=True)):
                if label in settings:
                    if (asked := (text, neighbours.in_full(place), label)) not in done:
                        done[asked] = self._decided(self._options(*asked, settings[label]))
                    links[index] = done[asked]
                elif label in self._fixed:
                    links[index] = self._decided(self._seen("", label))
        return links

    def _options(self, text: str, in_full: str, label: str, setting: Setting) -> Sequence[Link]:
        as_written = self._seen(text, label)
        if as_written and in_full == text:
            return as_written
        read = self._seen(in_full, label) or self._ranked(self._reading(in_full, label), setting)
        if not (read and as_written):
            return read or as_written
        differs = without_mark(read[0].codes) != without_mark(as_written[0].codes)
        return read if differs and (read[0].confidence or 0) >= _OVERRULE else as_written

    def _recall(self, text: str, label: str) -> Sequence[Link]:
        """The codes that the same words had in training, or the only ones of a fixed label."""
        if codes := self._fixed.get(label):
            count = len(self._votes[label])
            return [self._named(codes, label, (count + 1) / (count + 2))]
        votes = self._votes[label].get(fold(text), Counter())
        ordered, total = sorted(sorted(votes), key=lambda own: -votes[own]), votes.total() + 1
        # One more vote, shared out as often as the training documents agree with each other.
        return [
            self._named(codes, label, (votes[codes] + self._agreement * (rank == 0)) / total)
            for rank, codes in enumerate(ordered)
        ]

    def _ranked(self, reading: Reading, setting: Setting) -> list[Link]:
        if not reading.is_searchable or not (evidence := Evidence(reading, setting)).bases:
            return []
        right, narrower = self._ranker.probabilities(evidence.table())
        narrower = narrower * reading.memory.is_narrower.any()
        joint = np.concatenate([right * (1 - narrower), right * narrower])
        options = [*evidence.bases, *((*base, NARROWER) for base in evidence.bases)]
        top = [at for at in best(joint, self.runners_up + 1).tolist() if joint[at] > 0]
        return [self._described(options[at], reading.memory, float(joint[at])) for at in top]

    def _named(self, codes: Codes, label: str, confidence: float) -> Link:
        return self._described(codes, self._memory.get(label), confidence)

    def _described(self, codes: Codes, memory: Memory | None, confidence: float) -> Link:
        """A code that no terminology names goes by a typical training mention."""
        names = (
            (self.names and self.names.describe((code,))) or (memory and memory.names.get((code,)))
            for code in without_mark(codes)
        )
        whole = memory.names.get(without_mark(codes), "") if memory else ""
        named = [name for name in names if name]
        is_complete = len(named) == len(without_mark(codes))
        return Link(codes, " | ".join(named) if is_complete else whole, confidence)

    def _decided(self, options: Sequence[Link]) -> Link:
        if options and (options[0].confidence or 0) >= self.min_confidence:
            return options[0]._replace(runners_up=tuple(options[1 : self.runners_up + 1]))
        return Link(runners_up=tuple(options[: self.runners_up]))

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        votes = {
            label: {form: list(counts.items()) for form, counts in own.items()}
            for label, own in self._votes.items()
        }
        content = {"votes": votes, "fixed": self._fixed, "agreement": self._agreement}
        store.write_json(folder / "mentions.json", content, indent=None)
        np.savez(folder / "ranker.npz", allow_pickle=False, **self._ranker.arrays)

    def _read(self, folder: Path) -> None:
        super()._read(folder)
        content = store.read_json(folder / "mentions.json")
        self._votes = {
            label: {form: Counter({tuple(c): n for c, n in pairs}) for form, pairs in own.items()}
            for label, own in content["votes"].items()
        }
        self._fixed = {label: tuple(codes) for label, codes in content["fixed"].items()}
        self._agreement = content["agreement"]
        with np.load(folder / "ranker.npz") as arrays:
            self._ranker = Ranker(dict(arrays))
        self._prepare()


def _cases(mentions: Sequence[Occurrence], memories: Mapping[str, Memory]) -> Iterator[Case]:
    """One for each distinct mention of a held-out document that the memory has not seen."""
    neighbours = Neighbours(mentions)
    settings = {label: Setting(neighbours, memory) for label, memory in memories.items()}
    unseen = {
        (neighbours.in_full(place), mention.label): mention.codes
        for place, mention in enumerate(mentions)
        if mention.label in memories and fold(mention.text) not in memories[mention.label].forms
    }
    for (text, label), codes in unseen.items():
        reading = Reading(text, memories[label])
        if reading.is_searchable and (evidence := Evidence(reading, settings[label])).bases:
            base = without_mark(codes)
            right = evidence.bases.index(base) if base in evidence.bases else -1
            yield Case(evidence.table(), right, NARROWER in codes)
