"""Rows of a table as people save it: any common separator, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from spanlab.corpora.files import read_file
from spanlab.errors import SpanlabError

Row = tuple[int, list[str]]
_HEADER_LINES = 30


def read_sheet(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, list[str | None]]]:
    """Yield each row's line number and its cells, in the order of `columns`.

    `columns` gives the headers that each column may have, the preferred one first. A column that
    the file lacks is None in every row.
    """
    lines = io.StringIO(read_file(path), newline="").readlines()
    skip, separator, header = _find_header(path, lines, columns, required)
    places = [_place(header, names) for names in columns.values()]
    for number, cells in _split(path, lines, skip, separator):
        cells = [cell.strip() for cell in cells]
        if any(cells[len(header) :]):
            raise SpanlabError(
                f"{path}, line {number}: {len(cells)} cells under {len(header)} headers. "
                f"Put quotes around a cell that holds {separator!r}."
            )
        cells += [""] * (len(header) - len(cells))
        row = [None if place is None else cells[place] for place in places]
        if any(row):
            yield number, row


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _place(header: list[str], names: Sequence[str]) -> int | None:
    return next((header.index(name) for name in map(_plain, names) if name in header), None)


def _find_header(
    path: Path, lines: list[str], columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    fewest = list(required)
    for number, line in islice(enumerate(lines, 1), _HEADER_LINES):
        for separator in "\t,;|":
            header = [_plain(name) for name in line.split(separator)]
            missing = [name for name in required if _place(header, columns[name]) is None]
            if not missing:
                return number, separator, header
            fewest = min(fewest, missing, key=len)
    wanted = ", ".join(columns[name][0] for name in fewest)
    raise SpanlabError(f"{path}: found no header row with the column(s) {wanted}. Add one.")


def _split(path: Path, lines: list[str], skip: int, separator: str) -> list[Row]:
    """Follow CSV quoting, except in tab-separated files whose quotes are part of the text."""
    reader = csv.reader(lines[skip:], delimiter=separator, strict=True)
    try:
        rows = [(skip + reader.line_num, cells) for cells in reader]
        # A stray quote that pairs with a later one swallows the rows between, tabs and all.
        if separator != "\t" or len(rows) == len(lines) - skip:
            return rows
        if not any("\t" in cell for _, cells in rows for cell in cells):
            return rows
    except csv.Error as error:
        if separator != "\t":
            raise SpanlabError(
                f"{path}, line {skip + reader.line_num}: {error}. Close or double the quote."
            ) from error
    return [(number, line.split("\t")) for number, line in enumerate(lines[skip:], skip + 1)]
