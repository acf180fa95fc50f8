"""A document's other columns, such as its patient: from a table, and as `documents.csv`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from spanlab.corpora import tables
from spanlab.corpora.files import stem_of
from spanlab.corpora.sheets import from_text, has_header, other_headers, read_sheet, write_sheet
from spanlab.errors import SpanlabError

FILE = "documents.csv"
_NAMES = ("documents", "metadata", "patients", "groups")
_FLAGS = {"flags": ("isH", "iscomplex")}  # LivingNER's, which the codes imply
Details = dict[str, dict[str, Any]]


def is_about_documents(path: Path) -> bool:
    has = partial(has_header, path, tables.COLUMNS)
    return stem_of(path).lower() in _NAMES and has(["document"]) and not has(["start"])


def read_details(path: Path, unread: Counter[str]) -> Details:
    """In a table of mentions, a column counts for a document whose rows all agree in it."""
    is_own = is_about_documents(path)
    known = {"document": tables.COLUMNS["document"]} if is_own else tables.COLUMNS | _FLAGS
    required = ["document"] if is_own else tables.REQUIRED
    if not (others := other_headers(path, known, required)):
        return {}
    columns = {f" {name}": (name,) for name in others}  # apart from the known ones' names
    lines, cells = read_sheet(path, {**known, **columns}, required)
    details: Details = defaultdict(dict)
    for name in others:
        firsts: dict[str, str] = {}
        for line, document, value in zip(lines, cells["document"], cells[f" {name}"], strict=True):
            document = tables.document_id(from_text(document))
            if document and value and firsts.setdefault(document, value) != value:
                if is_own:
                    raise SpanlabError(
                        f"{path}, line {line}: {document} already has another {name}. Keep one."
                    )
                unread[f"cells of the column {name}, which differs within a document"] += 1
                details[document][name] = ""
        for document, value in firsts.items():
            details[document].setdefault(name, from_text(value))
    return dict(details)


def write_details(folder: Path, names: Sequence[str], details: Mapping[str, Any]) -> None:
    """Only what fits in a cell."""
    rows = {
        name: {k: v for k, v in details.get(name, {}).items() if not isinstance(v, list | dict)}
        for name in names
    }
    if columns := list(dict.fromkeys(column for own in rows.values() for column in own)):
        table = [
            [tables.cited(name), *(own.get(column, "") for column in columns)]
            for name, own in rows.items()
        ]
        write_sheet(folder / FILE, [["filename", *columns], *table])
