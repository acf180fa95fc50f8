"""The taggers compared at the level of entities."""

from collections.abc import Iterator

import pandas as pd

from spanlab import store
from spanlab.analysis.mentions import (
    ALL,
    Results,
    label_scopes,
    outcomes,
    pick,
    rates,
    with_scopes,
)
from spanlab.documents import Corpus
from spanlab.scoring.entities import score_entities
from spanlab.scoring.intervals import Interval, compare, interval
from spanlab.scoring.tally import Tally


def _scoped(corpus: Corpus, results: Results, codes: bool) -> Iterator[tuple[str, str, Tally]]:
    gold = corpus.evaluation
    tallies = {n: score_entities(gold, r.predictions, codes=codes) for n, r in results.items()}
    for scope, labels in label_scopes(m.label for document in gold for m in document.mentions):
        for name, tally in tallies.items():
            yield scope, name, tally.only(*labels) if labels else tally


def scores(corpus: Corpus, results: Results, *, codes: bool = False) -> pd.DataFrame:
    """Strict precision and recall, and F1 as `value` with its interval."""
    rows = [
        [scope, name, *tally.scores()[:2], *interval(tally)]
        for scope, name, tally in _scoped(corpus, results, codes)
    ]
    return pd.DataFrame(rows, columns=["label", "system", "precision", "recall", *Interval._fields])


def per_label(corpus: Corpus, results: Results) -> pd.DataFrame:
    """Strict F1 for every label, then the macro average and the overlap F1."""
    columns = {}
    for name, result in results.items():
        strict = score_entities(corpus.evaluation, result.predictions)
        overlap = score_entities(corpus.evaluation, result.predictions, "overlap")
        columns[name] = {label: own.f1 for label, own in strict.per_label().items()}
        columns[name] |= {"(macro)": strict.scores("macro").f1, "(overlap)": overlap.scores().f1}
    return pd.DataFrame(columns).round(3)


def differences(corpus: Corpus, results: Results, baseline: str) -> pd.DataFrame:
    """Each other system's F1 less the baseline's, with a paired interval and test."""
    scoped = list(_scoped(corpus, results, codes=False))
    base = {scope: tally for scope, name, tally in scoped if name == baseline}
    rows = []
    for scope, name, tally in scoped:
        if name != baseline:
            difference, p_value = compare(tally, base[scope])
            rows.append([scope, name, baseline, *difference, p_value])
    return pd.DataFrame(rows, columns=["label", "system", "baseline", *Interval._fields, "p"])


def against_best(corpus: Corpus, results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """`differences` from the system with the highest F1 in a table of `scores`."""
    overall = table[table["label"] == ALL]
    return differences(corpus, results, overall.loc[overall["value"].idxmax(), "system"])


def recall_by_seen(corpus: Corpus, results: Results) -> pd.DataFrame:
    table = with_scopes(outcomes(corpus, results).sort_values("mentions", kind="stable"))
    return rates(table, ["label", "system", "mentions"], "found")


def histories(results: Results) -> pd.DataFrame:
    """The tuning slice's F1 after each epoch, for the systems that train in epochs."""
    rows = [
        [name, epoch, f1]
        for name, result in results.items()
        if (history := result.table("history")) is not None
        for epoch, f1 in history[["epoch", "tuning_f1"]].dropna().itertuples(index=False)
    ]
    return pd.DataFrame(rows, columns=["system", "epoch", "value"])


def published(task: str) -> pd.DataFrame:
    """Figures from the papers, which were measured on other data and are not ours."""
    table = pd.read_csv(store.bundled("data/published.csv"))
    table = table[table["task"] == task].drop(columns="task")
    return table.rename(columns={"value": "published value"}).set_index("system")


def verdict(difference: Interval) -> str:
    return "is within chance" if difference.low <= 0 <= difference.high else "is beyond chance"


def answer(
    table: pd.DataFrame, gaps: pd.DataFrame, seen: pd.DataFrame, ablation: pd.DataFrame
) -> list[str]:
    ranked = table[table["label"] == ALL].sort_values("value", ascending=False, kind="stable")
    best, *others = ranked["system"]
    scopes = [label for label in table["label"].unique() if label != ALL]
    apart = "".join(f"; {label} {pick(table, system=best, label=label)}" for label in scopes)
    lines = [f"{best} has the highest strict F1: {pick(table, system=best, label=ALL)}{apart}."]
    if others and (gap := pick(gaps, system=others[0], label=ALL)):
        lines.append(
            f"The next, {others[0]}, differs by {gap}, which {verdict(gap)} in the choice of "
            "documents. Training again would move each neural tagger's F1 as well."
        )
    if unseen := pick(seen, system=best, label=ALL, mentions="unseen"):
        known = pick(seen, system=best, label=ALL, mentions="seen")
        contrast = f", against {known} of those that it has" if known else ""
        lines.append(f"{best} recalls {unseen} of the mentions that it has not seen{contrast}.")
    overall = ablation[ablation["label"] == ALL]
    is_seed = overall["system"].map(lambda name: name.startswith("bilstm-crf--seed")).astype(bool)
    changes = [
        f"{name.partition('--')[2] or name} {change}, which {verdict(change)}"
        for name in overall.loc[~is_seed, "system"]
        if (change := pick(overall, system=name))
    ]
    if changes:
        seeds = " and ".join(f"{value:+.3f}" for value in overall.loc[is_seed, "value"])
        noise = f"another seed alone moved F1 by {seeds}" if seeds else "each was trained once"
        lines.append(
            f"Changes in the BiLSTM-CRF's F1: {'; '.join(changes)}. "
            f"Chance here is only the choice of documents; {noise}."
        )
    return lines
