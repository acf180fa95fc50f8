"""What a corpus holds, and how much of its evaluation split memory alone could answer."""

import pandas as pd

from spanlab.analysis.mentions import (
    ALL,
    LENGTH,
    frequencies,
    mention_table,
    pick,
    rates,
    with_scopes,
)
from spanlab.corpora.pool import Pool
from spanlab.documents import Corpus, Document, entries
from spanlab.text.words import words

_TEXTS, _LEXICON = "mentions in the texts", "with those that lack a text"
_MAX_LABELS = 12


def overview(corpus: Corpus) -> pd.DataFrame:
    rows = {
        name: {
            "documents": len(split),
            "words": sum(len(words(document.text)) for document in split),
            "mentions": sum(len(document.mentions) for document in split),
            "with a code": sum(bool(m.codes) for document in split for m in document.mentions),
            "overlapping another": sum(map(_overlapping, split)),
        }
        for name, split in corpus.splits.items()
    }
    if corpus.lexicon:
        rows["train, without text"] = {
            "documents": len({entry.document for entry in corpus.lexicon}),
            "mentions": len(corpus.lexicon),
            "with a code": sum(bool(entry.codes) for entry in corpus.lexicon),
        }
    return pd.DataFrame(rows).T.astype("Int64").astype("string").fillna("")


def _overlapping(document: Document) -> int:
    spans, count, reach = sorted(mention[:2] for mention in document.mentions), 0, 0
    for index, (start, end) in enumerate(spans, 1):
        count += start < reach or (index < len(spans) and spans[index][0] < end)
        reach = max(reach, end)
    return count


def pool_counts(pool: Pool) -> pd.DataFrame:
    return pd.DataFrame(pool.counts, index=["documents", "near-copies dropped"]).T


def seen_share(corpus: Corpus) -> pd.DataFrame:
    """For the commonest labels, the share of evaluation mentions that training also has."""
    gold, sources = mention_table(corpus.evaluation), {_TEXTS: entries(corpus.training)}
    if corpus.lexicon:
        sources[_LEXICON] = corpus.training_entries
    table = pd.concat(
        gold.assign(training=name, seen=[count > 0 for count in frequencies(gold, source)])
        for name, source in sources.items()
    )
    common = gold["label"].value_counts().index[:_MAX_LABELS]
    parts = [table[table["label"] == label] for label in common] if len(common) > 1 else []
    return rates(pd.concat([table.assign(label=ALL), *parts]), ["label", "training"], "seen")


def mention_lengths(corpus: Corpus) -> pd.DataFrame:
    splits = {"training": corpus.training, "evaluation": corpus.evaluation}
    table = with_scopes(pd.concat(mention_table(d).assign(split=s) for s, d in splits.items()))
    bands = pd.concat(
        table.assign(inside=table[LENGTH] == band, **{LENGTH: band})
        for band in sorted(set(table[LENGTH]))
    )
    return rates(bands, ["label", "split", LENGTH], "inside")


def answer(seen: pd.DataFrame, lengths: pd.DataFrame) -> list[str]:
    texts = seen[seen["training"] == _TEXTS]
    lines = [
        f"The training texts hold a share of {pick(texts, label=ALL)} of the evaluation mentions, "
        "ignoring case and accents. That is about as much as memory alone can recall."
    ]
    if len(texts) > 1:
        rarest = texts.loc[texts["value"].idxmin(), "label"]
        lines.append(f"The share is lowest for {rarest}: {pick(texts, label=rarest)}.")
    if fuller := pick(seen, label=ALL, training=_LEXICON):
        lines.append(f"With the training mentions that lack a text, it is {fuller} overall.")
    if single := pick(lengths, label=ALL, split="evaluation", **{LENGTH: "1"}):
        lines.append(f"{1 - single.value:.0%} of the evaluation mentions have more than one word.")
    return lines
