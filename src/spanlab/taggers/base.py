"""The interface of every tagger, and their registry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from spanlab.components import Component, Evaluation
from spanlab.documents import Document, Entry, Mention
from spanlab.errors import SpanlabError
from spanlab.text.passages import apart, passages

READY_MADE = {"predictions": "path", "huggingface": "model", "flair": "model"}
"""The taggers that stand for other people's work, with the setting that names it."""


@dataclass(kw_only=True)
class Tagger(Component):
    kind = "tagger"
    registry: ClassVar[dict[str, str]] = {
        "best": "spanlab.taggers.hybrid.tagger:BestTagger",
        "fast": "spanlab.taggers.hybrid.tagger:FastTagger",
        "dictionary": "spanlab.taggers.dictionary:DictionaryTagger",
        "bilstm-crf": "spanlab.taggers.bilstm_crf:BiLstmCrfTagger",
        "transformer": "spanlab.taggers.transformer:TransformerTagger",
        "recipe": "spanlab.taggers.recipe:RecipeTagger",
        "controlled": "spanlab.taggers.controlled:ControlledTagger",
        "ensemble": "spanlab.taggers.ensemble:EnsembleTagger",
        "vaca-serrano": "spanlab.systems.recipes:VacaSerranoTagger",
        "partner": "spanlab.systems.recipes:PartnerTagger",
        "ku-ed": "spanlab.systems.recipes:KuEdTagger",
        "predictions": "spanlab.taggers.given:GivenPredictions",
        "huggingface": "spanlab.taggers.hugging_face:HuggingFaceTagger",
        "flair": "spanlab.taggers.flair_model:FlairTagger",
    }
    can_save: ClassVar[bool] = True
    """If not, a study fits it again whenever it is needed."""

    # Without an annotation, so that it is a setting only in a subclass that declares it.
    min_confidence = 0.0
    """Set it to have `predict` drop the mentions below it."""

    @property
    def uses_lexicon(self) -> bool:
        return False

    def tuning_documents(self, documents: Sequence[Document]) -> list[Document]:
        """Those of the training documents that `fit` scores but does not learn from."""
        return []

    def labelled_documents(self, documents: Sequence[Document]) -> list[Document]:
        """Those of the training documents whose mentions `fit` uses at all."""
        return list(documents)

    def check_on(self, training: Sequence[Document], inputs: Sequence[Document]) -> None:
        """Fail now, if that is quickly seen, when the tagger does not suit this corpus."""

    def keep_out(self, evaluation: Sequence[str]) -> None:
        """Give the texts to be scored, in case data that the tagger reads itself copies them."""

    def as_trained(self) -> "Tagger":
        """An untrained copy without the settings that act only after training."""
        return self.untrained()

    def set_as(self, other: "Tagger") -> Self:
        """Take the settings of a tagger that is the same `as_trained`."""
        vars(self).update(other.settings)
        return self

    def teacher(self) -> "Tagger | None":
        """The untrained tagger, if any, that `fit` trains first and then learns from."""
        return None

    def learn_from(self, teacher: "Tagger") -> None:
        """Give the trained `teacher`, so that the next `fit` need not train it."""
        raise NotImplementedError

    def spared_seconds(self) -> float:
        """What the work had once cost that this tagger has found in the cache, and not redone."""
        return 0

    def parts(self) -> list["Tagger"]:
        """The taggers, if any, whose predictions alone decide this one's."""
        return []

    def of_parts(self, parts: Sequence["Tagger"]) -> "Tagger":
        """This tagger, trained, given its trained `parts`."""
        raise NotImplementedError

    def combined(self, predictions: Sequence[Sequence[Document]]) -> list[Document]:
        """This tagger's predictions, given those of its `parts`."""
        raise NotImplementedError

    def fit(
        self,
        documents: Sequence[Document],
        lexicon: Sequence[Entry] = (),
        unlabelled: Sequence[str] = (),
    ) -> Self:
        if not any(d.mentions for d in documents) and not (lexicon and self.uses_lexicon):
            raise SpanlabError("The training documents have no mentions. Give labelled ones.")
        return super().fit(documents, lexicon, unlabelled)

    def predict(self, documents: Sequence[Document]) -> list[Document]:
        """Return the documents, in order, with predicted mentions. A long one is read in parts."""
        parts = [list(passages(document.id, [document.text])) for document in documents]
        tagged = iter(super().predict([passage.document for own in parts for passage in own]))
        return [
            document.with_mentions(apart(p.own(self._sure(next(tagged).mentions)) for p in own))
            for document, own in zip(documents, parts, strict=True)
        ]

    def _sure(self, mentions: Sequence[Mention]) -> list[Mention]:
        least = self.min_confidence
        return [m for m in mentions if m.confidence is None or m.confidence >= least]

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        """Predict from the texts alone. The gold serves only to count in the tables."""
        return Evaluation(self.predict([d.with_mentions(()) for d in gold]), {})
