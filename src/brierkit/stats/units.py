"""Units of evidence, and weighted sums over them for every row of a result at once.

A unit is a question, or a cluster of questions. An update to a forecast is never a unit.
"""

from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Floats, Ints, count_by, dense, ratio, sum_by, weighted
from brierkit.runtime import blocks, cached_property


@dataclass(frozen=True)
class Units:
    """Independent, weighted units, each belonging to one row of a result."""

    row: Ints  # for each unit
    weight: Floats  # for each unit; relative, and scaled so that huge weights do not overflow
    size: int  # rows in the result
    of_cell: Ints | None = None  # each cell's unit, where a unit holds several cells
    cell_share: Floats | None = None  # each cell's share of that unit's weight

    @classmethod
    def of(
        cls, row: Ints, weight: Floats, size: int, key: Ints | None = None, rescale: bool = True
    ) -> "Units":
        """Make units from each cell's row and weight. Cells of one row and `key` form one unit."""
        if rescale and (largest := weight.max(initial=0)) not in (0, 1):
            weight = weight / largest
        if key is None:
            return cls(row, weight, size)
        span = key.max(initial=0) + 1
        keys, unit = dense(row * span + key)
        total = sum_by(unit, weight, len(keys))
        return cls(keys // span, total, size, unit, np.nan_to_num(ratio(weight, total[unit])))

    def take(self, which: Ints | slice) -> "Units":
        """Select some of the units, which keep their rows and weights."""
        if isinstance(which, slice) and which == slice(0, len(self.row)):
            return self
        return Units(self.row[which], self.weight[which], self.size)

    def blocks(self) -> list[slice]:
        """Cut the units into blocks, each with many more units than there are rows."""
        return blocks(len(self.row), 16 * self.size)

    def merged(self, values: Floats) -> Floats:
        """Average the cells' values within each unit, by weight."""
        if self.of_cell is None or self.cell_share is None:
            return values
        return sum_by(self.of_cell, weighted(values, self.cell_share), len(self.row))

    def total(self, values: Floats) -> Floats:
        """Sum the units' values within each row: Σx."""
        return sum_by(self.row, values, self.size)

    def extreme(self, values: Floats, furthest: np.ufunc) -> Floats:
        """Find each row's largest (`np.fmax`) or least (`np.fmin`) value, ignoring NaN."""
        if self.size == 1:
            return np.array([furthest.reduce(values, initial=np.nan)])
        extreme = np.full(self.size, np.nan)
        furthest.at(extreme, self.row, values)
        return extreme

    def each(self, figures: Floats) -> Floats:
        """Give each unit its row's figure. A single row's figure is left to broadcast."""
        return figures if self.size == 1 else figures.take(self.row)

    def weighted(self, values: Floats) -> Floats:
        """Multiply each unit's value by its weight. A weight of 0 cancels even infinity."""
        return values if self.equal else weighted(values, self.weight)

    def weighted_total(self, values: Floats) -> Floats:
        """Sum the units' values within each row, by weight: Σwx."""
        return self.total(self.weighted(values))

    def mean(self, values: Floats) -> Floats:
        """Average the units' values within each row: Σwx / Σw."""
        return ratio(self.weighted_total(values), self.total_weight)

    @cached_property
    def equal(self) -> bool:
        """Whether every weight is 1."""
        return bool((self.weight == 1).all())

    @cached_property
    def total_weight(self) -> Floats:
        """Each row's Σw."""
        return self.count.astype(np.float64) if self.equal else self.total(self.weight)

    @cached_property
    def squares(self) -> Floats:
        """Each row's Σw²."""
        return self.total_weight if self.equal else self.total(np.square(self.weight))

    @cached_property
    def count(self) -> Ints:
        """Each row's number of units that carry weight."""
        row = self.row if self.equal or self.weight.all() else self.row[self.weight > 0]
        return count_by(row, self.size)

    @cached_property
    def effective_count(self) -> Floats:
        """Each row's effective sample size, by Kish's formula: (Σw)² / Σw²."""
        return ratio(np.square(self.total_weight), self.squares)
