"""From the tests to one p-value for each row, and the name of what is most clearly wrong."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.calibration.chunks import ForecastFigures
from brierkit.analyses.calibration.fit import CalibrationTests
from brierkit.analyses.calibration.numeric import Coverage
from brierkit.arrays import Flags, Floats
from brierkit.engine import Prepared
from brierkit.rules.registry import rule_of
from brierkit.stats.calibration.significance import (
    FURTHER_SHARE,
    LEVEL,
    TwoPartTest,
    combined_p_value,
)

# Values of the column `finding`.
CLEAR = "no clear miscalibration"
OPTION_TOO_HIGH, OPTION_TOO_LOW = "option too high", "option too low"

ONE_SIDED = 0.1  # the most weight under 50% in a log of confidence in one's own picks
FURTHER_LEVEL = LEVEL * FURTHER_SHARE


@dataclass(frozen=True)
class Diagnosis:
    """Three columns of the result."""

    p_value: Floats
    finding: pl.Series
    option: pl.Series  # the name of the one that is clearly off, if any is


def diagnose(prepared: Prepared, tests: CalibrationTests) -> Diagnosis:
    """Combine each row's tests, and name the fault that they show most clearly."""
    figures, two_part = tests.figures, tests.two_part
    option_p = option_z = option_position = top_label_p = np.full(len(two_part.p_value), np.nan)
    if (worst := figures.worst_option) is not None:
        option_p, option_z, option_position = worst.p_value, worst.z, worst.position.astype(float)
    if tests.top_label is not None:
        # A miss at certainty needs no second opinion.
        top_label_p = np.where(two_part.p_value == 0, np.nan, tests.top_label.p_value)
    p_value = combined_p_value(two_part.p_value, figures.curve_p_value, option_p, top_label_p)

    high, bold = two_part.z_high, two_part.z_bold
    two_part_rejects = (two_part.p_value < LEVEL) & ~two_part.only_certain_miss
    option_off = option_p < FURTHER_LEVEL
    option_leads = option_off & (~two_part_rejects | (2 * option_z**2 >= high**2 + bold**2))

    # Where nearly every forecast is over 50%, too high means too sure.
    about_confidence = (np.abs(bold) >= np.abs(high)) | is_one_sided(figures)
    too_sure = np.where(np.abs(bold) >= np.abs(high), bold, high) > 0
    # Where the two-part test shows nothing, that of the top label speaks for confidence.
    about_confidence = np.where(two_part_rejects, about_confidence, top_label_p < FURTHER_LEVEL)
    if tests.top_label is not None:
        too_sure = np.where(two_part_rejects, too_sure, _top_label_too_sure(tests.top_label))

    over, under = "overconfident", "underconfident"
    if prepared.data.priced:
        over, under = "reverse longshot bias", "favourite-longshot bias"
    finding = _first_match(
        (np.isnan(p_value), None),
        (p_value >= LEVEL, CLEAR),
        (option_leads & (option_z > 0), OPTION_TOO_HIGH),
        (option_leads, OPTION_TOO_LOW),
        (about_confidence & too_sure, over),
        (about_confidence, under),
        (two_part_rejects & (high > 0), "too high"),
        (two_part_rejects, "too low"),
        (two_part.only_certain_miss, "certain and wrong"),
        otherwise="curved",
    )
    position = pl.Series(np.where(option_off, option_position, np.nan), nan_to_null=True)
    return Diagnosis(p_value, finding, _option_names(prepared).gather(position.cast(pl.UInt32)))


def diagnose_intervals(coverage: Coverage) -> pl.Series:
    """Name each row's fault from the two intervals where faults show soonest.

    Forecasts are too narrow if the interval nearest 90% clearly held too few outcomes, and too wide
    if that nearest 50% clearly held too many. An outcome on an end counts against neither, since
    honest quantiles of counts often meet it.
    """
    level, row = pl.col("level"), np.arange(coverage.row_count)
    lines = coverage.intervals.with_columns(strictly_inside_low=coverage.strictly_inside_low)

    def holds_near(wanted: float, condition: pl.Expr) -> Flags:
        """Mark the rows whose interval nearest this level meets the condition."""
        nearest = lines.sort((level - wanted).abs(), level).unique("row", keep="first")
        return np.isin(row, nearest.filter(condition)["row"].to_numpy())

    return _first_match(
        (holds_near(0.9, pl.col("observed_high") < level), "too narrow"),
        (holds_near(0.5, pl.col("strictly_inside_low") > level), "too wide"),
        (np.isin(row, lines["row"].to_numpy()), CLEAR),
        otherwise=None,
    )


def _first_match(*cases: tuple[Flags, str | None], otherwise: str | None) -> pl.Series:
    """Give each row the name of the first case whose condition it meets, like SQL's CASE."""
    conditions, names = zip(*cases, strict=True)
    position = np.select(conditions, range(len(cases)), default=len(cases))
    return pl.Series([*names, otherwise]).gather(position)


def is_one_sided(figures: ForecastFigures) -> Flags:
    """Mark the rows whose forecasts read as confidence in a pick: nearly all are 50% or more."""
    return (figures.under_half <= ONE_SIDED) & (figures.mean_p > 0.5 + 1e-9)


def _top_label_too_sure(test: TwoPartTest) -> Flags:
    """Mark the rows in which the larger of the top label's two z scores is positive."""
    return np.where(np.abs(test.z_high) >= np.abs(test.z_bold), test.z_high, test.z_bold) > 0


def _option_names(prepared: Prepared) -> pl.Series:
    """Name the options of the first question in play that has some; or their splits, if ranked."""
    # One row first: taking the whole column would spell out a list that all questions share.
    questions = prepared.data.questions.select("kind", "options").filter(prepared.in_play)
    first = questions.filter(pl.col("kind") == "options", pl.col("options").is_not_null()).head(1)
    if first.is_empty():
        return pl.Series([None], dtype=pl.String)
    names: pl.Series = first["options"][0]
    if rule_of(prepared.protocol).ordered:
        return pl.concat([names.head(1), names.slice(1) + " or earlier"])
    return names
