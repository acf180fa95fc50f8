"""The baseline: a mention gets the code that the same words had in training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spanlab import store
from spanlab.documents import Codes, Entry
from spanlab.linking.base import Link, Linker, Occurrence
from spanlab.text.words import fold

Votes = dict[str, dict[str, Counter[Codes]]]
"""For each label and folded mention, how often it had each set of codes."""


def votes_of(examples: Sequence[Entry | Occurrence]) -> Votes:
    votes: Votes = {}
    for (label, text, codes), count in Counter(
        (e.label, e.text, e.codes) for e in examples
    ).items():
        votes.setdefault(label, {}).setdefault(fold(text), Counter())[codes] += count
    return {label: dict(sorted(own.items())) for label, own in sorted(votes.items())}


def commonest(votes: Votes) -> dict[str, dict[str, Codes]]:
    return {
        label: {text: max(sorted(own), key=own.__getitem__) for text, own in forms.items()}
        for label, forms in votes.items()
    }


def commonest_codes(examples: Sequence[Entry | Occurrence]) -> dict[str, dict[str, Codes]]:
    return commonest(votes_of(examples))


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
