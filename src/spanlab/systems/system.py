"""A tagger and an optional linker, trained, saved and used as one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spanlab import store
from spanlab.components import MANIFEST, claim_model_folder
from spanlab.corpora.loading import load_corpus
from spanlab.corpora.pool import unlabelled_pool
from spanlab.documents import Document, Entry
from spanlab.errors import SpanlabError
from spanlab.linking.base import Linker
from spanlab.progress import say
from spanlab.taggers.base import Tagger


@dataclass
class System:
    tagger: Tagger
    linker: Linker | None = None

    def fit(
        self,
        documents: Sequence[Document],
        lexicon: Sequence[Entry] = (),
        unlabelled: Sequence[str] = (),
    ) -> Self:
        if self.linker:  # the quick one first, so that a corpus without codes fails at once
            self.linker.fit(documents, lexicon, unlabelled)
        self.tagger.fit(documents, lexicon, unlabelled)
        return self

    def fit_corpus(self, source: str | Path) -> Self:
        """Train on everything but the evaluation split of a corpus, by name or path."""
        corpus = load_corpus(source)
        unlabelled: Sequence[str] = ()
        if self.tagger.uses_unlabelled:
            self.tagger.check()  # before the pool, which may have corpora to download
            unlabelled = unlabelled_pool(corpus, source).texts
        say(corpus.describe())
        self.tagger.keep_out([document.text for document in corpus.evaluation])
        return self.fit(corpus.training, corpus.lexicon, unlabelled)

    def predict(self, documents: Sequence[Document]) -> list[Document]:
        tagged = self.tagger.predict(documents)
        return self.linker.predict(tagged) if self.linker else tagged

    def save(self, folder: Path | str) -> None:
        claim_model_folder(Path(folder))
        parts = [part for part in (self.tagger, self.linker) if part]
        with store.atomic(Path(folder)) as draft:
            for part in parts:
                part.save(draft / part.kind)
            store.write_manifest(draft / MANIFEST, "system", {"files": [p.kind for p in parts]})

    @classmethod
    def load(cls, folder: Path | str, *, exact: bool = False, only_predict: bool = False) -> Self:
        linker = load_linker(Path(folder)) if has_linker(Path(folder)) else None
        return cls(
            Tagger.load(Path(folder, Tagger.kind), exact=exact, only_predict=only_predict), linker
        )


def has_linker(folder: Path) -> bool:
    return Linker.kind in store.read_manifest(folder / MANIFEST, "system")["files"]


def tagger_name(folder: Path) -> str:
    return str(store.read_manifest(folder / Tagger.kind / MANIFEST, "component")[Tagger.kind])


def load_linker(folder: Path) -> Linker:
    """A saved system's linker, without the cost of loading its tagger."""
    if not has_linker(folder):
        raise SpanlabError(f"The model in {folder} has no linker. Train one with --linker svm.")
    return Linker.load(folder / Linker.kind)
