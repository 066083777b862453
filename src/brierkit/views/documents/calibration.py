"""Calibration's figures: buckets and the score's parts for one row, a table for several."""

from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.analyses.calibration.diagnosis import CLEAR, OPTION_TOO_HIGH, OPTION_TOO_LOW
from brierkit.analyses.findings import Findings
from brierkit.views.blocks import (
    LISTED_ROWS,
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
    precise,
    span,
    stated_percent,
)
from brierkit.views.documents.calibration_verdict import describe, facts_of
from brierkit.views.documents.score import buckets_table
from brierkit.views.hits import hits_blocks
from brierkit.views.notes import nouns_of

__all__ = ["body", "describe"]

HINT = Text("For one in detail, give --forecaster NAME, --where or --pooled.")
LONGSHOTS = "1 is fair, more means that longshots were priced too high"
BAR = 30  # characters, for the fullest bin


def _finding(row: dict[str, Any]) -> str:
    """Word a row's finding for a table, naming the option if one is at fault."""
    finding = row["finding"] or ""
    if finding == OPTION_TOO_HIGH:
        return f"{row['option']} too high"
    if finding == OPTION_TOO_LOW:
        return f"{row['option']} too low"
    return "-" if finding == CLEAR else finding


FINDING = Column("Finding", _finding, True)


def body(findings: Findings) -> list[Block]:
    """Lay out one row in detail, or several in a table."""
    one, intervals = findings.rows.height == 1, hits_blocks(findings)
    if findings.protocol.numeric:
        return intervals or (_numeric_detail(findings) if one else _numeric_table(findings))
    return [*(_detail(findings) if one else _table(findings)), *intervals]


def _two_places(value: float | None) -> str:
    return number(value, 2)


def _ece_and_luck(row: dict[str, Any]) -> str:
    if row["chance_ece"] is None:
        return number(row["ece"])
    return f"{number(row['ece'])} ({number(row['chance_ece'])})"


def _table(findings: Findings) -> list[Block]:
    """Tabulate several rows of probabilities, with a key to the columns."""
    rows = findings.rows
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
    if facts_of(findings).priced:
        columns.append(figure("Slope", "slope", _two_places))
        key.append(("Slope", f"The favourite-longshot slope: {LONGSHOTS}."))
    else:
        columns.append(figure("Discr.", "discrimination"))
        key.append(("Discr.", "What the score gains by telling likely from unlikely."))
    columns.append(Column("ECE (luck)", _ece_and_luck))
    key.append(("ECE (luck)", "The expected calibration error, and what luck alone would give."))
    columns.append(FINDING)
    key.append(("Finding", "Given where the test of calibration has p under 0.05."))
    return [Table(rows, columns), Facts(key, spare=True), _hint(findings)]


def _hint(findings: Findings) -> Text:
    """Say how to see one row in detail. Neither arrays nor classes can be filtered."""
    facts = facts_of(findings)
    if facts.evidence.from_arrays:
        return Text("Every figure is in the result's rows, and its plot() draws the curves.")
    if facts.per_class:
        return Text("For each class's buckets and other figures, give --format json.")
    return HINT


def _numeric_table(findings: Findings) -> list[Block]:
    """Tabulate several rows of numeric forecasts, with their interval coverage."""
    columns = [
        *labels(findings),
        count("N", "n"),
        figure("Score", "score"),
        *(figure(f"In {n}%", f"interval_coverage_{n}", percent) for n in (50, 90)),
        FINDING,
    ]
    key = Facts([("In 50%", "How often the central 50% interval held the outcome.")])
    return [Table(findings.rows, columns), key, HINT]


def _numeric_detail(findings: Findings) -> list[Block]:
    """Lay out one row's interval coverage and rank histogram."""
    row = findings.rows.row(0, named=True)
    facts = [(column.header, column.cell(row)) for column in labels(findings)]
    facts.append(("Score", f"{precise(row['score'])}; {findings.protocol.direction}"))
    coverage, ranks = findings.details["coverage"], findings.details["ranks"]
    held = [
        Column("Interval", lambda line: stated_percent(line["level"])),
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
            spare=True,
            brief_rows=LISTED_ROWS,
        ),
    ]
    return [Facts(facts), *(table for table in tables if table.rows.height)]


def _detail(findings: Findings) -> list[Block]:
    """Lay out one row's buckets, the parts of its score, and its tests."""
    row = findings.rows.row(0, named=True)
    named = [(column.header, column.cell(row)) for column in labels(findings)]
    if row["score"] is None:
        return [Facts(named)]
    buckets = replace(
        buckets_table(pl.DataFrame(row["buckets"]), nouns_of(findings).question),
        title="Did things happen as often as forecast?",
    )
    tests = Facts(_test_facts(row, findings), spare=True)
    return [Facts(named), buckets, tests, _parts_table(row, findings)]


def _parts_table(row: dict[str, Any], findings: Findings) -> Table:
    """Tabulate how uncertainty, discrimination and miscalibration add up to the score."""
    facts = facts_of(findings).probabilities
    pooled = facts is not None and facts.options_pooled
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
    return Table(table, columns, "Where does the score come from?", spare=True)


def _error_facts(row: dict[str, Any], top_label: bool) -> list[tuple[str, str]]:
    """List observed over expected, and each ECE beside what luck alone would give."""
    facts = []
    ratio = row["observed_over_expected"]
    if ratio is not None:
        low, high = row["observed_over_expected_low"], row["observed_over_expected_high"]
        limits = "" if low is None else f" (95% interval {span(low, high, _two_places)})"
        facts.append(
            ("Obs./exp.", f"{_two_places(ratio)}{limits}; over 1, more happened than forecast")
        )
    if ratio is not None and row["calibration_in_the_large"] is not None:
        shift = number(row["calibration_in_the_large"], 2)
        facts.append(("In the large", f"{shift} in log-odds; under 0, the forecasts are too high"))
    names = {"ece": "ECE", "smooth_ece": "Smooth ECE", "classwise_ece": "Class ECE"}
    for column, name in names.items():
        if row[column] is None:
            continue
        text = precise(row[column])
        if column != "classwise_ece" and top_label:
            text += " for the likeliest option"
        if (chance := row[f"chance_{column}"]) is not None:
            text += f"; luck alone gives {precise(chance)}"
        facts.append((name, text))
    return facts


def _test_facts(row: dict[str, Any], findings: Findings) -> list[tuple[str, str]]:
    """List the test's p-value, the bias, the slope and the ROC area, each with its meaning."""
    tiny = row["p_value"] is not None and row["p_value"] < 0.001
    test = "<0.001" if tiny else f"= {number(row['p_value'])}"
    facts = [("Test", f"p {test}; under 0.05 is a sign of miscalibration")]
    if abs(points := 100 * row["bias"]) >= 0.05:
        side = "above" if points > 0 else "below"
        facts.append(("Bias", f"On average {abs(points):.1f} points {side} what happened"))
    found = facts_of(findings).probabilities
    facts += _error_facts(row, top_label=found is not None and found.has_options)
    if row["slope"] is not None:
        limits = span(row["slope_low"], row["slope_high"], _two_places)
        meaning = "1 is right, less is too bold, more is too timid"
        if facts_of(findings).priced:
            meaning = f"the favourite-longshot slope: {LONGSHOTS}"
        facts.append(("Slope", f"{_two_places(row['slope'])} (95% interval {limits}); {meaning}"))
    if row["auc"] is not None:
        facts.append(
            ("ROC area", f"{_two_places(row['auc'])}; 0.5 is guessing, 1 is a perfect ordering")
        )
    return facts
