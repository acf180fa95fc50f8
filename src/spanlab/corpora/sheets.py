"""Rows of a table as people save it: any common separator, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice, repeat, zip_longest
from pathlib import Path
from typing import Any

from spanlab import store
from spanlab.corpora.files import first_lines, read_file
from spanlab.errors import SpanlabError

Row = tuple[int, list[str]]
_HEADER_LINES = 30
_BLOCK_ROWS = 500
_FORMULA = re.compile(r"\s*[=+\-@']|[\t\r]")


def read_sheet(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[Sequence[int], dict[str, list[str]]]:
    """Each row's line number, and the cells of each of the `columns`. Empty rows are left out.

    `columns` gives the headers that each column may have, the preferred one first. A column that
    the file lacks is empty in every row.
    """
    lines = io.StringIO(read_file(path), newline="").readlines()
    skip, separator, names = _find_header(path, lines, columns, required)
    header = list(map(plain, names))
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


def has_header(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> bool:
    lines = first_lines(path)
    try:
        return bool(_find_header(path, lines, columns, required))
    except SpanlabError:
        return False


def other_headers(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[str]:
    """The headers that are none of those of the `columns`."""
    known = {"", *(plain(name) for names in columns.values() for name in names)}
    header = _find_header(path, first_lines(path), columns, required)[2]
    return [from_text(name.strip(' "')) for name in header if plain(name) not in known]


def write_sheet(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """A CSV file whose cells stay text."""
    with store.atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(as_text, row) for row in rows)


def as_text(cell: Any) -> Any:
    """With a quote before it, where a spreadsheet would otherwise run the cell as a formula.

    >>> [as_text(cell) for cell in ("=1+1", "a", "", -1)], from_text("'=1+1")
    (["'=1+1", 'a', '', -1], '=1+1')
    """
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell, 1) else cell


class _Stripped(dict[str, str]):
    def __missing__(self, cell: str) -> str:
        return self.setdefault(cell, cell.strip())


def plain(name: str) -> str:
    """A header, without what differs from one spelling of it to another."""
    return re.sub(r"[\W_]", "", name.casefold())


def _place(header: list[str], names: Sequence[str]) -> int | None:
    return next((header.index(name) for name in map(plain, names) if name in header), None)


def _find_header(
    path: Path, lines: list[str], columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    fewest = list(required)
    for number, line in islice(enumerate(lines, 1), _HEADER_LINES):
        for separator in "\t,;|":
            header = [plain(name) for name in line.split(separator)]
            missing = [name for name in required if _place(header, columns[name]) is None]
            if not missing:
                return number, separator, line.split(separator)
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
