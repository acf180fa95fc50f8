"""A paper's claim beside our measurement, and the rules that give the verdict."""

from functools import cache
from typing import NamedTuple

import pandas as pd

from spanlab import store
from spanlab.scoring.intervals import Interval

HOLDS, FAILS, UNTOLD = "holds", "does not hold", "cannot be told at this scale"
ENOUGH_SEEDS = 3
SEED_NOISE = 0.01
"""What a verdict adds to each end of an interval that rests on fewer seeds."""


class Claim(NamedTuple):
    """A method for which the paper gives no figure has no verdict."""

    claim: str
    published: str
    ours: str
    verdict: str
    measured_on: str


@cache
def _published() -> pd.DataFrame:
    return pd.read_csv(store.bundled("data/published.csv"))


def published(task: str, system: str, measure: str = "strict F1") -> float:
    table = _published()
    rows = table[(table["task"] == task) & (table["system"] == system)]
    return float(rows.loc[rows["measure"] == measure, "value"].item())


def gap(task: str, first: str, second: str, measure: str = "strict F1") -> float:
    """One published figure less another."""
    return published(task, first, measure) - published(task, second, measure)


def signed(estimate: Interval) -> str:
    return f"{estimate.value:+.3f} [{estimate.low:+.3f}, {estimate.high:+.3f}]"


def _widened(estimate: Interval, seeds: int) -> tuple[float, float]:
    margin = 0 if seeds >= ENOUGH_SEEDS else SEED_NOISE
    return estimate.low - margin, estimate.high + margin


def judge_difference(ours: Interval, theirs: float, seeds: int) -> str:
    """It holds if ours is surely of their sign and half their size, and fails if surely smaller.

    >>> [judge_difference(Interval(v, v - 0.004, v + 0.004), 0.02, 3) for v in (0.012, 0.008, 0)]
    ['holds', 'cannot be told at this scale', 'does not hold']
    """
    if theirs < 0:
        return judge_difference(Interval(-ours.value, -ours.high, -ours.low), -theirs, seeds)
    low, high = _widened(ours, seeds)
    if low > 0 and ours.value >= theirs / 2:
        return HOLDS
    return FAILS if high < theirs / 2 else UNTOLD


def judge_no_loss(ours: Interval, seeds: int, margin: float = 0.01) -> str:
    """A claim that something does as well holds if it surely loses less than the margin."""
    low, high = _widened(ours, seeds)
    return HOLDS if low > -margin else FAILS if high < -margin else UNTOLD


def judge_level(ours: Interval, theirs: float, *, is_faithful: bool) -> str:
    """A score holds if we reach it. To fall short counts only with the paper's own means."""
    if ours.value >= theirs:
        return HOLDS
    return FAILS if is_faithful and ours.high < theirs else UNTOLD


def judge_effect(ours: Interval, smallest: float, seeds: int) -> str:
    """
    >>> effects = [Interval(v, v - 0.005, v + 0.005) for v in (-0.03, -0.015, 0.008, 0)]
    >>> [judge_effect(effect, 0.015, 3) for effect in effects]
    ['matters', 'real, and may matter', 'real, but too small to matter', 'none that matters']
    >>> judge_effect(effects[2], 0.015, 1)
    'cannot be told at this scale'
    """
    low, high = _widened(ours, seeds)
    is_real = low > 0 or high < 0
    if low > smallest or high < -smallest:
        return "matters"
    if -smallest < low and high < smallest:
        return "real, but too small to matter" if is_real else "none that matters"
    return "real, and may matter" if is_real else UNTOLD


def as_table(claims: list[Claim]) -> pd.DataFrame:
    return pd.DataFrame(claims).rename(columns={"measured_on": "measured on"}).set_index("claim")


def summary(table: pd.DataFrame) -> list[str]:
    """A paragraph for each verdict, with its claims."""
    lines = []
    for verdict, opening in ((HOLDS, "Hold"), (FAILS, "Do not hold"), (UNTOLD, "Cannot be told")):
        rows = table[table["verdict"] == verdict]
        told = [
            f"{claim}: {row['ours']}, against a published {row['published']} ({row['measured on']})"
            if row["ours"] and verdict != UNTOLD
            else f"{claim} ({row['measured on']})"
            for claim, row in rows.iterrows()
        ]
        if told:
            lines.append(f"{opening} ({len(told)}). {'. '.join(told)}.")
    return lines
