"""Tagging text files and linking tables of mentions into LivingNER's submission format."""

import gzip
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from spanlab import store
from spanlab.corpora import tables
from spanlab.corpora.checks import Claim, Errata
from spanlab.corpora.files import read_text, text_files
from spanlab.documents import Document, Entry, in_batches
from spanlab.errors import SpanlabError
from spanlab.progress import progress
from spanlab.systems.system import System, load_linker

_TABLES = (".tsv", ".tsv.gz")


def tag_files(model: Path, source: Path, out: Path) -> dict[Path, int]:
    """Tag a text file or a folder of them. Returns the files written and their mention counts.

    A `.tsv` gets codes if the model has a linker; a folder gets one file for each subtask.
    """
    files = text_files(source)
    is_table = out.name.lower().endswith(_TABLES)
    if not is_table and not out.is_dir() and (out.suffix or out.exists()):
        raise SpanlabError(f"Cannot write mentions to {out}. Give a .tsv file or a folder.")
    _keep_input(source, out)
    system = System.load(model)
    if is_table:
        targets = {out: bool(system.linker)}
    else:
        targets = {out / "subtask1-NER.tsv": False}
        targets |= {out / "subtask2-Norm.tsv": True} if system.linker else {}
    count = 0
    with ExitStack() as stack:
        opened = {codes: stack.enter_context(_table(p, codes)) for p, codes in targets.items()}
        for batch in _batches(files):
            tagged = system.predict(batch)
            count += sum(len(document.mentions) for document in tagged)
            for with_codes, file in opened.items():
                file.writelines(tables.submission_rows(tagged, with_codes))
    return dict.fromkeys(targets, count)


def link_file(model: Path, mentions: Path, out: Path, texts: Path | None = None) -> tuple[int, int]:
    """Add codes to a table's mentions, in its order. Returns how many got one, and of how many."""
    _keep_input(mentions, out)
    linker, claims = load_linker(model), tables.read_claims(mentions)
    strings = _strings(claims, texts)
    codes = linker.link([Entry(s, c.mention.label) for s, c in zip(strings, claims, strict=True)])
    numbers: Counter[str] = Counter()
    with _table(out, with_codes=True) as file:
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


def _keep_input(source: Path, out: Path) -> None:
    if out.is_file() and source.exists() and out.samefile(source):
        raise SpanlabError(f"Writing to {out} would replace the input. Choose another file.")


@contextmanager
def _table(path: Path, with_codes: bool) -> Iterator[TextIO]:
    if path.is_dir():
        raise SpanlabError(f"{path} is a folder. Give the name of a .tsv file.")
    opener = gzip.open if path.suffix == ".gz" else open
    with store.atomic(path) as draft, opener(draft, "wt", encoding="utf-8", newline="") as file:
        file.write(tables.submission_header(with_codes))
        yield file


def _batches(files: Mapping[str, Path]) -> Iterator[list[Document]]:
    documents = (Document(name, read_text(path)) for name, path in files.items())
    with progress(None, "Tagging", total=len(files), unit="file") as bar:
        for batch in in_batches(documents):
            yield batch
            bar.update(len(batch))
