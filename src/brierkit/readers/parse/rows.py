"""The cells of forecast rows, parsed and checked one row at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, joined
from brierkit.data import CountedNote, Note
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.ledger import Ledger
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.parse.typed import respelled
from brierkit.readers.tables import Positions, Table, identify
from brierkit.runtime import together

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
