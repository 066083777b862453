"""Tables for charts, of bounded size, and the ROC area. Each takes one series to a row."""

import numpy as np

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.points import Points
from brierkit.arrays import Flags, Floats, Ints, ratio, run_ends, run_starts, sum_by
from brierkit.engine.batches import Columns

LINES = 200_000  # in one table, unless that would leave a row under the coarsest resolution
RESOLUTIONS = (100, 50, 20, 10)
HISTOGRAM_BINS = 20


def resolution(rows: int) -> int:
    """The steps along each chart's axis."""
    return next((steps for steps in RESOLUTIONS if steps * rows <= LINES), RESOLUTIONS[-1])


def places(points: Points, steps: int) -> Ints:
    """Where to draw the curve: each row's ends, the first point in each step, and its corners
    if there is room for them.
    """
    corners = np.zeros(len(points), np.bool_)
    corners[points.blocks.start] = True
    corners |= run_ends(corners)
    corners &= (points.total(corners) <= steps)[points.row]
    return np.flatnonzero(_thinned(points.first, points.p, steps) | corners)


def curve(points: Points, at: Ints, low: Floats, high: Floats) -> Columns:
    fitted = points.blocks.rate[np.searchsorted(points.blocks.start, at, "right") - 1]
    columns = {"p": points.p[at], "observed": fitted, "band_low": low, "band_high": high}
    return {"row": points.row[at], **columns}


def histogram(points: Points, steps: int) -> Columns:
    """The share of the weight in each bin that has any."""
    bins = Bins.equal(min(steps, HISTOGRAM_BINS))
    weight = _tabled(points, bins.of(points.p), len(bins), points.weight)
    row, used = np.nonzero(weight)
    share = weight[row, used] / weight.sum(axis=1)[row]
    return {"row": row, "low": bins.low[used], "high": bins.high[used], "share": share}


def murphy(points: Points, steps: int) -> Columns:
    """The mean cost of acting whenever p is over a threshold. Twice its area is the Brier score."""
    threshold = np.arange(steps + 1) / steps
    reached = np.ceil(points.p * steps - 1e-9).astype(np.int64)  # the first threshold at or over p
    yes, no = (
        _tabled(points, reached, steps + 1, weight).cumsum(axis=1)
        for weight in (points.yes, points.weight - points.yes)
    )
    total = yes[:, -1:] + no[:, -1:]
    score = ratio(threshold * (no[:, -1:] - no) + (1 - threshold) * yes, total)
    row, step = np.nonzero(np.isfinite(score))
    return {"row": row, "threshold": threshold[step], "score": score[row, step]}


def roc(points: Points, steps: int) -> tuple[Floats, Columns]:
    """Each row's exact area, and its curve from (0, 0) to (1, 1). Both need a yes and a no."""
    row, first, starts = points.row, points.first, points.row_starts
    sides = points.yes, points.weight - points.yes
    totals = [points.total(side) for side in sides]
    both = (totals[0] > 0) & (totals[1] > 0)
    yes, no = (
        side / points.each(np.where(both, total, np.inf)[row[starts]])
        for side, total in zip(sides, totals, strict=True)
    )
    # The shares at or above each point.
    true, false = (points.each(1 + (b := np.cumsum(x) - x)[starts]) - b for x in (yes, no))
    area, defined = points.total(no * (true - yes / 2)), both[row]
    kept = np.flatnonzero(_thinned(first, (true + false) / 2, steps) & defined)[::-1]
    origins = np.zeros(np.count_nonzero(first & defined))
    columns = {
        "row": np.append(row[first & defined], row[kept]),
        "false_positive": np.append(origins, false[kept].clip(0, 1)),
        "true_positive": np.append(origins, true[kept].clip(0, 1)),
    }
    order = np.argsort(columns["row"], kind="stable")
    area = np.where(both, area.clip(0, 1), np.nan)
    return area, {name: values[order] for name, values in columns.items()}


def _thinned(first: Flags, position: Floats, steps: int) -> Flags:
    return first | run_ends(first) | run_starts((position * steps + 1e-9).astype(np.int64))


def _tabled(points: Points, column: Ints, width: int, values: Floats) -> Floats:
    return sum_by(points.row * width + column, values, points.size * width).reshape(-1, width)
