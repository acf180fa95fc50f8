"""The linkers compared: on gold mentions, and after a tagger."""

from collections import defaultdict

import pandas as pd

from spanlab.analysis import taggers
from spanlab.analysis.mentions import ALL, Results, all_then_by_seen, outcomes, pick, rates
from spanlab.documents import Codes, Corpus, entries
from spanlab.results import Result

_MENTIONS_ONLY = "mentions only"


def open_labels(corpus: Corpus) -> list[str]:
    """The labels with several codes in training. Any other, like HUMAN, needs no linker."""
    codes: dict[str, set[Codes]] = defaultdict(set)
    for entry in corpus.training_entries:
        if entry.codes:
            codes[entry.label].add(entry.codes)
    return sorted(label for label, own in codes.items() if len(own) > 1) or sorted(codes)


def accuracy(corpus: Corpus, results: Results) -> pd.DataFrame:
    """On gold mentions of the `open_labels`: all, then those seen and unseen in training."""
    table = outcomes(corpus, results).rename(columns={"system": "linker"})
    table = table[table["label"].isin(open_labels(corpus)) & table["codes"].map(bool)]
    return rates(all_then_by_seen(table), ["mentions", "linker"], "coded")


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


def answer(corpus: Corpus, table: pd.DataFrame, pipeline: pd.DataFrame) -> list[str]:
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
    return [
        *lines,
        f"{unseen_code_share(corpus):.1%} of these mentions need codes that no training mention "
        "has, which a linker that learns only from training cannot give.",
        f"From raw text, F1 is {pick(overall)} for the mentions alone, and "
        f"{pick(overall, system=best)} for {best} when the codes must match too.",
    ]
