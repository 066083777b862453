"""The calibration of probabilities: every row's figures, worked out a few rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.analyses.calibration import drawing, redraws
from brierkit.analyses.calibration.dependence import Dependence
from brierkit.analyses.calibration.further_tests import curve_test, option_test
from brierkit.analyses.calibration.gather import Gathered
from brierkit.analyses.calibration.parts import summed_losses
from brierkit.analyses.calibration.points import Points, value_order
from brierkit.analyses.calibration.slope import slopes
from brierkit.arrays import Floats, Ints, ratio, run_starts, stable_order
from brierkit.engine.batches import Columns
from brierkit.engine.room import as_room_allows
from brierkit.runtime import in_threads

Output = TypeVar("Output")

CHUNK = 2**16  # points, to stay in cache
DRAWS_PER_FIT = 20  # redraws that cost as much as all of a point's other figures


@dataclass(frozen=True)
class Fits:
    """What the forecast values say: figures for each row, and the charts' tables."""

    figures: dict[str, Floats]
    tables: dict[str, pl.DataFrame]
    lengths: Ints  # each row's points
    draws: int
    options: bool  # some question has several

    @classmethod
    def of(cls, gathered: Gathered, parts_only: bool = False) -> "Fits":
        """With `parts_only`, only what the score's parts need. This uses up `gathered.values`."""
        independent, options = gathered.dependence.independent, gathered.values["series"].any()
        lengths = sort_by_row(gathered)
        draws = redraws.redraw_count(lengths[independent])
        fitter = _Fitter(gathered, draws)
        work = lengths * (1 + independent * (draws // DRAWS_PER_FIT))
        parts = map_chunks(fitter.parts if parts_only else fitter.fit, gathered, lengths, work)
        joined = {
            table: {name: np.concatenate([part[table][name] for part in parts]) for name in names}
            for table, names in parts[0].items()
        }
        figures = joined.pop("figures")
        tables = {name: pl.DataFrame(table).fill_nan(None) for name, table in joined.items()}
        return cls(figures, tables, lengths, draws, bool(options))


@dataclass(frozen=True)
class Chunk:
    """The stated chances of a few consecutive rows, which are numbered from 0 here."""

    start: int  # the first row's number in the result
    stated: Points
    dependence: Dependence
    unit: Ints | None  # beside `stated`, where the tests can use it


def sort_by_row(gathered: Gathered) -> Ints:
    """Put each row's values together, with their units, and count them."""
    cell = gathered.values.pop("cell")
    if gathered.unit is not None and not gathered.plan.steps:  # merged values span units
        gathered.values["unit"] = gathered.unit.take(cell)
    row = gathered.rows.code.take(cell)
    if len(gathered.rows) > 1:
        _reorder(list(gathered.values.values()), stable_order(row))
    return np.bincount(row, minlength=len(gathered.rows))


def map_chunks(
    function: Callable[[Chunk], Output], gathered: Gathered, lengths: Ints, work: Ints
) -> list[Output]:
    """After `sort_by_row`, call the function on chunks of about equal `work`, on every core.

    This uses up `gathered.values`. They are sorted where they lie, so as to be held once.
    """
    names = ("series", "p", "weight", "yes", "squares", "unit")
    columns = [gathered.values.pop(name) for name in names if name in gathered.values]
    dependence = gathered.dependence
    bounds, first_unit = (np.append(0, np.cumsum(x)) for x in (lengths, dependence.units))
    cuts = [0, *np.flatnonzero(run_starts((np.cumsum(work) - work) // CHUNK))[1:], len(work)]

    def call(rows: tuple[int, int]) -> Output:
        start, stop = rows
        own = [column[bounds[start] : bounds[stop]] for column in columns]
        row = np.repeat(np.arange(stop - start), lengths[start:stop])
        _reorder(own, value_order(row, own[0], own[1]))
        unit = own.pop() - first_unit[start] if len(own) == len(names) else None
        return function(Chunk(start, Points(stop - start, row, *own), dependence[start:stop], unit))

    return in_threads(call, list(pairwise(cuts)))


def _reorder(columns: list[NDArray[Any]], order: Ints) -> None:
    in_threads(lambda column: np.copyto(column, column.take(order)), columns)


@dataclass(frozen=True)
class _Fitter:
    gathered: Gathered
    draws: int

    def parts(self, chunk: Chunk) -> dict[str, Columns]:
        by_series, chance = chunk.stated.distinct(), np.full(chunk.stated.size, np.nan)
        if chunk.dependence.independent.any():
            chance, _ = self._curve(chunk, by_series, by_series.together(), 1)
        losses = summed_losses(by_series, self.gathered.plan.bins, self.gathered.prepared.protocol)
        return {"figures": {"chance": chance} | losses}

    def fit(self, chunk: Chunk) -> dict[str, Columns]:
        gathered, steps = self.gathered, drawing.resolution(len(self.gathered.rows))
        stated, dependence, unit = chunk.stated, chunk.dependence, chunk.unit
        by_series = stated.distinct()
        points = by_series.together()
        # One long record is a single chunk, and this shares it between the cores.
        (chance, curve), losses, line, curved, (area, roc), histogram, murphy = as_room_allows(
            len(stated),
            lambda: self._curve(chunk, by_series, points, steps),
            lambda: summed_losses(by_series, gathered.plan.bins, gathered.prepared.protocol),
            lambda: slopes(stated, points, dependence, unit),
            lambda: curve_test(stated, dependence, unit),
            lambda: drawing.roc(points, steps),
            lambda: drawing.histogram(points, steps),
            lambda: drawing.murphy(points, steps),
        )
        weight = points.total(points.weight)
        figures = {
            "auc": area,
            "chance": chance,
            "curve_p": curved,
            "said": ratio(points.total(points.weight * points.p), weight),
            "happened": ratio(points.total(points.yes), weight),
            "under_half": ratio(points.total(points.weight * (points.p < 0.5)), weight),
            "certain_misses": stated.total(np.abs(stated.rate - stated.p) == 1),
        }
        if gathered.plan.apart:
            figures |= option_test(stated, dependence, unit, gathered.plan.series - 1)
        tables = {"curve": curve, "histogram": histogram, "murphy": murphy, "roc": roc}
        for table in tables.values():
            table["row"] = table["row"] + chunk.start
        return tables | {"figures": figures | losses | line}

    def _curve(
        self, chunk: Chunk, by_series: Points, points: Points, steps: int
    ) -> tuple[Floats, Columns]:
        """Each row's miscalibration by chance, and its curve with the band."""
        stated, independent = chunk.stated, chunk.dependence.independent
        lots = redraws.lots(stated)
        distinct = by_series if lots is stated else lots.distinct()
        drawn = points if lots is stated else distinct.together()
        at = drawing.places(drawn, steps)
        low, high = np.full((2, len(at)), np.nan)
        chance = np.full(stated.size, np.nan)
        if (chosen := independent[lots.row]).any():
            # The curve of several options together is not one that was redrawn.
            banded = independent[drawn.row[at]] & (not stated.series.any())
            places = (np.cumsum(independent[drawn.row]) - 1)[at[banded]]
            if not chosen.all():
                lots, distinct = lots.take(chosen), distinct.take(independent[distinct.row])
            protocol = self.gathered.prepared.protocol
            redrawn = redraws.redraw(lots, distinct, places, self.draws, protocol)
            low[banded], high[banded] = redrawn.low, redrawn.high
            chance[independent] = redrawn.miscalibration[independent]
        return chance, drawing.curve(drawn, at, low, high)
