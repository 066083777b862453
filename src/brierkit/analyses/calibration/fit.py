"""From the sufficient statistics to each row's figures: the score's parts, tests, slope and curves.

The cells give the score, the two-part test and the buckets. The rest comes from the forecasts in
order of probability, which `chunks` fits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from brierkit.analyses.buckets import USUAL_BUCKETS, Bins
from brierkit.analyses.calibration.chunks import (
    Chunk,
    FitSettings,
    ForecastFigures,
    fit_chunks,
    split_into_chunks,
    sum_chunk_losses,
)
from brierkit.analyses.calibration.ece import error_columns
from brierkit.analyses.calibration.statistics import (
    CalibrationSettings,
    SufficientStatistics,
    collect_statistics,
)
from brierkit.analyses.caveats import Caveat
from brierkit.analyses.checks import run_checks
from brierkit.analyses.evidence import Series
from brierkit.arrays import Floats, Ints, count_by, ratio, sum_by, weighted
from brierkit.data import Counts
from brierkit.engine import Cells, Prepared, Protocol
from brierkit.engine.groups import Rows
from brierkit.engine.losses import on_reported_scale, probability_losses
from brierkit.rules.registry import rule_of
from brierkit.runtime import Columns, in_background
from brierkit.stats.calibration import curves
from brierkit.stats.calibration.decomposition import (
    LossSums,
    decompose,
    resample_count,
)
from brierkit.stats.calibration.forecasts import Dependence
from brierkit.stats.calibration.significance import (
    TwoPartTerms,
    TwoPartTest,
    robust_two_part_p_value,
    two_part_test,
)
from brierkit.stats.calibration.slope import fit_slopes

LOOSE_BOUND = 1.25  # the inflation from which estimating it gains more than it costs
CHECKED_COLUMNS = ("question", "entrant", "score", "covered")  # those that the checks read
ISOTONIC_PARTS = ("miscalibration", "discrimination", "uncertainty")
LEVELS = ("score", "uncertainty", "uncertainty_corrected")  # the other parts are differences


@dataclass(frozen=True)
class ScoreParts:
    """Each row's score and its parts, under the timing of the score."""

    settings: CalibrationSettings
    rows: Rows
    counts: Counts
    columns: Columns  # of the result: `score`, `n` and the parts
    has_options: bool  # some scored question has several
    caveats: list[Caveat]


@dataclass(frozen=True)
class CalibrationTests:
    """Each row's tests, slope, buckets and chart tables."""

    first_forecasts: bool  # they rest on first forecasts, unlike the score
    series: Series | None
    dependence: Dependence
    two_part: TwoPartTest
    top_label: TwoPartTest | None
    figures: ForecastFigures
    errors: Columns  # of the result: the ECEs, and observed over expected
    buckets: pl.Series
    charts: dict[str, pl.DataFrame]
    resamples: int


def fit_calibration(
    prepared: Prepared, bins: Bins, pooled: bool
) -> tuple[ScoreParts, CalibrationTests]:
    """Decompose each row's score, and test its calibration.

    Under the default timing the tests use first forecasts, if those give the same rows.
    """
    first = prepared.first_forecasts()
    if first is not prepared:
        parts = _decompose_only(prepared, bins, pooled)
        first_parts, tests = _decompose_and_test(first, bins, pooled, checked=False)
        if np.array_equal(first_parts.rows.keys, parts.rows.keys):
            return parts, replace(tests, first_forecasts=True)
    return _decompose_and_test(prepared, bins, pooled, checked=True)


def pooled_slope(prepared: Prepared) -> tuple[float, float, float]:
    """Fit one slope over all forecasters and groups, and return it with its 95% limits, or NaN."""
    grouping = prepared.grouping
    ungrouped = replace(
        grouping,
        by=(),
        question_group=np.zeros_like(grouping.question_group),
        entrants=grouping.entrants.with_columns(group=pl.lit(0, pl.Int64)),
    )
    prepared = replace(prepared, grouping=ungrouped)
    summary, chunks = _summarise(prepared, Bins.equal(1), pooled=True, checked=False, tested=False)
    if not len(summary.rows):
        return np.nan, np.nan, np.nan
    (chunk,) = chunks
    pooled = chunk.forecasts.pool_events()
    fit = fit_slopes(chunk.forecasts, pooled, chunk.dependence, chunk.unit)
    return float(fit.slope[0]), float(fit.slope_low[0]), float(fit.slope_high[0])


def nest_by_row(table: pl.DataFrame, size: int) -> pl.Series:
    """Turn a table that is sorted by `row` into a list of records for each of `size` rows."""
    lists = table.group_by(pl.col("row").set_sorted(), maintain_order=True).agg(
        records=pl.struct(pl.exclude("row"))
    )
    every = pl.DataFrame({"row": np.arange(size)})
    return every.join(lists, on="row", how="left", maintain_order="left")["records"].fill_null([])


@dataclass(frozen=True)
class _CellTests:
    """The tests and buckets that come from the cells."""

    two_part: TwoPartTest
    top_label: TwoPartTest | None
    errors: Columns
    buckets: pl.Series


@dataclass(frozen=True)
class _CellSummary:
    """What the cells say about each row."""

    settings: CalibrationSettings
    rows: Rows
    counts: Counts
    series: Series | None
    dependence: Dependence
    score: Floats
    questions: Ints
    weight: Floats
    has_options: bool
    resamples: int
    caveats: list[Caveat]
    tests: Callable[[], _CellTests] | None  # waits for them, as they run beside the fits


def _decompose_only(prepared: Prepared, bins: Bins, pooled: bool) -> ScoreParts:
    """Work out the score's parts, and run the checks."""
    summary, chunks = _summarise(prepared, bins, pooled, checked=True, tested=False)
    losses, chance_loss = sum_chunk_losses(chunks, _fit_settings(prepared.protocol, summary))
    return _score_parts(prepared.protocol, summary, losses, chance_loss)


def _decompose_and_test(
    prepared: Prepared, bins: Bins, pooled: bool, checked: bool
) -> tuple[ScoreParts, CalibrationTests]:
    """Work out every figure under one timing, and run the checks if `checked`."""
    summary, chunks = _summarise(prepared, bins, pooled, checked, tested=True)
    assert summary.tests is not None
    fit = fit_chunks(chunks, _fit_settings(prepared.protocol, summary))
    of_cells = summary.tests()
    tests = CalibrationTests(
        first_forecasts=False,
        series=summary.series,
        dependence=summary.dependence,
        two_part=of_cells.two_part,
        top_label=of_cells.top_label,
        figures=fit.figures,
        errors=of_cells.errors,
        buckets=of_cells.buckets,
        charts={name: pl.DataFrame(table).fill_nan(None) for name, table in fit.charts.items()},
        resamples=summary.resamples,
    )
    return _score_parts(prepared.protocol, summary, fit.losses, fit.chance_loss), tests


def _summarise(
    prepared: Prepared, bins: Bins, pooled: bool, checked: bool, tested: bool
) -> tuple[_CellSummary, list[Chunk]]:
    """Read the batches into a summary of the cells, and chunks of sorted forecasts."""
    summary, forecasts = _summarise_cells(
        collect_statistics(prepared, bins, pooled), checked, tested
    )
    return summary, split_into_chunks(forecasts, summary.dependence, summary.resamples)


def _summarise_cells(
    statistics: SufficientStatistics, checked: bool, tested: bool
) -> tuple[_CellSummary, Columns]:
    """Sum up the cells, and label each forecast with its `row` and, where needed, its `unit`."""
    cells, rows, units = statistics.cells, statistics.rows, statistics.units
    settings, dependence = statistics.settings, statistics.dependence
    tests = None
    if tested:
        tests = in_background(_test_cells, statistics, size=settings.probabilities)
    caveats = []
    if checked:
        table = pl.DataFrame({name: cells[name] for name in CHECKED_COLUMNS})
        own = Cells(table, None, statistics.counts)
        caveats = run_checks(statistics.prepared, own)

    cell = statistics.forecasts["cell"]
    forecasts = statistics.forecasts | {"row": statistics.row_of(cell)}
    # Forecasts that were merged on a grid span several units.
    if statistics.cell_unit is not None and not settings.grid_steps:
        forecasts["unit"] = statistics.cell_unit.take(cell)
    lengths = count_by(forecasts["row"], len(rows))
    summary = _CellSummary(
        settings=settings,
        rows=rows,
        counts=statistics.counts,
        series=statistics.series,
        dependence=dependence,
        score=units.mean(units.merged(cells["score"])),
        questions=rows.question_counts(cells["question"], rows.code, settings.pooled),
        weight=sum_by(rows.code, cells["weight"], len(rows)),
        has_options=bool(forecasts["event"].any()),
        resamples=resample_count(lengths[dependence.independent]),
        caveats=caveats,
        tests=tests,
    )
    return summary, forecasts


def _test_cells(statistics: SufficientStatistics) -> _CellTests:
    """Run the two-part test on the forecasts and on their top labels, and fill the buckets."""
    top_terms = statistics.top_label_terms
    return _CellTests(
        two_part=_two_part_test(statistics.terms, statistics),
        top_label=None if top_terms is None else _two_part_test(top_terms, statistics),
        errors=error_columns(statistics),
        buckets=nest_by_row(statistics.bucket_table(), len(statistics.rows)),
    )


def _two_part_test(terms: TwoPartTerms, statistics: SufficientStatistics) -> TwoPartTest:
    """Run the two-part test, with an estimated covariance for many clusters or a series."""
    dependence, units, unit = statistics.dependence, statistics.units, statistics.cell_unit
    loose = dependence.inflation > LOOSE_BOUND
    clustered = dependence.many_units & loose & statistics.settings.clustered
    estimated = clustered | dependence.serial
    robust_p = np.full(len(clustered), np.nan)
    if unit is not None and estimated.any():
        row, weight = statistics.rows.code, statistics.cells["weight"]
        found = robust_two_part_p_value(terms, row, weight, dependence.clustering(unit))
        robust_p[estimated] = found[estimated]
    by_unit = TwoPartTerms(**{name: units.merged(term) for name, term in vars(terms).items()})
    return two_part_test(by_unit, units.row, units.weight, robust_p, clustered)


def _fit_settings(protocol: Protocol, summary: _CellSummary) -> FitSettings:
    """Gather what the fits of all chunks share."""
    bins = summary.settings.bins
    return FitSettings(
        # One more row can split an automatic bucket, and must not make Murphy's parts jump.
        bins=Bins.equal(USUAL_BUCKETS) if bins.automatic else bins,
        shared_options=summary.settings.shared_options,
        chart_steps=curves.resolution(len(summary.rows)),
        resamples=summary.resamples,
        loss=partial(_expected_loss, protocol),
    )


def _expected_loss(protocol: Protocol, event: Ints, p: Floats, rate: Floats) -> Floats:
    """Compute the mean loss of saying `p` about events that happen at this rate."""
    if_no, if_yes = probability_losses(protocol, p)
    rule = rule_of(protocol)
    if rule.local or protocol.multi == "winner":
        if_no = np.where(event > 0, 0, if_no)  # these rules look only at the option that won
    if rule.infinite_on_sure_miss:
        return weighted(if_no, 1 - rate) + weighted(if_yes, rate)
    return np.asarray(if_no + rate * (if_yes - if_no))


def _score_parts(
    protocol: Protocol, summary: _CellSummary, losses: LossSums, chance_loss: Floats
) -> ScoreParts:
    """Decompose each row's score, and put it and its parts on the scale that is shown."""
    quadratic = rule_of(protocol).quadratic and protocol.multi != "winner"
    correctable = summary.dependence.independent & quadratic
    parts = decompose(summary.score, losses, summary.weight, correctable)
    figures = {
        "score": summary.score,
        **{name: parts[name] for name in ISOTONIC_PARTS},
        "chance_miscalibration": ratio(chance_loss, summary.weight),
        **parts,
    }
    origin = on_reported_scale(0.0, protocol)
    unit = on_reported_scale(1.0, protocol) - origin
    scaled = {name: x * unit + (origin if name in LEVELS else 0.0) for name, x in figures.items()}
    columns = {"score": scaled["score"], "n": summary.questions, **scaled}
    return ScoreParts(
        summary.settings,
        summary.rows,
        summary.counts,
        columns,
        summary.has_options,
        summary.caveats,
    )
