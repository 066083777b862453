"""Metaculus scores against the crowd in segments, each earned whole or not at all."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, range_sums
from brierkit.engine.crowd import Crowd
from brierkit.engine.steps import Spans
from brierkit.platforms.metaculus.community import piece_questions
from brierkit.runtime import cached_property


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

    def ticks_earned(self, lengths: Ints) -> Ints:
        """The length of each span's segments."""
        return range_sums(lengths, *self._ranges)

    def earned(self, areas: Floats) -> Floats:
        """The sum of the areas of each span's segments."""
        return range_sums(areas, *self._ranges)

    @cached_property
    def _bounds(self) -> Ints:
        """Each question's first piece, and one past the last of all."""
        return np.searchsorted(self.edges, self.crowd.clock.bounds)

    @cached_property
    def _ranges(self) -> tuple[Ints, Ints]:
        """The first piece that each span earns, and the first after it that the span does not."""
        spans, opens = self.spans, self.opens[self.spans.question]
        if spans is self.crowd.spans:
            _, head, tail = self.crowd.pieces
        else:
            head, tail = (np.searchsorted(self.edges, ticks) for ticks in (spans.start, spans.end))
        head = np.where(spans.start <= opens, self._bounds[spans.question], head)
        return np.where(spans.end > opens, head, tail), tail
