"""Rules for quantiles and intervals. All are made of the pinball loss."""

import functools
from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from brierkit.arrays import Floats
from brierkit.errors import InputError
from brierkit.rules.cases import Cases, Rule, Value, Verdict, formula, summing_formula
from brierkit.rules.inputs import column_names, numbers
from brierkit.rules.registry import LEVEL_TOLERANCE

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
def infinite(value: Value) -> Value:
    return abs(value) == np.inf


@formula
def _twice_pinball(y: Value, predicted: Value, tilt: Value) -> Value:
    """`tilt` is 1 − 2τ at level τ."""
    error = predicted - y
    return abs(error) + tilt * error


@formula
def _quantile(y: Value, predicted: Value, level: Value) -> Verdict:
    faults = infinite(y) | infinite(predicted), (level < 0) | (level > 1) | (level != level)
    return 0.5 * _twice_pinball(y, predicted, 1 - 2 * level), faults


def quantile(y: ArrayLike, predicted: ArrayLike, level: ArrayLike) -> Floats:
    """The pinball loss of a quantile q at level τ: (1{y < q} − τ)(q − y).

    >>> quantile([13, 8], [10, 10], 0.9).round(2)
    array([2.7, 0.2])
    """
    cases = Cases({"y": y, "predicted": predicted, "level": level})
    return cases.score(Rule(_quantile, (INFINITE, _LEVEL)))


@formula
def _interval(y: Value, lower: Value, upper: Value, level: Value, allow_crossing: Value) -> Verdict:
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
    """The interval score: (u − l) + (2/α)[(l − y)₊ + (y − u)₊], where α = 1 − level.

    `level` is the coverage of the central interval: 0.8 for the 10% and 90% quantiles.

    >>> interval([13, 5], [4, 4], [10, 10], level=0.8).round(2)
    array([36.,  6.])
    """
    cases = Cases({"y": y, "lower": lower, "upper": upper, "level": level})
    faults = (
        INFINITE,
        "level is the interval's coverage, from 0 to under 1: 0.8 for an 80% interval.",
        f"The bounds cross: lower is above upper. {_ALLOW}",
    )
    return cases.score(Rule(_interval, faults), allow_crossing)


@summing_formula
def _wis(y: Value, quantiles: Value, tilts: Value, allow_crossing: Value) -> Verdict:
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
def _wis_part(y: Value, quantiles: Value, width: Value, miss: Value, side: Value) -> Verdict:
    """Each quantile adds its distance from y times `width`, and times `miss` if on that side."""
    total = 0.0
    for k in range(len(quantiles)):
        error = quantiles[k] - y
        total += width[k] * error + miss[k] * np.maximum(side * error, 0.0)
    return 2 * total / len(quantiles), (False,)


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
    """The weighted interval score (Bracher et al. 2021): twice the mean pinball loss.

    The quantiles lie on the last axis, at the increasing `levels`. `parts=True` also gives the
    dispersion, underprediction and overprediction, and needs levels that pair up about 0.5.

    >>> wis([13], [[4, 6, 7, 8, 10]], [0.1, 0.25, 0.5, 0.75, 0.9]).round(2)
    array([4.84])
    """
    levels = _levels(levels, column_names(quantiles))
    cases = Cases({"y": y, "quantiles": quantiles}, ("quantiles",))
    if (count := cases.width) != len(levels):
        raise InputError(
            f"There are {len(levels)} levels, but {count} quantiles on the last axis. "
            "Give one level for each quantile."
        )
    faults = INFINITE, f"The quantiles cross: they fall as the level rises. {_ALLOW}"
    score = cases.score(Rule(_wis, faults), 1 - 2 * levels, allow_crossing)
    if not parts:
        return score
    if (abs(levels + levels[::-1] - 1) > LEVEL_TOLERANCE).any():
        raise InputError(
            "The parts need levels that pair up about 0.5, such as 0.1 with 0.9. "
            f"Got {levels.tolist()}. Leave out the unpaired ones."
        )
    part = functools.partial(cases.score, Rule(_wis_part, ("",)))
    half, none = np.sign(np.arange(count) - (count - 1) / 2), np.zeros(count)
    return WisParts(
        score,
        part(half * np.minimum(levels, levels[::-1]), none, 0),
        part(none, (1 + half) / 2, -1),
        part(none, (1 - half) / 2, 1),
    )


def _levels(given: ArrayLike, columns: list[object] | None) -> Floats:
    levels = numbers(given, "levels").astype(np.float64)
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
