"""The baseline: a mention gets the code that the same words had in training."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spanlab import store
from spanlab.documents import Codes, Entry
from spanlab.linking.base import Link, Linker, Occurrence
from spanlab.text.words import fold


def commonest_codes(examples: Sequence[Entry | Occurrence]) -> dict[str, dict[str, Codes]]:
    """For each label and folded mention, the codes that it most often had."""
    votes: dict[tuple[str, str], Counter[Codes]] = defaultdict(Counter)
    for entry in examples:
        votes[entry.label, fold(entry.text)][entry.codes] += 1
    table: dict[str, dict[str, Codes]] = {}
    for (label, text), own in sorted(votes.items()):
        table.setdefault(label, {})[text] = max(sorted(own), key=own.__getitem__)
    return table


@dataclass(kw_only=True)
class LookupLinker(Linker):
    """Exact lookup within a label, ignoring case and accents. An unseen mention gets no code."""

    name = "lookup"

    def _learn(self, examples: Sequence[Occurrence], unlabelled: Sequence[str]) -> None:
        self.table = commonest_codes(examples)

    def _link(self, mentions: Sequence[Occurrence]) -> list[Link]:
        return [Link(tuple(self.table.get(m.label, {}).get(fold(m.text), ()))) for m in mentions]

    def _write(self, folder: Path) -> None:
        store.write_json(folder / "table.json", self.table)

    def _read(self, folder: Path) -> None:
        self.table = store.read_json(folder / "table.json")
