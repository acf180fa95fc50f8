"""A corpus by path: a brat folder or a table of offsets with its texts, in splits or not."""

import re
from pathlib import Path

from spanlab.corpora import tables
from spanlab.corpora.brat import read_brat
from spanlab.corpora.checks import Errata
from spanlab.corpora.files import by_id, find
from spanlab.documents import Corpus, Document
from spanlab.errors import SpanlabError
from spanlab.progress import say

_SPLITS = {
    "train": "train|training",
    "dev": "dev|devel|development|val|valid|validation",
    "test": "test|testing",
}


def read_path(path: Path) -> Corpus:
    """Folders named like train, dev and test are splits; test, or else dev, is for evaluation."""
    if path.is_file():
        name, top = path.name.split(".")[0], path.absolute().parent
        # The texts are beside the table or, as in LivingNER, in a folder next to its own.
        if not find(top, ".txt") and (top.parent / "text-files").is_dir():
            top = top.parent / "text-files"
        return _corpus(name, top, _read_tables([path], top))
    return _corpus(path.resolve().name, path, _read_folder(path))


def unlabelled_files(folder: Path) -> list[Path]:
    """The texts in a corpus's `unlabelled` folder, which serve only to train embeddings."""
    named = [path for path in folder.glob("*/") if path.name.lower() in ("unlabelled", "unlabeled")]
    return [file for path in sorted(named) for file in find(path, ".txt")]


def _split_of(top: Path, file: Path) -> str | None:
    for folder in file.relative_to(top).parts[:-1]:
        for split, names in _SPLITS.items():
            if re.fullmatch(rf"({names})([\W_]*(set|data|split))?[\W_]*\d*", folder, re.IGNORECASE):
                return split
    return None


def _corpus(name: str, top: Path, found: list[tuple[Path, Document]]) -> Corpus:
    splits: dict[str, list[Document]] = {}
    for file, document in found:
        splits.setdefault(_split_of(top, file) or "train", []).append(document)
    held = [split for split in ("test", "dev") if split in splits and len(splits) > 1]
    return Corpus(name, splits, held[0] if held else None)


def _read_folder(folder: Path) -> list[tuple[Path, Document]]:
    if annotated := find(folder, ".ann"):
        texts = {p.with_suffix("") for p in {*find(folder, ".txt")} - {*unlabelled_files(folder)}}
        if bare := texts - {path.with_suffix("") for path in annotated}:
            say(f"{folder}: left out {len(bare)} text(s) that have no .ann file.")
        return list(zip(annotated, read_brat(folder, Errata()), strict=True))
    if found := find(folder, *tables.SUFFIXES):
        return _read_tables(found, folder)
    raise SpanlabError(
        f"{folder} holds no annotations. Give a folder of brat .ann and .txt files, or of .txt "
        "files and a .tsv or .csv table of offsets."
    )


def _read_tables(paths: list[Path], folder: Path) -> list[tuple[Path, Document]]:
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
    texts = by_id(file for file in files if file.parent in covered)
    documents, textless = tables.with_texts(claims, texts, Errata())
    tables.require_texts(textless, folder)
    return list(zip(texts.values(), documents, strict=True))
