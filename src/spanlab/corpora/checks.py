"""Checking each mention that a file claims against the text."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanlab.documents import Document, Mention
from spanlab.errors import SpanlabError
from spanlab.text.words import word_spans

_HABITS = {
    "CRLF as one character": re.compile("\r\n"),
    "an emoji as two (UTF-16)": re.compile("[\U00010000-\U0010ffff]"),
    "no byte-order mark": re.compile("^\ufeff"),
}


class Claim(NamedTuple):
    """A mention as a file states it. `quoted` is its text there, if the file gives one."""

    document: str
    mention: Mention
    quoted: str | None
    path: Path
    line: int
    mark: str | None = None
    is_nosocomial: bool = False


@dataclass
class Errata:
    """Which wrong mentions to drop rather than refuse, and a report of those dropped."""

    excused: Callable[[Claim], bool] = lambda claim: False
    dropped: list[str] = field(default_factory=list)


def disagreeing(text: str, claims: Sequence[Claim]) -> list[Claim]:
    document = Document("", text)
    return [claim for claim in claims if not _agrees(document, claim.mention, claim.quoted)]


def in_code_points(text: str, claims: Sequence[Claim]) -> Sequence[Claim]:
    """The claims with their offsets converted, if their quotes show another way of counting."""
    if disagreeing(text, claims) and any(claim.quoted for claim in claims):
        return next(
            (own for _, own in _recounted(text, claims) if not disagreeing(text, own)), claims
        )
    return claims


def checked(name: str, text: str, claims: Sequence[Claim], errata: Errata) -> Document:
    """Build a document, refusing any mention that disagrees with its text."""
    document = Document(name, text)
    if not any(claim.quoted for claim in claims):
        _require_plain_counting(name, text, claims)
    if wrong := disagreeing(text, claims):
        claims = in_code_points(text, claims)
        wrong = disagreeing(text, claims)
    for claim in wrong:
        start, end = claim.mention[:2]
        if not errata.excused(claim):
            found = repr(document.text_of(claim.mention)[:80])
            cause = f"is {found}, not {(claim.quoted or '')[:80]!r}"
            if end > len(text):
                cause = f"runs past the text's {len(text)} characters"
            if habits := [habit for habit, signs in _HABITS.items() if signs.search(text, 0, end)]:
                cause += f"; nor does counting {' or '.join(habits)} fit every mention"
            raise SpanlabError(
                f"{claim.path}, line {claim.line}: in {name}, the span {start} to {end} {cause}. "
                "Correct or delete the mention; offsets count characters from 0, end excluded."
            )
        errata.dropped.append(f"{name}, {start} to {end}")
    return document.with_mentions(claim.mention for claim in claims if claim not in wrong)


def _require_plain_counting(name: str, text: str, claims: Sequence[Claim]) -> None:
    """Without quotes, the only sign of another way of counting is that it alone gives words."""
    if not any(signs.search(text) for signs in _HABITS.values()):
        return
    starts, ends = map(set, word_spans(text).T.tolist())

    def askew(own: Sequence[Claim]) -> Iterator[Claim]:
        return (c for c in own if c.mention.start not in starts or c.mention.end not in ends)

    # Part of one word, as in a hashtag, is a likely mention however the tool counted.
    parts = ((claim, text[claim.mention.start : claim.mention.end]) for claim in askew(claims))
    for claim in islice((c for c, part in parts if not part.isalnum() and not part.isspace()), 1):
        for habits, own in _recounted(text, claims):
            if not any(askew(own)):
                raise SpanlabError(
                    f"{claim.path}, line {claim.line}: in {name}, the span {claim.mention.start} "
                    f"to {claim.mention.end} is not whole words, but would be if its tool counted "
                    f"{' and '.join(habits)}. Give each mention's text, which settles it, or count "
                    "code points."
                )


def _agrees(document: Document, mention: Mention, quoted: str | None) -> bool:
    if mention.end > len(document.text):
        return False
    found = document.text_of(mention)
    return quoted is None or found == quoted or _as_in_a_cell(found) == _as_in_a_cell(quoted)


def _as_in_a_cell(text: str) -> str:
    """Tables cannot be trusted with line breaks, outer spaces, quotes or a byte-order mark."""
    return " ".join(re.sub('["\ufeff]', "", unicodedata.normalize("NFC", text)).split())


def _recounted(text: str, claims: Sequence[Claim]) -> Iterator[tuple[list[str], list[Claim]]]:
    """The claims as they would be if their tool counted CRLF, emoji or a BOM differently."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    before_feed = (points == 13) & np.append(points[1:] == 10, False)
    for habits in product((0, 1), repeat=3):
        no_return, utf16, no_mark = habits
        widths = 1 + utf16 * (points > 0xFFFF) - no_return * before_feed
        widths[:1] -= no_mark * (points[:1] == 0xFEFF)
        counted = np.concatenate([[0], np.cumsum(widths)])
        converted = []
        for claim in claims:
            old = np.array(claim.mention.fragments or [claim.mention[:2]])
            starts = (np.searchsorted(counted, old[:, 0], "right") - 1).tolist()
            ends = np.searchsorted(counted, old[:, 1], "left").tolist()
            parts = tuple(zip(starts, ends, strict=True)) if claim.mention.fragments else ()
            mention = claim.mention._replace(start=starts[0], end=ends[-1], fragments=parts)
            converted.append(claim._replace(mention=mention))
        yield list(compress(_HABITS, habits)), converted
