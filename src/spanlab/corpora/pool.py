"""The unlabelled text for pretraining: one pool, clean for all four public corpora."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from spanlab import store
from spanlab.corpora.catalogue import CATALOGUE, locate
from spanlab.corpora.files import read_text, text_files
from spanlab.corpora.loading import read_corpus
from spanlab.corpora.near_copies import find_near_copies
from spanlab.documents import Corpus


@dataclass(frozen=True)
class Pool:
    texts: list[str]
    counts: dict[str, tuple[int, int]]
    """For each source, the documents that it has and the near-copies dropped from them."""


def unlabelled_pool(corpus: Corpus, source: str | Path) -> Pool:
    """The shared pool if `source` names a public corpus; otherwise the corpus's training text."""
    if isinstance(source, str) and source.lower() in CATALOGUE:
        return _shared_pool(tuple(locate(name)[0] for name in CATALOGUE))
    texts, dropped = [document.text for document in corpus.training], len(corpus.near_copies)
    return Pool(texts, {corpus.name: (len(texts) + dropped, dropped)})


@lru_cache(maxsize=1)
def _shared_pool(folders: tuple[Path, ...]) -> Pool:
    corpora = [read_corpus(name) for name in CATALOGUE]
    sources = {corpus.name: [d.text for d in corpus.training] for corpus in corpora}
    background = text_files(
        dict(zip(CATALOGUE, folders, strict=True))["cantemist"] / "background-set"
    )
    sources["cantemist background"] = [read_text(path) for path in background.values()]
    texts = [text for source in sources.values() for text in source]
    evaluation = [document.text for corpus in corpora for document in corpus.evaluation]

    def search(folder: Path) -> None:
        store.write_json(folder / "marks.json", find_near_copies(texts, evaluation).tolist())

    marks = store.read_json(
        store.cached("near-copies", store.fingerprint(texts, evaluation), search) / "marks.json"
    )
    remaining = iter(marks)
    counts = {name: (len(s), sum(next(remaining) for _ in s)) for name, s in sources.items()}
    kept = dict.fromkeys(text for text, mark in zip(texts, marks, strict=True) if not mark)
    return Pool(list(kept), counts)
