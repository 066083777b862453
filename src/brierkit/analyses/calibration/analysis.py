"""Calibration as an analysis: options in, findings out."""

from dataclasses import dataclass, replace

import polars as pl

from brierkit.analyses.buckets import Bins
from brierkit.analyses.calibration.bins import BinsChoice, make_bins, parse_bins
from brierkit.analyses.calibration.classes import one_against_rest
from brierkit.analyses.calibration.diagnosis import diagnose, diagnose_intervals, is_one_sided
from brierkit.analyses.calibration.fit import fit_calibration, nest_by_row
from brierkit.analyses.calibration.hits import with_hits
from brierkit.analyses.calibration.numeric import measure_coverage
from brierkit.analyses.caveats import Caveat
from brierkit.analyses.checks import run_checks
from brierkit.analyses.evidence import (
    Evidence,
    evidence_key,
    find_series,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import UnusedUpdates, count_unused_updates
from brierkit.analyses.scorecard import Pooling
from brierkit.arrays import Flags, Floats, Ints
from brierkit.data import Forecasts, Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.windows import NEVER
from brierkit.errors import UsageError
from brierkit.options import option
from brierkit.rules.registry import rule_of
from brierkit.stats.calibration.significance import OptionTest
from brierkit.stats.units import Units

MOST_RANK_BINS = 100
SHARE_REACHED = 0.99  # of each row's questions


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions(Pooling):
    bins: str = option(
        "auto",
        "How many buckets of equal width; or of equal count, as count:10; or their edges, such as "
        "0,0.05,0.5,1; or distinct, for one to each value. auto is 10, with more for rare events "
        "and for the near certainties in a log.",
        metavar="BINS",
    )
    per_class: bool = option(False, "Give a row and a curve for each option, against the rest.")


@dataclass(frozen=True)
class ProbabilityFacts:
    """What is found of probabilities alone. Each array has an entry for each row."""

    mean_p: Floats
    observed: Floats  # the share that happened
    one_sided: Flags  # the forecasts read as confidence in a pick
    certain_misses: Floats  # how many forecasts of 0% or 100% missed
    worst_option: OptionTest | None  # None unless the questions share their options
    serial: Flags  # the units form a time series
    resamples: int | None  # behind each chance level; None if no row has one
    grid_steps: int | None  # on a huge input, how many steps the forecasts were merged into
    reach: float  # nearly all buckets lie under this; 1 unless the event is rare
    has_options: bool  # so the ECE is that of the top label
    splits: bool  # ordered options were judged as "this option or an earlier one"
    options_pooled: bool  # the questions differ in their options
    weights_follow_durations: bool


@dataclass(frozen=True)
class CalibrationFacts:
    """What calibration found, beyond its rows."""

    units: Ints  # each row's units of evidence
    priced: bool  # the forecasts are a market's prices
    first_forecasts: bool  # calibration was judged on first forecasts, and the score on all
    probabilities: ProbabilityFacts | None  # None for forecasts of a number
    evidence: Evidence
    input_notes: list[Note]
    caveats: list[Caveat]
    unused_updates: UnusedUpdates
    per_class: bool = False  # each option has a row, against the rest


def calibrate(data: Forecasts, protocol: Protocol, options: CalibrationOptions) -> Findings:
    """Prepare the forecasts, and check their calibration."""
    parse_bins(options.bins)  # a mistyped option should fail before the slow part
    if not options.per_class:
        return calibrate_prepared(prepare(data, protocol), options)
    findings = calibrate_prepared(prepare(*one_against_rest(data, protocol)), options)
    assert isinstance(findings.facts, CalibrationFacts)
    return replace(findings, facts=replace(findings.facts, per_class=True))


def calibrate_prepared(prepared: Prepared, options: CalibrationOptions) -> Findings:
    """Check the calibration of each forecaster, or of all together if pooled."""
    choice = parse_bins(options.bins)
    if prepared.protocol.numeric:
        findings = _calibrate_numbers(prepared, choice, options.pooled)
    else:
        findings = _calibrate_probabilities(prepared, choice, options.pooled)
    return with_hits(findings, prepared, options.pooled)


def _calibrate_probabilities(prepared: Prepared, choice: BinsChoice, pooled: bool) -> Findings:
    """Decompose each row's score, test its calibration, and name what is wrong."""
    rule = rule_of(prepared.protocol)
    if rule.event_weight is None and (prepared.data.questions["kind"] == "options").any():
        raise UsageError(
            f"The {rule.title.lower()} of several options does not split into parts. "
            "Use --rule brier, log or rps."
        )
    bins = make_bins(prepared, choice)
    scored, tested = fit_calibration(prepared, bins, pooled)
    figures, diagnosis = tested.figures, diagnose(prepared, tested)
    rows = scored.rows.table(
        **scored.columns,
        p_value=diagnosis.p_value,
        finding=diagnosis.finding,
        bias=(figures.mean_p - figures.observed).round(14) + 0.0,
        **vars(figures.slopes),
        auc=figures.auc,
        **tested.errors,
        option=diagnosis.option,
        buckets=tested.buckets,
    )
    probabilities = ProbabilityFacts(
        mean_p=figures.mean_p,
        observed=figures.observed,
        one_sided=is_one_sided(figures),
        certain_misses=figures.certain_misses,
        worst_option=figures.worst_option,
        serial=tested.dependence.serial,
        resamples=tested.resamples if tested.dependence.independent.any() else None,
        grid_steps=scored.settings.grid_steps,
        reach=_reach(tested.buckets, bins),
        has_options=scored.has_options,
        splits=scored.has_options and rule.ordered,
        options_pooled=scored.has_options and not scored.settings.shared_options,
        weights_follow_durations=_weights_follow_durations(prepared),
    )
    facts = CalibrationFacts(
        units=tested.dependence.units,
        priced=prepared.data.priced,
        first_forecasts=tested.first_forecasts,
        probabilities=probabilities,
        evidence=summarise_evidence(prepared, tested.series),
        input_notes=prepared.notes(),
        caveats=scored.caveats,
        unused_updates=count_unused_updates(prepared),
    )
    return Findings(
        "calibration",
        rows,
        prepared.protocol,
        scored.counts,
        [],
        details=tested.charts,
        facts=facts,
    )


def _calibrate_numbers(prepared: Prepared, choice: BinsChoice, pooled: bool) -> Findings:
    """Measure each row's interval coverage and rank histogram, and name what is wrong."""
    bins = Bins.equal(10) if choice == "auto" else choice
    if not isinstance(bins, Bins) or len(bins) > MOST_RANK_BINS:
        raise UsageError(
            f"For numeric forecasts --bins takes a count up to {MOST_RANK_BINS}, or edges."
        )
    cells, first, series = prepared.cells(), prepared.first_forecasts(), find_series(prepared)
    rows, question = prepared.rows(cells.own, pooled), cells.own["question"].to_numpy()
    coverage = measure_coverage(first, rows, pooled, bins, series)
    key = evidence_key(prepared.data.questions, question, pooled)
    units = Units.of(rows.code, cells.own["weight"].to_numpy(), len(rows), key)
    table = rows.table(
        score=units.mean(units.merged(cells.own["score"].to_numpy())),
        n=rows.question_counts(question, rows.code, pooled),
        interval_coverage_50=coverage.at_level(0.5),
        interval_coverage_90=coverage.at_level(0.9),
        finding=diagnose_intervals(coverage),
        intervals=nest_by_row(coverage.intervals, len(rows)),
        ranks=nest_by_row(coverage.ranks, len(rows)),
    )
    facts = CalibrationFacts(
        units=units.count,
        priced=False,
        first_forecasts=first is not prepared,
        probabilities=None,
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
        caveats=run_checks(prepared, cells),
        unused_updates=count_unused_updates(prepared),
    )
    details = {"coverage": coverage.intervals, "ranks": coverage.ranks}
    return Findings(
        "calibration", table, prepared.protocol, cells.counts, [], details=details, facts=facts
    )


def _reach(buckets: pl.Series, bins: Bins) -> float:
    """Find the largest forecast or frequency in the buckets that hold nearly all of each row.

    It is 1 unless the buckets are fine near 0, as for a rare event.
    """
    if not ((bins.high > 0) & (bins.high <= 0.05)).any():
        return 1.0
    table = buckets.to_frame("bucket").with_row_index("row").explode("bucket").unnest("bucket")
    before = (pl.col("n").cum_sum() - pl.col("n")) / pl.col("n").sum()
    needed = table.filter(before.over("row") < SHARE_REACHED)
    largest: float | None = needed.select(pl.max_horizontal("mean_p", "observed").max()).item()
    return 1.0 if largest is None else largest


def _weights_follow_durations(prepared: Prepared) -> bool:
    """Tell whether updates are weighted by how long their questions turned out to run."""
    windows, after_close = prepared.windows, prepared.protocol.after_close
    if prepared.timing.mode != "every" or not prepared.updated_pairs or after_close == "longest":
        return False
    unplanned = windows.closes == NEVER
    if after_close == "stop":
        unplanned |= windows.resolves < windows.closes
    return bool(unplanned[prepared.in_play].any())
