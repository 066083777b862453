"""The best and worst calls."""

from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.rules.registry import PROBABILITY_KINDS
from brierkit.views.blocks import Block, Column, Table, figure, label, labels, number, percent


def body(findings: Findings) -> list[Block]:
    """Lay out a table of the best calls and one of the worst, where there are any."""
    columns = [*labels(findings), *call_columns(findings)]
    tables = [
        Table(findings.rows.filter(pl.col("call") == call), columns, f"{call.capitalize()} calls")
        for call in ("best", "worst")
    ]
    return [table for table in tables if table.rows.height]


def call_columns(findings: Findings) -> list[Column]:
    """Choose the columns of a table of calls. The reference's score is shown if there is one."""
    show = number if findings.protocol.numeric else _score  # numbers may have tiny units
    columns = [
        label("title", "Question"),
        Column("Said", said),
        Column("Outcome", outcome, text=True),
        figure("Score", "score", show),
    ]
    if findings.rows["reference_score"].count():
        columns.append(figure("Reference", "reference_score", show))
    return columns


def question_columns(findings: Findings) -> list[Column]:
    """Show a row's `title`, `p` and `outcome`, with digits enough to check its score by hand."""
    show = _amount if findings.protocol.numeric else _chance
    return [label("title", "Question"), figure("Said", "p", show), label("outcome", "Outcome")]


def said(row: dict[str, Any]) -> str:
    """Format a row's forecast, as a percentage or as an amount."""
    return percent(row["said"]) if row["kind"] in PROBABILITY_KINDS else _amount(row["said"])


def outcome(row: dict[str, Any]) -> str:
    """Format a row's outcome, as a label or as an amount."""
    if row["kind"] in PROBABILITY_KINDS:
        return str(row["outcome"])
    return _amount(float(row["outcome"]))


def _chance(value: float | None) -> str:
    return "-" if value is None else f"{value * 100:.4g}%"


def _score(value: float | None) -> str:
    """Format a score so that a tiny one does not look perfect."""
    return "<0.001" if value is not None and 0 < value < 0.001 else number(value)


def _amount(value: float | None) -> str:
    """Format a quantity to five significant digits, or as a whole number if it is large."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:,.5g}"
