"""Spans, step functions of time, and the integral of one over the other."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from brierkit.arrays import (
    Flags,
    Floats,
    Ints,
    dense,
    range_sums,
    run_starts,
    stable_order,
    sum_by,
    weighted,
)
from brierkit.engine.timing import Clock
from brierkit.runtime import cached_property


@dataclass(frozen=True)
class Spans:
    """Stretches [start, end) of a clock's line, sorted by question, entrant and start."""

    question: Ints
    entrant: Ints
    start: Ints
    end: Ints
    forecast: Ints  # which of the batch's forecasts stands there

    def __len__(self) -> int:
        return len(self.start)

    def where(self, chosen: Flags) -> Self:
        """Keep the marked spans."""
        if chosen.all():
            return self
        kept = np.flatnonzero(chosen)
        return type(self)(*(values.take(kept) for values in vars(self).values()))

    def nonempty(self) -> Self:
        """Keep the spans that have at least one tick."""
        return self.where(self.end > self.start)

    def cell_starts(self) -> Flags:
        """Mark the first span of each pair of question and entrant."""
        return run_starts(self.question) | run_starts(self.entrant)


@dataclass(frozen=True)
class Runs:
    """Spans grouped into cells: runs that have the same question and entrant."""

    starts: Ints  # each cell's first span
    cell: Ints | None  # for each span, unless each is a cell of its own

    @classmethod
    def of(cls, spans: Spans) -> "Runs":
        """Group sorted spans into cells."""
        begins = spans.cell_starts()
        if begins.all():
            return cls(np.arange(len(spans)), None)
        starts = np.flatnonzero(begins)
        begins[0] = False
        return cls(starts, np.cumsum(begins))

    def first(self, values: Ints) -> Ints:
        """Take the value of each cell's first span."""
        return values if self.cell is None else values.take(self.starts)

    def total(self, values: Floats) -> Floats:
        """Sum values over each cell's spans, along the last axis."""
        return values if self.cell is None else sum_by(self.cell, values, len(self.starts))

    def ticks(self, ticks: Ints) -> Ints:
        """Sum counts of ticks over each cell's spans, exactly."""
        if self.cell is None:
            return ticks
        # The running sum may wrap around, which its differences undo.
        return range_sums(ticks, self.starts, np.append(self.starts[1:], len(ticks)))


@dataclass(frozen=True)
class Overlap:
    """The integral of a step function over each of some spans."""

    ticks: Ints  # how many of the span's ticks it stands at
    first: Ints  # the first of those, if any
    total: Floats  # its values summed over those ticks: (values, spans)


@dataclass(frozen=True)
class Steps:
    """A step function of time, such as a reference's losses. Values hold from edge to edge.

    The edges include the clock's bounds, so no piece crosses from one question to another.
    """

    clock: Clock
    edges: Ints
    stands: Flags  # for each piece
    values: Floats  # (values, pieces); ignored where it does not stand

    @classmethod
    def constant(cls, clock: Clock, values: Floats) -> "Steps":
        """Build a function that is constant on each question, and absent where it is NaN."""
        values = values[:, clock.ticks > 0]
        return cls(clock, np.unique(clock.bounds), ~np.isnan(values[0]), values)

    @classmethod
    def of(cls, clock: Clock, spans: Spans, values: Floats) -> "Steps":
        """Build a function from one forecaster's spans, with a column of values for each."""
        edges, _, _ = cut(clock, spans)
        if not len(spans):
            return cls(clock, edges, edges[1:] < 0, np.zeros((len(values), len(edges) - 1)))
        order = stable_order(spans.start)
        latest = np.searchsorted(spans.start[order], edges[:-1], "right") - 1
        stands = (latest >= 0) & (edges[:-1] < spans.end[order[latest]])
        return cls(clock, edges, stands, values[:, order[latest]])

    def beside(self, other: "Steps") -> "Steps":
        """Stack both functions' values, one above the other. The result stands where both do."""
        mine, theirs = self._aligned(other)
        values = np.concatenate([mine.values, theirs.values])
        return Steps(self.clock, mine.edges, mine.stands & theirs.stands, values)

    def otherwise(self, other: "Steps") -> "Steps":
        """Use this function wherever it stands, and the other elsewhere."""
        mine, theirs = self._aligned(other)
        values = np.where(mine.stands, mine.values, theirs.values)
        return Steps(self.clock, mine.edges, mine.stands | theirs.stands, values)

    def _aligned(self, other: "Steps") -> tuple["Steps", "Steps"]:
        """Cut both functions at the edges of either."""
        edges = np.union1d(self.edges, other.edges)

        def recut(steps: Steps) -> Steps:
            piece = np.searchsorted(steps.edges, edges[:-1], "right") - 1
            return Steps(steps.clock, edges, steps.stands[piece], steps.values[:, piece])

        return recut(self), recut(other)

    def over(self, spans: Spans) -> Overlap:
        """Integrate over each span: the whole pieces within it, and parts of those at its ends."""
        edges, stands = self.edges, self.stands
        head = np.searchsorted(edges, spans.start, "right") - 1
        tail = np.searchsorted(edges, spans.end, "left") - 1
        whole = self.between(np.minimum(head + 1, tail), tail)
        ticks, total = whole.ticks, whole.total
        for piece, length in (
            (head, np.minimum(edges.take(head + 1), spans.end) - spans.start),
            (tail, np.where(tail > head, spans.end - edges.take(tail), 0)),
        ):
            length *= stands.take(piece)
            ticks += length
            total += weighted(self.values.take(piece, axis=1), length)
        return Overlap(ticks, np.maximum(spans.start, self._next_standing.take(head)), total)

    def between(self, start: Ints, end: Ints) -> Overlap:
        """Integrate from some edges to others, by running sums."""
        lengths = np.diff(self.edges) * self.stands
        total = np.empty((len(self.values), len(start)))
        for areas, line in zip(weighted(self.values, lengths), total, strict=True):
            range_sums(areas, start, end, out=line)
        first = self._next_standing.take(start)
        return Overlap(range_sums(lengths, start, end), first, total)

    @cached_property
    def _next_standing(self) -> Ints:
        """From each edge, the first tick at which the function stands."""
        ticks = np.where(np.append(self.stands, True), self.edges, self.edges[-1])
        return np.minimum.accumulate(ticks[::-1])[::-1]


def cut(clock: Clock, spans: Spans) -> tuple[Ints, Ints, Ints]:
    """Cut the clock into pieces wherever a span starts or ends.

    Return the edges, and the position among them of each span's start and of its end.
    """
    if 2 * clock.bounds[-1] < len(spans):  # with so few ticks, cutting at all is quicker
        return np.arange(clock.bounds[-1] + 1), spans.start, spans.end
    # Most spans end where the next starts or their question does, and so need no sorting.
    closing = spans.end == clock.bounds[1:].take(spans.question)
    loose = np.flatnonzero(~closing & (spans.end != np.roll(spans.start, -1)))
    edges, position = dense(np.concatenate([clock.bounds, spans.start, spans.end.take(loose)]))
    bounds, enters, others = np.split(position, np.cumsum([len(clock.bounds), len(spans)]))
    leaves = np.where(closing, bounds[1:].take(spans.question), np.roll(enters, -1))
    leaves[loose] = others
    return edges, enters, leaves


def alone(spans: Spans, values: Floats) -> Overlap:
    """Integrate each span's own values over its whole length. NaN values cover no ticks."""
    ticks = spans.end - spans.start
    if (missing := np.isnan(values[0])).any():
        ticks[missing] = 0
    return Overlap(ticks, spans.start, values if (ticks == 1).all() else weighted(values, ticks))
