"""Intervals, at any level, for the mean gap between two scores. A gap may have either sign."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses import intervals
from brierkit.analyses.units import Units
from brierkit.arrays import Floats, marked, max_by

Limits = Callable[[Floats | float], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Estimate:
    """A figure for each row. `limits(tail)` leaves that much probability out on each side."""

    value: Floats
    limits: Limits

    def p_value(self) -> Floats:
        """Twice the tail at which the interval just reaches zero, so test and interval agree."""
        reaching = np.full(len(self.value), np.log(1e-16))
        clear = np.full(len(self.value), np.log(0.5))
        for _ in range(44):
            middle = (reaching + clear) / 2
            low, high = self.limits(np.exp(middle))
            apart = (low > 0) | (high < 0)
            reaching, clear = np.where(apart, reaching, middle), np.where(apart, middle, clear)
        return np.where(np.isnan(self.value), np.nan, np.minimum(2 * np.exp(clear), 1))


def cell_gaps(cells: pl.DataFrame) -> list[Floats]:
    """Each matched cell's score minus its reference's, then the least and most it could be."""
    gaps = cells.select(pl.col("score") - pl.col("reference"), "least", "most")
    return [column.to_numpy() for column in gaps]


def mean_gap(units: Units, values: Floats, *possible: Floats, signed: bool = True) -> Estimate:
    """The mean of the cells' values, given the least and the most that each could be, if known."""
    with np.errstate(invalid="ignore"):
        values = units.merged(values)
        if not possible:
            estimate = intervals.unbounded_mean(units, values, signed)
            return Estimate(
                estimate.value, lambda tail: _open(*estimate.limits(tail), estimate.value)
            )
        reaches = [units.merged(-possible[0]), units.merged(possible[1])]
    if not units.weight.all():
        reaches = [np.where(units.weight > 0, reach, -np.inf) for reach in reaches]
    # An infinite log score that might have been opens its side. The other side rests on the rest.
    endless = [~(reach < np.inf) for reach in reaches]
    opened = [marked(units.row[flags], units.size) for flags in endless]
    mean = None
    if any(flags.any() for flags in endless):
        with np.errstate(invalid="ignore"):
            mean = units.mean(values)
        values = np.where(np.isfinite(values), values, 0)
        reaches = [
            np.where(endless[0], -values, reaches[0]),
            np.where(endless[1], values, reaches[1]),
        ]
    below, above = (np.nan_to_num(max_by(units.row, r, units.size), neginf=0) for r in reaches)
    estimate = intervals.bounded_mean(units, values, -below, above)
    value = estimate.value if mean is None else mean

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        usual = np.isscalar(tail) and tail == intervals.TAIL  # these are already worked out
        sides = (estimate.low, estimate.high) if usual else estimate.limits(tail)
        low, high = (np.where(np.isfinite(value), side, value) for side in sides)
        return np.where(opened[0], -np.inf, low), np.where(opened[1], np.inf, high)

    return Estimate(value, limits)


def _open(low: Floats, high: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """One unit of an unbounded score sets no limits at all."""
    unknown = (np.isnan(low) | np.isnan(high)) & ~np.isnan(mean)
    return np.where(unknown, -np.inf, low), np.where(unknown, np.inf, high)
