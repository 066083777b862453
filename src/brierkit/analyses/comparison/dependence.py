"""Intervals for questions that form a series, and for people who look again and again."""

import math
from collections.abc import Iterator

import numpy as np

from brierkit.analyses.gaps import Estimate
from brierkit.analyses.intervals import TAIL
from brierkit.analyses.series import (
    Series,
    find_series,
    question_dates,
    question_places,
    residuals,
)
from brierkit.analyses.units import Units
from brierkit.arrays import Flags, Floats, Ints, sum_by
from brierkit.engine import Prepared

STAKES = (0.9, 0.45, 0.225, 0.1125)
LINGERING = 1.645  # standard errors


def in_order(
    prepared: Prepared, units: Units, values: Floats, question: Ints
) -> Iterator[tuple[Floats, Floats]]:
    """Each row's values and weights in order of time, given those of the cells."""
    series = Series(question_places(prepared, question_dates(prepared)), declared=True)
    values = units.merged(values)
    for part in np.split(series.in_order(units, question), np.cumsum(units.count))[:-1]:
        yield values[part], units.weight[part]


def serial(
    prepared: Prepared, gap: Estimate, units: Units, values: Floats, question: Ints
) -> Estimate:
    """Widen the interval for a series, and for any dated row whose neighbours are seen to be alike.

    `values` and `question` are those of the cells.
    """
    series, rows = find_series(prepared), np.zeros(units.size, np.bool_)
    if series is not None:
        place, rows = series.place, series.covers(units)
    elif not prepared.data.unsure_dates and (dates := question_dates(prepared)) is not None:
        place = question_places(prepared, dates)
    else:
        return gap
    ordered = Series(place, declared=True)
    rows |= _is_autocorrelated(units, residuals(units, values), ordered.in_order(units, question))
    return ordered.widened(gap, units, values, question, rows) if rows.any() else gap


def _is_autocorrelated(units: Units, terms: Floats, order: Ints) -> Flags:
    """Whether each row's correlation at lag 1 is more than chance would often give."""
    terms, row = terms[order], units.row[order]
    with np.errstate(all="ignore"):
        products = sum_by(row[1:], terms[1:] * terms[:-1] * (row[1:] == row[:-1]), units.size)
        chance = sum_by(row, np.square(terms), units.size) / np.sqrt(units.count)
    return np.asarray(products > LINGERING * chance)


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
