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
    ones, ranks = np.ones(cases.width), np.arange(cases.width, dtype=np.float64)

    def score(errors: Floats, size: Value) -> Floats:
        # Sorted, the double sum is 2 Σ (2i − m + 1) xᵢ, counting i from 0.
        spread = 2 * (errors @ ranks) - (size - 1) * (errors @ ones)
        distance = np.abs(errors, out=errors) @ ones
        scores: Floats = (distance - spread / (size - fair)) / size
        return scores

    def fill(block: Block, scores: Floats) -> None:
        observed, ensemble = cases.take("y", block), cases.take("members", block)
        errors = ensemble - observed[:, None]
        errors.sort()
        size: Value = cases.width
        if not (np.isfinite(errors[:, 0]).all() and np.isfinite(errors[:, -1]).all()):
            cases.refuse(block, infinite(observed) | infinite(ensemble).any(axis=1), INFINITE)
            missing = np.isnan(errors)
            size = size - missing.sum(axis=1)
            errors[missing] = 0.0
        np.maximum(score(errors, size), 0.0, out=scores)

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

    Knots and values lie on the last axis, and one row of either may serve every case. The CDF
    must run from 0 to 1. A repeated knot makes a jump.

    >>> crps_cdf([5], [0, 10, 20], [[0, 0.8, 1]]).round(4)
    array([1.2667])
    """
    cases = Cases({"y": y, "knots": knots, "cdf": cdf}, ("knots", "cdf"))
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


def crps_normal(y: ArrayLike, mean: ArrayLike, sigma: ArrayLike) -> Floats:
    """The CRPS of a normal distribution: σ[z(2Φ(z) − 1) + 2φ(z) − 1/√π], with z = (y − mean)/σ.

    With σ = 0 it is the absolute error.

    >>> crps_normal([1.5], [1], [2]).round(4)
    array([0.517])
    """
    from scipy.special import erf

    cases = Cases({"y": y, "mean": mean, "sigma": sigma})

    def fill(block: Block, scores: Floats) -> None:
        observed, centre, width = (cases.take(name, block) for name in cases.arrays)
        cases.refuse(block, width < 0, "sigma, the standard deviation, must not be negative.")
        error = np.abs(observed - centre)
        z = error / (math.sqrt(2) * (width + 5e-324))
        density = math.sqrt(2 / math.pi) * np.exp(-z * z)
        np.add(error * erf(z), width * (density - 1 / math.sqrt(math.pi)), out=scores)
        if not np.isfinite(scores).all():
            cases.refuse(block, infinite(observed) | infinite(centre) | infinite(width), INFINITE)

    return cases.collect(fill)
