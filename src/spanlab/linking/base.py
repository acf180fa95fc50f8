"""The interface of every linker, and their registry."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar, NamedTuple, Self

from spanlab.components import Component, Evaluation
from spanlab.documents import Codes, Document, Entry
from spanlab.errors import SpanlabError
from spanlab.text.context import surroundings


class Link(NamedTuple):
    """A linker's answer. One without codes is an abstention, which may still have runners-up."""

    codes: Codes = ()
    name: str = ""
    confidence: float | None = None
    runners_up: tuple["Link", ...] = ()
    flags: tuple[str, ...] = ()


class Occurrence(NamedTuple):
    """A mention as a linker meets it: in its `source`, or with only the id of its `document`."""

    text: str
    label: str
    codes: Codes = ()
    document: str = ""
    source: Document | None = None
    place: int = 0
    """Its index among the mentions of its source."""


def occurrences(given: Iterable[Document | Entry]) -> list[Occurrence]:
    found = []
    for own in given:
        if isinstance(own, Document):
            found += [
                Occurrence(own.text_of(m), m.label, m.codes, own.id, own, place)
                for place, m in enumerate(own.mentions)
            ]
        else:
            found.append(Occurrence(*own))
    return found


def contexts(mentions: Sequence[Occurrence], neighbours: int) -> list[tuple[str, str]]:
    """Each one's `surroundings`, which are empty without a source."""
    found = []
    for _, group in groupby(mentions, lambda mention: id(mention.source)):
        own = list(group)
        around = list(surroundings(own[0].source, neighbours)) if own[0].source else []
        found += [around[mention.place] if around else ("", "") for mention in own]
    return found


def only_codes(examples: Sequence[Occurrence]) -> dict[str, Codes]:
    """The labels that always have the same codes, as HUMAN has 9606."""
    codes = defaultdict(set)
    for example in examples:
        codes[example.label].add(example.codes)
    return {label: own.pop() for label, own in sorted(codes.items()) if len(own) == 1}


@dataclass(kw_only=True)
class Linker(Component):
    """Gives each mention its codes, or none when it has no answer."""

    kind = "linker"
    registry: ClassVar[dict[str, str]] = {
        "lookup": "spanlab.linking.lookup:LookupLinker",
        "svm": "spanlab.linking.svm:SvmLinker",
        "retrieval": "spanlab.linking.retrieval:RetrievalLinker",
        "transformer": "spanlab.linking.transformer:TransformerLinker",
        "sgd-svm": "spanlab.linking.sgd_svm:SgdSvmLinker",
        "partner": "spanlab.linking.partner:PartnerLinker",
    }

    @abstractmethod
    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None: ...

    @abstractmethod
    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]: ...

    def for_codes(self, entries: Sequence[Entry]) -> Self:
        """An untrained copy with any choice made that depends on the corpus's codes."""
        return self.untrained()

    def explain(self, mentions: Sequence[Document | Entry]) -> list[Link]:
        """A whole answer for each entry, and for each mention of each document."""
        self._require_fit()
        given = [mention._replace(codes=()) for mention in occurrences(mentions)]
        is_empty = [not any(map(str.isalnum, mention.text)) for mention in given]
        links = iter(self._link([m for m, empty in zip(given, is_empty, strict=True) if not empty]))
        return [Link() if empty else next(links) for empty in is_empty]

    def link(self, mentions: Sequence[Document | Entry]) -> list[Codes]:
        """Only the codes. Entries with the same `document` are each other's context."""
        return [link.codes for link in self.explain(mentions)]

    def evaluate(self, documents: Sequence[Document]) -> Evaluation:
        """The predictions, and a table of what the links hold beside their codes."""
        links = self.explain(documents)
        places = ((d.id, *m[:3]) for d in documents for m in d.mentions)
        rows = [
            dict(zip(("filename", "start", "end", "label"), place, strict=True))
            | {
                "confidence": link.confidence and round(link.confidence, 4),
                "runners_up": " ".join("|".join(other.codes) for other in link.runners_up),
                "flags": " ".join(link.flags),
            }
            for place, link in zip(places, links, strict=True)
        ]
        has_more = any(link.confidence is not None or link.flags for link in links)
        return Evaluation(_with_codes(documents, links), {"links": rows if has_more else []})

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        examples = [example for example in occurrences([*documents, *lexicon]) if example.codes]
        if not examples:
            raise SpanlabError(
                "The training mentions have no codes, so there is nothing for a linker to learn. "
                "Add a code column or brat notes, or go without a linker."
            )
        self._learn(examples, unlabelled or [document.text for document in documents])

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        return _with_codes(documents, self.explain(documents))


def _with_codes(documents: Sequence[Document], links: Iterable[Link]) -> list[Document]:
    codes = (link.codes for link in links)
    return [d.with_mentions([m._replace(codes=next(codes)) for m in d.mentions]) for d in documents]
