"""The rows of several tables as one run, and why any of them is left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, joined
from brierkit.errors import SHOWN_PROBLEMS, Problem
from brierkit.readers.parse import cells
from brierkit.readers.parse.settle import Settled
from brierkit.readers.parse.times import Times, times
from brierkit.readers.tables import Positions, Table, as_text, stack

REASONS = ("", "filtered", "blank", "invalid", "no_question", "thin")
INVALID = REASONS.index("invalid")

Part = tuple[Table, Settled]


@dataclass(frozen=True)
class Rejection:
    rows: Positions
    role: str | None
    reason: str | Callable[[int], str]
    remedy: str

    @property
    def summary(self) -> str:
        return f"{self.role} {self.reason if isinstance(self.reason, str) else 'does not fit'}"


class Ledger:
    """Nothing is removed until the end, so every array of the build stays in step with the input.
    A row keeps the first reason that it is given."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *(len(table) for table, _ in parts)])
        self.reasons = np.zeros(self.starts[-1], np.uint8)
        self.rejections: list[Rejection] = []
        # Rows that nothing rests on: a fault only sets them aside.
        self.lenient: Flags | None = None

    def __len__(self) -> int:
        return len(self.reasons)

    def __contains__(self, role: str) -> bool:
        return any(role in table for table, _ in self.parts)

    @property
    def live(self) -> Flags:
        return np.asarray(self.reasons == 0)

    def exclude(self, rows: Flags, reason: str) -> None:
        if rows.any():
            self.reasons[rows & self.live] = REASONS.index(reason)

    def reject(
        self, rows: Flags, role: str | None, reason: str | Callable[[int], str], remedy: str
    ) -> None:
        """Mark rows as invalid. `reason` follows the cell's value in the message."""
        if self.lenient is not None:
            self.exclude(rows & self.lenient, "blank")
        if rows.any() and len(found := np.flatnonzero(rows & self.live)):
            self.reasons[found] = INVALID
            self.rejections.append(Rejection(found, role, reason, remedy))

    def spread(self, leader: Positions) -> None:
        """Leave out the rest of a forecast that lost a row: it would be another forecast."""
        for reason in ("invalid", "thin"):
            if (lost := self.reasons == REASONS.index(reason)).any():
                spoiled = np.zeros(len(self), bool)
                spoiled[leader[lost]] = True
                self.exclude(spoiled.take(leader), reason)

    def problems(self) -> list[Problem]:
        """The first few rejected rows."""
        found = [(int(row), r) for r in self.rejections for row in r.rows[:SHOWN_PROBLEMS]]
        found.sort(key=lambda item: item[0])
        return [self._problem(*item) for item in found[:SHOWN_PROBLEMS]]

    def _problem(self, row: int, rejection: Rejection) -> Problem:
        table, cell = self.locate(row)
        role, reason = rejection.role or "", rejection.reason
        column = cell["header"][0] if role == "p" and "header" in cell else table.columns.get(role)
        return Problem(
            cell["file"][0],
            cell["row"][0],
            column,
            (as_text(cell[role])[0] or "").replace("\x1f", "position ") if role in cell else None,
            reason if isinstance(reason, str) else reason(row),
            rejection.remedy,
        )

    def locate(self, row: int) -> tuple[Table, pl.DataFrame]:
        part = int(np.searchsorted(self.starts, row, side="right")) - 1
        table = self.parts[part][0]
        return table, table.cells.slice(row - int(self.starts[part]), 1)

    def per_row(self, value: Callable[[Table, Settled], object]) -> np.ndarray:
        """Something of each table, beside each of its rows."""
        return np.repeat(np.array([value(*part) for part in self.parts]), np.diff(self.starts))

    def column(self, role: str, read: Callable[[pl.Series], pl.Series] | None = None) -> pl.Series:
        """A role's cells, null in the tables that lack it."""
        columns = [_cells(table, role) for table, _ in self.parts]
        return stack([(read(c) if read else c).rename(role).to_frame() for c in columns])[role]

    def numbers(
        self, role: str, read: Callable[[pl.Series, Settled], cells.Numbers] | None = None
    ) -> cells.Numbers:
        read = read or (lambda column, settled: cells.numbers(column, settled.decimal))
        found = [read(_cells(table, role), settled) for table, settled in self.parts]
        return cells.Numbers(
            joined([part.values for part in found]), joined([part.spelling for part in found])
        )

    def probabilities(self, role: str) -> cells.Numbers:
        found = [settled.probabilities(table, role) for table, settled in self.parts]
        return cells.Numbers(
            joined([part.values for part in found]), joined([part.spelling for part in found])
        )

    def checked_numbers(self, role: str) -> Floats:
        read = self.numbers(role)
        self.reject(read.bad, role, "is not clearly a number", "Write it like 1234.5.")
        return read.values

    def times(self, role: str, *, end: bool = False) -> Times:
        found = [
            times(_cells(table, role), how.reading.timezone, day_first=how.day_first, end=end)
            for table, how in self.parts
        ]
        bad = joined([part.bad for part in found])
        remedy = f"Write it like 2025-01-31 or 2025-01-31 14:00, or ignore it with --col {role}=."
        self.reject(bad, role, "is not a whole date", remedy)
        values = pl.concat([part.values.rename(role) for part in found])
        return Times(values, bad, all(part.bare for part in found))


def _cells(table: Table, role: str) -> pl.Series:
    return table.cells[role] if role in table else pl.Series(role).extend_constant(None, len(table))
