"""Testing a bounded mean by betting, which stays valid however often the result is looked at."""

import math
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats

BET_SIZES = (0.9, 0.45, 0.225, 0.1125)  # λ: the share of its wealth that each strategy stakes


@dataclass(frozen=True)
class BettingTest:
    """A confidence sequence for a mean, and the evidence that the mean is not zero."""

    low: float
    high: float
    log_e_below: float  # the log e-value for a mean below zero
    log_e_above: float


def betting_test(values: Floats, weight: Floats, bound: float, tail: float) -> BettingTest:
    """Bet on each side of the mean of values that lie within ±`bound`.

    The limits enclose the means against which neither bet has multiplied its wealth by 1 / `tail`.
    Every figure is NaN if there are no values.
    """
    if not len(values):
        return BettingTest(math.nan, math.nan, math.nan, math.nan)
    scaled, stake = values / bound, weight / weight.max()
    return BettingTest(
        low=bound * _lower_limit(scaled, stake, tail),
        high=-bound * _lower_limit(-scaled, stake, tail),
        log_e_below=_log_e_value(-scaled, stake, 0),
        log_e_above=_log_e_value(scaled, stake, 0),
    )


def _log_e_value(values: Floats, stake: Floats, mean: float) -> float:
    """Return the log e-value for the claim that the mean of values within ±1 exceeds `mean`.

    The e-value is the average over λ of ∏(1 + λ · stake · (value − mean) / (1 + |mean|)).
    """
    gain = stake * (values - mean) / (1 + abs(mean))
    log_wealth = [np.log1p(size * gain).sum() for size in BET_SIZES]
    return float(np.logaddexp.reduce(log_wealth)) - math.log(len(BET_SIZES))


def _lower_limit(values: Floats, stake: Floats, tail: float) -> float:
    """Find the lowest mean whose e-value is at most 1 / `tail`, by Brent's method."""
    from scipy.optimize import brentq

    def excess(mean: float) -> float:
        return _log_e_value(values, stake, mean) + math.log(tail)

    if excess(-1) <= 0:
        return -1.0
    return float(brentq(excess, -1, 1, xtol=1e-13))
