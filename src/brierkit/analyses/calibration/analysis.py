"""Calibration's options, and its result."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins, largest_weight
from brierkit.analyses.calibration import words
from brierkit.analyses.calibration.gather import Gathered, distinct_values
from brierkit.analyses.calibration.numeric import Coverage
from brierkit.analyses.calibration.parts import parts
from brierkit.analyses.calibration.points import Points
from brierkit.analyses.calibration.probabilities import Fits, Fitter
from brierkit.analyses.calibration.significance import two_part_test
from brierkit.analyses.calibration.slope import slopes
from brierkit.analyses.checks import checks
from brierkit.analyses.findings import Findings
from brierkit.analyses.scorecard import Pooling
from brierkit.analyses.units import Units
from brierkit.arrays import Floats, ratio, together
from brierkit.data import Forecasts
from brierkit.engine import Cells, Protocol, Study, prepare
from brierkit.engine.losses import shown
from brierkit.engine.windows import NEVER
from brierkit.errors import UsageError, quote
from brierkit.options import option

MOST_BINS = 10_000
MOST_RANK_BINS = 100
Z = 1.959963984540054
LEVELS = ("score", "uncertainty", "uncertainty_corrected")  # the other parts are differences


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
    findings, cells = analyse(study, bins, options.pooled, timing_chosen=bool(protocol.every))
    said = dict(study.protocol.words)
    if protocol.before_first != "reference":
        del said["reference"]  # it plays no part here
    notes = study.notes() + findings.notes + checks(study, cells)
    return replace(findings, protocol=replace(study.protocol, words=said), notes=notes)


def _numbers(
    study: Study, bins: Bins | None, pooled: bool, timing_chosen: bool
) -> tuple[Findings, Cells]:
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
    notes = words.interval_notes(study.protocol)
    details = {"coverage": found.coverage, "ranks": found.ranks}
    return Findings(
        "calibration", rows, study.protocol, cells.counts, notes, verdict, details
    ), cells


def _probabilities(
    study: Study, bins: Bins | None, pooled: bool, timing_chosen: bool
) -> tuple[Findings, Cells]:
    data = study.data
    if study.protocol.rule == "spherical" and (data.questions["kind"] == "options").any():
        raise UsageError(
            "The spherical score of several options does not split into parts. "
            "Use --rule brier, log or rps."
        )
    bins = _distinct_bins(study) if bins is None else bins
    scored = Gathered.of(study, bins, pooled)
    fitter = Fitter(scored)
    fits = fitter.fits()
    decomposition = _decomposition(scored, fits)
    leaky = _weights_follow_outcomes(study)
    judged = scored
    if leaky and not timing_chosen:
        first = Gathered.of(study.retimed(at="first"), bins, pooled)
        if np.array_equal(first.rows.keys, scored.rows.keys):
            judged, fitter = first, Fitter(first)
            fits = fitter.fits()

    size = len(judged.rows)
    (test, inflation), buckets = together(
        lambda: (
            two_part_test(judged.cells, judged.units),
            judged.inflation(judged.rows.code, size),
        ),
        lambda: nested(judged.buckets(), size),
    )
    reach = Z * np.sqrt(fits.figures["variance"] * inflation)
    question = scored.cells["question"].to_numpy()
    rows = scored.rows.table(
        score=decomposition.pop("score"),
        n=scored.rows.question_counts(question, scored.rows.code, pooled),
        **decomposition,
        p_value=test["p_value"],
        finding=words.findings(test, data.priced),
        bias=ratio(fits.figures["bias"], fits.figures["stated"]).round(14) + 0.0,
        slope=fits.figures["slope"],
        slope_low=fits.figures["slope"] - reach,
        slope_high=fits.figures["slope"] + reach,
        intercept=fits.figures["intercept"],
        auc=fits.figures["auc"],
        buckets=buckets,
    )
    notes = words.notes(scored, fitter, fits, rows, leaky)
    verdict = words.verdict(rows, study.protocol, data.priced)
    found = Findings(
        "calibration", rows, study.protocol, scored.counts, notes, verdict, fits.tables
    )
    return found, Cells(scored.cells, None, scored.counts)


def pooled_slope(study: Study) -> tuple[float, float, float]:
    """The slope and its 95% limits, over all forecasters and groups. NaN where there is none."""
    gathered = Gathered.of(study, Bins.equal(1), pooled=True)
    columns = (gathered.values[name].to_numpy() for name in ("p", "weight", "yes", "squares"))
    one = np.zeros(gathered.values.height, np.int64)
    line = slopes(Points.sorted(1, one, one, *columns).distinct())
    inflation = gathered.inflation(np.zeros(gathered.cells.height, np.int64), 1)
    slope, reach = float(line["slope"][0]), float(Z * np.sqrt(line["variance"] * inflation)[0])
    return slope, slope - reach, slope + reach


def nested(table: pl.DataFrame, size: int) -> pl.Series:
    """A table that is sorted by `row`, as a list of records for each row."""
    lists = table.group_by(pl.col("row").set_sorted(), maintain_order=True).agg(
        records=pl.struct(pl.exclude("row"))
    )
    every = pl.DataFrame({"row": np.arange(size)})
    return every.join(lists, on="row", how="left", maintain_order="left")["records"].fill_null([])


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


def _decomposition(scored: Gathered, fits: Fits) -> dict[str, Floats]:
    """The score and its parts, on the scale that is shown."""
    protocol, units = scored.study.protocol, scored.units
    score = units.mean(units.merged(scored.cells["score"].to_numpy()))
    means = {name: ratio(fits.figures[name], scored.weight) for name in fits.figures}
    quadratic = protocol.rule not in ("log", "spherical") and protocol.multi != "winner"
    split = list(parts(score, means, np.where(scored.independent & quadratic, 1, np.nan)).items())
    figures = [("score", score), *split[:3], ("chance_miscalibration", means["chance"]), *split[3:]]
    origin = shown(0.0, protocol)
    unit = shown(1.0, protocol) - origin
    return {name: x * unit + (origin if name in LEVELS else 0.0) for name, x in figures}


def _weights_follow_outcomes(study: Study) -> bool:
    """Whether updates are weighted by how long their questions turned out to run."""
    windows = study.windows
    unplanned = windows.closes == NEVER
    if study.protocol.after_close == "stop":
        unplanned |= windows.resolves < windows.closes
    timed = study.setup.timing.mode == "every" and study.updated_pairs > 0
    return timed and bool(unplanned[study.in_play].any())
