"""Training labels other than the gold offsets."""

from collections.abc import Sequence
from pathlib import Path

from spanlab.corpora.loading import read_corpus
from spanlab.corpora.near_copies import find_near_copies
from spanlab.documents import Document, Mention
from spanlab.errors import SpanlabError
from spanlab.progress import say
from spanlab.taggers.rules import FUNCTION_WORDS
from spanlab.text.words import word_spans, words


def by_word_forms(document: Document) -> Document:
    """Label every occurrence of a word that any of the document's mentions holds.

    ParTNER's published code made its labels so. A function word or a single character takes a
    label only after a labelled word.
    """
    labels = {word: m.label for m in document.mentions for word in words(document.text_of(m))}
    mentions, follows = [], False
    for start, end in word_spans(document.text).tolist():
        word = document.text[start:end]
        follows = word in labels and (follows or (word not in FUNCTION_WORDS and len(word) > 1))
        if follows:
            mentions.append(Mention(start, end, labels[word]))
    return document.with_mentions(mentions)


def read_silver(path: Path, gold: Sequence[Document], scored: Sequence[str]) -> list[Document]:
    """A machine-labelled corpus, less other labels and near-copies of the texts to be scored."""
    given = read_corpus(path).documents
    labels, known = {m.label for d in gold for m in d.mentions}, {d.text for d in gold}
    found = {m.label for d in given for m in d.mentions}
    if not labels & found:
        raise SpanlabError(
            f"{path} has the labels {sorted(found)}, and the corpus {sorted(labels)}. "
            "Give silver data with the corpus's labels."
        )
    copies = find_near_copies([document.text for document in given], scored)
    kept = [
        document.with_mentions(m for m in document.mentions if m.label in labels)
        for document, is_copy in zip(given, copies, strict=True)
        if not is_copy and document.text not in known
    ]
    say(f"Silver texts: {len(kept):,} of {len(given):,}; {copies.sum():,} were near-copies.")
    return kept
