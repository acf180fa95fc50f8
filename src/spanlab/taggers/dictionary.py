"""The baseline: look for the training mentions."""

from bisect import bisect, bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Any

import ahocorasick
from pydantic import Field

from spanlab import store
from spanlab.documents import Document, Entry, Mention, entries
from spanlab.taggers.base import Tagger
from spanlab.text.inner import InnerCuts
from spanlab.text.tweets import cut_at
from spanlab.text.words import Spans, fold, fold_word, word_spans, words


@dataclass(kw_only=True)
class DictionaryTagger(Tagger):
    """Tags the longest training mention at each place, ignoring case and accents.

    It matches whole words, and the words inside a hashtag.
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
        self._inner = InnerCuts.learned(documents)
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
        self._spaced = _automaton({f" {key} ": key for key in kept})
        self._joined = _automaton({key.replace(" ", ""): key for key in sorted(kept)})
        own_words = Counter(word for key in kept for word in key.split())
        self._cuts = self._inner or InnerCuts(dict(sorted(own_words.items())))

    def _matches(self, text: str) -> Iterator[tuple[str, Mention]]:
        if not self.entries:
            return
        spans = word_spans(text)
        found = list(_search(self._spaced, words(text), spans, " "))
        if cuts := self._cuts.of(text):  # inside a word, an entry has no spaces
            parts = cut_at(spans, cuts)
            joined = _search(self._joined, [text[s:e] for s, e in parts.tolist()], parts, "")
            found += (own for own in joined if bisect_left(cuts, own[0]) < bisect(cuts, own[1]))
        free = 0
        for start, end, key in sorted(found, key=lambda own: (own[0], -own[1])):
            if start >= free:
                free, (label, confidence) = end, self.entries[key]
                yield key, Mention(start, end, label, confidence=confidence)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        return [d.with_mentions(mention for _, mention in self._matches(d.text)) for d in documents]

    def _write(self, folder: Path) -> None:
        store.write_json(folder / "entries.json", self.entries)
        if self._inner:
            self._inner.save(folder)

    def _read(self, folder: Path) -> None:
        self._inner = InnerCuts.saved_in(folder)
        self._index({k: tuple(v) for k, v in store.read_json(folder / "entries.json").items()})


def _automaton(keys: dict[str, str]) -> Any:
    """Finds the strings, and gives each one's length and entry."""
    automaton = ahocorasick.Automaton()
    for string, key in keys.items():
        automaton.add_word(string, (len(string), key))
    automaton.make_automaton()
    return automaton


def _search(
    automaton: Any, strings: list[str], spans: Spans, space: str
) -> Iterator[tuple[int, int, str]]:
    """The start, end and entry of each match of whole words, which are joined by `space`."""
    folded = list(map(fold_word, strings))
    # Words are numbered by the place of the space before them in the searched string.
    places = accumulate((len(word) + len(space) for word in folded), initial=0)
    number = {place: index for index, place in enumerate(places)}
    for end, (size, key) in automaton.iter(space.join(["", *folded, ""])):
        first, last = number.get(end + 1 - size), number.get(end + 1 - len(space))
        if first is not None and last is not None:
            yield int(spans[first, 0]), int(spans[last - 1, 1]), key
