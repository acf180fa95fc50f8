"""TF-IDF over character n-grams, and a linear SVM for each code."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from spanlab.errors import SpanlabError
from spanlab.linking.base import Link, Linker, Occurrence
from spanlab.linking.linear import read_linear, write_linear
from spanlab.linking.lookup import commonest_codes
from spanlab.progress import progress
from spanlab.text.words import fold

_NEGLIGIBLE = 1e-3
_BLOCK = 2000


@dataclass(kw_only=True)
class SvmLinker(Linker):
    """Chooses among the codes that the mention's label had in training, one SVM against the rest.

    Each distinct mention is one example, so that frequent ones do not drown the rare. A mention
    with an unknown label, or without any known n-gram, gets no code.
    """

    name = "svm"
    c: PositiveFloat = 10.0
    shortest_ngram: PositiveInt = 2
    longest_ngram: PositiveInt = 4
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shortest_ngram > self.longest_ngram:
            raise SpanlabError("svm: shortest_ngram is over longest_ngram. Swap them.")

    def _vectorizer(self, vocabulary: list[str] | None = None) -> TfidfVectorizer:
        sizes = (self.shortest_ngram, self.longest_ngram)
        return TfidfVectorizer(
            analyzer="char_wb", ngram_range=sizes, sublinear_tf=True, vocabulary=vocabulary
        )

    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None:
        table = commonest_codes(examples)
        self._tfidf = self._vectorizer().fit([text for own in table.values() for text in own])
        self._classes = sorted({(label, c) for label, own in table.items() for c in own.values()})
        features = {label: self._tfidf.transform(list(own)) for label, own in table.items()}
        rows, intercepts = [], []
        for label, codes in progress(self._classes, "Training svm", unit="code"):
            is_code = np.array([own == codes for own in table[label].values()])
            weights, intercept = np.zeros((1, len(self._tfidf.idf_))), 0.0
            if not is_code.all():
                svm = LinearSVC(C=self.c, dual=True, tol=1e-2, random_state=self.seed)
                svm.fit(features[label], is_code)
                weights, intercept = svm.coef_, svm.intercept_[0]
            rows.append(sparse.csr_array(weights * (abs(weights) > _NEGLIGIBLE), dtype=np.float32))
            intercepts.append(intercept)
        self._weights = sparse.vstack(rows).T.tocsr()
        self._intercepts = np.array(intercepts)

    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]:
        keys = {(m.label, m.text): (m.label, fold(m.text)) for m in mentions}
        distinct, answers = sorted({key for key in keys.values() if key[1]}), {}
        labels = np.array([label for label, _ in self._classes])
        for start in range(0, len(distinct), _BLOCK):
            block = distinct[start : start + _BLOCK]
            features = self._tfidf.transform([text for _, text in block])
            scores = (features @ self._weights).toarray() + self._intercepts
            allowed = np.array([label for label, _ in block])[:, None] == labels
            best = np.where(allowed, scores, -np.inf).argmax(axis=1)
            choices, has_evidence = allowed.sum(axis=1), np.diff(features.indptr) > 0
            for row in np.flatnonzero((choices == 1) | (choices > 1) & has_evidence):
                answers[block[row]] = self._classes[best[row]][1]
        return [Link(answers.get(keys[m.label, m.text], ())) for m in mentions]

    def _write(self, folder: Path) -> None:
        content = {"classes": self._classes}
        write_linear(folder, self._tfidf, self._weights, self._intercepts, content)

    def _read(self, folder: Path) -> None:
        self._tfidf, self._weights, self._intercepts, content = read_linear(
            folder, self._vectorizer
        )
        self._classes = [(label, tuple(codes)) for label, codes in content["classes"]]
