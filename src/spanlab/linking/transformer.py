"""Vaca-Serrano's linker: transformers that classify a marked mention in three sentences."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from spanlab import store
from spanlab.corpora.loading import hold_out
from spanlab.documents import NARROWER, Codes, Mention, without_mark
from spanlab.linking.base import Link, Linker, Occurrence, contexts, only_codes
from spanlab.linking.fine_tuning import FineTuning, Text
from spanlab.text.context import marked

FLAGS = ("isH", "isN", "iscomplex")
_CODES = "codes"
_Flags = tuple[str, ...]


def flags_of(codes: Codes, mention: Mention | None) -> _Flags:
    """LivingNER's flags: narrower than its code, nosocomial, and with several codes.

    >>> flags_of(("1280", "H"), Mention(0, 4, "SPECIES", notes="nosocomial"))
    ('isH', 'isN')
    """
    is_nosocomial = mention is not None and "nosocomial" in mention.notes.split()
    values = (NARROWER in codes, is_nosocomial, len(without_mark(codes)) > 1)
    return tuple(flag for flag, value in zip(FLAGS, values, strict=True) if value)


@dataclass(kw_only=True)
class TransformerLinker(FineTuning, Linker):
    """One classifier for each flag, and one for the codes, which reads the flags first.

    It learns from the true flags and links with the predicted ones. With `fixed_labels`, a label
    that only ever has one code, as HUMAN has 9606, gets that code and is not classified.
    """

    name = "transformer"

    neighbours: NonNegativeInt = 1
    fixed_labels: bool = True
    use_flags: bool = True
    flag_epochs: PositiveInt = 2

    def _texts(self, mentions: Sequence[Occurrence]) -> list[Text]:
        around = contexts(mentions, self.neighbours)
        return [
            Text("", before, marked(mention.text), after)
            for mention, (before, after) in zip(mentions, around, strict=True)
        ]

    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None:
        from spanlab.linking.classifier import Classifier, Labelled

        self._fixed = only_codes(examples) if self.fixed_labels else {}
        examples = [example for example in examples if example.label not in self._fixed]
        self._labels = sorted({example.label for example in examples})
        self._classes = sorted({example.codes for example in examples})
        self._classifiers: dict[str, Classifier] = {}
        sources = {e.document: e.source for e in examples if e.source}
        tuning = {document.id for document in hold_out([*sources.values()], self.tuning_share)[1]}

        def fit(name: str, texts: list[Text], classes: list[int], rows: list[int]) -> None:
            slices = (
                [row for row in rows if (examples[row].document in tuning) == is_held]
                for is_held in (False, True)
            )
            data = [Labelled([texts[r] for r in own], [classes[r] for r in own]) for own in slices]
            is_codes = name == _CODES
            if is_codes or len(set(data[0].classes)) > 1:
                settings = self.untrained(
                    **{"negatives": 1.0} if is_codes else {"epochs": self.flag_epochs}
                )
                count = max(2, len(self._classes)) if is_codes else 2
                source = self._source(unlabelled)
                self._classifiers[name] = Classifier.fitted(source, settings, count, *data)

        texts, every = self._texts(examples), list(range(len(examples)))
        flags = [
            flags_of(e.codes, e.source.mentions[e.place] if e.source else None) for e in examples
        ]
        for flag in FLAGS if self.use_flags else ():
            # Only a mention with a text says whether it is nosocomial.
            rows = [row for row in every if flag != "isN" or examples[row].source]
            fit(flag, texts, [int(flag in own) for own in flags], rows)
        number = {codes: index for index, codes in enumerate(self._classes)}
        if examples:
            fit(_CODES, self._opened(texts, flags), [number[e.codes] for e in examples], every)

    def _opened(self, texts: Sequence[Text], flags: Sequence[_Flags]) -> list[Text]:
        return [
            text._replace(opening="".join(f"{f}. " for f in own if f in self._classifiers))
            for text, own in zip(texts, flags, strict=True)
        ]

    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]:
        texts = self._texts([mention for mention in mentions if mention.label in self._labels])
        flags: list[_Flags] = [()] * len(texts)
        for flag in FLAGS:
            if flag in self._classifiers:
                found = self._classifiers[flag].scores(texts).argmax(axis=1).tolist()
                flags = [own + (flag,) * yes for own, yes in zip(flags, found, strict=True)]
        links = []
        if texts:
            scores = self._classifiers[_CODES].scores(self._opened(texts, flags))
            scores = scores[:, : len(self._classes)]
            links = [
                Link(self._classes[row.argmax()], confidence=float(np.exp(row.max())), flags=own)
                for row, own in zip(scores, flags, strict=True)
            ]
        classified = iter(links)
        return [
            next(classified) if m.label in self._labels else Link(self._fixed.get(m.label, ()))
            for m in mentions
        ]

    def _write(self, folder: Path) -> None:
        content = {"fixed": self._fixed, "labels": self._labels, "classes": self._classes}
        history = {name: own.history for name, own in self._classifiers.items()}
        store.write_json(folder / "classes.json", content | {"history": history})
        for name, classifier in self._classifiers.items():
            classifier.save(folder / name)

    def _read(self, folder: Path) -> None:
        from spanlab.linking.classifier import Classifier

        content = store.read_json(folder / "classes.json")
        self._fixed = {label: tuple(codes) for label, codes in content["fixed"].items()}
        self._labels, self._classes = content["labels"], list(map(tuple, content["classes"]))
        self._classifiers = {}
        for name in (_CODES, *FLAGS):
            if name in content["history"]:
                self._classifiers[name] = Classifier.load(folder / name, self)
                self._classifiers[name].history = content["history"][name]
