"""The calibration of probabilities: every row's figures, worked out a few rows at a time."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.analyses.calibration import drawing, redraws
from brierkit.analyses.calibration.gather import Gathered
from brierkit.analyses.calibration.parts import summed_losses
from brierkit.analyses.calibration.points import Points, value_order
from brierkit.analyses.calibration.slope import CLIP, slopes
from brierkit.arrays import Floats, Ints, run_starts, stable_order
from brierkit.engine.room import as_room_allows
from brierkit.engine.shards import Columns
from brierkit.runtime import in_threads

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
    def of(cls, gathered: Gathered) -> "Fits":
        """This uses up `gathered.values`. They are sorted where they lie, so as to be held once."""
        values, lengths = gathered.values, _sort_by_row(gathered)
        columns = [values.pop(name) for name in ("series", "p", "weight", "yes", "squares")]
        draws = redraws.redraw_count(lengths[gathered.independent])
        bounds = np.concatenate([[0], np.cumsum(lengths)])
        work = lengths * (1 + gathered.independent * (draws // DRAWS_PER_FIT))
        cuts = [0, *np.flatnonzero(run_starts((np.cumsum(work) - work) // CHUNK))[1:], len(work)]

        def fit(rows: tuple[int, int]) -> dict[str, Columns]:
            start, stop = rows
            own = [column[bounds[start] : bounds[stop]] for column in columns]
            row = np.repeat(np.arange(stop - start), lengths[start:stop])
            _reorder(own, value_order(row, own[0], own[1]))
            return _Fitter(gathered, draws).fit(Points(stop - start, row, *own), start)

        parts = in_threads(fit, list(pairwise(cuts)))
        joined = {
            table: {name: np.concatenate([part[table][name] for part in parts]) for name in names}
            for table, names in parts[0].items()
        }
        figures = joined.pop("figures")
        tables = {name: pl.DataFrame(table).fill_nan(None) for name, table in joined.items()}
        return cls(figures, tables, lengths, draws, bool(columns[0].any()))


def _sort_by_row(gathered: Gathered) -> Ints:
    """Put each row's values together, and count them."""
    row = gathered.rows.code.take(gathered.values.pop("cell"))
    if len(gathered.rows) > 1:
        _reorder(list(gathered.values.values()), stable_order(row))
    return np.bincount(row, minlength=len(gathered.rows))


def _reorder(columns: list[NDArray[Any]], order: Ints) -> None:
    in_threads(lambda column: np.copyto(column, column.take(order)), columns)


@dataclass(frozen=True)
class _Fitter:
    gathered: Gathered
    draws: int

    def fit(self, stated: Points, start: int) -> dict[str, Columns]:
        gathered, steps = self.gathered, drawing.resolution(len(self.gathered.rows))
        by_series = stated.distinct()
        points = by_series.together()
        # One long record is a single chunk, and this shares it between the cores.
        (chance, curve), losses, line, (area, roc), histogram, murphy = as_room_allows(
            len(stated),
            lambda: self._curve(stated, by_series, points, start, steps),
            lambda: summed_losses(by_series, gathered.plan.bins, gathered.study.protocol),
            lambda: slopes(points),
            lambda: drawing.roc(points, steps),
            lambda: drawing.histogram(points, steps),
            lambda: drawing.murphy(points, steps),
        )
        figures = {
            "auc": area,
            "chance": chance,
            "bias": points.total(points.weight * points.p - points.yes),
            "stated": points.total(points.weight),
            "clipped": stated.total(np.abs(stated.p - 0.5) > 0.5 - CLIP + 1e-12),
        }
        tables = {"curve": curve, "histogram": histogram, "murphy": murphy, "roc": roc}
        for table in tables.values():
            table["row"] = table["row"] + start
        return tables | {"figures": figures | losses | line}

    def _curve(
        self, stated: Points, by_series: Points, points: Points, start: int, steps: int
    ) -> tuple[Floats, Columns]:
        """Each row's miscalibration by chance, and its curve with the band."""
        independent = self.gathered.independent[start : start + stated.size]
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
            protocol = self.gathered.study.protocol
            redrawn = redraws.redraw(lots, distinct, places, self.draws, protocol)
            low[banded], high[banded] = redrawn.low, redrawn.high
            chance[independent] = redrawn.miscalibration[independent]
        return chance, drawing.curve(drawn, at, low, high)
