"""Linking gold mentions: our retrieval, and brute-force TF-IDF search over the same names."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors

from spanlab import store
from spanlab.bench.measure import Measurement, timed
from spanlab.bench.task import Task
from spanlab.documents import Codes, Document, entries
from spanlab.linking.base import Linker
from spanlab.linking.lookup import commonest_codes
from spanlab.linking.retrieval import RetrievalLinker
from spanlab.machine import environment
from spanlab.terminology.choice import opened
from spanlab.text.words import fold

_BLOCK = 16


def _terminology(task: Task) -> str:
    return "none" if task.corpus.name == "demo" else "auto"


def _gold(task: Task) -> list[Document]:
    return task.corpus.evaluation if task.size_name == "full" else task.texts


def _scored(measurement: Measurement, task: Task, found: list[Codes]) -> Measurement:
    """On gold mentions, F1 with codes is the accuracy."""
    gold = [entry.codes for entry in entries(_gold(task))]
    measurement.f1 = float(np.mean([a == b for a, b in zip(gold, found, strict=True)]))
    return measurement


def _vectoriser(vocabulary: list[str] | None = None) -> TfidfVectorizer:
    options = {"strip_accents": "unicode", "dtype": np.float32, "vocabulary": vocabulary}
    return TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), **options)


def fit(task: Task) -> Measurement:
    """From an empty cache, so the terminology is indexed too."""
    linker = RetrievalLinker(terminology=_terminology(task))
    linker.for_codes(task.corpus.training_entries).check()  # any download is not timed
    downloads, cache = store.cache_folder() / "corpora", task.folder / "empty-cache"
    cache.mkdir()
    if downloads.is_dir():
        (cache / downloads.name).symlink_to(downloads, target_is_directory=True)
    with environment({"SPANLAB_CACHE": str(cache)}), timed() as measurement:
        linker.fit(task.corpus.training, task.corpus.lexicon).save(task.folder / "retrieval")
    return measurement


def link(task: Task) -> Measurement:
    """Opening the model is timed too, though the peers' loading is not."""
    gold = _gold(task)
    with timed() as measurement:
        found = Linker.load(task.folder / "retrieval").link(gold)
    return _scored(measurement, task, found)


def fit_peer(task: Task) -> Measurement:
    """The names are given to it already read."""
    known = [entry for entry in task.corpus.training_entries if entry.codes]
    pairs = [pair for own in commonest_codes(known).values() for pair in own.items()]
    texts, codes = [text for text, _ in pairs], ["|".join(own) for _, own in pairs]
    if names := opened(_terminology(task), known):
        texts += [names.index.names[row] for row in range(len(names.index.names))]
        codes += [names.codes[row] for row in names.index.values.tolist()]
    with timed() as measurement:
        matrix = (tfidf := _vectoriser()).fit_transform(texts)
    sparse.save_npz(task.folder / "names.npz", matrix, compressed=False)
    content = [tfidf.get_feature_names_out().tolist(), tfidf.idf_.tolist(), codes]
    store.write_json(task.folder / "names.json", content, indent=None)
    return measurement


def nearest(task: Task, *, careful: bool) -> Measurement:
    """The tutorial asks scikit-learn about every mention.

    A careful user looks up the seen ones, and multiplies each distinct other by sparse postings.
    """
    vocabulary, weights, codes = store.read_json(task.folder / "names.json")
    tfidf, matrix = _vectoriser(vocabulary), sparse.load_npz(task.folder / "names.npz")
    tfidf.idf_ = np.array(weights, np.float32)
    mentions = entries(_gold(task))
    if not careful:
        search = NearestNeighbors(n_neighbors=1, metric="cosine", algorithm="brute").fit(matrix)
        with timed() as measurement:
            rows = search.kneighbors(tfidf.transform([m.text for m in mentions]))[1][:, 0]
        return _scored(measurement, task, [tuple(codes[row].split("|")) for row in rows])
    table = commonest_codes([entry for entry in task.corpus.training_entries if entry.codes])
    postings, best = matrix.T.tocsr(), {}
    with timed() as measurement:
        seen = [table.get(m.label, {}).get(fold(m.text)) for m in mentions]
        unseen = sorted({m.text for m, own in zip(mentions, seen, strict=True) if not own})
        for start in range(0, len(unseen), _BLOCK):
            block = unseen[start : start + _BLOCK]
            for text, row in zip(block, tfidf.transform(block) @ postings, strict=True):
                top = row.indices[row.data == row.data.max()].min() if row.nnz else 0
                best[text] = tuple(codes[top].split("|"))
        found = [own or best[m.text] for m, own in zip(mentions, seen, strict=True)]
    return _scored(measurement, task, found)
