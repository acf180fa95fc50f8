"""Writing a corpus in any format, and saying what that format could not hold."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from spanlab import store
from spanlab.corpora import records, tables
from spanlab.corpora.brat import write_brat
from spanlab.corpora.conll import read_conll, write_conll
from spanlab.corpora.details import write_details
from spanlab.corpora.folders import read_path
from spanlab.corpora.found import SPLIT, Found, assembled
from spanlab.corpora.jsonl import read_jsonl, write_jsonl
from spanlab.corpora.loading import read_corpus
from spanlab.corpora.losses import losses
from spanlab.corpora.splits import split_named
from spanlab.documents import Corpus, Document
from spanlab.errors import SpanlabError, unknown
from spanlab.machine import without_collection
from spanlab.text.inner import cut_words
from spanlab.text.tags import Scheme

_UNSAFE = re.compile(r'^[. ]|[<>:"/\\|?*\x00-\x1f]|[. ]$|^(?=(con|prn|aux|nul|(com|lpt)\d)$)', re.I)
_LONGEST_NAME = 200


@dataclass(frozen=True)
class _Part:
    """The documents for one file or folder, and how to write their tags."""

    documents: Sequence[Document]
    details: Mapping[str, Mapping[str, Any]]
    scheme: Scheme


@dataclass(frozen=True)
class Format:
    """A format with a `suffix` has a file for each split. The others have a file for each text."""

    write: Callable[[Path, _Part], None]
    suffix: str = ""


def _write_texts(folder: Path, documents: Sequence[Document]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for document in documents:
        (folder / f"{document.id}.txt").write_bytes(document.text.encode())


def _brat(folder: Path, part: _Part) -> None:
    _write_texts(folder, part.documents)
    for document in part.documents:
        write_brat(folder / f"{document.id}.ann", document, part.details.get(document.id, {}))


def _table(folder: Path, part: _Part) -> None:
    _write_texts(folder / "texts", part.documents)
    tables.write_table(folder / "mentions.tsv", part.documents)


def _conll(path: Path, part: _Part, plain: bool = False) -> None:
    write_conll(path, part.documents, part.scheme, plain=plain)


def _jsonl(record: Callable[..., records.Record], path: Path, part: _Part) -> None:
    write_jsonl(path, (record(d, part.details.get(d.id, {})) for d in part.documents))


FORMATS = {
    "brat": Format(_brat),
    "tsv": Format(_table),
    "conll": Format(_conll, ".conll"),
    "plain-conll": Format(partial(_conll, plain=True), ".conll"),
    "jsonl": Format(partial(_jsonl, records.as_prodigy), ".jsonl"),
    "spacy": Format(partial(_jsonl, records.as_spacy), ".jsonl"),
    "doccano": Format(partial(_jsonl, records.as_doccano), ".jsonl"),
}


def convert(
    source: str | Path, out: Path, to: str, *, scheme: str = "BIO", texts: Path | None = None
) -> tuple[Corpus, list[str]]:
    """The corpus as it was read, near-copies included, and what was lost."""
    for given in filter(None, [Path(source).expanduser(), texts]):
        if given.exists() and out.resolve().is_relative_to(given.resolve()):
            raise SpanlabError(f"Writing to {out} would change the input. Choose another place.")
    corpus = read_path(Path(source), texts) if texts else read_corpus(source)
    return corpus, write_corpus(corpus, out, to, scheme=scheme)


@without_collection()
def write_corpus(
    corpus: Corpus | Sequence[Document], out: str | Path, to: str, *, scheme: str = "BIO"
) -> list[str]:
    """Write a folder, or one file if `out` has a suffix. Returns what the format could not hold.

    That is found by reading the output back, so it lists just what these data lost.
    """
    if to not in FORMATS:
        raise unknown("format", to, FORMATS)
    schemes: dict[str, Scheme] = {own: own for own in get_args(Scheme)}
    if scheme.upper() not in schemes:
        raise unknown("scheme", scheme, schemes)
    corpus, out, chosen = Corpus.of(corpus).flagged(), Path(out), FORMATS[to]
    is_file = bool(out.suffix) and to != "brat" and not out.is_dir()
    if is_file and out.suffix.lower() in (".gz", ".zip", ".csv", ".xlsx"):
        raise SpanlabError(
            f"Cannot write {out}. Give a {chosen.suffix or '.tsv'} file or a folder."
        )
    if not is_file and (out.is_file() or any(out.glob("*"))):
        raise SpanlabError(f"{out} is not empty. Choose a new or empty folder.")
    store.require_writable(out)
    corpus, renamed = (corpus, []) if is_file or chosen.suffix else _with_file_names(corpus)
    every = corpus.documents
    if twice := [name for name, count in Counter(d.id for d in every).items() if count > 1]:
        raise SpanlabError(f"Two documents have the id {twice[0]!r}. Give each its own.")
    whole = _Part(every, corpus.details, schemes[scheme.upper()])
    with store.atomic(out) as draft:
        back = (_write_file if is_file else _write_folder)(draft, corpus, whole, chosen)
        lost = [*renamed, *losses(corpus, back)]
    if is_file and not chosen.suffix:
        lost.insert(0, "The texts: a table has only offsets. Write a folder to have both.")
    if chosen.suffix == ".conll" or to == "spacy":
        lost += _cut_words(every)
    return lost


def _split_names(corpus: Corpus) -> dict[str, str]:
    """Names that read back as the same roles; none for a corpus that has no splits."""
    if len(corpus.splits) == 1:
        return dict.fromkeys(corpus.splits, "")
    scored = corpus.evaluation_split
    names = {name: name for name in corpus.splits if split_named(name)}
    others = [name for name in corpus.splits if name not in names]
    return names | {
        name: "test" if name == scored else f"train-{number}" for number, name in enumerate(others)
    }


def _write_folder(draft: Path, corpus: Corpus, whole: _Part, chosen: Format) -> Corpus:
    draft.mkdir()
    for split, name in _split_names(corpus).items():
        name = f"{name or 'corpus'}{chosen.suffix}" if chosen.suffix else name
        chosen.write(draft / name, replace(whole, documents=corpus.splits[split]))
    if chosen.suffix != ".jsonl":
        write_details(draft, [document.id for document in whole.documents], corpus.details)
    try:
        return read_path(draft)
    except SpanlabError as error:
        if any(document.mentions for document in whole.documents):
            raise
        raise SpanlabError("This format needs some mentions. Write brat or jsonl.") from error


def _write_file(draft: Path, corpus: Corpus, whole: _Part, chosen: Format) -> Corpus:
    unread = Counter[str]()
    if not chosen.suffix:
        tables.write_table(draft, whole.documents)
        found = tables.read_mentions(draft)
        back = (Document(d.id, d.text, found.get(d.id, ())) for d in whole.documents)
        return assembled("", (Found(document, {}, "") for document in back), unread)
    details = {
        d.id: {**corpus.details.get(d.id, {}), **({SPLIT: name} if name else {})}
        for split, name in _split_names(corpus).items()
        for d in corpus.splits[split]
    }
    chosen.write(draft, replace(whole, details=details))
    finds = read_jsonl(draft, unread) if chosen.suffix == ".jsonl" else read_conll(draft)
    return assembled("", finds, unread)


def _with_file_names(corpus: Corpus) -> tuple[Corpus, list[str]]:
    """Ids become names that stay in their folder and differ, on any operating system."""
    names: dict[str, str] = {}
    taken = Counter[str]()
    for document in corpus.documents:
        name = _UNSAFE.sub("_", document.id.encode()[:_LONGEST_NAME].decode(errors="ignore")) or "_"
        while taken[name.casefold()]:
            taken[name.casefold()] += 1
            name = f"{name}-{taken[name.casefold()]}"
        taken[name.casefold()] += 1
        names.setdefault(document.id, name)
    splits = {s: [replace(d, id=names[d.id]) for d in own] for s, own in corpus.splits.items()}
    details = {names[name]: own for name, own in corpus.details.items() if name in names}
    changed = sum(old != new for old, new in names.items())
    remark = [f"The ids of {changed:,} document(s), changed to make file names."] * bool(changed)
    return replace(corpus, splits=splits, details=details), remark


def _cut_words(documents: Sequence[Document]) -> Iterator[str]:
    if count := sum(1 for document in documents for _ in cut_words(document)):
        yield (
            f"Whole words, {count:,} time(s): a mention begins or ends inside one, so it is cut "
            "there. Such tokens give the gold away; score a tagger on the raw text."
        )
