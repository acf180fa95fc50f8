"""What one more piece a word goes with in recall, and a check of that method on made-up data."""

from typing import Any

import numpy as np
import pandas as pd

from spanlab.analysis.mentions import LENGTH
from spanlab.scoring.intervals import Interval, with_seeds
from spanlab.scoring.tally import Floats

RAW, ADJUSTED = "raw", "adjusted"
PLANTED = {"only frequency matters": 0.0, "each piece costs .05": -0.05}
_BLOCK = 100


def _design(table: pd.DataFrame, adjust: bool) -> Floats:
    """Pieces a word first. Frequency is there as bands, the first of them unseen, and as a log."""
    columns: list[Any] = [table["pieces"], np.ones(len(table))]
    if adjust:
        bands = pd.Series(np.digitize(table["frequency"], [1, 2, 5, 20]))
        for own in (bands, table[LENGTH], table["label"]):
            columns.append(pd.get_dummies(own, drop_first=True))
        columns.append(np.log1p(table["frequency"]))
    return np.column_stack(columns).astype(float)


def piece_effect(table: pd.DataFrame, *, adjust: bool, resamples: int = 1000) -> Interval:
    """The slope of a linear model of `found`, from `cut_outcomes` with a `system` for each seed.

    The bootstrap draws documents and mention strings apart, and weighs each mention by the product
    (Owen's pigeonhole bootstrap). The spread between seeds is then added.
    """
    seeds = [own for _, own in table.groupby("system", sort=False)]
    mentions = seeds[0].reset_index(drop=True)
    design, found = _design(mentions, adjust), np.column_stack([own["found"] for own in seeds])
    units = [pd.factorize(mentions[name])[0] for name in ("filename", "form")]
    generator, slopes = np.random.default_rng(0), []
    outer = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    for done in range(0, resamples, _BLOCK):
        weights = np.ones((min(_BLOCK, resamples - done), len(design)))
        for own in units:
            count = own.max() + 1
            weights *= generator.multinomial(count, np.full(count, 1 / count), len(weights))[:, own]
        squares = (weights @ outer).reshape(len(weights), design.shape[1], -1)
        products = weights @ (design * found.mean(axis=1, keepdims=True))
        slopes.append((np.linalg.pinv(squares, hermitian=True)[:, 0] * products).sum(axis=1))
    each = np.linalg.lstsq(design, found.astype(float))[0][0]
    low, high = np.percentile(np.concatenate(slopes), [2.5, 97.5])
    return with_seeds(Interval(float(each.mean()), float(low), float(high)), each.tolist())


def simulated(effect: float, seed: int, mentions: int = 3000) -> pd.DataFrame:
    """Rarer strings are cut more and found less; strings, documents and seeds each vary too."""
    generator, strings, documents = np.random.default_rng(seed), 800, 150
    shares = 1 / np.arange(5, strings + 5)
    frequency = generator.poisson(shares / shares.sum() * 2000)
    pieces = 1 + generator.binomial(3, 0.7 / (1 + 0.5 * np.log1p(frequency) ** 2))
    ease = 0.62 + 0.25 * frequency / (frequency + 1) + effect * (pieces - 1)
    form = generator.choice(strings, mentions, p=shares / shares.sum())
    filename = generator.integers(documents, size=mentions)
    chance = (ease + generator.uniform(-0.08, 0.08, strings))[form]
    chance += generator.uniform(-0.05, 0.05, documents)[filename]
    columns = {"filename": filename, "form": form, "label": "S", LENGTH: "1"}
    table = pd.DataFrame(columns | {"frequency": frequency[form], "pieces": pieces[form]})
    luck = generator.random(mentions)  # the seeds mostly miss the same mentions, as real ones do
    draws = (
        np.where(generator.random(mentions) < 0.3, generator.random(mentions), luck) for _ in "abc"
    )
    return pd.concat(table.assign(system=n, found=own < chance) for n, own in enumerate(draws))


def method_check(repeats: int = 100) -> pd.DataFrame:
    """The mean estimate over many made-up studies, their range, and what their intervals said."""
    rows = []
    for truth, effect in PLANTED.items():
        tables = [simulated(effect, seed) for seed in range(repeats)]
        for name in (RAW, ADJUSTED):
            found = [piece_effect(own, adjust=name == ADJUSTED, resamples=200) for own in tables]
            values, lows, highs = np.array(found).T
            said = ((lows <= effect) & (effect <= highs)).mean(), ((highs < 0) | (lows > 0)).mean()
            rows.append([truth, name, values.mean(), *np.percentile(values, [2.5, 97.5]), *said])
    columns = ["truth", "estimate", *Interval._fields, "covers the truth", "reports an effect"]
    return pd.DataFrame(rows, columns=columns)
