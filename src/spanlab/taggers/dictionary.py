"""The baseline: look for the training mentions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Annotated

import ahocorasick
from pydantic import Field

from spanlab import store
from spanlab.documents import Document, Entry, Mention, entries
from spanlab.taggers.base import Tagger
from spanlab.text.words import fold, fold_word, word_spans, words


@dataclass(kw_only=True)
class DictionaryTagger(Tagger):
    """Tags the longest training mention at each place, on whole words, ignoring case and accents.

    An entry's reliability, which is also its confidence, is the smoothed share of its matches in
    the training texts that are gold mentions. Entries under `min_reliability` are dropped.
    """

    name = "dictionary"
    min_reliability: Annotated[float, Field(ge=0, le=1)] = 0.5
    use_lexicon: bool = True

    @property
    def uses_lexicon(self) -> bool:
        return self.use_lexicon

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        labels: dict[str, Counter[str]] = defaultdict(Counter)
        for entry in (*entries(documents), *(lexicon if self.use_lexicon else ())):
            labels[fold(entry.text)][entry.label] += 1
        labels.pop("", None)
        known = {key: max(sorted(votes), key=votes.__getitem__) for key, votes in labels.items()}
        # Dropping an entry uncovers shorter ones inside it, which must then be judged there too.
        while True:
            self._index({key: (label, 0.0) for key, label in known.items()})
            matches: Counter[str] = Counter()
            right: Counter[str] = Counter()
            for document in documents:
                gold = {mention[:3] for mention in document.mentions}
                for key, mention in self._matches(document.text):
                    matches[key] += 1
                    right[key] += mention[:3] in gold
            reliability = {key: (right[key] + 1) / (matches[key] + 2) for key in known}
            if all(share >= self.min_reliability for share in reliability.values()):
                break
            known = {
                k: label for k, label in known.items() if reliability[k] >= self.min_reliability
            }
        self._index({key: (label, reliability[key]) for key, label in known.items()})

    def _index(self, kept: dict[str, tuple[str, float]]) -> None:
        self.entries = kept
        self._automaton = ahocorasick.Automaton()
        for key in kept:
            self._automaton.add_word(f" {key} ", key)
        self._automaton.make_automaton()

    def _matches(self, text: str) -> Iterator[tuple[str, Mention]]:
        if not self.entries:
            return
        folded, spans = list(map(fold_word, words(text))), word_spans(text)
        # Words are numbered by the place of the space before them in the searched string.
        places = accumulate((len(word) + 1 for word in folded), initial=0)
        number = {place: index for index, place in enumerate(places)}
        found = self._automaton.iter(f" {' '.join(folded)} ")
        free = 0
        for first, negative_last, key in sorted(
            (number[end - len(key) - 1], -number[end], key) for end, key in found
        ):
            if first >= free:
                free = -negative_last
                label, confidence = self.entries[key]
                start, end = int(spans[first, 0]), int(spans[free - 1, 1])
                yield key, Mention(start, end, label, confidence=confidence)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        return [d.with_mentions(mention for _, mention in self._matches(d.text)) for d in documents]

    def _write(self, folder: Path) -> None:
        store.write_json(folder / "entries.json", self.entries)

    def _read(self, folder: Path) -> None:
        self._index({k: tuple(v) for k, v in store.read_json(folder / "entries.json").items()})
