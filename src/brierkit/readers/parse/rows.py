"""Parse the cells of forecast rows, and keep account of the rows that are left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, joined
from brierkit.data import CountedNote, Note
from brierkit.errors import SHOWN_PROBLEMS, InvalidRowsError, Problem
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.cleanup import merge_spellings
from brierkit.readers.parse.dialect import Dialect, TableAndDialect
from brierkit.readers.parse.intervals import read_intervals
from brierkit.readers.parse.ragged import Ragged, interleaved
from brierkit.readers.parse.times import Times, times
from brierkit.readers.tables import Positions, Table, as_text, identify, stack
from brierkit.runtime import in_threads

REASONS = ("", "filtered", "blank", "invalid", "no_question", "thin")
INVALID = REASONS.index("invalid")
FEW_ROWS = 5  # may be left out of any table without spoiling its score
NOT_A_PROBABILITY = "is not a probability", "Write it like 0.7 or 70%."
_NOT_ODDS = "is not valid in this --unit", "Correct it, or give another --unit."


@dataclass(frozen=True)
class Rejection:
    """Rows that are invalid for one reason, with the remedy."""

    rows: Positions
    role: str | None
    reason: str | Callable[[int], str]
    remedy: str

    @property
    def summary(self) -> str:
        """The reason in a few words, for the list of excluded rows."""
        return f"{self.role} {self.reason if isinstance(self.reason, str) else 'does not fit'}"


class RowStatus:
    """The rows of several tables end to end, and the reason why any of them is left out.

    Nothing is removed until the end, so every parsed array stays in step with the input. A row
    keeps the first reason that it is given. `role in row_status` says whether any table has a role.
    """

    def __init__(self, tables: Sequence[TableAndDialect]) -> None:
        self.tables = tables
        self.starts = np.cumsum([0, *(len(table) for table, _ in tables)])
        self.reasons = np.zeros(self.starts[-1], np.uint8)
        self.rejections: list[Rejection] = []
        # Rows that no result depends on. A fault in one counts it as blank, not invalid.
        self.lenient: Flags | None = None
        self.unreadable = np.zeros(len(self.reasons), bool)  # rows whose answer cannot be read

    def __len__(self) -> int:
        return len(self.reasons)

    def __contains__(self, role: str) -> bool:
        return any(role in table for table, _ in self.tables)

    @property
    def live(self) -> Flags:
        """Which rows have not been left out."""
        return np.asarray(self.reasons == 0)

    def exclude(self, rows: Flags, reason: str) -> None:
        """Leave out the marked rows for one of `REASONS`, unless they are out already."""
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

    def reject_answer(self, rows: Flags, role: str, reason: str, remedy: str) -> None:
        """Mark rows whose answer cannot be read. They are invalid unless --unanswered is given."""
        self.unreadable |= rows
        if self.tables[0][1].options.unanswered is None:
            self.reject(rows, role, reason, remedy)

    def exclude_incomplete(self, leader: Positions) -> None:
        """Leave out the other rows of each forecast that lost one. `leader` groups the rows."""
        for reason in ("invalid", "thin"):
            if (lost := self.reasons == REASONS.index(reason)).any():
                spoiled = np.zeros(len(self), bool)
                spoiled[leader[lost]] = True
                self.exclude(spoiled.take(leader), reason)

    def problems(self) -> list[Problem]:
        """Describe the first few rejected rows, for an error message."""
        found = [(int(row), r) for r in self.rejections for row in self._examples(r)]
        found.sort(key=lambda item: item[0])
        return [self._problem(*item) for item in found[:SHOWN_PROBLEMS]]

    def _examples(self, rejection: Rejection) -> Positions:
        """Return the first rejected rows. Of many unknown outcomes, each word is shown once."""
        rows = rejection.rows
        if len(rows) > SHOWN_PROBLEMS and rejection.role == "outcome" and "outcome" in self:
            rows = rows[self.column("outcome").gather(rows).is_first_distinct().to_numpy()]
        return rows[:SHOWN_PROBLEMS]

    def _problem(self, row: int, rejection: Rejection) -> Problem:
        """Describe one rejected row by its file, row, column and value."""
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
        """Return a row's table, and the row's cells as a frame of one row."""
        number = int(np.searchsorted(self.starts, row, side="right")) - 1
        table, _ = self.tables[number]
        return table, table.cells.slice(row - int(self.starts[number]), 1)

    def per_row(self, value: Callable[[Table, Dialect], object]) -> np.ndarray:
        """Compute a value for each table, and repeat it for each of the table's rows."""
        values = [value(table, dialect) for table, dialect in self.tables]
        return np.repeat(np.array(values), np.diff(self.starts))

    def column(self, role: str, read: Callable[[pl.Series], pl.Series] | None = None) -> pl.Series:
        """Stack a role's cells, null in the tables that lack it. `read` converts each table's."""
        columns = [_cells(table, role) for table, _ in self.tables]
        return stack([(read(c) if read else c).rename(role).to_frame() for c in columns])[role]

    def numbers(
        self, role: str, read: Callable[[pl.Series, Dialect], cells.Numbers] | None = None
    ) -> cells.Numbers:
        """Parse a role's cells as numbers, with each table's decimal mark or with `read`."""
        read = read or (lambda column, dialect: cells.numbers(column, dialect.decimal))
        found = [read(_cells(table, role), dialect) for table, dialect in self.tables]
        return _concatenate(found)

    def amounts(self, role: str) -> cells.Numbers:
        """Parse a role's cells as numbers that may be written like 500k."""
        return self.numbers(role, lambda column, dialect: cells.amounts(column, dialect.decimal))

    def probabilities(self, role: str) -> cells.Numbers:
        """Parse a role's cells as probabilities, in each table's unit."""
        found = [dialect.probabilities(table, role) for table, dialect in self.tables]
        return _concatenate(found)

    def checked_numbers(self, role: str) -> Floats:
        """Parse a role's cells as numbers, and reject the rows that hold none."""
        read = self.numbers(role)
        self.reject(read.bad, role, "is not clearly a number", "Write it like 1234.5.")
        return read.values

    def times(self, role: str, *, end: bool = False) -> Times:
        """Parse a role's times and reject bad ones. With `end`, a date is its last instant."""
        found = [
            times(
                _cells(table, role), dialect.options.timezone, day_first=dialect.day_first, end=end
            )
            for table, dialect in self.tables
        ]
        bad = joined([column.bad for column in found])
        remedy = f"Write it like 2025-01-31 or 2025-01-31 14:00, or ignore it with --col {role}=."
        self.reject(bad, role, "is not a whole date", remedy)
        values = pl.concat([column.values.rename(role) for column in found])
        return Times(values, bad, all(column.bare for column in found))


def _concatenate(columns: list[cells.Numbers]) -> cells.Numbers:
    """Put parsed columns end to end."""
    return cells.Numbers(
        joined([column.values for column in columns]),
        joined([column.spelling for column in columns]),
    )


def _cells(table: Table, role: str) -> pl.Series:
    """Return a role's column, or nulls if the table lacks it."""
    return table.cells[role] if role in table else pl.Series(role).extend_constant(None, len(table))


@dataclass
class ForecastRows:
    """The parsed cells of the forecast rows, in step with a `RowStatus`.

    `question` and `forecaster` are each row's positions in `ids` and `names`. The dicts hold only
    the roles that some table has.
    """

    question: Positions
    ids: pl.Series
    first: Positions  # each question's first row
    forecaster: Positions
    names: pl.Series
    numbers: dict[str, Floats] = field(default_factory=dict)  # p, bid, ask, quantile, value
    lists: dict[str, Ragged] = field(default_factory=dict)  # such as probabilities or values
    times: dict[str, pl.Series] = field(default_factory=dict)  # time, until
    bare_dates: bool = False
    unanswered: Flags | None = None  # rows with a blank or unreadable answer, if there are any
    notes: list[Note] = field(default_factory=list)

    def has(self, role: str) -> Flags:
        """Mark the rows that give a number or a list for this role."""
        if role in self.lists:
            return np.asarray(self.lists[role].sizes > 0)
        if role in self.numbers:
            return ~np.isnan(self.numbers[role])
        return np.zeros(len(self.question), bool)


def read_forecasts(
    row_status: RowStatus, options: ReadOptions, listings: Sequence[Table] | None
) -> ForecastRows:
    """Parse each row's question, forecaster and forecast, and leave out blank and thin rows.

    Given the questions tables as `listings`, names that are spelled in two ways are merged.
    """
    rows = _identify_rows(row_status, listings)
    reject_overflow(row_status)
    bounds = 0
    for role in ("p", "bid", "ask"):
        if role not in row_status:
            continue
        read = row_status.probabilities(role)
        rows.numbers[role] = read.values
        if read.spelling.any():
            _reject_bad_probabilities(row_status, read.bad, role)
            bounds += int(np.count_nonzero(np.abs(read.spelling) == cells.BOUND))
    if bounds:
        text = "The sign was dropped from {}: >99% is read as 99%."
        rows.notes.append(CountedNote.of("bounds", bounds, "bound", text))
    for role in ("probabilities", "values", "levels", "contract_prices"):
        if role in row_status:
            rows.lists[role] = _read_lists(row_status, role)
    if "low" in row_status:
        for role, ends in zip(("values", "levels"), read_intervals(row_status), strict=True):
            of_other_tables = [rows.lists[role]] if role in rows.lists else []
            rows.lists[role] = interleaved([ends, *of_other_tables]) or ends
    if "value" in row_status:
        rows.numbers["value"] = row_status.checked_numbers("value")
    if "bid" in row_status or "ask" in row_status:
        _read_quotes(row_status, rows, options)
    if "side" in row_status:
        _read_sides(row_status, rows, options)
    filled = rows.has("p") | rows.has("probabilities") | rows.has("values") | rows.has("value")
    _find_unanswered(row_status, rows, filled, options)
    if options.min_liquidity is not None and "liquidity" in row_status:
        enough = row_status.checked_numbers("liquidity") >= options.min_liquidity
        row_status.exclude(
            row_status.per_row(lambda table, _: "liquidity" in table) & ~enough, "thin"
        )
    return rows


def _find_unanswered(
    row_status: RowStatus, rows: ForecastRows, filled: Flags, options: ReadOptions
) -> None:
    """Mark the rows with no usable answer, and leave them out unless they are to be filled in.

    A row that names no question or nobody is merely blank, as is a missing quote or quantile.
    """
    missing = ~filled | row_status.unreadable
    if "no_pick" in row_status:
        missing |= row_status.column("no_pick").fill_null(False).to_numpy()
    if not missing.any():
        return
    answers = missing & row_status.per_row(
        lambda table, _: "probabilities" in table or ("p" in table and "bid" not in table)
    )
    answers &= rows.ids.is_not_null().to_numpy().take(rows.question)
    if "forecaster" in row_status:
        answers &= rows.names.is_not_null().to_numpy().take(rows.forecaster)
    if "record" in row_status:
        answers &= ~_expects_blanks(row_status, rows, options)
    rows.unanswered = answers
    row_status.exclude(missing & ~answers if options.unanswered == "uniform" else missing, "blank")


def _expects_blanks(row_status: RowStatus, rows: ForecastRows, options: ReadOptions) -> Flags:
    """Mark the rows in which a blank is no refusal.

    Among prices it is a gap. On a form it is a question skipped, unless --unanswered is given, and
    even then a blank in one of several submissions keeps the other's answer.
    """
    record = as_text(row_status.column("record")).fill_null("")
    on_form = (record == "form").to_numpy()
    if options.unanswered is not None:
        pair = pl.Series(rows.question.astype(np.int64) << 32 | rows.forecaster)
        on_form = on_form & pair.is_duplicated().to_numpy()
    return np.asarray(on_form | (record == "prices").to_numpy())


def _identify_rows(row_status: RowStatus, listings: Sequence[Table] | None) -> ForecastRows:
    """Give each row the codes of its question and its forecaster."""
    roles = [role for role in ("question", "forecaster") if role in row_status]
    columns = [row_status.column(role) for role in roles]
    named = dict(zip(roles, in_threads(identify, columns), strict=True))
    notes: list[Note] = []
    if listings is not None:
        options = row_status.tables[0][1].options
        for role, column in zip(roles, columns, strict=True):
            if column.dtype.is_integer():  # a number has only one spelling
                continue
            listed = listings if role == "question" else ()
            named[role] = merge_spellings(role, named[role], listed, options, notes)
    question, ids, first = named["question"]
    if "forecaster" in named:
        forecaster, names, _ = named["forecaster"]
    else:
        forecaster, names = np.zeros(len(row_status), np.uint32), pl.Series([None], dtype=pl.String)
    return ForecastRows(question, ids, first, forecaster, names, notes=notes)


def read_details(row_status: RowStatus, rows: ForecastRows) -> None:
    """Parse each row's times and quantile level, and reject rows that lack a name.

    This waits until the rows with no question are left out, whose faults do not matter.
    """
    if rows.ids.has_nulls():
        nameless = rows.ids.is_null().to_numpy().take(rows.question)
        row_status.reject(nameless, "question", "names no question", "Fill it in.")
    if "forecaster" in row_status:
        _reject_unnamed(row_status, rows)
    for role in ("time", "until"):
        if role in row_status:
            read = row_status.times(role, end=role == "until")
            rows.times[role] = read.values
            rows.bare_dates |= role == "time" and read.bare
    if "quantile" in row_status:
        levels = row_status.numbers("quantile", lambda c, _: cells.probabilities(c, "fraction"))
        row_status.reject(levels.bad, "quantile", "is not a level", "Write it like 0.05 or 5%.")
        rows.numbers["quantile"] = levels.values.round(10)  # 7 × 0.05 is the level 0.35


def _reject_unnamed(row_status: RowStatus, rows: ForecastRows) -> None:
    """Reject the rows that name no forecaster, in the tables that have a column for one."""
    nobody = (rows.names.is_null() | rows.names.is_in(["NULL", "\\N"])).to_numpy()
    if nobody.any():
        named = row_status.per_row(lambda table, _: "forecaster" in table)
        remedy = "Fill it in, or ignore the column with --col forecaster=."
        row_status.reject(
            nobody.take(rows.forecaster) & named, "forecaster", "names nobody", remedy
        )


def reject_overflow(row_status: RowStatus) -> None:
    """Reject the rows that have more cells than the header, or that were cut off."""
    if "overflow" in row_status:
        row_status.reject(
            row_status.column("overflow").is_not_null().to_numpy(),
            "overflow",
            "lies past the last column, so the row's cells may have shifted",
            "Put quotation marks around any cell that holds the separator, or add a header.",
        )
    if "cut" in row_status:
        row_status.reject(
            row_status.column("cut").is_not_null().to_numpy(),
            "cut",
            "has too few cells and no line end, so the file may have been cut off",
            "Copy the file again, or if the row is whole, end it with a new line.",
        )


def _reject_bad_probabilities(row_status: RowStatus, bad: Flags, role: str) -> None:
    """Reject rows whose probability is bad, with the remedy that suits the unit."""
    if bad.any():
        odds = any(dialect.unit in ODDS_UNITS for _, dialect in row_status.tables)
        reason, remedy = _NOT_ODDS if odds else NOT_A_PROBABILITY
        if role in ("bid", "ask"):
            row_status.reject(bad, role, reason, remedy)
            return
        if role == "p" and not odds and _are_raw_scores(row_status.numbers(role).values):
            remedy = (
                "For logits, give --col 'p=1 / (1 + exp(-COLUMN))'. For other raw scores, give "
                "that to `recalibrate --method logistic`."
            )
        elif not odds:
            remedy += " If it is a refusal, give --unanswered skip or uniform."
        row_status.reject_answer(bad, role, reason, remedy)


def _are_raw_scores(values: Floats) -> bool:
    """Tell whether several different numbers lie under 0, as a code for "missing" would not."""
    return len(np.unique(values[values < 0])) > 2


def _read_lists(row_status: RowStatus, role: str) -> Ragged:
    """Parse a role that holds a list of numbers in each row, and reject bad lists."""
    parsed, all_sizes = [], []
    for table, dialect in row_status.tables:
        if role not in table:
            all_sizes.append(np.zeros(len(table), np.int64))
            continue
        lists = cells.number_lists(table.cells[role])
        all_sizes.append(lists.list.len().fill_null(0).to_numpy().astype(np.int64))
        flat = lists.explode(empty_as_null=False, keep_nulls=False)
        unit = dialect.unit if role == "probabilities" else "fraction"
        parsed.append(
            cells.numbers(flat, dialect.decimal)
            if role == "values"
            else cells.probabilities(flat, unit, dialect.decimal)
        )
    read = Ragged(joined([column.values for column in parsed]), joined(all_sizes))
    bad, missing = read.any(joined([column.bad for column in parsed])), np.isnan(read.values)
    if role == "probabilities":
        _reject_bad_probabilities(row_status, bad, role)
    else:
        row_status.reject(bad, role, "is not a list of valid numbers", "Write it like [0.1, 0.5].")
    if not missing.any():
        return read
    filled = read.any(~missing)
    # Among columns, a blank is an option left out; in a list it is a hole.
    holes = row_status.per_row(
        lambda table, dialect: not table.headers or dialect.unit in ODDS_UNITS
    )
    row_status.reject(filled & read.any(missing) & holes, role, "has a gap", "Fill it in.")
    return Ragged(np.nan_to_num(read.values), read.sizes).filter(filled, blank=True)


def _read_quotes(row_status: RowStatus, rows: ForecastRows, options: ReadOptions) -> None:
    """Take each quote's midpoint as `p` unless its table gives a price. Leave out thin quotes."""
    absent = np.full(len(row_status), np.nan)
    bid, ask = rows.numbers.setdefault("bid", absent), rows.numbers.setdefault("ask", absent)
    row_status.reject(bid > ask, "bid", "is above the ask", "Check that the two are not swapped.")
    quoted = row_status.per_row(lambda table, _: "bid" in table or "ask" in table)
    unpriced = row_status.per_row(lambda table, _: "p" not in table)
    spread = ask - bid
    empty = ~(spread < 1) | (ask == 0)  # a side is missing, or 0 and 1 stand in for none
    thin = empty & unpriced
    if options.max_spread is not None:
        thin |= empty | (spread > options.max_spread + 1e-9)
    row_status.exclude(quoted & thin, "thin")
    rows.numbers["p"] = np.where(unpriced, (bid + ask) / 2, rows.numbers.get("p", absent))


def _read_sides(row_status: RowStatus, rows: ForecastRows, options: ReadOptions) -> None:
    """Turn confidence in a pick into a chance of yes: "no, 80% sure" is 20%."""
    if "p" not in rows.numbers:
        return
    side = cells.meanings(row_status.column("side"), cells.own_words(options))
    sided = row_status.per_row(lambda table, _: "side" in table) & rows.has("p")
    row_status.reject_answer(
        sided & ~np.isfinite(side), "side", "is neither yes nor no", "Fill it in."
    )
    rows.numbers["p"] = np.where(side == 0, 1 - rows.numbers["p"], rows.numbers["p"])
    text = "Each probability is read as confidence in its row's pick: no at 80% is a 20% chance."
    rows.notes.append(Note("side", text))


def reject_untimed(row_status: RowStatus, rows: ForecastRows, leader: Positions | None) -> None:
    """Reject a forecast with no time if its forecaster has others on the question.

    They could not be put in order. If no forecast has a time, the column is dropped.
    """
    if "time" not in rows.times or not rows.times["time"].has_nulls():
        return
    untimed = rows.times["time"].is_null().to_numpy()
    if untimed[row_status.live].all():
        del rows.times["time"]
        return
    pair = rows.question.astype(np.int64) << 32 | rows.forecaster
    leads = (
        row_status.live
        if leader is None
        else row_status.live & (leader == np.arange(len(row_status)))
    )
    pairs = pl.Series(pair[leads])
    several = pl.Series(pair).is_in(pairs.filter(pairs.is_duplicated()).implode()).to_numpy()
    reason = "gives no time, though its forecaster has other forecasts on the question"
    row_status.reject(untimed & several, "time", reason, "Fill it in.")


def raise_if_invalid(questions: RowStatus, forecasts: RowStatus) -> None:
    """Raise `InvalidRowsError` if any row of the questions or the forecasts was rejected."""
    count = sum(len(rejection.rows) for rejection in questions.rejections + forecasts.rejections)
    if count:
        invalid = int(np.count_nonzero(forecasts.reasons == INVALID))
        used = int(np.count_nonzero(forecasts.live))
        problems = questions.problems() + forecasts.problems()
        raise InvalidRowsError(count, problems, mostly=too_many_invalid(invalid, used))


def too_many_invalid(invalid: int, used: int) -> bool:
    """Say whether so many rows are invalid that the rest would give a misleading score."""
    return invalid > max(FEW_ROWS, used / 4) or not used
