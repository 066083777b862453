"""Clean up tables that are kept by hand: totals, names spelled two ways, logs newest first."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints
from brierkit.data import CountedNote, Forecasts, Note
from brierkit.errors import quote
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.tables import (
    FORECAST_ROLES,
    QUESTION_ROLES,
    Positions,
    Roles,
    Sheet,
    Table,
    as_text,
    distinct,
    file_ends,
    fold,
    tidy_text,
)

Identified = tuple[Positions, pl.Series, Positions]  # as `identify` returns

_LAST_ROWS = 3
_SAMPLE = 200  # cells, from which to tell whether a column is in percent
_DIGIT = re.compile(r"\d")
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|overall|(mean )?brier( score)?):?"
)


def without_totals(
    table: Table, sheet: Sheet, roles: Roles, options: ReadOptions, notes: list[Note]
) -> Table:
    """Blank a file's last rows if they sum up the rest, and name no question or person."""
    places, frame = sheet.places, sheet.frame
    for start, end in pairwise([0, *file_ends(places)]):
        first_total = end
        for row in range(max(start + 1, end - _LAST_ROWS), end):
            filled = {c: str(v) for c, v in frame.row(row, named=True).items() if v is not None}
            if filled and _is_total(filled, frame[start : min(row, first_total)], roles, options):
                first_total = min(row, first_total)
                file, number = places.select("file", "row").row(row)
                notes.append(
                    Note("summary", f"Row {number} of {file} sums up: it counts as blank.")
                )
                given = pl.col(r for r in (*FORECAST_ROLES, *QUESTION_ROLES) if r in table)
                others = (pl.col("row") != number) | (pl.col("file") != file)
                table = replace(table, cells=table.cells.with_columns(pl.when(others).then(given)))
    return table


def _is_total(
    filled: dict[str, str], above: pl.DataFrame, roles: Roles, options: ReadOptions
) -> bool:
    """Say whether a row sums up the rows `above`, by an English label or by its arithmetic."""
    column, label = next(iter(filled.items()))
    names = {*roles.get("forecaster", ()), *roles.get("option", ())}
    if filled.keys() & (names | ({*roles.get("question", ())} - {column})):
        return False
    if _SUMMARY.fullmatch(fold(label)):
        if label in as_text(above[column]):
            return False
        return options.format_1 or not _is_forecast(filled, above, roles, options)
    figures = {name: text for name, text in filled.items() if name != column or _DIGIT.search(text)}
    return (
        _is_unlike_forecast(filled, above, roles)
        and all(_sums_up(text, above[name], options) for name, text in figures.items())
        and (column in figures or label not in as_text(above[column]))
    )


def _is_forecast(
    filled: dict[str, str], above: pl.DataFrame, roles: Roles, options: ReadOptions
) -> bool:
    """Say whether a row with a label like Total is a real forecast, such as a bet on a total."""
    chances = [name for name in roles.get("p", ()) if name in filled]
    if not chances or _is_unlike_forecast(filled, above, roles):
        return False
    outcomes = [name for name in roles.get("outcome", ()) if name in filled]
    for name in outcomes:
        said = cells.meaning(filled[name], cells.own_words(options))
        if said not in (0, 1):
            return False
        earlier = cells.meanings(above[name], cells.own_words(options))
        earlier = earlier[np.isfinite(earlier)]
        if not _DIGIT.search(filled[name]) or (said != earlier.sum() and (earlier != said).any()):
            return True
    if not outcomes and fold(next(iter(filled.values()))) != "total":
        return False
    return not all(_sums_up(filled[name], above[name], options) for name in chances)


def _is_unlike_forecast(filled: dict[str, str], above: pl.DataFrame, roles: Roles) -> bool:
    """Say whether a row's probability or outcome is out of range for a forecast.

    Arithmetic alone is not enough, since a forecast may equal the mean of the others by chance.
    """
    chances = [name for name in roles.get("p", ()) if name in filled]
    said = [filled[name] for name in roles.get("outcome", ()) if name in filled]
    if chances and len(said) == 1 and np.nan_to_num(cells.number(said[0])[0]) not in (0, 1):
        return True
    for name in chances:
        if (p := cells.number(filled[name])[0]) > 1:
            others = cells.numbers(above[name].drop_nulls().head(_SAMPLE)).values
            if p > 100 or not (others > 1).any():
                return True
    return False


def _sums_up(text: str, column: pl.Series, options: ReadOptions) -> bool:
    """Say whether a cell is a column's sum, mean, median or count, to the digits that it shows."""
    values = cells.numbers(column).values
    if np.isnan(values).all():
        values = cells.meanings(column, cells.own_words(options))
    values, results = values[np.isfinite(values)], [float(column.count())]
    if len(values):
        results += [values.sum(), values.mean(), float(np.median(values))]
    decimals = len(found[1]) if (found := re.search(r"[.,](\d+)", text)) else 0
    if "%" in text:
        decimals += 2
    slack = 0.5 * 10.0**-decimals + 1e-9
    return bool((np.abs(np.array(results) - cells.number(text)[0]) <= slack).any())


def merge_spellings(
    role: str,
    identified: Identified,
    listings: Sequence[Table],
    options: ReadOptions,
    notes: list[Note],
) -> Identified:
    """Merge the spellings of each name. Those that a questions table lists stay apart."""
    codes, names, first = identified
    exact_id = r"^\S*\d\S*$" if options.format_1 else r"^[^\s@]*\d[^\s@]*$"
    if names.head(1000).str.contains(exact_id).all():
        return identified
    keys = spelling_keys(names, addresses=not options.format_1)
    if keys.n_unique() == len(keys):
        return identified
    listed = pl.concat([names.clear(), *(tidy_text(t.cells[role]) for t in listings)]).unique()
    spellings = pl.DataFrame({"name": names, "key": keys, "listed": names.is_in(listed.implode())})
    best = pl.col("name").get(pl.col("listed").arg_max()).over("key")
    meant = spellings.select(pl.when("listed").then("name").otherwise(best)).to_series()
    if not len(changed := (meant != names).arg_true()):
        return identified
    example = f"{quote(names[changed[0]])} into {quote(meant[changed[0]])}"
    text = f"Merged {{}} of a {role}, such as {example}."
    notes.append(CountedNote.of(f"respelled_{role}", len(changed), "other spelling", text))
    merged, kept = distinct(meant)
    return merged.take(codes), meant.gather(kept), first.take(kept)


def spelling_keys(names: pl.Series, *, addresses: bool = True) -> pl.Series:
    """Normalise names, so that spellings of one name share a key.

    Unicode form, repeated spaces and a final full stop are ignored. So is letter case, except in
    what look like ids. With `addresses`, an e-mail address is never taken for an id.
    """
    tidied = pl.first().str.normalize("NFKC").str.replace_many(["\u200b", "’"], ["", "'"])
    tidied = tidied.str.replace_all(r"\s{2,}", " ").str.strip_suffix(".")
    text = names.to_frame().select(tidied).to_series()
    worded = text.str.contains(r" |\S@\S+\.\pL" if addresses else " ")
    if worded.all():
        return text.str.to_lowercase()
    # Where aB3 is an id, Ab3 is another, and so may abc and ABC be.
    if not text.filter(~worded).str.contains(r"\p{Ll}\p{Lu}").any():
        worded |= text.str.contains(r"^[\p{L}@.]{3,}$")
    return text.str.to_lowercase().zip_with(worded, text)


def oldest_first(data: Forecasts) -> Forecasts:
    """Reverse the rows that run back in time, if two forecasts of one answer share a date.

    Of two forecasts at one instant, the later row stands. A whole file is reversed if its dates
    never rise. Failing that, so is each run of one answer's rows whose dates never rise.
    """
    rows = data.forecasts
    if not data.bare_dates or rows["time"].is_sorted():
        return data
    order = _chronological(rows)
    if order is None:
        return data
    own = data.forecast_columns
    text = "The log runs newest first, so of two forecasts on one date the upper is the newer."
    return replace(
        data,
        forecasts=rows[order],
        forecast_columns=own[order] if own.width else own,
        notes=(*data.notes, Note("newest_first", text)),
    )


def _chronological(rows: pl.DataFrame) -> Ints | None:
    """Return the rows' positions in their new order, or None if no tie is affected."""
    time = rows["time"].to_physical().fill_null(strategy="forward").fill_null(0).to_numpy()
    question, forecaster, row = (rows[c].to_numpy() for c in ("question", "forecaster", "row"))
    rises, falls = time[1:] > time[:-1], time[1:] < time[:-1]
    same_file = row[1:] >= row[:-1]  # row numbers start again in each
    same_answer = same_file & (question[1:] == question[:-1]) & (forecaster[1:] == forecaster[:-1])
    order = _reversed_runs(same_file, rises, falls)
    if order is None and (same_answer & ~rises & ~falls).any():
        order = _reversed_runs(same_answer, rises, falls)
    if order is None:
        return None
    keys = rows.select("question", "forecaster", "time").hash_rows()
    return order if keys.n_unique() < len(keys) else None


def _reversed_runs(joined: Flags, rises: Flags, falls: Flags) -> Ints | None:
    """Return positions that reverse each run whose times only fall, or None if no run does.

    The arguments compare each row with the next; `joined` says that both are in one run.
    """
    starts = np.flatnonzero(np.append(True, ~joined))
    rising, falling = (
        np.logical_or.reduceat(np.append(steps & joined, False), starts) for steps in (rises, falls)
    )
    if not (backwards := falling & ~rising).any():
        return None
    sizes = np.diff(starts, append=len(joined) + 1)
    positions = np.arange(len(joined) + 1)
    mirrored = np.repeat(2 * starts + sizes - 1, sizes) - positions
    return np.where(np.repeat(backwards, sizes), mirrored, positions)
