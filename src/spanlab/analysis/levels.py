"""Token-level against entity-level F1."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from spanlab.analysis.mentions import LENGTH, Results, outcomes, pick, rates
from spanlab.documents import Corpus, Document
from spanlab.errors import SpanlabError
from spanlab.results import Result
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, interval
from spanlab.scoring.tally import Average, Tally
from spanlab.scoring.tokens import score_tokens, tally_confusions
from spanlab.text.tags import OUTSIDE, to_tags
from spanlab.text.words import Spans, overlapping, word_spans

STRICT, OVERLAP = "Entities, strict", "Entities, overlap"
_MICRO, _MACRO, _NO_O = "Words, micro, with O", "Words, macro, with O", "Words, micro, without O"
_AVERAGES: tuple[Average, ...] = ("micro", "macro")


def _word_spans(corpus: Corpus) -> dict[str, Spans]:
    return {document.id: word_spans(document.text) for document in corpus.evaluation}


def subword_tally(gold: list[Document], result: Result) -> Tally:
    """A transformer's own tags of its own pieces."""
    if (pieces := result.table("subwords")) is None:
        raise SpanlabError(f"{result.name} has no subwords of its own. Name a single transformer.")
    return tally_confusions((d.id for d in gold), list(pieces.itertuples(index=False)))


def _tallies(
    gold: list[Document], spans: dict[str, Spans], result: Result
) -> Iterator[tuple[str, Tally, Average]]:
    units = {"Words": score_tokens(gold, result.predictions, spans)}
    if "subwords" in result.info["tables"]:
        units["Subwords"] = subword_tally(gold, result)
    for unit, tally in units.items():
        for outside, own in (("with O", tally), ("without O", tally.without(OUTSIDE))):
            yield from ((f"{unit}, {average}, {outside}", own, average) for average in _AVERAGES)
    yield OVERLAP, score_entities(gold, result.predictions, "overlap"), "micro"
    yield STRICT, score_entities(gold, result.predictions), "micro"


def scores(corpus: Corpus, results: Results) -> pd.DataFrame:
    """Each system's F1 at every level. Only transformers have subwords of their own."""
    spans = _word_spans(corpus)
    rows = [
        [measure, name, *interval(tally, average=average)]
        for name, result in results.items()
        for measure, tally, average in _tallies(corpus.evaluation, spans, result)
    ]
    table = pd.DataFrame(rows, columns=["measure", "system", *Interval._fields])
    rank = {"W": 0, "S": 1, "E": 2}
    return table.sort_values(
        "measure", key=lambda names: names.str[0].map(rank), kind="stable", ignore_index=True
    )


def spreads(table: pd.DataFrame) -> pd.DataFrame:
    """How far apart each measure sets the systems, beside strict F1 for the same systems."""
    values, rows = table.pivot(index="system", columns="measure", values="value"), {}
    for measure in table["measure"].unique():
        own = values[measure].dropna()
        strict = values[STRICT][own.index]
        pairs = list(combinations(own.index, 2))
        rows[measure] = {
            "systems": len(own),
            "spread": round(own.max() - own.min(), 4),
            "spread in strict F1": round(strict.max() - strict.min(), 4),
            "pairs": len(pairs),
            "pairs in the other order": sum(
                int((own[a] - own[b]) * (strict[a] - strict[b]) < 0) for a, b in pairs
            ),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def words_and_mentions(corpus: Corpus, results: Results) -> pd.DataFrame:
    """By length of the gold mention: the share of its words, and of whole mentions, found."""
    table, spans, parts = outcomes(corpus, results), _word_spans(corpus), []
    for (system, name), own in table.groupby(["system", "filename"], sort=False):
        found = results[system].predictions.get(name, ())
        labels = [tag[2:] for tag in to_tags(spans[name], found)]
        ranges = overlapping(spans[name], own[["start", "end"]].to_numpy()).tolist()
        parts += [
            (index, labels[first:last].count(label), last - first)
            for index, label, (first, last) in zip(own.index, own["label"], ranges, strict=True)
        ]
    table = table.join(pd.DataFrame(parts, columns=["row", "right", "total"]).set_index("row"))
    words = rates(table.assign(unit="words"), ["system", "unit", LENGTH], "right", "total")
    whole = rates(table.assign(unit="whole mentions"), ["system", "unit", LENGTH], "found")
    return pd.concat([words, whole]).sort_values(LENGTH, kind="stable", ignore_index=True)


def decoded(result: Result) -> dict[str, Tally]:
    """A transformer's strict counts under each way of turning the same logits into words."""
    table, found = result.table("aggregations"), {}
    for method, own in () if table is None else table.groupby("aggregation", sort=False):
        counts = own[["right", "predicted", "right", "gold"]].to_numpy(float)
        found[method] = Tally(list(own["filename"]), [""], counts[:, np.newaxis])
    return found


def aggregations(results: Results) -> pd.DataFrame:
    rows = [
        [name, method, *interval(tally)]
        for name, result in results.items()
        for method, tally in decoded(result).items()
    ]
    return pd.DataFrame(rows, columns=["system", "aggregation", *Interval._fields])


def answer(corpus: Corpus, table: pd.DataFrame, lengths: pd.DataFrame) -> list[str]:
    words = score_tokens(corpus.evaluation, corpus.evaluation)
    spread, system = spreads(table), lengths["system"].iloc[0]
    lines = []
    if spread.loc[STRICT, "systems"] > 1:
        micro, macro, strict = (spread.loc[name, "spread"] for name in (_MICRO, _MACRO, STRICT))
        reversed_pairs, pairs = spread.loc[_MACRO, ["pairs in the other order", "pairs"]]
        lines.append(
            f"The systems lie {strict:.3f} apart in strict entity F1, {macro:.3f} in word-level "
            f"macro F1 and {micro:.3f} in word-level micro F1. Macro F1 puts {reversed_pairs:.0f} "
            f"of their {pairs:.0f} pairs in the other order."
        )
    lines.append(
        f"Token scores are lifted by the O class, with {words.only(OUTSIDE).gold / words.gold:.1%} "
        f"of the words: {system} scores {pick(table, system=system, measure=_MICRO)} with it and "
        f"{pick(table, system=system, measure=_NO_O)} without."
    )
    longest = {"system": system, LENGTH: lengths[LENGTH].max()}
    lines.append(
        f"They also give partial credit. At {longest[LENGTH]} word(s) a mention, {system} finds "
        f"{pick(lengths, unit='words', **longest)} of the words and "
        f"{pick(lengths, unit='whole mentions', **longest)} of the whole mentions. Over all "
        f"mentions, its F1 is {pick(table, system=system, measure=OVERLAP)} when any overlap "
        f"counts, and {pick(table, system=system, measure=STRICT)} when the boundaries must match."
    )
    return lines
