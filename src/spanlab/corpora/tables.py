"""Tables of offsets, one mention a row, and LivingNER's table of clinical impact."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from spanlab.corpora.checks import Claim, Errata, checked
from spanlab.corpora.files import read_text
from spanlab.corpora.sheets import read_sheet
from spanlab.documents import IMPACT_AXES, Document, Impact, Mention, parse_codes
from spanlab.errors import SpanlabError

SUFFIXES = (".tsv", ".csv", ".tsv.gz", ".csv.gz")
_COLUMNS = {
    "document": ("filename", "tweets_id", "tweet_id", "doc_id", "document", "file", "doc", "id"),
    "start": ("off0", "start", "begin", "start_span", "start_offset", "start_char"),
    "end": ("off1", "end", "end_span", "end_offset", "end_char"),
    "label": ("label", "type", "entity_type"),
    "text": ("span", "extraction", "mention", "text"),
    "taxon": ("NCBITax",),
    "code": ("code", "codes"),
    "confidence": ("confidence",),
    "mark": ("mark",),
}
_IMPACT_NAMES = dict(zip(IMPACT_AXES, ("Pet", "AnimalInjury", "Food", "Nosocomial"), strict=True))
_FLOAT = re.compile(r"\d+\.0")
_codes = lru_cache(maxsize=4096)(parse_codes)


def _whole(cell: str | None) -> str:
    """A column of whole numbers with a gap comes out of pandas as floats, such as 12.0."""
    return (cell or "").removesuffix(".0")


def _document_id(name: str) -> str:
    return name[:-4] if name[-4:].lower() in (".txt", ".ann") else name


def read_claims(path: Path) -> list[Claim]:
    """The table's mentions in file order, not yet checked against any text."""
    claims, rows = [], list(read_sheet(path, _COLUMNS, ("document", "start", "end", "label")))
    # A code such as ICD's 250.0 may end so too, but not every code of a table.
    column = list(_COLUMNS).index("code")
    are_floats = all(_FLOAT.fullmatch(cell) for _, row in rows if (cell := row[column]))
    for line, row in rows:
        name, start, end, label, text, taxon, code, confidence, mark = row
        if not name or not label:
            raise SpanlabError(f"{path}, line {line}: the file name or label is empty. Fill it in.")
        try:
            first, last = int(_whole(start)), int(_whole(end))
        except ValueError:
            first = last = -1
        if not 0 <= first < last:
            raise SpanlabError(
                f"{path}, line {line}: {start!r} to {end!r} is not a span. Give whole numbers "
                "from 0, without separators, the start below the end."
            )
        try:
            certainty = float(confidence.replace(",", ".")) if confidence else None
        except ValueError:
            raise SpanlabError(
                f"{path}, line {line}: the confidence {confidence!r} is not a number. Correct it."
            ) from None
        codes = _codes(_whole(taxon) or (_whole(code) if are_floats else code or ""))
        mention = Mention(first, last, normalize("NFC", label), codes, certainty)
        claims.append(Claim(_document_id(name), mention, text or None, path, line, mark))
    return claims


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


def submission_header(with_codes: bool) -> str:
    return "filename\tmark\tlabel\toff0\toff1\tspan" + ("\tNCBITax\n" if with_codes else "\n")


def submission_row(name: str, mark: str, mention: Mention, text: str, with_codes: bool) -> str:
    """One line of LivingNER's submission format, which has no quoting."""
    cells = [name, mark, mention.label, str(mention.start), str(mention.end), text]
    cells += ["|".join(mention.codes)] if with_codes else []
    return "\t".join(" ".join(cell.splitlines()).replace("\t", " ") for cell in cells) + "\n"


def submission_rows(documents: Iterable[Document], with_codes: bool) -> Iterator[str]:
    for document in documents:
        for number, mention in enumerate(document.mentions, 1):
            text = document.text_of(mention)
            yield submission_row(document.id, f"T{number}", mention, text, with_codes)


def read_impact(path: Path) -> dict[str, Impact]:
    """LivingNER's subtask 3 table. Of several rows for a document, the first counts."""
    columns: dict[str, tuple[str, ...]] = {"document": _COLUMNS["document"]}
    for name in _IMPACT_NAMES.values():
        columns |= {f"is{name}": (f"is{name}",), f"{name}IDs": (f"{name}IDs",)}
    impacts: dict[str, Impact] = {}
    for line, (document, *cells) in read_sheet(path, columns, list(columns)):
        if not document:
            raise SpanlabError(f"{path}, line {line}: the file name is empty. Fill it in.")
        impact = {}
        for axis, answer, evidence in zip(IMPACT_AXES, cells[::2], cells[1::2], strict=True):
            if (answer or "").lower() not in ("yes", "no", "na"):
                raise SpanlabError(
                    f"{path}, line {line}: is{_IMPACT_NAMES[axis]} is {answer!r}. Write Yes or No."
                )
            if (answer or "").lower() == "yes":
                codes = {"|".join(parse_codes(code)) for code in _whole(evidence).split("+")}
                impact[axis] = tuple(sorted(codes - {"", "NA"}))
        impacts.setdefault(_document_id(document), impact)
    return impacts
