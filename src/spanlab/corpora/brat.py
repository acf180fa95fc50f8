"""brat standoff: a `.txt` and an `.ann` file for each document."""

import re
from pathlib import Path
from unicodedata import normalize

from spanlab.corpora.checks import Claim, Errata, checked
from spanlab.corpora.files import by_id, find, read_file, read_text
from spanlab.documents import Document, Mention, parse_codes
from spanlab.errors import SpanlabError

_SPAN = re.compile(r"(T\w+)\s+(\S+) +(\d+ +\d+(?: *; *\d+ +\d+)*)(?:\s(.*))?")
_NOTE = re.compile(r"#\w*\s+AnnotatorNotes (T\w+)\s+(.*)")
_REFERENCE = re.compile(r"N\w+\s+\S+ (T\w+) [^\s:]+:(\S+).*")
_OTHER = re.compile(r"[REAMN#*]\w*\s")
# A note is a code when each part is one word with a digit, such as `8000/6` or `562|1280|H`.
_CODE = re.compile(r"(?:(?:[\w./:-]*\d[\w./:-]*|H|_NOCODE_)(?:[|+]|$))+")


def read_claims(path: Path) -> list[Claim]:
    """An `.ann` file's entities with their notes and codes. Relations and events are skipped."""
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
            claims[mark] = Claim(path.stem, mention, quoted, path, number)
        elif match := _NOTE.fullmatch(line):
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
    ]


def read_brat(folder: Path, errata: Errata) -> list[Document]:
    """The annotated documents below a folder. A text without an `.ann` file is not labelled."""
    texts = {path.with_suffix(""): path for path in find(folder, ".txt")}
    documents = []
    for name, path in by_id(find(folder, ".ann")).items():
        if path.with_suffix("") not in texts:
            raise SpanlabError(f"{path} has no {name}.txt beside it. Add the text.")
        text = read_text(texts[path.with_suffix("")])
        documents.append(checked(name, text, read_claims(path), errata))
    return documents
