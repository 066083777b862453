"""Parse dates and times, and infer whether the day or the month comes first.

Polars reads the common spellings, and dateutil the rest.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import TIME
from brierkit.errors import InputError, Problem, quote
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.cells import BLANKS
from brierkit.readers.tables import TIME_ROLES, Table, as_text, distinct, fold, tidy_text

NAIVE = pl.Datetime("us")
# 1/2/25 or 01.02.2025: which of the first two numbers is the day is inferred for a whole table.
NUMERIC_DATE = r"^\s*(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
# The alternatives of an `AmbiguityError` about dates.
DATE_ORDERS = ({"month_first": True}, {"day_first": True})
NO_DATE = BLANKS | {"tbd", "tba", "pending", "open", "never", "unknown", "unresolved"}

_FIGURES = re.compile(
    r"(?:\d{4}-\d\d?-\d\d?|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d{4})"
    r"(?:(?P<gap>[T ])\d\d?:\d\d?(?P<seconds>:\d\d?(?P<fraction>\.\d+)?)?"
    r"(?P<half> [AP]M)?(?P<zone>Z| ?[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII,
)
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
_ZONE_HOURS |= {"PDT": -7, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "BST": 1, "JST": 9}
_ZONE_HOURS |= {"AEST": 10, "AEDT": 11, "UTC": 0, "GMT": 0, "Z": 0}
_MOST_FORMATS = 12
_DAY = 86_400_000_000
_CALENDAR = (-62_135_596_800_000_000, 253_402_300_799_999_999)  # the years 1 to 9999, as in Python

# How a time was spelled.
_BLANK, _DATE, _LOCAL, _ZONED, _BAD = range(5)


@dataclass(frozen=True)
class Times:
    """A parsed column of times."""

    values: pl.Series  # in UTC; null where blank or bad
    bad: Flags
    bare: bool  # none had a time of day


def times(column: pl.Series, zone: str, *, day_first: bool = False, end: bool = False) -> Times:
    """Parse a column of times. With `end`, a bare date is its last instant, not its first."""
    none_bad = np.zeros(len(column), bool)
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return Times(column.dt.convert_time_zone("UTC").cast(TIME), none_bad, bare=False)
    if column.dtype in (pl.Date, pl.Datetime):
        bare = column.dtype == pl.Date
        return Times(_in_utc(column.cast(NAIVE), zone, end and bare), none_bad, bare)
    if column.dtype.is_numeric():
        clock, spelling = _parse_numbers(column.cast(pl.Float64).to_numpy())
    else:
        text = as_text(column)
        sample = text.drop_nulls().first() if text.has_nulls() else text.first()
        if isinstance(sample, str) and (form := _detect_format(sample, day_first)):
            parsed = _parse_format(text, form[0])
            if parsed.null_count() == text.null_count():
                local = "UTC" if form[1] == _ZONED else zone
                bare = form[1] == _DATE
                return Times(_in_utc(parsed, local, end and bare), none_bad, bare)
        codes, first = distinct(text)
        clock, spelling = _parse_mixed(text.gather(first), day_first)
        clock, spelling = clock.take(codes), spelling.take(codes)
    naive = pl.Series(clock).cast(NAIVE)
    values = _in_utc(naive, "UTC", end=False)
    for spelled, last in ((_DATE, end), (_LOCAL, False)):
        if (last or zone != "UTC") and (these := spelling == spelled).any():
            values = _in_utc(naive, zone, last).zip_with(pl.Series(these), values)
    if len(missing := np.flatnonzero((spelling == _BLANK) | (spelling == _BAD))):
        values = values.scatter(missing, None)
    return Times(values, spelling == _BAD, not ((spelling == _LOCAL) | (spelling == _ZONED)).any())


def parse_moment(text: str, timezone: str = "UTC") -> datetime | None:
    """Parse one time into UTC, or return None if it is unclear. A date is its last instant."""
    if re.fullmatch(r"[\d.,+\-\s]{0,7}|.*%|\+.*|[\d.]+\s*[a-z]+", text.strip(), re.IGNORECASE):
        return None
    cell = pl.Series([text])
    found = {times(cell, timezone, day_first=day, end=True).values[0] for day in (True, False)}
    found.discard(None)
    return found.pop().astimezone(UTC) if len(found) == 1 else None


def _in_utc(naive: pl.Series, zone: str, end: bool) -> pl.Series:
    """Convert local times to UTC, within Python's calendar. With `end`, take each day's end."""
    if zone == "UTC" and not end:
        return naive.cast(pl.Int64).cast(TIME)
    if end:
        moments = _from_zone((naive.cast(pl.Int64) + _DAY).cast(NAIVE), zone).cast(pl.Int64) - 1
    else:
        moments = _from_zone(naive, zone).cast(pl.Int64)
    return moments.clip(*_CALENDAR).cast(TIME)


def _from_zone(naive: pl.Series, zone: str) -> pl.Series:
    """Convert local times to UTC. A repeated hour is its first, and a skipped one moves later."""
    if zone == "UTC":
        return naive.cast(pl.Int64).cast(TIME)
    local = naive.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if local.null_count() > naive.null_count():  # in the hour that summer time skips
        later = naive.dt.offset_by("1h").dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        )
        local = local.fill_null(later)
    return local.dt.convert_time_zone("UTC")


def _detect_format(text: str, day_first: bool = False) -> tuple[str, int] | None:
    """Return the format and spelling of a time in figures with a four-digit year, or None."""
    if not (found := _FIGURES.fullmatch(text)):
        return None
    order = ("%d", "%m", "%Y") if day_first else ("%m", "%d", "%Y")
    date = found["mark"].join(order) if found["mark"] else "%Y-%m-%d"
    if not found["gap"]:
        return date, _DATE
    form = f"{date}{found['gap']}{'%I' if found['half'] else '%H'}:%M"
    if found["seconds"]:
        form += ":%S"
    if found["fraction"]:
        # Polars is several times quicker with fields of a fixed width.
        digits = len(found["fraction"]) - 1
        form += f"%.{digits}f" if digits in (3, 6, 9) else "%.f"
    if found["half"]:
        form += " %p"
    zone = found["zone"]
    if not zone:
        return form, _LOCAL
    if zone in ("Z", "+00:00"):
        return form + zone, _ZONED
    return form + (" %#z" if zone.startswith(" ") else "%#z"), _ZONED


def _parse_format(text: pl.Series, form: str) -> pl.Series:
    """Parse text in one format as naive times, which are in UTC if the format has a zone."""
    time = pl.first().str.to_datetime(form, time_unit="us", strict=False, cache=False)
    clock = text.to_frame().select(time.cast(pl.Int64)).to_series()
    # %Y would take the 01 of 01-02-03 for a year.
    if (early := clock < -970 * 365 * _DAY).any():
        clock = clock.set(early, None)
    return clock.cast(NAIVE)


def _parse_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Parse spreadsheet day numbers, dates such as 20250131, and Unix times of any precision.

    Return each one's microseconds since 1970, and its spelling.
    """
    clock = np.zeros(len(values), np.int64)
    spelling = np.where(np.isnan(values), _BLANK, _BAD).astype(np.int8)
    for low, per_unit in ((1e8, 1e6), (1e11, 1e3), (1e14, 1), (1e17, 1e-3)):
        these = (values >= low) & (values < low * 100)
        clock[these], spelling[these] = np.round(values[these] * per_unit), _ZONED
    days = (values >= 10_000) & (values < 80_000)
    clock[days] = np.round((values[days] - 25_569) * 86_400).astype(np.int64) * 1_000_000
    spelling[days] = np.where(values[days] % 1, _LOCAL, _DATE)
    if len(packed := np.flatnonzero((values > 1.9e7) & (values < 2.2e7))):
        parsed = _parse_format(as_text(pl.Series(values[packed])), "%Y%m%d").cast(pl.Int64)
        clock[packed] = parsed.fill_null(0).to_numpy()
        spelling[packed] = np.where(parsed.is_null().to_numpy(), _BAD, _DATE)
    return clock, spelling


def _parse_mixed(text: pl.Series, day_first: bool) -> tuple[np.ndarray, np.ndarray]:
    """Parse times in mixed spellings: numbers, then formats in figures, then one by one.

    Return each one's microseconds since 1970, and its spelling.
    """
    text = text.fill_null("").str.strip_chars()
    counts = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    clock, spelling = _parse_numbers(counts.to_numpy())
    rest = (counts.is_null() & (text != "")).arg_true().to_numpy()
    text = _year_first(text.gather(rest), day_first)
    for _ in range(_MOST_FORMATS):
        if not (form := next(filter(None, map(_detect_format, text.head(1000))), None)):
            break
        parsed = _parse_format(text, form[0]).cast(pl.Int64)
        if not (done := parsed.is_not_null().to_numpy()).any():
            break
        clock[rest[done]], spelling[rest[done]] = parsed.drop_nulls().to_numpy(), form[1]
        rest, text = rest[~done], text.filter(~done)
    for position, cell in zip(rest, text, strict=True):
        clock[position], spelling[position] = _parse_free_text(cell)
    return clock, spelling


def _year_first(text: pl.Series, day_first: bool) -> pl.Series:
    """Rewrite dates such as 1/2/25 as year-month-day."""
    # The mark keeps a two-digit year apart until it has its century.
    reordered = "\x1f${4}-${3}-${1}" if day_first else "\x1f${4}-${1}-${3}"
    return (
        text.str.replace(NUMERIC_DATE, reordered)
        .str.replace(r"^\x1f([0-6]\d)-", "20${1}-")
        .str.replace(r"^\x1f(\d\d)-", "19${1}-")
        .str.replace(r"^\x1f?(\d{4})[-/.](\d\d?)[-/.](\d\d?),?", "${1}-${2}-${3}")
    )


def _parse_free_text(text: str) -> tuple[int, int]:
    """Parse one time with dateutil. It must give a year, a month and a day.

    Return its microseconds since 1970, and its spelling.
    """
    from dateutil import parser, tz

    if fold(text) in NO_DATE:
        return 0, _BLANK
    if len(text) > 100 or not re.search(r"\d{4}|[a-zA-Z]{3}", text):
        return 0, _BAD
    # dateutil reads GMT+2 as two hours behind, and Nov062016 not at all.
    text = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)| \([A-Za-z ]+\)$", "", text)
    text = re.sub(r"^([A-Za-z]{3})(\d\d)(\d{4})$", r"\1 \2 \3", text)

    def zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
        if offset is None and name is None:
            return None
        return tz.tzoffset(name, _ZONE_HOURS[name or ""] * 3600 if offset is None else offset)

    try:
        # What differs under two defaults, or two orders of day and month, was not in the text.
        iso = re.search(r"\b\d{4}[-/. ](\d\d?)[-/. ]\d|^\d{4}(\d\d)\d\dT", text)
        one = parser.parse(text, default=datetime(2000, 1, 1), tzinfos=zone)
        other = parser.parse(text, default=datetime(2004, 3, 3, 1), tzinfos=zone, dayfirst=not iso)
        if (
            one.date() != other.date()
            or one.year < 1000
            or (iso and int(iso[1] or iso[2]) != one.month)
        ):
            return 0, _BAD
        spelled = _DATE if one.hour != other.hour else _ZONED if one.tzinfo else _LOCAL
        since = one.replace(tzinfo=one.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    except (ValueError, ArithmeticError, KeyError):
        return 0, _BAD
    return since // datetime.resolution, spelled


# The order of day and month, which is inferred for a whole table.


def date_order_rows(table: Table) -> list[pl.Series]:
    """Pick the rows that `infer_date_order` looks at, for each column of times."""
    return [_first_rows(table.cells[role]) for role in _text_roles(table)]


def _text_roles(table: Table) -> list[str]:
    """List the table's roles that hold times as text."""
    schema = table.cells.schema
    return [role for role in TIME_ROLES if schema.get(role) in (pl.String, pl.Categorical, pl.Enum)]


def _first_rows(column: pl.Series) -> pl.Series:
    """Pick the first row of each distinct date in figures, and of each leading year."""
    start = pl.first().cast(pl.String).str.strip_chars_start().str.head(12)
    starts = column.to_frame().select(start).to_series()
    rows = starts.arg_unique()  # which spares most rows the pattern
    key = pl.coalesce(pl.first().str.extract(NUMERIC_DATE, 0), pl.first().str.head(5))
    return rows.gather(starts.gather(rows).to_frame().select(key.arg_unique()).to_series())


def infer_date_order(table: Table, options: ReadOptions) -> tuple[bool, Problem | None]:
    """Infer whether the day comes first, from dates such as 13/02/2025.

    If no date shows the order, the month is first, and an ambiguous date is returned as well.
    """
    texts = [table.cells[role].cast(pl.String) for role in _text_roles(table)]
    numeric = [text.name for text in texts if text.str.contains(r"^\s*\d\d?[-/.]").any()]
    if not numeric:
        return options.day_first, None
    found = []
    for role in numeric:
        evidence = table.take(_first_rows(table.cells[role]))
        found.append(_numeric_dates(evidence.cells, role))
        _check_undamaged(evidence, role, found[-1])
    dates = pl.concat(found)
    if options.day_first or options.month_first:
        return options.day_first, None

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
    """Split the dates that do not start with their year into their numbers and their mark."""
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
    """Raise if a spreadsheet has taken the first number of some dates for the year.

    Set to year/month/day, it turns 9/1/11 into 2009/1/11, and leaves 12/31/11.
    """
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
                    file,
                    row,
                    table.columns.get(role),
                    value,
                    "does not fit the years of the dates around it",
                    "Use the original file, or write every date like 2025-01-31.",
                )
            ],
        )


def joined_time(parts: Sequence[pl.Series]) -> pl.Series:
    """Make one column of a date and a clock, or of a year, a month and a day."""
    if len(parts) == 1:
        return parts[0]
    texts = pl.DataFrame([tidy_text(part) for part in parts])
    cleaned = pl.all().str.replace(r"^1899-12-3\d ", "")  # a workbook's clock has this date
    joined = pl.concat_str(cleaned, separator=" " if len(parts) == 2 else "-", ignore_nulls=True)
    return texts.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(joined)).to_series()
