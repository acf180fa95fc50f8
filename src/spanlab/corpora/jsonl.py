"""JSON Lines, one record a line; or a `.json` file with a list of records."""

import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spanlab.corpora.files import read_file, stem_of
from spanlab.corpora.found import Found
from spanlab.corpora.records import Record, read_record
from spanlab.errors import SpanlabError, first_line

SUFFIXES = (".jsonl", ".ndjson", ".jsonl.gz")


def read_jsonl(path: Path, unread: Counter[str]) -> Iterator[Found]:
    """A record without an id is named by its file and its number there."""
    for number, (line, content) in enumerate(_records(path), 1):
        yield from read_record(content, path, line, f"{stem_of(path)}-{number}", unread)


def _records(path: Path) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts, however the file is laid out."""
    text, decoder = io.StringIO(read_file(path), newline=None).read(), json.JSONDecoder()
    body = text.lstrip()
    is_list = body[:1] == "[" and body[1:100].lstrip()[:1] != '"'
    at, line, counted = len(text) - len(body) + is_list, 1, 0
    while True:
        while at < len(text) and text[at] in " \t\n\ufeff" + ",]" * is_list:
            at += 1
        if at == len(text):
            return
        line, counted = line + text.count("\n", counted, at), at
        try:
            content, at = decoder.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            raise SpanlabError(
                f"{path}, line {line}: not JSON ({getattr(error, 'msg', first_line(error))}). "
                "Put one whole record on each line."
            ) from None
        yield line, content


def write_jsonl(path: Path, records: Iterable[Record]) -> None:
    """The line separators of Unicode are escaped, since some readers end a record at them."""
    escapes = {ord(mark): f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"}
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(
            json.dumps(record, ensure_ascii=False).translate(escapes) + "\n" for record in records
        )
