"""The intervals that missed by the most."""

from typing import Any

from brierkit.analyses.calibration.hits import FURTHEST
from brierkit.analyses.findings import Findings
from brierkit.views.blocks import Block, Column, Table, figure, label, labels, stated_percent
from brierkit.views.hits import times


def body(findings: Findings) -> list[Block]:
    """Tabulate each miss, with how many times as wide its interval had to be."""
    columns = [
        *labels(findings),
        label("title", "Question"),
        Column("Said", lambda row: stated_interval(row["low"], row["high"], row["stated"])),
        figure("Actual", "outcome", amount),
        Column("Width needed", _width_needed),
    ]
    return [Table(findings.rows, columns, "The furthest misses")]


def amount(value: float) -> str:
    """Format a number as it was typed."""
    return f"{value:,.10g}"


def stated_interval(low: float, high: float, level: float) -> str:
    """Word an interval, such as "10 to 20 (90%)"."""
    return f"{amount(low)} to {amount(high)} ({stated_percent(level)})"


def _width_needed(row: dict[str, Any]) -> str:
    return times(row["distance"] if row["distance"] < FURTHEST / 2 else None)
