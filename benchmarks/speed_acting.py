"""Value curves against scores, and betting returns against a query. Only ours have intervals."""

from functools import partial

import numpy as np
import polars as pl
import xarray as xr
from harness import Race
from scores.probability import relative_economic_value

import brierkit as bk

THRESHOLDS = (np.arange(1, 100) / 100).tolist()


def our_value(y, p):
    return bk.value(y, p).rows["relative_value"].to_numpy()


def scores_value(y, p):
    grid = relative_economic_value(
        xr.DataArray(p),
        xr.DataArray(y),
        cost_loss_ratios=THRESHOLDS,
        probability_thresholds=THRESHOLDS,
    )
    return np.diagonal(grid.to_numpy())


def our_return(y, p, price):
    return bk.returns(y, p, reference=price).rows["roi"][0]


def polars_return(frame):
    y, p, price = pl.col("y"), pl.col("p"), pl.col("price")
    paid = pl.when(p > price).then(y / price).otherwise((1 - y) / (1 - price))
    return frame.filter((p - price).abs() > 1e-9).select(paid.mean() - 1).item()


def races():
    rng = np.random.default_rng(0)
    for size in (10_000, 1_000_000):
        p, price = rng.beta(2, 3, (2, size))
        y = (rng.random(size) < p**1.3).astype(np.int64)
        peers = {"scores": partial(scores_value, y, p)}
        yield Race(f"value at 99 thresholds: {size:,}", partial(our_value, y, p), peers, 2)
        frame = pl.DataFrame({"y": y, "p": p, "price": price})
        peers = {"Polars, the flat return alone": partial(polars_return, frame)}
        yield Race(f"returns: {size:,}", partial(our_return, y, p, price), peers)
