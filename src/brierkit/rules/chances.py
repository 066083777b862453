"""Probability forecasts lined up with their outcomes: what each rule makes of them, and means."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from brierkit.arrays import Flags, Floats, weighted
from brierkit.errors import InputError, UsageError
from brierkit.rules import labels
from brierkit.rules.cases import Block, Cases, Fill, Rule, Value, Verdict, formula
from brierkit.rules.inputs import Array, array, column_names, is_masked, numbers
from brierkit.rules.probability import brier_loss, log_loss, spherical_loss, squared_error

NOT_YES_OR_NO = (
    "A yes/no outcome must be 0 or 1, and the outcomes come before the forecasts. "
    "For another coding, name the label that means yes, as in yes=1."
)
NOT_A_PROBABILITY = "A probability must be from 0 to 1. Divide percentages by 100."
_YES_NO_FAULTS = NOT_YES_OR_NO, NOT_A_PROBABILITY
_OPTION_FAULTS = (
    "An outcome must be the position of its column, counted from 0. "
    "For other labels, list them in order, as in options=[1, 2, 3].",
    "The options' probabilities must be finite, not negative and not all 0.",
    "The options' probabilities must sum to 1. Pass normalize=True to rescale them.",
)


@formula
def yes_no_faults(y: Value, p: Value) -> tuple[Value, Value]:
    return (y != 0) & (y != 1) & (y == y), (p < 0) | (p > 1)


@formula
def _yes_no_brier(y: Value, p: Value) -> Verdict:
    return squared_error(y, p), yes_no_faults(y, p)


@formula
def _yes_no_log(y: Value, p: Value) -> Verdict:
    return abs(p + (y - 1)), yes_no_faults(y, p)


@formula
def _yes_no_spherical(y: Value, p: Value) -> Verdict:
    hit, faults = _yes_no_log(y, p)
    return spherical_loss(hit, p * p + (1 - p) * (1 - p)), faults


@formula
def _row_sum(y: Value, p: Value, slack: Value) -> Verdict:
    total, negative = 0.0, False
    for k in range(len(p)):
        total += p[k]
        negative |= p[k] < 0
    return total + 0 * y, (
        (y < 0) | (y >= len(p)) | (np.floor(y) < y),
        negative | (total == 0) | (total == np.inf),
        abs(total - 1) > slack,
    )


@formula
def _hit_and_squares(y: Value, p: Value, total: Value) -> tuple[Value, Value]:
    hit, squares = 0.0, 0.0
    for k in range(len(p)):
        share = p[k] / total
        hit += (y == k) * share
        squares += share * share
    return hit, squares


@formula
def _options_brier(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    return brier_loss(*_hit_and_squares(y, p, total)), faults


@formula
def _options_log(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    return _hit_and_squares(y, p, total)[0], faults


@formula
def _options_spherical(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    return spherical_loss(*_hit_and_squares(y, p, total)), faults


@formula
def _options_rps(y: Value, p: Value, slack: Value) -> Verdict:
    total, faults = _row_sum(y, p, slack)
    cumulative, score = 0.0, 0.0
    for k in range(len(p) - 1):
        cumulative += p[k]
        score += squared_error(y <= k, cumulative / total)
    return score, faults


_YES_NO = {"brier": _yes_no_brier, "log": _yes_no_log, "spherical": _yes_no_spherical}
_OPTIONS = {
    "brier": _options_brier,
    "log": _options_log,
    "spherical": _options_spherical,
    "rps": _options_rps,
}


class Chances(Cases):
    """Yes/no forecasts, shaped like `y`, or rows of options, which have one more axis.

    `others` may hold `weights`, a `threshold` and a second forecast, the `reference`.
    """

    def __init__(
        self,
        y: Any,
        p: Any,
        *,
        yes: object = None,
        options: Iterable[Any] | None = None,
        normalize: bool = False,
        **others: Any,
    ) -> None:
        self.given = {"y": y, "p": p} | {n: v for n, v in others.items() if v is not None}
        found = {n: (array if n == "y" else numbers)(v, n) for n, v in self.given.items()}
        rows = []
        if options is not None or found["p"].ndim == found["y"].ndim + 1:
            rows = [name for name in ("p", "reference") if name in found]
            if any(found[name].shape[-1:] in ((), (0,), (1,)) for name in rows):
                raise InputError(
                    f"y has shape {found['y'].shape} and {rows[-1]} has shape "
                    f"{found[rows[-1]].shape}. Give yes/no forecasts the shape of y, as with "
                    "p.ravel(), and others a column for each of two or more options."
                )
            if yes is not None:
                raise UsageError("yes= is for yes/no forecasts. Name p's columns with options=.")
            names = column_names(p) if options is None else list(options)
            for name in rows:
                found[name] = labels.in_order(found[name], self.given[name], names, name)
            if len({found[name].shape[-1] for name in rows}) > 1:
                raise InputError("reference needs one probability for each of p's options.")
            found["y"] = labels.positions(found["y"], names, named=options is not None)
        elif normalize:
            raise UsageError("normalize= is for forecasts with a column for each option.")
        else:
            found["y"] = labels.yes_or_no(found["y"], yes)
        super().__init__(self.given, rows, found)
        self.slack = math.inf if normalize else rounding_slack(self.width)

    def filler(self, rule: str, forecast: str = "p", floor: float | None = None) -> Fill:
        """A function that checks a block and writes its scores under the named rule."""
        check_floor(floor)
        finish = (lambda hit: log_loss(hit, floor or 0.0, hit)) if rule == "log" else None
        if self.rows:
            return self.scorer(
                Rule(_OPTIONS[rule], _OPTION_FAULTS, finish), "y", forecast, self.slack
            )
        if rule not in _YES_NO:
            raise InputError(
                f"y and p both have shape {self.shape}, but this rule needs a row of options for "
                "each outcome. To use one row for every case, name its options with options=."
            )
        return self.scorer(Rule(_YES_NO[rule], _YES_NO_FAULTS, finish), "y", forecast)

    @functools.cached_property
    def omitted(self) -> Flags | None:
        """The cases that any input's mask leaves out."""
        if not self.masked:
            return None
        omitted = np.zeros(self.shape, dtype=np.bool_)
        for name, values in self.given.items():
            if is_masked(values):
                mask = np.ma.getmaskarray(values)
                omitted |= mask.any(axis=-1) if name in self.rows else mask
        return omitted

    def weights(self, block: Block) -> Floats | None:
        """A block's weights, which are 0 for masked cases, or None if all are equal."""
        weights: Floats | None = None
        if "weights" in self.arrays:
            weights = np.broadcast_to(self.take("weights", block), self.arrays["y"][block].size)
        if self.omitted is not None:
            weights = np.where(self.omitted[block].ravel(), 0.0, 1 if weights is None else weights)
        return weights

    def mean(self, fill: Fill) -> float:
        """The weighted mean of the scores that `fill` writes, in constant memory."""

        def sums(block: Block) -> tuple[float, float, float]:
            scores = np.empty(self.arrays["y"][block].size)
            fill(block, scores)
            if self.omitted is not None:
                scores[self.omitted[block].ravel()] = 0.0
            if math.isnan(total := scores.sum()):
                self.refuse(block, np.isnan(scores), _MISSING)
            if (weights := self.weights(block)) is None:
                return 1.0, total, len(scores)
            if not (weights.min() >= 0 and (unit := weights.max()) < math.inf):
                self.refuse(block, ~((weights >= 0) & (weights < math.inf)), _BAD_WEIGHT)
            if not unit:
                return 0.0, 0.0, 0.0
            # In units of the largest weight, so that no sum overflows.
            weights = weights / unit
            if total < math.inf:
                return unit, np.einsum("i,i", scores, weights), weights.sum()
            return unit, weighted(scores, weights).sum(), weights.sum()

        if not math.prod(self.shape):
            raise InputError("There are no cases to score: y is empty.")
        parts = [part for part in self.map(sums) if part[0]]
        if not parts:
            raise InputError("There are no cases to score: every one is masked or has weight 0.")
        largest = max(unit for unit, _, _ in parts)
        top = math.fsum(unit / largest * total for unit, total, _ in parts)
        return top / math.fsum(unit / largest * weight for unit, _, weight in parts)

    def counted(self) -> tuple[Array, Array, Floats | None]:
        """The outcomes, forecasts and weights of the cases that count, along one axis."""
        row = (self.width,) if self.rows else ()
        y = self.arrays["y"].reshape(-1)
        p = np.broadcast_to(self.arrays["p"], self.shape + row).reshape(-1, *row)
        if (weights := self.weights(())) is None or weights.all():
            return y, p, weights
        counts = weights > 0
        return y[counts], p[counts], weights[counts]

    def frequencies(self) -> Floats:
        """Each outcome's weighted share of the cases, once they have been checked."""
        y, _, weights = self.counted()
        weights = None if weights is None else weights / weights.max()
        counts = np.bincount(y.astype(np.intp, copy=False), weights, max(self.width, 2))
        shares: Floats = counts / counts.sum()
        return shares


def plain_brier(y: Any, p: Any) -> float | None:
    """The mean Brier score of short, flat, valid arrays, for which `Chances` is mostly overhead.

    None for anything else. Read as unsigned integers, the bits of a negative number or a NaN
    exceed those of 1, and `argmax` is NumPy's quickest reduction.
    """
    if not (type(y) is type(p) is np.ndarray and p.ndim == 1 and y.shape == p.shape):
        return None
    if not (0 < len(p) <= _SHORT and p.dtype == np.float64 and y.dtype.kind in "biuf"):
        return None
    bits = p.view(np.uint64)
    if bits.item(bits.argmax()) > _BITS_OF_ONE:
        return None
    happened = y.astype(np.bool_)
    if happened.astype(y.dtype).tobytes() != y.tobytes():
        return None
    scores = squared_error(happened.astype(np.float64), p)
    return float(scores.dot(_ONES[: len(p)])) / len(p)


_SHORT = 8192
_ONES = np.ones(_SHORT)
_BITS_OF_ONE = int(np.float64(1).view(np.uint64))
_MISSING = "A value is missing. Drop such cases, or leave them out with np.ma.masked_invalid."
_BAD_WEIGHT = "A weight must be finite and not negative."


def rounding_slack(options: int) -> float:
    """How far from 1 the probabilities of so many options may sum, through rounding alone."""
    return min(0.005 * options, 0.03) + 1e-9


def check_floor(floor: float | None) -> None:
    if floor is not None and not 0 <= floor < 0.5:
        raise UsageError(f"floor must be from 0 to under 0.5, such as 0.01. Got {floor}.")
