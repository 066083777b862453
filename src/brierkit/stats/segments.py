"""Many samples laid end to end in one array, so that all can be fitted at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints
from brierkit.runtime import cached_property


def times_powers(values: Floats, x: Floats, count: int) -> Iterator[Floats]:
    """Yield values·xᵏ for k from 0. To save memory, each overwrites the one before it."""
    yield values
    terms = np.empty_like(values)
    for _ in range(count - 1):
        values = np.multiply(values, x, out=terms)
        yield values


@dataclass(frozen=True)
class Segments:
    """Consecutive stretches of an array. None is empty."""

    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, first: Flags) -> "Segments":
        """Make segments from a mark on the first item of each."""
        starts = np.flatnonzero(first)
        return cls(starts, np.diff(starts, append=len(first)))

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def index(self) -> Ints:
        """The number of each item's segment."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def sums(self, values: Floats | Flags) -> Floats:
        """Sum each segment, along the last axis."""
        if 4 * len(self) <= 3 * values.shape[-1]:
            return np.asarray(np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64))
        # Most segments hold one item, as runs of ties do. Adding up only the others is faster.
        longer, their_starts, their_items = self._longer_than_one
        sums = values.take(self.starts, axis=-1).astype(np.float64, copy=False)
        items = values.take(their_items, axis=-1)
        sums[..., longer] = np.add.reduceat(items, their_starts, axis=-1, dtype=np.float64)
        return sums

    @cached_property
    def _longer_than_one(self) -> tuple[Ints, Ints, Ints]:
        """The segments with several items, their starts among those items, and the items."""
        segments, items = self.select(self.lengths > 1)
        return np.flatnonzero(self.lengths > 1), segments.starts, np.flatnonzero(items)

    def least(self, values: Floats) -> Floats:
        """Find each segment's smallest value."""
        return np.minimum.reduceat(values, self.starts)

    def greatest(self, values: Floats) -> Floats:
        """Find each segment's largest value."""
        return np.maximum.reduceat(values, self.starts)

    def each(self, figures: Floats) -> Floats:
        """Repeat each segment's figure to line up with its items. A lone figure broadcasts."""
        return figures if len(self) == 1 else np.repeat(figures, self.lengths)

    def power_sums(self, values: Floats, x: Floats, count: int) -> Floats:
        """Compute each segment's Σ values·xᵏ for k from 0, shaped (count, segments)."""
        return np.array([self.sums(terms) for terms in times_powers(values, x, count)])

    def select(self, chosen: Flags) -> tuple["Segments", Flags]:
        """Keep the chosen segments, and return them with a mark on their items."""
        lengths = self.lengths[chosen]
        return Segments(np.cumsum(lengths) - lengths, lengths), np.repeat(chosen, self.lengths)
