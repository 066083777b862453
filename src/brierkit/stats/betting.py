"""Bets on contracts that pay 1 if an outcome comes about: flat and Kelly stakes, and their return.

Probabilities `p` and `prices` are shaped (outcomes, forecasts). A price of 1 is never worth paying,
so it also stands for a contract that is not on sale.
"""

import numpy as np

from brierkit.arrays import Floats, Ints, max_by, ratio
from brierkit.stats.intervals import Estimate, Pair, Tail, bounded_mean
from brierkit.stats.units import Units


def with_costs(prices: Floats, fee: float, fee_rate: float, commission: float) -> Floats:
    """Find the price of being paid 1, after fees on each contract and a commission on winnings."""
    paid = prices + fee + fee_rate * prices * (1 - prices)
    return np.minimum(paid / (1 - commission * (1 - prices)), 1)


def kelly_stakes(p: Floats, prices: Floats) -> Floats:
    """Find the shares of a bankroll on each outcome that maximise its expected logarithm.

    This is Kelly's (1956) solution for a race with a track take. Outcomes are backed in order of
    p / price, for as long as that lowers the share that is kept in cash.
    """
    order = np.argsort(-p / prices, axis=0)
    chance_left, price_left = (
        1 - np.cumsum(np.take_along_axis(each, order, axis=0), axis=0) for each in (p, prices)
    )
    # Prices that sum to 1 leave only a rounding error, which must not be divided by.
    cash = np.where(price_left > 1e-9, ratio(np.maximum(chance_left, 0), price_left), 1)
    return np.asarray(np.maximum(p - prices * np.minimum(cash.min(axis=0), 1), 0))


def kelly_growth(p: Floats, prices: Floats, outcome: Ints, fraction: float) -> Floats:
    """Compute the log growth of a bankroll that stakes this fraction of the Kelly stakes."""
    stakes, won = fraction * kelly_stakes(p, prices), (outcome, np.arange(len(outcome)))
    cash = 1 - stakes.sum(axis=0)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.where(cash > 1e-12, cash, 0) + stakes[won] / prices[won]))


def mean_return(units: Units, row: Ints, returns: Floats, odds: Floats) -> Estimate:
    """Estimate each row's return on its stakes, from each bet's `row`, return and net odds.

    The lower limit is that of `bounded_mean` after one more unit that lost its stake, which is
    close to the Clopper-Pearson limit. Without that unit, a run of wins on favourites is taken for
    an edge in up to 8% of fair trials.
    """
    most = np.maximum(max_by(row, odds, units.size), 0)
    merged = units.merged(returns)
    plain = bounded_mean(units, merged, -1.0, most)
    typical_weight = np.nan_to_num(ratio(units.squares, units.total_weight))
    every_row = np.arange(units.size)
    padded = Units(
        np.append(units.row, every_row), np.append(units.weight, typical_weight), units.size
    )
    cautious = bounded_mean(padded, np.append(merged, np.full(units.size, -1.0)), -1.0, most)

    def limits(tail: Tail) -> Pair:
        return np.minimum(cautious.limits(tail)[0], plain.value), plain.limits(tail)[1]

    return Estimate(plain.value, limits)
