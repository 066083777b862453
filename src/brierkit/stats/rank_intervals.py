"""Pairwise tests of estimates that have lopsided intervals, and a bound on how many are true."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from brierkit.arrays import Floats, Ints
from brierkit.stats.intervals import TAIL

# A correlation seen on n units is shrunk towards -1, as if this many more units had shown -1.
PRIOR_UNITS = 2
SIMES_STEPS = 3


@dataclass(frozen=True)
class Margins:
    """Estimates, with the distances to their 95% limits."""

    value: Floats
    below: Floats
    above: Floats
    units: Floats  # the effective number of independent units behind each

    def __getitem__(self, index: Any) -> "Margins":
        return Margins(self.value[index], self.below[index], self.above[index], self.units[index])


def difference_z(own: Margins, rival: Margins, correlation: Floats, tolerance: Floats) -> Floats:
    """Return the z-score of each rival's value minus one's own; 0 if within `tolerance`.

    With a and b the two margins that face each other, and r the correlation of the errors, the
    difference has the squared margin a² + b² − 2rab (the method of variance estimates recovery).
    """
    with np.errstate(all="ignore"):
        difference = rival.value - own.value
        rival_is_above = difference > 0
        a = np.where(rival_is_above, own.above, own.below)
        b = np.where(rival_is_above, rival.below, rival.above)
        units = np.minimum(own.units, rival.units)
        one_plus_r = np.minimum(1 + correlation, 2) * units / (units + PRIOR_UNITS)
        squared_margin = np.maximum((a + b) ** 2 - 2 * one_plus_r * a * b, 0)
        # Wallace's approximation to Student's t, since few units make the far tails heavy.
        freedom = np.maximum(units - 1.5, 0.5)
        critical = np.expm1(special.ndtri(TAIL) ** 2 / freedom)
        z = np.sqrt(freedom * np.log1p(difference**2 / squared_margin * critical))
        return np.where((np.abs(difference) > tolerance) & (z > 0), np.copysign(z, difference), 0)


def true_discoveries(p: Floats, multiplicity: Ints, hypotheses: Ints, risk: float) -> Ints:
    """Return a lower bound on the false hypotheses in each row, by a step-down Simes test.

    `p` rises along each row, and each p-value stands for `multiplicity` of the row's `hypotheses`.
    Only p-values that are significant by themselves count. Many modest ones can add up to a
    discovery, which a Bonferroni bound would miss.
    """
    found = np.zeros_like(hypotheses)
    rows = np.flatnonzero(p[:, 0] < TAIL)
    p = p[rows]
    rejected = np.cumsum(multiplicity[rows] * (p < TAIL), axis=1)
    for _ in range(SIMES_STEPS):
        still_open = np.maximum(hypotheses[rows] - found[rows], 1)[:, None]
        by_chance = np.floor(p * (still_open / risk))
        found[rows] = (rejected - by_chance).max(axis=1).clip(min=0)
    return found


def sampled_places(sizes: Ints, most: int) -> Ints:
    """Pick up to `most` places in each ranking, closest together near its first and its last.

    The result has a line for each of the `sizes`. A ranking that is smaller than the sample has
    every place picked, and repeats its last.
    """
    slot, last = np.arange(min(most, sizes.max())), sizes[:, None] - 1
    along = slot / max(slot[-1], 1)
    skipped = np.maximum(last - slot[-1], 0) * along**2 / (along**2 + (1 - along) ** 2)
    places: Ints = np.minimum(slot + skipped.astype(np.int64), last)
    return places
