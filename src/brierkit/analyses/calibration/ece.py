"""Each row's expected calibration errors with their chance levels, and observed over expected."""

import numpy as np

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.statistics import SufficientStatistics
from brierkit.arrays import Floats, Ints, count_by, dense, ratio, stable_order, sum_by
from brierkit.rules.registry import rule_of
from brierkit.runtime import Columns, blocks, in_threads
from brierkit.stats import calibration_error, intervals


def error_columns(statistics: SufficientStatistics) -> Columns:
    """Compute the result's columns of calibration error."""
    return _ece_columns(statistics) | _observed_over_expected(statistics)


def _ece_columns(statistics: SufficientStatistics) -> Columns:
    """Compute each ECE and its chance level. Options are judged by their top label.

    A chance level is NaN unless the row's forecasts are independent.
    """
    settings, size = statistics.settings, len(statistics.rows)
    bins = settings.bins
    if bins.automatic:
        bins = Bins.equal(calibration_error.DEFAULT_BINS)
    judged = statistics.top_labels or statistics.forecasts
    row = statistics.row_of(judged["cell"])
    present = count_by(row, size) > 0
    independent = present & statistics.dependence.independent

    ece, chance_ece = _binned_error(judged, row, size, bins)
    smooth, chance_smooth = _smooth_error(judged, row, size, with_chance=bool(independent.any()))
    classwise = chance_classwise = np.full(size, np.nan)
    if settings.shared_options and not rule_of(statistics.prepared.protocol).ordered:
        options = statistics.forecasts
        if not (of_options := options["event"] > 0).all():
            options = {name: each[of_options] for name, each in options.items()}
        row = statistics.row_of(options["cell"])
        classwise, chance_classwise = _binned_error(options, row, size, bins)
    return {
        "ece": ece,
        "chance_ece": np.where(independent, chance_ece, np.nan),
        "smooth_ece": np.where(present, smooth, np.nan),
        "chance_smooth_ece": np.where(independent, chance_smooth, np.nan),
        "classwise_ece": classwise,
        "chance_classwise_ece": np.where(independent, chance_classwise, np.nan),
    }


def _binned_error(forecasts: Columns, row: Ints, size: int, bins: Bins) -> tuple[Floats, Floats]:
    """Compute each row's ECE and its chance level, or NaN for an empty row.

    `forecasts` is a table like `SufficientStatistics.forecasts`. Each event has its own bins.
    """
    per_row = (int(forecasts["event"].max(initial=0)) + 1) * len(bins)

    def sum_bins(block: slice) -> tuple[Ints, Floats]:
        """List the bins that some forecasts fall in, and sum their terms in each."""
        names = "event", "p", "yes", "weight", "squared_weight"
        event, p, yes, weight, squared = (forecasts[name][block] for name in names)
        key = bins.of(p)
        key += row[block] * per_row + event.astype(np.int64) * len(bins)
        keys, slot = dense(key)
        terms = yes, weight, squared, weight * p, squared * p * (1 - p)
        return keys, np.array([sum_by(slot, values, len(keys)) for values in terms])

    parts = in_threads(sum_bins, blocks(len(row), size * per_row))
    keys, slot = dense(np.concatenate([keys for keys, _ in parts]))
    sums = sum_by(slot, np.hstack([sums for _, sums in parts]), len(keys))
    yes, weight, squared, expected, variance = sums
    chance = calibration_error.expected_absolute_sum(weight, squared, expected, variance)
    error, chance, total = sum_by(
        keys // per_row, np.array([abs(yes - expected), chance, weight]), size
    )
    return ratio(error, total), ratio(chance, total)


def _smooth_error(
    forecasts: Columns, row: Ints, size: int, with_chance: bool
) -> tuple[Floats, Floats]:
    """Compute each row's smooth ECE, and its chance level or else NaN."""
    order = stable_order(row) if size > 1 else slice(None)
    row, p, weight = row[order], forecasts["p"][order], forecasts["weight"][order]
    total = sum_by(row, weight, size)
    if size > 1:
        total = total.take(row)
    residual = (forecasts["yes"][order] - weight * p) / total
    error = calibration_error.smooth_ece(row, p, residual, size)
    if not with_chance:
        return error, np.full(size, np.nan)
    variance = forecasts["squared_weight"][order] / total / total * p * (1 - p)
    return error, calibration_error.chance_smooth_ece(row, p, variance, size)


def _observed_over_expected(statistics: SufficientStatistics) -> Columns:
    """Divide how often things happened by the mean forecast, with a 95% interval.

    The interval is that of the observed share, as for a bucket, over the same mean. All three are
    NaN for a row with options, whose ratio is always 1.
    """
    forecasts, size = statistics.forecasts, len(statistics.rows)
    cell, weight = forecasts["cell"], forecasts["weight"]
    row = statistics.row_of(cell)
    total, expected = sum_by(row, weight, size), sum_by(row, weight * forecasts["p"], size)
    expected[expected == 0] = np.nan
    expected[row[forecasts["event"] > 0]] = np.nan
    low = high = np.full(size, np.nan)
    if not statistics.settings.grid_steps:  # merged forecasts no longer belong to one cell
        units, cell_weight = statistics.units, statistics.cells["weight"]
        share = np.nan_to_num(ratio(sum_by(cell, forecasts["yes"], len(cell_weight)), cell_weight))
        sums = intervals.share_sums(units, units.merged(np.minimum(share, 1)))
        _, low, high = intervals.share_of_sums(sums)
    scale = np.where(statistics.dependence.serial, np.nan, total / expected)
    return {
        "observed_over_expected": sum_by(row, forecasts["yes"], size) / expected,
        "observed_over_expected_low": low * scale,
        "observed_over_expected_high": high * scale,
    }
