"""Whose log an input is, and the buckets that keep their near certainties apart."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins, automatic_bins
from brierkit.arrays import Ints
from brierkit.data import Forecasts
from brierkit.engine import Prepared

SMALL_LOG = 20_000  # predictions; nobody types more
NEAR_CERTAINTIES = np.array([0.01, 0.05, 0.95, 0.99, 0.999])


def log_keeper(prepared: Prepared) -> pl.Series | None:
    """Name the only forecaster who is judged, if the input may be their log. The name may be null.

    Prices, arrays and a model's quantiles are no log.
    """
    data, shown = prepared.data, prepared.without_reference().shown
    if data.priced or data.from_arrays or (prepared.protocol.numeric and not data.has_intervals):
        return None
    return prepared.grouping.entrants["name"].filter(shown) if shown.sum() == 1 else None


def default_bins(prepared: Prepared) -> Bins:
    """Make the automatic buckets, and in a log another at each of `NEAR_CERTAINTIES` that was said.

    So 90%, 95% and 99% stay apart, as do 1%, 5% and 10%.
    """
    data, keeper = prepared.data, log_keeper(prepared)
    bins = automatic_bins(data)
    if keeper is None or prepared.in_play.sum() > SMALL_LOG:
        return bins
    said = np.sum(data.parts.gather(_times_said, keeper[0]), axis=0) > 0
    edges = np.union1d(np.append(bins.low, 1).round(9), NEAR_CERTAINTIES[said])
    return replace(Bins.between(edges), automatic=True)


def _times_said(part: Forecasts, name: str | None) -> Ints:
    """Count a forecaster's yes/no forecasts at each of `NEAR_CERTAINTIES`."""
    if "p" not in part.forecasts:
        return np.zeros(len(NEAR_CERTAINTIES), np.int64)
    p = part.forecasts["p"].filter(is_theirs(part, name)).round(9)
    return np.array([(p == value).sum() for value in NEAR_CERTAINTIES])


def is_theirs(part: Forecasts, name: str | None) -> pl.Series:
    """Mark one forecaster's forecasts."""
    return part.forecasters.eq_missing(name).gather(part.forecasts["forecaster"])
