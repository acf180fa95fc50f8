"""A TF-IDF vectoriser and the weights over it, as JSON and arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from spanlab import store


def write_linear(
    folder: Path, tfidf: TfidfVectorizer, weights: Any, intercepts: Any, content: dict[str, Any]
) -> None:
    ngrams = tfidf.get_feature_names_out().tolist()
    store.write_json(folder / "svm.json", {"ngrams": ngrams, **content})
    np.savez(folder / "vectors.npz", idf=tfidf.idf_, intercepts=intercepts)
    sparse.save_npz(folder / "weights.npz", weights, compressed=False)


def read_linear(
    folder: Path, vectorizer: Callable[[list[str]], TfidfVectorizer]
) -> tuple[TfidfVectorizer, Any, Any, dict[str, Any]]:
    content = store.read_json(folder / "svm.json")
    tfidf = vectorizer(content["ngrams"])
    with np.load(folder / "vectors.npz") as arrays:
        tfidf.idf_, intercepts = arrays["idf"], arrays["intercepts"]
    return tfidf, sparse.load_npz(folder / "weights.npz"), intercepts, content
