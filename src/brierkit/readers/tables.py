"""A table as it was saved (`Sheet`), and the same with its columns' roles known (`Table`)."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from brierkit.errors import InputError, listing, quote
from brierkit.readers.codes import Positions as Positions
from brierkit.readers.codes import as_text as as_text
from brierkit.readers.codes import distinct as distinct
from brierkit.readers.codes import identify as identify
from brierkit.readers.codes import tidy_text as tidy_text

INTERVAL_ROLES = ("low", "high", "level")
FORECAST_ROLES = (
    *("question", "forecaster", "time", "until", "p", "option", "probabilities", "side"),
    *("quantile", "sample", "value", "values", "levels", "bid", "ask", "liquidity", "record"),
    *INTERVAL_ROLES,
    "contract_prices",
)
QUESTION_ROLES = (
    *("outcome", "opens", "closes", "resolves", "weight", "cluster"),
    *("title", "kind", "options", "ordered", "status"),
)
TIME_ROLES = ("time", "until", "opens", "closes", "resolves")
# A table of forecasts has one of these.
FORECASTING = ("p", "probabilities", "value", "values", "bid", "low")
FILE_NAME = "the file's name"  # in place of a column's
HEADERS = "the headers"  # likewise

Roles = dict[str, tuple[str, ...]]  # each role's columns


@dataclass(frozen=True)
class Claim:
    """What `p` is the chance of, in words. `{}` stands for the row's cell under `subject`."""

    text: str  # such as "{} wins"
    came_true: str
    came_false: str
    derived: bool = False  # the outcome is worked out from other columns
    marked: bool = False  # the outcome is a mark on the row's own answer, so a refusal is wrong


@dataclass(frozen=True)
class Sheet:
    """Rows under a header. Cells of text files stay text."""

    name: str
    frame: pl.DataFrame
    # Beside each row: `file` and `row`, and `overflow` (text past the last header) if any has it.
    places: pl.DataFrame

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, first_row: int = 1) -> Self:
        """Make a sheet of a frame, numbering its rows from `first_row`."""
        rows = pl.Series("row", np.arange(first_row, first_row + frame.height, dtype=np.uint32))
        return cls(name, frame, rows.to_frame().with_columns(file=pl.lit(name)))

    @classmethod
    def stack(cls, sheets: Sequence[Self]) -> Self:
        """Stack sheets, matching their columns by name."""
        if len(sheets) == 1:
            return sheets[0]
        frame = stack([sheet.frame for sheet in sheets])
        return cls(sheets[0].name, frame, stack([sheet.places for sheet in sheets]))

    def filter(self, keep: pl.Series | pl.Expr) -> Self:
        """Keep the marked rows, with their places."""
        keep = self.frame.select(keep).to_series() if isinstance(keep, pl.Expr) else keep
        return replace(self, frame=self.frame.filter(keep), places=self.places.filter(keep))

    def take(self, positions: Positions | pl.Series) -> Self:
        """Keep the rows at these positions, with their places."""
        return replace(self, frame=self.frame[positions], places=self.places[positions])

    def column(self, name: str) -> str:
        """Return the header that spells `name`, or raise if there is none."""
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
    # row stands for; `header`, the column that a wide table's cell came from; `subject`,
    # for the claim; and `no_pick`, true where a pick is blank beside a known truth.
    cells: pl.DataFrame
    own: pl.DataFrame  # the input's columns, row for row
    columns: Mapping[str, str]  # for each role, its column as the user knows it
    known: Mapping[str, Any] = field(default_factory=dict)  # reading options that a layout fixes
    headers: tuple[str, ...] = ()  # of the columns that hold one option each
    aliases: tuple[str, ...] = ()  # what the outcomes call those options
    claim: Claim | None = None
    # Makes the same table from other rows of the same files. It can be pickled.
    recipe: Callable[[Sheet], "Table"] | None = None

    @classmethod
    def of(cls, sheet: Sheet, /, **roles: str | pl.Expr | pl.Series) -> Self:
        """Make a table from a sheet. Each role is a column's name, an expression or a series."""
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
        """Keep the rows at these positions."""
        own = self.own[positions] if self.own.width else self.own
        return replace(self, cells=self.cells[positions], own=own)

    def __contains__(self, role: str) -> bool:
        return role in self.cells.columns

    def __len__(self) -> int:
        return self.cells.height


def from_one_file(places: pl.DataFrame) -> bool:
    """Say whether all rows come from one file.

    Only the ends are compared, since taking the whole column would copy the name into every row.
    """
    return places.head(1)["file"].equals(places.tail(1)["file"])


def file_ends(places: pl.DataFrame) -> list[int]:
    """Return the position after each file's last row."""
    if from_one_file(places):
        return [places.height]
    return places["file"].rle().struct["len"].cum_sum().to_list()


def fold(text: str) -> str:
    """Normalise text for comparison: drop letter case and stray spaces."""
    return " ".join(text.split()).casefold()


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """Find the column with this name: exactly, or else ignoring case and stray spaces."""
    columns, folded = list(columns), fold(name)
    return name if name in columns else next((c for c in columns if fold(c) == folded), None)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Stack frames, matching columns by name. A column whose types disagree becomes text."""
    if len(frames) == 1:
        return frames[0]
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, dtype in frame.schema.items():
            if dtype != pl.Null:
                types.setdefault(name, set()).add(dtype)
    mixed = [
        name
        for name, found in types.items()
        if len(found) > 1 and not all(dtype.is_numeric() for dtype in found)
    ]
    if mixed:
        frames = [f.with_columns(as_text(f[name]) for name in mixed if name in f) for f in frames]
    return pl.concat(frames, how="diagonal_relaxed")
