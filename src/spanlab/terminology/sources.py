"""Reading NCBI's dump, the organisers' Spanish version of it, or any table of codes and names."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spanlab.corpora.files import find, read_blocks
from spanlab.corpora.sheets import read_sheet
from spanlab.errors import SpanlabError
from spanlab.progress import say

MAX_NAMES, MAX_NAME_LENGTH = 20_000_000, 2000
_DUMPS = (".dmp", ".dmp.gz")
_NOT_NAMES = {"authority", "type material", "in-part"}
_SEPARATOR = re.compile(r"[|+\t\r\n]")
_COLUMNS = {
    "code": ("code", "codigo", "código", "tax_id", "NCBITax", "concept_id", "cui", "id"),
    "name": (
        "name",
        "nombre",
        "term",
        "término",
        "name_txt",
        "description",
        "descripción",
        "label",
    ),
    "parent": ("parent", "parent_code", "parent_id", "parent_tax_id"),
}


@dataclass
class Content:
    """A code's first name is its preferred one, unless `preferred` gives the place of another."""

    codes: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    preferred: list[int] = field(default_factory=list)
    parents: dict[str, str] = field(default_factory=dict)
    retired: dict[str, str] = field(default_factory=dict)

    def add(self, code: str, name: str, path: Path, line: int) -> None:
        if len(name) > MAX_NAME_LENGTH:
            raise SpanlabError(
                f"{path}, line {line}: the name is over {MAX_NAME_LENGTH:,} characters. "
                "Close its quote, or shorten it."
            )
        if len(self.names) == MAX_NAMES:
            raise SpanlabError(f"{path} has over {MAX_NAMES:,} names. Give a part of it.")
        self.codes.append(code)
        self.names.append(name)


def files_of(path: Path) -> dict[str, Path]:
    """The `names` and any `nodes` and `merged` of a dump, or the one `table`."""
    if path.is_file() and not path.name.lower().endswith(_DUMPS):
        return {"table": path}
    beside = find(path, *_DUMPS) if path.is_dir() else sorted(path.parent.iterdir())
    files = {
        kind: file
        for file in beside
        for kind in ("names", "nodes", "merged")
        if file.name.lower() in (kind + suffix for suffix in _DUMPS)
    }
    others = [f for f in beside if "names" in f.name.lower()] if path.is_dir() else [path]
    if others and (path.is_file() or "names" not in files):
        files["names"] = others[0]
    if "names" not in files:
        raise SpanlabError(
            f"{path} holds no names.dmp. Give the folder of NCBI's dump, or a table of codes and "
            "names."
        )
    return files


def read(files: dict[str, Path]) -> Content:
    content = _read_table(files["table"]) if "table" in files else _read_dump(files)
    if not content.names:
        raise SpanlabError(f"{next(iter(files.values()))} has no names. Give at least one.")
    return content


def _read_table(path: Path) -> Content:
    lines, cells = read_sheet(path, _COLUMNS, ("code", "name"))
    content = Content()
    are_floats = all(re.fullmatch(r"\d+\.0", code) for code in cells["code"])  # as pandas writes
    for line, code, name, parent in zip(lines, *cells.values(), strict=True):
        if not code or not name:
            raise SpanlabError(f"{path}, line {line}: the code or the name is empty. Fill it in.")
        if _SEPARATOR.search(code):
            raise SpanlabError(
                f"{path}, line {line}: {code[:80]!r} is several codes. Give each a row of its own."
            )
        code = code.removesuffix(".0") if are_floats else code
        content.add(code, name, path, line)
        if parent:
            content.parents.setdefault(code, parent)
    known = set(content.codes)
    for code, parent in content.parents.items():  # a column with gaps comes out as floats too
        content.parents[code] = parent if parent in known else parent.removesuffix(".0")
    if absent := sorted({*content.parents.values()} - known):  # as in a branch of a larger table
        say(
            f"{path} has no row for {len(absent):,} parent(s), such as {absent[0][:40]!r}. "
            "The codes below them count as roots."
        )
    return content


def _records(path: Path, columns: int) -> Iterator[tuple[int, list[str]]]:
    """NCBI parts its fields with tab, bar, tab; the Spanish file with a tab alone."""
    rest, number, ends = "", 0, io.IncrementalNewlineDecoder(None, translate=True)
    for block in read_blocks(path, "utf-8-sig"):
        *lines, rest = (rest + ends.decode(block or "\n")).replace("\t|", "").split("\n")
        for line in lines:
            number += 1
            cells = line.strip(" ").split("\t")
            if len(cells) >= columns and cells[0].isdecimal() and cells[1]:
                yield number, cells
            elif line.strip() and (number > 1 or len(cells) < columns):  # but a header may be
                raise SpanlabError(
                    f"{path}, line {number}: not a taxon's number and {columns - 1} more field(s). "
                    "Fetch the file again, or give a table of codes and names as .tsv."
                )


def _read_dump(files: dict[str, Path]) -> Content:
    content, path = Content(), files["names"]
    for line, (code, name, _, kind, *more) in _records(path, 4):
        if kind not in _NOT_NAMES:
            if kind == "scientific name":
                content.preferred.append(len(content.names))
            content.add(code, name, path, line)
            if more and more[0].strip() not in ("", name):  # its translation
                content.add(code, more[0].strip(), path, line)
    for kind, pairs in (("nodes", content.parents), ("merged", content.retired)):
        if kind in files:
            pairs.update((cells[0], cells[1]) for _, cells in _records(files[kind], 2))
    return content
