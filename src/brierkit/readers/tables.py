"""A table as it was saved (`Sheet`), and the same with its columns' roles known (`Table`)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.errors import InputError, listing, quote

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Positions = NDArray[np.integer[Any]]

FORECAST_ROLES = (
    *("question", "forecaster", "time", "until", "p", "option", "probabilities", "side"),
    *("quantile", "sample", "value", "values", "levels", "bid", "ask", "liquidity"),
)
QUESTION_ROLES = (
    *("outcome", "opens", "closes", "resolves", "weight", "cluster"),
    *("title", "kind", "options", "ordered", "status"),
)


@dataclass(frozen=True)
class Sheet:
    """Rows under a header. Cells of text files stay text."""

    name: str
    frame: pl.DataFrame
    # Beside each row: `file` and `row`, and `overflow` (text past the last header) if any has it.
    places: pl.DataFrame

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, first_row: int = 1) -> Self:
        rows = pl.int_range(first_row, first_row + frame.height, dtype=pl.UInt32)
        return cls(name, frame, pl.select(row=rows).with_columns(file=pl.lit(name)))

    @classmethod
    def stack(cls, sheets: Sequence[Self]) -> Self:
        """Sheets one below another, with columns matched by name."""
        if len(sheets) == 1:
            return sheets[0]
        frame = stack([sheet.frame for sheet in sheets])
        return cls(sheets[0].name, frame, stack([sheet.places for sheet in sheets]))

    def filter(self, keep: pl.Series | pl.Expr) -> Self:
        keep = self.frame.select(keep).to_series() if isinstance(keep, pl.Expr) else keep
        return replace(self, frame=self.frame.filter(keep), places=self.places.filter(keep))

    def take(self, positions: Positions | pl.Series) -> Self:
        return replace(self, frame=self.frame[positions], places=self.places[positions])

    def column(self, name: str) -> str:
        """The header that spells `name`, which must be there."""
        if (found := find_column(name, self.frame.columns)) is None:
            raise InputError(
                f"{self.name} has no column {quote(name)}. "
                f"Its columns are {listing(self.frame.columns, 20)}."
            )
        return found


@dataclass(frozen=True)
class Table:
    """Forecasts or questions under the roles' names, not yet parsed or checked."""

    name: str
    # A column for each role, and the sheet's places. Optional: `rows`, how many input rows each
    # row stands for, and `header`, the column that a wide table's cell came from.
    cells: pl.DataFrame
    own: pl.DataFrame  # the input's columns, row for row
    columns: Mapping[str, str]  # for each role, its column as the user knows it
    known: Mapping[str, Any] = field(default_factory=dict)  # reading options that a layout fixes
    headers: tuple[str, ...] = ()  # of the columns that hold one option each
    # Makes the same table from other rows of the same files. It can be pickled.
    recipe: Callable[[Sheet], "Table"] | None = None

    @classmethod
    def of(cls, sheet: Sheet, /, **roles: str | pl.Expr | pl.Series) -> Self:
        """Give each role a column's name, an expression over the sheet, or a series."""
        cells: dict[str, pl.Expr | pl.Series] = {}
        columns = {}
        for role, source in roles.items():
            if isinstance(source, str):
                source = sheet.frame[sheet.column(source)]
            names = [source.name] if isinstance(source, pl.Series) else source.meta.root_names()
            cells[role] = source
            if role != "rows" and (label := "+".join(dict.fromkeys(names))):
                columns[role] = label
        chosen = sheet.frame.with_columns(**cells).select(*cells)
        return cls(sheet.name, chosen.hstack(sheet.places), sheet.frame, columns)

    def knowing(self, **options: Any) -> Self:
        """Fix reading options for this table alone, such as `unit` or `day_first`."""
        return replace(self, known={**self.known, **options})

    def take(self, positions: Positions | pl.Series) -> Self:
        own = self.own[positions] if self.own.width else self.own
        return replace(self, cells=self.cells[positions], own=own)

    def __contains__(self, role: str) -> bool:
        return role in self.cells.columns

    def __len__(self) -> int:
        return self.cells.height


def fold(text: str) -> str:
    """Text as it is compared: without letter case or stray spaces."""
    return " ".join(text.split()).casefold()


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column with this name: exactly, or else ignoring case and stray spaces."""
    columns, folded = list(columns), fold(name)
    return name if name in columns else next((c for c in columns if fold(c) == folded), None)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number has no decimals, whatever type stored it."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        values = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, values, pl.String)
    return column.cast(pl.String)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames one below another. A column whose types disagree becomes text."""
    if len(frames) == 1:
        return frames[0]
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            types.setdefault(name, set()).update([dtype] if dtype != pl.Null else [])
    mixed = [
        name
        for name, found in types.items()
        if len(found) > 1 and not all(dtype.is_numeric() for dtype in found)
    ]
    if mixed:
        frames = [f.with_columns(as_text(f[name]) for name in mixed if name in f) for f in frames]
    return pl.concat(frames, how="diagonal_relaxed")


def distinct(column: pl.Series) -> tuple[Positions, Positions]:
    """Each row's rank among the distinct values as they first appear, and where each first does."""
    if column.dtype.is_float() and (whole := column.cast(pl.Int32, strict=False)).equals(column):
        column = whole
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        low, high = int(column.min() or 0), int(column.max() or 0)  # type: ignore[arg-type]
        dense = high - low < 4 * len(column) and -(2**62) < low < 2**62
        column = (column.cast(pl.Int64) - low).cast(pl.UInt32) if dense else column.rank("dense")
    elif not isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = as_text(column)
    if column.dtype == pl.String:
        # As an expression, the cast runs on every core.
        coded = pl.first().cast(pl.Categorical(pl.Categories.random()))
        column = column.to_frame().select(coded).to_series()
    codes = column.to_physical()
    if codes.has_nulls():
        codes = (codes.cast(pl.Int64) + 1).fill_null(0)
    raw = codes.to_numpy()
    first = first_rows(raw)
    ranks = np.empty(int(raw.max(initial=0)) + 1, np.uint32)
    ranks[raw.take(first)] = np.arange(len(first), dtype=np.uint32)
    return pl.Series(ranks).gather(codes).to_numpy(), first


def first_rows(codes: Positions) -> Positions:
    """Where each code first occurs, in order."""
    unseen = np.iinfo(np.uint32).max
    first = np.full(int(codes.max(initial=0)) + 1, unseen, np.uint32)
    start, step = 0, 2**15
    while start < len(codes) and first.max() == unseen:  # all have usually been seen early on
        block = codes[start : start + step]
        np.minimum.at(first, block, np.arange(start, start + len(block), dtype=np.uint32))
        start, step = start + step, step * 2
    return np.sort(first[first != unseen])


def identify(column: pl.Series) -> tuple[Positions, pl.Series, Positions]:
    """Names as codes: each row's code, the names without stray spaces, and their first rows."""
    codes, first = distinct(column)
    typed = as_text(column if len(first) == len(column) else column.gather(first))
    if column.dtype.is_integer() or (names := tidy_text(typed)).equals(typed):
        return codes, typed, first
    merged, kept = distinct(names)
    return merged.take(codes), names.gather(kept), first.take(kept)


def tidy_text(column: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars()
    return as_text(column).to_frame().select(pl.when(text != "").then(text)).to_series()
