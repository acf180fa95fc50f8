"""A transformer with every part of the three papers' recipes as a setting."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from spanlab import store
from spanlab.components import Evaluation, Table
from spanlab.documents import Document, Entry, Mention
from spanlab.errors import SpanlabError
from spanlab.pretraining.encoders import SMALL, small_encoder, vocabulary_of
from spanlab.scoring.tokens import tally_confusions
from spanlab.taggers.aggregation import Aggregation
from spanlab.taggers.base import Tagger
from spanlab.taggers.labels import by_word_forms, read_silver
from spanlab.taggers.neural import Encoded, outputs_of
from spanlab.taggers.rules import Rule, apply_rules
from spanlab.taggers.transformer import TransformerTagger
from spanlab.text.batches import Array
from spanlab.text.inner import InnerCuts
from spanlab.text.subwords import cut, cut_apart
from spanlab.text.tags import Scheme, mention_spans
from spanlab.text.tweets import Splitting, WordSplitter, count_words, cut_at, without_emoji
from spanlab.text.units import Splitter, Unit, units

SELF = "self"
_EXTRAS_FILE = "recipe.json"


@dataclass(kw_only=True)
class RecipeTagger(TransformerTagger):
    """docs/recipes.md describes each setting. With none given, it trains as `transformer` does.

    `reading_unit`, `by_piece`, `rules` and `leak_gold` act only after training, so one trained
    model serves all their values.
    """

    name = "recipe"

    scheme: Scheme = "BIO"
    splitter: Splitter = "default"
    training_unit: Unit = 1
    words: Splitting = "default"
    replace_emoji: bool = False
    cut_at_gold: bool = False
    labels_by: Literal["offsets", "words"] = "offsets"
    training_texts: PositiveInt | None = None
    silver: str | None = None

    vocabulary: PositiveInt | str = 8000
    pretraining_tokens: PositiveInt = 80_000_000
    adaptation_tokens: NonNegativeInt = 0
    adapt_on: Literal["all", "training", "others"] = "all"

    stop_on: Literal["entities", "tokens"] = "entities"
    tuning_seed: NonNegativeInt = 0
    adam_epsilon: PositiveFloat = 1e-8
    attention_dropout: bool = True
    early_exit: bool = False

    reading_unit: Unit | None = None
    by_piece: bool = False
    rules: list[Rule] = field(default_factory=list)
    leak_gold: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.rules = [rule for rule in get_args(Rule) if rule in self.rules]
        if self.silver == SELF and not self.training_texts:
            raise SpanlabError(
                f"{self.name}: silver='self' labels the texts whose gold is set aside. "
                "Set training_texts to how many keep theirs."
            )
        self.silver = self.silver and os.path.expanduser(self.silver)  # noqa: PTH111 - keeps `./`
        self.losses: Table = []
        """The held-out loss during masked-language training, if there was any."""
        self._split = WordSplitter(self.words, {})
        self._scored: Sequence[str] = ()
        self._is_training = False

    @property
    def uses_unlabelled(self) -> bool:
        is_adapted = bool(self.adaptation_tokens) and self.adapt_on != "training"
        return self.backbone == SMALL or is_adapted

    @property
    def _silver_path(self) -> Path | None:
        return Path(self.silver) if self.silver and self.silver != SELF else None

    def identity(self) -> list[Any]:
        """Which silver texts are dropped depends on the texts to be scored."""
        return [*super().identity(), *([self._scored] if self._silver_path else [])]

    def check(self) -> None:
        if self._silver_path and not self._silver_path.exists():
            raise SpanlabError(
                f"The silver data {self.silver} is missing. Give its path, or 'self'."
            )
        if self.backbone != SMALL:
            TransformerTagger.check(self.untrained(adaptation_tokens=0))
        elif isinstance(self.vocabulary, str):
            vocabulary_of(self.vocabulary, [])

    def keep_out(self, evaluation: Sequence[str]) -> None:
        self._scored = evaluation

    def as_trained(self) -> Tagger:
        return self.untrained(reading_unit=None, by_piece=False, rules=[], leak_gold=False)

    def parts(self) -> list[Tagger]:
        return [self.untrained(rules=[])] if self.rules else []

    def of_parts(self, parts: Sequence[Tagger]) -> Tagger:
        return parts[0].set_as(self)

    def combined(self, predictions: Sequence[Sequence[Document]]) -> list[Document]:
        return [apply_rules(document, self.rules) for document in predictions[0]]

    def labelled_documents(self, documents: Sequence[Document]) -> list[Document]:
        """With `training_texts`, the tuning slice and a fixed draw of so many of the others."""
        tuning = set(map(id, self.tuning_documents(documents)))
        others = sorted((d for d in documents if id(d) not in tuning), key=lambda d: d.id)
        aside = random.Random(0).sample(others, len(others))[self.training_texts or len(others) :]
        unused = set(map(id, aside))
        return [document for document in documents if id(document) not in unused]

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        learning, tuning = self._slices(documents)
        used = set(map(id, self.labelled_documents(documents)))
        learning = [document for document in learning if id(document) in used]
        if self.labels_by == "words":
            learning = list(map(by_word_forms, learning))
        if self.words == "hashtags":
            self._split = WordSplitter(self.words, count_words(d.text for d in documents))
        if self._silver_path:
            scored = [*self._scored, *(document.text for document in tuning)]
            learning += read_silver(self._silver_path, documents, scored)
        self._is_training = True
        try:
            self._learn(documents, learning, tuning, unlabelled)
            if self.silver == SELF:
                aside = [d.with_mentions(()) for d in documents if id(d) not in used]
                found = self._run(aside, self.network.infer)
                silver = [d.with_mentions(self._decode(own, rows)) for d, own, rows in found]
                self._learn(documents, learning + silver, tuning, unlabelled)
        finally:
            self._is_training = False

    def _source(self, training: Sequence[str], unlabelled: Sequence[str]) -> str:
        from spanlab.pretraining.masked import LOSSES_FILE, Masking, adapted

        source = self.backbone
        if source == SMALL:
            source = str(small_encoder(unlabelled, self.vocabulary, self.pretraining_tokens))
        if self.adaptation_tokens:
            own = set(training)
            others = [text for text in unlabelled if text not in own]
            texts = {"all": unlabelled, "training": training, "others": others}[self.adapt_on]
            if not texts:
                raise SpanlabError(
                    f"{self.name}: adapt_on='others' finds no text beside the training texts. "
                    "Add an `unlabelled` folder to the corpus."
                )
            masking = Masking(
                self.adaptation_tokens,
                self.learning_rate,
                freeze_embeddings=self.freeze_embeddings,
                bfloat16=self.bfloat16,
            )
            source = str(adapted(source, texts, masking))
        if source != self.backbone:
            self.losses = store.read_json(Path(source, LOSSES_FILE))
        return source

    def _inner_cuts(self, learning: Sequence[Document]) -> InnerCuts | None:
        """Any other way of splitting is a paper's, and stays as the paper had it."""
        return InnerCuts.learned(learning) if self.words == "default" else None

    def _encode(self, documents: Sequence[Document]) -> list[Encoded]:
        return list(map(self._encode_one, documents))

    def _encode_one(self, document: Document) -> Encoded:
        """Only training documents have mentions here, and scored ones under `leak_gold`."""
        text = without_emoji(document.text) if self.replace_emoji else document.text
        words = self._words(text) if self._inner else self._split(text)
        if is_cut := self.cut_at_gold or self.leak_gold:
            words = cut_at(words, mention_spans(document.mentions).ravel().tolist())
        unit = (None if self._is_training else self.reading_unit) or self.training_unit
        cutter = cut_apart if is_cut or self._inner or self.words != "default" else cut
        pieces = cutter(self.tokenizer, text, words, units(text, words, unit, self.splitter))
        windows = self._windows(pieces.sentences, self._limit)
        if unit == "truncated" and windows:
            end = windows[0].end
            return Encoded(
                words, pieces.spans[:end], pieces.ids[:end], [windows[0]._replace(keep_end=end)]
            )
        return Encoded(words, pieces.spans, pieces.ids, windows)

    def _decode(
        self, encoded: Encoded, outputs: Array, method: Aggregation | None = None
    ) -> list[Mention]:
        if self.by_piece and not self._is_training:
            spans = encoded.spans  # pieces of one character share their start; the last stands
            encoded = replace(encoded, words=spans[np.diff(spans[:, 0], append=-1) != 0])
        return super()._decode(encoded, outputs, method)

    def _f1(self, gold: Sequence[Document], encoded: list[Encoded]) -> float:
        if self.stop_on == "entities":
            return super()._f1(gold, encoded)
        each = zip(gold, encoded, outputs_of(encoded, self.network.infer), strict=True)
        rows = [row for own in each for row in self._confusions(*own)]
        return tally_confusions({document.id for document in gold}, rows).scores("macro").f1

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        return self.combined([super()._predict(documents)])

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        inputs = gold if self.leak_gold else [document.with_mentions(()) for document in gold]
        predictions, tables = self._evaluate(gold, inputs, [self.aggregation])
        found = self.combined([predictions[self.aggregation]])
        return Evaluation(found, tables | {"losses": self.losses})

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        extras: dict[str, Any] = {"losses": self.losses, "word_counts": self._split.counts}
        store.write_json(folder / _EXTRAS_FILE, extras, indent=None)

    def _read(self, folder: Path) -> None:
        super()._read(folder)
        extras = store.read_json(folder / _EXTRAS_FILE)
        self.losses, self._split = extras["losses"], WordSplitter(self.words, extras["word_counts"])
