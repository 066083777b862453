"""The rows of several tables as one run, and why any of them is left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, joined
from brierkit.data import CountedNote, Note
from brierkit.errors import SHOWN_PROBLEMS, InvalidRowsError, Problem
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.cleanup import respelled
from brierkit.readers.parse.dialect import Dialect
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.parse.times import Times, times
from brierkit.readers.tables import Positions, Table, as_text, identify, stack
from brierkit.runtime import together

REASONS = ("", "filtered", "blank", "invalid", "no_question", "thin")
INVALID = REASONS.index("invalid")
FEW_ROWS = 5  # may be left out of any table without spoiling its score

Part = tuple[Table, Dialect]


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

    def per_row(self, value: Callable[[Table, Dialect], object]) -> np.ndarray:
        """Something of each table, beside each of its rows."""
        return np.repeat(np.array([value(*part) for part in self.parts]), np.diff(self.starts))

    def column(self, role: str, read: Callable[[pl.Series], pl.Series] | None = None) -> pl.Series:
        """A role's cells, null in the tables that lack it."""
        columns = [_cells(table, role) for table, _ in self.parts]
        return stack([(read(c) if read else c).rename(role).to_frame() for c in columns])[role]

    def numbers(
        self, role: str, read: Callable[[pl.Series, Dialect], cells.Numbers] | None = None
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


NOT_A_PROBABILITY = "is not a probability", "Write it like 0.7 or 70%."
_NOT_ODDS = "is not valid in this --unit", "Correct it, or give another --unit."


@dataclass
class Rows:
    """Arrays in step with a ledger. What no table has is absent."""

    question: Positions
    ids: pl.Series
    first: Positions  # each question's first row
    forecaster: Positions
    names: pl.Series
    numbers: dict[str, Floats] = field(default_factory=dict)  # p, quantile, value
    lists: dict[str, Ragged] = field(default_factory=dict)  # probabilities, values, levels
    times: dict[str, pl.Series] = field(default_factory=dict)  # time, until
    bare_dates: bool = False
    notes: list[Note] = field(default_factory=list)

    def has(self, role: str) -> Flags:
        if role in self.lists:
            return np.asarray(self.lists[role].sizes > 0)
        if role in self.numbers:
            return ~np.isnan(self.numbers[role])
        return np.zeros(len(self.question), bool)


def read_forecasts(ledger: Ledger, reading: ReadOptions, listings: Sequence[Table] | None) -> Rows:
    """Who forecast what. Blank rows are set aside, since nothing else about them matters.

    Given the questions tables as `listings`, names that are spelled in two ways are merged.
    """
    roles, notes = [role for role in ("question", "forecaster") if role in ledger], list[Note]()
    chances = [role for role in ("p", "bid", "ask") if role in ledger]
    *named, numbers = together(
        *(partial(identify, ledger.column(role)) for role in roles),
        lambda: {role: ledger.probabilities(role) for role in chances},
    )
    if listings is not None:
        named = [
            respelled(role, found, listings if role == "question" else (), notes)
            for role, found in zip(roles, named, strict=True)
        ]
    (question, ids, first), *who = named
    if who:
        forecaster, names, _ = who[0]
    else:
        forecaster, names = np.zeros(len(ledger), np.uint32), pl.Series([None], dtype=pl.String)
    rows = Rows(question, ids, first, forecaster, names, notes=notes)
    reject_overflow(ledger)
    bounds = 0
    for role, read in numbers.items():
        rows.numbers[role] = read.values
        if read.spelling.any():
            _reject_improbable(ledger, read.bad, role)
            bounds += int(np.count_nonzero(np.abs(read.spelling) == cells.BOUND))
    if bounds:
        text = "The sign was dropped from {}: >99% is read as 99%."
        rows.notes.append(CountedNote.of("bounds", bounds, "bound", text))
    for role in ("probabilities", "values", "levels"):
        if role in ledger:
            rows.lists[role] = _lists(ledger, role)
    if "value" in ledger:
        rows.numbers["value"] = ledger.checked_numbers("value")
    if "bid" in ledger or "ask" in ledger:
        _use_quotes(ledger, rows, reading)
    if "side" in ledger:
        _take_sides(ledger, rows, reading)
    given = [
        rows.has(r)
        for r in ("p", "probabilities", "values", "value")
        if r in rows.numbers | rows.lists
    ]
    ledger.exclude(~np.logical_or.reduce(given) if given else ledger.live, "blank")
    if reading.min_liquidity is not None and "liquidity" in ledger:
        enough = ledger.checked_numbers("liquidity") >= reading.min_liquidity
        ledger.exclude(ledger.per_row(lambda table, _: "liquidity" in table) & ~enough, "thin")
    return rows


def read_details(ledger: Ledger, rows: Rows) -> None:
    """The rest of each row, once it is known which rows have a question."""
    if rows.ids.has_nulls():
        nameless = rows.ids.is_null().to_numpy().take(rows.question)
        ledger.reject(nameless, "question", "names no question", "Fill it in.")
    nobody = (rows.names.is_null() | rows.names.is_in(["NULL", "\\N"])).to_numpy()
    if "forecaster" in ledger and nobody.any():
        named = ledger.per_row(lambda table, _: "forecaster" in table)
        remedy = "Fill it in, or ignore the column with --col forecaster=."
        ledger.reject(nobody.take(rows.forecaster) & named, "forecaster", "names nobody", remedy)
    for role in ("time", "until"):
        if role in ledger:
            read = ledger.times(role, end=role == "until")
            rows.times[role] = read.values
            rows.bare_dates |= role == "time" and read.bare
    if "quantile" in ledger:
        levels = ledger.numbers("quantile", lambda c, _: cells.probabilities(c, "fraction"))
        ledger.reject(levels.bad, "quantile", "is not a level", "Write it like 0.05 or 5%.")
        rows.numbers["quantile"] = levels.values.round(10)  # 7 × 0.05 is the level 0.35


def reject_overflow(ledger: Ledger) -> None:
    if "overflow" in ledger:
        ledger.reject(
            ledger.column("overflow").is_not_null().to_numpy(),
            "overflow",
            "lies past the last column, so the row's cells may have shifted",
            "Put quotation marks around any cell that holds the separator, or add a header.",
        )
    if "cut" in ledger:
        ledger.reject(
            ledger.column("cut").is_not_null().to_numpy(),
            "cut",
            "has too few cells and no line end, so the file may have been cut off",
            "Copy the file again, or if the row is whole, end it with a new line.",
        )


def _reject_improbable(ledger: Ledger, bad: Flags, role: str) -> None:
    if bad.any():
        odds = any(how.unit in ODDS_UNITS for _, how in ledger.parts)
        ledger.reject(bad, role, *(_NOT_ODDS if odds else NOT_A_PROBABILITY))


def _lists(ledger: Ledger, role: str) -> Ragged:
    parts, all_sizes = [], []
    for table, how in ledger.parts:
        if role not in table:
            all_sizes.append(np.zeros(len(table), np.int64))
            continue
        lists = cells.number_lists(table.cells[role])
        all_sizes.append(lists.list.len().fill_null(0).to_numpy().astype(np.int64))
        flat = lists.explode(empty_as_null=False, keep_nulls=False)
        unit = how.unit if role == "probabilities" else "fraction"
        parts.append(
            cells.numbers(flat, how.decimal)
            if role == "values"
            else cells.probabilities(flat, unit, how.decimal)
        )
    read = Ragged(joined([part.values for part in parts]), joined(all_sizes))
    bad, missing = read.any(joined([part.bad for part in parts])), np.isnan(read.values)
    if role == "probabilities":
        _reject_improbable(ledger, bad, role)
    else:
        ledger.reject(bad, role, "is not a list of valid numbers", "Write it like [0.1, 0.5].")
    if not missing.any():
        return read
    filled = read.any(~missing)
    # Among columns, a blank is an option left out; in a list it is a hole.
    holes = ledger.per_row(lambda table, how: not table.headers or how.unit in ODDS_UNITS)
    ledger.reject(filled & read.any(missing) & holes, role, "has a gap", "Fill it in.")
    return Ragged(np.nan_to_num(read.values), read.sizes).filter(filled, blank=True)


def _use_quotes(ledger: Ledger, rows: Rows, reading: ReadOptions) -> None:
    """A quote's forecast is its midpoint, unless its table gives a price."""
    absent = np.full(len(ledger), np.nan)
    bid, ask = rows.numbers.pop("bid", absent), rows.numbers.pop("ask", absent)
    ledger.reject(bid > ask, "bid", "is above the ask", "Check that the two are not swapped.")
    quoted = ledger.per_row(lambda table, _: "bid" in table or "ask" in table)
    unpriced = ledger.per_row(lambda table, _: "p" not in table)
    spread = ask - bid
    empty = ~(spread < 1) | (ask == 0)  # a side is missing, or 0 and 1 stand in for none
    thin = empty & unpriced
    if reading.max_spread is not None:
        thin |= empty | (spread > reading.max_spread + 1e-9)
    ledger.exclude(quoted & thin, "thin")
    rows.numbers["p"] = np.where(unpriced, (bid + ask) / 2, rows.numbers.get("p", absent))


def _take_sides(ledger: Ledger, rows: Rows, reading: ReadOptions) -> None:
    """ "No, 80% sure" is a 20% chance of yes."""
    if "p" not in rows.numbers:
        return
    side = cells.meanings(ledger.column("side"), cells.own_words(reading))
    sided = ledger.per_row(lambda table, _: "side" in table) & rows.has("p")
    ledger.reject(sided & ~np.isfinite(side), "side", "is neither yes nor no", "Fill it in.")
    rows.numbers["p"] = np.where(side == 0, 1 - rows.numbers["p"], rows.numbers["p"])
    text = "Each probability is read as confidence in its row's pick: no at 80% is a 20% chance."
    rows.notes.append(Note("side", text))


def reject_untimed(ledger: Ledger, rows: Rows, leader: Positions | None) -> None:
    """A forecast with no time cannot be put in order among others."""
    if "time" not in rows.times or not rows.times["time"].has_nulls():
        return
    untimed = rows.times["time"].is_null().to_numpy()
    if untimed[ledger.live].all():
        del rows.times["time"]
        return
    pair = rows.question.astype(np.int64) << 32 | rows.forecaster
    leads = ledger.live if leader is None else ledger.live & (leader == np.arange(len(ledger)))
    pairs = pl.Series(pair[leads])
    several = pl.Series(pair).is_in(pairs.filter(pairs.is_duplicated()).implode()).to_numpy()
    reason = "gives no time, though its forecaster has other forecasts on the question"
    ledger.reject(untimed & several, "time", reason, "Fill it in.")


def raise_if_invalid(questions: Ledger, forecasts: Ledger) -> None:
    ledgers = questions, forecasts
    if count := sum(len(found.rows) for ledger in ledgers for found in ledger.rejections):
        problems = [problem for ledger in ledgers for problem in ledger.problems()]
        lost, kept = (
            np.count_nonzero(forecasts.reasons == INVALID),
            np.count_nonzero(forecasts.live),
        )
        raise InvalidRowsError(count, problems, mostly=too_many_invalid(int(lost), int(kept)))


def too_many_invalid(invalid: int, used: int) -> bool:
    """Say whether so many rows are invalid that the rest would give a misleading score."""
    return invalid > max(FEW_ROWS, used / 4) or not used
