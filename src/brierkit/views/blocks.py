"""A document is a list of blocks of plain text. The terminal, Markdown and HTML each render it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.data import Counts, plural

BRIEF_ROWS = 12  # of a table, in a result that is to fit a screen
LISTED_ROWS = 60  # of one that is no use in part, or that the user asked for
EXCLUSIONS = {
    "blank": "blank",
    "filtered": "filtered out",
    "no_question": "matching no question",
    "late": "late",
    "replaced": "replaced at the same instant",
    "other_kind": "of another kind",
    "closes_before_opens": "closing before they open",
    "other_forecaster": "by other forecasters",
    "not_open_at_checkpoint": "on questions not open at the checkpoint",
    "not_shared": "with no forecast by the other beside them",
    "not_pooled": "never in a pool with another forecast",
    "not_yet_due": "held back until their scheduled close",
    "not_in_plan": "on questions added since the freeze",
    "missing_a_horizon": "on questions that lack a horizon",
    "not_at_scored_time": "not in force at any scored moment",
}


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str
    strong: bool = False
    spare: bool = False  # a short terminal may leave it out


@dataclass(frozen=True)
class Facts:
    """A list of labelled values."""

    items: Sequence[tuple[str, str]]  # label, value
    spare: bool = False  # a short terminal may leave it out


@dataclass(frozen=True)
class Column:
    """A column of a `Table`: its header, and how to format a cell."""

    header: str
    cell: Callable[[dict[str, Any]], str]  # from a row of the table
    text: bool = False  # users' text, set flush left; otherwise a figure
    spare: bool = False  # a narrow terminal may leave it out


@dataclass(frozen=True)
class Table:
    """A table. Its cells are formatted only for the rows that a renderer shows."""

    rows: pl.DataFrame
    columns: Sequence[Column]
    title: str = ""
    spare: bool = False  # a short terminal may leave it out
    brief_rows: int = BRIEF_ROWS  # the most that a terminal shows by default
    ranked: bool = False  # its top rows matter most, so a short terminal may cut it

    def cells(self, most: int | None = None) -> list[list[str]]:
        """Format the cells of the first `most` rows, or of all."""
        shown = self.rows if most is None else self.rows.head(most)
        return [[column.cell(row) for column in self.columns] for row in shown.to_dicts()]


Block = Text | Facts | Table


def number(value: float | None, digits: int = 3, sign: str = "") -> str:
    """Format a figure with `digits` decimals: fewer if it is large, and more if it is tiny."""
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return str(value)
    if 1e-12 < abs(value) < 10.0**-digits and digits > 2:
        return f"{value:{sign}.2g}"
    if abs(value) >= 10_000:
        digits = 0
    elif abs(value) >= 100:
        digits = 1
    return f"{value:{sign}z,.{digits}f}"


def precise(value: float | None, sign: str = "") -> str:
    """Format a figure with four decimals, to tell close scores apart."""
    return number(value, 4, sign)


def signed(value: float | None) -> str:
    """Format a difference with its sign."""
    return number(value, sign="+")


def p_value(value: float | None) -> str:
    """Format a p-value to three decimals, or as "<0.001"."""
    return "<0.001" if value is not None and value < 0.001 else number(value)


def day(time: datetime) -> str:
    """Format a date, such as 3 Mar 2025."""
    return f"{time.day} {time:%b %Y}"


def stated_percent(value: float) -> str:
    """Format a level that the user stated, such as 97.5%, without rounding it to a whole."""
    return f"{value * 100:.6g}%"


def percent(value: float | None) -> str:
    """Format a share as a whole percentage. Only nothing shows as 0%, and only all as 100%."""
    if value is None or math.isnan(value):
        return "-"
    if 1e-9 < value <= 0.005:
        return "<1%"
    if 0.995 <= value < 1 - 1e-9:
        return ">99%"
    return f"{value:.0%}"


FEWEST_FOR_DECIMALS = 200  # questions


def fine_percent(value: float | None) -> str:
    """Write a percentage with two significant digits of its distance from 0% or 100%."""
    if value is None or not 1e-6 <= min(value, 1 - value) < 0.0995:
        return percent(value)
    return f"{value:.{-1 - math.floor(math.log10(min(value, 1 - value)))}%}"


def bucket_percent(buckets: pl.DataFrame) -> Callable[[float | None], str]:
    """Choose how to write the buckets' percentages: finely, if narrow ones hold many questions."""
    narrow = buckets.filter((pl.col("high") - pl.col("low")).is_between(1e-9, 0.09))
    return fine_percent if narrow["n"].sum() >= FEWEST_FOR_DECIMALS else percent


def span(low: float | None, high: float | None, show: Callable[[Any], str] = number) -> str:
    """Format an interval as "low to high", or as a dash if an end is missing."""
    return "-" if low is None or high is None else f"{show(low)} to {show(high)}"


def figure(header: str, name: str, show: Callable[[Any], str] = number) -> Column:
    """Make a column of the figures called `name`, each formatted by `show`."""
    return Column(header, lambda row: show(row[name]))


def count(header: str, name: str) -> Column:
    """Make a column of whole numbers."""
    return figure(header, name, lambda value: "-" if value is None else f"{value:,}")


def interval(low: str, high: str, show: Callable[[Any], str] = number) -> Column:
    """Make a column of 95% intervals from the two columns of limits."""
    return Column("95% interval", lambda row: span(row[low], row[high], show))


def label(name: str, header: str | None = None) -> Column:
    """Make a column of users' text."""
    return Column(
        header or name, lambda row: "(blank)" if row[name] is None else str(row[name]), True
    )


def labels(findings: Findings) -> list[Column]:
    """Make the `--by` columns, then the forecaster's where there is a name to show."""
    rows = findings.rows
    by = [
        label(f"by_{name}" if f"by_{name}" in rows else name, name) for name in findings.protocol.by
    ]
    if "forecaster" in rows and not rows["forecaster"].is_null().all():
        return [*by, label("forecaster", "Forecaster")]
    return by


def roles(columns: Mapping[str, str]) -> str:
    """List which column plays each role, as in "p=chance, outcome=result"."""
    return ", ".join(f"{role}={column}" for role, column in columns.items())


def rows_left_out(counts: Counts) -> str:
    """Count the rows that were left out for each reason, and those that were used."""
    reasons = [
        f"{n:,} {EXCLUSIONS.get(why, why.replace('_', ' '))}" for why, n in counts.excluded.items()
    ]
    used = f"{counts.rows_used:,} of {plural(counts.rows_read, 'row')} used."
    return f"{', '.join(reasons) or 'Nothing'}; {used}"


def provenance(findings: Findings) -> list[Block]:
    """Lay out the protocol, the rows left out, the columns' roles and the notes."""
    protocol = findings.protocol
    facts = [(topic.capitalize(), sentence) for topic, sentence in protocol.words.items()]
    facts.append(("Excluded", rows_left_out(findings.counts)))
    if protocol.columns:
        facts.append(("Columns", roles(protocol.columns)))
    if protocol.example:
        facts.append(("Example", protocol.example))
    notes = [("Note", note.message) for note in findings.notes]
    return [Facts(facts), Facts(notes)] if notes else [Facts(facts)]
