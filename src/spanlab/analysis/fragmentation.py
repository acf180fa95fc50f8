"""Fragmentation by tokenizer, and recall against it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from tokenizers import Tokenizer

from spanlab.analysis.mentions import Results, all_then_by_seen, outcomes, pick, rates, ratio
from spanlab.analysis.pieces import MEASURES, count_by_label, count_pieces
from spanlab.analysis.taggers import verdict
from spanlab.documents import Corpus
from spanlab.scoring.intervals import Interval, bootstrap
from spanlab.scoring.tally import Floats, divide
from spanlab.text.subwords import cut
from spanlab.text.words import alphanumeric, overlapping

BAND = "pieces per word"
IN_MENTIONS, OUTSIDE_MENTIONS = "in mentions", "outside mentions"
_WORDS = {MEASURES[1]: IN_MENTIONS, MEASURES[2]: OUTSIDE_MENTIONS}
_STEMS = ("pieces_per_word", "share_of_words_split", "share_of_pieces_unknown")
_INSIDE = (*(f"{stem}_in_mentions" for stem in _STEMS), "pieces_per_mention", MEASURES[-1])
_OUTSIDE = tuple(f"{stem}_outside_mentions" for stem in _STEMS)
_FEWEST_MENTIONS = 10
_RAW, _ADJUSTED = "raw", "among like mentions"


def examples(tokenizers: Mapping[str, Tokenizer], texts: Sequence[str]) -> pd.DataFrame:
    """Each text with a dot wherever each tokenizer cuts inside a word."""

    def marked(tokenizer: Tokenizer, text: str) -> str:
        cuts = cut(tokenizer, text).inner_cuts()
        return "".join("·" * (index in cuts) + letter for index, letter in enumerate(text))

    rows = {name: [marked(own, text) for text in texts] for name, own in tokenizers.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=list(texts))


def measures(corpus: Corpus, tokenizers: Mapping[str, Tokenizer]) -> pd.DataFrame:
    """Every measure for every tokenizer, on the evaluation split."""
    rows = []
    for name, tokenizer in tokenizers.items():
        counts = count_pieces(corpus.evaluation, tokenizer)
        for index, measure in enumerate(MEASURES):
            rows.append([name, measure, *bootstrap(counts[:, index], ratio)])
    return pd.DataFrame(rows, columns=["tokenizer", "measure", *Interval._fields])


def by_label(corpus: Corpus, tokenizers: Mapping[str, Tokenizer]) -> pd.DataFrame:
    """The measures for the words in any mention, in those of each label, and outside them all.

    `value` is the pieces a word, with its interval.
    """
    labels = sorted(
        {mention.label for document in corpus.evaluation for mention in document.mentions}
    )
    places = {IN_MENTIONS: (0, _INSIDE), OUTSIDE_MENTIONS: (0, _OUTSIDE)}
    places |= {label: (column, _INSIDE) for column, label in enumerate(labels, 1)}
    rows = []
    for name, tokenizer in tokenizers.items():
        counts = count_by_label(corpus.evaluation, tokenizer, [None, *labels])
        for place, (column, chosen) in places.items():
            first, *others = (counts[:, column, MEASURES.index(own)] for own in chosen)
            ratios = [float(ratio(own.sum(axis=0))) for own in others]
            ratios += [np.nan] * (len(_INSIDE) - len(chosen))
            rows.append([name, place, *bootstrap(first, ratio, 1000), *ratios])
    more = ["words split", "pieces unknown", "pieces a mention", "boundaries inside a piece"]
    return pd.DataFrame(rows, columns=["tokenizer", "words", *Interval._fields, *more])


def inside_and_outside(table: pd.DataFrame) -> pd.DataFrame:
    kept = table[table["measure"].isin(_WORDS)]
    return kept.assign(words=kept["measure"].map(_WORDS)).drop(columns="measure")


def cut_outcomes(corpus: Corpus, results: Results, tokenizer: Tokenizer) -> pd.DataFrame:
    """`outcomes`, with each mention's pieces per word under one tokenizer."""
    return with_pieces(outcomes(corpus, results), corpus, tokenizer)


def with_pieces(table: pd.DataFrame, corpus: Corpus, tokenizer: Tokenizer) -> pd.DataFrame:
    """Add the pieces a word of each row's span, and their band."""
    texts = {document.id: document.text for document in corpus.evaluation}
    sizes, bounds = np.zeros(len(table)), table[["start", "end"]].to_numpy()
    for name, rows in table.groupby("filename").indices.items():
        pieces = cut(tokenizer, texts[name])
        ranges, of_words = overlapping(pieces.words, bounds[rows]), np.diff(pieces.of_words())[:, 0]
        real = alphanumeric(texts[name], pieces.words)
        # Running totals give each mention's pieces and words, punctuation aside.
        totals = np.cumsum([np.r_[0, of_words * real], np.r_[0, real]], axis=1)
        sizes[rows] = divide(*(totals[:, ranges[:, 1]] - totals[:, ranges[:, 0]]))
    bands = np.array(["1", "1 to 2", "2 to 3", "3+"])[np.digitize(sizes, [1, 2, 3], right=True)]
    return table.assign(pieces=sizes, **{BAND: bands})


def recall_by_fragmentation(table: pd.DataFrame) -> pd.DataFrame:
    """Recall in each band of `cut_outcomes`: of all mentions, then of seen and unseen ones."""
    found = rates(all_then_by_seen(table), ["mentions", "system", BAND], "found")
    return found[found["n"] >= _FEWEST_MENTIONS]


def contrasts(table: pd.DataFrame, threshold: float = 2) -> pd.DataFrame:
    """Recall above `threshold` pieces per word, less recall at or below it.

    The adjusted figure is the Mantel-Haenszel difference within strata of label, training
    frequency (0, 1 to 4, 5 or more) and length (one word or several).
    """
    rows = []
    for system, own in table.groupby("system", sort=False):
        like = [own["label"], np.digitize(own["frequency"], [1, 5]), own["words"] > 1]
        strata = {_RAW: np.zeros(len(own), int), _ADJUSTED: own.groupby(like).ngroup().to_numpy()}
        documents, fine = pd.factorize(own["filename"])[0], (own["pieces"] > threshold).astype(int)
        for name, stratum in strata.items():
            counts = np.zeros((documents.max() + 1, stratum.max() + 1, 2, 2))
            np.add.at(counts, (documents, stratum, fine), np.c_[own["found"], np.ones(len(own))])
            rows.append([system, name, *bootstrap(counts, _pooled_difference)])
    return pd.DataFrame(rows, columns=["system", "comparison", *Interval._fields]).dropna()


def _pooled_difference(totals: Floats) -> Floats:
    """From totals of shape (resamples, strata, coarse or fine, found and all)."""
    sizes, recalls = totals[..., 1], divide(totals[..., 0], totals[..., 1])
    weights = divide(sizes.prod(axis=-1), sizes.sum(axis=-1))
    gaps = recalls[..., 1] - recalls[..., 0]
    return ratio(np.stack([(weights * gaps).sum(axis=-1), weights.sum(axis=-1)], axis=-1))


def answer(table: pd.DataFrame, effects: pd.DataFrame, threshold: float = 2) -> list[str]:
    lines, inside = [], table[table["measure"] == MEASURES[1]].sort_values("value")
    for name in dict.fromkeys([*inside["tokenizer"][:1], *inside["tokenizer"][-1:]]):
        lines.append(
            f"{name} cuts a word into {pick(inside, tokenizer=name)} pieces inside mentions and "
            f"{pick(table, tokenizer=name, measure=MEASURES[2])} outside."
        )
    if len(lines) > 1:
        lines = [f"From the coarsest tokenizer to the finest: {' '.join(lines)}"]
    for system in effects["system"].unique():
        line = (
            f"For {system}, recall on mentions of over {threshold:g} pieces a word differs from "
            f"that on the rest by {pick(effects, system=system, comparison=_RAW)}."
        )
        if adjusted := pick(effects, system=system, comparison=_ADJUSTED):
            line += (
                " Among mentions alike in label, length and training frequency the difference "
                f"is {adjusted}, which {verdict(adjusted)}."
            )
            if adjusted.low > 0 or adjusted.high < 0:
                line += (
                    f" Finely cut ones are found {'more' if adjusted.low > 0 else 'less'} often."
                )
        lines.append(line)
    if effects.empty:
        return [*lines, "The mentions all lie on one side of the threshold, so nothing compares."]
    return [
        *lines,
        "These are associations, not causes. A tagger without subwords cannot suffer from "
        "fragmentation, so any difference that it shares comes from the mentions themselves.",
    ]
