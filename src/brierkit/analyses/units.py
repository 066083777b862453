"""Units of evidence: a question, or a cluster of them. Never an update."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from brierkit.arrays import Floats, Ints, blocks, count_by, dense, ratio, sum_by, weighted
from brierkit.runtime import cached_property


@dataclass(frozen=True)
class Units:
    """Independent, weighted units, each belonging to one row of a result."""

    row: Ints
    weight: Floats  # relative: scaled so that huge weights do not overflow
    size: int  # rows in the result
    of_cell: Ints | None = None  # each cell's unit, where units hold several
    cell_share: Floats | None = None  # and its share of that unit's weight

    @classmethod
    def of(
        cls, row: Ints, weight: Floats, size: int, key: Ints | None = None, rescale: bool = True
    ) -> "Units":
        """Make units of cells. Those of one row that have the same `key` are merged."""
        if rescale and (largest := weight.max(initial=0)) not in (0, 1):
            weight = weight / largest
        if key is None:
            return cls(row, weight, size)
        span = key.max(initial=0) + 1
        keys, unit = dense(row * span + key)
        total = sum_by(unit, weight, len(keys))
        return cls(keys // span, total, size, unit, np.nan_to_num(ratio(weight, total[unit])))

    def merged(self, values: Floats) -> Floats:
        """Each unit's weighted mean of its cells' values."""
        if self.of_cell is None or self.cell_share is None:
            return values
        return sum_by(self.of_cell, weighted(values, self.cell_share), len(self.row))

    def total(self, values: Floats) -> Floats:
        if self.size == 1 and values.ndim == 1:
            return np.array([values.sum()], np.float64)
        return sum_by(self.row, values, self.size)

    def parts(self) -> Iterator[tuple[slice, "Units"]]:
        """The units a block at a time, so that working on them needs little memory."""
        for these in blocks(len(self.row), 4 * self.size):
            yield these, Units(self.row[these], self.weight[these], self.size)

    def each(self, figures: Floats) -> Floats:
        """A figure of each row, in a form that lines up with the units."""
        return figures if self.size == 1 else figures.take(self.row)

    def weighted(self, values: Floats) -> Floats:
        return values if self.equal else weighted(values, self.weight)

    def mean(self, values: Floats) -> Floats:
        """Each row's weighted mean of its units' values."""
        return ratio(self.weighted_total(values), self.total_weight)

    def weighted_total(self, values: Floats) -> Floats:
        sums = (part.total(part.weighted(values[..., these])) for these, part in self.parts())
        return reduce(np.add, sums)

    @cached_property
    def equal(self) -> bool:
        """Every weight is 1, which is common and saves most of the arithmetic."""
        return bool((self.weight == 1).all())

    @cached_property
    def total_weight(self) -> Floats:
        return self.count.astype(np.float64) if self.equal else self.total(self.weight)

    @cached_property
    def squares(self) -> Floats:
        return self.total_weight if self.equal else self.total(np.square(self.weight))

    @cached_property
    def count(self) -> Ints:
        """Each row's units that carry weight."""
        if self.size == 1:
            return np.array([np.count_nonzero(self.weight)])
        row = self.row if self.equal or self.weight.all() else self.row[self.weight > 0]
        return count_by(row, self.size)

    @cached_property
    def effective_count(self) -> Floats:
        return ratio(np.square(self.total_weight), self.squares)


def evidence_key(questions: pl.DataFrame, question: Ints, shared: bool = False) -> Ints | None:
    """The key for `Units.of`. `shared` says that a row may hold several cells of one question."""
    cluster = questions["cluster"]
    if cluster.null_count() == len(cluster):
        return question if shared else None
    alone = np.arange(len(cluster)) + len(cluster) + 1
    key = np.where(cluster.is_null(), alone, cluster.rank("dense").fill_null(0).to_numpy())
    return dense(key)[1][question]
