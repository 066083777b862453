"""Batches: a few whole questions of one kind and width, as sorted arrays that fit in cache."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import (
    Flags,
    Floats,
    Ints,
    as_slice,
    count_by,
    is_sorted,
    marked,
    run_ends,
    run_starts,
    select,
    stable_order,
)
from brierkit.data import RECORD, values_in
from brierkit.engine.windows import NEVER, Windows
from brierkit.runtime import BATCH_SIZE, Columns, blocks, cached_property, in_threads

# The columns that hold one number, and what a null becomes in each.
FLAT_COLUMNS = {
    "rows": 1,
    "time": NEVER,
    "until": NEVER,
    "p": np.nan,
    "reference_p": np.nan,
    "record": 0,
    "dated": False,
}
SAMPLES = RECORD.categories.to_list().index("samples")


@dataclass(frozen=True)
class Batch:
    """Forecasts that were not late, sorted by question, entrant and time.

    An entrant is a forecaster, or one of their series where `--by` splits them. The properties are
    cheaper to work out again than to store, so each pass works on a copy.
    """

    kind: str
    windows: Windows
    pair: NDArray[np.integer[Any]]  # the question, above `bits` bits of the entrant
    bits: int
    time: Ints
    until: Ints | None  # when it was withdrawn
    prediction: Floats  # (forecasts,) for yes/no; otherwise (width, forecasts), padded with NaN
    levels: Floats | None  # beside `prediction`, for quantiles and CDFs
    row_reference: Floats | None  # the reference that came in each row, NaN where blank
    source: NDArray[np.uint32]  # the row of the forecasts table, or of its part
    rows: NDArray[np.uint32] | None  # input rows behind each forecast, where that is not 1
    first: Flags  # the entrant's first forecast on the question
    update: Flags  # differs from the entrant's previous forecast
    excluded: dict[str, int]
    record: NDArray[np.uint8] | None  # a position in `data.RECORD`; None if all are answers
    timed: bool  # if not, `time` only keeps the rows in order
    dated: int  # how many forecasts had only a date, and were timed with their day's last price

    @cached_property
    def question(self) -> Ints:
        """Each forecast's question, as a position in `windows`."""
        return (self.pair >> self.bits).astype(np.int64, copy=False)

    @cached_property
    def entrant(self) -> Ints:
        """Each forecast's entrant, as a row of the entrants table."""
        return (self.pair & ((1 << self.bits) - 1)).astype(np.int64, copy=False)

    @cached_property
    def never_replaced(self) -> bool:
        """Whether each answer is a single forecast, and none is withdrawn."""
        return self.until is None and bool(self.first.all())

    @cached_property
    def stop(self) -> Ints:
        """When each forecast was replaced or withdrawn."""
        stop = self.following(self.time, np.full(len(self.windows), NEVER))
        return stop if self.until is None else np.minimum(stop, self.until, out=stop)

    def following(self, values: Ints, ends: Ints) -> Ints:
        """Return the value of each forecast's successor, or after the last, its question's end."""
        found, last = np.empty_like(values), np.flatnonzero(self.first) - 1
        found[:-1] = values[1:]
        found[last] = ends.take(self.question.take(last))
        return found

    def count_rows(self, chosen: Flags) -> int:
        """Count the input rows behind the marked forecasts."""
        return _count_rows(self.rows, chosen)

    def unused_rows(self, used: Ints, reason: str) -> Counter[str]:
        """Count the rows excluded by sorting and, under `reason`, those not at positions `used`."""
        unused = ~marked(used, len(self.time))
        return Counter(self.excluded) + Counter({reason: self.count_rows(unused)})


def sort_into_batches(
    table: pl.DataFrame, questions: pl.DataFrame, windows: Windows
) -> list[Batch]:
    """Split a forecasts table into sorted batches. With no rows, there is one empty batch.

    The table needs an `entrant` column. `questions` has `kind`, `width`, `forecasts` and `in_play`
    beside each window, and only the questions in play are kept.
    """
    plan = _assign_questions(questions, windows)  # the questions of each batch
    # For each question: its batch, and its position there above the entrant's bits.
    bits = int(table["entrant"].to_numpy().max(initial=0)).bit_length()
    place = np.zeros(len(windows), np.int32 if max(map(len, plan)) << bits < 2**31 else np.int64)
    owner = np.full(len(windows), len(plan), dtype=np.min_scalar_type(len(plan)))
    for number, members in enumerate(plan):
        these = as_slice(members)
        place[these], owner[these] = np.arange(0, len(members) << bits, 1 << bits), number
    partitioned, bounds = _partition(table, place, owner, len(plan))
    lists = table[[name for name, dtype in table.schema.items() if dtype.is_nested()]].rechunk()

    def batch(number: int) -> Batch:
        """Sort one batch's share of the partitioned rows."""
        members, rows = plan[number], slice(*bounds[number : number + 2])
        shape = ("binary", 1)
        if len(members):
            shape = questions["kind"][int(members[0])], questions["width"][int(members[0])]
        columns = {name: values[rows] for name, values in partitioned.items()}
        return _sort_batch(lists, columns, windows.take(as_slice(members)), bits, *shape)

    return in_threads(batch, range(len(plan)))


def _partition(
    table: pl.DataFrame, place: NDArray[Any], owner: NDArray[Any], batches: int
) -> tuple[Columns, list[int]]:
    """Group the flat columns' rows by batch, by a stable counting sort.

    Return the columns, and where each batch starts. Each row is moved once, a block at a time, so
    that no read or write leaves the cache.
    """
    question, entrant = table["question"].to_numpy(), table["entrant"].to_numpy()
    flat = (table[name] for name in FLAT_COLUMNS if name in table)
    columns = {c.name: c if c.dtype.is_numeric() else c.to_physical() for c in flat}
    parts = blocks(table.height)

    owners = in_threads(lambda rows: owner.take(question[rows]), parts)
    # For each block: the rows of each batch, then those of none.
    counts = np.array(in_threads(lambda some: count_by(some, batches + 1), owners))
    bounds = np.append(0, np.cumsum(counts.sum(axis=0)))
    shifts = bounds[:-1] + np.cumsum(counts, axis=0) - np.cumsum(counts, axis=1)
    types = {name: column.clear().to_numpy().dtype for name, column in columns.items()}
    types |= {"pair": place.dtype, "source": np.dtype(np.uint32)}
    partitioned = {name: np.empty(bounds[-1], dtype) for name, dtype in types.items()}

    def move(number: int) -> None:
        """Copy one block's rows to their batches."""
        rows, places = parts[number], np.repeat(shifts[number], counts[number])
        places += np.arange(len(places))
        to: Ints | slice
        if is_sorted(owners[number]):
            to = as_slice(places)
        else:
            to = np.empty_like(places)
            to[np.argsort(owners[number], kind="stable")] = places
        partitioned["source"][to] = np.arange(rows.start, rows.stop, dtype=np.uint32)
        pair = place.take(question[rows])
        partitioned["pair"][to] = np.bitwise_or(pair, entrant[rows].astype(pair.dtype), out=pair)
        for name, column in columns.items():
            values = (
                column[rows].fill_null(FLAT_COLUMNS[name]) if column.has_nulls() else column[rows]
            )
            partitioned[name][to] = values.to_numpy()

    in_threads(move, range(len(parts)))
    return partitioned, bounds.tolist()


def _assign_questions(questions: pl.DataFrame, windows: Windows) -> list[Ints]:
    """Group the questions in play by kind and width, with about BATCH_SIZE numbers to a group."""
    chosen = np.flatnonzero(questions["in_play"])
    if not len(chosen):
        return [chosen]
    chosen, breaks = _group_by_shape(questions, chosen)
    these = as_slice(chosen)
    width, forecasts = questions["width"].to_numpy(), questions["forecasts"].to_numpy()
    breaks[_cuts(np.multiply(forecasts[these], width[these], dtype=np.int64), BATCH_SIZE)] = True
    # A batch's windows lie end to end on one clock, whose ticks must not overflow.
    longest = int(windows.horizon[these].max()) - int(windows.opens[these].min())
    if longest * len(chosen) >= NEVER:
        length = windows.horizon[these] - windows.opens[these]
        breaks[_cuts((length >> 30) + 1, NEVER >> 30)] = True
    return np.split(chosen, np.flatnonzero(breaks)[1:])


def _group_by_shape(questions: pl.DataFrame, chosen: Ints) -> tuple[Ints, Flags]:
    """Order the chosen questions by width and kind, and mark the first of each shape."""
    kinds, width = questions["kind"], questions["width"].to_numpy()
    if len(values_in(kinds)) == 1 and width.min() == width.max():
        return chosen, marked(slice(1), len(chosen))
    kind = kinds.to_physical().to_numpy()
    shape = (width * (int(kind.max()) + 1) + kind)[as_slice(chosen)]
    if not is_sorted(shape):
        order = stable_order(shape)
        chosen, shape = chosen.take(order), shape.take(order)
    return chosen, run_starts(shape)


def _cuts(sizes: Ints, step: int) -> Ints:
    """Find the items before which the sizes' total has passed a further multiple of `step`."""
    totals = np.cumsum(sizes, out=sizes)
    cuts = np.searchsorted(totals, np.arange(step, totals[-1], step)) + 1
    return cuts[cuts < len(totals)]


def matrix(lists: pl.Series, width: int) -> Floats:
    """Turn lists into the columns of one array of height `width`, padded with NaN."""
    lengths = lists.list.len().fill_null(0).to_numpy()
    flat = lists.explode(empty_as_null=False, keep_nulls=False).to_numpy()
    if (lengths == width).all():
        return np.ascontiguousarray(flat.reshape(-1, width).T)
    padded = np.full((width, len(lists)), np.nan)
    padded.T[np.arange(width) < lengths[:, None]] = flat
    return padded


def _sort_batch(
    lists: pl.DataFrame, columns: Columns, windows: Windows, bits: int, kind: str, width: int
) -> Batch:
    """Sort a batch's rows in place, and drop those that are late or replaced at the same time.

    `lists` has the whole table's vectors.
    """

    def keep(chosen: Ints) -> None:
        """Reorder or filter every column in place."""
        for name, values in columns.items():
            columns[name] = values[: len(chosen)]
            columns[name][:] = values.take(chosen)

    def numbers(name: str) -> Floats:
        """Return a column of numbers or vectors, for the rows that were kept."""
        if name in columns:
            return columns[name]
        if name in lists:
            return matrix(lists[name][as_slice(columns["source"].astype(np.int64))], width)
        return np.empty((0,) if kind == "binary" else (width, 0))  # no row has it, so none is here

    pair, timed = columns["pair"], "time" in columns
    if not timed:  # only their order is known
        columns["time"] = select(windows.opens, pair >> bits) + np.arange(-len(pair), 0)
        columns.pop("until", None)
    elif (time := columns["time"]).max(initial=0) == NEVER:
        np.copyto(time, windows.opens.take(pair >> bits), where=time == NEVER)
    if not is_sorted(pair, strictly=True):
        keep(stable_order(pair, columns["time"]) if timed else stable_order(pair))

    time, first, rows = columns["time"], run_starts(pair), columns.get("rows")
    late = time >= select(windows.end, pair >> bits)
    replaced = ~(run_ends(first | run_starts(time)) | late)
    if "record" in columns:
        replaced &= columns["record"] != SAMPLES
    excluded = {"late": _count_rows(rows, late), "replaced": _count_rows(rows, replaced)}
    if any(excluded.values()):
        keep(np.flatnonzero(~(late | replaced)))
        first = run_starts(columns["pair"])
    prediction = numbers("p" if kind == "binary" else "values")
    reference = "reference_p" if kind == "binary" else "reference_values"
    return Batch(
        kind,
        windows,
        columns["pair"],
        bits,
        columns["time"],
        until=columns.get("until"),
        prediction=prediction,
        levels=numbers("levels") if kind in ("quantile", "cdf") else None,
        row_reference=numbers(reference) if reference in columns or reference in lists else None,
        source=columns["source"],
        rows=columns.get("rows"),
        first=first,
        update=_differs_from_previous(prediction) & ~first,
        excluded=excluded,
        record=columns.get("record"),
        timed=timed,
        dated=int(np.count_nonzero(columns.get("dated", False))),
    )


def _differs_from_previous(prediction: Floats) -> Flags:
    """Mark each forecast that differs from the one before it, beyond rounding."""
    if prediction.ndim == 1:
        return run_starts(prediction)
    # Rescaling a vector to sum to 1 can move its last digits, which is no change of mind.
    changed, doubtful = np.ones(prediction.shape[1], np.bool_), np.arange(1, prediction.shape[1])
    for lines in (prediction[:1], prediction):  # the first line tells most apart
        same = np.isclose(lines[:, doubtful], lines[:, doubtful - 1], 1e-12, 0, equal_nan=True)
        doubtful = doubtful[same.all(axis=0)]
    changed[doubtful] = False
    return changed


def _count_rows(rows: NDArray[np.uint32] | None, chosen: Flags) -> int:
    """Count the input rows behind the marked forecasts. With no `rows`, each has one."""
    return int(np.count_nonzero(chosen) if rows is None else rows[chosen].sum())
