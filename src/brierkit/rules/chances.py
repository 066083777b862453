"""Probability forecasts lined up with their outcomes: what each rule makes of them, and means."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from brierkit.arrays import Flags, Floats, weighted
from brierkit.errors import InputError, UsageError
from brierkit.rules import labels
from brierkit.rules.cases import Block, Cases, Fill, Rule
from brierkit.rules.inputs import Array, array, column_names, is_masked, loaded, numbers
from brierkit.rules.probability import log_loss, rounding_slack
from brierkit.rules.verdicts import OPTION_FAULTS, OPTIONS, YES_NO, YES_NO_FAULTS

PIECE = 10_000  # BLAS starts threads for a longer dot product, and they can stall
_MISSING = "A value is missing. Drop such cases, or leave them out with np.ma.masked_invalid."
_BAD_WEIGHT = "A weight must be finite and not negative."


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
        self.given = {n: loaded(v) for n, v in ({"y": y, "p": p} | others).items()}
        found = {n: (array if n == "y" else numbers)(v, n) for n, v in self.given.items()}
        rows = []
        if options is not None or found["p"].ndim == found["y"].ndim + 1:
            rows = [name for name in ("p", "reference") if name in found]
            if found["p"].shape[-1:] in ((), (0,), (1,)):
                raise InputError(
                    f"y has shape {found['y'].shape} and p has shape {found['p'].shape}. Give "
                    "yes/no forecasts the shape of y, as with p.ravel(), and others a column for "
                    "each of two or more options."
                )
            if len({found[name].shape[-1:] for name in rows}) > 1:
                raise InputError("reference needs one probability for each of p's options.")
            if yes is not None:
                raise UsageError("yes= is for yes/no forecasts. Name p's columns with options=.")
            names = column_names(p) if options is None else labels.listed(options)
            for name in rows:
                found[name] = labels.in_order(found[name], self.given[name], names, name)
            found["y"] = labels.positions(found["y"], names, named=options is not None)
        elif normalize:
            raise UsageError("normalize= is for forecasts with a column for each option.")
        else:
            found["y"] = labels.yes_or_no(found["y"], yes)
        super().__init__(self.given, rows, ("reference",), found)
        self.slack = math.inf if normalize else rounding_slack(self.width)

    def filler(self, rule: str, forecast: str = "p", floor: float | None = None) -> Fill:
        """A function that checks a block and writes its scores under the named rule."""
        check_floor(floor)
        finish = (lambda hit: log_loss(hit, floor or 0.0, hit)) if rule == "log" else None
        if self.rows:
            return self.scorer(
                Rule(OPTIONS[rule], OPTION_FAULTS, finish), "y", forecast, self.slack
            )
        if rule not in YES_NO:
            raise InputError(
                f"y and p both have shape {self.shape}, but this rule needs a row of options for "
                "each outcome."
            )
        return self.scorer(Rule(YES_NO[rule], YES_NO_FAULTS, finish), "y", forecast)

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
            weights = self.take("weights", block)
        if "weights" in self.shared:
            weights = np.full(self.arrays["y"][block].size, weights)
        if self.omitted is not None:
            weights = np.where(self.omitted[block].ravel(), 0.0, 1 if weights is None else weights)
        return weights

    def mean(self, rule: str, forecast: str = "p", floor: float | None = None) -> float:
        """The weighted mean score, in constant memory."""
        fill = self.filler(rule, forecast, floor)
        plain = rule != "log" and not self.masked and "weights" not in self.arrays

        def sums(block: Block) -> tuple[float, float, float]:
            count = self.arrays["y"][block].size
            if plain and not math.isnan(total := fill(block, np.empty(0))):
                return 1.0, total, count
            scores = np.empty(count)
            fill(block, scores)
            if self.omitted is not None:
                scores[self.omitted[block].ravel()] = 0.0
            weights = self.weights(block)
            if weights is None:
                total, weight = np.einsum("i->", scores), count
            else:
                total, weight = _dot(scores, weights), np.einsum("i->", weights)
            if (
                total < 1e100
                and 1e-100 < weight < 1e100
                and (weights is None or weights.min() >= 0)
            ):
                return 1.0, total, weight
            self.refuse(block, np.isnan(scores), _MISSING)
            if weights is None:
                return 1.0, total, weight
            self.refuse(block, ~((weights >= 0) & (weights < math.inf)), _BAD_WEIGHT)
            if not (unit := weights.max()):
                return 0.0, 0.0, 0.0
            # In units of the largest weight, so that no sum overflows.
            shares = weights / unit
            endless = np.isinf(scores[weights > 0]).any()
            return unit, math.inf if endless else weighted(scores, shares).sum(), shares.sum()

        if not math.prod(self.shape):
            raise InputError("There are no cases to score: y is empty.")
        parts = [part for part in self.map(sums) if part[0]]
        if not parts:
            raise InputError("There are no cases to score: every one is masked or has weight 0.")
        if any(total == math.inf for _, total, _ in parts):
            return math.inf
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


def _dot(first: Floats, second: Floats) -> float:
    whole = len(first) - len(first) % PIECE
    pieces = np.vecdot(first[:whole].reshape(-1, PIECE), second[:whole].reshape(-1, PIECE))
    return float(pieces.sum() + first[whole:].dot(second[whole:]))


def check_floor(floor: float | None) -> None:
    if floor is not None and not 0 <= floor < 0.5:
        raise UsageError(f"floor must be from 0 to under 0.5, such as 0.01. Got {floor}.")
