"""The tests of calibration. Each is a score test that U = Σ w·x·(y − p) has mean 0.

two-part test   x = (1, 1 − 2p): are the forecasts too high or low, or too bold or timid?
curve test      x = (1, p, p², p³, p⁴): are they too high in places and too low in others?
option test     x marks one option: is that option always too high or too low?

The variance V of U follows from the forecasts alone. Where there are many clusters, or a time
series, it is estimated from the errors instead.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brierkit.arrays import Flags, Floats, Ints, ratio, run_starts, sum_by
from brierkit.stats.calibration.forecasts import Dependence, SortedForecasts
from brierkit.stats.sandwich import Clustering, cross_products
from brierkit.stats.score_tests import (
    NEGLIGIBLE,
    StandardisedScore,
    poisson_p_value,
    upset_p_value,
)
from brierkit.stats.segments import Segments, times_powers

LEVEL = 0.05
FURTHER_SHARE = 0.2  # of the level, for each test that a row gets beyond the two-part test
CURVE_TERMS = 5  # a polynomial of degree 4
CURVE_FEWEST_UNITS = 30
CURVE_FEWEST_FREEDOM = 10  # degrees of freedom, for which a series needs 125 dates
# Entry (i, j) of b·bᵀ, with b = (1, x, x², …), is x to this power.
_POWER = np.add.outer(np.arange(CURVE_TERMS), np.arange(CURVE_TERMS))


def combined_p_value(two_part: Floats, *further: Floats) -> Floats:
    """Combine each row's p-values into one, by a weighted Bonferroni rule.

    Each further test has a fifth of the level where it was run, and is NaN elsewhere. The two-part
    test has the rest.
    """
    rest = 1 - FURTHER_SHARE * np.count_nonzero(~np.isnan(further), axis=0)
    least = np.fmin.reduce(further) / FURTHER_SHARE
    return np.asarray(np.minimum(np.minimum(two_part / rest, np.nan_to_num(least, nan=1)), 1))


@dataclass(frozen=True)
class TwoPartTerms:
    """What each cell or unit, at a weight of 1, adds to U = (u1, u2) and to its variance V."""

    u1: Floats
    u2: Floats
    v11: Floats
    v12: Floats
    v22: Floats
    certain_miss: Flags | Floats  # not 0 if something given 0% happened, or 100% did not
    doubt: Floats  # the forecast's own chance of an upset: that its likeliest outcome fails


@dataclass(frozen=True)
class TwoPartTest:
    """The two-part test's result for each row."""

    p_value: Floats
    z_high: Floats  # positive where the forecasts are too high
    z_bold: Floats  # positive where they are too close to 0% and 100%
    only_certain_miss: Flags  # nothing but a miss at 0% or 100% rejects calibration


def two_part_terms(p: Floats, y: Floats, share: Floats, cell: Ints, cells: int) -> TwoPartTerms:
    """Sum the terms of the two-part test over the forecasts of each cell.

    `p` and `y` are shaped (options, forecasts), with one line for yes/no questions. The forecasts
    are in order of `cell` and time, and each has a `share` of its cell's weight.

    Two of a calibrated forecaster's errors on a question have the later one's variance as their
    covariance, so updates add only the evidence that they hold.
    """
    x1, x2, error = np.broadcast_to(share, p.shape), share * (1 - 2 * p), y - p
    doubt = np.minimum(p[0], 1 - p[0]) if len(p) == 1 else 1 - p.max(axis=0)
    first = run_starts(cell)
    if first.all():
        v11, v12, v22 = _covariance(p, x1, x1), _covariance(p, x1, x2), _covariance(p, x2, x2)
    else:
        # Counting a forecast once and each earlier one twice covers every pair in the cell.
        paired1, paired2 = x1 + 2 * _earlier_sums(x1, first), x2 + 2 * _earlier_sums(x2, first)
        v11, v22 = _covariance(p, x1, paired1), _covariance(p, x2, paired2)
        v12 = (_covariance(p, x1, paired2) + _covariance(p, x2, paired1)) / 2

    def by_cell(values: Floats) -> Floats:
        """Sum within cells, unless each has exactly one forecast."""
        return values if len(cell) == cells and first.all() else sum_by(cell, values, cells)

    return TwoPartTerms(
        u1=by_cell((x1 * error).sum(axis=0)),
        u2=by_cell((x2 * error).sum(axis=0)),
        v11=by_cell(v11),
        v12=by_cell(v12),
        v22=by_cell(v22),
        certain_miss=by_cell((np.abs(error) == 1).any(axis=0)) > 0,
        doubt=by_cell(share * doubt),
    )


def _covariance(p: Floats, a: Floats, b: Floats) -> Floats:
    """Compute Cov(Σ a·y, Σ b·y) for each forecast, if its outcome y is drawn from p."""
    if len(p) == 1:
        return np.asarray(a[0] * b[0] * (p[0] * (1 - p[0])))
    return np.asarray((p * a * b).sum(axis=0) - (p * a).sum(axis=0) * (p * b).sum(axis=0))


def _earlier_sums(values: Floats, first: Flags) -> Floats:
    """Sum, for each item, the items before it in its run. `first` marks where runs start."""
    before = np.cumsum(values, axis=1) - values
    run_start = np.maximum.accumulate(np.where(first, np.arange(len(first)), 0))
    return np.asarray(before - before[:, run_start])


def top_label(p: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Turn each forecast into the yes/no claim that its likeliest option wins."""
    if len(p) == 1:
        return np.maximum(p, 1 - p), np.where(p >= 0.5, y, 1 - y)
    top = p.argmax(axis=0)[None]
    return np.take_along_axis(p, top, 0), np.take_along_axis(y, top, 0)


def two_part_test(
    terms: TwoPartTerms, row: Ints, weight: Floats, robust_p: Floats, clustered: Flags
) -> TwoPartTest:
    """Test whether each row's forecasts are too high or low, or too bold or timid.

    `terms`, `row` and `weight` describe the units. The cells of one unit, such as several people's
    answers to a question, are taken to move together, which is the most that their variance can be.

    `robust_p` is each row's `robust_two_part_p_value`, or NaN. It is used alone in `clustered`
    rows; elsewhere the larger p-value is used.
    """

    def total(values: Floats | Flags) -> Floats:
        return sum_by(row, values, len(clustered))

    squared = weight**2
    u1, u2 = total(weight * terms.u1), total(weight * terms.u2)
    v11, v12, v22 = (total(squared * v) for v in (terms.v11, terms.v12, terms.v22))

    # Take out of u2 its regression on u1, which leaves two independent z scores.
    negligible = NEGLIGIBLE * total(squared)
    u1_varies = v11 > negligible
    beta = np.where(u1_varies, ratio(v12, v11), 0)
    v22_left = v22 - beta * v12
    u2_varies = v22_left > negligible
    z_high = np.where(u1_varies, -ratio(u1, np.sqrt(np.abs(v11))), 0)
    z_bold = np.where(u2_varies, ratio(u2 - beta * u1, np.sqrt(np.abs(v22_left))), 0)
    statistic = z_high**2 + z_bold**2
    p_value = special.chdtrc(np.where(u1_varies & u2_varies, 2, 1), statistic)

    rejected = p_value < LEVEL
    if rejected.any():
        # A unit's part of the statistic's mean is the trace of V⁻¹ times its own variance.
        precision1 = np.where(u1_varies, ratio(u1_varies, v11), 0)
        precision2 = np.where(u2_varies, ratio(u2_varies, v22_left), 0)
        shares = squared * (
            (precision1 + beta**2 * precision2)[row] * terms.v11
            - (2 * beta * precision2)[row] * terms.v12
            + precision2[row] * terms.v22
        )
        upset_p = upset_p_value(statistic, row, shares, terms.doubt)
        p_value = np.where(rejected, np.maximum(p_value, upset_p), p_value)
    p_value = np.where(clustered, robust_p, np.fmax(p_value, robust_p))

    certain_miss = total(terms.certain_miss) > 0
    only_certain_miss = certain_miss & (p_value >= LEVEL)
    p_value = np.where(total(weight) > 0, p_value, np.nan)
    return TwoPartTest(np.where(certain_miss, 0, p_value), z_high, z_bold, only_certain_miss)


def robust_two_part_p_value(
    terms: TwoPartTerms, row: Ints, weight: Floats, units: Clustering
) -> Floats:
    """Run the two-part test with the covariance that is seen among each row's units.

    `terms`, `row` and `weight` describe the cells.
    """
    rows, squared = len(units.counts), weight**2
    scores = np.array([terms.u1, terms.u2]) * weight
    v11, v12, v22 = (sum_by(row, squared * v, rows) for v in (terms.v11, terms.v12, terms.v22))
    variance = np.array([[v11, v12], [v12, v22]]).transpose(2, 0, 1)
    test = StandardisedScore.of(sum_by(row, scores, rows).T, variance, sum_by(row, squared, rows))
    by_cell = cross_products(row, scores, rows)
    return test.robust_p_value(units.covariance(scores), by_cell, units.freedom, units.serial)


def curve_test(forecasts: SortedForecasts, dependence: Dependence, unit: Ints | None) -> Floats:
    """Return each row's p-value from the score test on polynomials of p up to degree 4.

    `unit` is each forecast's unit, if known. The p-value is NaN where there are too few units, or
    too few distinct probabilities to show a curve.
    """
    result = np.full(forecasts.row_count, np.nan)
    enough = dependence.units >= CURVE_FEWEST_UNITS
    if unit is not None:
        enough &= dependence.clustering(unit).freedom >= CURVE_FEWEST_FREEDOM
    if not enough.any():
        return result
    forecasts, unit = _select(forecasts, unit, enough[forecasts.row])
    segments, rows, p = forecasts.segments, forecasts.rows_present, forecasts.p

    # Any basis of the polynomials gives the same statistic. This one suits a narrow range of p.
    low, high = segments.least(p), segments.greatest(p)
    x = (p - segments.each((low + high) / 2)) / segments.each(np.maximum(high - low, 1e-12) / 2)
    residual, spread = forecasts.yes - forecasts.weight * p, p * (1 - p)
    sums = segments.power_sums(residual, x, CURVE_TERMS).T
    squared_weight = segments.sums(forecasts.squared_weight)

    def moments(values: Floats) -> Floats:
        """Compute each row's Σ values·b·bᵀ, with b = (1, x, x², …)."""
        return np.asarray(segments.power_sums(values, x, 2 * CURVE_TERMS - 1).T[:, _POWER])

    clustered = np.zeros(len(rows), np.bool_)
    if unit is not None:
        clustered = (forecasts.counts > dependence.units)[rows]
    p_value, rank = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    if not clustered.all():
        inflation = (dependence.inflation * dependence.overlap)[rows]
        variance = forecasts.squared_weight * spread * segments.each(inflation)
        test = StandardisedScore.of(sums, moments(variance), squared_weight)
        p_value, rank = test.p_value(), test.rank
        rejected = p_value < LEVEL
        if rejected.any():
            shares = variance * _quadratic_form(test.inverse, x, segments)
            upset_p = upset_p_value(test.statistic, segments.index, shares, np.minimum(p, 1 - p))
            p_value = np.where(rejected, np.maximum(p_value, upset_p), p_value)

    robust = clustered | dependence.serial[rows]
    if unit is not None and robust.any():
        test = StandardisedScore.of(sums, moments(forecasts.weight**2 * spread), squared_weight)
        units = dependence.clustering(unit)
        robust_p = test.robust_p_value(
            units.covariance(times_powers(residual, x, CURVE_TERMS))[rows],
            moments(residual**2),
            units.freedom[rows],
            units.serial[rows],
        )
        p_value = np.where(robust, np.maximum(robust_p, np.where(clustered, 0, p_value)), p_value)
        rank = test.rank
    result[rows] = np.where(rank > 2, p_value, np.nan)
    return result


def _quadratic_form(matrices: Floats, x: Floats, segments: Segments) -> Floats:
    """Compute each item's bᵀMb by Horner's rule: b is (1, x, x², …), M its segment's matrix."""
    total = np.zeros_like(x)
    for power in reversed(range(2 * CURVE_TERMS - 1)):
        total = total * x + segments.each(matrices[:, power == _POWER].sum(axis=1))
    return total


@dataclass(frozen=True)
class OptionTest:
    """For each row, the shared option that is furthest from calibrated."""

    p_value: Floats  # allowing for the number of options; NaN where none could be tested
    z: Floats  # positive where its forecasts are too high
    position: Ints  # among the options
    mean_p: Floats
    observed: Floats  # how often it won


def option_test(
    forecasts: SortedForecasts, dependence: Dependence, unit: Ints | None, options: int
) -> OptionTest:
    """Test each shared option's Σ w·(y − p), and pick the worst with a Bonferroni correction."""
    forecasts, unit = _select(forecasts, unit, forecasts.event > 0)
    rows, option = forecasts.row_count, forecasts.event.astype(np.int64) - 1
    runs = Segments.of(forecasts.event_starts)
    option_and_row = option[runs.starts] * rows + forecasts.row[runs.starts]

    def total(values: Floats) -> Floats:
        """Sum the forecasts' values into a table shaped (options, rows)."""
        return sum_by(option_and_row, runs.sums(values), options * rows).reshape(options, rows)

    p, weight = forecasts.p, forecasts.weight
    residual, spread = forecasts.yes - weight * p, p * (1 - p)
    sums, total_weight = total(residual), total(weight)
    squared_weight = total(forecasts.squared_weight)
    variance = total(forecasts.squared_weight * spread) * dependence.inflation
    z = np.nan_to_num(-ratio(sums, np.sqrt(variance)), posinf=0, neginf=0)
    step = ratio(squared_weight, total_weight) * dependence.inflation
    p_value = poisson_p_value(sums, variance, step)

    clustered = dependence.many_units & ~dependence.independent
    robust = clustered | dependence.serial
    if unit is not None and robust.any():
        # The robust p-value is never let fall under the one for independent forecasts.
        independent_variance = total(weight**2 * spread)
        step = ratio(total(weight**2), total_weight)
        least = np.where(clustered, poisson_p_value(sums, independent_variance, step), p_value)
        test = StandardisedScore.of(
            sums.reshape(-1, 1), independent_variance.reshape(-1, 1, 1), squared_weight.ravel()
        )
        units = dependence.clustering(unit).split(option, options)
        by_unit, by_item = units.covariance(residual[None]), total(residual**2).reshape(-1, 1, 1)
        robust_p = test.robust_p_value(by_unit, by_item, units.freedom, units.serial)
        p_value = np.where(robust, np.maximum(robust_p.reshape(options, rows), least), p_value)

    tested = np.count_nonzero(variance > 0, axis=0)
    p_value = np.where(variance > 0, p_value, 1.0)
    # Among p-values that underflow alike, the larger z is the worse.
    position = np.lexsort((-np.abs(z).round(9), p_value), axis=0)[0]
    worst = position, np.arange(rows)
    # Two options mirror each other, so they make only one test.
    corrected = np.minimum(p_value[worst] * np.where(tested > 2, tested, 1), 1)
    return OptionTest(
        p_value=np.where(tested > 0, corrected, np.nan),
        z=z[worst],
        position=position,
        mean_p=ratio(total(weight * p), total_weight)[worst],
        observed=ratio(total(forecasts.yes), total_weight)[worst],
    )


def _select(
    forecasts: SortedForecasts, unit: Ints | None, chosen: Flags
) -> tuple[SortedForecasts, Ints | None]:
    """Select some forecasts, with their units."""
    if chosen.all():
        return forecasts, unit
    return forecasts.take(chosen), None if unit is None else unit[chosen]
