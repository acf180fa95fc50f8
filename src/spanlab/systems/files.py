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
from spanlab.linking.base import Link, Linker
from spanlab.systems.system import load_linker

_DETAILS = ("name", "link_confidence", "runners_up")


def link_file(
    model: Path,
    mentions: Path,
    out: Path,
    texts: Path | None = None,
    *,
    details: bool = False,
    min_confidence: float | None = None,
) -> tuple[int, int]:
    """Add codes to a table's mentions, in its order. Returns how many got one, and of how many."""
    keep_input(mentions, out)
    linker, claims = load_linker(model), tables.read_claims(mentions)
    if min_confidence is not None:  # refused, with its cause, unless the linker has the setting
        checked = linker.configured(linker.settings | {"min_confidence": min_confidence})
        vars(linker).update(checked.settings)
    linked, numbers = _linked(linker, claims, texts), Counter[str]()
    with submission_table(out, tables.submission_header(True, _DETAILS * details)) as file:
        for claim, (text, link) in zip(claims, linked, strict=True):
            numbers[claim.document] += 1
            mention = claim.mention._replace(codes=link.codes)
            mark = claim.mark or f"T{numbers[claim.document]}"
            more = _details(link) if details else ()
            file.write(tables.submission_row(claim.document, mark, mention, text, True, more))
    return sum(bool(link.codes) for _, link in linked), len(linked)


def _details(link: Link) -> tuple[str, str, str]:
    others = (f"{'|'.join(o.codes)} {o.name} ({o.confidence:.3f})" for o in link.runners_up)
    return link.name, "" if link.confidence is None else f"{link.confidence:.3f}", "; ".join(others)


def _linked(linker: Linker, claims: list[Claim], texts: Path | None) -> list[tuple[str, Link]]:
    """Each mention's words and link: from the texts, once checked against them, or the table."""
    if texts is None:
        for claim in claims:
            if not claim.quoted:
                raise SpanlabError(
                    f"{claim.path}, line {claim.line}: the mention has no text. "
                    "Fill in a span column, or give the documents with --texts."
                )
        # In the order of the text, which decides what an initial stands for.
        order = sorted(range(len(claims)), key=lambda row: claims[row].mention.start)
        given = [Entry(c.quoted or "", c.mention.label, (), c.document) for c in claims]
        links = dict(zip(order, linker.explain([given[row] for row in order]), strict=True))
        return [(entry.text, links[row]) for row, entry in enumerate(given)]
    named = {claim.document for claim in claims}
    files = {name: path for name, path in text_files(texts).items() if name in named}
    documents, textless = tables.with_texts(claims, files, Errata())
    tables.require_texts(textless, texts)
    found = iter(linker.explain(documents))
    pairs = {d.id: iter([(d.text_of(m), next(found)) for m in d.mentions]) for d in documents}
    return [next(pairs[claim.document]) for claim in claims]


def keep_input(source: Path, out: Path) -> None:
    if out.is_file() and source.exists() and out.samefile(source):
        raise SpanlabError(f"Writing to {out} would replace the input. Choose another file.")


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise SpanlabError(f"{path} is a folder. Give the name of a .tsv file.")


@contextmanager
def submission_table(path: Path, header: str) -> Iterator[TextIO]:
    refuse_folder(path)
    opener = gzip.open if path.suffix == ".gz" else open
    with store.atomic(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        file.write(header)
        yield file
