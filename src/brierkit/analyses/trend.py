"""The trend: whether the score, or overconfidence, changes with the date of the forecasts.

Each is regressed on that date. Where a reference shows how hard each question was, the score is
taken less the reference's, and both are compared among questions of like difficulty.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.calibration.hits import interval_cells
from brierkit.analyses.chances import WeightedForecasts, happened
from brierkit.analyses.evidence import (
    FEW_CLUSTERS,
    FEW_QUESTIONS,
    Evidence,
    Series,
    evidence_key,
    find_series,
    summarise_evidence,
)
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import cell_weights, largest_weight
from brierkit.analyses.timelines import local_time
from brierkit.arrays import Flags, Floats, Ints, dense, marked, ratio, sum_by
from brierkit.data import Forecasts, Note
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import on_reported_scale, reported_unit
from brierkit.engine.windows import DAY
from brierkit.errors import UsageError
from brierkit.stats.intervals import TAIL, unbounded_mean
from brierkit.stats.trend import Trends, fit_trends
from brierkit.stats.units import Units

YEAR = 365.25 * DAY
LEAST_FREEDOM = 4  # under this, a slope rests on a handful of forecasts at odd dates
MOST_PERIODS, FEWEST_IN_PERIOD = 6, 15
# Values of the columns `finding` and `calibration_finding`.
UNKNOWN, STEADY = "cannot tell", "no clear change"
BETTER, WORSE = "better", "worse"
BOLDER, WARIER = "more overconfident", "less overconfident"


@dataclass(frozen=True)
class TrendFacts:
    """What the trend found, beyond its rows."""

    units: Ints  # for each row
    infinite: Flags  # for each row: a loss is infinite
    tests_score: bool  # False for intervals with no reference, whose units differ
    undated: int  # answers that are left out, as they have no date
    evidence: Evidence
    input_notes: list[Note]


def has_trend_dates(prepared: Prepared) -> bool:
    """Test whether some column says when the forecasts were made, or their questions opened."""
    return prepared.timed or bool(prepared.data.questions["opens"].count())


def trend_prepared(prepared: Prepared, pooled: bool = False) -> Findings:
    """Fit each row's trends in the score and in overconfidence, on first forecasts."""
    _check_suited(prepared)
    by_default = _has_crowd(prepared, pooled)
    if by_default:
        prepared = prepared.under(replace(prepared.asked, reference="crowd"))
    first = prepared.without_reference().first_forecasts()
    cells, undated = _dated_cells(first)
    cells, rows = _against_reference(first, cells, pooled, only_if_usual=by_default)

    protocol, series = prepared.protocol, find_series(prepared)
    question, weight = cells["question"].to_numpy(), cells["weight"].to_numpy()
    key = evidence_key(prepared.data.questions, question, shared=True)
    units = Units.of(rows.code, weight, len(rows), key)
    about = _describe_rows(prepared, cells, rows)
    count = rows.question_counts(question, rows.code, pooled)
    enough = (count >= FEW_QUESTIONS) & (units.count >= FEW_CLUSTERS)
    enough &= (about["last"] - about["first"]).to_numpy() >= DAY

    # With no reference, overconfidence is compared among forecasts of like confidence.
    adjusted = about["adjusted"].to_numpy()[rows.code]
    difficulty = np.where(adjusted, cells["difficulty"].to_numpy(), 0)
    confidence = np.where(adjusted, difficulty, cells["confidence"].to_numpy())
    tests_score = not protocol.numeric or bool(protocol.rival)
    tests = int(tests_score) + int(not protocol.numeric or prepared.data.has_intervals)
    questions = Units.of(rows.code, weight, len(rows), question)
    fitter = _Fitter(cells, units, questions, series, enough, tests)
    score = fitter.fit("gap", cells["swing"].to_numpy(), difficulty)
    bias = fitter.fit("overconfidence", np.ones(cells.height), confidence)

    factor = on_reported_scale(1.0, protocol) - on_reported_scale(0.0, protocol)
    table = rows.table(
        n=count,
        change_per_year=factor * score.value,
        low=factor * score.value - abs(factor) * score.margin,
        high=factor * score.value + abs(factor) * score.margin,
        p_value=score.p_value,
        finding=score.finding(falling=BETTER, rising=WORSE),
        overconfidence_per_year=bias.value,
        overconfidence_low=bias.value - bias.margin,
        overconfidence_high=bias.value + bias.margin,
        calibration_p_value=bias.p_value,
        calibration_finding=bias.finding(falling=WARIER, rising=BOLDER),
        **about.with_columns(local_time(pl.col("first", "last"), prepared)).to_dict(),
    )
    facts = TrendFacts(
        units=units.count,
        infinite=sum_by(rows.code, np.isinf(cells["score"].to_numpy()), len(rows)) > 0,
        tests_score=tests_score,
        undated=undated,
        evidence=summarise_evidence(prepared, series),
        input_notes=prepared.notes(),
    )
    details = {"periods": _periods(prepared, cells.with_columns(row=rows.code))}
    return Findings("trend", table, protocol, first.cells().counts, [], "", details, facts=facts)


def _check_suited(prepared: Prepared) -> None:
    """Raise if the forecasts have no dates, or nothing that compares across questions."""
    protocol = prepared.protocol
    if not has_trend_dates(prepared):
        raise UsageError(
            "--trend needs to know when each forecast was made, and no column says. "
            "Name one with --col time=COLUMN."
        )
    prepared.data.require_dates()
    if protocol.numeric and not (protocol.rival or prepared.data.has_intervals):
        raise UsageError(
            "These scores are in their targets' units, so their trend would follow the targets' "
            "size. Name a forecaster to measure them against, with --reference NAME."
        )
    if protocol.before_first != "skip":
        raise UsageError("--trend goes by the forecasts that were made. Drop --before-first.")


def _has_crowd(prepared: Prepared, pooled: bool) -> bool:
    """Test whether the crowd takes the base rate's place, as it does where questions are shared."""
    shared = prepared.pairs > prepared.in_play.sum() and len(prepared.data.forecasters) > 1
    return bool(prepared.protocol.reference_kind == "base-rate" and shared and not pooled)


# The cells.


def _dated_cells(prepared: Prepared) -> tuple[pl.DataFrame, int]:
    """List the answers that have a date, and count those that have none."""
    cells = pl.concat(prepared.map(_batch_cells, largest_weight(prepared)))
    if prepared.protocol.numeric and prepared.data.has_intervals:
        missed = pl.col("below") + pl.col("above")
        intervals = interval_cells(prepared).select(
            "question", "entrant", confidence="stated", overconfidence=missed + pl.col("stated") - 1
        )
        cells = cells.drop("confidence", "overconfidence").join(
            intervals, ["question", "entrant"], maintain_order="left"
        )
    dated = np.concatenate(prepared.data.parts.gather(_dated_questions))
    kept = dated[cells["question"].to_numpy()]
    return cells.filter(kept), int(np.count_nonzero(~kept))


def _dated_questions(part: Forecasts) -> Flags:
    """Mark the questions that have an opening, or a forecast with a time."""
    dated = part.questions["opens"].is_not_null().to_numpy()
    if "time" not in part.forecasts:
        return dated
    timed = part.forecasts.select("question", "time").drop_nulls()["question"]
    return np.asarray(dated | marked(timed.to_numpy(), len(dated)))


def _batch_cells(scorer: BatchScorer, largest: float) -> pl.DataFrame:
    """List a batch's answers with their date, score and overconfidence, and the reference's part.

    `gap` is the score less the reference's, and `difficulty` the least that the reference could
    have lost. Each `swing` is the range of the figure over the outcomes.
    """
    own, batch, matched = scorer.own, scorer.batch, scorer.matched()
    confidence = overconfidence = np.full(len(own.question), np.nan)
    if not scorer.protocol.numeric:
        confidence, overconfidence = _confidence(scorer, largest)
    with np.errstate(invalid="ignore"):
        cells = pl.DataFrame(
            {
                **scorer.cell_ids(own),
                "weight": cell_weights(scorer, largest),
                "time": batch.time[own.forecast],
                "score": scorer.happened(own.mean, own.question),
                "own_swing": np.ptp(own.mean, axis=0),
                "confidence": confidence,
                "overconfidence": overconfidence,
            }
        ).filter(pl.col("weight") > 0)
        if matched is None:
            nothing = pl.lit(None, pl.Float64)
            return cells.with_columns(gap=nothing, swing=nothing, difficulty=nothing)
        mine, theirs = np.split(matched.mean, 2)
        gaps, difficulty = mine - theirs, theirs.min(axis=0)
        if scorer.protocol.numeric:  # as a share of the two losses' mean, which has no unit
            gaps, difficulty = np.nan_to_num(2 * ratio(gaps, mine + theirs)), 0 * difficulty
        beside = {
            **scorer.cell_ids(matched),
            "gap": scorer.happened(gaps, matched.question),
            "swing": np.ptp(gaps, axis=0),
            "difficulty": difficulty,
        }
    return cells.join(pl.DataFrame(beside), ["question", "entrant"], "left", maintain_order="left")


def _confidence(scorer: BatchScorer, largest: float) -> tuple[Floats, Floats]:
    """Average each cell's chance for its favourite, and that chance less whether it happened."""
    stated = WeightedForecasts.of(scorer, largest)
    p, y = stated.values, happened(scorer, stated)
    if scorer.batch.kind == "binary":
        p, y = np.vstack([1 - p, p]), np.vstack([1 - y, y])
    top = p.max(axis=0)
    favourite = np.isclose(p, top)  # those that tie share the credit
    right = (favourite * y).sum(axis=0) / favourite.sum(axis=0)
    size = len(scorer.own.question)
    totals = sum_by(stated.cell, np.array([top, top - right]) * stated.weight, size)
    confidence, overconfidence = ratio(totals, sum_by(stated.cell, stated.weight, size))
    return confidence, overconfidence


def _against_reference(
    prepared: Prepared, cells: pl.DataFrame, pooled: bool, only_if_usual: bool
) -> tuple[pl.DataFrame, Rows]:
    """Keep the cells that have a reference, or in a row that goes without, take the plain score.

    With `only_if_usual`, a row goes without unless at least half of its answers have one.
    """
    protocol, matched = prepared.protocol, pl.col("gap").is_not_null()
    compared = pl.lit(protocol.reference_kind not in ("none", "base-rate"))
    if only_if_usual:
        compared = matched.mean().over("row") >= 0.5
    cells = cells.with_columns(row=prepared.rows(cells, pooled).code).with_columns(
        compared=compared
    )
    plain = pl.lit(np.nan) if protocol.numeric else pl.col("score")
    cells = cells.filter(matched | ~pl.col("compared")).with_columns(
        gap=pl.when("compared").then("gap").otherwise(plain),
        swing=pl.when("compared").then("swing").otherwise("own_swing"),
    )
    return cells, prepared.rows(cells, pooled)


def _describe_rows(prepared: Prepared, cells: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Find each row's dates, and whether it has a reference that shows how hard questions were."""
    protocol, difficulty = prepared.protocol, pl.col("difficulty")
    varies = (difficulty.max() - difficulty.min() > 1e-9).fill_null(False)
    shows = pl.lit(True) if protocol.numeric else varies & (protocol.reference_label != "ex ante")
    by_row = cells.with_columns(row=rows.code).group_by("row")
    about = by_row.agg(
        compared=pl.col("compared").first(),
        adjusted=pl.col("compared").first() & shows,
        first=pl.col("time").min(),
        last=pl.col("time").max(),
    )
    return about.sort("row").drop("row")


# The fits.


@dataclass(frozen=True)
class _Change:
    """Each row's change in a year, corrected for the number of tests. NaN if it cannot be told."""

    value: Floats
    margin: Floats
    p_value: Floats

    def finding(self, falling: str, rising: str) -> pl.Series:
        """Name each row's change."""
        cases = [np.isnan(self.p_value), self.p_value >= 2 * TAIL, self.value < 0]
        return pl.Series([UNKNOWN, STEADY, falling, rising]).gather(np.select(cases, [0, 1, 2], 3))


@dataclass(frozen=True)
class _Fitter:
    """Fits a column of the cells against time."""

    cells: pl.DataFrame
    units: Units
    questions: Units
    series: Series | None
    enough: Flags  # for each row
    tests: int  # which share the 5% of false alarms equally (Bonferroni)

    def fit(self, name: str, swing: Floats, covariate: Floats) -> _Change:
        """Estimate the column's change in a year. A series gets the wider of two intervals."""
        cells, tail = self.cells, TAIL / self.tests
        years, values = cells["time"].to_numpy() / YEAR, cells[name].to_numpy()
        swing = np.where(np.isfinite(swing), swing, 0)
        slopes = fit_trends(
            self.units, self.questions, cells["weight"].to_numpy(), years, values, swing, covariate
        )
        margin, p_value = slopes.margin(tail), slopes.p_value()
        if self.series is not None:
            serial = self._as_series(slopes, self.series)
            margin = np.fmax(margin, serial.margin(tail))
            p_value = np.fmax(p_value, serial.p_value())
        known = self.enough & (slopes.freedom >= LEAST_FREEDOM) & np.isfinite(slopes.error)
        figures = slopes.value, margin, np.minimum(self.tests * p_value, 1)
        return _Change(*(np.where(known, figure, np.nan) for figure in figures))

    def _as_series(self, slopes: Trends, series: Series) -> Trends:
        """Take the errors from the cosine estimator. The trend uses up its slowest wave."""
        question = self.cells["question"].to_numpy()
        covariance, waves = series.covariance(self.units, question, slopes.influence[None])
        freedom = np.maximum(waves - 1, 1)
        return replace(
            slopes, error=np.sqrt(covariance[:, 0, 0] * waves / freedom), freedom=freedom
        )


def _periods(prepared: Prepared, cells: pl.DataFrame) -> pl.DataFrame:
    """Cut each row's answers by date into a few periods of about equal count, and average each."""
    count = (pl.len() // FEWEST_IN_PERIOD).clip(1, MOST_PERIODS)
    period = ((pl.col("time").rank("min") - 1).cast(pl.Int64) * count // pl.len()).over("row")
    weight, time, protocol = pl.col("weight"), pl.col("time"), prepared.protocol
    cells = cells.with_columns(period=period)
    periods = cells.group_by("row", "period").agg(
        (pl.col("score", "gap", "overconfidence") * weight).sum() / weight.sum(),
        first=time.min(),
        last=time.max(),
        time=time.median().cast(pl.Int64),
        n=pl.col("question").n_unique(),
    )
    scale = reported_unit(protocol)
    return periods.sort("row", "period").with_columns(
        local_time(pl.col("first", "last", "time"), prepared),
        on_reported_scale(pl.col("score"), protocol).alias("score"),
        gap=on_reported_scale(pl.col("gap"), protocol) - on_reported_scale(0.0, protocol),
        score_margin=scale * _period_margins(prepared, cells, "score"),
        gap_margin=scale * _period_margins(prepared, cells, "gap"),
        overconfidence_margin=_period_margins(prepared, cells, "overconfidence"),
    )


def _period_margins(prepared: Prepared, cells: pl.DataFrame, name: str) -> Floats:
    """Compute half the width of a rough 95% interval for a column's mean in each period."""
    keys, line = dense(cells["row"].to_numpy() * MOST_PERIODS + cells["period"].to_numpy())
    key = evidence_key(prepared.data.questions, cells["question"].to_numpy(), shared=True)
    units = Units.of(line, cells["weight"].to_numpy(), len(keys), key)
    with np.errstate(invalid="ignore"):
        low, high = unbounded_mean(units, units.merged(cells[name].to_numpy()), True).interval
        return (high - low) / 2
