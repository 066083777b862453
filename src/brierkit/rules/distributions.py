"""The continuous ranked probability score (CRPS) of ensembles and of distributions."""

import math

import numpy as np
from numpy.typing import ArrayLike

from brierkit.arrays import Floats
from brierkit.errors import InputError
from brierkit.rules.cases import Block, Cases, Rule, Value, Verdict, formula
from brierkit.rules.quantiles import INFINITE, infinite

# How far the ends of a CDF may lie from 0 and 1: a running sum in 32 bits gets this close.
END_TOLERANCE = 1e-6

ONE_MEMBER = "The fair score is undefined with one member. Give two or more, or fair=False."


def crps_ensemble(y: ArrayLike, members: ArrayLike, *, fair: bool = False) -> Floats:
    """The CRPS of m members on the last axis: mean |xᵢ − y| − ΣᵢΣⱼ |xᵢ − xⱼ| / (2m²).

    `fair=True` divides by 2m(m − 1) instead (Ferro 2014), to compare ensembles of different
    sizes. Missing members are left out, and a case with too few left scores NaN.

    >>> crps_ensemble([3], [[1, 2, 4, 7]])
    array([0.75])
    """
    cases = Cases({"y": y, "members": members}, ("members",))
    if fair and cases.width == 1:
        raise InputError(ONE_MEMBER)
    # Sorted, the double sum is 2 Σ (2i − m + 1) xᵢ, counting i from 0.
    ones, ranks = np.ones(cases.width), 2.0 * np.arange(cases.width) - (cases.width - 1)

    def fill(block: Block, scores: Floats) -> None:
        observed, ensemble = cases.take("y", block), cases.take("members", block)
        errors = ensemble - observed[:, None]
        errors.sort()
        size: Value = cases.width
        spread = errors @ ranks
        if not np.isfinite(spread).all():
            cases.refuse(block, infinite(observed) | infinite(ensemble).any(axis=1), INFINITE)
            missing = np.isnan(errors)
            errors[missing] = 0.0
            size = size - missing @ ones
            spread = errors @ ranks + (cases.width - size) * (errors @ ones)
        distance = np.abs(errors, out=errors) @ ones
        # Rounding can leave a fair score of 0 a little below it.
        np.abs((distance - spread / (size - bool(fair))) / size, out=scores)

    return cases.collect(fill)


@formula
def _squares(width: Value, first: Value, last: Value) -> Value:
    """Three times the integral of the square of a line."""
    return width * (first * first + first * last + last * last)


@formula
def _crps_cdf(y: Value, knots: Value, cdf: Value) -> Verdict:
    last = len(knots) - 1
    total, unbounded, unsorted, falling = 0.0, infinite(y) | infinite(knots[0]), False, False
    for k in range(last):
        width, rise = knots[k + 1] - knots[k], cdf[k + 1] - cdf[k]
        below = np.minimum(np.maximum(y - knots[k], 0.0), width)
        at_y = cdf[k] + rise * (below / (width + (width == 0)))
        total += _squares(below, cdf[k], at_y) + _squares(width - below, 1 - at_y, 1 - cdf[k + 1])
        unbounded |= infinite(knots[k + 1])
        unsorted |= width < 0
        falling |= rise < -END_TOLERANCE
    outside = np.maximum(knots[0] - y, 0.0) + np.maximum(y - knots[last], 0.0)
    open_ended = (abs(cdf[0]) > END_TOLERANCE) | (abs(cdf[last] - 1) > END_TOLERANCE)
    return total / 3 + outside, (unbounded, unsorted, falling | open_ended)


def crps_cdf(y: ArrayLike, knots: ArrayLike, cdf: ArrayLike) -> Floats:
    """The exact CRPS, ∫ (F(x) − 1{y ≤ x})² dx, of a CDF that is linear between its knots.

    Knots and values lie on the last axis, and one row of knots may serve every case. The CDF
    must run from 0 to 1. A repeated knot makes a jump.

    >>> crps_cdf([5], [0, 10, 20], [[0, 0.8, 1]]).round(4)
    array([1.2667])
    """
    cases = Cases({"y": y, "knots": knots, "cdf": cdf}, ("knots", "cdf"), ("knots",))
    counts = cases.arrays["knots"].shape[-1], cases.arrays["cdf"].shape[-1]
    if counts[0] != counts[1]:
        raise InputError(
            f"There are {counts[0]} knots, but {counts[1]} values of the CDF on the last axis. "
            "Give one value for each knot."
        )
    faults = (
        INFINITE,
        "The knots must be in increasing order.",
        "The CDF must rise from 0 at the first knot to 1 at the last. Add knots that close it.",
    )
    return cases.score(Rule(_crps_cdf, faults))


# erf(z) and its slope, at steps so fine that a short series is exact to rounding between them.
# That is several times faster than computing either, and from z = 6 on they are 1 and 0.
_STEP, _FAR = 1 / 512, 6.0
_ERF = np.array([math.erf(z) for z in np.arange(0, _FAR + _STEP, _STEP).tolist()])
_SLOPE = 2 / math.sqrt(math.pi) * np.exp(-np.square(np.arange(len(_ERF)) * _STEP))


@formula
def _crps_normal(y: Value, mean: Value, sigma: Value) -> Verdict:
    error, unit = abs(y - mean), math.sqrt(2) * sigma
    z = np.fmin(np.divide(error, abs(unit)), _FAR)
    nearest = np.int64(z / _STEP + 0.5)
    at, erf, slope = nearest * _STEP, _ERF[nearest], _SLOPE[nearest]
    step = z - at
    # The mean of |X − y| is error + unit · excess, where excess = z(erf(z) − 1) + exp(−z²)/√π.
    bend = 0.5 + step * (step * (at * at - 0.5) * (1 / 6) - at * (1 / 3))
    excess = z * (erf - 1) + slope * (0.5 + step * step * bend)
    score = error + unit * excess - sigma * (1 / math.sqrt(math.pi))
    return score, (infinite(y) | infinite(mean) | infinite(sigma), sigma < 0)


def crps_normal(y: ArrayLike, mean: ArrayLike, sigma: ArrayLike) -> Floats:
    """The CRPS of a normal distribution: σ[z(2Φ(z) − 1) + 2φ(z) − 1/√π], with z = (y − mean)/σ.

    With σ = 0 it is the absolute error.

    >>> crps_normal([1.5], [1], [2]).round(4)
    array([0.517])
    """
    faults = INFINITE, "sigma, the standard deviation, must not be negative."
    return Cases({"y": y, "mean": mean, "sigma": sigma}).score(Rule(_crps_normal, faults))
