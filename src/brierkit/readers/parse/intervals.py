"""Parse intervals, which become forecasts of two quantiles: 90% sure gives the 5% and the 95%."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats
from brierkit.readers.parse import cells
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.tables import as_text

if TYPE_CHECKING:
    from brierkit.readers.parse.rows import RowStatus

_RANGE = (
    r"^[\s\[(]*(.*?\d(?:[%$€£]|\s*(?:{}))?)\s*(?:to|-|–|—|\.\.+|;|,\s)\s*(.*?)[\s\])]*$".format(
        "|".join(cells.MAGNITUDES)
    )
)


def split_ranges(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split cells such as "10-20", "-5 to 3" or "[1.5, 4]". Any other cell is kept whole."""
    text = as_text(column)
    low, high = (text.str.extract(_RANGE, end) for end in (1, 2))
    return low.fill_null(text), high


def read_intervals(row_status: "RowStatus") -> tuple[Ragged, Ragged]:
    """Return each row's two ends and their quantile levels, and reject the faulty rows."""
    low, high = _end(row_status, "low"), _end(row_status, "high")
    filled = ~np.isnan(low) | ~np.isnan(high)
    for role, end in (("low", low), ("high", high)):
        row_status.reject(filled & np.isnan(end), role, "leaves one end open", "Give both ends.")
    for role in ("high", "outcome"):
        row_status.reject(
            filled & _differs_in_percent(row_status, role),
            role,
            "and the low end differ in their percent sign",
            "Write it on all of the row's numbers, or on none.",
        )
    for role in ("low", "outcome"):
        row_status.reject(
            filled & _may_share_magnitude(row_status, role, high),
            role,
            "may or may not share the high end's k, M or B",
            "Write the row's numbers all in full, or each with its letter.",
        )
    row_status.reject(low > high, "low", "is above the high end", "Swap the two, or correct it.")
    level = _confidences(row_status)
    row_status.reject(
        filled & ~((level > 0) & (level < 1)),
        "level",
        "is not a confidence between 0% and 100%",
        "Write it like 90% or 0.9.",
    )
    kept = filled & row_status.live
    tail = (1 - level[kept]) / 2
    values = np.column_stack([low[kept], high[kept]]).ravel()
    levels = np.column_stack([tail, 1 - tail]).round(10).ravel()
    return Ragged(values, 2 * kept.astype(np.int64)), Ragged(levels, 2 * kept.astype(np.int64))


def _end(row_status: "RowStatus", role: str) -> Floats:
    """Parse one end of the intervals, and reject the rows in which it is no number."""
    read = row_status.amounts(role)
    remedy = "Write it like 1200, 1.5 or 2M, with no comma and no unit."
    row_status.reject(read.bad, role, "is not clearly a number", remedy)
    return read.values


def _may_share_magnitude(row_status: "RowStatus", role: str, high: Floats) -> Flags:
    """Mark the rows such as "1 to 2M", where this role's bare number is about as big as the 2."""
    factor = cells.magnitudes(row_status.column("high", as_text))
    if (factor == 1).all():
        return np.zeros(len(high), bool)
    bare = np.abs(row_status.numbers(role).values)
    return np.asarray((factor > 1) & (bare > 0) & (bare < 10 * np.abs(high) / factor))


def _confidences(row_status: "RowStatus") -> Floats:
    """Parse the confidences. None can be 1 or more, so a bare 90 can only be a percentage."""
    read = row_status.numbers("level", lambda column, _: cells.numbers(column))
    return np.where(
        cells.is_bare(read.spelling) & (read.values > 1), read.values / 100, read.values
    )


def _differs_in_percent(row_status: "RowStatus", role: str) -> Flags:
    """Mark the rows in which only one of this role's number and the low end has a percent sign."""
    own, low = (row_status.column(name, as_text) for name in (role, "low"))
    differs = own.str.contains("%", literal=True) != low.str.contains("%", literal=True)
    return (
        (differs & own.str.contains("[1-9]") & low.str.contains("[1-9]"))
        .fill_null(False)
        .to_numpy()
    )
