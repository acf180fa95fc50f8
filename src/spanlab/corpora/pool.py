"""The unlabelled text for pretraining: one pool, clean for all four public corpora."""

from dataclasses import dataclass
from pathlib import Path

from spanlab import store
from spanlab.corpora.catalogue import CATALOGUE, locate
from spanlab.corpora.files import read_text, text_files
from spanlab.corpora.folders import unlabelled_files
from spanlab.corpora.loading import Source, catalogue_name, read_corpus
from spanlab.corpora.near_copies import find_near_copies
from spanlab.documents import Corpus
from spanlab.errors import SpanlabError


@dataclass(frozen=True)
class Pool:
    texts: list[str]
    counts: dict[str, tuple[int, int]]
    """For each source, the documents that it has and the near-copies dropped from them."""


def unlabelled_pool(corpus: Corpus, source: Source) -> Pool:
    """The shared pool if `source` names a public corpus.

    Any other corpus gives its own training text, and that of its `unlabelled` folder.
    """
    name = catalogue_name(source)
    if name in CATALOGUE:
        try:
            return _shared_pool()
        except SpanlabError as error:
            raise SpanlabError(f"Unlabelled text comes from all four corpora. {error}") from error
    sources = {corpus.name: [document.text for document in corpus.training]}
    is_path = not name and isinstance(source, str | Path)
    if is_path and (files := unlabelled_files(Path(str(source)).expanduser())):
        sources["unlabelled"] = [read_text(path) for path in files]
    pool = cleaned(sources, [document.text for document in corpus.evaluation])
    dropped = len(corpus.near_copies)  # on loading, so they are not in `sources`
    pool.counts[corpus.name] = (len(corpus.training) + dropped, dropped)
    return pool


def _shared_pool() -> Pool:
    corpora = [read_corpus(name) for name in CATALOGUE]
    sources = {corpus.name: [d.text for d in corpus.training] for corpus in corpora}
    background = text_files(locate("cantemist")[0] / "background-set")
    sources["cantemist background"] = [read_text(path) for path in background.values()]
    return cleaned(sources, [d.text for corpus in corpora for d in corpus.evaluation])


def cleaned(sources: dict[str, list[str]], evaluation: list[str]) -> Pool:
    """The sources' texts, less the near-copies of the evaluation texts."""
    texts = [text for source in sources.values() for text in source]

    def search(folder: Path) -> None:
        store.write_json(folder / "marks.json", find_near_copies(texts, evaluation).tolist())

    marks = store.read_json(
        store.cached("near-copies", store.fingerprint(texts, evaluation), search) / "marks.json"
    )
    remaining = iter(marks)
    counts = {name: (len(s), sum(next(remaining) for _ in s)) for name, s in sources.items()}
    kept = dict.fromkeys(text for text, mark in zip(texts, marks, strict=True) if not mark)
    return Pool(list(kept), counts)
