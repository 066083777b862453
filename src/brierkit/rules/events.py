"""Rules for yes/no questions and for options, one score per case.

A yes/no forecast `p` has the shape of `y`, which holds 0 and 1, booleans, the words yes and no, or
two labels of which `yes` names one. A forecast of options has one more axis, the last. Then `y`
holds positions from 0, or labels: a frame's column names, or those in `options`. Rows must sum to
1 within rounding, or to anything positive with `normalize=True`, and are rescaled.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from brierkit.arrays import Floats
from brierkit.errors import InputError
from brierkit.rules.cases import Cases, Rule, Value, Verdict, formula
from brierkit.rules.chances import Chances
from brierkit.rules.distributions import ONE_MEMBER
from brierkit.rules.inputs import rounded_like
from brierkit.rules.labels import check_order
from brierkit.rules.probability import squared_error
from brierkit.rules.verdicts import YES_NO_FAULTS, yes_no_faults


def brier(
    y: ArrayLike,
    p: ArrayLike,
    *,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Floats:
    """The Brier score: (p − y)² for yes/no, from 0 to 1; its sum over options, from 0 to 2.

    >>> brier([1, 0], [0.7, 0.4]).round(2)
    array([0.09, 0.16])
    """
    chances = Chances(y, p, yes=yes, options=options, normalize=normalize)
    return chances.collect(chances.filler("brier"))


def log(
    y: ArrayLike,
    p: ArrayLike,
    *,
    floor: float | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Floats:
    """The log score: −ln p(outcome). It is infinite at 0, unless `floor` raises that probability.

    >>> log([1, 1], [0.7, 0]).round(4)
    array([0.3567,    inf])
    """
    chances = Chances(y, p, yes=yes, options=options, normalize=normalize)
    return chances.collect(chances.filler("log", floor=floor))


def spherical(
    y: ArrayLike,
    p: ArrayLike,
    *,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Floats:
    """The spherical score as a loss: 1 − p(outcome) / ‖p‖₂.

    >>> spherical([0], [[0.6, 0.1, 0.3]]).round(4)
    array([0.1153])
    """
    chances = Chances(y, p, yes=yes, options=options, normalize=normalize)
    return chances.collect(chances.filler("spherical"))


def rps(
    y: ArrayLike, p: ArrayLike, *, options: Iterable[Any] | None = None, normalize: bool = False
) -> Floats:
    """The ranked probability score of ordered options: Σₖ (Fₖ − 1{y ≤ k})², with F cumulative.

    The order is that of `options`, or else of the columns. The sum is not divided by K − 1.

    >>> rps([2], [[0.15, 0.45, 0.25, 0.15]]).round(3)
    array([0.405])
    """
    chances = Chances(y, p, options=options, normalize=normalize)
    if chances.rows and options is None:
        check_order(y, p)
    return chances.collect(chances.filler("rps"))


@formula
def _elementary(y: Value, p: Value, threshold: Value) -> Verdict:
    # The comparison would hide a missing forecast.
    score = abs(((p > threshold) - y) * (threshold - y)) + 0 * p
    bad_outcome, bad_forecast = yes_no_faults(y, p)
    return score, (bad_outcome, bad_forecast, (threshold < 0) | (threshold > 1))


def elementary(y: ArrayLike, p: ArrayLike, threshold: ArrayLike, *, yes: object = None) -> Floats:
    """The loss of acting when p > θ (Ehm et al. 2016): θ for a false alarm, 1 − θ for a miss.

    A Murphy diagram plots its mean against θ. Twice the area under that is the Brier score.

    >>> elementary([0, 1, 1], [0.6, 0.2, 0.9], 0.35)
    array([0.35, 0.65, 0.  ])
    """
    chances = Chances(y, p, yes=yes, threshold=threshold)
    if chances.rows:
        raise InputError("The elementary score is for yes/no forecasts. Give p the shape of y.")
    chances.arrays["threshold"] = rounded_like(chances.arrays["threshold"], chances.arrays["p"])
    faults = *YES_NO_FAULTS, "The threshold must be from 0 to 1."
    return chances.score(Rule(_elementary, faults))


@formula
def _brier_ensemble(
    y: Value, members: Value, threshold: Value, fair: Value, yes_no: Value
) -> Verdict:
    votes, size, stray = 0, 0, (y != 0) & (y != 1) & (y == y)
    for k in range(len(members)):
        member = members[k]
        votes += member >= threshold
        size += member == member
        stray |= (member != 0) & (member != 1) & (member == member)
    share = np.divide(votes, size)
    score = squared_error(y >= threshold, share)
    if fair:
        score -= share * (1 - share) / (size - 1)
    missing = 0 * np.sign(y) * np.sign(threshold)
    return score + missing, (stray & (yes_no == 1),)


def brier_ensemble(
    y: ArrayLike, members: ArrayLike, *, threshold: ArrayLike | None = None, fair: bool = False
) -> Floats:
    """The Brier score when i of m members, on the last axis, say yes: (i/m − y)².

    `y` and the members are 0 or 1, or else values for which yes means at least `threshold`.
    `fair=True` subtracts i(m − i) / (m²(m − 1)) (Ferro 2014), to compare ensembles of different
    sizes. Missing members are left out, and a case with too few left scores NaN.

    >>> brier_ensemble([1], [[1, 1, 1, 0, 0]], fair=True).round(2)
    array([0.1])
    """
    inputs = {"y": y, "members": members, "threshold": 1 if threshold is None else threshold}
    cases = Cases(inputs, ("members",))
    if fair and cases.width == 1:
        raise InputError(ONE_MEMBER)
    cuts = (rounded_like(cases.arrays["threshold"], cases.arrays[n]) for n in ("y", "members"))
    cases.arrays["threshold"] = np.minimum(*cuts)
    fault = "y and the members must be 0 or 1. For other values, say what yes is with threshold=."
    return cases.score(Rule(_brier_ensemble, (fault,)), fair, threshold is None)
