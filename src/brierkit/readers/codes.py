"""Columns as text, and as small whole numbers, so that work is done once for each value."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import in_threads

Positions = NDArray[np.integer[Any]]
Output = TypeVar("Output")

LARGE = 2**17  # rows, from which threads and hashing pay
_BLOCK = 2**15


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number has no decimals, whatever type stored it."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        values = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, values, pl.String)
    return column.cast(pl.String)


def tidy_text(column: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars()
    return as_text(column).to_frame().select(pl.when(text != "").then(text)).to_series()


def each(
    work: Callable[[pl.Series], Output], columns: Sequence[pl.Series], rows: int
) -> list[Output]:
    return in_threads(work, columns) if rows > LARGE else [work(column) for column in columns]


def distinct(column: pl.Series) -> tuple[Positions, Positions]:
    """Each row's rank among the distinct values as they first appear, and where each first does."""
    if column.dtype.is_float() and (whole := column.cast(pl.Int32, strict=False)).equals(column):
        column = whole
    if column.dtype.is_integer() or column.dtype == pl.Boolean:
        low, high = int(column.min() or 0), int(column.max() or 0)  # type: ignore[arg-type]
        dense = high - low < 4 * len(column) and -(2**62) < low < 2**62
        column = (column.cast(pl.Int64) - low).cast(pl.UInt32) if dense else column.rank("dense")
    elif not isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = as_text(column)
    many_texts = column.dtype == pl.String and len(column) > LARGE
    raw = _coded_by_hash(column) if many_texts else _coded(column)
    first = first_rows(raw)
    if len(first) == len(raw):
        return first, first
    ranks = np.empty(int(raw.max(initial=0)) + 1, np.uint32)
    ranks[raw.take(first)] = np.arange(len(first), dtype=np.uint32)
    return pl.Series(ranks).gather(pl.Series(raw)).to_numpy(), first


def _coded(column: pl.Series) -> Positions:
    """A small number for each distinct value, null included."""
    if column.dtype == pl.String:
        # As an expression, the cast runs on every core.
        coded = pl.first().cast(pl.Categorical(pl.Categories.random()))
        column = column.to_frame().select(coded).to_series()
    codes = column.to_physical()
    return ((codes.cast(pl.UInt32) + 1).fill_null(0) if codes.has_nulls() else codes).to_numpy()


def _coded_by_hash(text: pl.Series) -> Positions:
    """Ids are mostly few and repeated, or all different. Hashes show either several times sooner.

    A text is taken for one of a sample's if their 64-bit hashes agree. That would be chance in
    fewer than one in a billion tables.
    """
    hashes = text.hash().to_numpy()
    some = pl.Series(hashes[:: len(hashes) // _BLOCK])
    known = some.unique().to_numpy()
    if len(known) == len(some) and np.diff(np.sort(hashes)).all():
        return np.arange(len(text), dtype=np.uint32)
    if 2 * len(known) > len(some):
        return _coded(text)
    bits = min(20, len(known).bit_length() + 10)
    slots = np.zeros(1 << bits, np.uint16)
    slots[known >> (64 - bits)] = np.arange(len(known))
    codes, missed = np.empty(len(text), np.uint32), np.empty(len(text), bool)
    for start in range(0, len(text), _BLOCK):
        block = slice(start, start + _BLOCK)
        codes[block] = found = slots.take((hashes[block] >> (64 - bits)).view(np.int64))
        np.not_equal(known.take(found), hashes[block], out=missed[block])
    if len(rest := np.flatnonzero(missed)):
        codes[rest] = _coded(text.gather(rest)) + len(known)
    return codes


def first_rows(codes: Positions) -> Positions:
    """Where each code first occurs, in order."""
    unseen = np.iinfo(np.uint32).max
    first = np.full(int(codes.max(initial=0)) + 1, unseen, np.uint32)
    start, step = 0, _BLOCK
    while start < len(codes) and first.max() == unseen:  # all have usually been seen early on
        block = codes[start : start + step]
        np.minimum.at(first, block, np.arange(start, start + len(block), dtype=np.uint32))
        start, step = start + step, step * 2
    return np.sort(first[first != unseen])


def identify(column: pl.Series) -> tuple[Positions, pl.Series, Positions]:
    """Names as codes: each row's code, the names without stray spaces, and their first rows."""
    codes, first = distinct(column)
    typed = as_text(column if len(first) == len(column) else column.gather(first))
    if column.dtype.is_integer() or (names := tidy_text(typed)).equals(typed):
        return codes, typed, first
    merged, kept = distinct(names)
    return merged.take(codes), names.gather(kept), first.take(kept)
