"""Rows of a table as people save it: any common separator, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import compress, islice
from pathlib import Path

from spanlab.corpora.files import read_file
from spanlab.errors import SpanlabError

_HEADER_LINES = 30


def read_sheet(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[Sequence[int], dict[str, list[str]]]:
    """Each row's line number, and the cells of each of the `columns`. Empty rows are left out.

    `columns` gives the headers that each column may have, the preferred one first. A column that
    the file lacks is empty in every row.
    """
    lines = io.StringIO(read_file(path), newline="").readlines()
    skip, separator, header = _find_header(path, lines, columns, required)
    numbers, rows = _split(path, lines, skip, separator)
    if set(map(len, rows)) != {len(header)}:
        for number, row in zip(numbers, rows, strict=True):
            if "".join(row[len(header) :]).strip():
                raise SpanlabError(
                    f"{path}, line {number}: {len(row)} cells under {len(header)} headers. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
            row += [""] * (len(header) - len(row))
    cells = {
        name: [""] * len(rows) if place is None else [row[place].strip() for row in rows]
        for name, names in columns.items()
        for place in [_place(header, names)]
    }
    if all(cells[required[0]]):
        return numbers, cells
    filled = list(map(any, zip(*cells.values(), strict=True)))
    return list(compress(numbers, filled)), {n: list(compress(c, filled)) for n, c in cells.items()}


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


def _split(
    path: Path, lines: list[str], skip: int, separator: str
) -> tuple[Sequence[int], list[list[str]]]:
    """Follow CSV quoting, except in tab-separated files whose quotes are part of the text."""
    reader = csv.reader(lines[skip:], delimiter=separator, strict=True)
    numbers, rows = [], []
    try:
        for cells in reader:
            numbers.append(skip + reader.line_num)
            rows.append(cells)
        # A stray quote that pairs with a later one swallows the rows between, tabs and all.
        if separator != "\t" or len(rows) == len(lines) - skip:
            return numbers, rows
        if not any("\t" in cell for cells in rows for cell in cells):
            return numbers, rows
    except csv.Error as error:
        if separator != "\t":
            raise SpanlabError(
                f"{path}, line {skip + reader.line_num}: {error}. Close or double the quote."
            ) from error
    return range(skip + 1, len(lines) + 1), [line.split("\t") for line in lines[skip:]]
