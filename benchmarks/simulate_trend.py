"""How often a trend is claimed, in steady logs and changing ones: the figures in docs/trend.md."""

from datetime import datetime

import numpy as np
import polars as pl
from scipy.special import expit, logit
from scipy.stats import norm

import brierkit as bk

TRIALS = 1_000
SIZES = (40, 150, 600)
START = datetime(2023, 1, 1)


def logs(
    size, spread=(1.5, 1.5), noise=(0.7, 0.7), boldness=(1, 1), dates="even", shared=0, seed=0
):
    """Make `TRIALS` logs of two years. Each pair is a value at the start and at the end.

    `spread` is that of the true log-odds, so less is harder. The forecaster sees them with `noise`,
    and the market with a little. `shared` is the correlation of luck among five questions in a row.
    """
    rng, shape = np.random.default_rng(seed), (TRIALS, size)
    when = np.sort(rng.random(shape) ** (4 if dates == "early" else 1))
    if dates == "regular":
        when = np.tile(np.arange(size) / size, (TRIALS, 1))

    def drifting(pair):
        return pair[0] + (pair[1] - pair[0]) * when

    truth = drifting(spread) * rng.normal(size=shape)
    said = expit(drifting(boldness) * (truth + drifting(noise) * rng.normal(size=shape)))
    common = rng.normal(size=(TRIALS, size // 5)).repeat(5, axis=1)
    luck = norm.cdf(shared**0.5 * common + (1 - shared) ** 0.5 * rng.normal(size=shape))
    table = pl.DataFrame(
        {
            "trial": np.arange(TRIALS).repeat(size),
            "question": np.arange(TRIALS * size),
            "time": (when * 730 * 86_400).ravel(),
            "p": said.round(2).clip(0.01, 0.99).ravel(),
            "market": expit(truth + 0.2 * rng.normal(size=shape)).ravel(),
            "outcome": (luck < expit(truth)).ravel(),
        }
    ).with_columns(time=START + pl.duration(seconds="time"))
    return (
        table.with_columns(cluster=pl.col("question") // 5)
        if shared and dates != "regular"
        else table
    )


def with_crowd(table):
    """Add four steady forecasters, who see the market's log-odds with noise."""
    rng, seen = np.random.default_rng(1), logit(table["market"].to_numpy())
    others = [
        table.with_columns(
            p=expit(seen + 0.7 * rng.normal(size=len(seen))), forecaster=pl.lit(name)
        )
        for name in "abcd"
    ]
    return pl.concat([table.with_columns(forecaster=pl.lit("me")), *others])


def claimed(size, against=None, **changes):
    """The share of logs in which either test finds a trend."""
    table, options = logs(size, **changes), {}
    if against == "crowd":
        table, options = with_crowd(table), {"forecaster": "me"}
    elif against:
        options = {"reference": against}
    rows = bk.score(table, by="trial", trend=True, **options).rows
    return (
        rows.select(pl.min_horizontal("p_value", "calibration_p_value")).to_series().fill_null(1)
        < 0.05
    ).mean()


HARDER, MARKET = {"spread": (3, 0.7)}, {"against": "market"}
CASES = {
    "Steady": {},
    "Steady and overconfident": {"boldness": (2, 2)},
    "Steady, with few misses": {"spread": (6, 6)},
    "Steady, mostly made at the start": {"dates": "early"},
    "Steady, in clusters of five": {"shared": 0.6},
    "Steady, a series with runs of luck": {"shared": 0.6, "dates": "regular"},
    "Steady, against a market": MARKET,
    "Questions get harder, against a market": HARDER | MARKET,
    "The same, and overconfident": HARDER | MARKET | {"boldness": (2, 2)},
    "Questions get harder, against a crowd": HARDER | {"against": "crowd"},
    "Noise falls from 2 to 0.5": {"noise": (2, 0.5)},
    "The same, against a market": MARKET | {"noise": (2, 0.5)},
    "The same, as questions get harder": HARDER | MARKET | {"noise": (2, 0.5)},
    "Log-odds shrink from 2.5 times too bold to right": {"boldness": (2.5, 1)},
}

if __name__ == "__main__":
    print(f"| Log | {' | '.join(map(str, SIZES))} |\n|---|{'---|' * len(SIZES)}")
    for seed, (name, case) in enumerate(CASES.items()):
        cells = (f"{claimed(size, seed=seed, **case):.1%}" for size in SIZES)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
