"""The continuous ranked probability score (CRPS) of ensembles and of distributions."""

import math

import numpy as np
from numpy.typing import ArrayLike

from brierkit.arrays import Floats
from brierkit.errors import InputError
from brierkit.rules.quantiles import INFINITE, infinite
from brierkit.rules.runner import BlockIndex, Cases, Kernel, Operand, ScoreAndFlags, formula

# How far the ends of a CDF may lie from 0 and 1: a running sum in 32 bits gets this close.
END_TOLERANCE = 1e-6

ONE_MEMBER = "The fair score is undefined with one member. Give two or more, or fair=False."


def crps_ensemble(y: ArrayLike, members: ArrayLike, *, fair: bool = False) -> Floats:
    """Compute the continuous ranked probability score of each ensemble.

    For m members xᵢ it is Σᵢ |xᵢ − y| / m − Σᵢ Σⱼ |xᵢ − xⱼ| / (2m²). The fair score divides the
    second sum by 2m(m − 1) instead (Ferro 2014).

    Parameters
    ----------
    y
        The observed values.
    members
        The members or samples, on an extra last axis. Missing ones are left out.
    fair
        Remove the advantage of having more members, to compare ensembles of different sizes.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`. A case with too few members scores NaN.

    Examples
    --------
    >>> bk.rules.crps_ensemble([3], [[1, 2, 4, 7]])
    array([0.75])
    """
    cases = Cases({"y": y, "members": members}, ("members",))
    if fair and cases.width == 1:
        raise InputError(ONE_MEMBER)
    # Sorted, the double sum is 2 Σ (2i − m + 1) xᵢ, counting i from 0.
    ranks = 2.0 * np.arange(cases.width) - (cases.width - 1)
    ones = np.ones(cases.width)  # `@ ones` sums short rows several times faster than `sum`

    def write(block: BlockIndex, scores: Floats) -> None:
        observed, ensemble = cases.take("y", block), cases.take("members", block)
        errors = ensemble - observed[:, None]
        errors.sort()
        size: Operand = cases.width
        spread = errors @ ranks
        if not np.isfinite(spread).all():
            cases.refuse(block, infinite(observed) | infinite(ensemble).any(axis=1), INFINITE)
            # Missing members sort last. Zero them, and shift the ranks to those of a shorter row.
            missing = np.isnan(errors)
            errors[missing] = 0.0
            size = size - missing @ ones
            spread = errors @ ranks + (cases.width - size) * (errors @ ones)
        distance = np.abs(errors, out=errors) @ ones
        partners = size - 1 if fair else size
        # Rounding can leave a fair score of 0 a little below it.
        scores[:] = np.abs((distance - spread / partners) / size)

    return cases.collect(write)


@formula
def _integral_of_square(width: Operand, first: Operand, last: Operand) -> Operand:
    """Compute three times the integral of the square of a line from `first` to `last`."""
    return width * (first * first + first * last + last * last)


@formula
def _crps_cdf(y: Operand, knots: Operand, cdf: Operand) -> ScoreAndFlags:
    """Integrate F² below y and (1 − F)² above it, one linear segment at a time."""
    last = len(knots) - 1
    total, unbounded, unsorted, falling = 0.0, infinite(y) | infinite(knots[0]), False, False
    for k in range(last):
        width, rise = knots[k + 1] - knots[k], cdf[k + 1] - cdf[k]
        below = np.minimum(np.maximum(y - knots[k], 0.0), width)  # how much of it is below y
        at_y = cdf[k] + rise * (below / (width + (width == 0)))  # a jump divides 0 by 1
        left = _integral_of_square(below, cdf[k], at_y)
        right = _integral_of_square(width - below, 1 - at_y, 1 - cdf[k + 1])
        total += left + right
        unbounded |= infinite(knots[k + 1])
        unsorted |= width < 0
        falling |= rise < -END_TOLERANCE
    outside = np.maximum(knots[0] - y, 0.0) + np.maximum(y - knots[last], 0.0)
    open_ended = (abs(cdf[0]) > END_TOLERANCE) | (abs(cdf[last] - 1) > END_TOLERANCE)
    return total / 3 + outside, (unbounded, unsorted, falling | open_ended)


def crps_cdf(y: ArrayLike, knots: ArrayLike, cdf: ArrayLike) -> Floats:
    """Compute the continuous ranked probability score of each piecewise linear CDF.

    It is ∫ (F(x) − 1{y ≤ x})² dx, integrated exactly.

    Parameters
    ----------
    y
        The observed values.
    knots
        The increasing values at which the CDF is given, on an extra last axis. One row may serve
        every case. A repeated knot makes a jump.
    cdf
        F at each knot, on an extra last axis. It must rise from 0 to 1.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.crps_cdf([5], [0, 10, 20], [[0, 0.8, 1]]).round(4)
    array([1.2667])
    """
    cases = Cases({"y": y, "knots": knots, "cdf": cdf}, ("knots", "cdf"), ("knots",))
    knot_count, value_count = cases.arrays["knots"].shape[-1], cases.arrays["cdf"].shape[-1]
    if knot_count != value_count:
        raise InputError(
            f"There are {knot_count} knots, but {value_count} values of the CDF on the last axis. "
            "Give one value for each knot."
        )
    messages = (
        INFINITE,
        "The knots must be in increasing order.",
        "The CDF must rise from 0 at the first knot to 1 at the last. Add knots that close it.",
    )
    return cases.score(Kernel(_crps_cdf, messages))


# A table of erf(z) and its slope, at steps so fine that a short Taylor series is exact to rounding
# between them. NumPy has no erf, and this is several times faster than SciPy's. From z = 6 on,
# erf is 1 and its slope is 0.
_STEP, _LAST = 1 / 512, 6.0
_ERF = np.array([math.erf(z) for z in np.arange(0, _LAST + _STEP, _STEP).tolist()])
_SLOPE = 2 / math.sqrt(math.pi) * np.exp(-np.square(np.arange(len(_ERF)) * _STEP))


@formula
def _integrated_erfc(z: Operand) -> Operand:
    """Compute z(erf(z) − 1) + exp(−z²)/√π for z ≥ 0, from the nearest entry of the table."""
    z = np.fmin(z, _LAST)
    nearest = np.int64(z / _STEP + 0.5)
    at, erf, slope = nearest * _STEP, _ERF[nearest], _SLOPE[nearest]
    step = z - at
    series = 0.5 + step * (step * (at * at - 0.5) * (1 / 6) - at * (1 / 3))
    return z * (erf - 1) + slope * (0.5 + step * step * series)


@formula
def _crps_normal(y: Operand, mean: Operand, sigma: Operand) -> ScoreAndFlags:
    """Compute E|X − y| − E|X − X′|/2, for independent normal X and X′."""
    error, unit = abs(y - mean), math.sqrt(2) * sigma
    distance = error + unit * _integrated_erfc(np.divide(error, abs(unit)))
    half_spread = sigma * (1 / math.sqrt(math.pi))
    return distance - half_spread, (infinite(y) | infinite(mean) | infinite(sigma), sigma < 0)


def crps_normal(y: ArrayLike, mean: ArrayLike, sigma: ArrayLike) -> Floats:
    """Compute the continuous ranked probability score of each normal distribution.

    It is σ[z(2Φ(z) − 1) + 2φ(z) − 1/√π], where z = (y − mean)/σ. With σ = 0 it is the absolute
    error.

    Parameters
    ----------
    y
        The observed values.
    mean
        The predicted means: one number, or one for each case.
    sigma
        The predicted standard deviations: one number, or one for each case.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.crps_normal([1.5], [1], [2]).round(4)
    array([0.517])
    """
    messages = INFINITE, "sigma, the standard deviation, must not be negative."
    return Cases({"y": y, "mean": mean, "sigma": sigma}).score(Kernel(_crps_normal, messages))
