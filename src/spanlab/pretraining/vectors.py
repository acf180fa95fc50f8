"""FastText word vectors, kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import FastText, KeyedVectors
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.fasttext import ft_ngram_hashes, load_facebook_vectors
from numpy.typing import NDArray

from spanlab import store
from spanlab.errors import SpanlabError, first_line
from spanlab.progress import progress
from spanlab.text.words import sentence_words

_REVISION = 1


@dataclass(frozen=True)
class WordVectors:
    """Vectors of known words, and of character n-grams from which any other word's is built."""

    index: dict[str, int]
    vectors: NDArray[np.float32]
    ngrams: NDArray[np.float32]
    ngram_sizes: tuple[int, int] = (3, 6)
    lowercase: bool = False

    def vector(self, word: str) -> NDArray[np.float32]:
        word = word.lower() if self.lowercase else word
        found: NDArray[np.float32] = np.zeros(self.vectors.shape[1], np.float32)
        if word in self.index:
            found = self.vectors[self.index[word]]
        elif len(self.ngrams):
            if rows := ft_ngram_hashes(word, *self.ngram_sizes, len(self.ngrams)):
                found = self.ngrams[rows].mean(axis=0)
        elif word.lower() in self.index:
            found = self.vectors[self.index[word.lower()]]
        return found

    def save(self, stem: Path) -> None:
        content = {"index": self.index, "sizes": self.ngram_sizes, "lowercase": self.lowercase}
        store.write_json(stem.with_suffix(".json"), content)
        np.savez(stem.with_suffix(".npz"), vectors=self.vectors, ngrams=self.ngrams)

    @classmethod
    def load(cls, stem: Path) -> "WordVectors":
        content = store.read_json(stem.with_suffix(".json"))
        with np.load(stem.with_suffix(".npz")) as arrays:
            vectors, ngrams = arrays["vectors"], arrays["ngrams"]
        return cls(content["index"], vectors, ngrams, tuple(content["sizes"]), content["lowercase"])

    @classmethod
    def from_gensim(cls, keyed: Any, *, lowercase: bool = False) -> "WordVectors":
        if not hasattr(keyed, "vectors_ngrams"):
            return cls(keyed.key_to_index, keyed.vectors, keyed.vectors[:0])
        sizes = (keyed.min_n, keyed.max_n)
        return cls(keyed.key_to_index, keyed.vectors, keyed.vectors_ngrams, sizes, lowercase)


def pretrained_vectors(name: str) -> WordVectors:
    """Load FastText's `.bin` or `.vec`, a gensim file (a pickle), or a name that Flair knows."""
    try:
        if name.endswith((".bin", ".bin.gz")):
            return WordVectors.from_gensim(load_facebook_vectors(Path(name).resolve(strict=True)))
        if name.endswith((".vec", ".vec.gz", ".txt")):
            path = Path(name).resolve(strict=True)
            return WordVectors.from_gensim(KeyedVectors.load_word2vec_format(path))
        from flair.embeddings import WordEmbeddings

        resolver = WordEmbeddings(None, vocab={}, embedding_length=1)
        keyed = KeyedVectors.load(str(resolver.resolve_precomputed_path(name)))
        return WordVectors.from_gensim(getattr(keyed, "wv", keyed))
    except Exception as error:  # a download or a pickle can fail in any way
        raise SpanlabError(
            f"Cannot load the word vectors {name!r} ({first_line(error)}). Check the name and your "
            "connection, give the path of a .bin or .vec file, or use 'auto' to train some."
        ) from error


def train_vectors(texts: Sequence[str], *, epochs: int) -> WordVectors:
    """Train, or find in the cache, skip-gram vectors with tables sized to the text."""

    def build(folder: Path) -> None:
        shared: dict[str, str] = {}  # one string object for each distinct word
        lines = [
            [shared.setdefault(word, word) for word in sentence]
            for text in texts
            for sentence in sentence_words(text.lower())
        ]
        with progress(None, "FastText vectors", total=epochs, unit="epoch") as bar:
            callback = CallbackAny2Vec()
            callback.on_epoch_end = lambda model: bar.update()
            model = FastText(
                lines,
                sg=1,
                vector_size=100,
                min_count=2 if len(shared) > 10_000 else 1,
                sample=1e-4 if len(shared) > 10_000 else 1e-3,
                alpha=0.05,
                bucket=min(max(4 * len(shared), 1000), 300_000),
                epochs=epochs,
                workers=1,  # the only way in which gensim repeats its results
                seed=0,
                callbacks=[callback],
            )
        WordVectors.from_gensim(model.wv, lowercase=True).save(folder / "vectors")

    key = store.fingerprint(_REVISION, texts, epochs)
    return WordVectors.load(store.cached("word-vectors", key, build) / "vectors")
