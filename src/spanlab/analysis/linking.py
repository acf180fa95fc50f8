"""The linkers compared: on gold mentions, and after a tagger."""

from bisect import bisect
from collections import defaultdict

import numpy as np
import pandas as pd

from spanlab.analysis import mentions, taggers
from spanlab.analysis.mentions import ALL, Results, all_then_by_seen, outcomes, pick, rates
from spanlab.documents import Codes, Corpus, entries, without_mark
from spanlab.results import Result
from spanlab.terminology.hierarchy import Hierarchy

_MENTIONS_ONLY = "mentions only"
_BANDS, _FAR = (0, 0.2, 0.4, 0.6, 0.8, 1), 6
_DISTANCES = (
    "only H differs",
    "too narrow: below the taxon",
    "meets it 1 level up",
    "2 levels up",
    "3 to 5 levels up",
    "6 or more levels up",
    "several or unlisted codes",
    "no answer",
)


def open_labels(corpus: Corpus) -> list[str]:
    """The labels with several codes in training. Any other, like HUMAN, needs no linker."""
    codes: dict[str, set[Codes]] = defaultdict(set)
    for entry in corpus.training_entries:
        if entry.codes:
            codes[entry.label].add(entry.codes)
    return sorted(label for label, own in codes.items() if len(own) > 1) or sorted(codes)


def _judged(corpus: Corpus, results: Results) -> pd.DataFrame:
    table = outcomes(corpus, results).rename(columns={"system": "linker"})
    return table[table["label"].isin(open_labels(corpus)) & table["codes"].map(bool)]


def accuracy(corpus: Corpus, results: Results) -> pd.DataFrame:
    """On gold mentions of the `open_labels`: all, then those seen and unseen in training."""
    return rates(all_then_by_seen(_judged(corpus, results)), ["mentions", "linker"], "coded")


def error_sources(corpus: Corpus, linked: Results) -> pd.DataFrame:
    """Why gold mentions end without their codes, from the linkers' results after a tagger."""
    table = _judged(corpus, linked)
    causes = {
        "tagging: not found exactly": ~table["found"],
        "linking: wrong codes": table["found"] & ~table["coded"] & table["answer"].map(bool),
        "linking: no answer": table["found"] & ~table["answer"].map(bool),
    }
    rows = [table.assign(cause=cause, is_so=own) for cause, own in causes.items()]
    return rates(all_then_by_seen(pd.concat(rows)), ["mentions", "linker", "cause"], "is_so")


def distance(names: Hierarchy, gold: Codes, answer: Codes) -> str:
    """For a wrong answer, how far above the right taxon the two lineages meet."""
    ours, theirs = (without_mark(codes) for codes in (gold, answer))
    if not answer or ours == theirs:
        return _DISTANCES[0 if answer else -1]
    if len(ours) + len(theirs) > 2 or not all(code in names for code in (*ours, *theirs)):
        return _DISTANCES[-2]
    above = set(names.lineage(theirs[0]))
    steps = next((n for n, code in enumerate(names.lineage(ours[0])) if code in above), _FAR)
    return _DISTANCES[1 + bisect((1, 2, 3, _FAR), steps)]


def distances(corpus: Corpus, results: Results, names: Hierarchy | None) -> pd.DataFrame:
    """Each linker's errors on gold mentions, by their `distance`, for each 100 mentions."""
    if not names or not (names.parents >= 0).any():
        return pd.DataFrame()
    table = _judged(corpus, results)
    triples = zip(table["codes"], table["answer"], table["coded"], strict=True)
    kinds = ["" if is_right else distance(names, *pair) for *pair, is_right in triples]
    rows = [table.assign(error=kind, is_so=100 * (np.array(kinds) == kind)) for kind in _DISTANCES]
    return rates(pd.concat(rows), ["error", "linker"], "is_so")


def _confident(corpus: Corpus, results: Results) -> pd.DataFrame:
    """The unseen gold mentions, with the `links` of each linker that stores any."""
    table = _judged(corpus, results)
    links = [t.assign(linker=n) for n, r in results.items() if (t := r.table("links")) is not None]
    if not links:
        return pd.DataFrame()
    keys = ["linker", "filename", "start", "end", "label"]
    own = pd.concat(links).drop_duplicates(keys)
    return table[table["mentions"] == "unseen"].merge(own, on=keys)


def calibration(corpus: Corpus, results: Results) -> pd.DataFrame:
    """Of the answers for unseen mentions, the share that is right beside the stated confidence."""
    table = _confident(corpus, results)
    if table.empty or (table := table.dropna(subset="confidence")).empty:
        return pd.DataFrame()
    return mentions.calibration(table, ["linker"], "coded", _BANDS)


def abstention(corpus: Corpus, results: Results) -> pd.DataFrame:
    """What a higher `min_confidence` would do to the unseen mentions."""
    rows = []
    table = _confident(corpus, results)
    for linker, own in table.groupby("linker", sort=False) if len(table) else ():
        listed = (str(others).split() for others in own["runners_up"])
        is_listed = ["|".join(c) in others for c, others in zip(own["codes"], listed, strict=True)]
        for least in (0, 0.5, 0.8, 0.95):
            kept = own[own["confidence"] >= least]
            shares = (
                len(kept) / len(own),
                kept["coded"].mean(),
                (own["coded"] | np.array(is_listed)).mean(),
            )
            rows.append((linker, least or "as trained", *shares))
    columns = ["linker", "least confidence", "answered", "right, of those", "right or a runner-up"]
    return pd.DataFrame(rows, columns=columns).set_index(columns[:2]).round(3).fillna("")


def unseen_code_share(corpus: Corpus) -> float:
    """The share of those gold mentions whose codes no training mention has."""
    known = {(e.label, e.codes) for e in corpus.training_entries}
    labels = open_labels(corpus)
    gold = [e for e in entries(corpus.evaluation) if e.codes and e.label in labels]
    return sum((e.label, e.codes) not in known for e in gold) / max(len(gold), 1)


def end_to_end(corpus: Corpus, tagged: Result, linked: Results) -> pd.DataFrame:
    """A tagger's F1 on mentions alone, and with each linker's codes required too."""
    alone = taggers.scores(corpus, {f"{tagged.name}, {_MENTIONS_ONLY}": tagged})
    coded = taggers.scores(corpus, {result.name: result for result in linked.values()}, codes=True)
    return pd.concat([alone, coded], ignore_index=True)


def answer(
    corpus: Corpus, table: pd.DataFrame, pipeline: pd.DataFrame, sources: pd.DataFrame
) -> list[str]:
    lines = []
    for linker in table["linker"].unique():
        unseen = pick(table, linker=linker, mentions="unseen")
        lines.append(
            f"On gold {', '.join(open_labels(corpus))} mentions, {linker} has an accuracy of "
            f"{pick(table, linker=linker, mentions='all')}"
            + (f", and of {unseen} on those unseen in training." if unseen else ".")
        )
    overall = pipeline[pipeline["label"] == ALL]
    best = overall.iloc[1:].sort_values("value")["system"].iloc[-1]
    is_best = sources["linker"] == best.rpartition("+")[2]
    lost = sources.loc[is_best & (sources["mentions"] == "all"), "value"]
    return [
        *lines,
        f"{unseen_code_share(corpus):.1%} of these mentions need codes that no training mention "
        "has, which only a linker with a terminology can give.",
        f"From raw text, F1 is {pick(overall)} for the mentions alone, and "
        f"{pick(overall, system=best)} for {best} when the codes must match too.",
        f"With it, the tagger loses {lost.iloc[0]:.1%} of those gold mentions, and the linker "
        f"{lost.iloc[1:].sum():.1%}.",
    ]
