"""Each row's expected calibration errors with their chance levels, and observed over expected."""

from dataclasses import dataclass

import numpy as np

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.statistics import SufficientStatistics
from brierkit.arrays import Floats, Ints, count_by, dense, ratio, stable_order, sum_by
from brierkit.rules.registry import rule_of
from brierkit.runtime import Columns, cached_property, in_threads
from brierkit.stats import calibration_error, intervals


@dataclass(frozen=True)
class _Events:
    """Yes/no forecasts, whose weights sum to 1 in each row."""

    row_count: int
    row: Ints
    event: Ints
    p: Floats
    weight: Floats
    squared_weight: Floats
    residual: Floats  # weight × (outcome − p)

    @classmethod
    def of(cls, forecasts: Columns, statistics: SufficientStatistics) -> "_Events":
        """Give a table like `SufficientStatistics.forecasts` its rows, and rescale its weights."""
        row, size = statistics.row_of(forecasts["cell"]), len(statistics.rows)
        p, total = forecasts["p"], sum_by(row, forecasts["weight"], size)
        if size > 1:
            total = total.take(row)
        weight, squared = forecasts["weight"] / total, forecasts["squared_weight"] / total / total
        residual = forecasts["yes"] / total - weight * p
        return cls(size, row, forecasts["event"], p, weight, squared, residual)

    @cached_property
    def variance(self) -> Floats:
        """The variance of each residual, if the forecast is calibrated."""
        return self.squared_weight * self.p * (1 - self.p)

    def binned_error(self, bins: Bins) -> tuple[Floats, Floats]:
        """Compute each row's ECE and its chance level. Each event has its own bins."""
        per_row = (int(self.event.max(initial=0)) + 1) * len(bins)
        key = bins.of(self.p)
        if self.row_count * per_row > len(bins):
            key += self.event * np.int64(len(bins)) + self.row * per_row
        slots, slot = dense(key)
        terms = self.residual, self.weight, self.squared_weight, self.weight * self.p, self.variance
        residual, *sums = in_threads(lambda values: sum_by(slot, values, len(slots)), terms)
        chance = calibration_error.expected_absolute_sum(*sums)
        row, error = slots // per_row, np.abs(residual)
        return sum_by(row, error, self.row_count), sum_by(row, chance, self.row_count)

    def smooth_error(self, with_chance: bool) -> tuple[Floats, Floats]:
        """Compute each row's smooth ECE, and its chance level or else NaN."""
        size = self.row_count
        order = stable_order(self.row) if size > 1 else slice(None)
        row, p = self.row[order], self.p[order]
        error = calibration_error.smooth_ece(row, p, self.residual[order], size)
        if not with_chance:
            return error, np.full(size, np.nan)
        return error, calibration_error.chance_smooth_ece(row, p, self.variance[order], size)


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
    events = _Events.of(statistics.top_labels or statistics.forecasts, statistics)
    present = count_by(events.row, size) > 0
    independent = present & statistics.dependence.independent

    ece, chance_ece = events.binned_error(bins)
    smooth, chance_smooth = events.smooth_error(with_chance=bool(independent.any()))
    classwise = chance_classwise = np.full(size, np.nan)
    if settings.shared_options and not rule_of(statistics.prepared.protocol).ordered:
        options = statistics.forecasts
        if not (of_options := options["event"] > 0).all():
            options = {name: each[of_options] for name, each in options.items()}
        by_class = _Events.of(options, statistics)
        has_classes = count_by(by_class.row, size) > 0
        classwise, chance_classwise = np.where(has_classes, by_class.binned_error(bins), np.nan)
    return {
        "ece": np.where(present, ece, np.nan),
        "chance_ece": np.where(independent, chance_ece, np.nan),
        "smooth_ece": np.where(present, smooth, np.nan),
        "chance_smooth_ece": np.where(independent, chance_smooth, np.nan),
        "classwise_ece": classwise,
        "chance_classwise_ece": np.where(independent, chance_classwise, np.nan),
    }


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
