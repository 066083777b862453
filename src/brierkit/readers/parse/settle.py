"""What only a whole table can tell: its unit, its order of day and month, and so on.

This is the one place that infers how to read cells, and it needs only their distinct values.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, Problem, quote
from brierkit.readers.infer import headers
from brierkit.readers.infer.roles import TIME_ROLES
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import NUMERIC_DATE
from brierkit.readers.tables import Table, as_text, distinct, from_one_file

_NUMBER_ROLES = ("value", "weight", "liquidity", "outcome")


class UnsettledError(InputError):
    """A table's unit or order of dates is in doubt.

    `alternatives` holds the reading options that would settle it, as keywords, most likely first.
    """

    def __init__(
        self,
        message: str,
        problems: Sequence[Problem] = (),
        alternatives: Sequence[Mapping[str, object]] = (),
    ) -> None:
        super().__init__(message, problems)
        self.alternatives: tuple[Mapping[str, object], ...] = tuple(alternatives)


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


def settle_files(table: Table, reading: ReadOptions) -> list[tuple[Table, Settled]]:
    """Stacked files are settled as one, unless they disagree: one may be in percent."""
    if from_one_file(table.cells):
        return [(table, settle(table, reading))]
    with suppress(InputError):
        return [(table, settle(table, reading, slips=False))]
    runs = table.cells["file"].rle().struct.unnest()
    parts = []
    for (length, name), end in zip(runs.iter_rows(), runs["len"].cum_sum(), strict=True):
        part = replace(table.take(np.arange(end - length, end)), name=name)
        parts.append((part, settle(part, reading)))
    return parts


def settle(table: Table, reading: ReadOptions, *, slips: bool = True) -> Settled:
    """With `slips`, a few numbers over 1 among fractions are left to be rejected row by row."""
    reading = replace(reading, **table.known) if table.known else reading
    unit, notes = _unit(table, reading, slips)
    day_first, unsure = _date_order(table, reading)
    flags = "option" in table and "outcome" in table and _has_flags(table.cells, reading)
    return Settled(reading, unit, _decimal(table.cells, unit), day_first, unsure, flags, notes)


def _unit(table: Table, reading: ReadOptions, slips: bool) -> tuple[str, tuple[Note, ...]]:
    roles = [role for role in ("p", "probabilities", "bid", "ask") if role in table]
    if reading.unit or not roles:
        return reading.unit or "fraction", ()
    bare = np.concatenate([_bare_numbers(table.cells[role]) for role in roles])
    over, within = int((bare > 1 + 1e-12).sum()), int(((bare > 0) & (bare < 1)).sum())
    column = table.columns.get(roles[0], roles[0])
    odds = "odds" in headers.words(column)
    if table.cells.schema.get("p") == pl.String:
        _check_spelling(table, column, odds)
    if not over:
        return "fraction", ()
    top = bare.max()
    if headers.says_percent(column) and 3 * within < over:
        why = "as its header says"
    elif not within and 20 <= top <= 100 and not odds:
        why = f"because they run up to {top:g} and none lies between 0 and 1"
    elif slips and over < within:
        return "fraction", ()
    else:
        raise InputError(
            f"In {table.name}, the numbers in {quote(column)} run from {bare.min():g} to {top:g}, "
            "so they are neither fractions nor clearly percentages. Say what they are with "
            "--unit percent, cents, decimal-odds, american-odds, fractional-odds or fraction.",
            [_first_over_one(table)] if roles == ["p"] else [],
        )
    return "percent", (Note("percent", f"Numbers in {quote(column)} are read as percent, {why}."),)


def _check_spelling(table: Table, column: str, odds: bool) -> None:
    """Cells that would pass for fractions, though the column suggests something else."""
    p = table.cells["p"]
    if odds and p.str.contains("[/:]").any():
        raise InputError(
            f"In {table.name}, {quote(column)} may hold odds against or chances. Give --unit "
            "fractional-odds if 1/4 is an 80% chance, or --unit fraction if it is 25%."
        )
    signed = p.head(1000).str.ends_with("%").any()
    if signed and (p == "1").any() and not p.str.contains(r"^0?[.,]\d+$").any():
        raise InputError(
            f"In {table.name}, {quote(column)} has a bare 1 among percentages. Write it as 1% or "
            "100%, or give --unit percent or --unit fraction."
        )


def _bare_numbers(column: pl.Series) -> np.ndarray:
    """The distinct numbers that carry no unit, or none where they are plainly fractions."""
    listed, is_text = column.name == "probabilities", column.dtype == pl.String
    if column.dtype.is_numeric() and not (column > 1).any():
        return np.empty(0)
    if is_text and not listed:
        cell, number = pl.first(), pl.first().cast(pl.Float64, strict=False)
        odd = (number > 1) | number.is_null() & ~cell.str.ends_with("%") & ~cell.str.starts_with(
            "0,"
        )
        if not column.to_frame().select(odd.any()).item():
            return np.empty(0)
    if isinstance(column.dtype, pl.List | pl.Array) or (listed and is_text):
        column = cells.number_lists(column).explode()
    read = cells.numbers(column.unique())
    return read.values[cells.is_bare(read.spelling) & ~np.isnan(read.values)]


def _first_over_one(table: Table) -> Problem:
    read = cells.numbers(table.cells["p"])
    place = int((cells.is_bare(read.spelling) & (read.values > 1)).argmax())
    p, file, row = table.cells.select("p", "file", "row").row(place)
    remedy = "Correct it, or give --unit."
    return Problem(file, row, table.columns.get("p"), str(p), "is over 1", remedy)


def _decimal(rows: pl.DataFrame, unit: str) -> str | None:
    """Whether 1,234 is a little over one or over a thousand, going by the other numbers."""
    texts = {role for role, dtype in rows.schema.items() if dtype == pl.String}
    sought = texts & {*_NUMBER_ROLES, *["p"] * (unit == "american-odds")}
    if "value" not in rows and "values" not in rows and "p" in rows:
        sought -= {"outcome"}
    if not sought or not _any(rows, sought, ","):
        return None
    shown = sought | texts & {"p", "quantile"}
    for mark, pattern in (
        (",", r"\d,(\d\d?|\d{4,})$|^-?0,\d|\.\d{3},"),
        (".", r"\d\.(\d\d?|\d{4,})$|^-?0?\.\d|,\d{3}[.,]"),
    ):
        if _any(rows, shown, pattern):
            return mark
    return None


def _any(rows: pl.DataFrame, roles: set[str], pattern: str) -> bool:
    found = pl.any_horizontal(pl.col(roles).cast(pl.String).str.contains(pattern).any())
    return bool(rows.select(found).item())


def _date_order(table: Table, reading: ReadOptions) -> tuple[bool, Problem | None]:
    rows, schema = table.cells, table.cells.schema
    texts = [r for r in TIME_ROLES if schema.get(r) in (pl.String, pl.Categorical, pl.Enum)]
    numeric = [r for r in texts if _any(rows, {r}, r"^\s*\d\d?[-/.]")]
    if not numeric:
        return reading.day_first, None
    dates = pl.concat(_numeric_dates(rows.lazy(), role) for role in numeric).collect()
    for role in numeric:
        _check_undamaged(table, role, dates.filter(role=role))
    if reading.day_first or reading.month_first:
        return reading.day_first, None

    def example(found: pl.DataFrame, reason: str) -> Problem:
        date = found.row(0, named=True)
        column, remedy = table.columns.get(date["role"]), "Give --day-first or --month-first."
        return Problem(date["file"], date["row"], column, date["text"], reason, remedy)

    first, second = pl.col("first"), pl.col("second")
    days = dates.filter(first.is_between(13, 31), second <= 12)
    months = dates.filter(second.is_between(13, 31), first <= 12)
    if days.height and months.height:
        raise InputError(
            f"{table.name} has dates in both orders. Write them all one way, such as 2025-01-31.",
            [example(days, "has the day first"), example(months, "has the month first")],
        )
    years = dates["year"]
    if (
        days.height == dates.height
        and (years < 32).all()
        and years.n_unique() > dates["first"].n_unique()
    ):
        raise InputError(
            f"The dates in {table.name} may start with the year. If so, write it in four digits.",
            [example(days, "could have its year or its day first")],
        )
    unsure = dates.filter(first != second, first <= 12, second <= 12)
    if days.height or months.height or unsure.is_empty():
        return days.height > 0, None
    if (unsure["mark"] == ".").all():  # those who write dots put the day first
        return True, None
    return False, example(unsure, "could have its day or its month first")


def _numeric_dates(rows: pl.LazyFrame, role: str) -> pl.LazyFrame:
    """The first row of each distinct date that does not start with its year."""
    start = pl.col(role).cast(pl.String).str.strip_chars_start().str.head(12).alias("text")
    parts = pl.col("text").str.extract_groups(NUMERIC_DATE).struct
    names = {"first": "1", "second": "3", "year": "4"}
    return (
        rows.select(start, "file", "row")
        .unique("text", keep="first", maintain_order=True)
        .with_columns(pl.col("text").str.extract(NUMERIC_DATE, 0))
        .drop_nulls("text")
        .with_columns(
            **{
                name: parts.field(group).cast(pl.Int32, strict=False)
                for name, group in names.items()
            },
            mark=parts.field("2"),
            role=pl.lit(role),
        )
    )


def _check_undamaged(table: Table, role: str, dates: pl.DataFrame) -> None:
    """A spreadsheet set to year/month/day turns 9/1/11 into 2009/1/11, and leaves 12/31/11."""
    short = dates.filter(pl.col("year") < 100)
    if short.is_empty():
        return
    text = pl.col(role).cast(pl.String)
    year = text.str.extract(r"^\s*(\d{4})[-/.]").cast(pl.Int32, strict=False)
    known = short["year"].to_numpy() + 2000
    stray = (year < known.min() - 1) | (year > known.max() + 1)
    found = table.cells.filter(stray, year.is_between(2001, 2031).all()).select(text, "file", "row")
    for value, file, row in found.head(1).iter_rows():
        raise InputError(
            f"The dates in {table.name} look damaged by a spreadsheet, which took the first number "
            f"of some for the year and left others, such as {quote(short['text'][0])}, alone.",
            [
                Problem(
                    *(file, row, table.columns.get(role), value),
                    "does not fit the years of the dates around it",
                    "Use the original file, or write every date like 2025-01-31.",
                )
            ],
        )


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
