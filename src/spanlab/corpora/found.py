"""What a reader finds in a file, and the corpus that many such finds make."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from spanlab.corpora.sheets import plain
from spanlab.corpora.splits import split_named
from spanlab.documents import Corpus, Document
from spanlab.errors import SpanlabError

SPLIT = "split"
_SCORED_FIRST = ("test", "dev", "train")


class Found(NamedTuple):
    """A document with its other columns, and the place to name in an error."""

    document: Document
    details: Mapping[str, Any]
    place: str
    split: str | None = None


def assembled(name: str, finds: Iterable[Found], unread: Counter[str]) -> Corpus:
    """`test`, or else `dev`, is for evaluation. A column named `split` overrules a file's name.

    Splits often number their documents anew. The scored one keeps its ids, which predictions cite.
    """
    splits: dict[str, list[Found]] = {}
    for found in map(_with_own_split, finds):
        splits.setdefault(found.split or "train", []).append(found)
    taken: dict[str, str] = {}
    for split in filter(splits.__contains__, _SCORED_FIRST):
        prefix = f"{split}-" * any(found.document.id in taken for found in splits[split])
        for number, found in enumerate(splits[split]):
            document = replace(found.document, id=prefix + found.document.id)
            if document.id in taken:
                raise SpanlabError(
                    f"{found.place}: the id {found.document.id!r} is also that of "
                    f"{taken[document.id]}. Give each document its own."
                )
            taken[document.id], splits[split][number] = (
                found.place,
                found._replace(document=document),
            )
    held = [split for split in _SCORED_FIRST[:2] if split in splits and len(splits) > 1]
    return Corpus(
        name,
        {split: [found.document for found in own] for split, own in splits.items()},
        held[0] if held else None,
        details={f.document.id: f.details for own in splits.values() for f in own if f.details},
        unread=dict(unread),
    )


def _with_own_split(found: Found) -> Found:
    for column, value in found.details.items():
        if plain(column) == SPLIT:
            if not (split := split_named(str(value).strip())):
                raise SpanlabError(
                    f"{found.place}: the split is {value!r}. Write train, dev or test."
                )
            others = {name: own for name, own in found.details.items() if name != column}
            return found._replace(details=others, split=split)
    return found
