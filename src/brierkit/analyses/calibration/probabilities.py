"""The calibration of probabilities: every row's figures, worked out a few rows at a time."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.analyses.calibration import drawing, redraws
from brierkit.analyses.calibration.gather import Gathered
from brierkit.analyses.calibration.parts import summed_losses
from brierkit.analyses.calibration.points import Points
from brierkit.analyses.calibration.slope import CLIP, slopes
from brierkit.arrays import Floats, Ints, in_threads, run_starts, stable_order

CHUNK = 2**15  # points, to stay in cache


@dataclass(frozen=True)
class Fits:
    """What the forecast values say: a line of `figures` for each row, and the charts' tables."""

    figures: pl.DataFrame
    tables: dict[str, pl.DataFrame]

    def __getitem__(self, name: str) -> Floats:
        return self.figures[name].to_numpy()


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
        order, size = stable_order(self.row), len(self.lengths)
        bounds = np.concatenate([[0], np.cumsum(self.lengths)])
        # Redrawing makes a chunk many times the work, so smaller ones share it between cores.
        chunk = min(CHUNK, max(2**20 // self.draws, 1_000))
        cuts = [*np.flatnonzero(run_starts(bounds[:-1] // chunk)), size] if size else [0, 0]
        values = self.gathered.values
        columns = [values[name].to_numpy() for name in ("series", "p", "weight", "yes", "squares")]

        def fit(rows: tuple[int, int]) -> Fits:
            start, stop = rows
            chosen = order[bounds[start] : bounds[stop]]
            row = np.repeat(np.arange(stop - start), self.lengths[start:stop])
            return self._fit(Points.sorted(stop - start, row, *(c[chosen] for c in columns)), start)

        parts = in_threads(fit, list(pairwise(cuts)))
        tables = {name: pl.concat(part.tables[name] for part in parts) for name in parts[0].tables}
        return Fits(pl.concat([part.figures for part in parts], rechunk=True), tables)

    def _fit(self, stated: Points, start: int) -> Fits:
        gathered, protocol = self.gathered, self.gathered.study.protocol
        steps = drawing.resolution(len(gathered.rows))
        by_series = stated.distinct()
        points = by_series.together()
        area, roc = drawing.roc(points, steps)
        figures = summed_losses(by_series, gathered.plan.bins, protocol) | slopes(points)
        figures["auc"] = area
        figures["bias"] = points.total(points.weight * points.p - points.yes)
        figures["stated"] = points.total(points.weight)
        figures["clipped"] = stated.total(np.abs(stated.p - 0.5) > 0.5 - CLIP + 1e-12)

        independent = gathered.independent[start : start + stated.size]
        lots = redraws.lots(stated)
        drawn = points if lots is stated else lots.distinct().together()
        at = drawing.places(drawn, steps)
        low, high = np.full((2, len(at)), np.nan)
        figures["chance"] = np.full(stated.size, np.nan)
        if (chosen := independent[lots.row]).any():
            # The curve of several options together is not one that was redrawn.
            banded = independent[drawn.row[at]] & (not stated.series.any())
            places = (np.cumsum(independent[drawn.row]) - 1)[at[banded]]
            redrawn = redraws.redraw(lots.take(chosen), places, self.draws, protocol)
            low[banded], high[banded] = redrawn.low, redrawn.high
            figures["chance"][independent] = redrawn.miscalibration[independent]
        tables = {
            "curve": drawing.curve(drawn, at, low, high),
            "histogram": drawing.histogram(points, steps),
            "murphy": drawing.murphy(points, steps),
            "roc": roc,
        }
        moved = {name: table.with_columns(table["row"] + start) for name, table in tables.items()}
        return Fits(pl.DataFrame(figures), moved)
