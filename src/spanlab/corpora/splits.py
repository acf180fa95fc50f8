"""Which documents are trained on and which are scored: by name, or drawn by document or group."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from spanlab.corpora.sheets import plain
from spanlab.documents import Corpus, Document
from spanlab.errors import SpanlabError, unknown

BY_DOCUMENT = "document"
_NAMES = {
    "train": "train|training|entrenamiento",
    "dev": "dev|devel|development|val|valid|validation|validaci[oó]n|testa",
    "test": "test|testing|testb",
}
_GROUPS = re.compile(r"(id)?(patient|paciente|subject|group|grupo)(id)?")


def split_named(name: str) -> str | None:
    """
    >>> [split_named(name) for name in ("Training", "dev-set2", "tests-of-blood")]
    ['train', 'dev', None]
    """
    for split, names in _NAMES.items():
        if re.fullmatch(rf"({names})([\W_]*(set|data|split))?[\W_]*\d*", name, re.IGNORECASE):
            return split
    return None


def split_of_file(name: str) -> str | None:
    """The split that a word of a file's name gives, as in `esp.testb` or `ner_train.jsonl`."""
    return next(filter(None, map(split_named, re.split(r"[\W_]+", name))), None)


@dataclass(frozen=True)
class Split:
    """How to split a corpus that has no splits.

    `group` names a column whose documents stay together. By default that is one named like
    `patient` or `group`, if there is one. With `folds`, the `fold` is scored, counting from 1.
    """

    group: str | None = None
    seed: int = 0
    share: float = 0.2
    folds: int | None = None
    fold: int = 1

    def __post_init__(self) -> None:
        last = self.folds if type(self.folds) is int else 1
        for name, is_right, wanted in (
            ("group", self.group is None or isinstance(self.group, str), "a column's name"),
            ("seed", type(self.seed) is int, "a whole number"),
            ("share", isinstance(self.share, float) and 0 < self.share < 1, "one between 0 and 1"),
            ("folds", self.folds is None or last > 1, "a whole number from 2"),
            ("fold", type(self.fold) is int and 1 <= self.fold <= last, "one from 1 to folds"),
        ):
            if not is_right:
                value = getattr(self, name)
                raise SpanlabError(f"The split's {name} cannot be {value!r}. Give {wanted}.")

    @classmethod
    def of(cls, options: Any) -> "Split":
        if not isinstance(options, Mapping):
            raise SpanlabError(f"split cannot be {options!r}. Give it as in {{seed: 1}}.")
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            raise unknown("setting of the split", name, known)
        return cls(**options)

    def applied(self, corpus: Corpus) -> Corpus:
        column = _column(corpus, self.group)
        if corpus.evaluation_split:
            if replace(self, group=None) != Split():
                raise SpanlabError(
                    f"{corpus.name} has splits of its own, so a seed, share or folds would change "
                    "nothing. Leave them out, or give a corpus without splits."
                )
            return _with_shared_groups(corpus, column) if column else corpus
        groups: dict[str, list[Document]] = defaultdict(list)
        for document in sorted(corpus.training, key=lambda document: document.id):
            groups[_group_of(corpus, document, column) if column else document.id].append(document)
        unit, names = column or BY_DOCUMENT, sorted(groups)
        held = self._held(names, Counter({name: len(groups[name]) for name in names}))
        if not 0 < len(held) < len(names):
            raise SpanlabError(
                f"{corpus.name} has too few documents to split by {unit}: only {len(names)} "
                f"differ. Give at least {self.folds or math.ceil(1 / self.share)}"
                f"{f', or --group {BY_DOCUMENT}' * bool(column)}."
            )
        splits = {
            split: [d for name in names if (name in held) == is_held for d in groups[name]]
            for split, is_held in (("train", False), ("test", True))
        }
        part = f"fold {self.fold} of {self.folds}" if self.folds else f"{self.share:.0%}"
        rule = f"Split by {unit} with seed {self.seed}; {part} is held out."
        return replace(corpus, splits=splits, evaluation_split="test", split_note=rule)

    def _held(self, names: Sequence[str], sizes: Counter[str]) -> set[str]:
        generator = random.Random(self.seed)
        if not self.folds:
            return set(generator.sample(names, int(self.share * len(names))))
        if len(names) < self.folds:
            return set()
        # The largest groups first, each to the fold that has the fewest documents so far.
        totals, held = [0] * self.folds, set()
        for name in sorted(generator.sample(names, len(names)), key=lambda name: -sizes[name]):
            fold = totals.index(min(totals))
            totals[fold] += sizes[name]
            if fold == self.fold - 1:
                held.add(name)
        return held


def _column(corpus: Corpus, wanted: str | None) -> str | None:
    """The name of the column to group by, as the corpus spells it."""
    columns = {plain(name): name for own in corpus.details.values() for name in own}
    if wanted is None:  # a patient before a group
        found = sorted(filter(_GROUPS.fullmatch, columns), key=lambda name: "gr" in name)
        return columns[found[0]] if found else None
    if plain(wanted) == BY_DOCUMENT:
        return None
    if plain(wanted) not in columns:
        error = unknown("group column", wanted, [BY_DOCUMENT, *columns.values()])
        raise SpanlabError(
            f"{error} A column needs one value for each document: in the table of offsets, in "
            "each JSON record, or in a documents.csv beside the corpus's files."
        )
    return columns[plain(wanted)]


def _value(corpus: Corpus, document: Document, column: str) -> str:
    """Without case or outer spaces, lest `p1` and `P1 ` pass for two patients."""
    details = corpus.details.get(document.id, {})
    values = (value for name, value in details.items() if plain(name) == plain(column))
    return str(next(values, "")).strip().casefold().removesuffix(".0")


def _group_of(corpus: Corpus, document: Document, column: str) -> str:
    if value := _value(corpus, document, column):
        return value
    raise SpanlabError(
        f"The document {document.id} of {corpus.name} has no single {column}, so it could leak "
        f"across the split. List it in a documents.csv with the columns filename and {column}, "
        f"or give --group {BY_DOCUMENT}."
    )


def _with_shared_groups(corpus: Corpus, column: str) -> Corpus:
    ours, theirs = (
        {_value(corpus, document, column) for document in side} - {""}
        for side in (corpus.training, corpus.evaluation)
    )
    note = f"Values of {column} in both training and evaluation: {len(ours & theirs):,}."
    return replace(corpus, split_note=note)
