"""Finding and reading text files, within stated limits."""

import gzip
import os
from collections.abc import Iterable
from pathlib import Path

from spanlab.errors import SpanlabError

MAX_TEXT_BYTES = 10 * 2**20
MAX_TABLE_BYTES = 2**30


def read_file(path: Path, *, limit: int = MAX_TABLE_BYTES, encoding: str = "utf-8-sig") -> str:
    """Read a UTF-8 file, gzipped or not, keeping its line ends."""
    if not path.exists() or path.is_dir():
        raise SpanlabError(f"{path} is not a file. Check the path.")
    size = path.stat().st_size
    if size <= limit:
        try:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                content = file.read(size if size and path.suffix != ".gz" else limit + 1)
            size = len(content)
        except (gzip.BadGzipFile, EOFError) as error:
            raise SpanlabError(f"{path} is damaged ({error}). Copy it again.") from error
    if size > limit:
        raise SpanlabError(f"{path} is over the limit of {limit >> 20} MiB a file. Split it.")
    try:
        text = content.decode(encoding)
        if "\0" in text:  # UTF-16 without a byte-order mark decodes, wrongly, as UTF-8
            raise UnicodeDecodeError(encoding, content, content.index(0), 0, "a null byte")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SpanlabError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    return text


def read_text(path: Path) -> str:
    """A document's text as it is, since offsets count a byte-order mark and carriage returns."""
    return read_file(path, limit=MAX_TEXT_BYTES, encoding="utf-8")


def find(folder: Path, *suffixes: str) -> list[Path]:
    """The files below a folder with one of the suffixes, in any case, less hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [(parent, n) for n in names if n.lower().endswith(suffixes) and n[0] != "."]
    return [Path(parent, name) for parent, name in sorted(found)]


def by_id(paths: Iterable[Path]) -> dict[str, Path]:
    """Files by document id, which is the file's name without its suffix."""
    files: dict[str, Path] = {}
    for path in paths:
        if files.setdefault(path.stem, path) is not path:
            raise SpanlabError(
                f"{files[path.stem]} and {path} would both be the document {path.stem!r}. "
                "Rename one."
            )
    return files


def text_files(path: Path) -> dict[str, Path]:
    """One text file, or the `.txt` files below a folder."""
    files = by_id([path] if path.is_file() else find(path, ".txt"))
    if not files:
        raise SpanlabError(f"Found no text at {path}. Give a text file or a folder of .txt files.")
    return files
