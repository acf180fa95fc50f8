"""Other ways to read a mention: in full, as its document has it, or as a list of several."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter

import regex

from spanlab.linking.base import Occurrence
from spanlab.terminology.spelling import keys, tokens

_INITIAL = regex.compile(r"(?<![\p{L}\p{N}])(\p{Lu}\p{Ll}?(?=\.)|^\p{L})[.\s]+(\p{L}{3,})")
_BINOMIAL = regex.compile(r"\b(\p{Lu}\p{L}{3,})(?=\s+(\p{L}{3,}))")
_ACRONYM = regex.compile(r"\p{Lu}\p{L}{0,4}\p{Lu}")
_DOTTED = regex.compile(r"\b(?:\p{Lu}\.){2,}\p{Lu}\b\.?")
_BRACKET = regex.compile(r"\s*\(\s*")
_LINK = regex.compile(
    r"(?:\s*[,;/+]\s*|\s+(?:y|e|o|u|ni|and|or)\s+)+|(?<=\d|\b\p{Lu})-(?=[\d\p{Lu}]\b)"
)
_LAST_WORD = regex.compile(r"(?:\p{L}+|\p{N}+)$")
_MAX_ITEMS = 8


def undotted(text: str) -> str:
    """
    >>> undotted("V.I.H.1 y E. coli")
    'VIH 1 y E. coli'
    """
    return str(_DOTTED.sub(lambda match: match[0].replace(".", "") + " ", text).strip())


def initials(text: str) -> list[str]:
    """For each of a mention's `tokens`, its first letter if it shortens a genus, or else nothing.

    >>> initials("cepas de S. aureus"), initials("hepatitis B crónica")
    (['', '', 's', ''], ['', '', ''])
    """
    found = [""] * len(own := tokens(text))
    for match in _INITIAL.finditer(text):
        if (place := len(tokens(text[: match.start()]))) < len(own):
            found[place] = own[place][0]
    return found


def listed(text: str) -> list[tuple[str, ...]]:
    """The items of a list, each with the words that it may share with the first.

    >>> listed("hepatitis B y C")
    [('hepatitis B',), ('hepatitis C', 'C')]
    """
    first, *others = [item.strip("() ") for item in _LINK.split(text)]
    if not others or len(others) >= _MAX_ITEMS or not all([first, *others]):
        return []
    head = _LAST_WORD.sub("", first).strip() or first
    return [(first,), *((f"{head} {item}", item) for item in others)]


class Neighbours:
    """What the other mentions of one document, and its text if there is one, say about each."""

    def __init__(self, mentions: Sequence[Occurrence]) -> None:
        self._mentions, self._source = mentions, mentions[0].source
        self.texts = list(dict.fromkeys(mention.text for mention in mentions))

    @cached_property
    def words(self) -> dict[str, int]:
        """In how many of the distinct mentions each key is."""
        counts: dict[str, int] = defaultdict(int)
        for own in {frozenset(keys(text)) for text in self.texts}:
            for word in own:
                counts[word] += 1
        return dict(counts)

    @cached_property
    def _genera(self) -> dict[str, dict[str, list[int]]]:
        """By the key of each word, the capitalised words that it follows, and where."""
        found = [
            (self._place(mention, place), match)
            for place, mention in enumerate(self._mentions)
            for match in _BINOMIAL.finditer(mention.text)
        ]
        found += [
            (m.start(), m) for m in _BINOMIAL.finditer(self._source.text if self._source else "")
        ]
        genera: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for start, match in sorted(found, key=itemgetter(0)):
            genera[_epithet(match)][match[1]].append(start)
        return genera

    def _place(self, mention: Occurrence, place: int) -> int:
        return self._source.mentions[mention.place].start if self._source else place

    def in_full(self, place: int) -> str:
        """The mention with each initial spelt out, as it last was before, or else first after."""
        mention = self._mentions[place]
        at = self._place(mention, place)

        def spelt(match: "regex.Match[str]") -> str:
            fitting = [
                (start > at, abs(start - at), genus)
                for genus, starts in self._genera.get(_epithet(match), {}).items()
                if genus.lower().startswith(match[1].lower())
                for start in [starts[max(0, bisect(starts, at) - 1)]]
            ]
            return f"{min(fitting)[2]} {match[2]}" if fitting else str(match[0])

        return str(_INITIAL.sub(spelt, undotted(mention.text)))

    def meaning(self, text: str) -> str:
        """The mention that an acronym follows in brackets, or whose initials it has; or nothing."""
        if not _ACRONYM.fullmatch(text):
            return ""
        return self._bracketed.get(text) or self._by_initials.get(_sorted(text.lower()), "")

    @cached_property
    def _bracketed(self) -> dict[str, str]:
        if not (source := self._source):
            return {}
        after = {
            match.end(): source.text_of(mention)
            for mention in source.mentions
            if (match := _BRACKET.match(source.text, mention.end))
        }
        return {source.text_of(m): after[m.start] for m in source.mentions if m.start in after}

    @cached_property
    def _by_initials(self) -> dict[str, str]:
        """In any order, as Spanish and English acronyms of one thing differ in it."""
        return {
            _sorted("".join(word[0] for word in tokens(text) if len(word) not in (2, 3))): text
            for text in self.texts[::-1]
        }


def _epithet(match: "regex.Match[str]") -> str:
    return " ".join(keys(match[2]))


def _sorted(letters: str) -> str:
    return "".join(sorted(letters))
