"""Clinical impact, mention by mention, and what a wrong metric makes of rare findings."""

import random
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanlab.impact.mentions import InContext, MentionImpact
from spanlab.scoring.impact import score_impact
from spanlab.scoring.intervals import Interval, compare, interval
from spanlab.scoring.tally import Tally
from spanlab.scoring.tokens import tally_confusions

OURS, WORDS, EVERY = "in context (ours)", "its words only", "every mention (the paper's rule)"
POOLED = "all four"
PAPER_CASES = 162
"""Each score in the paper's Table 8 is a whole number of 162ths."""
_FOLDS = 5


class Unit(NamedTuple):
    """A sentence or a case: its mentions, and how much of its evidence no mention covers."""

    mentions: Sequence[tuple[InContext, bool]]
    missed: int = 0


Units = Mapping[str, Sequence[Unit]]
"""By axis."""
_GROUPS: dict[str, Callable[[int, InContext], Hashable]] = {
    "texts": lambda unit, _: unit,
    "codes": lambda _, item: item.codes,
}


def counts(units: Units) -> pd.DataFrame:
    rows = {
        axis: {
            "texts": len(own),
            "mentions": sum(len(unit.mentions) for unit in own),
            "of which evidence": sum(answer for unit in own for _, answer in unit.mentions),
            "evidence not tagged": sum(unit.missed for unit in own),
        }
        for axis, own in units.items()
    }
    return pd.DataFrame(rows).T


def _held_out(model: MentionImpact, axis: str, units: Sequence[Unit], by: str) -> list[bool]:
    """Each mention's answer from a model that has met none of its group."""
    pairs = [pair for unit in units for pair in unit.mentions]
    groups = [_GROUPS[by](n, item) for n, unit in enumerate(units) for item, _ in unit.mentions]
    distinct = list(dict.fromkeys(groups))
    random.Random(0).shuffle(distinct)
    fold_of = {group: place % _FOLDS for place, group in enumerate(distinct)}
    folds = [fold_of[group] for group in groups]
    models = [
        model.untrained().learn({axis: [p for p, f in zip(pairs, folds, strict=True) if f != own]})
        for own in range(_FOLDS)
    ]
    chances = (models[f].probabilities(item) for (item, _), f in zip(pairs, folds, strict=True))
    return [own.get(axis, 0) >= model.threshold for own in chances]


def _counted(units: Sequence[Unit], answers: Sequence[bool]) -> list[tuple[int, int, int, int]]:
    given, rows = iter(answers), []
    for unit in units:
        pairs = [(gold, next(given)) for _, gold in unit.mentions]
        right, predicted = sum(a and b for a, b in pairs), sum(b for _, b in pairs)
        rows.append((right, predicted, right, sum(a for a, _ in pairs) + unit.missed))
    return rows


def _tally(rows: Sequence[tuple[int, int, int, int]]) -> Tally:
    return Tally(list(map(str, range(len(rows)))), ["evidence"], np.array(rows, float)[:, None])


def cross_validation(units: Units, model: MentionImpact) -> pd.DataFrame:
    """F1 for each axis, method and kind of fold; and each method's `lead` on the words alone."""
    baseline, rows = model.untrained(use_context=False, terminology=None), []
    for by in _GROUPS:
        found: dict[str, dict[str, list[tuple[int, int, int, int]]]] = {}
        for axis, own in units.items():
            answers = {
                EVERY: [True] * sum(len(unit.mentions) for unit in own),
                WORDS: _held_out(baseline, axis, own, by),
                OURS: _held_out(model, axis, own, by),
            }
            found[axis] = {method: _counted(own, given) for method, given in answers.items()}
        found[POOLED] = {
            method: [row for own in found.values() for row in own[method]]
            for method in (EVERY, WORDS, OURS)
        }
        for axis, methods in found.items():
            tallies = {method: _tally(own) for method, own in methods.items()}
            for method, tally in tallies.items():
                lead = compare(tally, tallies[WORDS], resamples=2000)[0] if method == OURS else ""
                rows.append((by, axis, method, *interval(tally, resamples=2000), str(lead)))
    return pd.DataFrame(rows, columns=["held out", "axis", "method", *Interval._fields, "lead"])


def always_no(positives: int, cases: int) -> dict[str, float]:
    """The scores of a classifier that never says "Yes"."""
    names = [str(number) for number in range(cases)]
    gold = {name: {"pet": ()} if int(name) < positives else {} for name in names}
    both = tally_confusions(names, [(n, "Yes" if gold[n] else "No", "No", 1) for n in names])
    return {
        "micro F1 of both answers (accuracy)": both.scores().f1,
        "macro F1 of both answers": both.scores("macro").f1,
        'official: F1 of "Yes"': score_impact(gold, {name: {} for name in names}).scores().f1,
    }


def rare_findings() -> pd.DataFrame:
    rows = [
        (f"{positives} of {PAPER_CASES}", measure, value)
        for positives in (1, 2, 4, 8, 16, 32)
        for measure, value in always_no(positives, PAPER_CASES).items()
    ]
    return pd.DataFrame(rows, columns=["cases with a finding", "measure", "value"])
