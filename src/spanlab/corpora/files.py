"""Finding and reading text files, within stated limits."""

import codecs
import gzip
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path

from spanlab.errors import SpanlabError

MAX_TEXT_BYTES = 10 * 2**20
MAX_TABLE_BYTES = 2**30
PRIVATE = "# A run may hold clinical text.\n*\n"
"""The `.gitignore` of a folder that spanlab fills."""

_BLOCK_BYTES = 2**16


def read_blocks(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """A UTF-8 file of any size, gzipped or not, a block at a time and with its own line ends."""
    if not path.exists() or path.is_dir():
        raise SpanlabError(f"{path} is not a file. Check the path.")
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for content in chain(iter(partial(file.read, _BLOCK_BYTES), b""), [b""]):
                text = decoder.decode(content, final=not content)
                if "\0" in text:  # UTF-16 without a byte-order mark decodes, wrongly, as UTF-8
                    raise UnicodeDecodeError(encoding, content, content.index(0), 0, "a null byte")
                line += content.count(b"\n")
                yield text
    except (gzip.BadGzipFile, EOFError) as error:
        raise SpanlabError(f"{path} is damaged ({error}). Copy it again.") from error
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise SpanlabError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error


def read_file(path: Path, *, limit: int = MAX_TABLE_BYTES, encoding: str = "utf-8-sig") -> str:
    """A whole file, if it is within the limit."""
    blocks, size = [], 0
    if not (is_over := path.is_file() and path.stat().st_size > limit):
        for block in read_blocks(path, encoding):
            blocks.append(block)
            if is_over := (size := size + len(block)) > limit:  # unzipped, or from a pipe
                break
    if is_over:
        raise SpanlabError(f"{path} is over the limit of {limit >> 20} MiB a file. Split it.")
    return "".join(blocks)


def read_text(path: Path) -> str:
    """A document's text as it is, since offsets count a byte-order mark and carriage returns."""
    return read_file(path, limit=MAX_TEXT_BYTES, encoding="utf-8")


def require_text(text: str, place: str) -> None:
    """For a document that shares its file with others: what `read_text` asks of a whole file."""
    if re.search(r"[\0\ud800-\udfff]", text):
        raise SpanlabError(f"{place}: the text has a null or half an emoji. Remove it.")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise SpanlabError(
            f"{place}: the text is over the limit of {MAX_TEXT_BYTES >> 20} MiB. Split it."
        )


def first_lines(path: Path) -> list[str]:
    """Enough of a file to tell its format."""
    return next(read_blocks(path, "utf-8-sig")).splitlines()[:100]


def stem_of(path: Path) -> str:
    """The name without `.gz` or a suffix, unless that tells the splits apart, as in `esp.train`."""
    name = path.name.removesuffix(".gz")
    return name if re.search(r"\.(train|dev|test[ab]?)$", name) else Path(name).stem


def _below(folder: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    listed = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        if ".gitignore" in names and Path(parent) != folder and _is_ours(Path(parent)):
            folders[:] = names[:] = []
        listed.append((parent, [n for n in names if n.lower().endswith(suffixes) and n[0] != "."]))
    return (Path(parent, name) for parent, names in sorted(listed) for name in sorted(names))


def _is_ours(folder: Path) -> bool:
    """A run's folder may lie inside the corpus, as after `--corpus .`, and is no part of it."""
    return (folder / ".gitignore").read_bytes().splitlines() == PRIVATE.encode().splitlines()


def find(folder: Path, *suffixes: str) -> list[Path]:
    """The files below a folder with one of the suffixes, in any case, less hidden ones."""
    return list(_below(folder, suffixes))


class _Files(Mapping[str, Path]):
    """Holds strings, as a `Path` for each of 100,000 files would outweigh a small model."""

    def __init__(self, paths: dict[str, str]) -> None:
        self._paths = paths

    def __getitem__(self, name: str) -> Path:
        return Path(self._paths[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def by_id(paths: Iterable[Path]) -> Mapping[str, Path]:
    """Files by document id, which is the file's name without its suffix."""
    files: dict[str, str] = {}
    for path in paths:
        if path.stem in files:
            raise SpanlabError(
                f"{files[path.stem]} and {path} would both be the document {path.stem!r}. "
                "Rename one."
            )
        files[path.stem] = str(path)
    return _Files(files)


def text_files(path: Path) -> Mapping[str, Path]:
    """One text file, or the `.txt` files below a folder."""
    files = by_id([path] if path.is_file() else _below(path, (".txt",)))
    if not files:
        raise SpanlabError(f"Found no text at {path}. Give a text file or a folder of .txt files.")
    return files
