"""Shards: a few whole questions of one kind and width, as sorted arrays that fit in cache."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Flags, Floats, Ints, in_threads, run_ends, run_starts, stable_order
from brierkit.engine.windows import NEVER, Windows

SHARD_SIZE = 2**17  # probabilities or values
BLOCK = 2**17  # rows dealt at a time
# The columns that hold one number, and what a null becomes in each.
FLAT = {
    "question": 0,
    "entrant": 0,
    "rows": 1,
    "time": NEVER,
    "until": NEVER,
    "p": np.nan,
    "beside_p": np.nan,
}

Columns = dict[str, NDArray[Any]]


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
    source: NDArray[np.uint32]  # the row of the forecasts table, or of its part
    rows: Ints | None  # input rows behind each forecast, where that is not 1
    first: Flags  # the entrant's first forecast on the question
    update: Flags  # differs from the entrant's previous forecast
    excluded: dict[str, int]

    def count_rows(self, chosen: Flags) -> int:
        return _count(self.rows, chosen)

    def count_pairs(self, ignored: tuple[int, ...] = ()) -> tuple[int, int]:
        """How many pairs of entrant and question there are, and how many have an update."""
        telling = self.first | self.update
        if ignored:
            telling &= ~np.isin(self.entrant, ignored)
        # Among first forecasts and updates alone, an updated pair shows as a first, then not one.
        events = self.first[telling]
        return _count(None, events), _count(None, events[:-1] & ~events[1:])


def deal(table: pl.DataFrame, questions: pl.DataFrame, windows: Windows) -> list[Shard]:
    """Shards of a forecasts table that has `entrant`; one, which is empty, if there are no rows.

    `questions` has `kind`, `width`, `forecasts` and `in_play` beside each window.
    """
    chosen = np.flatnonzero(questions["in_play"])
    if not len(chosen):
        return [_arrange(table, _flat(table.clear(), 0), windows.take(chosen), chosen, "binary", 1)]
    shapes = questions.select(pl.col("kind").to_physical().cast(pl.Int64), "width", "forecasts")
    kind, width, forecasts = (column.to_numpy() for column in shapes)
    length = windows.horizon - windows.opens
    plan = [chosen[part] for part in _plan(*(a[chosen] for a in (kind, width, forecasts, length)))]
    place = np.zeros(len(windows), dtype=np.int64)
    owner = np.full(len(windows), len(plan), dtype=np.min_scalar_type(len(plan)))
    for number, members in enumerate(plan):
        place[members], owner[members] = np.arange(len(members)), number
    lists = table.select(
        name for name, dtype in table.schema.items() if dtype.is_nested()
    ).rechunk()

    # Sorting each block by shard first keeps every later read in order, or within the cache.
    def split(start: int) -> tuple[Columns, list[int]]:
        block = _flat(table.slice(start, BLOCK), start)
        owners = owner.take(block["question"])
        if (owners[1:] < owners[:-1]).any():
            order = np.argsort(owners, kind="stable")
            owners, block = (
                owners.take(order),
                {n: values.take(order) for n, values in block.items()},
            )
        return block, np.searchsorted(owners, np.arange(len(plan) + 1, dtype=owner.dtype)).tolist()

    blocks = in_threads(split, range(0, max(table.height, 1), BLOCK))

    def shard(number: int) -> Shard:
        columns = {
            name: np.concatenate([block[name][at[number] : at[number + 1]] for block, at in blocks])
            for name in blocks[0][0]
        }
        shape = questions.row(plan[number][0], named=True)
        return _arrange(
            lists, columns, windows.take(plan[number]), place, shape["kind"], shape["width"]
        )

    return in_threads(shard, range(len(plan)))


def _flat(table: pl.DataFrame, start: int) -> Columns:
    columns = {"source": np.arange(start, start + table.height, dtype=np.uint32)}
    for name in FLAT.keys() & table.columns:
        values = table[name].to_physical()
        columns[name] = (values.fill_null(FLAT[name]) if values.has_nulls() else values).to_numpy()
    return columns


def _plan(kind: Ints, width: Ints, forecasts: Ints, length: Ints) -> list[Ints]:
    """Each shard holds questions of one shape, whose windows fit on one clock."""
    shape = width * (kind.max() + 1) + kind
    order = stable_order(shape)
    size = (forecasts * width)[order]
    breaks = run_starts(shape[order]) | run_starts((np.cumsum(size) - size) // SHARD_SIZE)
    breaks |= run_starts(np.cumsum(length[order] / NEVER).astype(np.int64))
    return np.split(order, np.flatnonzero(breaks)[1:])


def matrix(lists: pl.Series, width: int) -> Floats:
    """Lists as columns of one array, padded with NaN."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    flat = lists.filter(lengths > 0).explode().to_numpy()
    if (lengths == width).all():
        return np.ascontiguousarray(flat.reshape(-1, width).T)
    padded = np.full((width, len(lists)), np.nan)
    padded.T[np.arange(width) < lengths[:, None]] = flat
    return padded


def _arrange(
    lists: pl.DataFrame, columns: Columns, windows: Windows, place: Ints, kind: str, width: int
) -> Shard:
    """Sort a shard's rows, and find when each forecast stood.

    `lists` has the whole table's vectors. `place` gives each question's position in its own shard.
    """

    def numbers(name: str) -> Floats:
        if name in columns:
            return columns[name].take(order)
        if name in lists:
            return matrix(lists[name].gather(columns["source"][order]), width)
        return np.empty((0,) if kind == "binary" else (width, 0))  # no row has it, so none is here

    question, entrant = place.take(columns["question"]), columns["entrant"]
    if "time" not in columns:
        time = windows.opens[question] + np.arange(-len(question), 0)  # only their order is known
    elif (time := columns["time"]).max(initial=0) == NEVER:
        time = np.where(time == NEVER, windows.opens[question], time)
    bits = int(entrant.max(initial=0)).bit_length()
    pair = question << bits
    pair |= entrant
    order = stable_order(pair, time)
    pair, time = pair.take(order), time.take(order)
    question, first = pair >> bits, run_starts(pair)
    rows = columns["rows"][order].astype(np.int64) if "rows" in columns else None

    late = time >= windows.end.take(question)
    replaced = ~(run_ends(first | run_starts(time)) | late)
    excluded = {"late": _count(rows, late), "replaced": _count(rows, replaced)}
    if any(excluded.values()):
        kept = np.flatnonzero(~(late | replaced))
        question, time, pair, order = (a.take(kept) for a in (question, time, pair, order))
        first, rows = run_starts(pair), None if rows is None else rows[kept]

    stop = np.roll(time, -1)
    stop[np.flatnonzero(first) - 1] = NEVER
    if "until" in columns and "time" in columns:
        stop = np.minimum(stop, columns["until"][order])
    prediction = numbers("p" if kind == "binary" else "values")
    beside = "beside_p" if kind == "binary" else "beside_values"
    return Shard(
        kind,
        windows,
        question,
        entrant=pair & ((1 << bits) - 1),
        time=time,
        stop=stop,
        prediction=prediction,
        levels=numbers("levels") if kind in ("quantile", "cdf") else None,
        beside=numbers(beside) if beside in columns or beside in lists else None,
        source=columns["source"].take(order),
        rows=rows,
        first=first,
        update=_changes(prediction) & ~first,
        excluded=excluded,
    )


def _changes(prediction: Floats) -> Flags:
    if prediction.ndim == 1:
        return run_starts(prediction)
    # Rescaling a vector to sum to 1 can move its last digits, which is no change of mind.
    same = np.isclose(prediction, np.roll(prediction, 1, axis=1), 1e-12, 0, equal_nan=True)
    return np.asarray(~same.all(axis=0))


def _count(rows: Ints | None, chosen: Flags) -> int:
    return int(np.count_nonzero(chosen) if rows is None else rows[chosen].sum())
