"""Logistic regression of outcomes on the log-odds of the forecasts, for every row at once."""

import numpy as np

from brierkit.analyses.calibration.points import Points
from brierkit.arrays import Flags, Floats, Ints, run_ends, run_starts

CLIP = 0.001
MOST_STEPS = 50
SETTLED = 1e-5  # Newton's next step would be about the square of this


def slopes(points: Points) -> dict[str, Floats]:
    """`intercept`, `slope` and the slope's `variance`. NaN where no finite fit exists."""
    found = np.full((3, points.size), np.nan)
    clipped = np.clip(points.p, CLIP, 1 - CLIP)
    x = np.log(clipped / (1 - clipped))
    # Where a threshold separates yes from no, the slope is infinite.
    no, yes = _extent(points, x, points.yes < points.weight), _extent(points, x, points.yes > 0)
    active = (no[1] > yes[0]) & (yes[1] > no[0])
    intercept, slope = np.zeros((2, points.size))
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            if not active.any():
                break
            if 2 * np.count_nonzero(active) < len(points.row_starts):
                kept = np.flatnonzero(active[points.row])
                points, x = points.take(kept), x[kept]
            starts, rows = points.row_starts, points.row[points.row_starts]
            fitted = 1 / (1 + np.exp(points.each(-intercept[rows]) - points.each(slope[rows]) * x))
            variance = fitted * (1 - fitted)
            g0, g1 = _moments(points.yes - points.weight * fitted, x, starts, 2)
            h0, h1, h2 = _moments(points.weight * variance, x, starts, 3)
            determinant = h0 * h2 - h1**2
            move = np.stack([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]) / determinant
            intercept[rows] += move[0]
            slope[rows] += move[1]
            size = np.abs(move).max(axis=0)
            done = active[rows] & (size <= SETTLED)
            active[rows] &= size > SETTLED
            if done.any():
                m0, m1, m2 = _moments(points.squares * variance, x, starts, 3)
                spread = (h1**2 * m0 - 2 * h0 * h1 * m1 + h0**2 * m2) / determinant**2
                spread[~(spread > 0)] = np.inf  # weights so unequal that rounding took over
                found[:, rows[done]] = np.stack([intercept[rows], slope[rows], spread])[:, done]
    return dict(zip(("intercept", "slope", "variance"), found, strict=True))


def _extent(points: Points, x: Floats, chosen: Flags) -> Floats:
    """Each row's least and greatest x among the chosen points."""
    at, extent = np.flatnonzero(chosen), np.full((2, points.size), np.nan)
    starts = run_starts(points.row[at])
    for line, ends in zip(extent, (at[starts], at[run_ends(starts)]), strict=True):
        line[points.row[ends]] = x[ends]
    return extent


def _moments(values: Floats, x: Floats, starts: Ints, count: int) -> list[Floats]:
    """Each row's Σ values·xᵏ, for the first few k."""
    sums = [np.add.reduceat(values, starts)]
    for _ in range(count - 1):
        values *= x
        sums.append(np.add.reduceat(values, starts))
    return sums
