"""What only a whole table can tell: its unit, its order of day and month, and so on.

Each rule first picks the few rows that bear on it, and decides from those alone. The rows picked
from the chunks of a table include those picked from the whole, so input that is read in chunks is
settled alike from its `telling_rows`.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, Problem
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells, date_order, units
from brierkit.readers.parse.date_order import DATE_ORDERS as DATE_ORDERS
from brierkit.readers.parse.unsettled import UnsettledError as UnsettledError
from brierkit.readers.tables import Positions, Table, as_text, distinct, from_one_file

_NUMBER_ROLES = ("value", "weight", "liquidity", "outcome")
# Numbers in which a mark can only be the decimal one.
_DECIMAL_PATTERNS = {
    ",": r"\d,(\d\d?|\d{4,})$|^-?0,\d|\.\d{3},",
    ".": r"\d\.(\d\d?|\d{4,})$|^-?0?\.\d|,\d{3}[.,]",
}
_MOST_LABELS = 20_000
_FLAGGED_ROWS = 500


@dataclass(frozen=True)
class Settled:
    """How to read one table's cells."""

    reading: ReadOptions  # the user's options, and the ones that a layout fixed
    unit: str = "fraction"
    decimal: str | None = None  # the decimal mark, where the table shows it
    day_first: bool = False
    unsure_date: Problem | None = None  # a date that nothing in the table could settle
    flags: bool = False  # each option's row says in `outcome` whether it won
    notes: tuple[Note, ...] = ()
    fractions: frozenset[str] = frozenset()  # forecasters whose `p` is in fractions, not in `unit`

    def probabilities(self, table: Table, role: str) -> cells.Numbers:
        """A role's cells as probabilities, each in its own unit. They are blank if it is absent."""
        column = table.cells.get_column(role, default=pl.Series(role).clear(len(table)))
        read = cells.probabilities(column, self.unit, self.decimal)
        if not self.fractions:
            return read
        plain = cells.probabilities(column, "fraction", self.decimal)
        theirs = units.in_fractions(table.cells["forecaster"], self.fractions)
        return cells.Numbers(
            np.where(theirs, plain.values, read.values),
            np.where(theirs, plain.spelling, read.spelling),
        )


def settle_files(table: Table, reading: ReadOptions) -> list[tuple[Table, Settled]]:
    """Stacked files are settled as one, unless they disagree: one may be in percent."""
    if from_one_file(table.cells):
        return [(table, settle(table, reading))]
    with suppress(InputError):
        return [(table, settle(table, reading, outliers=False))]
    runs = table.cells["file"].rle().struct.unnest()
    parts = []
    for (length, name), end in zip(runs.iter_rows(), runs["len"].cum_sum(), strict=True):
        part = replace(table.take(np.arange(end - length, end)), name=name)
        parts.append((part, settle(part, reading)))
    return parts


def settle(table: Table, reading: ReadOptions, *, outliers: bool = True) -> Settled:
    """How to read a table's cells. `outliers` lets a few numbers differ in scale from the rest."""
    reading = replace(reading, **table.known) if table.known else reading
    found = units.settle_units(table, reading, outliers=outliers)
    day_first, unsure = date_order.settle_dates(table, reading)
    return Settled(
        reading,
        unit=found.unit,
        decimal=_decimal_mark(table.cells, found.unit),
        day_first=day_first,
        unsure_date=unsure,
        flags="option" in table and "outcome" in table and _has_flags(table.cells, reading),
        notes=found.notes,
        fractions=found.fractions,
    )


def telling_rows(table: Table) -> Positions:
    """The positions of a few rows from which `settle` comes to the same as from all."""
    rows = [*units.telling_rows(table), *date_order.telling_rows(table)]
    rows += _first_marks(table.cells).values()
    if "option" in table and "outcome" in table:
        rows.append(_flag_rows(table.cells))
    first = np.arange(min(1, len(table)))
    return np.unique(np.concatenate([first, *(some.to_numpy() for some in rows)]).astype(np.int64))


def _first_marks(rows: pl.DataFrame) -> dict[tuple[str, str], pl.Series]:
    """For each column of text and each mark, the first row that shows it to be the decimal one.

    Under the mark "any" is the first row that has a comma at all.
    """
    patterns = {**_DECIMAL_PATTERNS, "any": ","}
    return {
        (role, mark): rows[role].str.contains(pattern).arg_true().head(1)
        for role in (*_NUMBER_ROLES, "p", "quantile")
        if rows.schema.get(role) == pl.String
        for mark, pattern in patterns.items()
    }


def _decimal_mark(rows: pl.DataFrame, unit: str) -> str | None:
    """Whether 1,234 and 1.234 are a little over one or over a thousand, by the other numbers."""
    texts = {role for role, dtype in rows.schema.items() if dtype == pl.String}
    sought = texts & set(_NUMBER_ROLES)
    if unit == "american-odds":
        sought |= texts & {"p"}
    if "value" not in rows and "values" not in rows and "p" in rows:
        sought -= {"outcome"}
    shown = sought | texts & {"p", "quantile"}
    if (
        not sought
        or not rows.select(pl.any_horizontal(pl.col(shown).str.contains(",").any())).item()
    ):
        return None
    first = _first_marks(rows.select(shown))

    def shows(roles: set[str], mark: str) -> bool:
        return any(len(first[role, mark]) for role in roles)

    if shows(sought, ".") and not shows(sought, "any"):
        return "."
    return next((mark for mark in _DECIMAL_PATTERNS if shows(shown, mark)), None)


def _flag_rows(rows: pl.DataFrame) -> pl.Series:
    """The first row of each option and outcome, and the leading rows, for whole questions."""
    options = rows[["question", "option", "outcome"]].with_row_index("position")
    if options["option"].has_nulls():
        options = options.drop_nulls("option")
    firsts = [
        pl.Series(distinct(options[role])[1][:_MOST_LABELS]) for role in ("option", "outcome")
    ]
    return options["position"].gather(pl.concat(firsts)).append(options["position"][:_FLAGGED_ROWS])


def _has_flags(rows: pl.DataFrame, reading: ReadOptions) -> bool:
    """Whether outcomes are yeses and noes that differ among a question's options."""
    options = rows[["question", "option", "outcome"]]
    options = options.drop_nulls("option") if options["option"].has_nulls() else options
    outcomes = options["outcome"].gather(distinct(options["outcome"])[1])
    words = cells.own_words(reading)
    if any(cells.meaning(text, words) == cells.UNKNOWN for text in as_text(outcomes)):
        return False
    labels = as_text(options["option"].unique())
    keys = {cells.word_key(text) for text in labels}
    if not any(cells.word_key(text or "") in keys for text in as_text(outcomes)):
        return True
    pairs = options.select("question", "outcome").unique()
    marks = pairs.with_columns(outcome=cells.meanings(pairs["outcome"], words))
    return bool(
        marks.filter(pl.col("outcome").is_finite()).unique()["question"].is_duplicated().any()
    )
