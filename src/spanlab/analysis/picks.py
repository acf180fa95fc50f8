"""How often a token score picks the worse of two models, and what that costs in strict F1."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from spanlab.analysis.levels import subword_tally
from spanlab.analysis.mentions import Results
from spanlab.documents import Document
from spanlab.progress import progress
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, bootstrap, stacked
from spanlab.scoring.tally import Average, Floats, Tally, derive, divide
from spanlab.scoring.tokens import score_tokens
from spanlab.text.words import word_spans

STRICT, PAPERS = "strict F1", "subwords, macro"
ALL_PAIRS, CLOSE_PAIRS, EPOCHS = "all pairs", "pairs within .02", "epochs of one run"
_MEASURES: dict[str, tuple[str, Average]] = {
    PAPERS: ("subwords", "macro"),
    "words, macro": ("words", "macro"),
    "words, micro": ("words", "micro"),
}
_CLOSE, _RESAMPLES = 0.02, 300
Tallies = Mapping[str, Mapping[str, Tally]]
"""By system, then by `entities`, `words` and, for a transformer, `subwords`."""


def tallies(gold: list[Document], results: Results) -> Tallies:
    spans, found = {document.id: word_spans(document.text) for document in gold}, {}
    for name, result in progress(results.items(), "Scoring", unit="system"):
        found[name] = {
            "entities": score_entities(gold, result.predictions),
            "words": score_tokens(gold, result.predictions, spans),
        }
        if "subwords" in result.info["tables"]:
            found[name]["subwords"] = subword_tally(gold, result)
    return found


def both_scores(counted: Tallies) -> pd.DataFrame:
    rows = {
        name: {STRICT: own["entities"].scores().f1}
        | {
            m: own[unit].scores(average).f1
            for m, (unit, average) in _MEASURES.items()
            if unit in own
        }
        for name, own in counted.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("system")


def losses(tokens: Floats, entities: Floats) -> tuple[Floats, Floats]:
    """For each pair along the last axis: the strict F1 lost by following the tokens, and the gap.

    >>> losses(np.array([0.98, 0.99]), np.array([0.75, 0.5]))[0].tolist()
    [0.25]
    """
    first, second = np.triu_indices(tokens.shape[-1], 1)
    by_tokens, by_entities = (own[..., first] - own[..., second] for own in (tokens, entities))
    return abs(by_entities) * (by_tokens * by_entities < 0), abs(by_entities)


def _summary(lost: Floats) -> list[float]:
    return [len(lost), float(divide(lost.sum(), (lost > 0).sum())), float(lost.max(initial=0))]


def _pairs(
    own: Sequence[Mapping[str, Tally]], unit: str, average: Average
) -> Iterator[list[object]]:
    counts = stacked([tallies[part] for part in (unit, "entities") for tallies in own])

    def lost_and_gaps(totals: Floats) -> tuple[Floats, Floats]:
        tokens, entities = np.split(totals, 2, axis=1)
        return losses(derive(tokens, average)[..., 2], derive(entities, "micro")[..., 2])

    lost, gaps = (values[0] for values in lost_and_gaps(counts.sum(axis=0)[None]))
    # Two systems with the same predictions are no choice.
    for pairs, kept in ((ALL_PAIRS, gaps > 0), (CLOSE_PAIRS, (gaps > 0) & (gaps < _CLOSE))):

        def share(totals: Floats, kept: Any = kept) -> Floats:
            return np.asarray((lost_and_gaps(totals)[0][:, kept] > 0).mean(axis=1))

        if kept.any():
            yield [pairs, len(own), *_summary(lost[kept]), *bootstrap(counts, share, _RESAMPLES)]


def wrong_picks(counted: Tallies, results: Results) -> pd.DataFrame:
    """The share of pairs in the wrong order: of systems, and of each run's own checkpoints."""
    rows = []
    for measure, (unit, average) in _MEASURES.items():
        own = [tallies for tallies in counted.values() if unit in tallies]
        if len(own) > 2:  # of a single pair there is no share to estimate
            rows += [[measure, *row] for row in _pairs(own, unit, average)]
    runs = [
        table for result in results.values() if (table := result.table("checkpoints")) is not None
    ]
    if each := [
        losses(*run[["tokens", "entities"]].to_numpy().T)[0] for run in runs if len(run) > 1
    ]:
        counts = np.array([[(lost > 0).sum(), len(lost)] for lost in each], float)
        share = bootstrap(counts, lambda totals: totals[:, 0] / totals[:, 1])
        rows.append([PAPERS, EPOCHS, len(each), *_summary(np.concatenate(each)), *share])
    columns = ["measure", "among", "models", "pairs", "mean cost", "largest cost"]
    return pd.DataFrame(rows, columns=[*columns, *Interval._fields])


def winners(scores: pd.DataFrame) -> pd.DataFrame:
    """The one system that each measure would choose, and the strict F1 that it gives up."""
    rows = {}
    for measure in scores.columns[scores.count() > 1].intersection(list(_MEASURES)):
        own = scores.dropna(subset=measure)
        chosen = own[measure].idxmax()
        rows[measure] = {"picks": chosen, "cost": round(own[STRICT].max() - own[STRICT][chosen], 4)}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")
