"""The papers' post-processing: rules from a document's predicted mentions to better ones."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Literal, get_args

import ahocorasick
import regex

from spanlab.documents import Document, Mention
from spanlab.text.tweets import HASHTAG

Rule = Literal[
    "merge",
    "brackets",
    "leading-punctuation",
    "line-breaks",
    "hyphens",
    "trailing-words",
    "non-content",
    "whole-words",
    "three-characters",
    "propagate",
    "propagate-inside",
]
"""In the order in which they apply."""

FIVE_RULES: tuple[Rule, ...] = get_args(Rule)[2:7]
"""ParTNER's Table 2."""

# Articles, prepositions and conjunctions. Only in small letters: `hepatitis A` ends in a name.
_FUNCTION_WORDS = (
    "a al ante bajo como con contra de del desde durante e el en entre hacia hasta la las lo los "
    "mediante ni o para pero por que se según sin sobre su sus tras u un una unas unos y"
)
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_IN_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]")
_REST_OF_WORD = regex.compile(r"[\p{L}\p{N}\p{M}]{0,100}")
_START_OF_WORD = regex.compile(r"(?r)[\p{L}\p{N}\p{M}]{0,100}")
_MARK = r"[\s\p{P}]"
_FUNCTION_WORD = rf"\b(?:{'|'.join(sorted(FUNCTION_WORDS))})\b"
_NO_CONTENT = regex.compile(rf"(?:{_MARK}|{_FUNCTION_WORD})*+", regex.IGNORECASE)
_SPELLINGS = {
    "line-breaks": partial(regex.compile(r"\s*[\r\n]\s*").sub, " "),
    "hyphens": partial(regex.compile(r" +(?=[-)])|(?<=[-(]) +").sub, ""),
}
_Step = Callable[[str, Sequence[Mention]], Iterator[Mention]]


def apply_rules(document: Document, rules: Collection[Rule]) -> Document:
    """The document with its mentions after the given rules, whatever order they are named in.

    The paper's `line-breaks` and `hyphens` respell a mention. Here no text is rebuilt from tokens,
    so they move no offset, and only add that spelling to what is propagated.
    """
    text, mentions = document.text, sorted(document.mentions, key=lambda m: m[:3])
    for name, step in _STEPS.items():
        if name in rules:
            mentions = list(step(text, mentions))
    if "propagate" in rules or "propagate-inside" in rules:
        spellings = [respell for name, respell in _SPELLINGS.items() if name in rules]
        mentions += _repeats(text, mentions, spellings, anywhere="propagate-inside" in rules)
    distinct = {mention[:3]: mention for mention in reversed(mentions)}
    return document.with_mentions(distinct[key] for key in sorted(distinct))


def _merge(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Join mentions at most one character apart, under the label of the first."""
    merged: list[Mention] = []
    for mention in mentions:
        if merged and mention.start <= merged[-1].end + 1:
            known = [m.confidence for m in (merged[-1], mention) if m.confidence is not None]
            end = max(mention.end, merged[-1].end)
            merged[-1] = merged[-1]._replace(end=end, confidence=min(known, default=None))
        else:
            merged.append(mention)
    return iter(merged)


def _trimmer(leading: str = "(?!)", trailing: str = "(?!)", *, keep_whole: bool = True) -> _Step:
    """With `keep_whole`, a mention that would vanish is left as it is, for `non-content`."""
    front, back = regex.compile(f"(?:{leading})*+"), regex.compile(f"(?r)(?:{trailing})*+")

    def step(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
        for mention in mentions:
            own = text[mention.start : mention.end]
            start, end = front.match(own).end(), back.match(own).start()
            if start < end:
                yield mention._replace(start=mention.start + start, end=mention.start + end)
            elif keep_whole:
                yield mention

    return step


def _with_content(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
    return (m for m in mentions if not _NO_CONTENT.fullmatch(text[m.start : m.end]))


def _whole_words(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """Widen a mention that begins or ends inside a word, unless that is a hashtag or a handle."""
    hashtags = {at for match in HASHTAG.finditer(text) for at in range(*match.span())}
    for mention in mentions:
        start, end = mention.start, mention.end
        if start not in hashtags and _IN_WORD.match(text, start):
            start = _START_OF_WORD.match(text, 0, start).start()
        if end - 1 not in hashtags and _IN_WORD.match(text, end - 1):
            end = _REST_OF_WORD.match(text, end).end()
        yield mention._replace(start=start, end=end)


def _long_enough(text: str, mentions: Sequence[Mention]) -> Iterator[Mention]:
    return (mention for mention in mentions if mention.end - mention.start >= 3)


def _repeats(
    text: str,
    mentions: Sequence[Mention],
    spellings: Sequence[Callable[[str], str]],
    *,
    anywhere: bool,
) -> list[Mention]:
    """Other occurrences of the mentions' strings: anywhere, or as whole words not yet tagged."""
    if not mentions:
        return []
    finder = ahocorasick.Automaton()
    for mention in sorted(mentions, key=lambda m: m.confidence or 0):  # the surest label stays
        form = text[mention.start : mention.end]
        finder.add_word(form, (len(form), mention))
        for respell in spellings:
            form = respell(form)
        finder.add_word(form, (len(form), mention))
    finder.make_automaton()
    found = [m._replace(start=at + 1 - size, end=at + 1) for at, (size, m) in finder.iter(text)]
    if anywhere:
        return found
    taken, repeats = sorted(m[:2] for m in mentions), []
    for repeat in sorted(found, key=lambda m: (m.start - m.end, m.start)):
        start, end = repeat[:2]
        before = bisect_left(taken, (end, 0)) - 1
        is_free = before < 0 or taken[before][1] <= start
        if is_free and not _IN_WORD.search(text[start - 1 : start] + text[end : end + 1]):
            insort(taken, (start, end))
            repeats.append(repeat)
    return repeats


_STEPS: dict[Rule, _Step] = {
    "merge": _merge,
    "brackets": _trimmer(r"[\s(,]", r"[\s),]", keep_whole=False),
    "leading-punctuation": _trimmer(leading=_MARK),
    "trailing-words": _trimmer(trailing=f"{_MARK}|{_FUNCTION_WORD}"),
    "non-content": _with_content,
    "whole-words": _whole_words,
    "three-characters": _long_enough,
}
