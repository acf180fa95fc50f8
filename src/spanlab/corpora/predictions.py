"""Another tool's predictions, in any format, at their offsets in the gold's texts."""

from collections.abc import Sequence
from pathlib import Path

from spanlab.corpora import brat, folders, tables
from spanlab.corpora.alignment import moved, paired
from spanlab.corpora.checks import Claim, in_code_points
from spanlab.corpora.files import by_id, find
from spanlab.documents import Document
from spanlab.errors import SpanlabError

Claims = dict[str, list[Claim]]


def read_predictions(path: Path, gold: Sequence[Document], *, recount: bool = True) -> Claims:
    """Tables and brat files name their documents. CoNLL and JSON are matched by their text.

    With `recount`, offsets are converted where the quoted mentions show another way of counting.
    """
    if path.is_dir() and (files := by_id(find(path, ".ann"))):
        claims = {name: brat.read_claims(file) for name, file in files.items()}
    elif path.is_dir() and find(path, *tables.SUFFIXES):
        raise SpanlabError(f"{path} is a folder without .ann files. Give the table inside it.")
    elif not path.is_dir() and folders.format_of(path) == folders.TABLE:
        claims = tables.by_document(tables.read_claims(path))
    else:
        return _by_text(path, gold)
    for document in gold if recount else ():
        if document.id in claims:
            claims[document.id] = list(in_code_points(document.text, claims[document.id]))
    return claims


def _by_text(path: Path, gold: Sequence[Document]) -> Claims:
    theirs = folders.read_path(path).documents
    pairs = paired(gold, theirs)
    used = {document.id for own in pairs.values() for document in own}
    spare = [document for document in theirs if document.id not in used]
    if spare and (lacking := [d.id for d in gold if d.id not in pairs and d.text.strip()]):
        raise SpanlabError(
            f"{path} has no text like the gold's {lacking[0]}, and its {spare[0].id} is like none "
            f"in the gold. Predict on the gold's texts; only their spacing may change."
        )
    found = {d.id: d.mentions for d in spare}
    found |= {d.id: list(moved(pairs[d.id], d.text)) for d in gold if d.id in pairs}
    return {name: [Claim(name, m, None, path, 0) for m in own] for name, own in found.items()}
