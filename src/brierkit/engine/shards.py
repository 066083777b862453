"""Shards: a few whole questions of one kind and width, as sorted arrays that fit in cache."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, Ints, dense, run_ends, run_starts, stable_order
from brierkit.engine.windows import NEVER, Windows, microseconds

SHARD_SIZE = 2**17  # probabilities or values


@dataclass(frozen=True)
class Shard:
    """Forecasts made in time, sorted by question, entrant and time.

    An entrant is a forecaster, or one of their series where `--by` splits them.
    """

    kind: str
    windows: Windows
    question: Ints  # a position in `windows`
    entrant: Ints
    time: Ints
    stop: Ints  # when it was replaced or withdrawn
    prediction: Floats  # (forecasts,) for yes/no; otherwise (width, forecasts), padded with NaN
    levels: Floats | None  # beside `prediction`, for quantiles and CDFs
    beside: Floats | None  # the reference that came in each row, NaN where blank
    source: Ints  # the row of the forecasts table
    rows: Ints | None  # input rows behind each forecast, where that is not 1
    first: Flags  # the entrant's first forecast on the question
    update: Flags  # differs from the entrant's previous forecast
    excluded: dict[str, int]

    def count_rows(self, chosen: Flags) -> int:
        return _count(self.rows, chosen)

    def count_pairs(self) -> tuple[int, int]:
        """How many pairs of entrant and question there are, and how many have an update."""
        starts = np.flatnonzero(self.first)
        return len(starts), int(np.logical_or.reduceat(self.update, starts).sum())


def plan_shards(kind: Ints, width: Ints, forecasts: Ints, length: Ints) -> list[Ints]:
    """Deal questions into shards. Each holds one shape, and its windows fit on one clock."""
    _, shape = dense(width * (kind.max(initial=0) + 1) + kind)
    order = stable_order(shape)
    size = (forecasts * width)[order]
    breaks = run_starts(shape[order]) | run_starts((np.cumsum(size) - size) // SHARD_SIZE)
    breaks |= run_starts(np.cumsum(length[order] / NEVER).astype(np.int64))
    return np.split(order, np.flatnonzero(breaks)[1:]) if len(order) else []


def deal_rows(question: Ints, plan: list[Ints], questions: int) -> list[Ints]:
    """The rows of the forecasts table that belong to each shard, in the table's order."""
    owner = np.full(questions, len(plan), dtype=np.min_scalar_type(len(plan)))
    for number, members in enumerate(plan):
        owner[members] = number
    owner = owner.take(question)
    order = np.argsort(owner, kind="stable")
    stops = np.searchsorted(owner, np.arange(len(plan), dtype=owner.dtype), "right", order)
    return np.split(order, stops)[:-1]


def matrix(lists: pl.Series, width: int) -> Floats:
    """Lists as columns of one array, padded with NaN."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    flat = lists.filter(lengths > 0).explode().to_numpy()
    if (lengths == width).all():
        return np.ascontiguousarray(flat.reshape(-1, width).T)
    padded = np.full((width, len(lists)), np.nan)
    padded.T[np.arange(width) < lengths[:, None]] = flat
    return padded


def arrange(
    table: pl.DataFrame, source: Ints, windows: Windows, place: Ints, kind: str, width: int
) -> Shard:
    """Sort a shard's rows and find when each forecast stood.

    `table` is the forecasts table with `entrant`, and `source` picks this shard's rows from it.
    `place` gives each question's position in its own shard.
    """

    def column(name: str, rows: Ints) -> Ints:
        return table[name].to_numpy().take(rows).astype(np.int64, copy=False)

    def numbers(name: str) -> Floats | None:
        if name not in table:
            return None
        if table[name].dtype == pl.Float64:
            return table[name].gather(source).to_numpy()
        return matrix(table[name].gather(source), width)

    question, entrant = place[column("question", source)], column("entrant", source)
    if "time" not in table:
        time = windows.opens[question] + (source - table.height)  # only their order is known
    elif table["time"].has_nulls():
        time = microseconds(table["time"].gather(source))
        time = np.where(time == NEVER, windows.opens[question], time)
    else:
        time = table["time"].to_physical().to_numpy().take(source)
    pair = question * (entrant.max(initial=0) + 1) + entrant
    order = stable_order(pair, time)
    question, entrant, time, pair, source = (
        a[order] for a in (question, entrant, time, pair, source)
    )
    rows = column("rows", source) if "rows" in table else None

    late = time >= windows.end[question]
    replaced = ~run_ends(run_starts(pair) | run_starts(time)) & ~late
    excluded = {"late": _count(rows, late), "replaced": _count(rows, replaced)}
    if any(excluded.values()):
        kept = np.flatnonzero(~(late | replaced))
        question, entrant, time, pair, source = (
            a[kept] for a in (question, entrant, time, pair, source)
        )
        rows = None if rows is None else rows[kept]

    first = run_starts(pair)
    stop = np.where(run_ends(first), NEVER, np.roll(time, -1))
    if "until" in table and "time" in table:
        stop = np.minimum(stop, microseconds(table["until"].gather(source)))
    prediction = numbers("p" if kind == "binary" else "values")
    assert prediction is not None
    levels = numbers("levels") if kind in ("quantile", "cdf") else None
    beside = numbers("beside_p" if kind == "binary" else "beside_values")
    update = _changes(prediction) & ~first
    return Shard(
        kind, windows, question, entrant, time, stop, prediction, levels, beside, source, rows,
        first, update, excluded,
    )  # fmt: skip


def _changes(prediction: Floats) -> Flags:
    if prediction.ndim == 1:
        return run_starts(prediction)
    # Rescaling a vector to sum to 1 can move its last digits, which is no change of mind.
    same = np.isclose(prediction, np.roll(prediction, 1, axis=1), 1e-12, 0, equal_nan=True)
    return np.asarray(~same.all(axis=0))


def _count(rows: Ints | None, chosen: Flags) -> int:
    return int(np.count_nonzero(chosen) if rows is None else rows[chosen].sum())
