"""The expected calibration error of arrays."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from brierkit.api.metrics import labelled_cases
from brierkit.arrays import Floats
from brierkit.errors import UsageError, quote
from brierkit.rules.events import BRIER
from brierkit.rules.inputs import Array, widen_probabilities
from brierkit.rules.labels import yes_column
from brierkit.rules.probability_cases import ProbabilityCases
from brierkit.stats.case_calibration_error import (
    equal_count_sum,
    equal_width_sum,
    smooth_error,
)

Strategy = Literal["width", "count", "smooth"]
Kind = Literal["top", "classwise"]

MOST_BINS = 1_000_000
BITS_OF_ONE = np.float64(1).view(np.uint64)


def calibration_error(
    y: ArrayLike,
    p: ArrayLike,
    *,
    bins: int = 15,
    strategy: Strategy = "width",
    kind: Kind | None = None,
    weights: ArrayLike | None = None,
    yes: object = None,
    options: Iterable[Any] | None = None,
    normalize: bool = False,
) -> float:
    """Compute the expected calibration error (ECE).

    It is (1/n) Σ |Σ (y − p)|, where the inner sum is over one bin's cases and the outer is over
    the bins. A calibrated model's ECE is not 0: `calibration` gives what luck alone would make it.

    Parameters
    ----------
    y, p, weights, yes, options, normalize
        As in `brier_score`.
    bins
        The number of bins. The smooth ECE has none.
    strategy
        "width" for bins of equal width, each holding its lower edge. "count" for bins of equal
        weight, which never split equal probabilities. "smooth" for the smooth ECE of Błasiok and
        Nakkiran (2024), which replaces the bins by a Gaussian kernel as wide as the error itself.
    kind
        "top" sets the largest probability of each row against whether its class was right.
        "classwise" is the mean ECE of each class against the rest. The default is "top" for three
        or more classes. Two classes are by default yes/no, and the second column is yes unless
        `yes` names the first.

    Returns
    -------
    float
        From 0 to 1. Lower is better.

    Examples
    --------
    >>> round(bk.calibration_error([0, 1, 1, 1], [0.1, 0.3, 0.7, 0.9], bins=2), 4)
    0.25
    >>> round(bk.calibration_error([0, 2], [[0.8, 0.1, 0.1], [0.1, 0.6, 0.3]]), 4)
    0.4
    """
    _check_arguments(bins, strategy, kind)
    is_plain = weights is None and yes is None and options is None and not normalize
    if is_plain and type(y) is np.ndarray and type(p) is np.ndarray and _are_ready(y, p):
        outcomes, forecasts, case_weights = y, p, None
    else:
        cases, labels = labelled_cases(y, p, weights, yes, options, normalize)
        outcomes, forecasts, case_weights = _checked(cases)
        if len(labels) == 2 and kind is None:
            column = yes_column(labels, yes)
            outcomes, forecasts = outcomes == column, forecasts[:, column]
    total = len(outcomes) if case_weights is None else case_weights.sum()
    errors = []
    for happened, chance in _yes_no_events(outcomes, forecasts, kind):
        if strategy == "width":
            errors.append(equal_width_sum(happened, chance, case_weights, int(bins)) / total)
        elif strategy == "count":
            errors.append(equal_count_sum(happened, chance, case_weights, int(bins)) / total)
        else:
            errors.append(smooth_error(happened, chance, case_weights, total))
    return float(sum(errors) / len(errors))


def _check_arguments(bins: object, strategy: str, kind: str | None) -> None:
    if not isinstance(bins, int | Integral) or not 1 <= int(bins) <= MOST_BINS:
        raise UsageError(f"bins must be a whole number from 1 to {MOST_BINS:,}, not {quote(bins)}.")
    if strategy != "width" and strategy not in get_args(Strategy):
        raise UsageError(f"strategy must be 'width', 'count' or 'smooth', not {quote(strategy)}.")
    if kind is not None and kind not in get_args(Kind):
        raise UsageError(f"kind must be 'top' or 'classwise', not {quote(kind)}.")


def _checked(cases: ProbabilityCases) -> tuple[Array, Floats, Floats | None]:
    """Return the outcomes, 64-bit probabilities and weights that count, or raise at a bad one."""
    cases.mean(BRIER)  # raises at an invalid or missing value, and says where it is
    y, p, weights = cases.counted()
    if p.dtype != np.float64:
        p = widen_probabilities(p)
    if cases.has_options:
        p = p / p.sum(axis=1, keepdims=True)
    return y, p, None if weights is None else weights / weights.max()


def _are_ready(y: Array, p: Array) -> bool:
    """Tell whether these are flat arrays of 0 and 1 and of 64-bit probabilities, with no fault.

    The usual input then skips the conversions, and the slower check that locates a fault.
    """
    if p.ndim != 1 or y.shape != p.shape or not len(p) or p.dtype != np.float64:
        return False
    if y.dtype.kind in "biu":
        outcomes_valid = 0 <= np.bitwise_or.reduce(y) <= 1
    else:
        outcomes_valid = y.dtype.kind == "f" and ((y == 0) | (y == 1)).all()
    # As unsigned integers, the bits of NaN and of negative numbers are over those of 1.
    return bool(outcomes_valid and np.maximum.reduce(p.view(np.uint64)) <= BITS_OF_ONE)


def _yes_no_events(y: Array, p: Floats, kind: Kind | None) -> Iterable[tuple[Array, Floats]]:
    """List the outcomes and probabilities of each yes/no event whose error is wanted."""
    if kind is None and p.ndim == 1:
        return [(y, p)]
    if p.ndim == 1:
        p = np.column_stack([1 - p, p])
    if kind == "classwise":
        return ((y == option, column) for option, column in enumerate(p.T))
    return [(y == p.argmax(axis=1), p.max(axis=1))]
