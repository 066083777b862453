"""Metaculus scores against the crowd in segments, each earned whole or not at all."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, range_sums
from brierkit.engine.crowd import Crowd
from brierkit.engine.steps import Spans
from brierkit.platforms.metaculus.community import piece_questions
from brierkit.runtime import cached_property


@dataclass(frozen=True)
class CrowdSegments:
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
        """The ticks at which the pieces start, and the end of the last."""
        return self.crowd.pieces[0]

    @cached_property
    def question(self) -> Ints:
        """The question of each piece."""
        return piece_questions(self.crowd)

    @cached_property
    def begins(self) -> Ints:
        """The start of each piece, clipped to its question's opening and close."""
        return self.inside(self.edges[:-1])

    def inside(self, ticks: Ints) -> Ints:
        """Clip a tick for each piece to its question's opening and close."""
        return np.minimum(np.maximum(ticks, self.opens[self.question]), self.closes[self.question])

    def piece_at(self, ticks: Ints) -> Ints:
        """Return the piece that holds each tick."""
        return np.searchsorted(self.edges, ticks, "right") - 1

    def lengths(self, entries: Flags) -> Ints:
        """Return the time from each piece flagged in `entries` to the next, and 0 for the rest."""
        starts, end = self.edges[:-1], self.edges[-1]
        later = np.append(np.where(entries, starts, end), end)[1:]
        next_entry = np.minimum.accumulate(later[::-1])[::-1]
        return np.where(entries, self.inside(next_entry) - self.begins, 0)

    def ticks_earned(self, lengths: Ints) -> Ints:
        """Sum `lengths` over the segments that each span earns."""
        return range_sums(lengths, *self._ranges)

    def earned(self, areas: Floats) -> Floats:
        """Sum `areas` over the segments that each span earns."""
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
