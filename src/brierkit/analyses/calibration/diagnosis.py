"""From the tests to one p-value for each row, and the name of what is most clearly wrong."""

from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.calibration.judged import Judged
from brierkit.analyses.calibration.significance import FURTHER_SHARE, LEVEL, combined_p_value
from brierkit.arrays import Flags, Floats
from brierkit.engine import Prepared
from brierkit.rules.registry import rule_of

CLEAR = "no clear miscalibration"
ONE_SIDED = 0.1  # the most weight under 50% in a log of confidence in one's own picks


def diagnose(prepared: Prepared, judged: Judged) -> dict[str, Any]:
    """Each row's `p_value`, `finding`, and the `option` that is clearly off, if any is."""
    figures = judged.fits.figures | judged.test
    untested = np.full(len(figures["p_value"]), np.nan)
    two_part, high, bold = figures["p_value"], figures["z_high"], figures["z_bold"]
    curve, option, top = (figures.get(x, untested) for x in ("curve_p", "option_p", "top_p_value"))
    top = np.where(two_part == 0, np.nan, top)  # a miss at certainty needs no second opinion
    p_value = combined_p_value(two_part, curve, option, top)

    option_z, option_off = figures.get("option_z", untested), option < LEVEL * FURTHER_SHARE
    top_off = top < LEVEL * FURTHER_SHARE
    straight = (two_part < LEVEL) & (figures["only_refuted"] == 0)
    by_option = option_off & (~straight | (2 * option_z**2 >= high**2 + bold**2))
    # Where nearly every forecast is over 50%, too high means too sure.
    by_spread = np.abs(bold) >= np.abs(high)
    about_confidence = by_spread | is_one_sided(figures["under_half"], figures["said"])
    too_sure = np.where(by_spread, bold, high) > 0
    if judged.plan.top_label:
        top_high, top_bold = figures["top_z_high"], figures["top_z_bold"]
        top_sure = np.where(np.abs(top_high) >= np.abs(top_bold), top_high, top_bold) > 0
        too_sure = np.where(straight, too_sure, top_sure)
    about_confidence = np.where(straight, about_confidence, top_off)
    over, under = "overconfident", "underconfident"
    if prepared.data.priced:
        over, under = "reverse longshot bias", "favourite-longshot bias"
    finding = first_that_holds(
        {
            None: np.isnan(p_value),
            CLEAR: p_value >= LEVEL,
            "option too high": by_option & (option_z > 0),
            "option too low": by_option,
            over: about_confidence & too_sure,
            under: about_confidence,
            "too high": straight & (high > 0),
            "too low": straight,
            "certain and wrong": figures["only_refuted"] > 0,
            "curved": p_value < LEVEL,
        }
    )
    position = np.where(option_off, figures.get("option", untested), np.nan)
    names = _option_names(prepared).gather(pl.Series(position, nan_to_null=True).cast(pl.UInt32))
    return {"p_value": p_value, "finding": finding, "option": names}


def is_one_sided(under_half: Floats, mean: Floats) -> Flags:
    """Whether the forecasts read as confidence in a pick, given their weight under 50%."""
    return (under_half <= ONE_SIDED) & (mean > 0.5 + 1e-9)


def first_that_holds(cases: dict[str | None, Flags]) -> pl.Series:
    return pl.Series(list(cases)).gather(np.argmax(list(cases.values()), axis=0))


def _option_names(prepared: Prepared) -> pl.Series:
    """The first list of options among the questions in play; under a ranked rule, its splits."""
    # One row first: taking the whole column would spell out a list that all questions share.
    questions = prepared.data.questions.select("kind", "options").filter(prepared.in_play)
    first = questions.filter(pl.col("kind") == "options", pl.col("options").is_not_null()).head(1)
    if first.is_empty():
        return pl.Series([None], dtype=pl.String)
    names: pl.Series = first["options"][0]
    if rule_of(prepared.protocol).ordered:
        return pl.concat([names.head(1), names.slice(1) + " or earlier"])
    return names
