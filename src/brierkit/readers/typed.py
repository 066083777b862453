"""What creeps into a table that is kept by hand: a row of totals, a name spelled two ways."""

import re
import unicodedata
from dataclasses import replace

import polars as pl

from brierkit.data import CountedNote, Note
from brierkit.errors import quote
from brierkit.readers import cells
from brierkit.readers.tables import FORECAST_ROLES, QUESTION_ROLES, Table, as_text, fold, tidy_text

HAND_KEPT_ROWS = 20_000  # a larger table was written by a program, whose ids are exact
_LAST_ROWS = 3
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|overall|(mean )?brier( score)?):?"
)


def as_meant(
    forecasts: list[Table], questions: list[Table]
) -> tuple[list[Table], list[Table], list[Note]]:
    notes: list[Note] = []
    if sum(map(len, forecasts + questions)) > HAND_KEPT_ROWS:
        return forecasts, questions, notes
    forecasts = [_without_summary(table, notes) for table in forecasts]
    forecasts = _respelled(forecasts, "forecaster", [], notes)
    tables = _respelled(forecasts + questions, "question", questions, notes)
    return tables[: len(forecasts)], tables[len(forecasts) :], notes


def _without_summary(table: Table, notes: list[Note]) -> Table:
    """Blank the last rows that are labelled as totals and do not look like the rows above."""
    rows = []
    for row in range(max(1, len(table) - _LAST_ROWS), len(table) if table.own.width else 0):
        label = next((cell for cell in table.own.row(row) if cell is not None), None)
        if isinstance(label, str) and _SUMMARY.fullmatch(fold(label)) and _is_odd(table, row):
            rows.append(table.cells["row"][row])
    if not rows:
        return table
    notes.append(Note("summary", f"Row {rows[0]} of {table.name} sums up, and counts as blank."))
    summary = pl.col("row").is_in(rows) & (pl.col("file") == table.cells["file"][-1])
    roles = [role for role in (*FORECAST_ROLES, *QUESTION_ROLES) if role in table]
    return replace(table, cells=table.cells.with_columns(pl.when(~summary).then(pl.col(roles))))


def _is_odd(table: Table, row: int) -> bool:
    """Whether it lacks a cell that the rows above all have, or its outcome is a mere number."""
    above = table.own.head(max(1, len(table) - _LAST_ROWS))
    if any(column[row] is None and not above[column.name].has_nulls() for column in table.own):
        return True
    if "outcome" not in table or "p" not in table or "option" in table:
        return False
    return cells.meaning(as_text(table.cells["outcome"])[row], {}) == cells.UNKNOWN


def _respelled(
    tables: list[Table], role: str, listings: list[Table], notes: list[Note]
) -> list[Table]:
    """Give each name its first spelling. Names that a questions table lists stay apart."""

    def names(some: list[Table]) -> list[str]:
        texts = [t.cells[role] for t in some if role in t and t.cells[role].dtype == pl.String]
        return list({name.strip(): None for text in texts for name in text if name})

    found, listed = names(tables), names(listings)
    # Where aB3 is an id, Ab3 is another.
    coded = any(
        " " not in name and not name[1:].islower() and name != name.upper() for name in found
    )
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(listed + found):
        spellings.setdefault(_key(name, coded), []).append(name)
    apart = set(listed)
    merged = {
        name: first
        for first, *others in spellings.values()
        if apart.isdisjoint(others)
        for name in others
    }
    if not merged:
        return tables
    other, first = next(iter(merged.items()))
    text = f"Merged {{}} of a {role}, such as {quote(other)} into {quote(first)}."
    notes.append(CountedNote.of(f"respelled_{role}", len(merged), "other spelling", text))
    return [
        replace(t, cells=t.cells.with_columns(tidy_text(t.cells[role]).replace(merged)))
        if role in t and t.cells[role].dtype == pl.String
        else t
        for t in tables
    ]


def _key(name: str, coded: bool) -> str:
    plain = unicodedata.normalize("NFKC", name).replace("\u200b", "").replace("’", "'")
    plain = " ".join(plain.split()).removesuffix(".")
    is_words = " " in plain or (len(plain) > 2 and plain.isalpha() and not coded)
    return plain.casefold() if is_words else plain
