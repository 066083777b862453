"""Integer-array tools that the engine and the analyses share."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Item = TypeVar("Item")
Output = TypeVar("Output")

# Below this many items, running a kernel as Python costs less than loading Numba.
COMPILE_FROM = 5_000


def stable_order(*keys: Ints) -> Ints:
    """Sort by integer keys, the first most significant; ties keep their order.

    Each pass packs key bits above a position, because NumPy sorts values several times faster
    than it sorts indices.
    """
    size = len(keys[0])
    position = order = np.arange(size)
    position_bits = size.bit_length()
    room = 63 - position_bits
    for key in reversed(keys if size else ()):
        key = key - key.min()
        for shift in range(0, int(key.max()).bit_length(), room):
            digit = ((key if order is position else key[order]) >> shift) & ((1 << room) - 1)
            if (digit[1:] >= digit[:-1]).all():
                continue
            digit <<= position_bits
            digit |= position
            digit.sort()
            digit &= (1 << position_bits) - 1
            order = digit if order is position else order[digit]
    return order


def run_starts(keys: NDArray[Any]) -> Flags:
    """Mark each item that differs from the one before it."""
    starts = np.ones(len(keys), dtype=np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def run_ends(starts: Flags) -> Flags:
    """Mark the last item of each run, given the first."""
    return np.roll(starts, -1)


def dense(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct non-negative keys in order, and each key's position among them."""
    if len(keys) and keys.max() <= 4 * len(keys):
        present = np.bincount(keys) > 0
        return np.flatnonzero(present), keys if present.all() else (np.cumsum(present) - 1)[keys]
    order = stable_order(keys)
    ordered = keys[order]
    starts = run_starts(ordered)
    codes = np.empty_like(order)
    codes[order] = np.cumsum(starts) - 1
    return ordered[starts], codes


def sum_by(group: Ints, values: NDArray[Any], size: int) -> Floats:
    """Sum along the last axis within groups numbered from 0."""
    if values.ndim > 1:
        return np.stack([sum_by(group, line, size) for line in values])
    return np.bincount(group, values, size).astype(np.float64, copy=False)


def max_by(group: Ints, values: Floats, size: int) -> Floats:
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, group, values)
    return largest


def weighted(values: Floats, weight: NDArray[Any]) -> Floats:
    """The product, in which no weight cancels even an infinite value."""
    with np.errstate(invalid="ignore"):
        product: Floats = values * weight
    if not weight.all():
        product[..., weight == 0] = 0.0
    return product


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """The quotient, quietly NaN where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient: Floats = top / bottom
    return quotient


def in_threads(function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Map on every core. NumPy, Polars and our kernels release the interpreter's lock."""
    if len(items) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def kernel(function: Callable[..., Output], size: int) -> Callable[..., Output]:
    """A loop over `size` items: compiled where that pays, and plain Python where not."""
    return function if size < COMPILE_FROM else _compiled(function)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Any:
    import numba

    return numba.njit(function, cache=True, nogil=True, error_model="numpy")
