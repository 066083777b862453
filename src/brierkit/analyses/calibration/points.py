"""Stated chances in order, series after series, and the losses of runs of them."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, run_starts, stable_order, weighted
from brierkit.engine import Protocol
from brierkit.engine.losses import probability_losses
from brierkit.rules import isotonic
from brierkit.rules.registry import rule_of
from brierkit.runtime import cached_property


def value_order(row: Ints, series: Ints, p: Floats) -> Ints:
    keys = (row, series.astype(np.int64)) if series.any() else (row,)
    return stable_order(*keys, p.view(np.int64))  # a probability's bits sort as it does


@dataclass(frozen=True)
class Runs:
    """Sums of runs. Where most hold one item, as with ties, only the others need adding up."""

    at: Ints  # each run's first item
    later: Ints | None  # the other items, if they are few

    @classmethod
    def of(cls, starts: Flags) -> "Runs":
        at = np.flatnonzero(starts)
        return cls(at, np.flatnonzero(~starts) if 4 * len(at) > 3 * len(starts) else None)

    def sums(self, values: Floats) -> Floats:
        """Along the last axis."""
        if self.later is None:
            return np.add.reduceat(values, self.at, axis=-1)
        sums, run = values.take(self.at, axis=-1), self.later - np.arange(len(self.later)) - 1
        first = np.flatnonzero(run_starts(run))
        sums[..., run[first]] += np.add.reduceat(values.take(self.later, axis=-1), first, axis=-1)
        return sums


@dataclass(frozen=True)
class Points:
    """Sorted by row, series and `p`. The columns are those of `Gathered.values`."""

    size: int  # rows, some of which may have no points
    row: Ints
    series: Ints
    p: Floats
    weight: Floats
    yes: Floats
    squares: Floats

    @classmethod
    def sorted(cls, size: int, row: Ints, series: Ints, p: Floats, *sums: Floats) -> "Points":
        return cls(size, row, series, p, *sums).take(value_order(row, series, p))

    def __len__(self) -> int:
        return len(self.p)

    @cached_property
    def first(self) -> Flags:
        """The first point of each series."""
        return run_starts(self.row) | run_starts(self.series)

    @cached_property
    def row_starts(self) -> Ints:
        return np.flatnonzero(run_starts(self.row))

    @cached_property
    def counts(self) -> Ints:
        """Each row's points."""
        counts = np.zeros(self.size, np.int64)
        counts[self.row[self.row_starts]] = np.diff(self.row_starts, append=len(self))
        return counts

    def each(self, figures: Floats) -> Floats:
        """Repeat the figures of the rows that have points, to line up with the points."""
        if len(figures) == 1:
            return figures
        return np.repeat(figures, np.diff(self.row_starts, append=len(self)))

    @cached_property
    def blocks(self) -> isotonic.Blocks:
        """The isotonic fit, once ties are merged."""
        return isotonic.fit(self.yes, self.weight, self.first)

    @property
    def rate(self) -> Floats:
        return np.minimum(self.yes / self.weight, 1)

    def take(self, chosen: Ints | Flags | slice) -> "Points":
        sums = (column[chosen] for column in (self.p, self.weight, self.yes, self.squares))
        return Points(self.size, self.row[chosen], self.series[chosen], *sums)

    def merged(self, starts: Flags) -> "Points":
        """Merge each run that `starts` marks, within its series, into a point at its mean."""
        if (starts := starts | self.first).all():
            return self
        runs = Runs.of(starts)
        at, (weight, yes, squares) = runs.at, map(runs.sums, (self.weight, self.yes, self.squares))
        # Averaging offsets leaves a run of equal values exactly where it was.
        p = self.p.take(at)
        offset = self.p - np.repeat(p, np.diff(at, append=len(self)))
        if offset.any():
            p += runs.sums(offset * self.weight) / weight
        return Points(self.size, self.row[at], self.series[at], p, weight, yes, squares)

    def distinct(self) -> "Points":
        return self.merged(run_starts(self.p))

    def together(self) -> "Points":
        """Each row's series as one."""
        if not self.series.any():
            return self
        sums = self.weight, self.yes, self.squares
        return Points.sorted(self.size, self.row, 0 * self.series, self.p, *sums).distinct()

    def total(self, values: Floats | Flags) -> Floats:
        """Sum within each row."""
        sums = np.zeros(self.size)
        sums[self.row[self.row_starts]] = np.add.reduceat(values, self.row_starts, dtype=np.float64)
        return sums


def expected_loss(protocol: Protocol, series: Ints, p: Floats, rate: Floats) -> Floats:
    """The mean loss of saying `p` about events that happen at this rate."""
    no, yes = probability_losses(protocol, p)
    rule = rule_of(protocol)
    if rule.local or protocol.multi == "winner":
        no = np.where(series > 0, 0, no)  # these rules look only at the option that won
    if rule.infinite_on_sure_miss:
        return weighted(no, 1 - rate) + weighted(yes, rate)
    return np.asarray(no + rate * (yes - no))
