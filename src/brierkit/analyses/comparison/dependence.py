"""Intervals for questions that form a series, and for people who look again and again."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from brierkit.analyses.gaps import Gap
from brierkit.analyses.intervals import TAIL
from brierkit.analyses.units import Units
from brierkit.arrays import Floats, Ints, stable_order

STAKES = (0.9, 0.45, 0.225, 0.1125)
LINGERING = 1.645  # standard errors


def in_order(units: Units, values: Floats, place: Ints) -> Iterator[tuple[Floats, Floats]]:
    """Each row's values and weights, by `place`. A cluster takes that of its last question."""
    if units.of_cell is not None:
        last = np.zeros(len(units.row), dtype=np.int64)
        np.maximum.at(last, units.of_cell, place)
        place = last
    order = stable_order(units.row, place)
    order = order[units.weight[order] > 0]
    values = units.merged(values)
    for part in np.split(order, np.cumsum(units.count))[:-1]:
        yield values[part], units.weight[part]


def serial(gap: Gap, series: Iterator[tuple[Floats, Floats]], always: bool) -> Gap:
    """The cosine estimator where it is wider than `gap`: it cannot see a miss yet to happen.

    Unless `always`, only for the series in which neighbours are seen to be alike.
    """

    def spread(values: Floats, weight: Floats, mean: float) -> tuple[float, int]:
        if len(values) < 2 or not np.isfinite(mean):
            return np.inf if always else 0.0, 1
        residual = weight / weight.mean() * (values - mean)
        return _cosine(residual) if always or _lingers(residual) else (0.0, 1)

    errors = [spread(*one, mean) for one, mean in zip(series, gap.value, strict=True)]
    error, freedom = np.array(errors, dtype=np.float64).reshape(-1, 2).T

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        with np.errstate(invalid="ignore"):
            reach = -special.stdtrit(freedom, tail) * error
            low, high = gap.value - reach, gap.value + reach
        plain = gap.limits(tail)
        return np.fmin(low, plain[0]), np.fmax(high, plain[1])

    return Gap(gap.value, limits)


def _lingers(residual: Floats) -> bool:
    """Whether the correlation of each with the next is more than chance would often give."""
    products = residual[1:] * residual[:-1]
    return bool(products.sum() > LINGERING * np.square(residual).sum() / math.sqrt(len(residual)))


def _cosine(residual: Floats) -> tuple[float, int]:
    """The mean's standard error and degrees of freedom, from the series' slowest waves."""
    from scipy.fft import dct

    size = len(residual)
    waves = max(1, math.floor(0.4 * size ** (2 / 3) + 1e-9))
    power = np.mean(dct(residual, norm="ortho")[1 : waves + 1] ** 2)
    return math.sqrt(power / size), waves


def sequential(series: Iterator[tuple[Floats, Floats]], bound: float) -> dict[str, Floats]:
    """Each side's e-value, and the gaps that the same bets do not rule out. |gap| <= `bound`."""
    figures: list[tuple[float, ...]] = []
    for values, weight in series:
        if not len(values):
            figures.append((np.nan,) * 4)
            continue
        stake, scaled = weight / weight.max(), values / bound
        low, high = _least_gap(scaled, stake), -_least_gap(-scaled, stake)
        wealth = (_log_wealth(0, side, stake) for side in (-scaled, scaled))
        figures.append((bound * low, bound * high, *wealth))
    low_, high_, for_a, for_b = np.array(figures, dtype=np.float64).reshape(-1, 4).T
    with np.errstate(over="ignore"):
        p_value = np.minimum(2 * np.exp(-np.maximum(for_a, for_b)), 1)
        e_values = {"e_value_a": np.exp(for_a), "e_value_b": np.exp(for_b)}
    return {"low": low_, "high": high_, "p_value": p_value} | e_values


def _log_wealth(gap: float, values: Floats, stake: Floats) -> float:
    """The log of what betting that the values' mean is above `gap` has multiplied its money by."""
    gain = stake * (values - gap) / (1 + abs(gap))
    wealth = [np.log1p(share * gain).sum() for share in STAKES]
    return float(np.logaddexp.reduce(wealth)) - math.log(len(STAKES))


def _least_gap(values: Floats, stake: Floats) -> float:
    from scipy.optimize import brentq

    def excess(gap: float) -> float:
        return _log_wealth(gap, values, stake) + math.log(TAIL)

    return -1.0 if excess(-1) <= 0 else float(brentq(excess, -1, 1, xtol=1e-13))
