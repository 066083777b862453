"""How often `value`'s intervals hold the truth, and how often it claims a gain that is not there.

Each trial is a `by` group, so one call runs them all.
"""

import numpy as np
import polars as pl

import brierkit as bk

TRIALS = 1000
SIZES = (20, 100, 500)
SHAPES = {"balanced": (2, 2), "rare": (1, 15)}  # of the true chances' Beta distribution
rng = np.random.default_rng(0)


def draw(shape, size, cluster_size=1):
    """Calibrated forecasts and their outcomes. A cluster shares one outcome's luck."""
    p = rng.beta(*shape, size)
    luck = np.repeat(rng.random(size // cluster_size), cluster_size)
    return (luck < p).astype(int), p


def coverage(shape, size, cluster_size):
    """The least coverage over some thresholds, of net benefit and of relative value."""
    thresholds = np.quantile(rng.beta(*shape, 100_000), [0.25, 0.5, 0.75])
    truth = bk.value(*draw(shape, 2_000_000), thresholds=thresholds).rows
    cases = np.arange(TRIALS * size)
    rows = bk.value(
        *draw(shape, len(cases), cluster_size),
        thresholds=thresholds,
        by=cases // size,
        clusters=cases // cluster_size,
    ).rows.join(truth, "threshold", suffix="_true")
    held = rows.group_by("threshold").agg(
        pl.col("net_benefit_true").is_between("low", "high").mean(),
        pl.col("relative_value_true")
        .is_between("relative_value_low", "relative_value_high")
        .mean(),
    )
    return held.drop("threshold").min().row(0)


def false_claims(shape, size):
    """The share of trials with a claim at any threshold: for no skill, and for an equal pair."""
    trial = np.arange(TRIALS * size) // size
    y, p = draw(shape, len(trial))
    blind = bk.value(y, rng.permutation(p), by=trial).rows
    noisy = {name: np.clip(p * rng.lognormal(0, 0.4, len(p)), 0, 1) for name in "ab"}
    pair = bk.value(y, noisy, pair=("a", "b"), by=trial).rows
    claims = blind.filter(pl.col("gain_low") > 0), pair.filter(pl.col("verdict") != "undecided")
    return [rows["group"].n_unique() / TRIALS for rows in claims]


print("| Event | Cases | Coverage: net benefit, relative value | In clusters of 5 | False claims |")
print("|---|---:|---|---|---|")
for name, shape in SHAPES.items():
    for size in SIZES:
        found = coverage(shape, size, 1), coverage(shape, size, 5), false_claims(shape, size)
        cells = (", ".join(f"{share:.1%}" for share in shares) for shares in found)
        print(f"| {name} | {size} | {' | '.join(cells)} |", flush=True)
