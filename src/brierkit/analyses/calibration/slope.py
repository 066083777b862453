"""Logistic regression of outcomes on the log-odds of the forecasts, for every row at once."""

import numpy as np
from scipy import special

from brierkit.analyses.calibration.points import Points
from brierkit.arrays import Floats, Ints, max_by, run_starts

CLIP = 0.001
MOST_STEPS = 50
SETTLED = 1e-5  # Newton's next step would be about the square of this


def slopes(points: Points) -> dict[str, Floats]:
    """`intercept`, `slope` and the slope's `variance`. NaN where no finite fit exists."""
    found = np.full((3, points.size), np.nan)
    x = special.logit(np.clip(points.p, CLIP, 1 - CLIP))
    # Where a threshold separates yes from no, the slope is infinite.
    (top_no, bottom_no), (top_yes, bottom_yes) = (
        [
            sign * max_by(points.row, np.where(seen, sign * x, -np.inf), points.size)
            for sign in (1, -1)
        ]
        for seen in (points.yes < points.weight, points.yes > 0)
    )
    active = (top_no > bottom_yes) & (top_yes > bottom_no)
    intercept, slope = np.zeros((2, points.size))
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            if not (kept := active[points.row]).all():
                points, x = points.take(kept), x[kept]
            if not len(points):
                break
            starts = np.flatnonzero(run_starts(points.row))
            rows, lengths = points.row[starts], np.diff(starts, append=len(points))
            odds_against = np.exp(
                -np.repeat(intercept[rows], lengths) - np.repeat(slope[rows], lengths) * x
            )
            fitted = 1 / (1 + odds_against)
            variance = fitted * (1 - fitted)
            g0, g1 = _moments(points.yes - points.weight * fitted, x, starts, 2)
            h0, h1, h2 = _moments(points.weight * variance, x, starts, 3)
            determinant = h0 * h2 - h1**2
            move = np.stack([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]) / determinant
            intercept[rows] += move[0]
            slope[rows] += move[1]
            size = np.abs(move).max(axis=0)
            active[rows] = size > SETTLED
            if (done := size <= SETTLED).any():
                m0, m1, m2 = _moments(points.squares * variance, x, starts, 3)
                spread = (h1**2 * m0 - 2 * h0 * h1 * m1 + h0**2 * m2) / determinant**2
                found[:, rows[done]] = np.stack([intercept[rows], slope[rows], spread])[:, done]
    return dict(zip(("intercept", "slope", "variance"), found, strict=True))


def _moments(values: Floats, x: Floats, starts: Ints, count: int) -> list[Floats]:
    """Each row's Σ values·xᵏ, for the first few k."""
    sums = [np.add.reduceat(values, starts)]
    for _ in range(count - 1):
        values *= x
        sums.append(np.add.reduceat(values, starts))
    return sums
