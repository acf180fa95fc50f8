"""Words in tweets: KU_ED's steps of tokenisation, and the words inside hashtags and handles."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Literal

import numpy as np
import regex
from tokenizers.models import Unigram

from spanlab.text.words import Spans, fold_word, matches, word_spans, words

Splitting = Literal["default", "spaces", "punctuation", "signs", "hashtags"]

LETTERS = r"[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]{0,99}"
_OTHER = r"[^\s\p{C}\p{M}]\p{M}{0,99}"
_STEPS = {
    "spaces": regex.compile(r"[^\s\p{C}]{1,100}"),
    "punctuation": regex.compile(rf"[#@]?{LETTERS}|{_OTHER}"),
    "signs": regex.compile(rf"{LETTERS}|{_OTHER}"),
}
HASHTAG = regex.compile(rf"[#@]{LETTERS}")
"""A hashtag or a handle."""
_LINK = regex.compile(r"https?://\S+")
_EMOJI = regex.compile(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]")
# Before a capital that follows a small letter or opens a word, and between letters and digits.
_SEAM = regex.compile(
    r"(?<=\p{Ll}\p{M}*)(?=\p{Lu})|(?<=\p{Lu}{2})(?=\p{Lu}\p{Ll}{2})"
    r"|(?<=\p{L}\p{M}*)(?=\p{N})|(?<=\p{N})(?=\p{L})"
)
_ONE_LETTER = "aeouy"
_MIN_COUNT_OF_SHORT = 5


def without_emoji(text: str) -> str:
    """An `@` for each code point of an emoji, so that no offset moves.

    >>> without_emoji("gripe🤒👍🏽")
    'gripe@@@'
    """
    return str(_EMOJI.sub("@", text))


def cut_at(spans: Spans, offsets: Iterable[int]) -> Spans:
    """Cut in two every span that has one of the offsets strictly inside it."""
    cuts = np.unique(np.fromiter(offsets, np.int64))
    before = np.searchsorted(spans[:, 0], cuts) - 1
    inner = cuts[before >= 0][cuts[before >= 0] < spans[before[before >= 0], 1]]
    return np.stack([np.sort(np.append(side, inner)) for side in spans.T], axis=1)


def count_words(texts: Iterable[str]) -> dict[str, int]:
    """How often each word stands outside a hashtag, handle or link, without case or accents."""
    plain = (HASHTAG.sub(" ", _LINK.sub(" ", text)) for text in texts)
    counts = Counter(fold_word(word) for text in plain for word in words(text) if word.isalpha())
    # Stray initials and syllables would let any string pass for a row of words.
    return {
        word: count
        for word, count in sorted(counts.items())
        if len(word) > 3 or (count >= _MIN_COUNT_OF_SHORT and (word[1:] or word in _ONE_LETTER))
    }


class WordSplitter:
    """Gives a text's words by one of the steps, from the text alone.

    `spaces` splits at white space; `punctuation` also at every mark but `_` and a leading `#` or
    `@`; `signs` at those two as well. `hashtags` takes spanlab's `default` words and cuts those in
    a hashtag or handle, where the case changes and into the likeliest row of `counts`' words.

    >>> text = "#DiaDelCáncerdemama @asoc_diabetes"
    >>> splitter = WordSplitter("hashtags", {"cancer": 9, "de": 50, "mama": 4})
    >>> [text[start:end] for start, end in splitter(text)]
    ['#', 'Dia', 'Del', 'Cáncer', 'de', 'mama', '@', 'asoc', '_', 'diabetes']
    """

    def __init__(self, splitting: Splitting, counts: Mapping[str, int]) -> None:
        self.splitting, self.counts = splitting, counts
        total = sum(counts.values()) + 1
        scores = [(word, math.log(count / total)) for word, count in counts.items()]
        self._model = Unigram([("<unk>", -math.log(total)), *scores], 0, False)

    def __call__(self, text: str) -> Spans:
        if self.splitting in _STEPS:
            return matches(_STEPS[self.splitting], text)
        if self.splitting == "default":
            return word_spans(text)
        found = HASHTAG.finditer(text)
        return cut_at(word_spans(text), (m.start() + c for m in found for c in self.cuts(m[0])))

    def cuts(self, hashtag: str) -> list[int]:
        seams = [seam.start() for seam in _SEAM.finditer(hashtag)]
        for start, end in cut_at(word_spans(hashtag), seams).tolist():
            places = [at for at in range(start, end) for _ in fold_word(hashtag[at])]
            parts = [part.value for part in self._model.tokenize(fold_word(hashtag[start:end]))]
            ends = np.cumsum([0, *map(len, parts)]).tolist()
            # Only around a longer word, or an unknown name would be cut at each `a` and `de`.
            for part, bounds in zip(parts, pairwise(ends), strict=True):
                if len(part) > 3 and part in self.counts:
                    seams += [places[at] for at in bounds if at < len(places)]
        return seams
