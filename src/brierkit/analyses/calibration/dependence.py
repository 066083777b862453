"""How the forecasts in each row of a result depend on each other."""

from dataclasses import dataclass

import numpy as np

from brierkit.analyses.evidence import FEW_CLUSTERS
from brierkit.analyses.series import Series
from brierkit.analyses.units import Units
from brierkit.arrays import Flags, Floats, Ints, stable_order, sum_by
from brierkit.engine.batches import Columns
from brierkit.stats.sandwich import Clustering


@dataclass(frozen=True)
class Dependence:
    """Each array has an entry for each row."""

    units: Ints  # how many units of evidence carry weight
    inflation: Floats  # the most by which sharing a unit can raise a variance summed over cells
    overlap: Floats  # likewise for the several chances that a forecast of options states
    independent: Flags  # each option, or the yes/no event, has one chance for each unit
    serial: Flags  # the units form a series

    @classmethod
    def of(cls, cells: Columns, row: Ints, units: Units, series: Series | None) -> "Dependence":
        apart = Units.of(row, cells["weight"], units.size)
        return cls(
            units.count,
            apart.effective_count / units.effective_count,
            apart.mean(cells["overlap"]),
            np.equal(sum_by(row, cells["chances"], units.size), units.count),
            series.covers(units) if series else np.zeros(units.size, np.bool_),
        )

    @property
    def many_units(self) -> Flags:
        """The rows with units enough to estimate a covariance from."""
        return self.units >= FEW_CLUSTERS

    def __getitem__(self, rows: slice) -> "Dependence":
        return Dependence(*(column[rows] for column in vars(self).values()))

    def clustering(self, unit: Ints) -> Clustering:
        return Clustering(unit, self.units, self.serial)


def number_units(units: Units, question: Ints, series: Series | None) -> Ints:
    """Each cell's unit, numbered as `Clustering` asks. A unit with no weight has the number 0."""
    if series is None:
        order = stable_order(units.row)
        order = order[units.weight[order] > 0]
    else:
        order = series.in_order(units, question)
    number = np.zeros(len(units.row), np.int64)
    number[order] = np.arange(len(order))
    return number if units.of_cell is None else number[units.of_cell]
