"""Calibration: buckets and the score's parts for one row, a table for several."""

from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.calibration.diagnosis import CLEAR
from brierkit.analyses.findings import Findings
from brierkit.views.blocks import (
    Block,
    Column,
    Facts,
    Table,
    Text,
    count,
    figure,
    interval,
    labels,
    number,
    percent,
    span,
)
from brierkit.views.documents.score import buckets_table, precise

HINT = Text("For one in detail, give --forecaster NAME, --where or --pooled.")
LONGSHOTS = "1 is fair, more means that longshots were priced too high"
BAR = 30  # characters, for the fullest bin


def _finding(row: dict[str, Any]) -> str:
    finding = row["finding"] or ""
    if finding.startswith("option"):
        return f"{row['option']}{finding.removeprefix('option')}"
    return "-" if finding == CLEAR else finding


FINDING = Column("Finding", _finding, True)


def body(findings: Findings) -> list[Block]:
    if findings.protocol.numeric:
        return _numeric_card(findings) if findings.rows.height == 1 else _numeric_table(findings)
    return _card(findings) if findings.rows.height == 1 else _table(findings)


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def _two(value: float | None) -> str:
    return number(value, 2)


def _table(findings: Findings) -> list[Block]:
    rows, market = findings.rows, "prices" in findings.protocol.words
    columns = [
        *labels(findings),
        count("N", "n"),
        figure("Score", "score"),
        figure("Miscal.", "miscalibration"),
    ]
    key = [("Miscal.", "What the score loses because the chances given were off.")]
    if rows["chance_miscalibration"].count():
        columns.append(figure("Chance", "chance_miscalibration", number))
        key.append(("Chance", "What a calibrated forecaster would lose by luck alone."))
    if market:
        columns.append(figure("Slope", "slope", _two))
        key.append(("Slope", f"The favourite-longshot slope: {LONGSHOTS}."))
    else:
        columns.append(figure("Discr.", "discrimination"))
        key.append(("Discr.", "What the score gains by telling likely from unlikely."))
    columns.append(FINDING)
    key.append(("Finding", "Given where the test of calibration has p under 0.05."))
    return [Table(rows, columns), Facts(key), HINT]


def _numeric_table(findings: Findings) -> list[Block]:
    columns = [
        *labels(findings),
        count("N", "n"),
        figure("Score", "score"),
        *(figure(f"In {n}%", f"interval_coverage_{n}", percent) for n in (50, 90)),
        FINDING,
    ]
    key = Facts([("In 50%", "How often the central 50% interval held the outcome.")])
    return [Table(findings.rows, columns), key, HINT]


def _numeric_card(findings: Findings) -> list[Block]:
    row = findings.rows.row(0, named=True)
    facts = [(column.header, column.cell(row)) for column in labels(findings)]
    facts.append(("Score", f"{precise(row['score'])}; {findings.protocol.direction}"))
    coverage, ranks = findings.details["coverage"], findings.details["ranks"]
    held = [
        Column("Interval", lambda line: f"{line['level'] * 100:.6g}%"),
        figure("Held", "observed", percent),
        interval("observed_low", "observed_high", percent),
    ]
    height = pl.col("share") / (pl.col("high") - pl.col("low"))
    ranked = [
        Column("Rank", lambda line: f"{line['low'] * 100:.4g}-{line['high'] * 100:.4g}%"),
        Column("Expected", lambda line: percent(line["high"] - line["low"])),
        figure("Outcomes", "share", percent),
        Column("", lambda line: "#" * round(BAR * line["height"]), True),
    ]
    tables = [
        Table(coverage, held, "Did the central intervals hold the outcome as often as stated?"),
        Table(
            ranks.with_columns(height=height / height.max()),
            ranked,
            "Where in the forecast did the outcome fall? Equal bars are calibrated.",
        ),
    ]
    return [Facts(facts), *(table for table in tables if table.rows.height)]


def _card(findings: Findings) -> list[Block]:
    row = findings.rows.row(0, named=True)
    named = [(column.header, column.cell(row)) for column in labels(findings)]
    if row["score"] is None:
        return [Facts(named)]
    buckets = replace(
        buckets_table(pl.DataFrame(row["buckets"])),
        title="Did things happen as often as forecast?",
    )
    return [Facts(named), buckets, _parts(row, findings), Facts(_checks(row, findings))]


def _parts(row: dict[str, Any], findings: Findings) -> Table:
    pooled = "options" in findings.protocol.words
    plain = "one chance for every option" if pooled else "always saying the base rate"
    chance = row["chance_miscalibration"]
    luck = "" if chance is None else f"; luck alone gives {precise(chance)}"
    lines = [
        ("Uncertainty", precise(row["uncertainty"]), f"{plain} scores this"),
        (
            "Discrimination",
            precise(-row["discrimination"], sign="+"),
            "telling likely from unlikely",
        ),
        ("Miscalibration", precise(row["miscalibration"], sign="+"), f"chances being off{luck}"),
        ("Score", precise(row["score"]), findings.protocol.direction),
    ]
    columns = [
        Column("Part", lambda line: line["part"], True),
        Column("Adds", lambda line: line["adds"]),
        Column("From", lambda line: line["from"], True),
    ]
    table = pl.DataFrame(lines, ["part", "adds", "from"], orient="row")
    return Table(table, columns, "Where does the score come from?")


def _checks(row: dict[str, Any], findings: Findings) -> list[tuple[str, str]]:
    test = p_value(row["p_value"])
    test = test if test.startswith("<") else f"= {test}"
    facts = [("Test", f"p {test}; under 0.05 is a sign of miscalibration")]
    if abs(points := 100 * row["bias"]) >= 0.05:
        side = "above" if points > 0 else "below"
        facts.append(("Bias", f"On average {abs(points):.1f} points {side} what happened"))
    if row["slope"] is not None:
        limits = span(row["slope_low"], row["slope_high"], _two)
        meaning = "1 is right, less is too bold, more is too timid"
        if "prices" in findings.protocol.words:
            meaning = f"the favourite-longshot slope: {LONGSHOTS}"
        facts.append(("Slope", f"{_two(row['slope'])} (95% interval {limits}); {meaning}"))
    if row["auc"] is not None:
        facts.append(("ROC area", f"{_two(row['auc'])}; 0.5 is guessing, 1 is a perfect ordering"))
    return facts
