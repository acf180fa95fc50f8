"""A corpus by path: a file or a folder in any format, in splits or not."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spanlab.corpora import conll, jsonl, tables
from spanlab.corpora.brat import find_brat
from spanlab.corpora.checks import Errata
from spanlab.corpora.details import Details, is_about_documents, read_details
from spanlab.corpora.files import by_id, find, read_text, stem_of
from spanlab.corpora.found import Found, assembled
from spanlab.corpora.sheets import has_header
from spanlab.corpora.splits import split_named, split_of_file
from spanlab.documents import Corpus
from spanlab.errors import SpanlabError
from spanlab.machine import without_collection
from spanlab.progress import say

TABLE, CONLL, JSONL = "table", "conll", "jsonl"
_CONLL_SPLITS = (".train", ".dev", ".test", ".testa", ".testb")


def format_of(path: Path) -> str:
    """By its suffix. CoNLL also goes by `.txt`, `.tsv` and others, so there the content decides."""
    name = path.name.lower()
    if name.endswith((*jsonl.SUFFIXES, ".json")):
        return JSONL
    if name.endswith(conll.SUFFIXES):
        return CONLL
    is_open = path.is_file() and not has_header(path, tables.COLUMNS, ["start"])
    return CONLL if is_open and conll.looks_like_conll(path) else TABLE


@without_collection()
def read_path(path: Path, texts: Path | None = None) -> Corpus:
    """Folders and files named like train, dev and test are splits. `texts` are a table's."""
    unread = Counter[str]()
    if path.is_dir():
        name, finds = path.resolve().name, list(_read_folder(path, texts, unread))
        beside = find(path, *tables.SUFFIXES)
    else:
        name, top = path.name.split(".")[0], path.absolute().parent
        beside = [
            own for own in sorted(top.iterdir()) if own.name.lower().endswith(tables.SUFFIXES)
        ]
        # The texts are beside a table or, as in LivingNER, in a folder next to its own.
        if not texts and (top.parent / "text-files").is_dir() and not find(top, ".txt"):
            texts = top.parent / "text-files"
        finds = list(_read_files([path], path.parent, texts, unread))
    if not finds:
        raise SpanlabError(f"{path} holds no documents. Give a corpus with some.")
    for table in filter(is_about_documents, beside):
        more = read_details(table, unread)
        finds = [f._replace(details={**f.details, **more.get(f.document.id, {})}) for f in finds]
    return assembled(name, finds, unread)


def unlabelled_files(folder: Path) -> list[Path]:
    """The texts in a corpus's `unlabelled` folder, which serve only to train embeddings."""
    named = [path for path in folder.glob("*/") if path.name.lower() in ("unlabelled", "unlabeled")]
    return [file for path in sorted(named) for file in find(path, ".txt")]


def _split_of(top: Path, file: Path) -> str | None:
    return next(filter(None, map(split_named, file.relative_to(top).parts[:-1])), None)


def _read_folder(folder: Path, texts: Path | None, unread: Counter[str]) -> Iterator[Found]:
    plain = sorted({*find(folder, ".txt")} - {*unlabelled_files(folder)})
    if annotated := find(folder, ".ann"):
        if bare := {p.with_suffix("") for p in plain} - {p.with_suffix("") for p in annotated}:
            say(f"{folder}: left out {len(bare)} text(s) that have no .ann file.")
        for file, found in find_brat(folder, Errata()).items():
            yield found._replace(split=_split_of(folder, file))
        return
    files = find(folder, *tables.SUFFIXES, *jsonl.SUFFIXES, *conll.SUFFIXES, *_CONLL_SPLITS)
    files = [file for file in files if not is_about_documents(file)]
    if not files:  # these suffixes are also those of much else
        named = [file for file in (*plain, *find(folder, ".json")) if split_of_file(file.name)]
        files = [file for file in named if format_of(file) != TABLE]
    if not files:
        raise SpanlabError(
            f"{folder} holds no annotations. Give a folder of brat .ann and .txt files, of .txt "
            "files and a .tsv or .csv table of offsets, or of .conll or .jsonl files."
        )
    yield from _read_files(files, folder, texts, unread)


def _read_files(
    files: list[Path], top: Path, texts: Path | None, unread: Counter[str]
) -> Iterator[Found]:
    kinds = {format_of(file): file for file in files}
    if len(kinds) > 1:
        first, second, *_ = kinds.values()
        raise SpanlabError(
            f"{first} and {second} are in different formats. Give the one that holds the corpus, "
            "or a folder with a single format."
        )
    if TABLE in kinds:
        yield from _read_tables(files, texts or top, unread)
        return
    for file in files:
        split = split_of_file(file.name)
        is_one_text = len(files) > 1 and not split
        finds = (
            jsonl.read_jsonl(file, unread)
            if JSONL in kinds
            else conll.read_conll(file, is_one_text=is_one_text)
        )
        split = split_named(stem_of(file)) or _split_of(top, file) or split
        yield from (found._replace(split=split) for found in finds)


def _read_tables(paths: list[Path], folder: Path, unread: Counter[str]) -> Iterator[Found]:
    claims = [claim for path in paths for claim in tables.read_claims(path)]
    sources: dict[str, Path] = {}
    for claim in claims:
        if (first := sources.setdefault(claim.document, claim.path)) != claim.path:
            raise SpanlabError(
                f"{first} and {claim.path} both annotate {claim.document}. "
                "Give the path of the table that holds the gold."
            )
    # A text without rows has no mentions, but only in a folder where the table covers some text.
    files = [file for file in find(folder, ".txt") if file not in paths]
    covered = {file.parent for file in files if file.stem in sources}
    files = [file for file in files if file.parent in covered]
    counts = Counter(file.stem for file in files)
    distinct = {  # a copy of a text, as in a converted folder nearby, is the same document
        (f.stem, _split_of(folder, f), counts[f.stem] > 1 and read_text(f)): f for f in files
    }
    texts = by_id(distinct.values())
    documents, textless = tables.with_texts(claims, texts, Errata())
    tables.require_texts(textless, folder)
    details: Details = {}
    for path in paths:
        details |= read_details(path, unread)
    named = {path: split_of_file(path.name) if len(paths) > 1 else None for path in paths}
    for file, document in zip(texts.values(), documents, strict=True):
        split = _split_of(folder, file) or named.get(sources.get(document.id, file))
        yield Found(document, details.get(document.id, {}), str(file), split)
