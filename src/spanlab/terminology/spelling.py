"""Words as keys that a Latin name shares with its Spanish forms, plurals and common slips."""

import re
from functools import lru_cache

from spanlab.text.words import fold_word

_TOKEN = re.compile(r"[^\W\d_]{2,}|(?:\d|[^\W\d_](?![^\W\d_]))+")
_SHORT = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "spp": "sp"}
_SOUNDS = {"ph": "f", "qu": "c", "k": "c", "y": "i", "h": "", "ae": "e", "oe": "e", "z": "s"}
_SOUND = re.compile("|".join(_SOUNDS))
_ONSET = re.compile(r"^e(?=s[cfpt])|^p(?=[ns])")
_DOUBLE = re.compile(r"(.)\1+")
_ENDING = re.compile(r"(?<=...)(?:[aeiou]{1,2}s?|um|s)$")
_LONGEST = 40


def tokens(text: str) -> list[str]:
    """Words and numbers, without case or accents.

    >>> tokens("VHS1, gripe A (H1N1)")
    ['vhs', '1', 'gripe', 'a', 'h1n1']
    """
    if "(in: " in text:  # NCBI's way to tell namesakes apart
        text = text.partition("(in: ")[0]
    return _TOKEN.findall(text.lower() if text.isascii() else fold_word(text))


@lru_cache(maxsize=1 << 16)
def key(token: str) -> str:
    """
    >>> {key(word) for word in tokens("Staphylococcus estafilococos Stafilococo")}
    {'stafilococ'}
    """
    if len(token) < 4 or not token.isalpha():
        return _SHORT.get(token, token[:_LONGEST])
    sounded = _SOUND.sub(lambda match: _SOUNDS[match[0]], token[:_LONGEST])
    return _ENDING.sub("", _DOUBLE.sub(r"\1", _ONSET.sub("", sounded))) or token


def keys(text: str) -> list[str]:
    return list(map(key, tokens(text)))
