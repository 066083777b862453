"""The tables that calibration's charts draw, of bounded size, and the ROC area.

Each function takes forecasts whose events are pooled and whose ties are merged.
"""

import numpy as np
from numpy.typing import NDArray

from brierkit.arrays import Flags, Floats, Ints, ratio, run_ends, run_starts
from brierkit.stats.calibration.forecasts import SortedForecasts
from brierkit.stats.segments import Segments

ChartTable = dict[str, NDArray[np.float64 | np.int64]]  # columns, of which `row` is the first

MOST_LINES = 200_000  # in one table, unless that would leave a row under the coarsest resolution
RESOLUTIONS = (100, 50, 20, 10)
HISTOGRAM_BINS = 20
EDGE_TOLERANCE = 1e-9  # 0.3 is a little under the edge that it is meant to be on


def resolution(rows: int) -> int:
    """Choose the number of steps along each chart's axis, for a result with so many rows."""
    return next((steps for steps in RESOLUTIONS if steps * rows <= MOST_LINES), RESOLUTIONS[-1])


def curve_positions(forecasts: SortedForecasts, steps: int) -> Ints:
    """Choose the items at which to draw the reliability curve.

    They are each row's ends, its first item in each step, and its corners if it has few enough.
    """
    corners = np.zeros(len(forecasts), np.bool_)
    corners[forecasts.isotonic_fit.start] = True
    corners |= run_ends(corners)
    corners &= (forecasts.row_sums(corners) <= steps)[forecasts.row]
    return np.flatnonzero(_thin(forecasts.event_starts, forecasts.p, steps) | corners)


def reliability_curve(forecasts: SortedForecasts, positions: Ints) -> ChartTable:
    """Tabulate the isotonic fit at these items."""
    fit = forecasts.isotonic_fit
    block = np.searchsorted(fit.start, positions, "right") - 1
    return {
        "row": forecasts.row[positions],
        "p": forecasts.p[positions],
        "observed": fit.rate[block],
    }


def histogram(forecasts: SortedForecasts, steps: int) -> ChartTable:
    """Tabulate the share of each row's weight in equal bins, leaving out the empty ones."""
    bins = min(steps, HISTOGRAM_BINS)
    position = np.minimum(((forecasts.p + EDGE_TOLERANCE) * bins).astype(np.int64), bins - 1)
    weight = _cross_tabulate(forecasts, position, bins, forecasts.weight)
    row, used = np.nonzero(weight)
    share = weight[row, used] / weight.sum(axis=1)[row]
    return {"row": row, "low": used / bins, "high": (used + 1) / bins, "share": share}


def murphy_diagram(forecasts: SortedForecasts, steps: int) -> ChartTable:
    """Tabulate the mean cost of acting whenever p is over a threshold t.

    A false alarm costs t and a miss 1 − t. Twice the area under the curve is the Brier score.
    """
    threshold = np.arange(steps + 1) / steps
    # The first threshold at or over p, from which on nobody acts.
    reached = np.ceil(forecasts.p * steps - EDGE_TOLERANCE).astype(np.int64)
    no = forecasts.weight - forecasts.yes
    misses = _cross_tabulate(forecasts, reached, steps + 1, forecasts.yes).cumsum(axis=1)
    spared = _cross_tabulate(forecasts, reached, steps + 1, no).cumsum(axis=1)
    false_alarms, total = spared[:, -1:] - spared, misses[:, -1:] + spared[:, -1:]
    score = ratio(threshold * false_alarms + (1 - threshold) * misses, total)
    row, step = np.nonzero(np.isfinite(score))
    return {"row": row, "threshold": threshold[step], "score": score[row, step]}


def roc_curve(forecasts: SortedForecasts, steps: int) -> tuple[Floats, ChartTable]:
    """Compute each row's exact ROC area, and its curve from (0, 0) to (1, 1).

    A row needs both a yes and a no. Otherwise its area is NaN and it has no curve.
    """
    segments, rows = forecasts.segments, forecasts.rows_present
    yes, no = forecasts.yes, forecasts.weight - forecasts.yes
    all_yes, all_no = forecasts.row_sums(yes), forecasts.row_sums(no)
    defined = (all_yes > 0) & (all_no > 0)
    yes_share = yes / segments.each(np.where(defined, all_yes, np.inf)[rows])
    no_share = no / segments.each(np.where(defined, all_no, np.inf)[rows])

    def at_or_above(share: Floats) -> Floats:
        """Sum the shares from each item to the end of its row."""
        before = np.cumsum(share) - share
        return segments.each(1 + before[segments.starts]) - before

    true_positive, false_positive = at_or_above(yes_share), at_or_above(no_share)
    area = forecasts.row_sums(no_share * (true_positive - yes_share / 2))

    drawn = _thin(forecasts.event_starts, (true_positive + false_positive) / 2, steps)
    kept = np.flatnonzero(drawn)[::-1]
    kept = kept[defined[forecasts.row[kept]]]
    origins = np.zeros(np.count_nonzero(defined))
    row = np.append(np.flatnonzero(defined), forecasts.row[kept])
    order = np.argsort(row, kind="stable")
    curve: ChartTable = {
        "row": row[order],
        "false_positive": np.append(origins, false_positive[kept].clip(0, 1))[order],
        "true_positive": np.append(origins, true_positive[kept].clip(0, 1))[order],
    }
    return np.where(defined, area.clip(0, 1), np.nan), curve


def _thin(first: Flags, position: Floats, steps: int) -> Flags:
    """Mark the ends of each run that `first` starts, and its first item in each step."""
    step = (position * steps + EDGE_TOLERANCE).astype(np.int64)
    return first | run_ends(first) | run_starts(step)


def _cross_tabulate(forecasts: SortedForecasts, column: Ints, width: int, values: Floats) -> Floats:
    """Sum the values into a table shaped (rows, width), given columns that rise with p."""
    runs = Segments.of(run_starts(column) | forecasts.row_starts)
    sums = np.zeros((forecasts.row_count, width))
    sums[forecasts.row[runs.starts], column[runs.starts]] = runs.sums(values)
    return sums
