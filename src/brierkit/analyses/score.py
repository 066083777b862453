"""The score as an analysis: options in, and a scorecard with its checks out."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from brierkit.analyses import checks, pooled
from brierkit.analyses.caveats import Caveat, UndefinedSkill
from brierkit.analyses.evidence import Evidence, summarise_evidence
from brierkit.analyses.findings import Findings, LazyDetails
from brierkit.analyses.pooled import PooledScore, UnusedUpdates
from brierkit.analyses.scorecard import Baselines, Pooling, Scorecard
from brierkit.arrays import (
    Ints,
)
from brierkit.data import Forecasts, Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.groups import labelled
from brierkit.errors import UsageError
from brierkit.options import option

if TYPE_CHECKING:
    from brierkit.analyses.group_comparison import GroupComparison


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Pooling):
    per_question: bool = option(False, "A row for each forecaster and question.")
    trend: bool = option(False, "Is the score, or calibration, changing with the forecasts' date?")


@dataclass(frozen=True, kw_only=True)
class ScoreFacts:
    """What a scorecard found. `views.documents.score` words its verdict and notes from these."""

    table: pl.DataFrame  # the scorecard's rows, even under --per-question
    matched_units: Ints  # for each row: its units of evidence among the matched questions
    pooled: bool
    baselines: Baselines
    no_skill: UndefinedSkill | None  # why, if no row has a skill
    groups: "GroupComparison | None"
    evidence: Evidence
    input_notes: list[Note]  # from reading and preparing the forecasts
    caveats: list[Caveat]
    unused_updates: UnusedUpdates | None  # only if they are most of the forecasts
    score_by_time: PooledScore | None  # the score that would count them
    all_late: bool  # every forecast came after its question's end
    at_checkpoint: bool  # --at names a moment, as opposed to first or last
    all_binary: bool


def scorecard(data: Forecasts, protocol: Protocol, options: ScoreOptions) -> Findings:
    """Prepare the forecasts under a protocol, and score them."""
    if options.pooled and options.per_question:
        raise UsageError("--pooled merges the cells and --per-question lists them. Give one.")
    if options.trend and options.per_question:
        raise UsageError("--trend sums up the questions and --per-question lists them. Give one.")
    if options.trend:
        from brierkit.analyses.trend import trend_prepared

        return trend_prepared(prepare(data, protocol), options.pooled)
    return score_prepared(prepare(data, protocol), options)


def score_prepared(prepared: Prepared, options: ScoreOptions) -> Findings:
    """Score prepared forecasts. A single row of probabilities also gets calibration buckets."""
    if options.pooled:
        prepared = prepared.without_reference()
    findings = _score(prepared, options)
    if prepared.data.has_intervals and not options.per_question:
        from brierkit.analyses.calibration.hits import with_hits

        findings = with_hits(findings, prepared, options.pooled)
    if findings.rows.height != 1 or options.per_question or prepared.protocol.numeric:
        return findings
    # Only printing needs them. Input on disk or on a cluster may be gone by then.
    buckets = partial(_buckets, prepared)
    details = LazyDetails(**findings.details, buckets=buckets)
    return replace(findings, details=details if prepared.data.stored is None else dict(details))


def _buckets(prepared: Prepared) -> pl.DataFrame:
    """Tabulate the first forecasts in the buckets that calibration uses."""
    from brierkit.analyses.buckets import simple_buckets
    from brierkit.analyses.log_keeper import default_bins

    return simple_buckets(prepared.first_forecasts(), default_bins(prepared))


def _score(prepared: Prepared, options: ScoreOptions) -> Findings:
    """Build the cells, gather them into rows, and collect the facts about those."""
    card = Scorecard.of(prepared, prepared.cells(), options.pooled)
    table = card.table()
    facts = _collect_facts(card, table)
    if options.per_question:
        analysis, rows = "per_question", card.per_question()
    elif facts.groups is not None:
        analysis, rows = "score", labelled(table, facts.groups.columns)
    else:
        analysis, rows = "score", table
    return Findings(
        analysis,
        rows,
        prepared.protocol,
        card.cells.counts,
        notes=[],
        details={"overall": card.overall()},
        facts=facts,
    )


def _collect_facts(card: Scorecard, table: pl.DataFrame) -> ScoreFacts:
    """Run the checks and side comparisons that the verdict and notes report."""
    prepared, protocol = card.prepared, card.prepared.protocol
    caveats = checks.score_caveats(prepared, card.cells, table)
    unused_updates, score_by_time = None, None
    if table["score"].count():
        other_timing = checks.check_other_timing(prepared)
        if other_timing is not None:
            caveats.append(other_timing)
        updates = pooled.count_unused_updates(prepared)
        if updates.are_most:
            unused_updates = updates
            score_by_time = other_timing.score if other_timing else None
    caveats += checks.run_checks(prepared, card.cells)

    no_skill = None
    judged = pooled.without_reference_row(table, protocol)
    if not judged["skill"].count():
        no_skill = checks.explain_undefined_skill(judged, protocol)

    groups = None
    if card.pooled and not prepared.judged_by_hits:
        from brierkit.analyses.group_comparison import compare_groups

        groups = compare_groups(prepared, card.cells.own, card.rows)

    return ScoreFacts(
        table=table,
        matched_units=card.matched_units.count,
        pooled=card.pooled,
        baselines=card.baselines(),
        no_skill=no_skill,
        groups=groups,
        evidence=summarise_evidence(prepared, card.series),
        input_notes=prepared.notes(),
        caveats=caveats,
        unused_updates=unused_updates,
        score_by_time=score_by_time,
        all_late=prepared.all_late,
        at_checkpoint=bool(protocol.at) and not prepared.timing.picks,
        all_binary=bool(prepared.data.is_binary.all()),
    )
