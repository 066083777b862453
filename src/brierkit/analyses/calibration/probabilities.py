"""The calibration of probabilities: every row's figures, worked out a few rows at a time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.analyses.calibration import drawing, redraws
from brierkit.analyses.calibration.drawing import Columns
from brierkit.analyses.calibration.gather import Gathered
from brierkit.analyses.calibration.parts import summed_losses
from brierkit.analyses.calibration.points import Points, value_order
from brierkit.analyses.calibration.slope import CLIP, slopes
from brierkit.arrays import (
    Floats,
    Ints,
    cached_property,
    in_threads,
    run_starts,
    stable_order,
    together,
)

CHUNK = 2**16  # points, to stay in cache
DRAWS_PER_FIT = 20  # redraws that cost as much as all of a point's other figures


@dataclass(frozen=True)
class Fits:
    """What the forecast values say: figures for each row, and the charts' tables."""

    figures: dict[str, Floats]
    tables: dict[str, pl.DataFrame]


@dataclass(frozen=True)
class Fitter:
    gathered: Gathered

    @cached_property
    def row(self) -> Ints:
        return self.gathered.rows.code.take(self.gathered.values["cell"].to_numpy())

    @cached_property
    def lengths(self) -> Ints:
        return np.bincount(self.row, minlength=len(self.gathered.rows))

    @cached_property
    def draws(self) -> int:
        return redraws.redraw_count(self.lengths[self.gathered.independent])

    def fits(self) -> Fits:
        order, bounds = stable_order(self.row), np.concatenate([[0], np.cumsum(self.lengths)])
        work = self.lengths * (1 + self.gathered.independent * (self.draws // DRAWS_PER_FIT))
        cuts = [0, *np.flatnonzero(run_starts((np.cumsum(work) - work) // CHUNK))[1:], len(work)]
        values = self.gathered.values
        columns = [values[name].to_numpy() for name in ("series", "p", "weight", "yes", "squares")]

        def fit(rows: tuple[int, int]) -> dict[str, Columns]:
            start, stop = rows
            chosen = order[bounds[start] : bounds[stop]]
            row = np.repeat(np.arange(stop - start), self.lengths[start:stop])
            chosen = chosen.take(value_order(row, columns[0].take(chosen), columns[1].take(chosen)))
            points = Points(stop - start, row, *(column.take(chosen) for column in columns))
            return self._fit(points, start)

        parts = in_threads(fit, list(pairwise(cuts)))
        joined = {
            table: {name: np.concatenate([part[table][name] for part in parts]) for name in names}
            for table, names in parts[0].items()
        }
        figures = joined.pop("figures")
        return Fits(figures, {name: pl.DataFrame(t).fill_nan(None) for name, t in joined.items()})

    def _fit(self, stated: Points, start: int) -> dict[str, Columns]:
        gathered, steps = self.gathered, drawing.resolution(len(self.lengths))
        by_series = stated.distinct()
        points = by_series.together()
        # One long record is a single chunk, and this shares it between the cores.
        (chance, curve), losses, line, (area, roc) = together(
            lambda: self._curve(stated, points, start, steps),
            lambda: summed_losses(by_series, gathered.plan.bins, gathered.study.protocol),
            lambda: slopes(points),
            lambda: drawing.roc(points, steps),
        )
        figures = {
            "auc": area,
            "chance": chance,
            "bias": points.total(points.weight * points.p - points.yes),
            "stated": points.total(points.weight),
            "clipped": stated.total(np.abs(stated.p - 0.5) > 0.5 - CLIP + 1e-12),
        }
        tables = {
            "curve": curve,
            "histogram": drawing.histogram(points, steps),
            "murphy": drawing.murphy(points, steps),
            "roc": roc,
        }
        for table in tables.values():
            table["row"] = table["row"] + start
        return tables | {"figures": figures | losses | line}

    def _curve(
        self, stated: Points, points: Points, start: int, steps: int
    ) -> tuple[Floats, Columns]:
        """Each row's miscalibration by chance, and its curve with the band."""
        independent = self.gathered.independent[start : start + stated.size]
        lots = redraws.lots(stated)
        drawn = points if lots is stated else lots.distinct().together()
        at = drawing.places(drawn, steps)
        low, high = np.full((2, len(at)), np.nan)
        chance = np.full(stated.size, np.nan)
        if (chosen := independent[lots.row]).any():
            # The curve of several options together is not one that was redrawn.
            banded = independent[drawn.row[at]] & (not stated.series.any())
            places = (np.cumsum(independent[drawn.row]) - 1)[at[banded]]
            lots = lots if chosen.all() else lots.take(chosen)
            redrawn = redraws.redraw(lots, places, self.draws, self.gathered.study.protocol)
            low[banded], high[banded] = redrawn.low, redrawn.high
            chance[independent] = redrawn.miscalibration[independent]
        return chance, drawing.curve(drawn, at, low, high)
