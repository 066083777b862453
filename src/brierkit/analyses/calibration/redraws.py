"""What chance alone would give: outcomes redrawn from the forecasts, and refitted."""

from dataclasses import dataclass

import numpy as np

from brierkit.analyses.calibration.points import Points, Runs, expected_loss
from brierkit.arrays import Floats, Ints, run_starts, sum_by
from brierkit.engine import Protocol
from brierkit.rules import isotonic

GRID = 10_000  # in a row with more forecasts than this, the curve and its redraws share a grid
ONE_IN = 20  # the band leaves out this share of the redraws on each side
MOST_ROUNDS = 50
BUDGET = 6_000_000  # outcomes drawn in all, unless even one round needs more
BATCH = 2**17


@dataclass(frozen=True)
class Redrawn:
    miscalibration: Floats  # for each row: the mean over redraws, times the row's weight
    low: Floats  # for each of the places asked for
    high: Floats


def redraw_count(forecasts: Ints) -> int:
    """One less than a multiple of 20, so that the band's ends are order statistics."""
    lots = np.where(forecasts > GRID, 3 * GRID, forecasts).sum()  # merged ones draw more slowly
    return ONE_IN * int(np.clip(BUDGET // (ONE_IN * max(lots, 1)), 1, MOST_ROUNDS)) - 1


def lots(points: Points) -> Points:
    """The forecasts one by one, or in the long rows merged on the grid."""
    long = np.bincount(points.row, minlength=points.size) > GRID
    if not long.any():
        return points
    return points.merged(run_starts(np.rint(points.p * GRID)) | ~long[points.row])


def redraw(lots: Points, points: Points, places: Ints, draws: int, protocol: Protocol) -> Redrawn:
    """`points` is `lots.distinct()`, and `places` the positions in it where the band is wanted."""
    fresh = lots.first | run_starts(lots.p)
    if len(points) < len(lots) and np.ptp(lots.weight):
        # Ties are drawn in order of weight, so that the file's order does not matter.
        lots = lots.take(np.lexsort((lots.weight, np.cumsum(fresh))))
    # A merged lot is redrawn as the number of equal forecasts that would vary as much.
    count = np.maximum(np.rint(lots.weight**2 / np.maximum(lots.squares, 1e-300)), 1)
    several = np.flatnonzero(count > 1)
    ties, rng = Runs.of(fresh), np.random.default_rng(0)
    # NumPy prepares a binomial once for all the draws that it makes of it in a row.
    n = count[several, None].astype(np.int64)
    hits = rng.binomial(n, lots.p[several, None], (len(several), draws))
    chance, fitted = lots.p.astype(np.float32), np.zeros(points.size)
    curves, all_yes = np.empty((draws, len(places))), np.zeros(len(points))
    step = int(np.clip(BATCH // max(len(lots), 1), 1, draws))
    weight, first = np.tile(points.weight, step), np.tile(points.first, step)
    for done in range(0, draws, step):
        size = min(step, draws - done)
        yes = (rng.random((size, len(lots)), np.float32) < chance) * lots.weight
        yes[:, several] = (hits[:, done : done + size] / n).T * lots.weight[several]
        yes = yes if len(points) == len(lots) else ties.sums(yes)
        all_yes += yes.sum(axis=0)
        blocks = isotonic.fit(yes.ravel(), weight[: yes.size], first[: yes.size])
        at, rate = blocks.start % max(len(points), 1), blocks.rate
        best = blocks.weight * expected_loss(protocol, points.series.take(at), rate, rate)
        fitted += sum_by(points.row.take(at), best, points.size)
        curve = np.repeat(rate, np.diff(blocks.start, append=yes.size)).reshape(yes.shape)
        curves[done : done + size] = curve.take(places, axis=1)
    # The forecasts' own loss on the same redraws, so that most of the luck cancels.
    rate = np.minimum(all_yes / draws / points.weight, 1)
    own = points.total(points.weight * expected_loss(protocol, points.series, points.p, rate))
    if outside := draws // ONE_IN:
        curves = np.sort(curves.T, axis=1).T[[outside, -1 - outside]]
    return Redrawn(own - fitted / draws, curves.min(axis=0), curves.max(axis=0))
