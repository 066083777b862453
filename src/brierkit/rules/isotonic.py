"""Isotonic regression of outcomes on forecasts, and the decomposition of a score that it gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, run_starts, stable_order, weighted
from brierkit.rules.probability import squared_error
from brierkit.runtime import small_blocks

# The loss of each yes/no forecast, from the outcomes and the probabilities.
YesNoLoss = Callable[[Floats, Floats], Floats]

MAX_SWEEPS = 12  # after the work of so many full sweeps, SciPy finishes the pooling


@dataclass(frozen=True)
class Decomposition:
    """A mean score and its parts: score = miscalibration − discrimination + uncertainty."""

    score: float
    miscalibration: float
    discrimination: float
    uncertainty: float


@dataclass(frozen=True)
class Blocks:
    """Runs of points that share one fitted value."""

    start: Ints
    yes: Floats
    weight: Floats

    @property
    def rate(self) -> Floats:
        """The fitted value of each block: the weighted share of it that happened."""
        return np.minimum(self.yes / self.weight, 1)


def snap_ties(p: Floats) -> Floats:
    """Make probabilities equal that differ only by rounding error, as 0.1 + 0.2 and 0.3 do.

    Each is rounded to 15 decimals, unless that would move it by over 10⁻¹² of its own value. So
    1e-17 and 1e-16 stay apart.
    """
    rounded = np.rint(p * 1e15) / 1e15
    return np.where(np.abs(rounded - p) <= 1e-12 * p, rounded, p) + 0.0  # and −0 becomes 0


def fit(yes: Floats, weight: Floats, first: Flags) -> Blocks:
    """Fit isotonic regressions to many series at once, by pooling adjacent violators.

    Points are in order of forecast, and `first` marks where each series starts. Each point has a
    positive `weight`, of which `yes` is the part that happened. A sweep pools every run in which
    the rate does not rise. That shrinks all but contrived input fast.
    """
    # As the two parts of a complex number, both are summed in one pass, which saves a third.
    sums = np.empty(len(yes), np.complex128)
    sums.real, sums.imag = yes, weight
    start = None  # of each block, among the points
    budget = MAX_SWEEPS * len(yes) + 10**6
    while True:
        rate = yes / weight
        if budget >= 0:
            rises = first.copy()
            rises[1:] |= rate[1:] > rate[:-1]
            kept = np.flatnonzero(rises)
        else:
            kept = _block_starts_by_scipy(rate, weight, first)
        done = len(kept) == len(rate) or budget < 0
        budget -= len(rate) + 1_000
        sums = np.add.reduceat(sums, kept)
        yes, weight, first = sums.real, sums.imag, first.take(kept)
        start = kept if start is None else start.take(kept)
        if done:
            return Blocks(start, yes, weight)


def _block_starts_by_scipy(rate: Floats, weight: Floats, first: Flags) -> Ints:
    """Find the final blocks in one pass, lifting each series above the last to keep them apart."""
    from scipy.optimize import isotonic_regression

    lifted = rate + 2 * np.cumsum(first)
    return isotonic_regression(lifted, weights=weight).blocks[:-1].astype(np.int64)


def decompose(
    y: Floats, p: Floats, weights: Floats | None = None, loss: YesNoLoss = squared_error
) -> Decomposition:
    """Compute the CORP decomposition of a mean yes/no loss, from checked flat arrays."""
    if weights is not None:
        weights = weights / weights.max()
        if not (counted := weights > 0).all():
            y, p, weights = y[counted], p[counted], weights[counted]
    yes, weight = _falling_runs(_sort_keys(y, p), weights)
    recalibrated = fit(yes, weight, np.arange(len(yes)) == 0)
    total_weight = weight.sum(keepdims=True)
    base_rate = Blocks(recalibrated.start[:1], recalibrated.yes.sum(keepdims=True), total_weight)

    score = _total_loss(loss, y, p, weights) / total_weight.item()
    recalibrated_score = _total_loss_of_rates(loss, recalibrated) / total_weight.item()
    uncertainty = _total_loss_of_rates(loss, base_rate) / total_weight.item()
    return Decomposition(
        score=score,
        miscalibration=max(score - recalibrated_score, 0),
        discrimination=max(uncertainty - recalibrated_score, 0),
        uncertainty=uncertainty,
    )


def _total_loss(loss: YesNoLoss, y: Floats, p: Floats, weights: Floats | None) -> float:
    """Sum the weighted loss of the forecasts."""
    total = 0.0
    for part in small_blocks(len(p)):
        losses = loss(np.asarray(y[part], np.float64), np.asarray(p[part], np.float64))
        total += (losses if weights is None else losses * weights[part]).sum()
    return float(total)


def _total_loss_of_rates(loss: YesNoLoss, blocks: Blocks) -> float:
    """Sum the weighted loss of forecasting each block's own rate."""
    losses = loss(np.array([[0.0], [1.0]]), blocks.rate)
    no = np.maximum(blocks.weight - blocks.yes, 0)
    return float(weighted(losses, np.stack([no, blocks.yes])).sum())


def _sort_keys(y: Floats, p: Floats) -> Ints:
    """Pack each case into an integer that sorts by probability, and then yes before no.

    A probability's bits sort as it does, and the last bit of the key is 1 for no. With yes first,
    the outcomes of tied forecasts never rise, so ties are always pooled.
    """
    keys = np.empty(len(p), np.int64)
    for part in small_blocks(len(p)):
        bits = snap_ties(np.asarray(p[part], np.float64)).view(np.int64)
        np.left_shift(bits, 1, out=keys[part])
        keys[part] |= y[part] == 0
    return keys


def _falling_runs(keys: Ints, weights: Floats | None) -> tuple[Floats, Floats]:
    """Sort the cases, and pool each run of yes with the run of no that follows it.

    Return each pool's weight of yes and its whole weight. `keys` may be sorted in place.
    """
    if weights is None:
        keys.sort()
    else:
        order = _argsort(keys)
        keys, weights = keys.take(order), weights.take(order)
    no = (keys.astype(np.uint8) & 1).view(np.bool_)
    starts = np.flatnonzero(run_starts(no))
    runs = np.diff(starts, append=len(no)) if weights is None else np.add.reduceat(weights, starts)
    # Add empty runs so that the first is one of yes and the last is one of no.
    before = [0.0] if no[0] else []
    after = [] if no[-1] else [0.0]
    runs = np.concatenate([before, runs, after])
    return runs[::2], runs[::2] + runs[1::2]


def _argsort(keys: Ints) -> Ints:
    """Order the keys by their leading bits, and by the rest only if that leaves any misplaced."""
    order = stable_order(keys >> len(keys).bit_length())
    ordered = keys.take(order)
    if (ordered[1:] >= ordered[:-1]).all():
        return order
    return order[ordered.argsort(kind="stable")]
