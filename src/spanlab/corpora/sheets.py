"""Rows of a table as people save it: any common separator, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, islice, repeat, zip_longest
from pathlib import Path

from spanlab.corpora.files import read_file
from spanlab.errors import SpanlabError

Row = tuple[int, list[str]]
_HEADER_LINES = 30
_BLOCK_ROWS = 500


def read_sheet(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[Sequence[int], dict[str, list[str]]]:
    """Each row's line number, and the cells of each of the `columns`. Empty rows are left out.

    `columns` gives the headers that each column may have, the preferred one first. A column that
    the file lacks is empty in every row.
    """
    lines = io.StringIO(read_file(path), newline="").readlines()
    skip, separator, header = _find_header(path, lines, columns, required)
    places = {name: _place(header, names) for name, names in columns.items()}
    numbers: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in columns}
    rows, shared = _rows(path, lines, skip, separator), _Stripped()
    # A block at a time, and one string for equal cells, keeps the work in the processor's cache.
    while block := list(islice(rows, _BLOCK_ROWS)):
        own, contents = zip(*block, strict=True)
        numbers += own
        blank = [""] * len(block)
        across = list(zip_longest(*contents, fillvalue=""))
        for number, row in block if len(across) > len(header) else ():
            if "".join(row[len(header) :]).strip():
                raise SpanlabError(
                    f"{path}, line {number}: {len(row)} cells under {len(header)} headers. "
                    f"Put quotes around a cell that holds {separator!r}."
                )
        for name, place in places.items():
            is_absent = place is None or place >= len(across)
            cells[name] += blank if is_absent else map(shared.__getitem__, across[place or 0])
    if all(cells[required[0]]):
        return numbers, cells
    filled = list(map(any, zip(*cells.values(), strict=True)))
    return list(compress(numbers, filled)), {n: list(compress(c, filled)) for n, c in cells.items()}


class _Stripped(dict[str, str]):
    def __missing__(self, cell: str) -> str:
        return self.setdefault(cell, cell.strip())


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


def _rows(path: Path, lines: list[str], skip: int, separator: str) -> Iterator[Row]:
    """Follow CSV quoting, except in tab-separated files whose quotes are part of the text."""
    body = lines[skip:]
    if separator == "\t" and not _is_quoted(body):
        return enumerate(map(str.split, body, repeat("\t")), skip + 1)
    return _quoted_rows(path, body, skip, separator)


def _is_quoted(lines: list[str]) -> bool:
    if not any('"' in line for line in lines):
        return False
    try:
        rows = list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error:
        return False
    # A stray quote that pairs with a later one swallows the rows between, tabs and all.
    return len(rows) == len(lines) or not any("\t" in cell for cells in rows for cell in cells)


def _quoted_rows(path: Path, lines: list[str], skip: int, separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, strict=True)
    try:
        for cells in reader:
            yield skip + reader.line_num, cells
    except csv.Error as error:
        raise SpanlabError(
            f"{path}, line {skip + reader.line_num}: {error}. Close or double the quote."
        ) from error
