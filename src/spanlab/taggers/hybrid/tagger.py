"""The taggers `best` and `fast`: their settings, and the steps of a fit."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from safetensors.numpy import load_file, save_file

from spanlab import store
from spanlab.components import Evaluation
from spanlab.documents import Document, Entry, Mention, entries, in_batches
from spanlab.progress import progress, say
from spanlab.scoring.entities import score_entities
from spanlab.taggers.base import Tagger
from spanlab.taggers.hybrid import lessons
from spanlab.taggers.hybrid.decoding import (
    calibrated,
    candidates,
    chosen,
    outcomes_of,
    temperature_for,
)
from spanlab.taggers.hybrid.gazetteer import Gazetteer, as_arrays, from_arrays
from spanlab.taggers.hybrid.silver import informative
from spanlab.taggers.hybrid.sources import Sources
from spanlab.taggers.hybrid.substitution import rare_entries, substituted
from spanlab.taggers.neural import Encoded, Infer, NeuralTagger, outputs_of
from spanlab.taggers.plan import Example, planned
from spanlab.terminology.choice import AUTO
from spanlab.text.batches import Array
from spanlab.text.units import runs
from spanlab.text.words import sentences

if TYPE_CHECKING:
    from spanlab.taggers.hybrid.network import SpanNetwork, Vote

Share = Annotated[float, Field(ge=0, le=1)]
Head = Literal["span", "crf"]
_AFTER_TRAINING = ("min_confidence", "consistency", "nested")
_FOLDS_WITHOUT_TUNING = 20


@dataclass(kw_only=True)
class BestTagger(NeuralTagger):
    """Networks that score every phrase, from a frozen encoder, word vectors and dictionaries.

    docs/best.md describes the recipe and each setting.
    """

    name = "best"
    revision = 1

    backbone: str | None = "google-bert/bert-base-multilingual-cased"
    depth: Annotated[float, Field(gt=0, le=1)] = 2 / 3
    adaptation_tokens: NonNegativeInt = 0
    fasttext: str | None = AUTO
    terminology: str = AUTO
    dictionary: bool = True
    guard: bool = True
    use_lexicon: bool = True
    substitute: bool = False
    silver_words: NonNegativeInt = 0

    heads: Annotated[list[Head], Field(min_length=1)] = field(
        default_factory=lambda: ["span", "crf"]
    )
    networks: PositiveInt = 4
    hidden_size: PositiveInt = 96
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.35
    joined_words: NonNegativeInt = 50
    averaged_epochs: NonNegativeInt = 2

    min_confidence: Share = 0.45
    consistency: Share = 0.3
    nested: bool = True

    epochs: PositiveInt = 8
    learning_rate: PositiveFloat = 4e-3
    patience: PositiveInt = 4
    tuning_share: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    negatives: Share = 0.2

    def __post_init__(self) -> None:
        for name in ("backbone", "fasttext"):
            if isinstance(switch := getattr(self, name), bool):
                setattr(self, name, getattr(type(self), name) if switch else None)
        super().__post_init__()
        self.heads = sorted(set(self.heads), reverse=True)
        self.labels: list[str] = []
        self.temperature = 1.0
        self._sources: Sources
        self._vote: Vote
        self._gazetteers: list[Gazetteer] = []
        self._teacher: Tagger | None = None
        self._remembers, self._spared = False, 0.0

    @property
    def uses_lexicon(self) -> bool:
        return self.use_lexicon and (self.dictionary or self.substitute)

    @property
    def uses_unlabelled(self) -> bool:
        return self.fasttext == AUTO or bool(self.silver_words or self.adaptation_tokens)

    @property
    def _learner(self) -> "BestTagger":
        """The settings of this tagger's own networks."""
        return self

    def check(self) -> None:
        Sources.check(self)

    def spared_seconds(self) -> float:
        encoder = self._sources.encoder
        return self._spared + (encoder.spared_seconds if encoder else 0)

    def as_trained(self) -> Tagger:
        return self.untrained(**{name: getattr(type(self), name) for name in _AFTER_TRAINING})

    def teacher(self) -> Tagger | None:
        own = {name: self.settings[name] for name in BestTagger().settings} | {"silver_words": 0}
        return BestTagger.configured(own).as_trained() if self.silver_words else None

    def learn_from(self, teacher: Tagger) -> None:
        self._teacher = teacher

    def tuning_documents(self, documents: Sequence[Document]) -> list[Document]:
        """None: each network holds out another fold, and the dictionaries know them all."""
        return []

    def is_watched(self, documents: Sequence[Document]) -> bool:
        return bool(self.tuning_share) and len(documents) > 1

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        start, own = time.perf_counter(), self._learner
        listed = lexicon if self.uses_lexicon else []
        known = [*entries(documents), *listed]
        self.labels = sorted({entry.label for entry in known})
        self._inner = self._inner_cuts(documents)
        texts = unlabelled or [document.text for document in documents]
        self._sources = Sources.gathered(own, lessons.phrase_width(known), known, texts)
        silver = self._silver(documents, lexicon, unlabelled)
        folds = self._folds(documents, listed)
        taught = self._examples_of(silver, self._described(silver, self._gazetteers, True))
        self._train(folds, [example._replace(is_positive=True) for example in taught], start)

    def _silver(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> list[Document]:
        """Unlabelled sentences, with the teacher's mentions."""
        if not (untrained := self.teacher()):
            return []
        texts = informative(unlabelled, documents, self._sources.direction, self.silver_words)
        if not texts:
            say(
                f"{self.name} has no unlabelled text for its teacher to label, and learns from "
                "the gold alone. Add an `unlabelled` folder to the corpus."
            )
            return []
        teacher = self._teacher or untrained.fit(documents, lexicon, unlabelled)
        silver = teacher.evaluate(texts).predictions
        self._teacher, self._spared = None, teacher.spared_seconds()
        return silver

    def _folds(self, documents: Sequence[Document], lexicon: Sequence[Entry]) -> list[lessons.Fold]:
        count = round(1 / self.tuning_share) if self.tuning_share else _FOLDS_WITHOUT_TUNING
        fold, width = lessons.fold_numbers(documents, lexicon, count), self._sources.features.width
        texts = [(d, self._words(d.text), fold[d.id], False) for d in documents]
        if lost := sum(lessons.out_of_reach(d, spans, width) for d, spans, *_ in texts):
            say(f"{lost:,} training mention(s) are not whole words, or have over {width} of them.")
        listed = map(lessons.as_document, lexicon)
        texts += [(d, self._words(d.text), fold[d.id], True) for d in listed]
        counts = lessons.counted(texts, self.labels, width) if self.dictionary else []
        self._gazetteers = [own.gazetteer() for own in counts]
        rare, folds = rare_entries(lexicon, documents) if self.substitute else [], []
        for number in progress(range(count), f"Reading for {self.name}", unit="fold"):
            own = [document for document in documents if fold[document.id] == number]
            more = [entry for entry in rare if fold[entry.document] == number]
            made = [substituted(more, own, self._sources.direction)] if more else []
            gazetteers = [c.gazetteer(number) for c in counts] if self.guard else self._gazetteers
            encoded = self._described(own, gazetteers, True)
            # Drawn like negatives: in every epoch, they would make any new word seem a mention.
            invented = self._examples_of(made, self._described(made, gazetteers, True))
            examples = [example._replace(is_positive=False) for example in invented]
            folds.append(lessons.Fold(own, encoded, self._examples_of(own, encoded) + examples))
        return folds

    def _examples_of(self, documents: list[Document], encoded: list[Encoded]) -> list[Example]:
        pairs = zip(documents, encoded, strict=True)
        return [example for pair in pairs for example in lessons.examples(*pair, self.labels)]

    def _train(self, folds: list[lessons.Fold], silver: list[Example], start: float) -> None:
        from spanlab.devices import seeded
        from spanlab.taggers.hybrid.network import Vote
        from spanlab.taggers.training import train

        own, networks, outcomes = self._learner, [], []
        self.history, self.temperature = [], 1.0
        labelled = [fold for fold in folds if any(d.mentions for d in fold.documents)]
        for number in range(own.networks):
            schedule = own.untrained(seed=(self.seed * 1000 + number) % 2**32)
            can_hold = self.tuning_share and len(labelled) > 1
            held = labelled[(self.seed + number) % len(labelled)] if can_hold else None
            examples = [e for fold in folds if fold is not held for e in fold.examples] + silver
            with seeded(schedule.seed):
                networks.append(network := self._network())
                network.standardise([example.inputs for example in examples])
                f1 = partial(self._held_f1, network, held, is_first=not number) if held else None
                plan = planned(schedule, examples)
                rows = train(network, schedule, plan, f1, start, self.averaged_epochs)
            self.history += [{"network": number + 1, **row} for row in rows]
            if held:
                outcomes += outcomes_of(held.documents, self._read_held(network, held))
        self.temperature, self._vote = temperature_for(outcomes), Vote(networks)

    def _network(self) -> "SpanNetwork":
        from spanlab.taggers.hybrid.network import Shape, SpanNetwork

        shape = Shape(
            self._sources.features.layout, len(self.labels), self.hidden_size, self.dropout
        )
        return SpanNetwork(shape, self.heads)

    def _read_held(self, network: "SpanNetwork", held: lessons.Fold) -> list[Document]:
        read = zip(
            held.documents, held.encoded, outputs_of(held.encoded, network.infer), strict=True
        )
        return [d.with_mentions(self._decode(encoded, outputs)) for d, encoded, outputs in read]

    def _held_f1(self, network: "SpanNetwork", held: lessons.Fold, *, is_first: bool) -> float:
        found = [d.with_mentions(self._sure(d.mentions)) for d in self._read_held(network, held)]
        f1 = score_entities(held.documents, found).scores().f1
        if self.watch and is_first:
            self.watch(f1)
        return f1

    def _described(
        self, documents: Sequence[Document], gazetteers: Sequence[Gazetteer], remember: bool
    ) -> list[Encoded]:
        if encoder := self._sources.encoder:
            encoder.exact, encoder.bfloat16 = self.exact, self.bfloat16
        encoded = []
        for batch in in_batches(documents, 100_000):
            texts = [(document.text, self._words(document.text)) for document in batch]
            described = self._sources.records(texts, gazetteers, remember=remember)
            for (text, spans), records in zip(texts, described, strict=True):
                joined = list(runs(sentences(text, spans), self.joined_words))
                encoded.append(Encoded(spans, spans, records, self._windows(joined, self.window)))
        return encoded

    def _encode(self, documents: Sequence[Document]) -> list[Encoded]:
        return self._described(documents, self._gazetteers, self._remembers)

    def _tagging(self) -> Infer:
        return self._vote.infer

    def _decode(self, encoded: Encoded, outputs: Array) -> list[Mention]:
        """Every candidate, however unsure. `predict` then applies `min_confidence`."""
        found = candidates(encoded, outputs, self.labels, self.consistency)
        return calibrated(chosen(found, nested=self.nested), self.temperature)

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        """Also lists every candidate's confidence and outcome, for calibration and thresholds."""
        lenient = copy.copy(self)
        lenient.min_confidence, lenient._remembers = 0, True
        every = lenient.predict([document.with_mentions(()) for document in gold])
        rows = [
            {"filename": name, "confidence": round(confidence, 4), "right": int(is_right)}
            for name, confidence, is_right in outcomes_of(gold, every)
        ]
        found = [document.with_mentions(self._sure(document.mentions)) for document in every]
        return Evaluation(found, {"history": self.history, "candidates": rows})

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        self._sources.save(folder)
        content = {"labels": self.labels, "temperature": self.temperature}
        store.write_json(folder / "hybrid.json", content)
        save_file(as_arrays(self._gazetteers), folder / "gazetteers.safetensors")
        self._vote.save(folder / "networks.safetensors")

    def _read(self, folder: Path) -> None:
        from spanlab.taggers.hybrid.network import Vote

        super()._read(folder)
        content = store.read_json(folder / "hybrid.json")
        self.labels, self.temperature = content["labels"], content["temperature"]
        self._sources = Sources.load(folder)
        self._gazetteers = from_arrays(load_file(folder / "gazetteers.safetensors"))
        self._vote = Vote([self._network() for _ in range(self._learner.networks)])
        self._vote.load(folder / "networks.safetensors")


@dataclass(kw_only=True)
class FastTagger(BestTagger):
    """`best` without its encoder, taught by a `best` of the same settings on unlabelled text."""

    name = "fast"

    silver_words: NonNegativeInt = 120_000
    student_networks: PositiveInt = 3

    @property
    def _learner(self) -> BestTagger:
        return self.untrained(backbone=None, networks=self.student_networks)
