"""Each row's figures under one timing, worked out in an order that frees the cells early."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.gather import Gathered, Plan
from brierkit.analyses.calibration.parts import parts
from brierkit.analyses.calibration.probabilities import Fits
from brierkit.analyses.calibration.significance import two_part_test
from brierkit.analyses.checks import checks
from brierkit.arrays import Flags, Floats, ratio
from brierkit.data import Counts, Note
from brierkit.engine import Cells, Study
from brierkit.engine.groups import Rows
from brierkit.engine.losses import shown
from brierkit.engine.room import as_room_allows
from brierkit.engine.shards import Columns

LEVELS = ("score", "uncertainty", "uncertainty_corrected")  # the other parts are differences


@dataclass(frozen=True)
class Judged:
    plan: Plan
    rows: Rows
    counts: Counts
    independent: Flags
    decomposition: Columns  # the score, the number of questions, and the score's parts
    test: dict[str, Floats]
    inflation: Floats
    buckets: pl.Series
    fits: Fits
    notes: list[Note]  # from the checks

    @classmethod
    def of(cls, study: Study, bins: Bins, pooled: bool, checked: bool = True) -> "Judged":
        gathered = Gathered.of(study, bins, pooled)
        cells, rows, units, counts = gathered.cells, gathered.rows, gathered.units, gathered.counts
        test, buckets, notes, (inflation, score, n, weight, independent) = as_room_allows(
            len(rows.code),
            lambda: two_part_test(gathered.errors, units),
            lambda: nested(gathered.buckets(), len(rows)),
            lambda: checks(study, Cells(pl.DataFrame(cells), None, counts)) if checked else [],
            lambda: (
                gathered.inflation(rows.code, len(rows)),
                units.mean(units.merged(cells["score"])),
                rows.question_counts(cells["question"], rows.code, pooled),
                gathered.total(cells["weight"]),
                gathered.independent,
            ),
        )
        cells.clear()
        fits = Fits.of(gathered)
        split = {"score": score, "n": n} | _decomposition(study, score, weight, independent, fits)
        plan = gathered.plan
        return cls(plan, rows, counts, independent, split, test, inflation, buckets, fits, notes)


def nested(table: pl.DataFrame, size: int) -> pl.Series:
    """A table that is sorted by `row`, as a list of records for each row."""
    lists = table.group_by(pl.col("row").set_sorted(), maintain_order=True).agg(
        records=pl.struct(pl.exclude("row"))
    )
    every = pl.DataFrame({"row": np.arange(size)})
    return every.join(lists, on="row", how="left", maintain_order="left")["records"].fill_null([])


def _decomposition(
    study: Study, score: Floats, weight: Floats, independent: Flags, fits: Fits
) -> dict[str, Floats]:
    """The score and its parts, on the scale that is shown."""
    protocol = study.protocol
    means = {name: ratio(fits.figures[name], weight) for name in fits.figures}
    quadratic = protocol.rule not in ("log", "spherical") and protocol.multi != "winner"
    split = list(parts(score, means, np.where(independent & quadratic, 1, np.nan)).items())
    figures = [("score", score), *split[:3], ("chance_miscalibration", means["chance"]), *split[3:]]
    origin = shown(0.0, protocol)
    unit = shown(1.0, protocol) - origin
    return {name: x * unit + (origin if name in LEVELS else 0.0) for name, x in figures}
