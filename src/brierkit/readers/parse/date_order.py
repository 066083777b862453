"""Whether a table's dates have the day or the month first."""

import polars as pl

from brierkit.errors import InputError, Problem, quote
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.times import NUMERIC_DATE
from brierkit.readers.tables import TIME_ROLES, Table

# The alternatives of an `UnsettledError` about dates.
DATE_ORDERS = ({"month_first": True}, {"day_first": True})


def telling_rows(table: Table) -> list[pl.Series]:
    """For each column of times, the first row of each date in figures, and of each leading year."""
    return [_first_rows(table.cells[role]) for role in _text_roles(table)]


def _text_roles(table: Table) -> list[str]:
    schema = table.cells.schema
    return [role for role in TIME_ROLES if schema.get(role) in (pl.String, pl.Categorical, pl.Enum)]


def _first_rows(column: pl.Series) -> pl.Series:
    start = pl.first().cast(pl.String).str.strip_chars_start().str.head(12)
    starts = column.to_frame().select(start).to_series()
    rows = starts.arg_unique()  # which spares most rows the pattern
    key = pl.coalesce(pl.first().str.extract(NUMERIC_DATE, 0), pl.first().str.head(5))
    return rows.gather(starts.gather(rows).to_frame().select(key.arg_unique()).to_series())


def settle_dates(table: Table, reading: ReadOptions) -> tuple[bool, Problem | None]:
    """Whether the day comes first, and a date in doubt if nothing in the table settles it."""
    figures = pl.first().cast(pl.String).str.contains(r"^\s*\d\d?[-/.]").any()
    numeric = [r for r in _text_roles(table) if table.cells[[r]].select(figures).item()]
    if not numeric:
        return reading.day_first, None
    found = []
    for role in numeric:
        telling = table.take(_first_rows(table.cells[role]))
        found.append(_numeric_dates(telling.cells, role))
        _check_undamaged(telling, role, found[-1])
    dates = pl.concat(found)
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


def _numeric_dates(rows: pl.DataFrame, role: str) -> pl.DataFrame:
    """The dates that do not start with their year, and their parts."""
    text = pl.col(role).cast(pl.String).str.strip_chars_start().str.extract(NUMERIC_DATE, 0)
    parts = pl.col("text").str.extract_groups(NUMERIC_DATE).struct
    names = {"first": "1", "second": "3", "year": "4"}
    return (
        rows.select(text.alias("text"), "file", "row")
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
