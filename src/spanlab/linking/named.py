"""What the linkers share that also know the names in a terminology."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from spanlab.components import saved_files
from spanlab.documents import Entry
from spanlab.linking.base import Linker, Occurrence
from spanlab.progress import say
from spanlab.terminology.choice import AUTO, chosen, distinct_codes, opened
from spanlab.terminology.hierarchy import FILE
from spanlab.terminology.index import Terminology


@dataclass(kw_only=True)
class NamedLinker(Linker):
    """The terminology is saved with the model, which then needs no other file."""

    terminology: str | None = AUTO

    def __post_init__(self) -> None:
        super().__post_init__()
        self.names: Terminology | None = None

    def for_codes(self, entries: Sequence[Entry]) -> Self:
        return self.untrained(terminology=chosen(self.terminology, entries) and self.terminology)

    def check(self) -> None:
        opened(self.terminology)

    def identity(self) -> list[Any]:
        """A terminology counts by its content, so that a result holds wherever that is kept."""
        content = (names := opened(self.terminology)) and names.digest
        settings = self.settings | {"terminology": (self.terminology == AUTO, content)}
        return [self.kind, self.name, self.revision, settings]

    def _open(self, examples: Sequence[Occurrence]) -> None:
        self.names, codes = opened(self.terminology, examples), distinct_codes(examples)
        if self.names and (lacking := sorted(code for code in codes if code not in self.names)):
            say(
                f"The terminology lacks {len(lacking):,} of the {len(codes):,} training codes, "
                f"such as {lacking[0]}. They are linked by their training mentions alone."
            )

    def _write(self, folder: Path) -> None:
        if self.names:
            self.names.save(folder)

    def _read(self, folder: Path) -> None:
        self.names = Terminology(folder / FILE) if FILE in saved_files(folder) else None
