"""ParTNER's linker: one dictionary of the training mentions and the taxonomy's names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spanlab.linking.base import Link, Occurrence
from spanlab.linking.lookup import LookupLinker
from spanlab.linking.named import NamedLinker


@dataclass(kw_only=True)
class PartnerLinker(NamedLinker, LookupLinker):
    """Exact lookup, ignoring case and accents: in the training mentions, then in the names."""

    name = "partner"

    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None:
        self._open(examples)
        LookupLinker._learn(self, examples, unlabelled)

    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]:
        links = LookupLinker._link(self, mentions)
        if not (names := self.names):
            return links
        pairs = list(zip(mentions, links, strict=True))
        unknown = {m.text for m, link in pairs if not link.codes and m.label in self.table}
        named = {text: tuple(names.lookup(text)[:1]) for text in unknown}
        found = [link.codes or named.get(m.text, ()) * (m.label in self.table) for m, link in pairs]
        described = {codes: Link(codes, names.describe(codes)) for codes in set(found)}
        return [described[codes] for codes in found]

    def _write(self, folder: Path) -> None:
        NamedLinker._write(self, folder)
        LookupLinker._write(self, folder)

    def _read(self, folder: Path) -> None:
        NamedLinker._read(self, folder)
        LookupLinker._read(self, folder)
