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
from brierkit.rules.distributions import ONE_MEMBER
from brierkit.rules.inputs import rounded_like
from brierkit.rules.labels import check_order
from brierkit.rules.probability import brier_loss, spherical_loss, squared_error
from brierkit.rules.probability_cases import YES_NO_MESSAGES, ProbabilityCases, ProbabilityFormulas
from brierkit.rules.reductions import any_negative, item_at, row_sum, squared_shares
from brierkit.rules.runner import Cases, Kernel, Operand, ScoreAndFlags, formula


@formula
def _not_zero_or_one(value: Operand) -> Operand:
    """Flag a value that is not 0, 1 or NaN."""
    return (value != 0) & (value != 1) & (value == value)


@formula
def _nan_if_missing(value: Operand) -> Operand:
    """Return 0, or NaN for NaN. Adding it restores a missing value that a comparison hid."""
    return 0 * value


@formula
def _yes_no_flags(y: Operand, p: Operand) -> tuple[Operand, Operand]:
    """Flag an invalid outcome and an invalid probability, as `YES_NO_MESSAGES` lists them."""
    return _not_zero_or_one(y), (p < 0) | (p > 1)


@formula
def _checked_row_sum(y: Operand, p: Operand, slack: Operand) -> ScoreAndFlags:
    """Sum a row of probabilities, and flag what `OPTION_MESSAGES` lists."""
    total = row_sum(p)
    bad_outcome = (y < 0) | (y >= len(p)) | (np.floor(y) < y)
    bad_row = any_negative(p) | (total == 0) | (total == np.inf)
    return total + _nan_if_missing(y), (bad_outcome, bad_row, abs(total - 1) > slack)


@formula
def _yes_no_brier(y: Operand, p: Operand) -> ScoreAndFlags:
    return squared_error(y, p), _yes_no_flags(y, p)


@formula
def _options_brier(y: Operand, p: Operand, slack: Operand) -> ScoreAndFlags:
    total, flags = _checked_row_sum(y, p, slack)
    return brier_loss(item_at(p, y) / total, squared_shares(p, total)), flags


@formula
def _yes_no_hit(y: Operand, p: Operand) -> ScoreAndFlags:
    """Return the probability given to what happened: p if y is 1, and 1 − p if it is 0."""
    return abs(p + (y - 1)), _yes_no_flags(y, p)


@formula
def _options_hit(y: Operand, p: Operand, slack: Operand) -> ScoreAndFlags:
    """Return the probability given to the option that happened."""
    total, flags = _checked_row_sum(y, p, slack)
    return item_at(p, y) / total, flags


@formula
def _yes_no_spherical(y: Operand, p: Operand) -> ScoreAndFlags:
    hit, flags = _yes_no_hit(y, p)
    return spherical_loss(hit, p * p + (1 - p) * (1 - p)), flags


@formula
def _options_spherical(y: Operand, p: Operand, slack: Operand) -> ScoreAndFlags:
    total, flags = _checked_row_sum(y, p, slack)
    return spherical_loss(item_at(p, y) / total, squared_shares(p, total)), flags


@formula
def _options_rps(y: Operand, p: Operand, slack: Operand) -> ScoreAndFlags:
    total, flags = _checked_row_sum(y, p, slack)
    cumulative, score = 0.0, 0.0
    for k in range(len(p) - 1):
        cumulative += p[k]
        score += squared_error(y <= k, cumulative / total)
    return score, flags


BRIER = ProbabilityFormulas(_yes_no_brier, _options_brier)
LOG = ProbabilityFormulas(_yes_no_hit, _options_hit, logarithmic=True)
SPHERICAL = ProbabilityFormulas(_yes_no_spherical, _options_spherical)
RPS = ProbabilityFormulas(None, _options_rps, loops=True)


def brier(
    y: ArrayLike,
    p: ArrayLike,
    *,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Floats:
    """Compute the Brier score of each case.

    For yes/no it is (p − y)², from 0 to 1. For options it is Σₖ (pₖ − 1{y = k})², from 0 to 2.

    Parameters
    ----------
    y
        The outcomes: 0 and 1, booleans or labels for yes/no; labels or positions from 0 for
        options.
    p
        The probabilities of yes, in the shape of `y`; or one for each option, on an extra last
        axis.
    yes
        For yes/no outcomes with other labels, the label that means yes.
    options
        The label of each column of `p`, in order. The default is a frame's column names.
    normalize
        Accept rows of options with any positive sum, and rescale them to sum to 1.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.brier([1, 0], [0.7, 0.4]).round(2)
    array([0.09, 0.16])
    """
    cases = ProbabilityCases(y, p, yes=yes, options=options, normalize=normalize)
    return cases.scores(BRIER)


def log(
    y: ArrayLike,
    p: ArrayLike,
    *,
    floor: float | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Floats:
    """Compute the log score of each case.

    It is −ln p(outcome), which is infinite if what happened was given 0.

    Parameters
    ----------
    y, p, yes, options, normalize
        As in `brier`.
    floor
        Raise the probability of what happened to at least this, which must be under 0.5.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.log([1, 1], [0.7, 0]).round(4)
    array([0.3567,    inf])
    """
    cases = ProbabilityCases(y, p, yes=yes, options=options, normalize=normalize)
    return cases.scores(LOG, floor=floor)


def spherical(
    y: ArrayLike,
    p: ArrayLike,
    *,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> Floats:
    """Compute the spherical score of each case, as a loss.

    It is 1 − p(outcome) / √(Σₖ pₖ²), from 0 to 1. Yes/no counts as two options.

    Parameters
    ----------
    y, p, yes, options, normalize
        As in `brier`.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.spherical([0], [[0.6, 0.1, 0.3]]).round(4)
    array([0.1153])
    """
    cases = ProbabilityCases(y, p, yes=yes, options=options, normalize=normalize)
    return cases.scores(SPHERICAL)


def rps(
    y: ArrayLike, p: ArrayLike, *, options: Iterable[Any] | None = None, normalize: bool = False
) -> Floats:
    """Compute the ranked probability score of each case, for options that have an order.

    It is Σₖ (Fₖ − 1{y ≤ k})², where Fₖ = p₀ + … + pₖ. The sum is not divided by the number of
    options less one.

    Parameters
    ----------
    y
        The outcomes, as labels or as positions from 0.
    p
        One probability for each option, on an extra last axis.
    options
        The labels of the options, from lowest to highest. The default is the order of the columns.
    normalize
        Accept rows of options with any positive sum, and rescale them to sum to 1.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.rps([2], [[0.15, 0.45, 0.25, 0.15]]).round(3)
    array([0.405])
    """
    cases = ProbabilityCases(y, p, options=options, normalize=normalize)
    if cases.has_options and options is None:
        check_order(y, p)
    return cases.scores(RPS)


@formula
def _elementary(y: Operand, p: Operand, threshold: Operand) -> ScoreAndFlags:
    acted = p > threshold
    score = abs((acted - y) * (threshold - y)) + _nan_if_missing(p)
    bad_outcome, bad_forecast = _yes_no_flags(y, p)
    return score, (bad_outcome, bad_forecast, (threshold < 0) | (threshold > 1))


def elementary(y: ArrayLike, p: ArrayLike, threshold: ArrayLike, *, yes: object = None) -> Floats:
    """Compute the loss of acting whenever p is above a threshold θ (Ehm et al. 2016).

    It is θ for a false alarm, 1 − θ for a miss, and 0 otherwise. A Murphy diagram plots its mean
    against θ. Twice the area under that curve is the Brier score.

    Parameters
    ----------
    y
        The yes/no outcomes: 0 and 1, booleans or labels.
    p
        The probabilities of yes, in the shape of `y`.
    threshold
        θ, from 0 to 1: one number, or one for each case.
    yes
        For yes/no outcomes with other labels, the label that means yes.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.elementary([0, 1, 1], [0.6, 0.2, 0.9], 0.35)
    array([0.35, 0.65, 0.  ])
    """
    cases = ProbabilityCases(y, p, yes=yes, threshold=threshold)
    if cases.has_options:
        raise InputError("The elementary score is for yes/no forecasts. Give p the shape of y.")
    cases.arrays["threshold"] = rounded_like(cases.arrays["threshold"], cases.arrays["p"])
    messages = *YES_NO_MESSAGES, "The threshold must be from 0 to 1."
    return cases.score(Kernel(_elementary, messages))


@formula
def _brier_ensemble(
    y: Operand, members: Operand, threshold: Operand, fair: Operand, yes_no: Operand
) -> ScoreAndFlags:
    """Score the share of members at or above the threshold. `yes_no` allows only 0 and 1."""
    votes, size, not_binary = 0, 0, _not_zero_or_one(y)
    for k in range(len(members)):
        member = members[k]
        votes += member >= threshold
        size += member == member  # NaN is not counted
        not_binary |= _not_zero_or_one(member)
    share = np.divide(votes, size)
    score = squared_error(y >= threshold, share)
    if fair:
        score -= share * (1 - share) / (size - 1)
    missing = _nan_if_missing(np.sign(y) * np.sign(threshold))  # signs, since infinity is valid
    return score + missing, (not_binary & (yes_no == 1),)


def brier_ensemble(
    y: ArrayLike, members: ArrayLike, *, threshold: ArrayLike | None = None, fair: bool = False
) -> Floats:
    """Compute the Brier score of each ensemble's share of votes for yes.

    When i of m members say yes, it is (i/m − y)². The fair score subtracts
    i(m − i) / (m²(m − 1)) (Ferro 2014).

    Parameters
    ----------
    y
        The outcomes: 0 or 1, or any values if there is a `threshold`.
    members
        The members, on an extra last axis, in the same terms as `y`. Missing ones are left out.
    threshold
        The value from which an outcome or a member counts as yes.
    fair
        Remove the advantage of having more members, to compare ensembles of different sizes.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`. A case with too few members scores NaN.

    Examples
    --------
    >>> bk.rules.brier_ensemble([1], [[1, 1, 1, 0, 0]], fair=True).round(2)
    array([0.1])
    """
    inputs = {"y": y, "members": members, "threshold": 1 if threshold is None else threshold}
    cases = Cases(inputs, ("members",))
    if fair and cases.width == 1:
        raise InputError(ONE_MEMBER)
    arrays = cases.arrays
    arrays["threshold"] = np.minimum(
        rounded_like(arrays["threshold"], arrays["y"]),
        rounded_like(arrays["threshold"], arrays["members"]),
    )
    message = "y and the members must be 0 or 1. For other values, say what yes is with threshold=."
    return cases.score(Kernel(_brier_ensemble, (message,)), fair, threshold is None)
