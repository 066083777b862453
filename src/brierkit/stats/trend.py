"""A linear trend in time for each row of a result, with a cluster-robust standard error."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from brierkit.arrays import Floats, Ints, ratio, sum_by
from brierkit.stats.sandwich import cross_products
from brierkit.stats.units import Units

DEGREE = 3  # of the polynomial in the covariate's rank
# Where the covariate leaves less than this share of the variance in time, the two are confounded.
LEAST_VARIANCE_LEFT = 1e-6


@dataclass(frozen=True)
class Trends:
    """Each row's change in the values for one unit of time. NaN where it cannot be estimated."""

    value: Floats
    error: Floats
    freedom: Floats
    influence: Floats  # for each unit: its share of the slope's error

    def p_value(self) -> Floats:
        """Test that each slope is 0, on both sides."""
        t = np.where(self.error == 0, 0, ratio(self.value, self.error))
        return np.asarray(2 * special.stdtr(self.freedom, -np.abs(t)))

    def margin(self, tail: float) -> Floats:
        """Compute half the width of the interval that leaves out `tail` on each side."""
        return np.asarray(-special.stdtrit(self.freedom, tail) * self.error)


def fit_trends(
    units: Units,
    questions: Units,
    weight: Floats,
    time: Floats,
    values: Floats,
    swing: Floats,
    covariate: Floats,
) -> Trends:
    """Regress the cells' values on time and on a cubic in the rank of a covariate, row by row.

    `units` and `questions` must have been made with a key. The variance is the HC3 sandwich over
    units, with Satterthwaite's degrees of freedom. It is padded by a surprise on one question, so
    that a run of sure hits shows no trend: `swing` is how far another outcome would move a value.
    """
    assert units.of_cell is not None and questions.of_cell is not None
    unit, count = units.of_cell, len(units.row)
    row = units.row[unit]
    weight = weight / sum_by(row, weight, units.size)[row]
    basis = _rank_powers(row, covariate)
    inverse = np.linalg.pinv(cross_products(row, basis * np.sqrt(weight), units.size), 1e-10)

    def unexplained(x: Floats) -> Floats:
        """Subtract the fit on the covariate (the Frisch-Waugh-Lovell theorem)."""
        fit = np.einsum("rij,jr->ir", inverse, sum_by(row, basis * (weight * x), units.size))
        return np.asarray(x - (fit[:, row] * basis).sum(axis=0))

    with np.errstate(all="ignore"):
        time = time - sum_by(row, weight * time, units.size)[row]
        own_time, own_values = unexplained(time), unexplained(values)
        spread = sum_by(row, weight * own_time**2, units.size)
        whole_spread = sum_by(row, weight * time**2, units.size)
        spread = np.where(spread > LEAST_VARIANCE_LEFT * whole_spread, spread, np.nan)
        pull = weight * own_time / spread[row]  # the slope is Σ pull × value
        slope = sum_by(row, pull * own_values, units.size)

        leverage = pull * own_time
        for i, j in np.ndindex(inverse.shape[1:]):
            leverage += weight * basis[i] * inverse[row, i, j] * basis[j]
        kept = 1 - np.minimum(sum_by(unit, leverage, count), 0.99)
        influence = sum_by(unit, pull * (own_values - slope[row] * own_time), count) / kept
        jolt = sum_by(questions.of_cell, pull * swing, len(questions.row))
        surprise = questions.total(jolt**2) / questions.count
        variance = units.total(influence**2) + surprise
        shares = (sum_by(unit, np.abs(pull), count) / kept) ** 2
        freedom = units.total(shares) ** 2 / units.total(shares**2)
    return Trends(slope, np.sqrt(variance), freedom, influence)


def _rank_powers(row: Ints, covariate: Floats) -> Floats:
    """Raise each cell's rank in its row, from -1 to 1, to the powers from 0 to `DEGREE`."""
    table = pl.DataFrame({"row": row, "x": covariate.round(12)})
    rank = table.select(((2 * pl.col("x").rank() - 1) / pl.len() - 1).over("row")).to_series()
    return np.asarray(rank.to_numpy() ** np.arange(DEGREE + 1)[:, None])
