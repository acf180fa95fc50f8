"""What other people's taggers and predictions share: they join a study without being trained."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt

from spanlab.documents import Document, Entry, Mention
from spanlab.errors import SpanlabError
from spanlab.progress import say
from spanlab.taggers.base import Tagger
from spanlab.text.windows import check_overlap


@dataclass(kw_only=True)
class ReadyMade(Tagger):
    """`fit` only opens it, and matches its labels with the corpus's, in any letter case.

    `labels` renames its labels, or drops those that it maps to None.
    """

    can_save = False

    labels: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._names: dict[str, str | None] = {}

    @abstractmethod
    def _open(self) -> Collection[str]:
        """Load it, and give the labels that it uses."""

    def check_on(self, training: Sequence[Document], inputs: Sequence[Document]) -> None:
        self.untrained().fit(training)

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        theirs, ours = sorted(self._open()), {m.label for d in documents for m in d.mentions}
        spelling = {label.casefold(): label for label in ours} | {label: label for label in ours}
        alike = {own: spelling.get(own) or spelling.get(own.casefold(), own) for own in theirs}
        self._names = alike | self.labels
        strange = [own for own in theirs if self._names[own] not in {*ours, None}]
        if theirs and not ours & {self._names[own] for own in theirs}:
            raise SpanlabError(
                f"{self.name}: its labels are {theirs}, and the corpus's {sorted(ours)}. Say which "
                f"is which in its setting labels, as in {{{theirs[0]}: {min(ours)}}}."
            )
        if strange:
            say(f"{self.name}: the corpus lacks {strange}, which count as wrong; see its labels.")

    def _renamed(self, mentions: Iterable[Mention]) -> list[Mention]:
        named = ((mention, self._names.get(mention.label, mention.label)) for mention in mentions)
        return [mention._replace(label=label) for mention, label in named if label]

    def _write(self, folder: Path) -> None:
        raise SpanlabError(f"{self.name} joins a study, but is not saved. Use `spanlab run`.")

    def _read(self, folder: Path) -> None:
        raise SpanlabError(f"spanlab never saves a {self.name} tagger, so {folder} is not its own.")


@dataclass(kw_only=True)
class ReadyModel(ReadyMade):
    """A `model`, by name or path, that reads our sentences in windows."""

    model: str = ""
    window: PositiveInt = 256
    overlap: NonNegativeInt = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        check_overlap(self.window, self.overlap)
