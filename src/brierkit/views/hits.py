"""A log's intervals in words and tables, for the score, the calibration and the report."""

import math
from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.calibration.diagnosis import CLEAR
from brierkit.analyses.calibration.hits import Hits
from brierkit.analyses.findings import Findings
from brierkit.data import plural
from brierkit.views.blocks import (
    Block,
    Column,
    Facts,
    Table,
    count,
    figure,
    interval,
    labels,
    percent,
    span,
    stated_percent,
)
from brierkit.views.notes import sample_words, shortage


def times(factor: float | None) -> str:
    """Format a factor on the width, such as "1.8×"."""
    if factor is None or math.isinf(factor):
        return "-"
    return f"{_multiple(factor)}×"


def _multiple(factor: float) -> str:
    """Format a finite factor with two significant digits, or as a whole number from 10."""
    return f"{factor:,.0f}" if factor >= 10 else f"{factor:.2g}"


def judged_by_hits(findings: Findings) -> bool:
    """Test whether the scores are those of a log's intervals, with no rival to set them against."""
    return "hit_rate" in findings.rows and not findings.protocol.rival


def with_hits_verdict(findings: Findings, verdict: str) -> str:
    """Add the verdict on any intervals to that on the rest of a log, or put it in its place.

    A mean interval score says little without a reference, as it depends on the questions.
    """
    hits, protocol = Hits.of(findings), findings.protocol
    if hits is None or hits.rows.is_empty():
        return verdict
    if protocol.numeric and (findings.analysis == "calibration" or not protocol.rival):
        return hits_verdict(hits)
    return f"{verdict} {hits_verdict(hits)}"


def hits_verdict(hits: Hits) -> str:
    """Say whether the intervals held the actual value as often as stated, and what to change."""
    rows = hits.rows
    if rows.height != 1:
        return _verdict_on_many(rows)
    row = rows.row(0, named=True)
    sample = sample_words(row["n"], row["units"], "interval")
    stated = f"{percent(row['stated'])} stated"
    if hits.levels.height > 1:
        stated += " on average"
    rate = f"On {sample}, {percent(row['hit_rate'])} held the actual value, against {stated}"
    if row["finding"] == CLEAR:
        if lack := shortage(row["n"], row["units"]):
            return f"{rate}: {lack} to tell whether they are wide enough.{_lopsided(row)}"
        return f"{rate}: no clear sign that they are too narrow or too wide.{_lopsided(row)}"
    return f"{rate}: they are {row['finding']}. {_remedy(row)}{_lopsided(row)}"


def hits_advice(row: dict[str, Any]) -> str:
    """Say what one forecaster should do differently with their intervals."""
    held = (
        f"{percent(row['hit_rate'])} held the actual value, against {percent(row['stated'])} stated"
    )
    if row["finding"] != CLEAR and math.isinf(row["widen_by"]):
        return f"Give every interval some width: {held}.{_lopsided(row)}"
    if row["finding"] != CLEAR:
        factor = _multiple(row["widen_by"])
        return f"Make your intervals about {factor} times as wide: {held}.{_lopsided(row)}"
    if row["lopsided"] is not None:
        return _lopsided(row).strip()
    if shortage(row["n"], row["units"]):
        return f"It is too early to say: too few have resolved ({row['units']:,}). Keep logging."
    return f"Nothing needs changing so far: {held}, which is within luck."


def _remedy(row: dict[str, Any]) -> str:
    """Say how wide the intervals should have been."""
    if math.isinf(row["widen_by"]):
        return "Too many had no width at all."
    return f"They should have been {_multiple(row['widen_by'])} times as wide."


def _lopsided(row: dict[str, Any]) -> str:
    """Say, after a space, on which side the misses fell, if they clearly favour one."""
    if row["lopsided"] is None:
        return ""
    direction = "higher" if row["lopsided"] == "above" else "lower"
    return f" Most misses fell {row['lopsided']} the interval, so aim {direction}."


def _verdict_on_many(rows: pl.DataFrame) -> str:
    """Count the rows whose intervals are too narrow, and too wide."""
    if rows.is_empty():
        return "No interval has an actual value yet."
    forecasters = rows["forecaster"].n_unique()
    whole = plural(rows.height, {1: "group", rows.height: "forecaster"}.get(forecasters, "result"))
    rates = rows["hit_rate"].sort()
    lead = f"Across {whole}, from {span(rates[0], rates[-1], percent)} of the intervals held"
    counts = [(rows.filter(finding=fault).height, fault) for fault in ("too narrow", "too wide")]
    faults = " and ".join(f"{fault} for {number:,} of them" for number, fault in counts if number)
    if not faults:
        return f"{lead} the actual value. For none are they clearly too narrow or too wide."
    return f"{lead} the actual value. They are clearly {faults}."


def hits_blocks(findings: Findings) -> list[Block]:
    """Tabulate any intervals: one row's by their confidence, or else a line for each row."""
    hits = Hits.of(findings)
    if hits is None or hits.rows.is_empty():
        return []
    columns = [
        figure("Stated", "stated", stated_percent if hits.rows.height == 1 else percent),
        count("N", "n"),
        figure("Held", "hit_rate", percent),
        interval("hit_rate_low", "hit_rate_high", percent),
        figure("Below", "below", percent),
        figure("Above", "above", percent),
    ]
    title = "Intervals: did they hold the actual value as often as stated?"
    if hits.rows.height > 1:
        named = labels(replace(findings, rows=hits.rows))
        finding = Column("Finding", lambda row: row["finding"].replace(CLEAR, "-"), text=True)
        widen = figure("Width", "widen_by", times)
        key = Facts([("Width", "How many times as wide they should have been.")])
        return [Table(hits.rows, [*named, *columns, widen, finding], title), key]
    row = hits.rows.row(0, named=True)
    misses = f"{percent(row['below'])} fell below the interval and {percent(row['above'])} above"
    lines = [("Misses", misses), ("Width", _width_words(row))]
    return [Table(hits.levels, columns, title), Facts(lines)]


def _width_words(row: dict[str, Any]) -> str:
    """Word the factor on the width that would have given the stated hit rate, with its limits."""
    if math.isinf(row["widen_by"]):
        return "No factor is enough, since too many intervals had no width"
    words = f"{times(row['widen_by'])} as wide would have held {percent(row['stated'])}"
    limits = width_limits(row)
    return f"{words} (95% interval {limits})" if limits else words


def width_limits(row: dict[str, Any]) -> str:
    """Word the 95% interval of the factor on the width. Empty if it rules nothing out."""
    low, high = times(row["widen_by_low"]), times(row["widen_by_high"])
    if low == "-" or (high == "-" and row["widen_by_low"] == 0):
        return ""
    return f"{low} or more" if high == "-" else f"{low} to {high}"
