"""Intervals for the mean gap: one score minus another on the same questions."""

import numpy as np
import polars as pl

from brierkit.arrays import Floats, marked, max_by
from brierkit.stats.intervals import TAIL, Estimate, Tail, bounded_mean, unbounded_mean
from brierkit.stats.units import Units


def cell_gaps(cells: pl.DataFrame) -> tuple[Floats, Floats, Floats]:
    """Return each matched cell's gap, and the least and the most that it could have been."""
    gap = cells["score"] - cells["reference"]
    return gap.to_numpy(), cells["least"].to_numpy(), cells["most"].to_numpy()


def mean_gap(
    units: Units,
    values: Floats,
    least: Floats | None = None,
    most: Floats | None = None,
    *,
    signed: bool = True,
) -> Estimate:
    """Estimate each row's weighted mean of its cells' values.

    Given the `least` and the `most` that each value could have been, this is the padded Beta
    interval. Without them it is Hall's t interval, for which `signed` says that outliers can lie
    on either side.
    """
    with np.errstate(invalid="ignore"):
        if least is None or most is None:
            return _unbounded_gap(units, units.merged(values), signed)
        return _bounded_gap(units, units.merged(values), units.merged(least), units.merged(most))


def _unbounded_gap(units: Units, values: Floats, signed: bool) -> Estimate:
    """Return Hall's t interval, with infinite limits for a row that has only one unit."""
    mean = unbounded_mean(units, values, signed)

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        low, high = mean.limits(tail)
        unknown = (np.isnan(low) | np.isnan(high)) & ~np.isnan(mean.value)
        return np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high)

    return Estimate(mean.value, limits)


def _bounded_gap(units: Units, values: Floats, least: Floats, most: Floats) -> Estimate:
    """Return the padded Beta interval between each row's extremes, given those of its units.

    An infinite extreme, which the log rule can give, makes that side's limit infinite. The other
    side's limit then rests on the finite values.
    """
    if not units.weight.all():
        least = np.where(units.weight > 0, least, np.inf)
        most = np.where(units.weight > 0, most, -np.inf)
    no_least, no_most = ~(least > -np.inf), ~(most < np.inf)  # NaN counts as infinite
    open_below = marked(units.row[no_least], units.size)
    open_above = marked(units.row[no_most], units.size)
    any_open = open_below.any() or open_above.any()
    finite = values
    if any_open:
        finite = np.where(np.isfinite(values), values, 0)
        least, most = np.where(no_least, finite, least), np.where(no_most, finite, most)
    lowest = -np.nan_to_num(max_by(units.row, -least, units.size), neginf=0)
    highest = np.nan_to_num(max_by(units.row, most, units.size), neginf=0)
    padded = bounded_mean(units, finite, lowest, highest)
    mean = units.mean(values) if any_open else padded.value

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        if np.isscalar(tail) and tail == TAIL:
            low, high = padded.low, padded.high  # computed once, however often they are asked for
        else:
            low, high = padded.limits(tail)
        low, high = np.where(np.isfinite(mean), low, mean), np.where(np.isfinite(mean), high, mean)
        return np.where(open_below, -np.inf, low), np.where(open_above, np.inf, high)

    return Estimate(mean, limits)
