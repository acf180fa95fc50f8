"""Tables of offsets, one mention a row, and LivingNER's table of clinical impact."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from operator import lt
from pathlib import Path
from typing import Any
from unicodedata import normalize

from spanlab.corpora.checks import Claim, Errata, checked
from spanlab.corpora.files import read_text
from spanlab.corpora.sheets import read_sheet
from spanlab.documents import IMPACT_AXES, Document, Impact, Mention, parse_codes
from spanlab.errors import SpanlabError
from spanlab.machine import without_collection

SUFFIXES = (".tsv", ".csv", ".tsv.gz", ".csv.gz")
COLUMNS = {
    "document": ("filename", "tweets_id", "tweet_id", "doc_id", "document", "file", "doc", "id"),
    "start": ("off0", "start", "begin", "start_span", "start_offset", "start_char"),
    "end": ("off1", "end", "end_span", "end_offset", "end_char"),
    "label": ("label", "type", "entity_type"),
    "text": ("span", "extraction", "mention", "text"),
    "taxon": ("NCBITax",),
    "code": ("code", "codes"),
    "confidence": ("confidence",),
    "mark": ("mark",),
    "nosocomial": ("isN",),
    "fragments": ("fragments",),
    "notes": ("notes",),
}
REQUIRED = ("document", "start", "end", "label")
_IMPACT_NAMES = dict(zip(IMPACT_AXES, ("Pet", "AnimalInjury", "Food", "Nosocomial"), strict=True))
_FLOAT = re.compile(r"\d+\.0")
_LAST_OFFSET = 2**36
_Fragments = tuple[tuple[int, int], ...]


def _whole(cell: str) -> str:
    """A column of whole numbers with a gap comes out of pandas as floats, such as 12.0."""
    return cell.removesuffix(".0")


def document_id(name: str) -> str:
    return name[:-4] if name[-4:].lower() in (".txt", ".ann") else name


def cited(name: str) -> str:
    """An id as a table must give it: with a suffix, if its own end would be taken for one."""
    return name if document_id(name) == name else f"{name}.txt"


@without_collection()
def read_claims(path: Path) -> list[Claim]:
    """The table's mentions in file order, not yet checked against any text."""
    lines, cells = read_sheet(path, COLUMNS, REQUIRED)

    def converted(column: str, convert: Callable[[str], Any], fault: str = "") -> Iterator[Any]:
        """Each distinct cell is converted once; a ValueError is reported as the `fault`."""
        values = dict.fromkeys(cells[column])
        for cell in values:
            try:
                values[cell] = convert(cell)
            except ValueError:
                line = lines[cells[column].index(cell)]
                raise SpanlabError(f"{path}, line {line}: {fault.format(cell)}") from None
        return map(values.__getitem__, cells[column])

    empty = "the file name or label is empty. Fill it in."
    names = converted("document", lambda cell: document_id(_filled(cell)), empty)
    labels = converted("label", lambda cell: normalize("NFC", _filled(cell)), empty)
    starts, ends = list(converted("start", _offset)), list(converted("end", _offset))
    if min(starts, default=0) < 0 or not all(map(lt, starts, ends)):
        row = next(row for row, start in enumerate(starts) if not 0 <= start < ends[row])
        raise SpanlabError(
            f"{path}, line {lines[row]}: {cells['start'][row]!r} to {cells['end'][row]!r} is "
            "not a span. Give whole numbers from 0, without separators, start before end."
        )
    confidences = converted(
        "confidence",
        lambda cell: float(cell.replace(",", ".")) if cell else None,
        "the confidence {!r} is not a number. Correct it.",
    )
    # A code such as ICD's 250.0 may end so too, but not every code of a table.
    are_floats = all(_FLOAT.fullmatch(cell) for cell in set(cells["code"]) if cell)
    taxa = converted("taxon", lambda cell: parse_codes(_whole(cell)))
    others = converted("code", lambda cell: parse_codes(_whole(cell) if are_floats else cell))
    codes = [taxon or other for taxon, other in zip(taxa, others, strict=True)]
    parts: list[_Fragments] = [()] * len(lines)
    for row, cell in enumerate(cells["fragments"]) if any(cells["fragments"]) else ():
        try:
            pairs = [pair.split() for pair in cell.split(";") if cell]
            parts[row] = fragments_of(starts[row], ends[row], [(int(s), int(e)) for s, e in pairs])
        except ValueError:
            raise SpanlabError(
                f"{path}, line {lines[row]}: {cell!r} are not the span's fragments. Write them as "
                "0 9;14 15, from its start to its end."
            ) from None
    mentions = _tuples(Mention, starts, ends, labels, codes, confidences, parts, cells["notes"])
    quoted = [text or None for text in cells["text"]]
    flags = converted("nosocomial", lambda cell: cell.lower() == "true")
    return list(_tuples(Claim, names, mentions, quoted, repeat(path), lines, cells["mark"], flags))


def fragments_of(start: int, end: int, parts: Iterable[tuple[int, int]]) -> _Fragments:
    """The parts of a span in order, or none if it is whole. A ValueError says what is wrong."""
    ordered = sorted(parts) or [(start, end)]
    if any(first >= last for first, last in ordered):
        raise ValueError("it does not start before it ends")
    if (ordered[0][0], ordered[-1][1]) != (start, end):
        raise ValueError("its fragments do not reach from its start to its end")
    return tuple(ordered) if len(ordered) > 1 else ()


def _filled(cell: str) -> str:
    if not cell:
        raise ValueError
    return cell


def _offset(cell: str) -> int:
    """A cell's whole number, or -1 for anything that no text's offset could be."""
    try:
        number = int(_whole(cell))
    except ValueError:
        return -1
    return number if number <= _LAST_OFFSET else -1


def _tuples(kind: type[Any], *columns: Iterable[Any]) -> Iterator[Any]:
    """Named tuples from all their fields, without a call into Python for each."""
    return map(tuple.__new__, repeat(kind), zip(*columns, strict=False))


def by_document(claims: Iterable[Claim]) -> dict[str, list[Claim]]:
    grouped = defaultdict(list)
    for claim in claims:
        grouped[claim.document].append(claim)
    return dict(grouped)


def read_mentions(path: Path) -> dict[str, list[Mention]]:
    """The table's mentions by document, for scoring without the texts."""
    grouped = by_document(read_claims(path))
    return {name: [claim.mention for claim in claims] for name, claims in grouped.items()}


def with_texts(
    claims: Iterable[Claim], texts: Mapping[str, Path], errata: Errata
) -> tuple[list[Document], list[Claim]]:
    """A checked document for each text, and the claims that have no text."""
    grouped = by_document(claims)
    documents = [
        checked(name, read_text(path), grouped.pop(name, []), errata)
        for name, path in texts.items()
    ]
    return documents, [claim for claims in grouped.values() for claim in claims]


def require_texts(textless: list[Claim], folder: Path) -> None:
    if textless:
        claim = textless[0]
        raise SpanlabError(
            f"{claim.path}, line {claim.line}: there is no {claim.document}.txt under {folder}. "
            "Add the text, or correct the file name in the table."
        )


def _line(cells: Iterable[str]) -> str:
    """LivingNER's submission formats have no quoting."""
    return "\t".join(" ".join(cell.splitlines()).replace("\t", " ") for cell in cells) + "\n"


def submission_header(with_codes: bool, more: Iterable[str] = ()) -> str:
    columns = ["filename", "mark", "label", "off0", "off1", "span", "NCBITax"]
    return _line([*columns[: None if with_codes else -1], *more])


def submission_row(
    name: str, mark: str, mention: Mention, text: str, with_codes: bool, more: Iterable[str] = ()
) -> str:
    cells = [cited(name), mark, mention.label, str(mention.start), str(mention.end), text]
    return _line([*cells, *(["|".join(mention.codes)] if with_codes else []), *more])


def write_table(path: Path, documents: Sequence[Document]) -> None:
    """The submission format, and a further column for whatever else some mention has."""
    cells: dict[str, Callable[[Mention], str]] = {
        "confidence": lambda m: "" if m.confidence is None else str(m.confidence),
        "fragments": lambda m: ";".join(f"{start} {end}" for start, end in m.fragments),
        "notes": lambda m: m.notes,
    }
    mentions = [mention for document in documents for mention in document.mentions]
    used = {name: cell for name, cell in cells.items() if any(map(cell, mentions))}
    has_codes = any(mention.codes for mention in mentions)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(submission_header(has_codes, used))
        for d in documents:
            for number, m in enumerate(d.mentions, 1):
                more = (cell(m) for cell in used.values())
                file.write(submission_row(d.id, f"T{number}", m, d.text_of(m), has_codes, more))


def impact_header() -> str:
    return _line(["filename", *(c for n in _IMPACT_NAMES.values() for c in (f"is{n}", f"{n}IDs"))])


def impact_row(name: str, impact: Impact) -> str:
    answers = (("Yes" if a in impact else "No", "+".join(impact.get(a, ()))) for a in IMPACT_AXES)
    return _line([cited(name), *(cell or "NA" for pair in answers for cell in pair)])


def read_impact(path: Path) -> dict[str, Impact]:
    """LivingNER's subtask 3 table. Of several rows for a document, the first counts."""
    columns: dict[str, tuple[str, ...]] = {"document": COLUMNS["document"]}
    for name in _IMPACT_NAMES.values():
        columns |= {f"is{name}": (f"is{name}",), f"{name}IDs": (f"{name}IDs",)}
    impacts: dict[str, Impact] = {}
    lines, table = read_sheet(path, columns, list(columns))
    for line, document, *cells in zip(lines, *table.values(), strict=True):
        if not document:
            raise SpanlabError(f"{path}, line {line}: the file name is empty. Fill it in.")
        impact = {}
        for axis, answer, evidence in zip(IMPACT_AXES, cells[::2], cells[1::2], strict=True):
            if answer.lower() not in ("yes", "no", "na"):
                raise SpanlabError(
                    f"{path}, line {line}: is{_IMPACT_NAMES[axis]} is {answer!r}. Write Yes or No."
                )
            if answer.lower() == "yes":
                codes = {"|".join(parse_codes(code)) for code in _whole(evidence).split("+")}
                impact[axis] = tuple(sorted(codes - {"", "NA"}))
        impacts.setdefault(document_id(document), impact)
    return impacts
