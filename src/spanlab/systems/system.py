"""A tagger, and optionally a linker and clinical impact, as one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spanlab import store
from spanlab.components import MANIFEST, Component, claim_model_folder
from spanlab.corpora.loading import load_corpus
from spanlab.corpora.pool import unlabelled_pool
from spanlab.documents import Corpus, Document, Entry
from spanlab.errors import SpanlabError
from spanlab.impact.base import ImpactClassifier
from spanlab.linking.base import Linker
from spanlab.progress import say
from spanlab.taggers.base import Tagger

_IMPACT = ImpactClassifier.kind


@dataclass
class System:
    tagger: Tagger
    linker: Linker | None = None
    impact: ImpactClassifier | None = None

    def __post_init__(self) -> None:
        if self.impact and not self.linker:
            raise SpanlabError("Clinical impact cites codes as its evidence. Add a linker.")

    @property
    def _parts(self) -> list[Component]:
        """The quick ones first, so that a corpus without codes or impact fails at once."""
        return [part for part in (self.impact, self.linker, self.tagger) if part]

    def fit(
        self,
        documents: Sequence[Document],
        lexicon: Sequence[Entry] = (),
        unlabelled: Sequence[str] = (),
    ) -> Self:
        for part in self._parts:
            part.fit(documents, lexicon, unlabelled)
        return self

    def fit_corpus(self, source: str | Path, evidence: str | Path | None = None) -> Self:
        """Train on everything but the evaluation split of a corpus, by name or path.

        With `evidence`, a folder of IOB2 sentences, clinical impact is learned from those.
        """
        return self.fit_loaded(load_corpus(source), source, evidence)

    def fit_loaded(self, corpus: Corpus, source: str | Path, evidence: str | Path | None) -> Self:
        from spanlab.corpora.evidence import read_evidence
        from spanlab.impact.mentions import MentionImpact
        from spanlab.impact.sentences import training_examples

        if evidence and not isinstance(self.impact, MentionImpact):
            raise SpanlabError("Only `mentions` learns from evidence. Give --impact mentions.")
        sentences, unlabelled = read_evidence(evidence) if evidence else None, list[str]()
        if wanting := [part for part in self._parts if part.uses_unlabelled]:
            for part in wanting:  # before the pool, which may have corpora to download
                part.check()
            unlabelled = unlabelled_pool(corpus, source).texts
        say(corpus.describe())
        self.tagger.keep_out([document.text for document in corpus.evaluation])
        # LivingNER's flags are for linkers. They would only hide the subtask 3 tables from impact.
        for part in self._parts[1 if sentences else 0 :]:
            own = corpus.flagged() if part is self.linker else corpus
            part.fit(own.training, own.lexicon, unlabelled)
        if sentences and isinstance(self.impact, MentionImpact):
            examples, dropped = training_examples(sentences, self.coded, corpus)
            say(f"Sentences of evidence dropped for being in an evaluation text: {dropped:,}.")
            self.impact.learn(examples)
        return self

    def coded(self, documents: Sequence[Document]) -> list[Document]:
        """The documents with their mentions and codes, but without clinical impact."""
        tagged = self.tagger.predict(documents)
        return self.linker.predict(tagged) if self.linker else tagged

    def predict(self, documents: Sequence[Document]) -> list[Document]:
        coded = self.coded(documents)
        return self.impact.predict(coded) if self.impact else coded

    def save(self, folder: Path | str) -> None:
        claim_model_folder(Path(folder))
        parts = self._parts[::-1]
        with store.atomic(Path(folder)) as draft:
            for part in parts:
                part.save(draft / part.kind)
            store.write_manifest(draft / MANIFEST, "system", {"files": [p.kind for p in parts]})

    @classmethod
    def load(cls, folder: Path | str, *, exact: bool = False, only_predict: bool = False) -> Self:
        kinds, folder = kinds_of_parts(Path(folder)), Path(folder)
        return cls(
            Tagger.load(folder / Tagger.kind, exact=exact, only_predict=only_predict),
            load_linker(folder) if Linker.kind in kinds else None,
            ImpactClassifier.load(folder / _IMPACT) if _IMPACT in kinds else None,
        )


def kinds_of_parts(folder: Path) -> list[str]:
    return list(store.read_manifest(folder / MANIFEST, "system")["files"])


def tagger_name(folder: Path) -> str:
    return str(store.read_manifest(folder / Tagger.kind / MANIFEST, "component")[Tagger.kind])


def load_linker(folder: Path) -> Linker:
    """A saved system's linker, without the cost of loading its tagger."""
    if Linker.kind not in kinds_of_parts(folder):
        raise SpanlabError(
            f"The model in {folder} has no linker. Train one with --linker svm or retrieval."
        )
    return Linker.load(folder / Linker.kind)
