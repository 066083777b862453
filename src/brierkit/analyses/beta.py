"""Quantiles of Beta distributions, many at once."""

import functools

import numpy as np
from scipy import special

from brierkit.arrays import Floats

FITTED_FROM = 2_000  # quantiles; fewer are quicker to solve one by one
FITTED_TAILS = (1e-6, 0.5)
WIDEST = 2.0  # the spread of log-odds up to which the fit holds
DEGREE = 28
BLOCK = 2_048
UNTHREADED = 256  # columns in one product: more would wake BLAS threads, which is slower


def beta_quantile(a: Floats, b: Floats, tail: Floats | float, upper: bool = False) -> Floats:
    """The value that has `tail` below it, or above it. NaN unless both shapes are positive."""
    solve = special.betainccinv if upper else special.betaincinv
    level = float(np.max(tail, initial=0))
    if len(a) < FITTED_FROM or np.ptp(tail) or not FITTED_TAILS[0] <= level <= FITTED_TAILS[1]:
        return np.asarray(solve(a, b, tail), np.float64)
    with np.errstate(all="ignore"):
        logit = -_logit_quantile(b, a, level) if upper else _logit_quantile(a, b, level)
        quantile: Floats = 1 / (1 + np.exp(-logit))
        valid = (a > 0) & (b > 0)
        wide = np.flatnonzero(valid & ~(1 / a + 1 / b <= WIDEST**2))
    quantile[~valid] = np.nan
    quantile[wide] = solve(a[wide], b[wide], level)
    return quantile


def _logit_quantile(a: Floats, b: Floats, tail: float) -> Floats:
    spread, mean = np.sqrt(1 / a + 1 / b), a / (a + b)
    padding = (0, -len(a) % UNTHREADED)
    x, y = np.pad(np.minimum(2 * spread / WIDEST - 1, 1), padding), np.pad(2 * mean - 1, padding)
    z, coefficients = np.empty(len(x)), _fit(tail)
    for start in range(0, len(x), BLOCK):
        part = slice(start, start + BLOCK)
        across, along = (
            _chebyshev(axis[part]).reshape(DEGREE, -1, UNTHREADED).swapaxes(0, 1) for axis in (x, y)
        )
        z[part] = np.einsum("kij,kij->kj", coefficients.T @ across, along).ravel()
    return np.asarray(np.log(a / b) + z[: len(a)] * spread)


@functools.lru_cache(16)
def _fit(tail: float) -> Floats:
    """Standardised on the log-odds scale, the quantile is smooth in the spread and the mean.

    A polynomial through a grid of SciPy's own answers then gives it many times faster.
    """
    nodes = np.cos(np.pi * (np.arange(DEGREE) + 0.5) / DEGREE)
    spread, mean = (nodes[:, None] + 1) * WIDEST / 2, (nodes + 1) / 2
    a, b = 1 / (spread**2 * (1 - mean)), 1 / (spread**2 * mean)
    odds = special.betaincinv(a, b, tail) / special.betainccinv(b, a, tail)
    inverse = np.linalg.inv(_chebyshev(nodes).T)
    return np.asarray(inverse @ (np.log(odds * b / a) / spread) @ inverse.T)


def _chebyshev(x: Floats) -> Floats:
    terms, double = np.empty((DEGREE, len(x))), 2 * x
    terms[0], terms[1] = 1, x
    for k in range(2, DEGREE):
        np.multiply(double, terms[k - 1], out=terms[k])
        terms[k] -= terms[k - 2]
    return terms
