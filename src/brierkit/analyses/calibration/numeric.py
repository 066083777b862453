"""The calibration of numeric forecasts: interval coverage, and where outcomes ranked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins
from brierkit.analyses.evidence import Series, evidence_key
from brierkit.analyses.pooled import largest_weight
from brierkit.arrays import Floats, Ints, ratio
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.steps import Overlap
from brierkit.stats import intervals
from brierkit.stats.units import Units

USUAL_LEVELS = np.array([0.5, 0.8, 0.9, 0.95])  # for forecasts that give a whole distribution
MOST_LEVELS = 50
DIGITS = 9  # of a level: 7 × 0.05 is 0.35


@dataclass(frozen=True)
class Coverage:
    """How often each row's central intervals held the outcome, and its rank histogram."""

    row_count: int
    intervals: pl.DataFrame  # a line for each row and level
    # Beside `intervals`: the lower limit of the share that fell strictly between the two ends.
    strictly_inside_low: Floats
    ranks: pl.DataFrame  # a line for each row and bin

    def at_level(self, level: float) -> Floats:
        """Return each row's coverage of one interval, or NaN where it has no such interval."""
        observed, lines = np.full(self.row_count, np.nan), self.intervals.filter(level=level)
        observed[lines["row"].to_numpy()] = lines["observed"].to_numpy()
        return observed


def measure_coverage(
    prepared: Prepared, rows: Rows, pooled: bool, bins: Bins, series: Series | None
) -> Coverage:
    """Measure each row's interval coverage, with 95% limits, and its rank histogram."""
    levels, bins = _choose_levels_and_bins(prepared, bins)
    batches = prepared.map(_cell_shares, levels, bins, largest_weight(prepared))
    question, entrant, weight, shares = (
        np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)
    )
    held, inside, given, in_bin = np.split(shares, len(levels) * np.arange(1, 4))
    row, key = rows.of(question, entrant), evidence_key(prepared.data.questions, question, pooled)

    observed, low, high, inside_low = np.empty((4, len(rows), len(levels)))
    for i in range(len(levels)):
        units = Units.of(row, weight * given[i], len(rows), key)
        held_share = np.nan_to_num(ratio(held[i], given[i]))
        inside_share = np.nan_to_num(ratio(inside[i], given[i]))
        observed[:, i], low[:, i], high[:, i] = mean_share(units, held_share, question, series)
        _, inside_low[:, i], _ = mean_share(units, inside_share, question, series)
    known = ~np.isnan(observed)
    known_row, known_level = np.nonzero(known)
    table = {
        "row": known_row,
        "level": levels[known_level],
        "observed": observed[known],
        "observed_low": low[known],
        "observed_high": high[known],
    }
    ranks = _rank_histogram(Units.of(row, weight, len(rows)), in_bin, bins)
    return Coverage(len(rows), pl.DataFrame(table), inside_low[known], ranks)


def _choose_levels_and_bins(prepared: Prepared, bins: Bins) -> tuple[Floats, Bins]:
    """Choose the central intervals to check, and fit the rank bins to the quantiles given."""
    central, quantiles = zip(*prepared.map(_batch_levels), strict=True)
    levels = np.unique(np.concatenate(central))
    if len(levels) > MOST_LEVELS:
        even_percentages = (np.arange(1, MOST_LEVELS) / MOST_LEVELS).round(DIGITS)
        levels = levels[np.isin(levels, even_percentages) | (levels == 0.95)]
    return levels, _rank_bins(bins, np.unique(np.concatenate(quantiles)))


def _rank_histogram(units: Units, in_bin: Floats, bins: Bins) -> pl.DataFrame:
    """Average, for each row and bin, the cells' shares of time with the outcome's rank in it."""
    shares = np.stack([units.mean(line) for line in in_bin], axis=1)
    row, used = np.nonzero(~np.isnan(shares))
    return pl.DataFrame(
        {"row": row, "low": bins.low[used], "high": bins.high[used], "share": shares[row, used]}
    )


def mean_share(
    units: Units, shares: Floats, question: Ints, series: Series | None
) -> tuple[Floats, Floats, Floats]:
    """Average the cells' shares in each row, with 95% limits that allow for a series."""
    found = intervals.bounded_mean(units, units.merged(shares), 0.0, 1.0)
    if series is None:
        return found.value, found.low, found.high
    margin = series.margin(units, shares, question)
    low, high = np.fmin(found.low, found.value - margin), np.fmax(found.high, found.value + margin)
    return found.value, low.clip(0, 1), high.clip(0, 1)


def _batch_levels(scorer: BatchScorer) -> tuple[Floats, Floats]:
    """List the central intervals that a batch has both ends of, and all its quantile levels."""
    batch = scorer.batch
    if batch.kind != "quantile" or batch.levels is None:
        return USUAL_LEVELS, np.empty(0)
    given = pl.Series(batch.levels.ravel()).unique().to_numpy().round(DIGITS)
    lower = given[(given > 0) & (given < 0.5) & np.isin((1 - given).round(DIGITS), given)]
    return np.asarray(1 - 2 * lower, np.float64).round(DIGITS), given[(given > 0) & (given < 1)]


def _rank_bins(bins: Bins, quantiles: Floats) -> Bins:
    """Move each edge to the nearest quantile level. Between two, an outcome's rank is unknown."""
    if not len(quantiles):
        return bins
    nearest = quantiles[np.abs(bins.low[1:, None] - quantiles).argmin(axis=1)]
    return Bins.between(np.union1d(nearest, [0.0, 1.0]))


def _cell_shares(
    scorer: BatchScorer, levels: Floats, bins: Bins, largest: float
) -> tuple[Ints, Ints, Floats, Floats]:
    """Return each cell's question, entrant and weight, and a table of its shares of time.

    The table has four groups of lines. For each level: the interval held the outcome; it held it
    strictly inside; it was given. Then for each bin: the outcome's rank fell in it.
    """
    batch, spans = scorer.batch, scorer.spans
    values, y = np.atleast_2d(scorer.predictions(spans)), batch.windows.outcome[spans.question]
    given = np.zeros_like(values) if batch.levels is None else batch.levels[:, spans.forecast]
    low, high = _rank_range(batch.kind, values, given, y)

    def share(start: Floats, stop: Floats) -> Floats:
        """Compute how much of each outcome's range of ranks lies between these."""
        inside = np.clip(stop[:, None], low, high) - np.clip(start[:, None], low, high)
        return ratio(inside, high - low)

    tails = (1 - levels) / 2
    if batch.kind == "quantile":
        lower, upper = (_values_at_levels(values, given, wanted) for wanted in (tails, 1 - tails))
        has = ~np.isnan(lower + upper)
        held = np.asarray((lower <= y) & (y <= upper), np.float64)
        inside = np.asarray((lower < y) & (y < upper), np.float64)
    else:
        held, has = share(tails, 1 - tails), np.ones((len(levels), len(y)), np.bool_)
        inside = held
    ticks = spans.end - spans.start
    lines = np.concatenate([held, inside, has, share(bins.low, bins.high)]) * ticks
    cells = scorer.cell_means((spans, Overlap(ticks, spans.start, lines)))
    weight = cells.share * (batch.windows.weight / largest)[cells.question]
    return batch.windows.id[cells.question], cells.entrant, weight, cells.mean


def _values_at_levels(values: Floats, levels: Floats, wanted: Floats) -> Floats:
    """Look up each forecast's values at the wanted levels; NaN where it has none."""
    found = np.full((len(wanted), values.shape[1]), np.nan)
    if not len(wanted):
        return found
    order = np.argsort(wanted)
    slot = order[np.searchsorted(wanted[order], levels - 10.0**-DIGITS).clip(max=len(wanted) - 1)]
    line, case = np.nonzero(np.abs(wanted[slot] - levels) <= 10.0**-DIGITS)
    found[slot[line, case], case] = values[line, case]
    return found


def _rank_range(kind: str, values: Floats, levels: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Find the range of cumulative probability in which each outcome fell (its PIT).

    Spread evenly over these ranges, a calibrated forecaster's outcomes make a flat histogram.
    """
    size = np.count_nonzero(~np.isnan(values), axis=0)
    below, through = (np.count_nonzero(side, axis=0) for side in (values < y, values <= y))
    if kind == "sample":
        return below / (size + 1), (through + 1) / (size + 1)
    case = np.arange(len(y))

    def level(position: Ints) -> Floats:
        """Look up the level at a position: 0 before the first, and 1 after the last."""
        inside = levels[position.clip(0, size - 1), case]
        return np.where(position < 0, 0, np.where(position >= size, 1, inside))

    low, high = level(below - 1), level(through)
    if kind == "cdf":
        left, right = (values[at.clip(0, size - 1), case] for at in (below - 1, through))
        between = (below == through) & (below > 0) & (through < size)
        point = low + (high - low) * np.where(between, ratio(y - left, right - left), 0)
        on_knot = through > below
        low = np.where(between, point, np.where(on_knot, level(below), low))
        high = np.where(between, point, np.where(on_knot, level(through - 1), high))
    # An exact rank gets a sliver of width, so that it falls in exactly one bin.
    sliver = 10.0**-DIGITS
    low = np.minimum(low, 1 - sliver)
    return low, np.maximum(high, low + sliver)
