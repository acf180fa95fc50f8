"""Several taggers as one: Vaca-Serrano's meta-ensemble."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import PositiveInt

from spanlab.components import Evaluation
from spanlab.documents import Document, Entry, Mention
from spanlab.errors import SpanlabError, unknown
from spanlab.taggers.base import Tagger


def unite(predictions: Iterable[Sequence[Mention]], votes: int = 1) -> list[Mention]:
    """Of the mentions that `votes` systems found in one text, the longest at each start.

    Mentions with different starts may overlap. A mention's confidence is the highest it was given.

    >>> short, long = Mention(0, 5, "X"), Mention(0, 9, "X")
    >>> [[m.end for m in unite([[short], [short], [long]], votes)] for votes in (1, 2)]
    [[9], [5]]
    """
    finders: dict[tuple[int, int, str], list[Mention]] = defaultdict(list)
    for mentions in predictions:
        for key, mention in {mention[:3]: mention for mention in mentions}.items():
            finders[key].append(mention)
    ranked = [
        (max(found, key=lambda m: m.confidence or 0), len(found))
        for found in finders.values()
        if len(found) >= votes
    ]
    ranked.sort(key=lambda r: (r[0].start, r[0].end, r[1], r[0].confidence or 0, r[0].label))
    return list({mention.start: mention for mention, _ in ranked}.values())


def unite_documents(predictions: Sequence[Sequence[Document]], votes: int = 1) -> list[Document]:
    """`unite` in each document, given every system's predictions for the same documents."""
    return [
        same[0].with_mentions(unite((document.mentions for document in same), votes))
        for same in zip(*predictions, strict=True)
    ]


@dataclass(kw_only=True)
class EnsembleTagger(Tagger):
    """Trains each of its `members` and unites their mentions.

    A member is a tagger's name, or its settings with the name under `tagger`. In `create`, any
    other setting goes to every member that has it, and members that are then alike count once.
    """

    name = "ensemble"
    member_defaults: ClassVar[Mapping[str, Any]] = {"tagger": "transformer"}

    members: list[str | dict[str, Any]] = field(
        default_factory=lambda: ["dictionary", "transformer"]
    )
    votes: PositiveInt = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._taggers: list[Tagger] = []
        for member in self.members:
            own = {"tagger": member} if isinstance(member, str) else member
            if own.get("tagger") in (None, self.member_defaults["tagger"]):
                own = {**self.member_defaults, **own}
            settings = {name: value for name, value in own.items() if name != "tagger"}
            if (tagger := Tagger.create(str(own["tagger"]), **settings)) not in self._taggers:
                self._taggers.append(tagger)
        self.members = [{"tagger": tagger.name, **tagger.settings} for tagger in self._taggers]
        if self.votes > len(self._taggers):
            raise SpanlabError(
                f"{self.name}: {len(self._taggers)} distinct member(s) cannot give {self.votes} "
                "vote(s). Add members, or lower votes."
            )

    @classmethod
    def configured(cls, settings: Mapping[str, Any]) -> Self:
        own = {name: settings[name] for name in ("members", "votes") if name in settings}
        return cls(**own).untrained(**{k: v for k, v in settings.items() if k not in own})

    def untrained(self, **changes: Any) -> Self:
        own = {name: changes.pop(name) for name in ("members", "votes") if name in changes}
        ensemble = super().untrained(**own)
        known = {name: None for tagger in ensemble._taggers for name in tagger.settings}
        for name in changes.keys() - known:
            raise unknown(f"{self.name} setting", name, [*self.settings, *known])
        members = [
            {"tagger": tagger.name, **{k: changes.get(k, v) for k, v in tagger.settings.items()}}
            for tagger in ensemble._taggers
        ]
        return type(self)(members=list(members), votes=ensemble.votes)

    def with_seed(self, seed: int) -> Self:
        members = [{"tagger": t.name, **t.with_seed(seed).settings} for t in self._taggers]
        return self.untrained(members=members)

    def identity(self) -> list[Any]:
        return [self.kind, self.revision, self.votes, [t.identity() for t in self._taggers]]

    @property
    def uses_lexicon(self) -> bool:
        return any(tagger.uses_lexicon for tagger in self._taggers)

    @property
    def uses_unlabelled(self) -> bool:
        return any(tagger.uses_unlabelled for tagger in self._taggers)

    def check(self) -> None:
        for tagger in self._taggers:
            tagger.check()

    def keep_out(self, evaluation: Sequence[str]) -> None:
        for tagger in self._taggers:
            tagger.keep_out(evaluation)

    def parts(self) -> list[Tagger]:
        return list(self._taggers)

    def of_parts(self, parts: Sequence[Tagger]) -> Tagger:
        whole = self.untrained()
        whole._taggers, whole._fitted = list(parts), True
        return whole

    def combined(self, predictions: Sequence[Sequence[Document]]) -> list[Document]:
        return unite_documents(predictions, self.votes)

    def _fit(
        self, documents: Sequence[Document], lexicon: Sequence[Entry], unlabelled: Sequence[str]
    ) -> None:
        self.check()  # so that the first does not train in vain
        for tagger in self._taggers:
            tagger.fit(documents, lexicon, unlabelled)

    def _predict(self, documents: Sequence[Document]) -> list[Document]:
        for tagger in self._taggers:
            tagger.exact = self.exact
        return self.combined([tagger.predict(documents) for tagger in self._taggers])

    def evaluate(self, gold: Sequence[Document]) -> Evaluation:
        self._require_whole()
        return Evaluation(self.combined([t.evaluate(gold).predictions for t in self._taggers]), {})

    def _write(self, folder: Path) -> None:
        for number, tagger in enumerate(self._taggers):
            tagger.save(folder / f"member-{number}")

    def _read(self, folder: Path) -> None:
        self._taggers = [
            Tagger.load(folder / f"member-{n}", exact=self.exact, only_predict=self._only_predicts)
            for n in range(len(self._taggers))
        ]
