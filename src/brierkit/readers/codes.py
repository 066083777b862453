"""Turn columns into text, and factorise them, so that work is done once for each value."""

import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Ints, as_slice, dense, is_sorted, joined
from brierkit.runtime import BLOCK, CORES, blocks, in_threads

Positions = NDArray[np.integer[Any]]
Hashes = NDArray[np.uint64]

_WHOLE_NUMBERS = (pl.Int64, pl.Int8, pl.Int32, pl.UInt32, pl.UInt8)
_TABLE_BITS = 20
_TRUSTED = 100_000  # distinct values: two would share a hash in under one in a billion tables
_REMIX = np.uint64(0x9E3779B97F4A7C15)  # odd, so it keeps hashes apart and changes their top bits


def as_text(column: pl.Series) -> pl.Series:
    """Convert any column to text. A whole number has no decimals, whatever type stored it."""
    if column.dtype.is_float():
        text = pl.first().fill_nan(None).cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
        return column.to_frame().select(text).to_series()
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        values = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, values, pl.String)
    if column.dtype.is_integer() and len(column) > BLOCK:
        shares = blocks(len(column), len(column) // CORES + 1)
        texts = in_threads(lambda rows: column[rows].cast(pl.String), shares)
        return pl.concat(texts, rechunk=False)
    return column.cast(pl.String)


def nulls(dtype: pl.DataType, size: int) -> pl.Series:
    """Make a column of nulls. For a short one, this is much quicker than `Series.clear`."""
    return _one_null(dtype).new_from_index(0, size)


@functools.cache
def _one_null(dtype: pl.DataType) -> pl.Series:
    return pl.Series([None], dtype=dtype)


def gather(column: pl.Series, positions: Positions) -> pl.Series:
    """Take a column's cells by position. Consecutive ones are a slice, which costs nothing."""
    return column[as_slice(positions)] if len(positions) else column.clear()


def tidy_text(column: pl.Series) -> pl.Series:
    """Convert a column to text without surrounding spaces. Empty text becomes null."""
    text = pl.first().str.strip_chars()
    return as_text(column).to_frame().select(pl.when(text != "").then(text)).to_series()


def _hasher(column: pl.Series, seed: int = 0) -> Callable[[slice | Positions], Hashes]:
    """Return a function that gives a 64-bit hash of the cell in each of some rows."""
    stored = column
    if column.dtype == pl.Object:
        stored = as_text(column)
    elif column.dtype not in (*_WHOLE_NUMBERS, pl.String):
        stored = column.to_physical()
    if stored.has_nulls() or stored.dtype not in _WHOLE_NUMBERS:
        return lambda rows: stored[rows].hash(seed).to_numpy()
    return lambda rows: np.multiply(
        stored[rows].to_numpy(), _REMIX, dtype=np.uint64, casting="unsafe"
    )


def differs(columns: pl.DataFrame, codes: Positions, first: Positions) -> list[Positions]:
    """Find, for each column, the rows whose cell is not the one in their code's `first` row."""
    known = [(hashes, hashes(first)) for hashes in map(_hasher, columns)]

    def compare(rows: slice) -> list[Positions]:
        these = codes[rows].astype(np.int64, copy=False)
        changes = (hashes(rows) != expected.take(these) for hashes, expected in known)
        return [np.flatnonzero(changed) + rows.start for changed in changes]

    return [joined(some) for some in zip(*in_threads(compare, blocks(len(codes))), strict=True)]


def distinct(column: pl.Series) -> tuple[Positions, Positions]:
    """Factorise a column: return each row's code, and each code's first row.

    Codes count from 0 in order of first appearance. Values are told apart by 64-bit hashes, and
    past `_TRUSTED` values the result is checked for collisions.
    """
    if column.dtype.is_float():
        column = column.fill_nan(None)
    elif _counts_up(column):
        return (every := np.arange(len(column), dtype=np.uint32)), every
    for seed in itertools.count():
        codes, first = _factorise(map(_hasher(column, seed), blocks(len(column))), len(column))
        if not _TRUSTED < len(first) < len(column):
            break
        if column.gather(first).rechunk().gather(codes).equals(column):
            break
    return codes, first


def _counts_up(column: pl.Series) -> bool:
    """Say whether a column holds whole numbers that always rise, as row numbers do."""
    if column.dtype not in _WHOLE_NUMBERS or column.has_nulls():
        return False
    # The first few rows rule out most columns.
    return all(is_sorted(some.to_numpy(), strictly=True) for some in (column.head(), column))


def _factorise(hashes: Iterable[Hashes], size: int) -> tuple[Positions, Positions]:
    """Factorise blocks of hashes with a table in which the first hash takes each slot.

    Hashes that find their slot taken are remixed, and factorised in a further round.
    """
    bits = min(size.bit_length() + 1, _TABLE_BITS)
    slots = np.zeros(1 << bits, np.uint32)  # codes, from 1
    known, first = np.empty(size + 1, np.uint64), np.empty(size + 1, np.int64)  # for each code
    codes, count, start = np.empty(size, np.uint32), 1, 0
    clashes = []
    for block in hashes:
        slot = (block >> (64 - bits)).view(np.int64)
        found = slots.take(slot)
        if not found.all():
            vacant = np.flatnonzero(found == 0)
            wanted = slot.take(vacant)
            slots[wanted[::-1]] = vacant[::-1]  # the earliest is written last
            new = vacant[slots.take(wanted) == vacant]
            slots[slot.take(new)] = np.arange(count, count + len(new))
            known[count:][: len(new)], first[count:][: len(new)] = block.take(new), new + start
            found[vacant], count = slots.take(wanted), count + len(new)
        if len(lost := np.flatnonzero(known.take(found) != block)):
            clashes.append((lost + start, block.take(lost) * _REMIX))
        np.subtract(found, 1, out=codes[start : start + len(block)])
        start += len(block)
    first = first[1:count].copy()
    if not clashes:
        return codes, first
    rows = np.concatenate([rows for rows, _ in clashes])
    more_codes, more = _factorise([np.concatenate([again for _, again in clashes])], len(rows))
    if len(first) + len(more) == size:
        return (everything := np.arange(size, dtype=np.uint32)), everything
    codes[rows], first = more_codes + len(first), np.append(first, rows[more])
    first, places = dense(first)
    places = places.astype(np.uint32)
    for rows_of_block in blocks(size):
        codes[rows_of_block] = places.take(codes[rows_of_block])
    return codes, first


def ranks(column: pl.Series) -> Ints:
    """Number a column's values from 1 in their order, with 0 for null. Each is sorted only once."""
    codes, first = distinct(column)
    ranked = column.gather(first).rank("dense").fill_null(0).cast(pl.Int64)
    return ranked.to_numpy().take(codes)


def identify(column: pl.Series) -> tuple[Positions, pl.Series, Positions]:
    """Factorise names, ignoring surrounding spaces. Return codes, names and first rows."""
    codes, first = distinct(column)
    spelled = as_text(column if len(first) == len(column) else column.gather(first))
    if column.dtype.is_integer() or (names := tidy_text(spelled)).equals(spelled):
        return codes, spelled, first
    merged, kept = distinct(names)
    return merged.take(codes), names.gather(kept), first.take(kept)
