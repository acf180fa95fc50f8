"""Documents and their mentions: character spans over the untouched text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from spanlab.markup import COLOURS, block, facts, highlighted

IMPACT_AXES = ("pet", "injury", "food", "nosocomial")

Codes = tuple[str, ...]
Impact = Mapping[str, Codes]
"""The axes that a document answers with "Yes", each with its evidence codes."""


NARROWER = "H"
"""Among a mention's codes, it says that the mention is narrower than they are."""


def parse_codes(value: str) -> Codes:
    """Read `562|1280`, `1280+562` or `1301|H` as a sorted set, so that equal sets are equal."""
    parts = {part.strip() for part in value.replace("+", "|").split("|")} - {""}
    return tuple(sorted(parts, key=lambda part: (part == NARROWER, part)))


def without_mark(codes: Codes) -> Codes:
    return tuple(code for code in codes if code != NARROWER) or codes


class Mention(NamedTuple):
    """A labelled span. Offsets count code points and `end` is exclusive.

    A discontinuous mention lists its `fragments`; `start` and `end` then enclose them all.
    """

    start: int
    end: int
    label: str
    codes: Codes = ()
    confidence: float | None = None
    fragments: tuple[tuple[int, int], ...] = ()
    notes: str = ""


Annotations = Mapping[str, Sequence[Mention]]
"""Mentions by document id: all that scoring needs."""


@dataclass(frozen=True)
class Document:
    """A text exactly as stored, with its gold or predicted mentions."""

    id: str
    text: str = field(repr=False)
    mentions: Sequence[Mention] = ()
    impact: Impact | None = None

    def text_of(self, mention: Mention) -> str:
        fragments = mention.fragments or [(mention.start, mention.end)]
        return " ".join(self.text[start:end] for start, end in fragments)

    def _repr_html_(self) -> str:
        labels = sorted({mention.label for mention in self.mentions})
        marks = (
            (
                *m[:2],
                COLOURS[labels.index(m.label) % len(COLOURS)],
                f"{m.label} {'|'.join(m.codes)}".strip(),
            )
            for m in self.mentions
        )
        return block(highlighted(self.text, marks), "white-space:pre-wrap;line-height:1.9")

    def with_mentions(self, mentions: Iterable[Mention]) -> "Document":
        return replace(self, mentions=tuple(mentions))


class Entry(NamedTuple):
    """A labelled mention apart from its text, with the id of the document that it came from."""

    text: str
    label: str
    codes: Codes = ()
    document: str = ""


def entries(documents: Iterable[Document]) -> list[Entry]:
    """Every mention of the documents as a lexicon entry."""
    return [Entry(d.text_of(m), m.label, m.codes, d.id) for d in documents for m in d.mentions]


def annotations(documents: Iterable[Document]) -> dict[str, Sequence[Mention]]:
    return {document.id: document.mentions for document in documents}


class _HasText(Protocol):
    @property
    def text(self) -> str: ...


def in_batches[T: _HasText](documents: Iterable[T], characters: int = 400_000) -> Iterator[list[T]]:
    """Enough documents at a time for a model to work well, and few enough to bound memory."""
    batch, size = [], 0
    for document in documents:
        batch.append(document)
        size += len(document.text)
        if size >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


@dataclass(frozen=True)
class Corpus:
    """Splits of documents, plus a `lexicon` of training mentions that have no text.

    `errata` describes the mentions, and `near_copies` names the training documents, that were
    dropped on loading. `nosocomial` has the document, start and end of the mentions that LivingNER
    flags so. `details` has each document's other columns, such as its patient, and `unread` counts
    what the files held that spanlab has no place for.
    """

    name: str
    splits: Mapping[str, Sequence[Document]] = field(repr=False)
    evaluation_split: str | None = None
    lexicon: Sequence[Entry] = field(default=(), repr=False)
    errata: Sequence[str] = ()
    near_copies: Sequence[str] = ()
    nosocomial: Sequence[tuple[str, int, int]] = field(default=(), repr=False)
    details: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    unread: Mapping[str, int] = field(default_factory=dict, repr=False)
    split_note: str = field(default="", repr=False)

    @classmethod
    def of(cls, source: "Corpus | Sequence[Document]") -> "Corpus":
        """Documents as a corpus that has no splits."""
        return source if isinstance(source, Corpus) else cls("corpus", {"train": list(source)})

    @property
    def documents(self) -> list[Document]:
        """Those of every split."""
        return [document for split in self.splits.values() for document in split]

    def flagged(self) -> "Corpus":
        """This corpus with the note "nosocomial" on each of those mentions."""
        places = set(self.nosocomial)

        def noted(document: Document) -> Document:
            return document.with_mentions(
                m._replace(notes="nosocomial") if (document.id, *m[:2]) in places else m
                for m in document.mentions
            )

        splits = {name: list(map(noted, split)) for name, split in self.splits.items()}
        return replace(self, splits=splits) if places else self

    @property
    def evaluation(self) -> list[Document]:
        """The documents that are only ever scored."""
        return list(self.splits[self.evaluation_split]) if self.evaluation_split else []

    @property
    def training(self) -> list[Document]:
        """The documents of every other split."""
        others = (split for name, split in self.splits.items() if name != self.evaluation_split)
        return [document for split in others for document in split]

    @property
    def scored(self) -> list[Document]:
        """The evaluation split, or all of a corpus that has none."""
        return self.evaluation or self.training

    @property
    def training_entries(self) -> list[Entry]:
        """Every training mention, with a text or without."""
        return [*entries(self.training), *self.lexicon]

    @property
    def has_codes(self) -> bool:
        return any(entry.codes for entry in self.training_entries)

    @property
    def training_scope(self) -> str:
        """How much of the annotated training set has usable text: "386 of 1,000 training texts"."""
        return self.scope_of(len(self.training))

    def scope_of(self, texts: int) -> str:
        """The `training_scope` of a system that used only so many of the texts."""
        total = (
            len(self.training)
            + len({entry.document for entry in self.lexicon})
            + len(self.near_copies)
        )
        return f"{texts:,}{f' of {total:,}' if total > texts else ''} training texts"

    def _repr_html_(self) -> str:
        sizes = {
            name: f"{len(own):,} texts, {sum(len(d.mentions) for d in own):,} mentions"
            for name, own in self.splits.items()
        }
        return facts(self.name, sizes | {"scored on": self.evaluation_split or "no split yet"})

    def describe(self) -> str:
        return (
            f"{self.name}: {self.training_scope}, {len(self.evaluation):,} for evaluation. "
            f"{self.split_note}{' ' * bool(self.split_note)}"
            f"Training texts dropped as near-copies: {len(self.near_copies)}. "
            f"Known errata dropped: {'; '.join(self.errata) or 0}."
        )
