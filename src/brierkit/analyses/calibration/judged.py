"""Each row's figures under one timing, worked out in an order that frees the cells early."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.dependence import Dependence
from brierkit.analyses.calibration.gather import Gathered, Plan
from brierkit.analyses.calibration.parts import parts
from brierkit.analyses.calibration.probabilities import Fits
from brierkit.analyses.calibration.significance import robust_two_part_test, two_part_test
from brierkit.analyses.checks import checks
from brierkit.analyses.series import Series
from brierkit.arrays import Flags, Floats, ratio
from brierkit.data import Counts, Note
from brierkit.engine import Cells, Prepared
from brierkit.engine.batches import Columns
from brierkit.engine.groups import Rows
from brierkit.engine.losses import shown
from brierkit.engine.room import as_room_allows
from brierkit.rules.registry import rule_of

LEVELS = ("score", "uncertainty", "uncertainty_corrected")  # the other parts are differences
LOOSE_BOUND = 1.25  # the inflation from which estimating it gains more than it costs


@dataclass(frozen=True)
class Judged:
    plan: Plan
    rows: Rows
    counts: Counts
    series: Series | None
    dependence: Dependence
    decomposition: Columns  # the score, the number of questions, and the score's parts
    test: dict[str, Floats]  # the two-part test; that of the top label has names that start top_
    buckets: pl.Series
    fits: Fits
    notes: list[Note]  # from the checks

    @classmethod
    def of(
        cls, prepared: Prepared, bins: Bins, pooled: bool, checked: bool = True, tested: bool = True
    ) -> "Judged":
        """Unless `checked` there are no notes, and unless `tested` only the score and its parts."""
        gathered = Gathered.of(prepared, bins, pooled)
        cells, rows, units, counts = gathered.cells, gathered.rows, gathered.units, gathered.counts
        dependence, _ = gathered.dependence, gathered.unit  # both need the cells
        test, buckets, notes, (score, n, weight) = as_room_allows(
            len(rows.code),
            lambda: _tests(gathered) if tested else {},
            lambda: nested(gathered.buckets(), len(rows)) if tested else pl.Series(),
            lambda: checks(prepared, Cells(pl.DataFrame(cells), None, counts)) if checked else [],
            lambda: (
                units.mean(units.merged(cells["score"])),
                rows.question_counts(cells["question"], rows.code, pooled),
                gathered.total(cells["weight"]),
            ),
        )
        cells.clear()
        fits = Fits.of(gathered, parts_only=not tested)
        split = _decomposition(prepared, score, weight, dependence.independent, fits)
        figures = {"score": score, "n": n} | split
        plan, series = gathered.plan, gathered.series
        return cls(plan, rows, counts, series, dependence, figures, test, buckets, fits, notes)


def _tests(gathered: Gathered) -> dict[str, Floats]:
    """The two-part test of the forecasts, and of their top labels where the plan has them."""
    dependence, row, weight = gathered.dependence, gathered.rows.code, gathered.cells["weight"]
    clustered = (
        dependence.many_units & (dependence.inflation > LOOSE_BOUND) & gathered.plan.clustered
    )
    estimated = clustered | dependence.serial

    def test(errors: Columns) -> dict[str, Floats]:
        robust = np.full(len(clustered), np.nan)
        if gathered.unit is not None and estimated.any():
            found = robust_two_part_test(errors, row, weight, dependence, gathered.unit)
            robust[estimated] = found[estimated]
        return two_part_test(errors, gathered.units, robust, clustered)

    figures = test(gathered.errors)
    if gathered.plan.top_label:
        figures |= {f"top_{name}": value for name, value in test(gathered.top_errors).items()}
    return figures


def nested(table: pl.DataFrame, size: int) -> pl.Series:
    """A table that is sorted by `row`, as a list of records for each row."""
    lists = table.group_by(pl.col("row").set_sorted(), maintain_order=True).agg(
        records=pl.struct(pl.exclude("row"))
    )
    every = pl.DataFrame({"row": np.arange(size)})
    return every.join(lists, on="row", how="left", maintain_order="left")["records"].fill_null([])


def _decomposition(
    prepared: Prepared, score: Floats, weight: Floats, independent: Flags, fits: Fits
) -> dict[str, Floats]:
    """The score and its parts, on the scale that is shown."""
    protocol = prepared.protocol
    means = {name: ratio(fits.figures[name], weight) for name in fits.figures}
    quadratic = rule_of(protocol).quadratic and protocol.multi != "winner"
    split = list(parts(score, means, np.where(independent & quadratic, 1, np.nan)).items())
    figures = [("score", score), *split[:3], ("chance_miscalibration", means["chance"]), *split[3:]]
    origin = shown(0.0, protocol)
    unit = shown(1.0, protocol) - origin
    return {name: x * unit + (origin if name in LEVELS else 0.0) for name, x in figures}
