"""Calibration's options, and its result."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins, largest_weight
from brierkit.analyses.calibration import words
from brierkit.analyses.calibration.diagnosis import diagnose
from brierkit.analyses.calibration.gather import Gathered, distinct_values
from brierkit.analyses.calibration.judged import Judged, nested
from brierkit.analyses.calibration.numeric import Coverage
from brierkit.analyses.calibration.probabilities import Chunk, map_chunks, sort_by_row
from brierkit.analyses.calibration.slope import FIGURES, slopes
from brierkit.analyses.checks import checks
from brierkit.analyses.evidence import evidence_words
from brierkit.analyses.findings import Findings
from brierkit.analyses.scorecard import Pooling
from brierkit.analyses.series import find_series
from brierkit.analyses.timing_notes import with_unused_updates
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Flags, Floats
from brierkit.data import Forecasts
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.errors import UsageError, quote
from brierkit.options import option
from brierkit.rules.registry import rule_of

MOST_BINS = 10_000
MOST_RANK_BINS = 100


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions(Pooling):
    bins: str = option(
        "10",
        "How many equal buckets; or their edges, such as 0,0.05,0.5,1; or distinct, for one "
        "bucket to each value.",
        metavar="BINS",
    )


def calibrate(data: Forecasts, protocol: Protocol, options: CalibrationOptions) -> Findings:
    bins = parse_bins(options.bins)
    prepared = prepare(data, protocol)
    analyse = _numbers if prepared.protocol.numeric else _probabilities
    findings = analyse(prepared, bins, options.pooled)
    said = dict(findings.protocol.words)
    if protocol.before_first != "reference":
        del said["reference"]  # it plays no part here
    notes = prepared.notes() + findings.notes
    findings = replace(findings, protocol=replace(prepared.protocol, words=said), notes=notes)
    return with_unused_updates(findings, prepared)


def _numbers(prepared: Prepared, bins: Bins | None, pooled: bool) -> Findings:
    if bins is None or len(bins) > MOST_RANK_BINS:
        raise UsageError(
            f"For numeric forecasts --bins takes a count up to {MOST_RANK_BINS}, or edges."
        )
    cells = prepared.cells()
    own, labels = cells.own, prepared.rows(cells.own, pooled)
    size = len(labels)
    series, question = find_series(prepared), own["question"].to_numpy()
    found = Coverage.of(prepared.first_forecasts(), labels, pooled, bins, series)
    key = evidence_key(prepared.data.questions, question, pooled)
    units = Units.of(labels.code, own["weight"].to_numpy(), size, key)
    rows = labels.table(
        score=units.mean(units.merged(own["score"].to_numpy())),
        n=labels.question_counts(question, labels.code, pooled),
        interval_coverage_50=found.at(0.5, size),
        interval_coverage_90=found.at(0.9, size),
        finding=words.interval_findings(found.misses(size)),
        intervals=nested(found.coverage, size),
        ranks=nested(found.ranks, size),
    )
    verdict = words.verdict(rows, units.count, prepared.protocol, market=False)
    notes = words.interval_notes(prepared) + checks(prepared, cells)
    details = {"coverage": found.coverage, "ranks": found.ranks}
    protocol = _with_words(prepared, evidence_words(prepared, series))
    return Findings("calibration", rows, protocol, cells.counts, notes, verdict, details)


def _probabilities(prepared: Prepared, bins: Bins | None, pooled: bool) -> Findings:
    data = prepared.data
    rule = rule_of(prepared.protocol)
    if rule.event_weight is None and (data.questions["kind"] == "options").any():
        raise UsageError(
            f"The {rule.title.lower()} of several options does not split into parts. "
            "Use --rule brier, log or rps."
        )
    bins = _distinct_bins(prepared) if bins is None else bins
    first = prepared.first_forecasts()
    scored = judged = Judged.of(prepared, bins, pooled, tested=first is prepared)
    if first is not prepared:
        judged = Judged.of(first, bins, pooled, checked=False)
        if not np.array_equal(judged.rows.keys, scored.rows.keys):
            scored = judged = Judged.of(prepared, bins, pooled)
    figures, diagnosis = judged.fits.figures, diagnose(prepared, judged)
    rows = scored.rows.table(
        **scored.decomposition,
        p_value=diagnosis["p_value"],
        finding=diagnosis["finding"],
        bias=(figures["said"] - figures["happened"]).round(14) + 0.0,
        **{name: figures[name] for name in FIGURES},
        auc=figures["auc"],
        option=diagnosis["option"],
        buckets=judged.buckets,
    )
    notes = words.notes(prepared, scored, judged, rows) + scored.notes
    units = judged.dependence.units
    evidence: dict[str, Floats | Flags] = {**figures, "short_series": words.is_short_series(judged)}
    verdict = words.verdict(rows, units, prepared.protocol, data.priced, evidence)
    protocol = _with_words(
        prepared, evidence_words(prepared, judged.series) | words.method_words(prepared, scored)
    )
    return Findings(
        "calibration", rows, protocol, scored.counts, notes, verdict, judged.fits.tables
    )


def _with_words(prepared: Prepared, more: dict[str, str]) -> Protocol:
    return replace(prepared.protocol, words={**prepared.protocol.words, **more})


def pooled_slope(prepared: Prepared) -> tuple[float, float, float]:
    """The slope and its 95% limits, over all forecasters and groups. NaN where there is none."""
    grouping = prepared.grouping
    ungrouped = replace(
        grouping,
        by=(),
        question_group=np.zeros_like(grouping.question_group),
        entrants=grouping.entrants.with_columns(group=pl.lit(0, pl.Int64)),
    )
    gathered = Gathered.of(replace(prepared, grouping=ungrouped), Bins.equal(1), pooled=True)
    if not len(gathered.rows):
        return np.nan, np.nan, np.nan
    gathered.errors.clear()

    def fit(chunk: Chunk) -> dict[str, Floats]:
        distinct = chunk.stated.distinct().together()
        return slopes(chunk.stated, distinct, chunk.dependence, chunk.unit)

    lengths = sort_by_row(gathered)
    (line,) = map_chunks(fit, gathered, lengths, lengths)
    return float(line["slope"][0]), float(line["slope_low"][0]), float(line["slope_high"][0])


def parse_bins(text: str) -> Bins | None:
    """None stands for a bucket to each value."""
    if text.strip().lower() == "distinct":
        return None
    try:
        given = [
            float(part.strip().removesuffix("%")) / (100 if "%" in part else 1)
            for part in text.strip("[]() ").replace(",", " ").split()
        ]
    except ValueError:
        given = []
    if len(given) == 1 and given[0].is_integer() and 1 <= given[0] <= MOST_BINS:
        return Bins.equal(int(given[0]))
    edges = np.array(given)
    rising = ((edges >= 0) & (edges <= 1)).all() and (np.diff(edges) > 0).all()
    if rising and edges.any() and len(edges) <= MOST_BINS:
        return Bins.between(np.union1d(edges, [0.0, 1.0]))
    raise UsageError(
        f"--bins cannot be {quote(text)}. Give a count from 1 to {MOST_BINS:,}, rising edges "
        "from 0 to 1 such as 0,0.05,0.5,1, or distinct."
    )


def _distinct_bins(prepared: Prepared) -> Bins:
    values = np.unique(
        np.concatenate(prepared.map(distinct_values, largest_weight(prepared), MOST_BINS))
    )
    if len(values) > MOST_BINS:
        raise UsageError(
            f"--bins distinct would make over {MOST_BINS:,} buckets. Give a count or edges."
        )
    return Bins(values, values) if len(values) else Bins.equal(1)
