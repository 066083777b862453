"""Score tests that weighted sums of errors, U = Σ w·x·(y − p), have mean 0.

Each function takes many samples at once. Vectors are shaped (samples, k), matrices (samples, k, k).
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brierkit.arrays import Flags, Floats, Ints, ratio, sum_by

NEGLIGIBLE = 1e-12  # a variance that is only rounding, relative to the squared weights
COLLINEAR = 1e-10  # an eigenvalue that is only rounding, relative to the largest
MOST_EXCESS = 1.5  # of the items' variance that is taken out of the units'; chosen by simulation
STRETCHED = 1.25  # a variance up to this many times that of χ² needs no correction


@dataclass(frozen=True)
class StandardisedScore:
    """U in coordinates in which its variance V, as the forecasts imply it, is the identity."""

    z: Floats
    transform: Floats  # its columns are 0 for the directions in which U cannot vary
    rank: Ints

    @classmethod
    def of(cls, sums: Floats, variance: Floats, squared_weight: Floats) -> "StandardisedScore":
        """Standardise the sums U by the eigenvectors of their variance V."""
        values, vectors = np.linalg.eigh(variance)
        varies = (
            values > np.maximum(COLLINEAR * values[:, -1], NEGLIGIBLE * squared_weight)[:, None]
        )
        transform = vectors / np.sqrt(np.where(varies, values, np.inf))[:, None]
        return cls(_along(transform, sums), transform, varies.sum(axis=1))

    @property
    def statistic(self) -> Floats:
        """UᵀV⁻¹U."""
        return np.asarray(np.square(self.z).sum(axis=1))

    @property
    def inverse(self) -> Floats:
        """V⁻¹."""
        return self.transform @ self.transform.mT

    def p_value(self) -> Floats:
        """Compute p-values from χ², which takes the errors to be independent."""
        return np.asarray(special.chdtrc(np.maximum(self.rank, 1), self.statistic))

    def robust_p_value(
        self, by_unit: Floats, by_item: Floats, freedom: Ints, centred: Flags
    ) -> Floats:
        """Compute p-values from Hotelling's T², with the covariance seen among clusters or dates.

        `by_unit` is that covariance, on `freedom` degrees of freedom and `centred` or not.
        `by_item` is what it would be were each item its own unit.

        The covariance is corrected as if the items varied just as the forecasts imply (after Rao
        and Scott). Near-certain forecasts often show no upset, and so too little spread: what is
        missing is added, times the design effect. Overconfident ones show too much, which would
        hide their fault: that is taken out in part, unless the covariance is `centred`.
        """
        by_unit, by_item = (_within(self.transform, np.nan_to_num(m)) for m in (by_unit, by_item))
        # Errors may cancel within each unit in some directions, as those of options do.
        moments = np.linalg.eigvalsh(by_unit + self.z[:, :, None] * self.z[:, None])
        rounding = COLLINEAR * np.maximum(moments[:, -1:], 1e-6)
        rank = np.maximum(np.count_nonzero(moments > rounding, axis=1), 1)

        seen, axes = np.linalg.eigh(by_item)
        missing = (axes * (1 - seen).clip(0)[:, None]) @ axes.mT
        # The design effect is read in the direction in which the units vary most.
        spread, axes = np.linalg.eigh(by_unit)
        design_effect = np.nan_to_num(ratio(spread[:, -1], _within(axes, by_item)[:, -1, -1]))
        spread, axes = np.linalg.eigh(by_unit + design_effect[:, None, None] * missing)
        parts = np.square(_along(axes, self.z)) / np.maximum(spread, rounding)
        statistic = parts.sum(axis=1)
        excess = np.linalg.diagonal(_within(axes, by_item)).clip(1, MOST_EXCESS)
        gain = np.fmax(ratio((parts * excess).sum(axis=1), statistic), 1)
        # Both forms of T² give a Beta variable. The uncentred one cannot pass the number of units,
        # so the gain is applied as a power, which keeps it within that bound.
        uncentred = 1 - (1 - statistic / np.maximum(freedom + 1, 1)).clip(0, 1) ** gain
        share = np.where(centred, ratio(statistic, freedom + statistic), uncentred)
        tail = special.betaincc(rank / 2, (freedom + 1 - rank) / 2, share)
        return np.where(freedom >= rank, tail, 1.0)


def upset_p_value(statistic: Floats, sample: Ints, shares: Floats, doubt: Floats) -> Floats:
    """Compute the least p-value that each χ² statistic deserves, where upsets are rare.

    It is the larger of the chance of an upset that would reach the statistic by itself, and the
    tail of a χ² that is stretched to the statistic's true variance. For each unit, `sample` is the
    statistic that it belongs to, `shares` its part of that statistic's mean, and `doubt` its chance
    of an upset.
    """
    size = len(statistic)
    decisive = (shares > 0) & (shares * (1 - doubt) >= statistic[sample] * doubt * (1 - 1e-9))
    one_upset = -np.expm1(sum_by(sample[decisive], np.log1p(-doubt[decisive]), size))
    kurtosis = np.where(doubt > 0, ratio(np.ones(1), doubt * (1 - doubt)) - 6, 0)
    mean = sum_by(sample, shares, size)
    scale = 2 + ratio(sum_by(sample, shares * kurtosis * shares, size), mean)
    tail = special.gammaincc(ratio(mean, scale), ratio(statistic, scale))
    return np.asarray(np.fmax(one_upset, np.where(scale > 2 * STRETCHED, tail, 0)))


def poisson_p_value(sums: Floats, variance: Floats, step: Floats) -> Floats:
    """Compute two-sided p-values for sums that move by about `step` when an outcome changes.

    The tail is that of a Poisson count with the same variance, which is as skewed as such a sum
    can be. With many events it becomes the normal tail.
    """
    mean, excess = ratio(variance, step**2), ratio(np.abs(sums), step)
    return np.asarray(np.minimum(2 * special.gammainc(mean + excess, mean), 1))


def _along(transform: Floats, vector: Floats) -> Floats:
    """Express vectors in the coordinates of a transform T, as Tᵀv."""
    return np.asarray((vector[:, None] @ transform)[:, 0])


def _within(transform: Floats, matrix: Floats) -> Floats:
    """Express matrices in the coordinates of a transform T, as TᵀMT."""
    return transform.mT @ matrix @ transform
