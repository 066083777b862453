"""The calibration of numeric forecasts: interval coverage, and where outcomes ranked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses import intervals
from brierkit.analyses.buckets import Bins, largest_weight
from brierkit.analyses.series import Series
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, ratio
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.steps import Overlap

USUAL_LEVELS = np.array([0.5, 0.8, 0.9, 0.95])  # for forecasts that give a whole distribution
MOST_LEVELS = 50
DIGITS = 9  # of a level: 7 × 0.05 is 0.35


@dataclass(frozen=True)
class Coverage:
    """`coverage` has a line for each row and central interval, `ranks` for each row and bin."""

    coverage: pl.DataFrame
    ranks: pl.DataFrame
    inside_low: Floats  # beside `coverage`: the lower limit of the share strictly between the ends

    @classmethod
    def of(
        cls, prepared: Prepared, rows: Rows, pooled: bool, bins: Bins, series: Series | None
    ) -> "Coverage":
        central, quantiles = zip(*prepared.map(_levels), strict=True)
        levels = np.unique(np.concatenate(central))
        bins = _rank_bins(bins, np.unique(np.concatenate(quantiles)))
        if len(levels) > MOST_LEVELS:
            levels = levels[
                np.isin(levels, (np.arange(1, MOST_LEVELS) / MOST_LEVELS).round(DIGITS))
                | (levels == 0.95)
            ]
        parts = prepared.map(_cells, levels, bins, largest_weight(prepared))
        question, entrant, weight, means = (
            np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)
        )
        row, key = (
            rows.of(question, entrant),
            evidence_key(prepared.data.questions, question, pooled),
        )
        held, inside, given, ranks = np.split(means, len(levels) * np.arange(1, 4))
        figures = np.empty((4, len(levels), len(rows)))
        for i in range(len(levels)):
            units = Units.of(row, weight * given[i], len(rows), key)
            found, strict = (
                _share(units, np.nan_to_num(ratio(part[i], given[i])), question, series)
                for part in (held, inside)
            )
            figures[:, i] = *found, strict[1]
        at, level = np.nonzero(~np.isnan(figures[0].T))
        names = "observed", "observed_low", "observed_high"
        coverage = {"row": at, "level": levels[level]}
        coverage |= dict(zip(names, figures[:3, level, at], strict=True))
        inside_low = figures[3, level, at]
        units = Units.of(row, weight, len(rows))
        shares = np.stack([units.mean(line) for line in ranks], axis=1)
        at, used = np.nonzero(~np.isnan(shares))
        histogram = {"low": bins.low[used], "high": bins.high[used], "share": shares[at, used]}
        return cls(pl.DataFrame(coverage), pl.DataFrame({"row": at, **histogram}), inside_low)

    def at(self, level: float, size: int) -> Floats:
        """Each row's coverage of one interval."""
        observed, lines = np.full(size, np.nan), self.coverage.filter(level=level)
        observed[lines["row"].to_numpy()] = lines["observed"].to_numpy()
        return observed

    def misses(self, size: int) -> Floats:
        """-1 where the interval nearest 90% clearly held too few outcomes, 1 where that nearest
        50% clearly held too many, otherwise 0. Those are where each fault shows soonest.

        An outcome on an end counts against neither: honest quantiles of counts often meet it.
        """
        found, level = np.full(size, np.nan), pl.col("level")
        found[self.coverage["row"].to_numpy()] = 0
        lines = self.coverage.with_columns(inside_low=self.inside_low)
        for sign, near, clear in (
            (1, 0.5, pl.col("inside_low") > level),
            (-1, 0.9, pl.col("observed_high") < level),
        ):
            nearest = lines.sort((level - near).abs(), level).unique("row", keep="first")
            found[nearest.filter(clear)["row"].to_numpy()] = sign
        return found


def _share(
    units: Units, shares: Floats, question: Ints, series: Series | None
) -> tuple[Floats, Floats, Floats]:
    """Each row's mean of the cells' shares, and its 95% limits."""
    found = intervals.bounded_mean(units, units.merged(shares), 0.0, 1.0)
    if series is None:
        return found.value, found.low, found.high
    margin = series.margin(units, shares, question)
    low, high = np.fmin(found.low, found.value - margin), np.fmax(found.high, found.value + margin)
    return found.value, low.clip(0, 1), high.clip(0, 1)


def _levels(scorer: BatchScorer) -> tuple[Floats, Floats]:
    """The central intervals that some forecast has both ends of, and all quantile levels given."""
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


def _cells(
    scorer: BatchScorer, levels: Floats, bins: Bins, largest: float
) -> tuple[Ints, Ints, Floats, Floats]:
    """Each own cell's question, entrant and weight; and its share of time with each interval
    holding the outcome, holding it strictly inside, and given; and with its rank in each bin.
    """
    batch, spans = scorer.batch, scorer.spans
    values, y = np.atleast_2d(scorer.predictions(spans)), batch.windows.outcome[spans.question]
    given = np.zeros_like(values) if batch.levels is None else batch.levels[:, spans.forecast]
    low, high = _rank(batch.kind, values, given, y)

    def share(start: Floats, stop: Floats) -> Floats:
        """How much of each outcome's range of ranks lies between these."""
        inside = np.clip(stop[:, None], low, high) - np.clip(start[:, None], low, high)
        return ratio(inside, high - low)

    tails = (1 - levels) / 2
    if batch.kind == "quantile":
        lower, upper = (_quantiles(values, given, wanted) for wanted in (tails, 1 - tails))
        held, has = np.asarray((lower <= y) & (y <= upper), np.float64), ~np.isnan(lower + upper)
        inside = np.asarray((lower < y) & (y < upper), np.float64)
    else:
        held, has = share(tails, 1 - tails), np.ones((len(levels), len(y)), np.bool_)
        inside = held
    ticks = spans.end - spans.start
    lines = np.concatenate([held, inside, has, share(bins.low, bins.high)]) * ticks
    cells = scorer.tally((spans, Overlap(ticks, spans.start, lines)))
    weight = cells.share * (batch.windows.weight / largest)[cells.question]
    return batch.windows.id[cells.question], cells.entrant, weight, cells.mean


def _quantiles(values: Floats, levels: Floats, wanted: Floats) -> Floats:
    """Each forecast's values at the wanted levels; NaN where it has none."""
    found = np.full((len(wanted), values.shape[1]), np.nan)
    if not len(wanted):
        return found
    order = np.argsort(wanted)
    slot = order[np.searchsorted(wanted[order], levels - 10.0**-DIGITS).clip(max=len(wanted) - 1)]
    line, case = np.nonzero(np.abs(wanted[slot] - levels) <= 10.0**-DIGITS)
    found[slot[line, case], case] = values[line, case]
    return found


def _rank(kind: str, values: Floats, levels: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The range of cumulative probability that each outcome fell in, as far as its forecast says.

    Spread evenly over these ranges, a calibrated forecaster's outcomes make a flat histogram.
    """
    size = np.count_nonzero(~np.isnan(values), axis=0)
    below, through = (np.count_nonzero(side, axis=0) for side in (values < y, values <= y))
    if kind == "sample":
        return below / (size + 1), (through + 1) / (size + 1)
    case = np.arange(len(y))

    def level(position: Ints) -> Floats:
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
