"""Vaca-Serrano's classifier of clinical impact: transformers that read the whole marked case."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

from spanlab import store
from spanlab.corpora.loading import hold_out
from spanlab.documents import IMPACT_AXES, Document, Entry
from spanlab.impact.base import ImpactClassifier, cited, labelled
from spanlab.impact.translation import back_translated, translator
from spanlab.linking.fine_tuning import FineTuning, Text
from spanlab.text.context import marked
from spanlab.text.subwords import from_hub


def with_marks(document: Document) -> str:
    """Of overlapping mentions, the first and longest is marked.

    >>> from spanlab.documents import Mention
    >>> with_marks(Document("a", "Una persona.", [Mention(4, 11, "HUMAN")]))
    'Una label: HUMAN. <e> persona <e>.'
    """
    text, parts, done = document.text, [], 0
    for start, end, label, *_ in sorted(document.mentions, key=lambda m: (m.start, -m.end)):
        if start >= done:
            parts += [text[done:start], f"label: {label}. {marked(text[start:end])}"]
            done = end
    return "".join(parts) + text[done:]


@dataclass(kw_only=True)
class DocumentImpact(FineTuning, ImpactClassifier):
    """For each axis, the logits of two encoders are averaged: the backbone, plain and adapted.

    A case is cut off after `window` subwords. A "Yes" cites every code in the document.
    """

    name = "documents"

    adaptation_tokens: Annotated[int, Field(ge=0)] = 600_000
    window: PositiveInt = 512
    negatives: Annotated[float, Field(gt=0, le=1)] = 1.0
    translators: Annotated[list[str], Field(min_length=2, max_length=2)] | None = field(
        default_factory=lambda: ["Helsinki-NLP/opus-mt-es-en", "Helsinki-NLP/opus-mt-en-es"]
    )
    prompts: tuple[str, str] = ("", "")

    def check(self) -> None:
        super().check()
        for name in self.translators or ():
            from_hub("AutoConfig", name)

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        from spanlab.linking.classifier import Classifier, Labelled

        learning, tuning = hold_out(labelled(documents), self.tuning_share)
        if self.translators:  # after the split, or a copy of a tuning text would be learned
            learning += back_translated(learning, *map(translator, self.translators, self.prompts))
        adapted = self._source(unlabelled or [document.text for document in documents])
        self._members: dict[str, list[Classifier]] = {}
        for axis in IMPACT_AXES:
            slices = [
                Labelled(_texts(own), [int(axis in (d.impact or ())) for d in own])
                for own in (learning, tuning)
            ]
            if any(slices[0].classes):
                sources = dict.fromkeys([self.backbone, adapted])
                self._members[axis] = [Classifier.fitted(s, self, 2, *slices) for s in sources]

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        texts = _texts(documents)
        answers = {
            axis: sum((member.scores(texts) for member in others), first.scores(texts)).argmax(1)
            for axis, (first, *others) in self._members.items()
        }
        return [
            replace(d, impact={axis: cited(d.mentions) for axis in answers if answers[axis][row]})
            for row, d in enumerate(documents)
        ]

    def _write(self, folder: Path) -> None:
        store.write_json(folder / "axes.json", {a: len(own) for a, own in self._members.items()})
        for axis, members in self._members.items():
            for number, member in enumerate(members):
                member.save(folder / f"{axis}-{number}")

    def _read(self, folder: Path) -> None:
        from spanlab.linking.classifier import Classifier

        counts = store.read_json(folder / "axes.json")
        self._members = {
            axis: [Classifier.load(folder / f"{axis}-{n}", self) for n in range(counts[axis])]
            for axis in IMPACT_AXES
            if axis in counts
        }


def _texts(documents: Sequence[Document]) -> list[Text]:
    return [Text(after=with_marks(document)) for document in documents]
