"""Calibration in words: the verdict and the notes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.calibration.diagnosis import CLEAR, first_that_holds, is_one_sided
from brierkit.analyses.calibration.judged import Judged
from brierkit.analyses.evidence import FEW_CLUSTERS, FEW_QUESTIONS, sample_words, shortage
from brierkit.arrays import Flags, Floats, Ints
from brierkit.data import Note, plural
from brierkit.engine import Prepared, Protocol
from brierkit.engine.windows import NEVER
from brierkit.errors import quote
from brierkit.rules.registry import rule_of

SHORT_SERIES = 60  # dates, which give the cosine estimator 6 degrees of freedom
FIRST_FORECASTS = "each answer's first forecast, since one left standing goes stale."
# Each finding, and how it completes "These forecasts ...".
MEANINGS = {
    "too high": "run too high: things happened less often than forecast",
    "too low": "run too low: things happened more often than forecast",
    "overconfident": "are overconfident: they should sit further from 0% and 100%",
    "underconfident": "are underconfident: they could sit closer to 0% and 100%",
    "favourite-longshot bias": "show favourite-longshot bias: longshots won less often than "
    "priced, and favourites more often",
    "reverse longshot bias": "show a reverse favourite-longshot bias: longshots won more often "
    "than priced, and favourites less often",
    "curved": "are miscalibrated in places: too high at some chances and too low at others",
    "certain and wrong": "are not calibrated: something given 0% happened, or something given "
    "100% did not",
    "too narrow": "are overconfident: their intervals held the outcome less often than stated",
    "too wide": "are underconfident: their intervals held the outcome more often than stated",
}


def interval_findings(misses: Floats) -> pl.Series:
    return first_that_holds(
        {
            None: np.isnan(misses),
            CLEAR: misses == 0,
            "too narrow": misses < 0,
            "too wide": misses > 0,
        }
    )


def verdict(
    rows: pl.DataFrame,
    units: Ints,
    protocol: Protocol,
    market: bool,
    figures: Mapping[str, Floats | Flags] | None = None,
) -> str:
    """`units` counts each row's units of evidence, and `figures` are those of its `Fits`."""
    tested = rows.drop_nulls("finding")
    if tested.is_empty() and not rows["score"].is_null().all():
        return "No forecast has both ends of a central interval, so there is no coverage to check."
    if tested.is_empty():
        return "Nothing to check: no forecast with any weight stands on a resolved question."
    subject = "prices" if market else "forecasts"
    if rows.height == 1:
        row = {name: values[0] for name, values in (figures or {}).items()}
        return _one_row(row | rows.row(0, named=True), int(units[0]), subject)
    whole = plural(tested.height, row_noun(rows, protocol))
    flagged = tested.filter(pl.col("finding") != CLEAR)["finding"]
    if flagged.is_empty():
        lacks = set(map(shortage, rows["n"], units))
        if None not in lacks:
            lack = max(map(str, lacks))
            return f"None of the {whole} looks miscalibrated, but each has {lack} to tell."
        return f"None of the {whole} shows a clear sign of miscalibration."
    common, times = flagged.value_counts().sort("count", "finding", descending=True).row(0)
    how = common if times == len(flagged) else f"most often {common}"
    return (
        f"Of {whole}, {len(flagged):,} {'looks' if len(flagged) == 1 else 'look'} miscalibrated "
        f"({how}); chance alone would flag about 1 in 20."
    )


def _one_row(row: dict[str, Any], units: int, subject: str) -> str:
    finding, sample = row["finding"], sample_words(row["n"], units)
    lead = f"On {sample}, these {subject}"
    if finding == CLEAR:
        if lack := shortage(row["n"], units):
            count = units if units < row["n"] and row["n"] >= FEW_QUESTIONS else row["n"]
            return f"{lack.capitalize()} ({count}) to tell whether these {subject} are calibrated."
        if row.get("short_series"):
            return (
                f"Too few dates ({units}) in this series to tell whether these {subject} are "
                "calibrated."
            )
        return f"{lead} show no clear sign of miscalibration."
    if (row.get("slope_high") or 0) < 0:
        return (
            f"{lead} point the wrong way: the higher the forecast, the less often it happened "
            f"(slope {row['slope']:.2f}, where 1 is right). Check what they are chances of."
        )
    if finding.startswith("option"):
        return f"{lead} put {_option_words(row)}."
    sentence = f"{lead} {MEANINGS[finding]}{_size_words(row)}."
    return f"{sentence} They also put {_option_words(row)}." if row.get("option") else sentence


def _option_words(row: dict[str, Any]) -> str:
    side = "high" if row["option_z"] > 0 else "low"
    rates = _rates(row["option_said"], row["option_happened"])
    return f"the option {quote(row['option'])} too {side} {rates}"


def _size_words(row: dict[str, Any]) -> str:
    """The estimate behind a finding, in brackets after a space. Empty if there is none."""
    if row["finding"] == "certain and wrong" and row["certain_misses"] >= 1:
        return f" ({plural(int(row['certain_misses']), 'time')})"
    if "said" not in row or row["finding"] in ("curved", "certain and wrong"):
        return ""
    if row["finding"] in ("too high", "too low") or row["slope"] is None:
        return f" {_rates(row['said'], row['happened'])}"
    if is_one_sided(row["under_half"], row["said"]) and abs(row["bias"]) >= 0.01:
        return f" {_rates(row['said'], row['happened'])}"
    return f" (slope {row['slope']:.2f}, where 1 is right)"


def _rates(said: float, happened: float) -> str:
    """With digits enough to tell the two apart."""
    digits = int(np.clip(np.ceil(-np.log10(abs(said - happened) + 1e-12)) - 1, 0, 6))
    if abs(said - happened) >= 0.02:
        digits = 0
    return f"({said:.{digits}%} forecast on average, {happened:.{digits}%} happened)"


def is_short_series(judged: Judged) -> Flags:
    """Mark the rows that are a series too short for the test to have much power."""
    return judged.dependence.serial & (judged.dependence.units < SHORT_SERIES)


def row_noun(rows: pl.DataFrame, protocol: Protocol) -> str:
    if not protocol.by:
        return "forecaster"
    return "group" if rows["forecaster"].n_unique() == 1 else "result"


def interval_notes(prepared: Prepared) -> list[Note]:
    """The notes on the calibration of numeric forecasts."""
    found = []
    if prepared.first_forecasts() is not prepared:
        found.append(Note("first_forecasts", f"Coverage and ranks use {FIRST_FORECASTS}"))
    if prepared.protocol.before_first != "skip":
        message = "Coverage and ranks leave out the forecasts that stand in for missing ones."
        found.append(Note("stand_ins", message))
    return found


def _weights_follow_durations(prepared: Prepared) -> bool:
    """Whether updates are weighted by how long their questions turned out to run."""
    windows = prepared.windows
    unplanned = windows.closes == NEVER
    if prepared.protocol.after_close == "stop":
        unplanned |= windows.resolves < windows.closes
    by_time = prepared.setup.timing.mode == "every" and prepared.updated_pairs > 0
    return (
        by_time
        and prepared.protocol.after_close != "longest"
        and bool(unplanned[prepared.in_play].any())
    )


def method_words(prepared: Prepared, scored: Judged) -> dict[str, str]:
    """The protocol's entries on how options and prices are judged."""
    found = {}
    if scored.fits.options and rule_of(prepared.protocol).ordered:
        found["splits"] = "Each is judged as a yes/no event: this option or an earlier one."
    if scored.fits.options and not scored.plan.apart:
        found["options"] = (
            "The questions differ in their options, so all options are pooled, and uncertainty is "
            "the score of giving every option the same chance."
        )
    if prepared.data.priced:
        found["prices"] = (
            "The slope measures favourite-longshot bias: above 1, longshots were priced too high "
            "and favourites too low."
        )
    return found


def notes(prepared: Prepared, scored: Judged, judged: Judged, rows: pl.DataFrame) -> list[Note]:
    protocol, fits = prepared.protocol, judged.fits

    def where(count: int) -> str:
        return f" in {plural(count, 'row')}" if rows.height > 1 else ""

    units = judged.dependence.units
    clear = (rows["finding"] == CLEAR).fill_null(False).to_numpy()
    few_clusters = (units < FEW_CLUSTERS) & (units < rows["n"].to_numpy() / 2)
    weak = int(np.count_nonzero(clear & few_clusters))
    short = int(np.count_nonzero(clear & is_short_series(judged)))
    certain = int(fits.figures["certain_misses"][~np.isnan(fits.figures["slope"])].sum())
    messages = {
        "first_forecasts": judged is not scored
        and f"The buckets, curve, test and slope use {FIRST_FORECASTS} The score and its parts "
        "weight updates by time, as everything does under --every continuous.",
        "weights_follow_durations": _weights_follow_durations(prepared)
        and "Updates are weighted by how long each question turned out to run. If questions end "
        "early when they happen, honest forecasts look too low. Check with --at first.",
        "weak_test": weak
        and f"With under {FEW_CLUSTERS} clusters{where(weak)}, the test takes each to move as one, "
        "and can miss even a large fault.",
        "short_series": short
        and f"With a series of under {SHORT_SERIES} dates{where(short)}, the test can miss even a "
        "large fault.",
        "stand_ins": protocol.before_first != "skip"
        and "The forecasts that stand in for missing ones are judged too, each at its mean over "
        "the gap that it fills.",
        "infinite_score": rows["score"].is_infinite().any()
        and "A forecast gave 0% to what happened, so the log score and its miscalibration are "
        "infinite. Set a --floor, such as 0.001, to bound them.",
        "slope_clipped": certain
        and f"{plural(certain, 'forecast')} of exactly 0% or 100% missed. For the slope alone, "
        "such forecasts are moved just inside certainty, and it is sensitive to how far.",
        "parts_on_grid": scored.plan.steps
        and f"On an input this large, each row's forecasts are merged into {scored.plan.steps:,} "
        "steps for the parts, curves, slope and further tests. The score and buckets are exact.",
        "few_redraws": (fits.draws < 99 and judged.dependence.independent.any())
        and f"With so many forecasts, each chance level rests on {fits.draws} redraws and is "
        "rough. --forecaster NAME gives a finer one.",
    }
    return [Note(code, text) for code, text in messages.items() if isinstance(text, str)]
