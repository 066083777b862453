"""The rank-sum test, for whether something such as a question's length goes with its outcome."""

import math

import numpy as np

from brierkit.arrays import Flags, Floats, run_starts

SIGNIFICANT = 0.005  # strict, since several checks run on every result


def rank_sum_test(values: Floats, chosen: Flags) -> float:
    """Test whether the chosen values differ from the others, and return the two-sided p-value.

    This is the Wilcoxon rank-sum test, by its normal approximation with a correction for ties.
    """
    size, count = len(values), np.count_nonzero(chosen)
    if count in (0, size) or values.min() == values.max():
        return 1.0
    ordered, these = np.sort(values), np.sort(values[chosen])
    ties = np.diff(np.flatnonzero(run_starts(ordered)), append=size).astype(np.float64)
    lead = sum(np.searchsorted(ordered, these, side).mean() for side in ("left", "right")) - size
    variance = (size**3 - (ties**3).sum()) * (size - count) / (3 * size * (size - 1) * count)
    return math.erfc(abs(lead) / math.sqrt(2 * variance))
