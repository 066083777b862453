"""The best and worst calls."""

from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.rules.registry import PROBABILITY_KINDS
from brierkit.views.blocks import Block, Column, Table, figure, label, labels, number, percent


def body(findings: Findings) -> list[Block]:
    columns = [*labels(findings), *call_columns(findings)]
    tables = [
        Table(findings.rows.filter(pl.col("call") == call), columns, f"{call.capitalize()} calls")
        for call in ("best", "worst")
    ]
    return [table for table in tables if table.rows.height]


def call_columns(findings: Findings) -> list[Column]:
    compared = not findings.rows["reference_score"].is_null().all()
    show = number if findings.protocol.numeric else _score  # numbers may have tiny units
    return [
        label("title", "Question"),
        Column("Said", said),
        Column("Outcome", outcome, text=True),
        figure("Score", "score", show),
        *[figure("Reference", "reference_score", show)] * compared,
    ]


def _score(value: float | None) -> str:
    return "<0.001" if value is not None and 0 < value < 0.001 else number(value)


def said(row: dict[str, Any]) -> str:
    return (percent if row["kind"] in PROBABILITY_KINDS else _amount)(row["said"])


def outcome(row: dict[str, Any]) -> str:
    return (
        str(row["outcome"]) if row["kind"] in PROBABILITY_KINDS else _amount(float(row["outcome"]))
    )


def _amount(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:,.5g}"
