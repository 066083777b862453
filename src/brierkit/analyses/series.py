"""Questions that follow each other in time, so that their errors may be autocorrelated."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from brierkit.analyses.gaps import Estimate
from brierkit.analyses.intervals import TAIL
from brierkit.analyses.units import Units
from brierkit.arrays import Flags, Floats, Ints, ratio, stable_order
from brierkit.engine import Prepared
from brierkit.engine.windows import DAY, NEVER, microseconds
from brierkit.stats.autocorrelation import cosine_covariance, cosine_waves

SHORTEST = 30  # dates. Fewer leave the cosine estimator under three degrees of freedom.
REGULAR_SHARE = 2 / 3  # of the steps, which leaves room for weekends and missing days
STEP_SLACK = 0.11  # February is this much shorter than January
SHORTEST_STEP = DAY // (24 * 12)  # five minutes
LEADING_DATE = r"^(\d{4}-\d\d-\d\d)"


@dataclass(frozen=True)
class Series:
    """The order of the questions in time."""

    place: Ints  # for each question
    declared: bool  # by --series, and not found from the dates

    def covers(self, units: Units) -> Flags:
        """The rows that are treated as a series."""
        return units.count >= (1 if self.declared else SHORTEST)

    def unit_places(self, units: Units, question: Ints) -> Ints:
        """Each unit's place, given each cell's question. A cluster has its last question's."""
        if units.of_cell is None:
            return self.place[question]
        last = np.zeros(len(units.row), np.int64)
        np.maximum.at(last, units.of_cell, self.place[question])
        return last

    def in_order(self, units: Units, question: Ints) -> Ints:
        """The units that carry weight, by row and then by time."""
        order = stable_order(units.row, self.unit_places(units, question))
        return order[units.weight[order] > 0]

    def covariance(self, units: Units, question: Ints, terms: Floats) -> tuple[Floats, Floats]:
        """The covariance of each row's sums of `terms`, and its degrees of freedom.

        `terms` is shaped (variables, units). The covariance is NaN in the rows not covered.
        """
        covariance = cosine_covariance(terms[:, self.in_order(units, question)], units.count)
        covariance[~self.covers(units)] = np.nan
        return covariance, cosine_waves(units.count).astype(np.float64)

    def mean_error(self, units: Units, values: Floats, question: Ints) -> tuple[Floats, Floats]:
        """The standard error of each row's mean, and its degrees of freedom.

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
        """The interval of a mean, widened to the cosine estimator's where that is wider.

        `rows` may mark the only rows to widen. The usual interval is kept as a floor, since only
        it allows for a miss that has yet to happen.
        """
        error, freedom = self.mean_error(units, values, question)
        if rows is not None:
            error[~rows] = np.nan

        def limits(tail: Floats | float) -> tuple[Floats, Floats]:
            low, high = mean.limits(tail)
            with np.errstate(invalid="ignore"):
                reach = -special.stdtrit(freedom, tail) * error
                return np.fmin(low, mean.value - reach), np.fmax(high, mean.value + reach)

        return Estimate(mean.value, limits)

    def margin(self, units: Units, values: Floats, question: Ints) -> Floats:
        """Half the width of the cosine estimator's 95% interval. NaN in the rows not covered."""
        error, freedom = self.mean_error(units, values, question)
        return np.asarray(-special.stdtrit(freedom, TAIL) * error)


def residuals(units: Units, values: Floats) -> Floats:
    """Each unit's weighted distance from its row's mean, given the values of the cells."""
    with np.errstate(invalid="ignore"):
        merged = units.merged(values)
        return units.weighted(merged - units.each(units.mean(merged)))


def find_series(prepared: Prepared) -> Series | None:
    """The questions' order, under --series or where there is one a date at regular steps."""
    declared = prepared.protocol.series
    if not (declared or prepared.protocol.infer_series):
        return None
    if not declared and (prepared.data.unsure_dates or prepared.data.questions["cluster"].count()):
        return None
    dates = question_dates(prepared)
    if not declared and (dates is None or not _is_regular(prepared, dates)):
        return None
    return Series(question_places(prepared, dates), declared)


def question_dates(prepared: Prepared) -> Ints | None:
    """Each question's date in microseconds, or None if the questions have no dates.

    It is the scheduled close, or failing that the resolution, the opening or first forecast, or a
    date with which the question's id starts.
    """
    questions, windows = prepared.data.questions, prepared.windows
    if prepared.timed or any(questions[name].count() for name in ("closes", "resolves", "opens")):
        ended = np.where(windows.closes < NEVER, windows.closes, windows.resolves)
        return np.where(ended < NEVER, ended, windows.opens)
    ids = questions["question"]
    if ids.is_empty() or not ids.head(1).str.contains(LEADING_DATE).all():
        return None
    dates = ids.str.extract(LEADING_DATE).str.to_datetime("%F", time_unit="us", strict=False)
    return None if dates.has_nulls() else microseconds(dates)


def question_places(prepared: Prepared, dates: Ints | None) -> Ints:
    """Each question's rank by date and then id. With no dates, its place in the input."""
    if dates is None:
        return prepared.windows.id
    prepared.data.require_dates()
    table = pl.DataFrame({"date": dates, "question": prepared.data.questions["question"]})
    place = pl.arg_sort_by("date", "question").arg_sort().cast(pl.Int64)
    return table.select(place).to_series().to_numpy()


def _is_regular(prepared: Prepared, dates: Ints) -> bool:
    """Whether there is one question a date at regular steps, in all or in each `--by` group."""
    dates, group = dates[prepared.in_play], prepared.grouping.question_group[prepared.in_play]
    if len(dates) < SHORTEST:
        return False
    ordered = np.sort(dates)
    if _are_regular_steps(ordered[1:] - ordered[:-1]):
        return True
    if not group.any() or np.bincount(group).max() < SHORTEST:
        return False
    order = stable_order(group, dates)
    return _are_regular_steps(np.diff(dates[order])[np.diff(group[order]) == 0])


def _are_regular_steps(steps: Ints) -> bool:
    """A repeated date is one irregular step, so a stray row does not end a series."""
    if np.mean(steps > 0) < REGULAR_SHARE:
        return False
    usual = np.median(steps)
    # Rows stamped seconds apart were logged by a script. That says nothing of the questions.
    if usual < SHORTEST_STEP:
        return False
    return bool(np.mean(np.abs(steps - usual) <= STEP_SLACK * usual) >= REGULAR_SHARE)
