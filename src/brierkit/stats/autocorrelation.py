"""The variance of a sum over time, whose neighbouring terms may be correlated."""

import numpy as np

from brierkit.arrays import Floats, Ints


def cosine_waves(length: Ints) -> Ints:
    """Count the waves that the cosine estimator uses: 0.4·n^(2/3), its degrees of freedom."""
    return np.maximum(np.floor(0.4 * length ** (2 / 3) + 1e-9), 1).astype(np.int64)


def cosine_covariance(terms: Floats, lengths: Ints) -> Floats:
    """Estimate the covariance of each series' sums, by the equal-weighted cosine estimator.

    `terms` has a line for each variable. Along it the series lie end to end, each in order of
    time, with these `lengths`. The result is shaped (series, variables, variables), and is NaN
    for a series of under two terms.
    """
    from scipy.fft import dct

    covariance = np.full((len(lengths), len(terms), len(terms)), np.nan)
    starts, waves = np.cumsum(lengths) - lengths, cosine_waves(lengths)
    for length in np.unique(lengths[lengths > 1]):
        alike = np.flatnonzero(lengths == length)
        count = waves[alike[0]]
        series = terms[:, starts[alike, None] + np.arange(length)]
        slowest = dct(series, norm="ortho")[..., 1 : count + 1]
        covariance[alike] = np.einsum("isw,jsw->sij", slowest, slowest) * (length / count)
    return covariance
