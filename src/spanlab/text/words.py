"""Words and sentences as spans. Gold mentions never shape them."""

import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
import regex
from numpy.typing import NDArray

Spans = NDArray[np.int64]
"""One row of (start, exclusive end) for each token, in text order."""

# A run of letters and digits, or any other visible character, each with its combining marks.
# A run is cut at 100 characters, so that no model meets a word of unbounded length. In a script
# that is written without spaces, each character is a word.
_UNSPACED = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fb\u3400-\u9fff]"
_SPACED = rf"[a-z[[\p{{L}}\p{{N}}]--{_UNSPACED}]]"  # `a-z` only settles most letters sooner
_WORD = regex.compile(
    rf"{_SPACED}[{_SPACED}\p{{M}}]{{0,99}}|[^\s\p{{C}}\p{{M}}]\p{{M}}{{0,99}}", regex.VERSION1
)
# A line break, or a stop before a capital unless it ends an initial or a title (`E.`, `Avda.`).
# Scripts without capitals have stops of their own, or a stop before any of their letters.
_SENTENCE_END = regex.compile(
    r"[\n\r\u3002\uff01\uff1f\u0964\u061f]"
    r"|[.!?](?<!\b\p{Lu}\p{Ll}{0,3}\.)(?=\s+(?![ºª])[\p{Lu}\p{Lo}¿¡])"
)
_MARKS = regex.compile(r"\p{M}+")


def word_spans(text: str) -> Spans:
    """
    >>> word_spans("E. coli🤒").tolist()
    [[0, 1], [1, 2], [3, 7], [7, 8]]
    """
    return matches(_WORD, text)


def matches(pattern: "regex.Pattern[str]", text: str) -> Spans:
    bounds = chain.from_iterable(match.span() for match in pattern.finditer(text))
    return np.fromiter(bounds, np.int64).reshape(-1, 2)


def words(text: str) -> list[str]:
    """The strings at `word_spans`."""
    return list(_WORD.findall(text))


def alphanumeric(text: str, spans: Spans) -> NDArray[np.bool_]:
    """Which of a text's `word_spans` are runs of letters and digits, not punctuation."""
    return np.array([text[start].isalnum() for start in spans[:, 0].tolist()], bool)


def sentences(text: str, spans: Spans) -> list[tuple[int, int]]:
    """Group a text's `word_spans` into sentences, as ranges of word indices."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    return list(pairwise(sorted({0, len(spans), *np.searchsorted(spans[:, 0], ends).tolist()})))


def sentence_words(text: str) -> list[list[str]]:
    strings = words(text)
    return [strings[first:last] for first, last in sentences(text, word_spans(text))]


def overlapping(spans: Spans, targets: Spans) -> Spans:
    """For each target span, the range of the tokens in `spans` that it overlaps."""
    first = np.searchsorted(spans[:, 1], targets[:, 0], side="right")
    last = np.searchsorted(spans[:, 0], targets[:, 1], side="left")
    return np.stack([first, np.maximum(first, last)], axis=1)


@lru_cache(maxsize=1 << 17)
def fold_word(word: str) -> str:
    """Drop case and accents."""
    return str(_MARKS.sub("", unicodedata.normalize("NFD", word.casefold())))


def fold(text: str) -> str:
    """The form in which mentions count as the same: no case, accents or odd spacing.

    >>> fold("Bacteria  Anaeróbica")
    'bacteria anaerobica'
    """
    return " ".join(map(fold_word, words(text)))
