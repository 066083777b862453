"""Metaculus scores against the crowd in segments, each earned whole or not at all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from brierkit.arrays import Flags, Floats, Ints
from brierkit.engine.crowd import Crowd
from brierkit.engine.steps import Spans, Steps
from brierkit.engine.timing import Clock
from brierkit.platforms.metaculus.community import piece_questions


@dataclass(frozen=True)
class Segments:
    """A crowd's pieces, and the forecasts that are scored against them.

    Each piece that makes an entry starts a segment, which runs on through an empty pool to the
    next entry or the close. A forecast earns the segments that start while it stands.
    """

    crowd: Crowd
    spans: Spans
    opens: Ints  # each question's, as ticks
    closes: Ints

    @property
    def edges(self) -> Ints:
        return self.crowd.pieces[0]

    @cached_property
    def question(self) -> Ints:
        """Of each piece."""
        return piece_questions(self.crowd)

    @cached_property
    def begins(self) -> Ints:
        return self.inside(self.edges[:-1])

    def inside(self, ticks: Ints) -> Ints:
        """A tick for each piece, brought between its question's opening and close."""
        return np.minimum(np.maximum(ticks, self.opens[self.question]), self.closes[self.question])

    def piece_at(self, ticks: Ints) -> Ints:
        return np.searchsorted(self.edges, ticks, "right") - 1

    def lengths(self, entries: Flags) -> Ints:
        """The length of the segment that each piece starts."""
        later = np.append(np.where(entries, self.edges[:-1], self.edges[-1]), self.edges[-1])[1:]
        return (self.inside(np.minimum.accumulate(later[::-1])[::-1]) - self.begins) * entries

    def earned(self, lengths: Ints, values: Floats) -> tuple[Ints, Floats]:
        """For each span, the length of its segments and the values' integrals over them."""
        earning, ranges, clock = self._ranges
        elapsed = np.concatenate([[0], np.cumsum(lengths)])
        steps = Steps(clock, np.arange(len(elapsed)), lengths > 0, values * lengths)
        ticks, totals = np.zeros(len(earning), np.int64), np.zeros((len(values), len(earning)))
        ticks[earning] = elapsed[ranges.end] - elapsed[ranges.start]
        totals[:, earning] = steps.over(ranges, (ranges.start, ranges.end)).total
        return ticks, totals

    @cached_property
    def _ranges(self) -> tuple[Flags, Spans, Clock]:
        """The spans that earn any piece, on a clock that ticks once for each."""
        spans, crowd = self.spans, self.crowd
        count = np.bincount(self.question, minlength=len(self.opens))
        clock, opens = Clock(self.opens, 1, count, count), self.opens[spans.question]
        if spans is crowd.spans:
            _, head, tail = crowd.pieces
        else:
            head, tail = (np.searchsorted(self.edges, ticks) for ticks in (spans.start, spans.end))
        head = np.where(spans.start <= opens, clock.bounds[spans.question], head)
        earning = (tail > head) & (spans.end > opens)
        return earning, replace(spans, start=head, end=tail).where(earning), clock
