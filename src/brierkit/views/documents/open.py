"""The predictions that have no outcome yet."""

from typing import Any

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Column, Table, day, label
from brierkit.views.documents.misses import amount, stated_interval
from brierkit.views.documents.recalibrate import chance


def body(findings: Findings) -> list[Block]:
    """Lay out a table of the overdue predictions and one of the others, where there are any."""
    rows = findings.rows
    columns = [label("title", "Question"), Column("Said", _said)]
    columns += [
        _date_column(header, name)
        for header, name in (("Made", "time"), ("Due", "due"))
        if rows[name].count()
    ]
    tables = [
        Table(rows.filter(overdue=True), columns, "Overdue: fill in what happened"),
        Table(rows.filter(overdue=False), columns, "Still open"),
    ]
    return [table for table in tables if table.rows.height]


def _date_column(header: str, name: str) -> Column:
    return Column(header, lambda row: "-" if row[name] is None else day(row[name]))


def _said(row: dict[str, Any]) -> str:
    """Word a forecast: its chance, its favourite option, or its range."""
    values, levels = row["values"], row["levels"]
    if row["kind"] == "binary":
        return chance(row["p"])
    if row["kind"] == "options":
        return f"{chance(max(values))} {row['options'][values.index(max(values))]}"
    if row["kind"] == "quantile":
        return stated_interval(values[0], values[-1], levels[-1] - levels[0])
    return f"{amount(min(values))} to {amount(max(values))}"
