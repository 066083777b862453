"""What counts as one piece of evidence: a question, a cluster of them, or a step in a series.

Questions in one cluster share their luck, so they form one unit. Questions in a series follow each
other in time, so their errors may be autocorrelated.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from brierkit.arrays import Flags, Floats, Ints, dense, ratio, stable_order, where_marked
from brierkit.data import Forecasts
from brierkit.engine import Prepared
from brierkit.engine.windows import DAY, NEVER, microseconds
from brierkit.readers.codes import ranks
from brierkit.stats.autocorrelation import cosine_covariance, cosine_waves
from brierkit.stats.folds import Timeline
from brierkit.stats.intervals import TAIL, Estimate, Pair, Tail
from brierkit.stats.units import Units

# Under these, an unclear result is put down to too little evidence.
FEW_QUESTIONS = 30
FEW_CLUSTERS = 20

SHORTEST_SERIES = 30  # dates. Fewer leave the cosine estimator under three degrees of freedom.
REGULAR_SHARE = 2 / 3  # of the steps, which leaves room for weekends and missing days
STEP_SLACK = 0.11  # February is this much shorter than January
SHORTEST_STEP = DAY // (24 * 12)  # five minutes
LEADING_DATE = r"^(\d{4}-\d\d-\d\d)"


def evidence_key(questions: pl.DataFrame, question: Ints, shared: bool = False) -> Ints | None:
    """Number each cell's cluster, as the `key` of `Units.of`. None if each cell is its own unit.

    `shared` says that a row may hold several cells of one question, as a pooled row does.
    """
    cluster = questions["cluster"]
    if cluster.null_count() == len(cluster):
        return question if shared else None
    key = ranks(cluster)
    if cluster.has_nulls():
        key = np.where(key == 0, np.arange(len(key)) + len(key) + 1, key)
    return dense(key)[1][question]


def shared_units(prepared: Prepared) -> Ints:
    """Number each question's unit of evidence, in the order of the questions' ids."""
    questions = prepared.data.questions
    key = evidence_key(questions, prepared.windows.id, shared=True)
    assert key is not None
    if _has_numbered_rows(prepared.data):  # the order is all that they have
        return key
    rank = pl.col("question").rank("ordinal").cast(pl.Int64) - 1
    table = questions.select(rank=rank, key=pl.Series(key))
    return table.select(pl.min("rank").over("key")).to_series().to_numpy()


@dataclass(frozen=True)
class Series:
    """The order of the questions in time."""

    place: Ints  # for each question
    declared: bool  # by --series, and not found from the dates

    def covers(self, units: Units) -> Flags:
        """Mark the rows that are treated as a series."""
        return units.count >= (1 if self.declared else SHORTEST_SERIES)

    def unit_places(self, units: Units, question: Ints) -> Ints:
        """Find each unit's place in time. A cluster has the place of its last question."""
        if units.of_cell is None:
            return self.place[question]
        last = np.zeros(len(units.row), np.int64)
        np.maximum.at(last, units.of_cell, self.place[question])
        return last

    def in_order(self, units: Units, question: Ints) -> Ints:
        """Sort the units that carry weight, by row and then by time."""
        order = stable_order(units.row, self.unit_places(units, question))
        return order[units.weight[order] > 0]

    def covariance(self, units: Units, question: Ints, terms: Floats) -> tuple[Floats, Floats]:
        """Estimate the covariance of each row's sums of `terms`, by the cosine estimator.

        `terms` is shaped (variables, units). Returns the covariance, which is NaN in the rows not
        covered, and its degrees of freedom.
        """
        covariance = cosine_covariance(terms[:, self.in_order(units, question)], units.count)
        covariance[~self.covers(units)] = np.nan
        return covariance, cosine_waves(units.count).astype(np.float64)

    def mean_error(self, units: Units, values: Floats, question: Ints) -> tuple[Floats, Floats]:
        """Estimate the standard error of each row's mean, and give its degrees of freedom.

        `values` and `question` are those of the cells from which `units` were made.
        """
        with np.errstate(invalid="ignore"):
            covariance, freedom = self.covariance(units, question, residuals(units, values)[None])
        error = ratio(np.sqrt(covariance[:, 0, 0]), units.total_weight)
        error[self.declared & (units.count == 1)] = np.inf
        return error, freedom

    def widened(
        self,
        mean: Estimate,
        units: Units,
        values: Floats,
        question: Ints,
        rows: Flags | None = None,
    ) -> Estimate:
        """Widen the interval of a mean to the cosine estimator's, where that is wider.

        `rows` may mark the only rows to widen. The usual interval is kept as a floor, since only
        it allows for a miss that has yet to happen.
        """
        error, freedom = self.mean_error(units, values, question)
        if rows is not None:
            error[~rows] = np.nan

        def limits(tail: Tail) -> Pair:
            low, high = mean.limits(tail)
            with np.errstate(invalid="ignore"):
                margin = -special.stdtrit(freedom, tail) * error
                return np.fmin(low, mean.value - margin), np.fmax(high, mean.value + margin)

        return Estimate(mean.value, limits)

    def margin(self, units: Units, values: Floats, question: Ints, tail: Tail = TAIL) -> Floats:
        """Compute half the width of the cosine estimator's interval. NaN in rows not covered."""
        error, freedom = self.mean_error(units, values, question)
        return np.asarray(-special.stdtrit(freedom, tail) * error)


def residuals(units: Units, values: Floats) -> Floats:
    """Compute each unit's weighted residual, w(x − mean), from the values of the cells."""
    with np.errstate(invalid="ignore"):
        merged = units.merged(values)
        return units.weighted(merged - units.each(units.mean(merged)))


def find_series(prepared: Prepared) -> Series | None:
    """Put the questions in order if they form a series, and otherwise return None.

    They form one under --series, or where there is one question a date at regular steps.
    """
    if prepared.protocol.series:
        return Series(question_places(prepared, question_dates(prepared)), declared=True)
    if not prepared.protocol.infer_series:
        return None
    if prepared.data.unsure_dates or prepared.data.questions["cluster"].count():
        return None
    dates = question_dates(prepared)
    if dates is None or not _is_regular(prepared, dates):
        return None
    return Series(question_places(prepared, dates), declared=False)


def question_dates(prepared: Prepared) -> Ints | None:
    """Find each question's date in microseconds, or None if the questions have no dates.

    It is the scheduled close, or failing that the resolution, the opening or first forecast, or a
    date with which the question's id starts.
    """
    questions, windows = prepared.data.questions, prepared.windows
    if _has_dates(prepared):
        ended = np.where(windows.closes < NEVER, windows.closes, windows.resolves)
        return np.where(ended < NEVER, ended, windows.opens)
    ids = questions["question"]
    if ids.is_empty() or not re.match(LEADING_DATE, ids[0]):
        return None
    dates = ids.str.extract(LEADING_DATE).str.to_datetime("%F", time_unit="us", strict=False)
    return None if dates.has_nulls() else microseconds(dates)


def question_timeline(prepared: Prepared) -> Timeline | None:
    """Find when each question was first forecast and when its outcome was known, if dates say.

    The outcome is known at the resolution, or failing that at the close or the last forecast.
    """
    dates, windows = question_dates(prepared), prepared.windows
    if dates is None or prepared.data.unsure_dates:
        return None
    if not _has_dates(prepared):
        return Timeline(dates, dates)
    known = np.where(windows.resolves < NEVER, windows.resolves, windows.horizon)
    return Timeline(windows.opens, known)


def _has_dates(prepared: Prepared) -> bool:
    """Test whether any column dates the forecasts or their questions."""
    questions = prepared.data.questions
    return prepared.timed or any(
        questions[name].count() for name in ("closes", "resolves", "opens")
    )


def question_places(prepared: Prepared, dates: Ints | None) -> Ints:
    """Rank the questions by date and then id. With no dates, keep the order of the input."""
    if dates is None:
        return prepared.windows.id
    prepared.data.require_dates()
    table = pl.DataFrame({"date": dates, "question": prepared.data.questions["question"]})
    place = pl.arg_sort_by("date", "question").arg_sort().cast(pl.Int64)
    return table.select(place).to_series().to_numpy()


def _is_regular(prepared: Prepared, dates: Ints) -> bool:
    """Test for one question a date at regular steps, overall or in each `--by` group."""
    dates, group = dates[prepared.in_play], prepared.grouping.question_group[prepared.in_play]
    if len(dates) < SHORTEST_SERIES:
        return False
    ordered = np.sort(dates)
    if _are_regular_steps(ordered[1:] - ordered[:-1]):
        return True
    if not group.any() or np.bincount(group).max() < SHORTEST_SERIES:
        return False
    order = stable_order(group, dates)
    return _are_regular_steps(np.diff(dates[order])[np.diff(group[order]) == 0])


def _are_regular_steps(steps: Ints) -> bool:
    """Test whether most steps between dates are close to their median.

    A repeated date counts as one irregular step, so a stray row does not end a series.
    """
    if np.mean(steps > 0) < REGULAR_SHARE:
        return False
    usual = np.median(steps)
    # Rows stamped seconds apart were logged by a script. That says nothing of the questions.
    if usual < SHORTEST_STEP:
        return False
    return bool(np.mean(np.abs(steps - usual) <= STEP_SLACK * usual) >= REGULAR_SHARE)


@dataclass(frozen=True)
class Evidence:
    """What the evidence behind a result is made of."""

    questions: int
    clusters: int  # as many as the questions, where none are clustered
    cluster_source: str | None  # the column or layout that the clusters came from
    clusters_are_events: bool  # the reader found events that each take several rows
    numbered_rows: bool  # the input had no ids, so each row was taken as a question
    from_arrays: bool
    in_series: bool
    series_declared: bool


def summarise_evidence(prepared: Prepared, series: Series | None) -> Evidence:
    """Count the questions in play and their clusters, and record how they were identified."""
    data = prepared.data
    played = where_marked(prepared.windows.id, prepared.in_play)
    key = evidence_key(data.questions, played)
    return Evidence(
        questions=len(played),
        clusters=len(played) if key is None else int(np.count_nonzero(np.bincount(key))),
        cluster_source=data.roles.get("cluster"),
        clusters_are_events=any(note.code == "events" for note in data.notes),
        numbered_rows=_has_numbered_rows(data),
        from_arrays=data.from_arrays,
        in_series=series is not None,
        series_declared=series is not None and series.declared,
    )


def _has_numbered_rows(data: Forecasts) -> bool:
    """Test whether the input had no ids, so that the reader numbered its rows."""
    if "question" in data.roles or data.layout is not None:
        return False
    return all(re.search(r"(^|:)\d+$", first) for first in data.questions["question"].head(1))
