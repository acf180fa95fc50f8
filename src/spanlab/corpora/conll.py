"""CoNLL: a token and its tag on each line, and an empty line after each sentence."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spanlab.corpora.files import MAX_TEXT_BYTES, first_lines, read_file, require_text, stem_of
from spanlab.corpora.found import Found
from spanlab.documents import Document
from spanlab.errors import SpanlabError
from spanlab.text.tags import (
    OUTSIDE,
    Scheme,
    from_tags,
    mention_spans,
    standard_tag,
    tag_or_inside,
    to_tags,
)
from spanlab.text.tweets import cut_at
from spanlab.text.words import sentences, word_spans

SUFFIXES = (".conll", ".conll03", ".iob", ".iob2", ".bio", ".bioes", ".conll.gz")
_DOCUMENT = "-DOCSTART-"
_ID = re.compile(r"#\s*(?:newdoc[ _]?id|doc(?:ument)?[ _]?id|id)\s*=\s*(.+)")
_REMARK = re.compile(r"#\s*\w[\w .]*=")
_OFFSETS = re.compile(r"(\d{1,12})_(\d{1,12})")
_HEADERS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags"}


class Row(NamedTuple):
    token: str
    tag: str
    place: str
    offsets: tuple[int, int] | None = None


def looks_like_conll(path: Path) -> bool:
    rows = [line.split() for line in first_lines(path) if line.strip()]
    return 5 * sum(len(row) > 1 and bool(standard_tag(row[-1])) for row in rows) >= max(
        1, len(rows)
    )


def read_conll(path: Path, *, is_one_text: bool = False) -> Iterator[Found]:
    """Where the file marks no documents, each sentence is one, unless it `is_one_text`."""
    marked = list(rows_by_document(path))
    if not any("-" in row.tag[:2] for _, own in marked for rows in own for row in rows):
        marked = [(name, [list(map(_inside, rows)) for rows in own]) for name, own in marked]
    if len(marked) == 1 and marked[0][0] is None:
        own = marked[0][1]
        marked = [(stem_of(path), own)] if is_one_text else [(None, [rows]) for rows in own]
    for number, (name, own) in enumerate(marked, 1):
        yield Found(document_of(name or f"{stem_of(path)}-{number}", own), {}, own[0][0].place)


def _inside(row: Row) -> Row:
    return row._replace(tag=tag_or_inside(row.tag))


def rows_by_document(path: Path) -> Iterator[tuple[str | None, list[list[Row]]]]:
    """Each one's id, if it has any, and its sentences."""
    name, is_first, has_outside = None, True, False
    opening = f"{path}, line "
    own: list[list[Row]] = [[]]
    for number, raw in enumerate([*io.StringIO(read_file(path), newline=None), _DOCUMENT], 1):
        line, place = raw.strip(), f"{opening}{number}"
        cells = list(map(str.strip, line.split("\t"))) if "\t" in line else line.split()
        named, offsets = _ID.fullmatch(line), len(cells) == 4 and _OFFSETS.fullmatch(cells[2])
        if line.startswith(_DOCUMENT) or named or (offsets and cells[1] != name):
            if any(own):
                yield name, [rows for rows in own if rows]
            name, own = cells[1] if offsets else " ".join(named[1].split()) if named else "", [[]]
            if not offsets:
                continue
        is_tag = bool(cells and standard_tag(cells[-1]))
        if not cells:
            own.append([])
        elif not offsets and (_REMARK.match(line) or (line[:2] in ("#", "# ") and not is_tag)):
            continue
        elif len(cells) == 1 and not is_tag:  # with a tag, the token was white space
            raise SpanlabError(f"{place}: the token has no tag. End each line with one, or O.")
        elif len(cells) > 1 and not (is_first and cells[-1].lower() in _HEADERS):
            span = (int(offsets[1]), int(offsets[2])) if offsets else None
            own[-1].append(Row(cells[0], cells[-1], place, span))
            is_first, has_outside = False, has_outside or is_tag
    if not is_first and not has_outside:
        raise SpanlabError(f"{path} has no tags in its last column. Put them there, as in B-PER.")


def document_of(name: str, rows_by_sentence: Sequence[Sequence[Row]]) -> Document:
    """Tokens stand at their offsets if all have sound ones; else a space or a line break apart."""
    rows = [row for own in rows_by_sentence for row in own]
    firsts = np.cumsum([0, *map(len, rows_by_sentence)]).tolist()
    sizes = np.array([len(row.token) for row in rows], np.int64)
    spans = np.array([row.offsets or (0, 0) for row in rows], np.int64).reshape(-1, 2)
    is_sound = (np.diff(spans)[:, 0] == sizes).all() and (np.diff(spans.ravel()) >= 0).all()
    if not is_sound or spans.max(initial=0) > MAX_TEXT_BYTES:
        ends = np.cumsum(sizes + 1) - 1
        spans = np.stack([ends - sizes, ends], axis=1)
    gaps = [" " * size for size in np.diff(spans.ravel(), prepend=0)[::2].tolist()]
    for first in firsts[1:-1]:
        gaps[first] = gaps[first] and f"{gaps[first][1:]}\n"
    text = "".join(gap + row.token for gap, row in zip(gaps, rows, strict=True))
    require_text(text, rows[0].place if rows else name)
    tags = list(map(_tag, rows))
    found = (from_tags(spans[first:last], tags[first:last]) for first, last in pairwise(firsts))
    return Document(name, text, tuple(m for own in found for m in own if m.start < m.end))


def _tag(row: Row) -> str:
    if not (tag := standard_tag(row.tag)):
        raise SpanlabError(
            f"{row.place}: {row.tag[:40]!r} is not a tag. Give O, or B-, I-, E- or S- and a label."
        )
    return tag


def write_conll(path: Path, documents: Iterable[Document], scheme: Scheme, *, plain: bool) -> None:
    """Between token and tag stand the document and the offsets, unless `plain`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for document in documents:
            text, bounds = document.text, mention_spans(document.mentions).ravel().tolist()
            spans = cut_at(word_spans(text), bounds)
            tags = to_tags(spans, document.mentions, scheme)
            goes_on = [tag[0] in "IE" for tag in to_tags(spans, document.mentions, "BIOES")]
            opens = {first for first, _ in sentences(text, spans) if first and not goes_on[first]}
            file.write(f"{_DOCUMENT}\t{OUTSIDE}\n\n" * plain)
            for number, ((start, end), tag) in enumerate(zip(spans.tolist(), tags, strict=True)):
                where = "" if plain else f"{document.id}\t{start}_{end}\t"
                file.write("\n" * (number in opens) + f"{text[start:end]}\t{where}{tag}\n")
            file.write("\n")
