"""The two-part score test: are the forecasts too high or low, or too bold or timid?

With x = (1, 1 − 2p), U = Σ w·x·(y − p) has mean 0 for a calibrated forecaster. Its variance V
follows from the forecasts alone, or is estimated where there are many clusters or a series.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from brierkit.analyses.calibration.dependence import Dependence
from brierkit.analyses.chances import Stated
from brierkit.analyses.units import Units
from brierkit.arrays import Flags, Floats, Ints, ratio, run_starts, sum_by
from brierkit.engine.batches import Columns
from brierkit.stats.sandwich import cross_products
from brierkit.stats.score_tests import NEGLIGIBLE, Standardised, upset_p_value

PAIRS = {"v11": (0, 0), "v12": (0, 1), "v22": (1, 1)}
ERRORS = ("u1", "u2", *PAIRS, "certain_misses", "doubt")
LEVEL = 0.05
FURTHER_SHARE = 0.2  # of the level, for each further test that a row gets


def cell_sums(stated: Stated, y: Floats, cell_weight: Floats) -> Columns:
    """Each cell's U and V for a weight of 1, its misses at 0% or 100%, and its chance of an upset.

    Two of a calibrated forecaster's errors on a question have the later one's variance as their
    covariance, so updates add only the evidence that they hold.
    """
    p, cell, size = stated.values, stated.cell, len(cell_weight)
    share = stated.weight / cell_weight[cell]
    x = [np.broadcast_to(share, p.shape), share * (1 - 2 * p)]
    error = y - p
    sums = {f"u{i + 1}": (x[i] * error).sum(axis=0) for i in (0, 1)}
    sums["certain_misses"] = (np.abs(error) == 1).any(axis=0)
    sums["doubt"] = share * (np.minimum(p[0], 1 - p[0]) if len(p) == 1 else 1 - p.max(axis=0))
    # Counting each earlier forecast twice and the forecast itself once covers every pair.
    reach = x
    if not (first := run_starts(cell)).all():
        head = np.maximum.accumulate(np.arange(len(cell)) * first)
        before = [np.cumsum(part, axis=1) - part for part in x]
        reach = [part + 2 * (b - b[:, head]) for part, b in zip(x, before, strict=True)]

    def covariance(a: Floats, b: Floats) -> Floats:
        if len(p) == 1:
            return np.asarray(a[0] * b[0] * spread)
        pa = p * a
        return np.asarray((pa * b).sum(axis=0) - pa.sum(axis=0) * (p * b).sum(axis=0))

    spread = p[0] * (1 - p[0])
    for name, (i, j) in PAIRS.items():
        sums[name] = covariance(x[i], reach[j])
        if i != j and reach is not x:
            sums[name] = (sums[name] + covariance(x[j], reach[i])) / 2
    if len(cell) != size or reach is not x:
        sums = {name: sum_by(cell, values, size) for name, values in sums.items()}
    return sums | {"certain_misses": sums["certain_misses"] > 0}


def top_label(stated: Stated, y: Floats) -> tuple[Stated, Floats]:
    """Each forecast as the yes/no claim that its likeliest option wins, and whether that did."""
    if len(y) == 1:
        p = stated.values
        return replace(stated, values=np.maximum(p, 1 - p)), np.where(p >= 0.5, y, 1 - y)
    top = stated.values.argmax(axis=0)[None]
    return replace(stated, values=np.take_along_axis(stated.values, top, 0)), np.take_along_axis(
        y, top, 0
    )


def combined_p_value(two_part: Floats, *further: Floats) -> Floats:
    """One p-value for each row, by a weighted Bonferroni rule.

    Each further test has a fifth of the level where it was run, and is NaN elsewhere. The two-part
    test has the rest.
    """
    rest = 1 - FURTHER_SHARE * np.count_nonzero(~np.isnan(further), axis=0)
    least = np.fmin.reduce(further) / FURTHER_SHARE
    return np.asarray(np.minimum(np.minimum(two_part / rest, np.nan_to_num(least, nan=1)), 1))


def robust_two_part_test(
    errors: Columns, row: Ints, weight: Floats, dependence: Dependence, unit: Ints
) -> Floats:
    """Each row's p-value with the covariance that is seen among its units.

    `row`, `weight` and `unit` are those of the cells, beside their `errors`.
    """
    size, units, squares = len(dependence.units), dependence.clustering(unit), weight**2
    terms = np.array([errors["u1"], errors["u2"]]) * weight
    variance = np.empty((size, 2, 2))
    for name, (i, j) in PAIRS.items():
        variance[:, i, j] = variance[:, j, i] = sum_by(row, errors[name] * squares, size)
    test = Standardised.of(sum_by(row, terms, size).T, variance, sum_by(row, squares, size))
    by_cell = cross_products(row, terms, size)
    return test.robust_p_value(units.covariance(terms), by_cell, units.freedom, units.serial)


def two_part_test(
    errors: Columns, units: Units, robust: Floats, clustered: Flags
) -> dict[str, Floats]:
    """Each row's `p_value`, and the z of its two parts: positive for too high and for too bold.

    Cells of one unit, such as several people's answers to a question, are taken to move together.
    That is the most that their variance can be. In `clustered` rows, the `robust` p-value is used
    instead, and elsewhere the larger, unless it is NaN. `errors`, the `cell_sums`, are used up.
    """
    u1, u2 = (units.total(units.weighted(units.merged(errors.pop(u)))) for u in ("u1", "u2"))
    parts = [units.weighted(units.weighted(units.merged(errors.pop(name)))) for name in PAIRS]
    v11, v12, v22 = map(units.total, parts)
    least = NEGLIGIBLE * units.squares
    level = v11 > least
    along = np.where(level, ratio(v12, v11), 0)
    left = v22 - along * v12
    spread = left > least
    z_high = np.where(level, -ratio(u1, np.sqrt(np.abs(v11))), 0)
    z_bold = np.where(spread, ratio(u2 - along * u1, np.sqrt(np.abs(left))), 0)
    statistic = z_high**2 + z_bold**2
    p_value = np.where(level & spread, np.exp(-statistic / 2), special.erfc(np.sqrt(statistic / 2)))
    if (rejected := p_value < LEVEL).any():
        # The entries of V⁻¹ give each unit's share of the variance.
        first, second = (
            np.where(level, ratio(level, v11), 0),
            np.where(spread, ratio(spread, left), 0),
        )
        inverse = first + along**2 * second, -2 * along * second, second
        shares = np.asarray(sum(units.each(entry) * parts.pop(0) for entry in inverse))
        doubt = units.merged(errors["doubt"])
        luck = upset_p_value(units.total, shares, doubt, statistic, units.each)
        p_value = np.where(rejected, np.maximum(p_value, luck), p_value)
    p_value = np.where(clustered, robust, np.fmax(p_value, robust))
    refuted = units.total(units.merged(errors["certain_misses"])) > 0
    errors.clear()
    only = refuted & (p_value >= LEVEL)  # otherwise the two parts say more about what is wrong
    p_value = np.where(refuted, 0, np.where(units.total_weight > 0, p_value, np.nan))
    return {"p_value": p_value, "z_high": z_high, "z_bold": z_bold, "only_refuted": only}
