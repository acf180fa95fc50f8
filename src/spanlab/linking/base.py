"""The interface of every linker, and their registry."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from spanlab.components import Component
from spanlab.documents import Codes, Document, Entry, entries
from spanlab.errors import SpanlabError


@dataclass(kw_only=True)
class Linker(Component):
    """Gives each mention its codes, or none when it has no answer."""

    kind = "linker"
    registry: ClassVar[dict[str, str]] = {
        "lookup": "spanlab.linking.lookup:LookupLinker",
        "svm": "spanlab.linking.svm:SvmLinker",
    }

    @abstractmethod
    def _learn(self, examples: Sequence[Entry]) -> None: ...

    @abstractmethod
    def _link(self, mentions: Sequence[Entry]) -> list[Codes]: ...

    def link(self, mentions: Sequence[Entry]) -> list[Codes]:
        """The codes of mentions given by their text and label alone."""
        self._require_fit()
        return self._link(mentions)

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        examples = [entry for entry in (*entries(documents), *lexicon) if entry.codes]
        if not examples:
            raise SpanlabError(
                "The training mentions have no codes, so there is nothing for a linker to learn. "
                "Add a code column or brat notes, or go without a linker."
            )
        self._learn(examples)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        codes = iter(self._link([entry._replace(codes=()) for entry in entries(documents)]))
        return [
            d.with_mentions([m._replace(codes=next(codes)) for m in d.mentions]) for d in documents
        ]
