"""Whether something goes with the outcomes, such as how long the questions ran."""

import math

import numpy as np

from brierkit.arrays import Flags, Floats, run_starts

SIGNIFICANT = 0.005  # strict, since several checks run on every result


def association(values: Floats, chosen: Flags) -> float:
    """The two-sided p-value of the rank-sum test that chosen values differ from the others."""
    size, count = len(values), np.count_nonzero(chosen)
    if count in (0, size) or values.min() == values.max():
        return 1.0
    ordered, these = np.sort(values), np.sort(values[chosen])
    ties = np.diff(np.flatnonzero(run_starts(ordered)), append=size).astype(np.float64)
    lead = sum(np.searchsorted(ordered, these, side).mean() for side in ("left", "right")) - size
    variance = (size**3 - (ties**3).sum()) * (size - count) / (3 * size * (size - 1) * count)
    return math.erfc(abs(lead) / math.sqrt(2 * variance))
