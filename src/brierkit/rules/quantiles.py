"""Rules for quantiles and intervals. All are made of the pinball loss."""

from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from brierkit.arrays import Floats
from brierkit.errors import InputError
from brierkit.rules.inputs import as_numbers, column_names
from brierkit.rules.runner import Cases, Kernel, Operand, ScoreAndFlags, formula, summing_formula

# Levels this close are the same level: 7 * 0.05 is not 0.35, and less so in 32 bits.
LEVEL_TOLERANCE = 1e-7

INFINITE = "Values must be finite. Write a missing one as NaN."
_LEVEL = "A quantile's level must be from 0 to 1, such as 0.9."
_ALLOW = "Sort them, or pass allow_crossing=True to score them as they are."


class WisParts(NamedTuple):
    """The weighted interval score, and the three parts that add up to it."""

    score: Floats
    dispersion: Floats
    underprediction: Floats
    overprediction: Floats


@formula
def infinite(value: Operand) -> Operand:
    """Flag plus or minus infinity."""
    return abs(value) == np.inf


@formula
def _twice_pinball(y: Operand, predicted: Operand, tilt: Operand) -> Operand:
    """Compute twice the pinball loss at level τ, given `tilt` = 1 − 2τ.

    With e = predicted − y, 2(1{e > 0} − τ)e is |e| + (1 − 2τ)e, which needs no comparison.
    """
    error = predicted - y
    return abs(error) + tilt * error


@formula
def _quantile(y: Operand, predicted: Operand, level: Operand) -> ScoreAndFlags:
    bad_level = (level < 0) | (level > 1) | (level != level)
    score = 0.5 * _twice_pinball(y, predicted, 1 - 2 * level)
    return score, (infinite(y) | infinite(predicted), bad_level)


def quantile(y: ArrayLike, predicted: ArrayLike, level: ArrayLike) -> Floats:
    """Compute the pinball loss of each predicted quantile.

    For a quantile q at level τ it is (1{y < q} − τ)(q − y). It is not doubled.

    Parameters
    ----------
    y
        The observed values.
    predicted
        The predicted quantiles, in the shape of `y`.
    level
        τ, from 0 to 1: one number, or one for each case.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.quantile([13, 8], [10, 10], 0.9).round(2)
    array([2.7, 0.2])
    """
    cases = Cases({"y": y, "predicted": predicted, "level": level})
    return cases.score(Kernel(_quantile, (INFINITE, _LEVEL)))


@formula
def _interval(
    y: Operand, lower: Operand, upper: Operand, level: Operand, allow_crossing: Operand
) -> ScoreAndFlags:
    """Compute 2/α times the pinball losses of the bounds, whose levels are α/2 and 1 − α/2."""
    score = (_twice_pinball(y, lower, level) + _twice_pinball(y, upper, -level)) / (1 - level)
    return score, (
        infinite(y) | infinite(lower) | infinite(upper),
        (level < 0) | (level >= 1) | (level != level),
        (lower > upper) & (allow_crossing == 0),
    )


def interval(
    y: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    level: ArrayLike,
    allow_crossing: bool = False,
) -> Floats:
    """Compute the interval score of each central prediction interval.

    For bounds l and u it is (u − l) + (2/α)[max(l − y, 0) + max(y − u, 0)], where α = 1 − level.

    Parameters
    ----------
    y
        The observed values.
    lower, upper
        The bounds, in the shape of `y`.
    level
        The interval's coverage: 0.8 for the 10% and 90% quantiles.
    allow_crossing
        Score crossed values by the formula, instead of raising an error.

    Returns
    -------
    numpy.ndarray
        One score per case, in the shape of `y`.

    Examples
    --------
    >>> bk.rules.interval([13, 5], [4, 4], [10, 10], level=0.8).round(2)
    array([36.,  6.])
    """
    cases = Cases({"y": y, "lower": lower, "upper": upper, "level": level})
    messages = (
        INFINITE,
        "level is the interval's coverage, from 0 to under 1: 0.8 for an 80% interval.",
        f"The bounds cross: lower is above upper. {_ALLOW}",
    )
    return cases.score(Kernel(_interval, messages), allow_crossing)


@summing_formula
def _wis(y: Operand, quantiles: Operand, tilts: Operand, allow_crossing: Operand) -> ScoreAndFlags:
    """Compute twice the mean pinball loss, and flag infinite and crossed quantiles."""
    last = len(quantiles) - 1
    total, crossing = _twice_pinball(y, quantiles[0], tilts[0]), False
    for k in range(1, last + 1):
        total += _twice_pinball(y, quantiles[k], tilts[k])
        crossing |= quantiles[k] < quantiles[k - 1]
    # Quantiles in order can be infinite only at their ends.
    unbounded = infinite(y) | infinite(quantiles[0]) | infinite(quantiles[last])
    if allow_crossing:
        for k in range(1, last):
            unbounded |= infinite(quantiles[k])
    return total / len(quantiles), (unbounded, crossing & (allow_crossing == 0))


@formula
def _wis_part(
    y: Operand, quantiles: Operand, width: Operand, miss: Operand, side: Operand
) -> ScoreAndFlags:
    """Compute one part of the WIS from each quantile's error, e = quantile − y.

    Each quantile adds e times its `width`, and |e| times its `miss` if e has the sign of `side`.
    """
    total = 0.0
    for k in range(len(quantiles)):
        error = quantiles[k] - y
        total += width[k] * error + miss[k] * np.maximum(side * error, 0.0)
    return 2 * total / len(quantiles), (False,)  # the inputs are already checked


@overload
def wis(
    y: ArrayLike,
    quantiles: ArrayLike,
    levels: ArrayLike,
    *,
    parts: Literal[False] = False,
    allow_crossing: bool = False,
) -> Floats: ...
@overload
def wis(
    y: ArrayLike,
    quantiles: ArrayLike,
    levels: ArrayLike,
    *,
    parts: Literal[True],
    allow_crossing: bool = False,
) -> WisParts: ...
def wis(
    y: ArrayLike,
    quantiles: ArrayLike,
    levels: ArrayLike,
    *,
    parts: bool = False,
    allow_crossing: bool = False,
) -> Floats | WisParts:
    """Compute the weighted interval score of each set of quantiles (Bracher et al. 2021).

    For K quantiles qₖ at levels τₖ it is (2/K) Σₖ (1{y < qₖ} − τₖ)(qₖ − y): twice the mean
    pinball loss.

    Parameters
    ----------
    y
        The observed values.
    quantiles
        The predicted quantiles, on an extra last axis.
    levels
        The level of each quantile, in increasing order, the same for every case.
    parts
        Also return the three parts of the score. The levels must then pair up about 0.5.
    allow_crossing
        Score crossed values by the formula, instead of raising an error.

    Returns
    -------
    numpy.ndarray or WisParts
        One score per case, in the shape of `y`. With `parts=True`, a named tuple of `score`,
        `dispersion`, `underprediction` and `overprediction`.

    Examples
    --------
    >>> bk.rules.wis([13], [[4, 6, 7, 8, 10]], [0.1, 0.25, 0.5, 0.75, 0.9]).round(2)
    array([4.84])
    """
    levels = _checked_levels(levels, column_names(quantiles))
    cases = Cases({"y": y, "quantiles": quantiles}, ("quantiles",))
    if (count := cases.width) != len(levels):
        raise InputError(
            f"There are {len(levels)} levels, but {count} quantiles on the last axis. "
            "Give one level for each quantile."
        )
    messages = INFINITE, f"The quantiles cross: they fall as the level rises. {_ALLOW}"
    score = cases.score(Kernel(_wis, messages), 1 - 2 * levels, allow_crossing)
    if not parts:
        return score
    if not levels_pair_up(levels):
        raise InputError(
            "The parts need levels that pair up about 0.5, such as 0.1 with 0.9. "
            f"Got {levels.tolist()}. Leave out the unpaired ones."
        )
    part = Kernel(_wis_part, ("",))
    half = np.sign(np.arange(count) - (count - 1) / 2)  # −1 below the median, 0 at it, 1 above
    zeros = np.zeros(count)
    return WisParts(
        score,
        dispersion=cases.score(part, half * np.minimum(levels, levels[::-1]), zeros, 0),
        underprediction=cases.score(part, zeros, (1 + half) / 2, -1),
        overprediction=cases.score(part, zeros, (1 - half) / 2, 1),
    )


def levels_pair_up(levels: Floats) -> bool:
    """Return whether increasing levels lie symmetrically about 0.5, as 0.1 and 0.9 do."""
    return bool((abs(levels + levels[::-1] - 1) <= LEVEL_TOLERANCE).all())


def _checked_levels(given: ArrayLike, columns: list[object] | None) -> Floats:
    """Return the levels, or raise unless they increase and match any that name the `columns`."""
    levels = as_numbers(given, "levels").astype(np.float64)
    if levels.ndim != 1 or not ((levels >= 0) & (levels <= 1)).all():
        raise InputError("levels must be one list of numbers from 0 to 1, such as [0.1, 0.5, 0.9].")
    if (np.diff(levels) <= LEVEL_TOLERANCE).any():
        raise InputError(
            f"levels must increase, with no repeats. Got {levels.tolist()}. "
            "Sort them, and the quantiles with them."
        )
    try:
        named = np.array(columns or [], dtype=np.float64)
    except (TypeError, ValueError):
        return levels
    are_levels = named.shape == levels.shape and ((named > 0) & (named < 1)).any()
    if are_levels and not np.allclose(named, levels):
        raise InputError(
            f"The quantiles' columns are named {named.tolist()}, but levels is {levels.tolist()}. "
            "Put the columns in the order of the levels."
        )
    return levels
