"""Cuts inside words, learned from training mentions that begin or end there."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import regex

from spanlab import store
from spanlab.components import saved_files
from spanlab.documents import Document
from spanlab.text.tags import mention_spans
from spanlab.text.tweets import LETTERS, WordSplitter, count_words
from spanlab.text.words import Spans, fold_word, word_spans, words

_FILE = "words.json"
USUAL_SHARE = 0.02
"""Of the mentions. Above it, a boundary inside a word is the language's way, and not a slip."""

_REMEMBERED = 2**17
_HASHTAG = regex.compile(rf"[#@](?<![\w.]@){LETTERS}")  # or a handle, but not an e-mail address
_ANY_WORD = regex.compile(LETTERS)


@dataclass
class InnerCuts:
    """Cuts hashtags and handles or, `everywhere`, any word. It reads only the text to be cut.

    A word is cut where training mentions cut it (`known`), and as `WordSplitter` would by `counts`.

    >>> InnerCuts({"diabetes": 1}).of("la prediabetes #diabetestipo2")
    [24, 28]
    """

    counts: dict[str, int]
    known: dict[str, list[int]] = field(default_factory=dict)
    everywhere: bool = False

    @classmethod
    def learned(cls, documents: Sequence[Document]) -> Self | None:
        """None unless some mention lies inside a hashtag, or many lie inside other words."""
        cut = [own for document in documents for own in cut_words(document)]
        plain = sum(not is_tagged for *_, is_tagged in cut)
        everywhere = plain > USUAL_SHARE * sum(len(document.mentions) for document in documents)
        known, counts = defaultdict(set), Counter[str]()
        for word, place, is_tagged in cut:
            if is_tagged or everywhere:
                known[word.lower()].add(place)
        if not known:
            return None
        quoted = (d.text_of(m) for d in documents for m in d.mentions)
        counts.update(fold_word(word) for text in quoted for word in words(text) if len(word) > 1)
        places = {word: sorted(known[word]) for word in sorted(known)}
        whole = count_words(document.text for document in documents)
        usual = {word: count for word, count in whole.items() if word not in known}
        return cls(dict(sorted(({**counts} | usual).items())), places, everywhere)

    @cached_property
    def _splitter(self) -> WordSplitter:
        return WordSplitter("hashtags", self.counts)

    def of(self, text: str) -> list[int]:
        """The offsets at which the text's words are cut, in order."""
        found = (_ANY_WORD if self.everywhere else _HASHTAG).finditer(text)
        return [match.start() + place for match in found for place in self._places(match[0])]

    @cached_property
    def _met(self) -> dict[str, list[int]]:
        return {}

    def _places(self, run: str) -> list[int]:
        if len(self._met) > _REMEMBERED:
            self._met.clear()
        if run not in self._met:
            self._met[run] = self._found(run)
        return self._met[run]

    def _found(self, run: str) -> list[int]:
        guessed = set(self._splitter.cuts(run))
        return [
            start + place
            for start, end in word_spans(run).tolist()
            for place in range(1, end - start)
            if start + place in guessed or place in self.known.get(run[start:end].lower(), ())
        ]

    def save(self, folder: Path) -> None:
        store.write_json(folder / _FILE, asdict(self), indent=None)

    @classmethod
    def saved_in(cls, folder: Path) -> Self | None:
        """Those of a saved tagger, if it has any."""
        return cls(**store.read_json(folder / _FILE)) if _FILE in saved_files(folder) else None


def cut_words(document: Document) -> Iterator[tuple[str, int, bool]]:
    """For each boundary inside a word: the word, the place in it, and if it is in a hashtag."""
    text, bounds = document.text, mention_spans(document.mentions).ravel()
    spans: Spans = word_spans(text) if len(bounds) else bounds.reshape(0, 2)
    if not len(spans):
        return
    around = spans[(spans[:, 0].searchsorted(bounds) - 1).clip(0)].tolist()
    tagged = {at for match in _HASHTAG.finditer(text) for at in range(*match.span())}
    for bound, (start, end) in zip(bounds.tolist(), around, strict=True):
        if start < bound < end:
            yield text[start:end], bound - start, bound in tagged
