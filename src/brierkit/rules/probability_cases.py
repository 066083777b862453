"""Probability forecasts lined up with their outcomes, to be scored one by one or as a mean."""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from brierkit.arrays import Flags, Floats, weighted
from brierkit.errors import InputError, UsageError, quote
from brierkit.rules import labels
from brierkit.rules.inputs import Array, as_array, as_numbers, column_names, is_masked, with_masks
from brierkit.rules.probability import log_loss, rounding_slack
from brierkit.rules.runner import BlockIndex, BoundKernel, Cases, Kernel, ScoreAndFlags

YES_NO_MESSAGES = (
    "A yes/no outcome must be 0 or 1, and the outcomes come before the forecasts. "
    "For another coding, name the label that means yes, as in yes=1.",
    "A probability must be from 0 to 1. Divide percentages by 100, and pass logits through "
    "scipy.special.expit.",
)
OPTION_MESSAGES = (
    "An outcome must be the position of its column, counted from 0. "
    "For other labels, list them in order, as in options=[1, 2, 3].",
    "The options' probabilities must be finite, not negative and not all 0. Pass logits through "
    "scipy.special.softmax(p, axis=-1).",
    "The options' probabilities must sum to 1. Pass normalize=True to rescale them, or if "
    "they are logits, pass them through scipy.special.softmax(p, axis=-1).",
)
_MISSING = (
    "A value is missing. Drop such cases. "
    "A mean score can also leave them out, if you mask them with np.ma.masked_invalid."
)
_BAD_WEIGHT = "A weight must be finite and not negative."


class ProbabilityFormulas(NamedTuple):
    """A rule's formulas: `yes_no(y, p)` and `options(y, p, slack)`.

    Their flags go with `YES_NO_MESSAGES` and `OPTION_MESSAGES`. If `logarithmic`, they stop at the
    probability of what happened, since NumPy takes logarithms faster than a compiled loop.
    """

    yes_no: Callable[..., ScoreAndFlags] | None
    options: Callable[..., ScoreAndFlags]
    logarithmic: bool = False
    loops: bool = False  # as in `Kernel`


class _BlockSums(NamedTuple):
    """A block's sum of weighted scores and its sum of weights, both in multiples of `unit`."""

    score: float
    weight: float
    unit: float = 1.0


class ProbabilityCases(Cases):
    """Yes/no forecasts, shaped like `y`, or rows of options, which have one more axis.

    Outcomes become 0 and 1, or the positions of their options. `others` may hold `weights`, a
    `threshold` and a second forecast, the `reference`.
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
        self.given = {
            name: with_masks(values) for name, values in ({"y": y, "p": p} | others).items()
        }
        arrays = {name: as_array(values, name) for name, values in self.given.items()}
        _check_not_swapped(arrays["y"], arrays["p"])
        for name in arrays:
            if name != "y":
                arrays[name] = as_numbers(arrays[name], name)
        self.has_options = options is not None or arrays["p"].ndim == arrays["y"].ndim + 1
        rows = []
        if self.has_options:
            rows = [name for name in ("p", "reference") if name in arrays]
            _check_option_columns(arrays)
            if yes is not None:
                raise UsageError("yes= is for yes/no forecasts. Name p's columns with options=.")
            names = column_names(p) if options is None else labels.option_list(options)
            _check_options_have_columns(arrays, names)
            for name in rows:
                arrays[name] = labels.order_columns(arrays[name], self.given[name], names, name)
            arrays["y"] = labels.encode_options(arrays["y"], names, named=options is not None)
        elif normalize:
            raise UsageError("normalize= is for forecasts with a column for each option.")
        else:
            arrays["y"] = labels.encode_yes_no(arrays["y"], yes)
        super().__init__(self.given, rows, ("reference",), arrays)
        self.slack = math.inf if normalize else rounding_slack(self.width)

    def scores(self, formulas: ProbabilityFormulas, floor: float | None = None) -> Floats:
        """Compute one score per case."""
        bound = self._bind(formulas, "p", floor)
        return self.collect(bound.write, bound.block_size)

    def mean(
        self, formulas: ProbabilityFormulas, forecast: str = "p", floor: float | None = None
    ) -> float:
        """Compute the weighted mean score of `p` or of the `reference`, a block at a time."""
        bound = self._bind(formulas, forecast, floor)
        if not self.count:
            raise InputError("There are no cases to score: y is empty.")
        is_weighted = self.masked or "weights" in self.arrays
        sum_block = self._weighted_sums if is_weighted else self._unweighted_sums
        blocks = self.map(lambda block: sum_block(bound, block), bound.block_size)
        largest = max(sums.unit for sums in blocks)
        if not largest:
            raise InputError("There are no cases to score: every one is masked or has weight 0.")
        if any(sums.score == math.inf for sums in blocks):
            return math.inf
        score = math.fsum(sums.unit / largest * sums.score for sums in blocks)
        return score / math.fsum(sums.unit / largest * sums.weight for sums in blocks)

    def counted(self) -> tuple[Array, Array, Floats | None]:
        """Return the outcomes, forecasts and weights of the cases with weight, along one axis."""
        row = (self.width,) if self.has_options else ()
        y = self.arrays["y"].reshape(-1)
        p = np.broadcast_to(self.arrays["p"], self.shape + row).reshape(-1, *row)
        if not self.masked and "weights" not in self.arrays:
            return y, p, None
        weights = self._weights(())
        if weights.all():
            return y, p, weights
        counts = weights > 0
        return y[counts], p[counts], weights[counts]

    def frequencies(self) -> Floats:
        """Compute each outcome's weighted share of the cases, which must have been checked."""
        y, _, weights = self.counted()
        if weights is not None:
            weights = weights / weights.max()
        counts = np.bincount(y.astype(np.intp, copy=False), weights, max(self.width, 2))
        shares: Floats = counts / counts.sum()
        return shares

    def _bind(
        self, formulas: ProbabilityFormulas, forecast: str, floor: float | None
    ) -> BoundKernel:
        """Choose the formula that suits these cases, and bind it to the named forecast."""
        check_floor(floor)

        def take_logs(hit: Floats) -> None:
            log_loss(hit, floor or 0.0, out=hit)

        finish = take_logs if formulas.logarithmic else None
        if self.has_options:
            kernel = Kernel(formulas.options, OPTION_MESSAGES, finish, formulas.loops)
            return BoundKernel(self, kernel, ("y", forecast), (self.slack,))
        if formulas.yes_no is None:
            raise InputError(
                f"y and p both have shape {self.shape}, but this rule needs a row of options for "
                "each outcome."
            )
        kernel = Kernel(formulas.yes_no, YES_NO_MESSAGES, finish)
        return BoundKernel(self, kernel, ("y", forecast), ())

    def _unweighted_sums(self, bound: BoundKernel, block: BlockIndex) -> _BlockSums:
        """Sum a block's scores, or raise at a missing value."""
        count = self.arrays["y"][block].size
        if bound.kernel.finish:
            total = np.einsum("i->", self._block_scores(bound, block))
        else:
            total = bound.total(block)
        if math.isnan(total):
            self.refuse(block, np.isnan(self._block_scores(bound, block)), _MISSING)
        return _BlockSums(total, count)

    def _weighted_sums(self, bound: BoundKernel, block: BlockIndex) -> _BlockSums:
        """Sum a block's weighted scores and its weights, or raise at a bad value or weight."""
        scores = self._block_scores(bound, block)
        if self._omitted is not None:
            scores[self._omitted[block].ravel()] = 0.0
        weights = self._weights(block)
        total, weight = _dot(scores, weights), np.einsum("i->", weights)
        if total < 1e100 and 1e-100 < weight < 1e100 and weights.min() >= 0:
            return _BlockSums(total, weight)

        # Something is missing, negative, infinite, or of a size that could overflow or underflow.
        self.refuse(block, np.isnan(scores), _MISSING)
        self.refuse(block, ~((weights >= 0) & (weights < math.inf)), _BAD_WEIGHT)
        unit = weights.max()
        if not unit:
            return _BlockSums(0.0, 0.0, 0.0)
        shares = weights / unit
        if np.isinf(scores[weights > 0]).any():
            return _BlockSums(math.inf, shares.sum(), unit)
        return _BlockSums(weighted(scores, shares).sum(), shares.sum(), unit)

    def _block_scores(self, bound: BoundKernel, block: BlockIndex) -> Floats:
        scores = np.empty(self.arrays["y"][block].size)
        bound.write(block, scores)
        return scores

    def _weights(self, block: BlockIndex) -> Floats:
        """Return a block's weights: those given or else 1, and 0 for masked cases."""
        weights = self.take("weights", block) if "weights" in self.arrays else 1.0
        if self._omitted is not None:
            return np.where(self._omitted[block].ravel(), 0.0, weights)
        if isinstance(weights, float):
            return np.full(self.arrays["y"][block].size, weights)
        return np.asarray(weights)

    @functools.cached_property
    def _omitted(self) -> Flags | None:
        """The cases that any input's mask leaves out, or None if there are no masks."""
        if not self.masked:
            return None
        omitted = np.zeros(self.shape, dtype=np.bool_)
        for name, values in self.given.items():
            if is_masked(values):
                mask = np.ma.getmaskarray(values)
                omitted |= mask.any(axis=-1) if name in self.rows else mask
        return omitted


def _dot(first: Floats, second: Floats) -> float:
    """Compute a dot product in pieces too short for BLAS to start threads, which can stall."""
    piece = 10_000
    whole = len(first) - len(first) % piece
    pieces = np.vecdot(first[:whole].reshape(-1, piece), second[:whole].reshape(-1, piece))
    return float(pieces.sum() + first[whole:].dot(second[whole:]))


def _check_not_swapped(y: Array, p: Array) -> None:
    """Raise if `y` holds probabilities, while `p` has the shape or the words of outcomes."""
    could_be_labels = p.dtype.kind in "OU" and p.shape == y.shape
    if y.dtype.kind != "f" or not p.ndim or not (could_be_labels or p.shape == y.shape[:-1]):
        return
    if could_be_labels and not (p.size and isinstance(p.flat[0], str)):
        return
    if ((y > 0) & (y < 1)).any():
        raise InputError(
            "The arguments look swapped: y holds probabilities. Give the outcomes first, and then "
            "the forecasts, as in (y_true, y_prob)."
        )


def _check_option_columns(arrays: dict[str, Array]) -> None:
    """Raise unless `p` has two or more columns, and any `reference` has as many."""
    y, p = arrays["y"], arrays["p"]
    if not p.ndim or p.shape[-1] < 2:
        raise InputError(
            f"y has shape {y.shape} and p has shape {p.shape}. Give yes/no forecasts the shape of "
            "y, as with p.ravel(), and others a column for each of two or more options."
        )
    if "reference" in arrays and arrays["reference"].shape[-1:] != p.shape[-1:]:
        raise InputError("reference needs one probability for each of p's options.")


def _check_options_have_columns(arrays: dict[str, Array], names: list[Any] | None) -> None:
    """Raise if options are named, but `p` has one probability for each outcome."""
    p = arrays["p"]
    if names and p.shape == arrays["y"].shape and p.shape[-1] != len(names) and p.ndim == 1:
        raise InputError(
            "options= names the columns of p, which has one probability for each outcome. "
            f"Name the label that it is the probability of, as in yes={quote(str(names[-1]))}, "
            "or give p a column for each option."
        )


def check_floor(floor: float | None) -> None:
    """Raise unless the log score's floor is absent, or from 0 to under 0.5."""
    if floor is not None and not 0 <= floor < 0.5:
        raise UsageError(f"floor must be from 0 to under 0.5, such as 0.01. Got {floor}.")
