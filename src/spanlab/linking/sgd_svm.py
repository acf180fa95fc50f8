"""Vaca-Serrano's baseline: TF-IDF, and a linear SVM trained by SGD with balanced classes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier

from spanlab.errors import Diverged, first_line
from spanlab.linking.base import Link, Linker, Occurrence, contexts, only_codes
from spanlab.linking.linear import read_linear, write_linear
from spanlab.machine import threads
from spanlab.text.context import marked

_BLOCK = 2000


@dataclass(kw_only=True)
class SgdSvmLinker(Linker):
    """Every mention of every label is an example, and every set of codes a class.

    The paper does not say what it read: the mention alone, or with `neighbours` as the paper's
    transformer did. Nor does it set n-grams, so `char` means single characters.
    """

    name = "sgd-svm"

    min_df: PositiveInt = 1
    max_df: Annotated[float, Field(gt=0, le=1)] = 1.0
    analyzer: Literal["word", "char", "char_wb"] = "word"
    lowercase: bool = True
    longest_ngram: PositiveInt = 1
    alpha: PositiveFloat = 0.01
    max_iter: PositiveInt = 100
    eta0: PositiveFloat = 0.01
    power_t: PositiveFloat = 0.5
    schedule: Literal["optimal", "invscaling"] = "optimal"
    balanced: bool = True
    neighbours: NonNegativeInt | None = None
    fixed_labels: bool = False
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    def _texts(self, mentions: Sequence[Occurrence]) -> list[str]:
        if self.neighbours is None:
            return [mention.text for mention in mentions]
        around = zip(mentions, contexts(mentions, self.neighbours), strict=True)
        return [before + marked(mention.text) + after for mention, (before, after) in around]

    def _vectorizer(self, vocabulary: list[str] | None = None) -> TfidfVectorizer:
        chosen = {n: self.settings[n] for n in ("min_df", "max_df", "analyzer", "lowercase")}
        return TfidfVectorizer(**chosen, ngram_range=(1, self.longest_ngram), vocabulary=vocabulary)

    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None:
        self._fixed = only_codes(examples) if self.fixed_labels else {}
        self._classes = sorted({example.codes for example in examples})
        self._tfidf = self._vectorizer()
        try:
            features = self._tfidf.fit_transform(self._texts(examples))
        except ValueError as error:
            raise Diverged(
                f"sgd-svm finds no terms ({first_line(error)}). Lower min_df, or raise max_df."
            ) from error
        weights, self._intercepts = np.zeros((1, features.shape[1])), np.zeros(1)
        if len(self._classes) > 1:
            svm = SGDClassifier(
                **{name: self.settings[name] for name in ("alpha", "max_iter", "eta0", "power_t")},
                learning_rate=self.schedule,
                class_weight="balanced" if self.balanced else None,
                random_state=self.seed,
                n_jobs=threads(),
            )
            number = {codes: index for index, codes in enumerate(self._classes)}
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                warnings.filterwarnings("ignore", "The number of unique classes")
                svm.fit(features, [number[example.codes] for example in examples])
            weights, self._intercepts = svm.coef_, svm.intercept_
        if len(self._classes) == 2:  # it gives only the second one's scores
            weights, self._intercepts = (
                np.concatenate([-a, a]) for a in (weights, self._intercepts)
            )
        self._weights = sparse.csr_array(weights.T, dtype=np.float32)

    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]:
        texts, found = self._texts(mentions), dict[str, int]()
        distinct = list(dict.fromkeys(texts))
        for start in range(0, len(distinct), _BLOCK):
            block = distinct[start : start + _BLOCK]
            scores = (self._tfidf.transform(block) @ self._weights).toarray() + self._intercepts
            found.update(zip(block, scores.argmax(axis=1).tolist(), strict=True))
        return [
            Link(self._fixed.get(mention.label) or self._classes[found[text]])
            for mention, text in zip(mentions, texts, strict=True)
        ]

    def _write(self, folder: Path) -> None:
        content = {"classes": self._classes, "fixed": self._fixed}
        write_linear(folder, self._tfidf, self._weights, self._intercepts, content)

    def _read(self, folder: Path) -> None:
        self._tfidf, self._weights, self._intercepts, content = read_linear(
            folder, self._vectorizer
        )
        self._classes = list(map(tuple, content["classes"]))
        self._fixed = {label: tuple(codes) for label, codes in content["fixed"].items()}
