"""The input of the calibration statistics: sorted forecasts, and how they depend on each other."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.arrays import (
    Flags,
    Floats,
    Ints,
    constant,
    is_constant,
    marked,
    run_starts,
    stable_order,
    sum_by,
)
from brierkit.rules import isotonic
from brierkit.runtime import cached_property, in_threads
from brierkit.stats.sandwich import Clustering
from brierkit.stats.segments import Segments


def sort_order(row: Ints, event: Ints, p: Floats) -> Ints:
    """Return the order that sorts forecasts by row, then event, then probability."""
    bits = p.view(np.int64)  # a probability's bits sort as it does
    if event.any():
        return stable_order(row, event, bits)
    return stable_order(row, bits)


@dataclass(frozen=True)
class SortedForecasts:
    """Weighted yes/no forecasts, sorted by row, event and probability.

    An item is one forecast, or several that were merged. A row is a row of the result, such as a
    forecaster. Each event of a row is recalibrated separately.
    """

    row_count: int  # some rows may have no forecasts
    row: Ints
    event: Ints  # 0 for yes/no questions; then a number for each shared option, or 1 for all
    p: Floats
    weight: Floats
    yes: Floats  # the part of the weight that came true
    squared_weight: Floats  # the weight times its cell's, since a cell's updates share an outcome

    def __len__(self) -> int:
        return len(self.p)

    @cached_property
    def row_starts(self) -> Flags:
        """A mark on the first item of each row."""
        return marked(np.array([0]), len(self)) if is_constant(self.row) else run_starts(self.row)

    @cached_property
    def event_starts(self) -> Flags:
        """A mark on the first item of each event of each row."""
        if is_constant(self.event):
            return self.row_starts
        return self.row_starts | run_starts(self.event)

    @cached_property
    def segments(self) -> Segments:
        """A segment for each row that has forecasts."""
        return Segments.of(self.row_starts)

    @cached_property
    def rows_present(self) -> Ints:
        """The rows that have forecasts, in the order of `segments`."""
        return self.row[self.segments.starts]

    @cached_property
    def counts(self) -> Ints:
        """The number of items in each row."""
        counts = np.zeros(self.row_count, np.int64)
        counts[self.rows_present] = self.segments.lengths
        return counts

    @cached_property
    def isotonic_fit(self) -> isotonic.Blocks:
        """The isotonic regression of outcomes on forecasts. Ties must have been merged."""
        return isotonic.fit(self.yes, self.weight, self.event_starts)

    @property
    def rate(self) -> Floats:
        """The share of each item's weight that came true."""
        return np.minimum(self.yes / self.weight, 1)

    def row_sums(self, values: Floats | Flags) -> Floats:
        """Sum the items' values within each row."""
        sums = np.zeros(self.row_count)
        sums[self.rows_present] = self.segments.sums(values)
        return sums

    def take(self, chosen: Ints | Flags | slice) -> "SortedForecasts":
        """Select items by position, by mask or by slice."""
        floats = (each[chosen] for each in (self.p, self.weight, self.yes, self.squared_weight))
        return SortedForecasts(self.row_count, self.row[chosen], self.event[chosen], *floats)

    def merge_runs(self, starts: Flags) -> "SortedForecasts":
        """Merge each run that `starts` marks into one item at its mean. No run spans two events."""
        starts = starts | self.event_starts
        if starts.all():
            return self
        runs = Segments.of(starts)
        merged = self._merge_at_first(runs)
        # Averaging offsets from the first value leaves a run of equal values exactly where it was.
        offset = self.p - runs.each(merged.p)
        return replace(merged, p=merged.p + runs.sums(offset * self.weight) / merged.weight)

    def merge_ties(self) -> "SortedForecasts":
        """Merge the forecasts of an event that give the same probability."""
        starts = run_starts(self.p) | self.event_starts
        return self if starts.all() else self._merge_at_first(Segments.of(starts))

    def _merge_at_first(self, runs: Segments) -> "SortedForecasts":
        """Add up each run's weights, and give it its first probability."""
        return SortedForecasts(
            self.row_count,
            row=self.row[runs.starts],
            event=self.event[runs.starts],
            p=self.p.take(runs.starts),
            weight=runs.sums(self.weight),
            yes=runs.sums(self.yes),
            squared_weight=runs.sums(self.squared_weight),
        )

    def pool_events(self) -> "SortedForecasts":
        """Treat all the events of a row as one, and merge its ties."""
        if not self.event.any():
            return self.merge_ties()
        if self.row_count == 1 and is_constant(self.weight) and is_constant(self.squared_weight):
            return self._count_probabilities()
        distinct = self.merge_ties()
        event = np.zeros_like(distinct.event)
        order = sort_order(distinct.row, event, distinct.p)
        floats = distinct.p, distinct.weight, distinct.yes, distinct.squared_weight
        ordered = in_threads(lambda values: values.take(order), floats)
        return SortedForecasts(self.row_count, distinct.row, event, *ordered).merge_ties()

    def _count_probabilities(self) -> "SortedForecasts":
        """Pool one row's equally weighted forecasts, by counting how often each value was given.

        Only the probabilities need sorting. Those that came true are then found by a search.
        """
        ordered = pl.Series(self.p.view(np.int64)).sort().to_numpy().view(np.float64)
        ties = Segments.of(run_starts(ordered))
        p, weight = ordered[ties.starts], self.weight[0]
        came_true = np.flatnonzero(self.yes > 0)
        came_true = came_true[stable_order(self.p[came_true].view(np.int64))]  # to search in order
        hits = sum_by(np.searchsorted(p, self.p[came_true]), self.yes[came_true] / weight, len(p))
        return SortedForecasts(
            row_count=1,
            row=constant(0, len(p)),
            event=constant(0, len(p)),
            p=p,
            weight=ties.lengths * weight,
            yes=hits * weight,
            squared_weight=ties.lengths * self.squared_weight[0],
        )


@dataclass(frozen=True)
class Dependence:
    """How each row's forecasts depend on each other. Every array has an entry for each row.

    A unit of evidence is a question, or a cluster of questions.
    """

    units: Ints  # how many units carry weight
    inflation: Floats  # the most by which sharing a unit can raise a variance summed over cells
    overlap: Floats  # the same for the several probabilities in one forecast of options
    independent: Flags  # each event has one forecast for each unit
    serial: Flags  # the units form a time series
    many_units: Flags  # there are enough units to estimate a covariance from

    def take(self, rows: slice) -> "Dependence":
        """Select some rows."""
        return Dependence(**{name: column[rows] for name, column in vars(self).items()})

    def clustering(self, unit: Ints) -> Clustering:
        """Build the input of the sandwich estimator, given each item's unit."""
        return Clustering(unit, self.units, self.serial)
