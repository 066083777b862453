"""The trend: whether the score or overconfidence is changing, and the record period by period."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.trend import BETTER, BOLDER, STEADY, UNKNOWN, WARIER, WORSE, YEAR, TrendFacts
from brierkit.data import Note, plural
from brierkit.engine import ResolvedProtocol
from brierkit.views.blocks import (
    Block,
    Column,
    Facts,
    Table,
    count,
    day,
    figure,
    interval,
    labels,
    number,
    p_value,
    signed,
    span,
)
from brierkit.views.notes import evidence_words, nouns, sample_words, shortage

OVERCONFIDENCE = "the confidence stated, less how often it was right"
SHORT_RECORD = 300  # questions; see the power in docs/trend.md


def describe(findings: Findings) -> Findings:
    """Word the verdict, the notes and the protocol's lines from the facts."""
    facts, protocol, rows = findings.facts, findings.protocol, findings.rows
    assert isinstance(facts, TrendFacts)
    lines = {**protocol.words, **evidence_words(facts.evidence)}
    if not protocol.at and not protocol.every:
        lines["timing"] = "Each answer counts on the date of its first forecast."
    if not rows["compared"].any():
        del lines["reference"]
    lines["method"] = _method_words(findings, facts)
    if rows.is_empty():
        verdict = "There is no trend to find: no dated forecast can be scored yet."
    elif rows.height == 1:
        verdict = _verdict_on_one(findings, facts)
    else:
        verdict = _verdict_on_many(rows, protocol)
    notes = [*facts.input_notes, *findings.notes]
    if facts.undated:
        message = f"Answers with no date ({facts.undated:,}) are left out of the trend."
        notes.append(Note("undated", message))
    return replace(findings, verdict=verdict, notes=notes, protocol=protocol.with_words(lines))


def body(findings: Findings) -> list[Block]:
    """Lay out one row's changes and periods, or a table of several rows' changes."""
    rows = findings.rows
    if rows.height == 1:
        return [Facts(_change_facts(findings)), _periods_table(findings)]
    columns = [
        *labels(findings),
        count("N", "n"),
        Column("Years", lambda row: f"{_years(row):.2f}"),
    ]
    if rows["change_per_year"].count():
        columns += [
            figure("Score a year", "change_per_year", signed),
            replace(interval("low", "high", signed), spare=True),
        ]
    columns += [
        figure("Overconf.", "overconfidence_per_year", points),
        Column("Finding", _finding, text=True),
    ]
    surest = pl.min_horizontal("p_value", "calibration_p_value")
    key = Facts([("Overconf.", f"The change in a year, in points, of {OVERCONFIDENCE}.")])
    return [Table(rows.sort(surest, nulls_last=True, maintain_order=True), columns), key]


def points(share: float | None) -> str:
    """Format a difference of shares in percentage points."""
    return number(None if share is None else 100 * share, 1, "+")


def gap_name(protocol: ResolvedProtocol) -> str:
    """Name the figure whose trend is found where there is a reference."""
    if protocol.numeric:
        return "Relative gap to the reference"
    return "Score less the reference's"


def _finding(row: dict[str, Any]) -> str:
    """Word a row's two findings for a table."""
    found = [row["finding"], row["calibration_finding"]]
    if all(each == UNKNOWN for each in found):
        return UNKNOWN
    return ", ".join(each for each in found if each not in (UNKNOWN, STEADY)) or "-"


def _change_facts(findings: Findings) -> list[tuple[str, str]]:
    """List the only row's two changes, each with its interval and p-value."""
    row, protocol = findings.rows.row(0, named=True), findings.protocol
    facts = [(column.header, column.cell(row)) for column in labels(findings)]
    share, period = _period(row)
    if row["p_value"] is not None:
        change, low, high = (share * row[name] for name in ("change_per_year", "low", "high"))
        limits = f"95% interval {span(low, high, signed)}, p {p_value(row['p_value'])}"
        what = "measured against the reference, " if row["compared"] else ""
        facts.append(("Score", f"{signed(change)} {period} ({limits}); {what}{protocol.direction}"))
    if row["calibration_p_value"] is not None:
        change, low, high = (
            share * row[f"overconfidence_{name}"] for name in ("per_year", "low", "high")
        )
        limits = f"95% interval {span(low, high, points)}, p {p_value(row['calibration_p_value'])}"
        facts.append(
            ("Overconfidence", f"{points(change)} points {period} ({limits}); {OVERCONFIDENCE}")
        )
    return facts


def _periods_table(findings: Findings) -> Table:
    """Tabulate the only row's figures period by period."""
    periods, protocol = findings.details["periods"], findings.protocol
    made = Column("Made", _days, text=True)
    columns = [made, count("N", "n")]
    if not protocol.numeric:
        columns.append(figure("Score", "score"))
    if findings.rows["compared"][0]:
        columns.append(figure("Gap to reference", "gap", signed))
    if periods["overconfidence"].is_finite().any():
        columns.append(figure("Overconfidence", "overconfidence", points))
    return Table(periods, columns)


def _method_words(findings: Findings, facts: TrendFacts) -> str:
    """Say what was fitted, and what it allows for."""
    rows, words = findings.rows, "A straight line in time"
    if rows["adjusted"].any() and not findings.protocol.numeric:
        words += ", among questions that the reference found equally hard"
    words += "."
    if rows["compared"].any() and not rows["compared"].all():
        words += " Those who mostly forecast alone are judged on their plain score."
    if not facts.tests_score:
        return f"{words} The score has no trend here, since the questions' units differ."
    if rows["calibration_p_value"].count():
        words += " The intervals and p-values allow for making two tests."
    return words


def _verdict_on_one(findings: Findings, facts: TrendFacts) -> str:
    """Say what changed, or that nothing clearly did, or why it cannot be told."""
    row, protocol = findings.rows.row(0, named=True), findings.protocol
    score, calibration = row["finding"], row["calibration_finding"]
    if score == calibration == UNKNOWN:
        return f"There is no telling a trend: {_why_unknown(row, int(facts.units[0]))}."
    sample = sample_words(row["n"], int(facts.units[0]), *nouns(facts.evidence))
    lead = f"On {sample} from {day(row['first'])} to {day(row['last'])}"
    sentences = []
    if score in (BETTER, WORSE):
        sentences += _score_sentences(row, lead, protocol)
    elif score == STEADY:
        also = " or in calibration" if calibration == STEADY else ""
        against = f" against {protocol.reference_title}" if row["compared"] else ""
        sentences.append(f"{lead}, there is no clear change in the score{against}{also}.")
    elif calibration == STEADY:
        sentences.append(f"{lead}, there is no clear change in calibration.")
    if calibration in (BOLDER, WARIER):
        verb = "rose" if calibration == BOLDER else "fell"
        change = _change(row, "overconfidence_per_year", 100, "{:.1f} points")
        subject = "Overconfidence" if sentences else f"{lead}, overconfidence"
        sentences.append(f"{subject} {verb} by {change}.")
        sentences += _where_it_led(findings.details["periods"])
    elif score not in (BETTER, WORSE) and row["n"] < SHORT_RECORD:
        sentences.append("On so few, even a large change would seldom show.")
    if facts.infinite[0]:
        sentences.append("A score is infinite, so its trend needs a --floor, such as 0.001.")
    return " ".join(sentences)


def _where_it_led(periods: pl.DataFrame) -> list[str]:
    """Give the first and the last period's overconfidence, as a rise may be towards 0 or away."""
    if periods.height < 2:
        return []
    first, last = periods["overconfidence"].gather([0, -1])
    return [f"It was {points(first)} at first and {points(last)} lately, where 0 is calibrated."]


def _score_sentences(row: dict[str, Any], lead: str, protocol: ResolvedProtocol) -> list[str]:
    """Word a clear change in the score, and whether it can be put down to the forecaster."""
    change = _change(row, "change_per_year", 1, "{:.2g}")
    if row["adjusted"]:
        return [
            f"{lead}, these forecasts got {row['finding']} against {protocol.reference_title}, by "
            f"{change}. That allows for how hard the questions were."
        ]
    questions = "easier" if row["finding"] == BETTER else "harder"
    return [
        f"{lead}, the score got {row['finding']} by {change}.",
        f"No crowd or reference shows whether the questions got {questions}, so there is no "
        "telling whether skill changed.",
    ]


def _change(row: dict[str, Any], name: str, scale: float, form: str) -> str:
    """Word the size of a change: for a year, or for the whole record if that is shorter."""
    share, period = _period(row)
    return f"{form.format(abs(row[name]) * scale * share)} {period}"


def _period(row: dict[str, Any]) -> tuple[float, str]:
    """Return the years over which a change is given, and their name: one, or a shorter record."""
    years = _years(row)
    return (1.0, "a year") if years >= 1 else (years, "over that time")


def _years(row: dict[str, Any]) -> float:
    """Measure the time from a row's first forecast to its last."""
    return float((row["last"] - row["first"]) / timedelta(microseconds=YEAR))


def _why_unknown(row: dict[str, Any], units: int) -> str:
    """Say why neither trend can be fitted."""
    if lack := shortage(row["n"], units):
        return f"{lack} ({units:,})"
    if (row["last"] - row["first"]).days < 1:
        return "the forecasts were all made within a day"
    return "too few forecasts on like questions were made at different dates"


def _verdict_on_many(rows: pl.DataFrame, protocol: ResolvedProtocol) -> str:
    """Count the rows that changed in each way, and those that cannot be told."""
    noun = "forecaster"
    if protocol.by:
        noun = "group" if rows["forecaster"].n_unique() == 1 else "result"
    both = pl.col("finding", "calibration_finding")
    tested = rows.filter(pl.any_horizontal(both != UNKNOWN))
    if tested.is_empty():
        return f"None of the {plural(rows.height, noun)} has a long enough record to tell a trend."
    found = pl.concat(tested.select(both))
    changes = [
        f"{(found == change).sum():,} got {change}"
        for change in (BETTER, WORSE, WARIER, BOLDER)
        if change in found
    ]
    whole = plural(tested.height, noun)
    if tested.height < rows.height:
        whole += f" with a long enough record (of {rows.height:,})"
    if not changes:
        return f"Among {whole}, there is no clear change in the score or in calibration."
    verdict = f"Among {whole}, {', '.join(changes)}. Chance alone would flag about 1 in 20."
    if tested.filter(pl.col("finding").is_in([BETTER, WORSE]), ~pl.col("adjusted")).height:
        verdict += " Without a crowd or a reference, a changing score may be due to the questions."
    return verdict


def _days(row: dict[str, Any]) -> str:
    """Write a period's first and last day, or its only one."""
    first, last = day(row["first"]), day(row["last"])
    return first if first == last else f"{first} to {last}"
