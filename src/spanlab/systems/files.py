"""Linking a table of mentions, and writing LivingNER's submission format."""

import gzip
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from spanlab import store
from spanlab.corpora import tables
from spanlab.corpora.checks import Claim, Errata
from spanlab.corpora.files import text_files
from spanlab.documents import Entry
from spanlab.errors import SpanlabError
from spanlab.systems.system import load_linker


def link_file(model: Path, mentions: Path, out: Path, texts: Path | None = None) -> tuple[int, int]:
    """Add codes to a table's mentions, in its order. Returns how many got one, and of how many."""
    keep_input(mentions, out)
    linker, claims = load_linker(model), tables.read_claims(mentions)
    strings = _strings(claims, texts)
    codes = linker.link([Entry(s, c.mention.label) for s, c in zip(strings, claims, strict=True)])
    numbers: Counter[str] = Counter()
    with submission_table(out, with_codes=True) as file:
        for claim, text, own in zip(claims, strings, codes, strict=True):
            numbers[claim.document] += 1
            mention = claim.mention._replace(codes=own)
            mark = claim.mark or f"T{numbers[claim.document]}"
            file.write(tables.submission_row(claim.document, mark, mention, text, True))
    return sum(map(bool, codes)), len(codes)


def _strings(claims: list[Claim], texts: Path | None) -> list[str]:
    """Each mention's words: from the texts, once checked against them, or else from the table."""
    if texts is None:
        for claim in claims:
            if not claim.quoted:
                raise SpanlabError(
                    f"{claim.path}, line {claim.line}: the mention has no text. "
                    "Fill in a span column, or give the documents with --texts."
                )
        return [claim.quoted or "" for claim in claims]
    named = {claim.document for claim in claims}
    files = {name: path for name, path in text_files(texts).items() if name in named}
    documents, textless = tables.with_texts(claims, files, Errata())
    tables.require_texts(textless, texts)
    strings = {d.id: iter([d.text_of(m) for m in d.mentions]) for d in documents}
    return [next(strings[claim.document]) for claim in claims]


def keep_input(source: Path, out: Path) -> None:
    if out.is_file() and source.exists() and out.samefile(source):
        raise SpanlabError(f"Writing to {out} would replace the input. Choose another file.")


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise SpanlabError(f"{path} is a folder. Give the name of a .tsv file.")


@contextmanager
def submission_table(path: Path, with_codes: bool) -> Iterator[TextIO]:
    refuse_folder(path)
    opener = gzip.open if path.suffix == ".gz" else open
    with store.atomic(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        file.write(tables.submission_header(with_codes))
        yield file
