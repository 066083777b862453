"""The ECE of one long array of yes/no cases, worked out a block at a time.

`y` holds 0 or 1, `p` the probabilities, and `weights` is None where all are equal.
"""

import numpy as np

from brierkit.arrays import Floats
from brierkit.rules.inputs import Array
from brierkit.runtime import small_blocks
from brierkit.stats import calibration_error as ece

CELLS = 2**15  # in which many cases are tallied, to find the bins of equal count


def _residuals(y: Array, p: Floats, weights: Floats | None, block: slice) -> Floats:
    residuals = y[block].astype(np.float64)
    residuals -= p[block]
    if weights is not None:
        residuals *= weights[block]
    return residuals


def equal_width_sum(y: Array, p: Floats, weights: Floats | None, bins: int) -> float:
    """Add up the absolute sums of the residuals in bins of equal width."""
    sums = np.zeros(bins + 1)
    for block in small_blocks(len(p)):
        np.add.at(sums, ece.equal_width_bin(p[block], bins), _residuals(y, p, weights, block))
    sums[-2] += sums[-1]  # the last bin holds 1 too
    return float(np.add.reduce(np.abs(sums[:-1])))


def equal_count_sum(y: Array, p: Floats, weights: Floats | None, bins: int) -> float:
    """Add up the absolute sums of the residuals in bins of equal weight."""
    if len(p) > 4 * CELLS and (merged := _merged_between_cuts(y, p, weights, bins)):
        return _sum_in_order(*merged, bins)
    if weights is not None:
        return _sum_in_order(p, weights, _residuals(y, p, weights, slice(None)), bins)
    # Sorting values is several times faster than sorting positions, so the yeses are sorted apart.
    ordered, yeses = np.sort(p), np.sort(p.compress(y == 1))
    starts = ece.equal_count_starts(ordered, bins)
    happened = np.diff(np.searchsorted(yeses, ordered[starts]), append=len(yeses))
    return float(np.abs(happened - np.add.reduceat(ordered, starts)).sum())


def _sum_in_order(p: Floats, weights: Floats, residuals: Floats, bins: int) -> float:
    """Sort weighted items, and add up their residuals' absolute sums in bins of equal weight."""
    order = np.argsort(p)
    starts = ece.equal_count_starts(p[order], bins, weights[order])
    return float(np.abs(np.add.reduceat(residuals[order], starts)).sum())


def _merged_between_cuts(
    y: Array, p: Floats, weights: Floats | None, bins: int
) -> tuple[Floats, Floats, Floats] | None:
    """Shrink the cases to few items with the same equal-count ECE: p, weights and residuals.

    The cases are tallied in narrow cells. A cell that lies wholly within a bin becomes one item, so
    only the cases near a cut need sorting. Return None if that is too many of them to gain.
    """
    blocks = small_blocks(len(p))
    weight, residual = np.zeros((2, CELLS + 1))
    for block in blocks:
        cell = ece.equal_width_bin(p[block], CELLS)
        np.add.at(weight, cell, 1.0 if weights is None else weights[block])
        np.add.at(residual, cell, _residuals(y, p, weights, block))
    reached = np.cumsum(weight)
    is_cut = np.zeros(CELLS + 1, np.bool_)
    is_cut[np.searchsorted(reached, np.arange(1, bins) / bins * reached[-1])] = True
    if weight[is_cut].sum() > reached[-1] / 4:
        return None
    kept = np.flatnonzero(
        np.concatenate([is_cut[ece.equal_width_bin(p[b], CELLS)] for b in blocks])
    )
    whole = np.flatnonzero(~is_cut & (weight > 0))
    kept_weight = np.ones(len(kept)) if weights is None else weights[kept]
    return (
        np.concatenate([(whole + 0.5) / CELLS, p[kept]]),
        np.concatenate([weight[whole], kept_weight]),
        np.concatenate([residual[whole], kept_weight * (y[kept] - p[kept])]),
    )


def smooth_error(y: Array, p: Floats, weights: Floats | None, total: float) -> float:
    """Compute the smooth ECE, after gathering the residuals on the finest grid that it uses."""
    steps = ece.GRID_STEPS[-1]
    grid = np.zeros(steps + 1)
    for block in small_blocks(len(p)):
        grid += ece.spread_on_grid(p[block], _residuals(y, p, weights, block), steps)[0]
    row, points = np.zeros(steps + 1, np.int64), np.arange(steps + 1) / steps
    return float(ece.smooth_ece(row, points, grid / total, 1)[0])
