"""Sentences with their evidence for one axis of clinical impact, from IOB2 files."""

from collections.abc import Iterator
from pathlib import Path

from spanlab.corpora.catalogue import data_folder
from spanlab.corpora.conll import Row, document_of, rows_by_document
from spanlab.corpora.files import find
from spanlab.documents import IMPACT_AXES, Document
from spanlab.errors import SpanlabError
from spanlab.text.tags import OUTSIDE

EVIDENCE = "livingner-impact-evidence"
_AXES = {axis.upper(): axis for axis in IMPACT_AXES} | {"ANIMALINJURY": "injury"}

Sentences = dict[str, list[Document]]
"""By axis, distinct sentences whose mentions are the evidence for it."""


def evidence_folder(source: str | Path) -> Path | None:
    """The folder of that path, or of that name under SPANLAB_DATA. It is never downloaded."""
    data, path = data_folder(), Path(source).expanduser()
    return next((p for p in ([data / path] if data else []) + [path] if p.is_dir()), None)


def read_evidence(source: str | Path) -> Sentences:
    """Each folder of `.iob2` files is about the one axis that its tags name."""
    if not (folder := evidence_folder(source)) or not (files := find(folder, ".iob2")):
        raise SpanlabError(
            f"Found no .iob2 files of impact evidence at {source}. Give their folder, or put it "
            f"under SPANLAB_DATA as {EVIDENCE}/."
        )
    found: dict[str, dict[str, Document]] = {}
    for parent in dict.fromkeys(file.parent for file in files):
        own = [sentence for file in files if file.parent == parent for sentence in _read(file)]
        axes = sorted({mention.label for sentence in own for mention in sentence.mentions})
        if len(axes) != 1:
            raise SpanlabError(
                f"The files in {parent} have evidence for {' and '.join(axes) or 'no axis'}. "
                "Give each axis a folder of its own, with some evidence in it."
            )
        distinct = found.setdefault(axes[0], {})
        for sentence in own:  # of copies, one with evidence stands
            if sentence.mentions or sentence.text not in distinct:
                distinct[sentence.text] = sentence
    return {
        axis: [
            Document(f"{axis}-{n}", s.text, s.mentions) for n, s in enumerate(found[axis].values())
        ]
        for axis in IMPACT_AXES
        if axis in found
    }


def _read(path: Path) -> Iterator[Document]:
    for _, sentences in rows_by_document(path):
        yield from (document_of("", [list(map(_with_axis, rows))]) for rows in sentences)


def _with_axis(row: Row) -> Row:
    prefix, _, name = (tag := row.tag.upper()).partition("-")
    if tag != OUTSIDE and (prefix not in ("B", "I") or name not in _AXES):
        raise SpanlabError(
            f"{row.place}: {row.tag[:40]!r} is not a tag. End each line with O, or with B- or I- "
            f"and one of {', '.join(_AXES)}."
        )
    return row._replace(tag=tag if tag == OUTSIDE else f"{prefix}-{_AXES[name]}")
