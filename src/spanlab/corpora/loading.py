"""One way in for every corpus, by name or path, and the split of one that has none."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spanlab.corpora.catalogue import CATALOGUE, locate
from spanlab.corpora.demo import read_demo
from spanlab.corpora.downloads import unpack
from spanlab.corpora.folders import read_path
from spanlab.corpora.near_copies import without_near_copies
from spanlab.corpora.splits import Split
from spanlab.documents import Corpus, Document
from spanlab.errors import SpanlabError, unknown

_SLICE = 0.25
Source = str | Path | Corpus
"""A name, a path, or a corpus that is already in memory."""


def catalogue_name(source: Source | None) -> str | None:
    """The name, in any letter case, of the demo or a public corpus; None for a path."""
    is_name = isinstance(source, str) and source.lower() in ("demo", *CATALOGUE)
    return str(source).lower() if is_name else None


def read_corpus(source: Source) -> Corpus:
    """A corpus as it is stored, near-copies included."""
    if isinstance(source, Corpus):
        return source
    name = catalogue_name(source)
    if name == "demo":
        return read_demo()
    if name:
        top, verified = locate(name)
        return CATALOGUE[name].load(top, verified=verified)
    path = Path(source).expanduser()
    if not source or not path.exists():
        error = unknown("corpus", str(source), ["demo", *CATALOGUE])
        raise SpanlabError(f"{error} Or give the path of your own.")
    folder = unpack(path) if path.suffix.lower() == ".zip" else path
    for public in CATALOGUE.values():
        if public.own_layout and folder.is_dir() and (found := public.top_folder(folder)):
            return public.load(found)
    corpus = read_path(folder)
    return corpus if folder is path else replace(corpus, name=path.stem)


def load_corpus(source: Source, *, split: bool | Mapping[str, Any] = False) -> Corpus:
    """Load and check a corpus, and drop training documents that nearly copy evaluation ones.

    With `split`, a corpus that has no evaluation split gets one. Give True, or a `Split`'s fields.
    """
    rule = None if split is False else Split.of({} if split is True else split)
    corpus = read_corpus(source)
    return without_near_copies(rule.applied(corpus) if rule else corpus)


def with_fewer_scored(corpus: Corpus, count: int | None) -> Corpus:
    """The corpus with a fixed draw of at most so many of its evaluation texts."""
    if not count or count >= len(corpus.evaluation):
        return corpus
    drawn = hold_out(corpus.evaluation, (count + 0.5) / len(corpus.evaluation))[1]
    return replace(corpus, splits={**corpus.splits, str(corpus.evaluation_split): drawn})


def within_training(corpus: Corpus, percent: int = 100) -> Corpus:
    """A quarter of the training texts to score, and a share of the others to learn from.

    A smaller share's texts are among a larger one's.
    """
    rest, held = hold_out(corpus.training, _SLICE)
    if not any(document.mentions for document in held):
        raise SpanlabError(f"{corpus.name} has too few training texts to score a slice of them.")
    kept = random.Random(0).sample(rest, len(rest))[: max(1, len(rest) * percent // 100)]
    name = f"{corpus.name}-slice{f'-{percent}' * (percent < 100)}"
    splits = {"train": sorted(kept, key=lambda document: document.id), "slice": held}
    return without_near_copies(Corpus(name, splits, "slice", corpus.lexicon))


def hold_out(
    documents: Sequence[Document], share: float, seed: int = 0
) -> tuple[list[Document], list[Document]]:
    """Split off a share of the documents: the same ones for every system and order."""
    ordered = sorted(documents, key=lambda document: document.id)
    held = set(random.Random(seed).sample(range(len(ordered)), int(share * len(ordered))))
    return (
        [document for index, document in enumerate(ordered) if index not in held],
        [document for index, document in enumerate(ordered) if index in held],
    )
