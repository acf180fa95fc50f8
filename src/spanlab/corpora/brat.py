"""brat standoff: a `.txt` and an `.ann` file for each document."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any
from unicodedata import normalize

from spanlab import store
from spanlab.corpora.checks import Claim, Errata, checked
from spanlab.corpora.files import find, read_file, read_text
from spanlab.corpora.found import Found
from spanlab.documents import Document, Mention, parse_codes
from spanlab.errors import SpanlabError

STANDOFF = "brat"
"""Among a document's details, its relations, events, attributes and normalisations."""

_SPAN = re.compile(r"(T\w+)\s+(\S+) +(\d+ +\d+(?: *; *\d+ +\d+)*)(?:\s(.*))?")
_NOTE = re.compile(r"#\w*\s+AnnotatorNotes (T\w+)\s+(.*)")
_REFERENCE = re.compile(r"N\w+\s+\S+ (T\w+) [^\s:]+:(\S+).*")
_OWN_REFERENCE = re.compile(r"N\w+\tReference T\w+ Code:\S+\t?$")
_LINE = re.compile(r"[^\r\n]+")
_OTHER = re.compile(r"[REAMN#*]\w*\s")
# A note is a code when each part is one word with a digit, such as `8000/6` or `562|1280|H`.
_CODE = re.compile(r"(?:(?:[\w./:-]*\d[\w./:-]*|H|_NOCODE_)(?:[|+]|$))+")


def read_claims(path: Path) -> list[Claim]:
    """An `.ann` file's entities with their notes and codes."""
    return _parse(path)[0]


def _parse(path: Path) -> tuple[list[Claim], list[str]]:
    """Also gives every line that is not an entity."""
    others = []
    claims: dict[str, Claim] = {}
    notes: dict[str, str] = {}
    codes: dict[str, str] = {}
    for number, raw in enumerate(re.split(r"\r\n?|\n", read_file(path)), 1):
        line = raw.strip()
        if match := _SPAN.fullmatch(line):
            mark, label, offsets, quoted = match.groups()
            parts = sorted((int(s), int(e)) for s, e in map(str.split, offsets.split(";")))
            if mark in claims or any(start >= end for start, end in parts):
                cause = "is used twice" if mark in claims else "does not start before it ends"
                raise SpanlabError(f"{path}, line {number}: {mark} {cause}. Correct it.")
            fragments = tuple(parts) if len(parts) > 1 else ()
            mention = Mention(
                parts[0][0], parts[-1][1], normalize("NFC", label), fragments=fragments
            )
            claims[mark] = Claim(path.stem, mention, quoted, path, number, mark)
            continue
        others += [raw.strip(" ")] if line else []
        if match := _NOTE.fullmatch(line):
            if _CODE.fullmatch(match[2]):
                codes[match[1]] = f"{codes.get(match[1], '')}|{match[2]}"
            else:
                notes[match[1]] = match[2]
        elif match := _REFERENCE.fullmatch(line):
            codes[match[1]] = f"{codes.get(match[1], '')}|{match[2]}"
        elif line and not _OTHER.match(line):
            raise SpanlabError(
                f"{path}, line {number}: not a brat annotation. "
                "An entity reads 'T1<tab>LABEL start end<tab>text'."
            )
    return [
        claim._replace(
            mention=claim.mention._replace(
                codes=parse_codes(codes.get(mark, "")), notes=notes.get(mark, "")
            )
        )
        for mark, claim in claims.items()
    ], others


def read_brat(folder: Path, errata: Errata) -> list[Document]:
    """The annotated documents below a folder. A text without an `.ann` file is not labelled."""
    return [found.document for found in find_brat(folder, errata).values()]


def find_brat(folder: Path, errata: Errata) -> dict[Path, Found]:
    """By `.ann` file. Lines that a mention cannot hold are kept whole among the details."""
    texts, finds = {path.with_suffix(""): path for path in find(folder, ".txt")}, {}
    for path in find(folder, ".ann"):
        if path.with_suffix("") not in texts:
            raise SpanlabError(f"{path} has no {path.stem}.txt beside it. Add the text.")
        claims, others = _parse(path)
        document = checked(path.stem, read_text(texts[path.with_suffix("")]), claims, errata)
        document = document.with_mentions(_rejoined(m, document.text) for m in document.mentions)
        details = {}
        if not all(_NOTE.fullmatch(own) or _OWN_REFERENCE.match(own) for own in others):
            own = {"marks": [claim.mark for claim in claims], "lines": others}
            details[STANDOFF] = own | {"mentions": store.fingerprint(document.mentions)}
        finds[path] = Found(document, details, str(path))
    return finds


def _rejoined(mention: Mention, text: str) -> Mention:
    """brat needs a fragment for each line of a mention, though the mention has no gap."""
    if not mention.fragments:
        return mention
    parts = [mention.fragments[0]]
    for start, end in mention.fragments[1:]:
        if re.fullmatch(r"[\r\n]+", text[parts[-1][1] : start]):
            start = parts.pop()[0]
        parts.append((start, end))
    return mention._replace(fragments=tuple(parts) if len(parts) > 1 else ())


def write_brat(path: Path, document: Document, details: Mapping[str, Any]) -> None:
    """The `.ann` file. Kept lines cite marks, so they serve only while the mentions are as read."""
    kept, mentions = details.get(STANDOFF), document.mentions
    if not isinstance(kept, dict) or kept.get("mentions") != store.fingerprint(mentions):
        marks = [f"T{number}" for number in range(1, len(mentions) + 1)]
        kept = {"marks": marks, "lines": list(_notes_and_codes(mentions))}
    lines = []
    for mark, mention in zip(kept["marks"], mentions, strict=True):
        whole = mention.fragments or [mention[:2]]
        parts = [m.span() for s, e in whole for m in _LINE.finditer(document.text, s, e)] or whole
        offsets = ";".join(f"{start} {end}" for start, end in parts)
        quoted = " ".join(document.text[start:end].strip("\r\n") for start, end in parts)
        lines.append(f"{mark}\t{'_'.join(mention.label.split())} {offsets}\t{quoted}")
    path.write_bytes("".join(f"{line}\n" for line in [*lines, *kept["lines"]]).encode())


def _notes_and_codes(mentions: Sequence[Mention]) -> Iterator[str]:
    """Codes go in the note, as CANTEMIST has them, where they would be read back from there."""
    references = count(1)
    for number, mention in enumerate(mentions, 1):
        codes = "|".join(mention.codes)
        is_in_note = not mention.notes.strip() and _CODE.fullmatch(codes)
        if note := codes if is_in_note else " ".join(mention.notes.split()):
            yield f"#{number}\tAnnotatorNotes T{number}\t{note}"
        for code in () if is_in_note else mention.codes:
            yield f"N{next(references)}\tReference T{number} Code:{'_'.join(code.split())}\t"
