"""Two faults that the two-part test cannot see: a curved error, and an option that is always off.

In both, `stated` holds the chances one by one, and `unit` the unit of each if that is known.
"""

import numpy as np

from brierkit.analyses.calibration.dependence import Dependence
from brierkit.analyses.calibration.points import Points
from brierkit.arrays import Floats, Ints, ratio, run_starts, sum_by
from brierkit.stats.score_tests import Standardised, poisson_p_value, upset_p_value
from brierkit.stats.segments import Segments

TERMS = 5  # of the polynomial in p, whose degree is 4
FEWEST_UNITS = 30
FEWEST_WAVES = 10  # in a series, which takes 125 dates
CHECKED_UNDER = 0.05  # a larger p-value needs no correction for rare upsets
OPTION_FIGURES = ("option_p", "option_z", "option", "option_said", "option_happened")
_POWER = np.add.outer(np.arange(TERMS), np.arange(TERMS))


def curve_test(stated: Points, dependence: Dependence, unit: Ints | None) -> Floats:
    """Each row's p-value from the score test on polynomials of p up to degree 4.

    It is NaN where there are too few units, or too few distinct values to show a curve.
    """
    p_value = np.full(stated.size, np.nan)
    enough = dependence.units >= FEWEST_UNITS
    if unit is not None:
        enough &= dependence.clustering(unit).freedom >= FEWEST_WAVES
    if not enough.any():
        return p_value
    if not enough.all():
        kept = enough[stated.row]
        stated, unit = stated.take(kept), None if unit is None else unit[kept]
    segments = Segments.of(run_starts(stated.row))
    rows, p = stated.row[segments.starts], stated.p
    # Any basis of the polynomials gives the same statistic. This one suits a narrow range of p.
    low, high = segments.least(p), segments.greatest(p)
    x = (p - segments.each((low + high) / 2)) / segments.each(np.maximum(high - low, 1e-12) / 2)
    residual, spread = stated.yes - stated.weight * p, p * (1 - p)
    sums = segments.power_sums(residual, x, TERMS).T
    floor = segments.sums(stated.squares)

    def matrix(values: Floats) -> Floats:
        return np.asarray(segments.power_sums(values, x, 2 * TERMS - 1).T[:, _POWER])

    clustered = (stated.counts > dependence.units)[rows] & (unit is not None)
    found, rank = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    if not clustered.all():
        inflation = (dependence.inflation * dependence.overlap)[rows]
        variance = stated.squares * spread * segments.each(inflation)
        test = Standardised.of(sums, matrix(variance), floor)
        found, rank = test.p_value(), test.rank
        if (found < CHECKED_UNDER).any():
            shares = variance * _quadratic_form(test.inverse, x, segments)
            doubt = np.minimum(p, 1 - p)
            luck = upset_p_value(segments.sums, shares, doubt, test.statistic, segments.each)
            found = np.where(found < CHECKED_UNDER, np.maximum(found, luck), found)
    if unit is not None and (robust := clustered | dependence.serial[rows]).any():
        test = Standardised.of(sums, matrix(stated.weight**2 * spread), floor)
        units = dependence.clustering(unit)
        by_unit = units.covariance(np.cumprod([residual, *[x] * (TERMS - 1)], axis=0))[rows]
        seen = test.robust_p_value(
            by_unit, matrix(residual**2), units.freedom[rows], units.serial[rows]
        )
        found = np.where(robust, np.maximum(seen, np.where(clustered, 0, found)), found)
        rank = test.rank
    p_value[rows] = np.where(rank > 2, found, np.nan)
    return p_value


def _quadratic_form(matrices: Floats, x: Floats, segments: Segments) -> Floats:
    """For each item, bᵀMb with b = (1, x, x², …) and M its segment's matrix, by Horner's rule."""
    total = np.zeros_like(x)
    for power in reversed(range(2 * TERMS - 1)):
        total *= x
        total += segments.each(matrices[:, power == _POWER].sum(axis=1))
    return total


def option_test(
    stated: Points, dependence: Dependence, unit: Ints | None, options: int
) -> dict[str, Floats]:
    """Each row's `OPTION_FIGURES`, for the one of its shared options that is furthest off.

    Each option's Σ w·(y − p) is tested, and the least p-value multiplied by their number. The
    others are that option's z, positive for too high, its position, its mean chance and its rate.
    """
    shared = stated.series > 0
    if not shared.all():
        stated, unit = stated.take(shared), None if unit is None else unit[shared]
    size, option = stated.size, stated.series.astype(np.int64) - 1
    slot = option * size + stated.row

    def total(values: Floats) -> Floats:
        return sum_by(slot, values, options * size).reshape(options, size)

    residual, spread = stated.yes - stated.weight * stated.p, stated.p * (1 - stated.p)
    sums, weight, squares = total(residual), total(stated.weight), total(stated.squares)
    variance = total(stated.squares * spread) * dependence.inflation
    z = np.nan_to_num(-ratio(sums, np.sqrt(variance)), posinf=0, neginf=0)
    p_value = poisson_p_value(sums, variance, ratio(squares, weight) * dependence.inflation)
    clustered = dependence.many_units & ~dependence.independent
    if unit is not None and (robust := clustered | dependence.serial).any():
        apart = total(stated.weight**2 * spread)
        least = poisson_p_value(sums, apart, ratio(total(stated.weight**2), weight))
        test = Standardised.of(sums.reshape(-1, 1), apart.reshape(-1, 1, 1), squares.ravel())
        units = dependence.clustering(unit).split(option, options)
        by_unit, by_item = units.covariance(residual[None]), total(residual**2).reshape(-1, 1, 1)
        seen = test.robust_p_value(by_unit, by_item, units.freedom, units.serial)
        seen = np.maximum(seen.reshape(options, size), np.where(clustered, least, p_value))
        p_value = np.where(robust, seen, p_value)
    tested = np.count_nonzero(variance > 0, axis=0)
    p_value = np.where(variance > 0, p_value, 1.0)
    # Among p-values that underflow alike, the larger z is the worse.
    worst = np.lexsort((-np.abs(z).round(9), p_value), axis=0)[0], np.arange(size)
    adjusted = np.minimum(p_value[worst] * np.where(tested > 2, tested, 1), 1)
    said, happened = (
        ratio(total(x), weight)[worst] for x in (stated.weight * stated.p, stated.yes)
    )
    figures = np.where(tested > 0, adjusted, np.nan), z[worst], 1.0 * worst[0], said, happened
    return dict(zip(OPTION_FIGURES, figures, strict=True))
