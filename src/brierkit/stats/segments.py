"""Many samples laid end to end in one array, so that all can be fitted at once."""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints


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
        return np.asarray(np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64))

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
        sums = [self.sums(values)]
        for _ in range(count - 1):
            values = values * x
            sums.append(self.sums(values))
        return np.array(sums)

    def select(self, chosen: Flags) -> tuple["Segments", Flags]:
        """Keep the chosen segments, and return them with a mark on their items."""
        lengths = self.lengths[chosen]
        return Segments(np.cumsum(lengths) - lengths, lengths), np.repeat(chosen, self.lengths)
