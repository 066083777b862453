"""Which of two forecasts on one bare date is the newer, in a log that is kept newest first."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints
from brierkit.data import Forecasts, Note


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
    """The positions of the rows in their new order, or None if no tie is affected."""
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
    """Positions that reverse each run of rows whose times fall and never rise. None if none does.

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
