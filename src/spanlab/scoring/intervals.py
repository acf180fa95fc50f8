"""Bootstrap intervals and a paired test. The document is the unit, as its mentions are related."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from spanlab.errors import SpanlabError, unknown
from spanlab.scoring.tally import Average, Floats, Scores, Tally, derive

Measure = Literal["precision", "recall", "f1"]
RESAMPLES = 10_000
_BLOCK_CELLS = 2**19


class Interval(NamedTuple):
    """An estimate and its 95% percentile interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} [{self.low:.3f}, {self.high:.3f}]"


class Comparison(NamedTuple):
    difference: Interval
    p_value: float


def _blocks(resamples: int, documents: int) -> Iterator[tuple[int, int]]:
    """Shapes of (resamples, documents) small enough to keep memory flat."""
    if resamples < 1:
        raise SpanlabError(f"resamples cannot be {resamples}. Give a positive number.")
    rows = max(1, _BLOCK_CELLS // documents)
    return ((min(rows, resamples - done), documents) for done in range(0, resamples, rows))


def bootstrap(
    counts: Floats, statistic: Callable[[Floats], Floats], resamples: int = RESAMPLES, seed: int = 0
) -> Interval:
    """Resample the documents (the first axis) for a statistic of their summed counts.

    A resample's total is a weighted sum, so all of them together are one matrix product. The
    statistic gets the totals with the resamples as first axis, and may give NaN to skip one.
    """
    generator, flat = np.random.default_rng(seed), counts.reshape(len(counts), -1)
    values = []
    for rows, size in _blocks(resamples, len(counts)):
        drawn = generator.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        weights = np.bincount(drawn.ravel(), minlength=rows * size).reshape(rows, size)
        values.append(statistic((weights.astype(float) @ flat).reshape(rows, *counts.shape[1:])))
    defined = (every := np.concatenate(values))[~np.isnan(every)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return Interval(float(statistic(counts.sum(axis=0)[None])[0]), float(low), float(high))


def _scorer(measure: Measure, average: Average) -> Callable[[Floats], Floats]:
    if measure not in Scores._fields:
        raise unknown("measure", measure, Scores._fields)
    return lambda totals: derive(totals, average)[..., Scores._fields.index(measure)]


def interval(
    tally: Tally, measure: Measure = "f1", average: Average = "micro", resamples: int = RESAMPLES
) -> Interval:
    counts = tally.counts.sum(axis=1, keepdims=True) if average == "micro" else tally.counts
    return bootstrap(counts, _scorer(measure, average), resamples)


def stacked(tallies: Sequence[Tally]) -> Floats:
    """The counts side by side, in the shape (documents, tallies, labels, 4)."""
    if any(list(tally.documents) != list(tallies[0].documents) for tally in tallies):
        raise SpanlabError("A paired test needs the same documents. Score both on the same gold.")
    labels = sorted({label for tally in tallies for label in tally.labels})
    counts = np.zeros((len(tallies[0].documents), len(tallies), len(labels), 4))
    for side, tally in enumerate(tallies):
        counts[:, side, [labels.index(label) for label in tally.labels]] = tally.counts
    return counts


def mean_of(values: Sequence[float]) -> Interval:
    """The mean of repeated runs with Student's t interval, which a single run does not have."""
    from scipy.special import stdtrit

    mean, count = float(np.mean(values)), len(values)
    error = np.std(values, ddof=1) / np.sqrt(count) if count > 1 else 0
    half = float(error and stdtrit(count - 1, 0.975) * error)
    return Interval(mean, mean - half, mean + half)


def over_seeds(
    runs: Sequence[Tally], less: Sequence[Tally] = (), measure: Measure = "f1"
) -> Interval:
    """The runs' mean micro score or, with as many in `less`, their mean difference from those.

    Each side of the interval joins, as a root sum of squares, the bootstrap over documents and
    the t interval over the runs.
    """
    return contrast([(1, runs), *([(-1, less)] if less else [])], measure)


def contrast(arms: Sequence[tuple[float, Sequence[Tally]]], measure: Measure = "f1") -> Interval:
    """A weighted sum of several arms' scores, seed by seed, with the interval of `over_seeds`."""
    score, weights = _scorer(measure, "micro"), np.array([weight for weight, _ in arms], float)

    def each(totals: Floats) -> Floats:
        return np.asarray(weights @ score(totals).reshape(len(totals), len(arms), -1))

    counts = stacked([run for _, runs in arms for run in runs]).sum(axis=2, keepdims=True)
    estimate = bootstrap(counts, lambda totals: each(totals).mean(axis=1))
    return with_seeds(estimate, each(counts.sum(axis=0)[None])[0].tolist())


def with_seeds(estimate: Interval, of_seeds: Sequence[float]) -> Interval:
    """Widen each side of an interval by the t interval of the seeds' own values."""
    value, seeds = estimate.value, mean_of(of_seeds)
    below, above = (math.hypot(side - value, seeds.high - seeds.value) for side in estimate[1:])
    return Interval(value, value - below, value + above)


def compare(
    first: Tally,
    second: Tally,
    measure: Measure = "f1",
    average: Average = "micro",
    resamples: int = RESAMPLES,
) -> Comparison:
    """`first` minus `second`: a paired bootstrap interval, and a two-sided permutation test.

    The test swaps the two systems' answers within documents at random.
    """
    pair, score = stacked([first, second]), _scorer(measure, average)

    def difference(totals: Floats) -> Floats:
        return score(totals[:, 0]) - score(totals[:, 1])

    estimate = bootstrap(pair, difference, resamples)
    generator, swap = np.random.default_rng(0), (pair[:, ::-1] - pair).reshape(len(pair), -1)
    as_large = 0
    for shape in _blocks(resamples, len(pair)):
        moved = generator.integers(2, size=shape).astype(float) @ swap
        null = difference(pair.sum(axis=0) + moved.reshape(len(moved), *pair.shape[1:]))
        as_large += int((np.abs(null) >= abs(estimate.value) - 1e-12).sum())
    return Comparison(estimate, (as_large + 1) / (resamples + 1))
