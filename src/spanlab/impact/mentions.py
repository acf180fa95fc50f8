"""Our classifier of clinical impact: each mention is judged in its sentence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp, sqrt
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, PositiveFloat

from spanlab import store
from spanlab.components import saved_files
from spanlab.documents import IMPACT_AXES, NARROWER, Codes, Document, Entry, Mention
from spanlab.impact.base import ImpactClassifier, cited, labelled
from spanlab.terminology.choice import opened
from spanlab.terminology.hierarchy import FILE, Hierarchy
from spanlab.text.context import surroundings
from spanlab.text.words import fold

_STEM, _NEAR, _FAR = 6, 3, 40
_BIAS = ""
Features = dict[str, float]


class InContext(NamedTuple):
    mention: Mention
    text: str
    before: str
    after: str

    @property
    def codes(self) -> Codes:
        return self.mention.codes


Examples = Mapping[str, Sequence[tuple[InContext, bool]]]
"""By axis, mentions and whether each is evidence for it."""


def in_context(document: Document) -> list[InContext]:
    around = zip(document.mentions, surroundings(document, 0), strict=True)
    return [InContext(mention, document.text_of(mention), *own) for mention, own in around]


def examples_of(documents: Iterable[Document]) -> dict[str, list[tuple[InContext, bool]]]:
    """The subtask 3 tables cite codes, so every mention with a cited code counts as evidence.

    Where the notes of some mentions name the axis, just those count.
    """
    examples: dict[str, list[tuple[InContext, bool]]] = {axis: [] for axis in IMPACT_AXES}
    for document in documents:
        mentions = in_context(document)
        for axis, own in examples.items():
            codes = {
                code for item in (document.impact or {}).get(axis, ()) for code in item.split("|")
            }
            answers = [axis in mention.notes.split() for mention in document.mentions]
            if not any(answers):
                sets = ({*mention.codes} - {NARROWER} for mention in document.mentions)
                answers = [bool(held) and held <= codes for held in sets]
            own += zip(mentions, answers, strict=True)
    return examples


def _stems(text: str) -> list[str]:
    return [word[:_STEM] for word in fold(text).split() if word[0].isalpha()]


@dataclass(kw_only=True)
class MentionImpact(ImpactClassifier):
    """A logistic regression for each axis, over a mention's letters, codes and sentence.

    A document is "Yes" if a mention with a code is evidence, and cites the codes of all such.
    A `terminology` adds the codes' ancestors, so that a ferret is like a dog.
    Without `use_context`, it knows only the mention's own words.
    """

    name = "mentions"

    terminology: str | None = None
    use_context: bool = True
    c: PositiveFloat = 10.0
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5

    def check(self) -> None:
        opened(self.terminology)

    def _groups(self, item: InContext) -> Iterator[tuple[str, Iterable[str]]]:
        form = f" {fold(item.text)} "
        yield "letters", (form[at : at + 4] for at in range(len(form) - 3))
        yield "word", _stems(item.text)
        if self.use_context:
            before, after = _stems(item.before)[-_FAR:], _stems(item.after)[:_FAR]
            yield "code", item.codes
            if names := self._hierarchy:
                rows = (row for code in item.codes for row in names.upwards(names.row(code)))
                yield "under", (names.codes[row] for row in rows)
            yield "before", before[-_NEAR:]
            yield "after", after[:_NEAR]
            yield "sentence", [*before, *after]

    def _features(self, item: InContext) -> Features:
        """Each group has a length of one, so that a long sentence does not drown the mention."""
        features: Features = {}
        for group, values in self._groups(item):
            distinct = dict.fromkeys(values)
            features |= {f"{group} {value}": 1 / sqrt(len(distinct)) for value in distinct}
        return features

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        self.learn(examples_of(labelled(documents)))

    def learn(self, examples: Examples) -> Self:
        """Train on single mentions. An axis without any evidence is always "No"."""
        from sklearn.feature_extraction import DictVectorizer
        from sklearn.linear_model import LogisticRegression

        self._labels = sorted({i.mention.label for own in examples.values() for i, y in own if y})
        items = [item for own in examples.values() for item, _ in own]
        self._hierarchy: Hierarchy | None = opened(self.terminology, items)
        self._weights: dict[str, Features] = {}
        for axis, every in examples.items():
            own = [pair for pair in every if pair[0].mention.label in self._labels]
            answers = [answer for _, answer in own]
            if len(set(answers)) > 1:
                vectoriser = DictVectorizer()
                features = vectoriser.fit_transform(self._features(item) for item, _ in own)
                model = LogisticRegression(alpha=1 / self.c, class_weight="balanced", max_iter=1000)
                model.fit(features, answers)
                weights = zip(vectoriser.feature_names_, model.coef_[0].tolist(), strict=True)
                self._weights[axis] = dict(weights) | {_BIAS: float(model.intercept_[0])}
            elif any(answers):
                self._weights[axis] = {_BIAS: 10.0}
        self._fitted = True
        return self

    def probabilities(self, item: InContext) -> dict[str, float]:
        """That the mention is evidence for each axis, were evidence as common as its absence."""
        self._require_fit()
        if item.mention.label not in self._labels:
            return {}
        features = self._features(item).items()
        return {
            axis: 1 / (1 + exp(-own[_BIAS] - sum(own.get(name, 0) * x for name, x in features)))
            for axis, own in self._weights.items()
        }

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        predicted = []
        for document in documents:
            coded = document.with_mentions(
                m for m in document.mentions if m.codes and m.label in self._labels
            )
            found = [(item.mention, self.probabilities(item)) for item in in_context(coded)]
            impact = {
                axis: codes
                for axis in self._weights
                if (codes := cited(m for m, own in found if own[axis] >= self.threshold))
            }
            predicted.append(replace(document, impact=impact))
        return predicted

    def _write(self, folder: Path) -> None:
        content = {"labels": self._labels, "weights": self._weights}
        store.write_json(folder / "weights.json", content, indent=None)
        if self._hierarchy:
            self._hierarchy.save_without_names(folder)

    def _read(self, folder: Path) -> None:
        content = store.read_json(folder / "weights.json")
        self._labels, self._weights = content["labels"], content["weights"]
        self._hierarchy = Hierarchy(folder / FILE) if FILE in saved_files(folder) else None
