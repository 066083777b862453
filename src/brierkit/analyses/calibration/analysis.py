"""Calibration's options, and its result."""

from dataclasses import dataclass, replace

import numpy as np

from brierkit.analyses.buckets import Bins, largest_weight
from brierkit.analyses.calibration import words
from brierkit.analyses.calibration.gather import Gathered, distinct_values
from brierkit.analyses.calibration.judged import Judged, nested
from brierkit.analyses.calibration.numeric import Coverage
from brierkit.analyses.calibration.points import Points
from brierkit.analyses.calibration.slope import slopes
from brierkit.analyses.checks import checks
from brierkit.analyses.findings import Findings
from brierkit.analyses.scorecard import Pooling
from brierkit.analyses.units import Units
from brierkit.arrays import ratio
from brierkit.data import Forecasts
from brierkit.engine import Protocol, Study, prepare
from brierkit.engine.windows import NEVER
from brierkit.errors import UsageError, quote
from brierkit.options import option

MOST_BINS = 10_000
MOST_RANK_BINS = 100
Z = 1.959963984540054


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
    study = prepare(data, protocol)
    analyse = _numbers if study.protocol.numeric else _probabilities
    findings = analyse(study, bins, options.pooled, timing_chosen=bool(protocol.every))
    said = dict(study.protocol.words)
    if protocol.before_first != "reference":
        del said["reference"]  # it plays no part here
    notes = study.notes() + findings.notes
    return replace(findings, protocol=replace(study.protocol, words=said), notes=notes)


def _numbers(study: Study, bins: Bins | None, pooled: bool, timing_chosen: bool) -> Findings:
    if bins is None or len(bins) > MOST_RANK_BINS:
        raise UsageError(
            f"For numeric forecasts --bins takes a count up to {MOST_RANK_BINS}, or edges."
        )
    cells = study.cells()
    own, labels = cells.own, study.rows(cells.own, pooled)
    size = len(labels)
    found = Coverage.of(study, labels, pooled, bins, largest_weight(study))
    rows = labels.table(
        score=Units.of(labels.code, own["weight"].to_numpy(), size).mean(own["score"].to_numpy()),
        n=labels.question_counts(own["question"].to_numpy(), labels.code, pooled),
        interval_coverage_50=found.at(0.5, size),
        interval_coverage_90=found.at(0.9, size),
        finding=words.interval_findings(found.misses(size)),
        intervals=nested(found.coverage, size),
        ranks=nested(found.ranks, size),
    )
    verdict = words.verdict(rows, study.protocol, market=False)
    notes = words.interval_notes(study.protocol) + checks(study, cells)
    details = {"coverage": found.coverage, "ranks": found.ranks}
    return Findings("calibration", rows, study.protocol, cells.counts, notes, verdict, details)


def _probabilities(study: Study, bins: Bins | None, pooled: bool, timing_chosen: bool) -> Findings:
    data = study.data
    if study.protocol.rule == "spherical" and (data.questions["kind"] == "options").any():
        raise UsageError(
            "The spherical score of several options does not split into parts. "
            "Use --rule brier, log or rps."
        )
    bins = _distinct_bins(study) if bins is None else bins
    scored = judged = Judged.of(study, bins, pooled)
    leaky = _weights_follow_outcomes(study)
    if leaky and not timing_chosen:
        first = Judged.of(study.retimed(at="first"), bins, pooled, checked=False)
        judged = first if np.array_equal(first.rows.keys, scored.rows.keys) else scored
    figures = judged.fits.figures
    reach = Z * np.sqrt(figures["variance"] * judged.inflation)
    rows = scored.rows.table(
        **scored.decomposition,
        p_value=judged.test["p_value"],
        finding=words.findings(judged.test, data.priced),
        bias=ratio(figures["bias"], figures["stated"]).round(14) + 0.0,
        slope=figures["slope"],
        slope_low=figures["slope"] - reach,
        slope_high=figures["slope"] + reach,
        intercept=figures["intercept"],
        auc=figures["auc"],
        buckets=judged.buckets,
    )
    notes = words.notes(study, scored, judged, rows, leaky) + scored.notes
    verdict = words.verdict(rows, study.protocol, data.priced)
    tables = judged.fits.tables
    return Findings("calibration", rows, study.protocol, scored.counts, notes, verdict, tables)


def pooled_slope(study: Study) -> tuple[float, float, float]:
    """The slope and its 95% limits, over all forecasters and groups. NaN where there is none."""
    gathered = Gathered.of(study, Bins.equal(1), pooled=True)
    gathered.errors.clear()
    inflation = gathered.inflation(np.zeros(len(gathered.cells["score"]), np.int64), 1)
    one = np.zeros(len(gathered.values["p"]), np.int64)
    columns = (gathered.values.pop(name) for name in ("p", "weight", "yes", "squares"))
    line = slopes(Points.sorted(1, one, one, *columns).distinct())
    slope, reach = float(line["slope"][0]), float(Z * np.sqrt(line["variance"] * inflation)[0])
    return slope, slope - reach, slope + reach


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


def _distinct_bins(study: Study) -> Bins:
    values = np.unique(np.concatenate(study.map(distinct_values, largest_weight(study), MOST_BINS)))
    if len(values) > MOST_BINS:
        raise UsageError(
            f"--bins distinct would make over {MOST_BINS:,} buckets. Give a count or edges."
        )
    return Bins(values, values) if len(values) else Bins.equal(1)


def _weights_follow_outcomes(study: Study) -> bool:
    """Whether updates are weighted by how long their questions turned out to run."""
    windows = study.windows
    unplanned = windows.closes == NEVER
    if study.protocol.after_close == "stop":
        unplanned |= windows.resolves < windows.closes
    timed = study.setup.timing.mode == "every" and study.updated_pairs > 0
    return timed and bool(unplanned[study.in_play].any())
