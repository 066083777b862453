"""Array tools that the engine and the analyses share."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from brierkit.runtime import BLOCK, blocks, in_threads

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Keys = Sequence[NDArray[np.integer[Any]]]
Integer = TypeVar("Integer", bound=np.integer[Any])

RADIX_BITS = 16  # NumPy's stable sort is a radix sort on integers of up to so many bits


def stable_order(*keys: NDArray[np.integer[Any]]) -> Ints:
    """Sort by integer keys, the first most significant; ties keep their order.

    This is a radix sort of the keys' leading bits, after which the items that those bits do not
    tell apart are sorted again. A long array takes fewer bits, and so falls into blocks that fit
    in the cache. NumPy's other sorts take up to five times as long on some processors.
    """
    size = len(keys[0])
    if not size:
        return np.arange(0)
    leading, rest = _leading_bits(keys, RADIX_BITS if size > 2 * BLOCK else 2 * RADIX_BITS)
    order = _radix_order(leading)
    if not rest:
        return order
    starts = run_starts(leading.take(order))

    def break_ties(part: slice) -> None:
        """Sort each run of tied items in a part of `order` by the remaining bits."""
        first = starts[part]
        if len(tied := np.flatnonzero(~(first & run_ends(first)))):
            items = order[part].take(tied)
            run = np.cumsum(first.take(tied), dtype=np.int64)
            order[part][tied] = items.take(stable_order(run, *(key.take(items) for key in rest)))

    in_threads(break_ties, blocks_of_runs(starts))
    return order


def _leading_bits(keys: Keys, room: int) -> tuple[NDArray[np.uint32], Keys]:
    """Pack up to `room` of the keys' leading bits together. Also return what is left of them."""
    leading = np.zeros(len(keys[0]), np.uint32)
    for number, key in enumerate(keys):
        least = key.min()
        bits = (int(key.max()) - int(least)).bit_length()
        if not bits:
            continue
        if not room:
            return leading, keys[number:]
        digits = np.subtract(key, least, dtype=np.int64)
        leading <<= min(bits, room)
        if bits > room:
            leading |= (digits.view(np.uint64) >> (bits - room)).astype(np.uint32)
            digits &= (1 << (bits - room)) - 1
            return leading, [digits, *keys[number + 1 :]]
        leading |= digits.astype(np.uint32)
        room -= bits
    return leading, []


def _radix_order(values: NDArray[np.uint32]) -> Ints:
    """Sort 32-bit integers by their lower half, and then by their upper half if any has one."""
    if is_sorted(values):
        return np.arange(len(values))
    order = np.argsort(values.astype(np.uint16), kind="stable")
    if not values.max() >> RADIX_BITS:
        return order
    upper = (values >> RADIX_BITS).astype(np.uint16)
    return order.take(np.argsort(upper.take(order), kind="stable"))


def blocks_of_runs(starts: Flags) -> list[slice]:
    """Cut runs of items into slices that each hold one run, or whole runs within one block."""
    if len(starts) <= 2 * BLOCK:
        return [slice(None)]
    bounds = np.flatnonzero(np.append(starts, True))
    after = np.searchsorted(bounds, [part.stop for part in blocks(len(starts))])
    cuts = np.unique([0, *bounds[after - 1], *bounds[after]])
    return [slice(*ends) for ends in pairwise(cuts)]


def is_sorted(values: NDArray[Any], strictly: bool = False) -> bool:
    """Test whether values never fall or, `strictly`, always rise."""
    in_order = np.greater if strictly else np.greater_equal
    return bool(in_order(values[1:], values[:-1]).all())


def as_slice(positions: NDArray[Integer]) -> NDArray[Integer] | slice:
    """Turn consecutive positions into a slice, which selects without copying. Keep any others."""
    if not len(positions):
        return positions
    start, stop = int(positions[0]), int(positions[-1]) + 1
    if start < 0 or stop - start != len(positions) or not is_sorted(positions, strictly=True):
        return positions
    return slice(start, stop)


def select(values: NDArray[Any], positions: NDArray[np.integer[Any]]) -> NDArray[Any]:
    """Take values by position, to be read only. A `constant` or a consecutive run is not copied."""
    if is_constant(values):
        return constant(values[0], len(positions))
    these = as_slice(positions)
    return values[these] if isinstance(these, slice) else values.take(positions)


def where_marked(values: NDArray[Any], chosen: Flags) -> NDArray[Any]:
    """Keep the marked values, to be read only. If all are marked, they are not copied."""
    return values if chosen.all() else values[chosen]


def constant(value: Any, size: int) -> NDArray[Any]:
    """Repeat a value as a read-only array, which takes no memory."""
    return np.broadcast_to(value, size)


def is_constant(values: NDArray[Any]) -> bool:
    """Test whether an array is a `constant` with at least one item."""
    return len(values) > 0 and values.strides == (0,)


def run_starts(keys: NDArray[Any]) -> Flags:
    """Mark each item that differs from the one before it."""
    starts = np.empty(len(keys), dtype=np.bool_)
    starts[:1] = True
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def run_ends(starts: Flags) -> Flags:
    """Mark the last item of each run, given the first."""
    return np.append(starts[1:], starts[:1])


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate arrays, without copying one that is alone."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def marked(positions: NDArray[np.integer[Any]] | slice, size: int) -> Flags:
    """Return `size` flags that are true at the given positions."""
    flags = np.zeros(size, np.bool_)
    flags[positions] = True
    return flags


def dense(keys: Ints) -> tuple[Ints, Ints]:
    """Factorise non-negative keys: return the distinct ones in order, and each key's position."""
    if len(keys) and (span := keys.max() + 1) <= 4 * len(keys):
        present = marked(keys, span) if span > 1 else np.ones(1, np.bool_)
        codes = keys if present.all() else (np.cumsum(present) - 1).take(keys)
        return np.flatnonzero(present), codes
    order = stable_order(keys)
    ordered = keys[order]
    starts = run_starts(ordered)
    codes = np.empty_like(order)
    codes[order] = np.cumsum(starts) - 1
    return ordered[starts], codes


def sum_by(group: Ints, values: NDArray[Any], size: int) -> Floats:
    """Sum along the last axis within groups numbered from 0."""
    totals = np.zeros((*values.shape[:-1], size))
    with np.errstate(invalid="ignore", over="ignore"):
        if size == 1:
            return np.asarray(values.sum(axis=-1, dtype=np.float64, keepdims=True))
        # Unlike `bincount`, this lets other threads run.
        for line, these in product(np.ndindex(values.shape[:-1]), blocks(len(group), 2 * BLOCK)):
            np.add.at(totals[line], group[these], _plain(values[line][these]))
    return totals


def _plain(values: NDArray[Any]) -> Floats:
    """Convert to NumPy's own float64 type.

    `ufunc.at` is 30 times slower on a dtype that was unpickled, though it is equal.
    """
    return values.astype(np.float64, copy=False).view(np.float64)


def count_by(group: NDArray[np.integer[Any]], size: int) -> Ints:
    """Count the items in each of `size` groups numbered from 0."""
    if size == 1:
        return np.array([len(group)])
    counts = np.zeros(size, np.int64)
    if isinstance(these := as_slice(group), slice):
        counts[these] = 1
    else:
        np.add.at(counts, group, 1)
    return counts


def range_sums(
    values: NDArray[Any], start: Ints, end: Ints, out: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Sum `values[start:end]` for many ranges, by prefix sums. No value may be NaN.

    A short range would lose its digits to a long running sum. So each float is split into a coarse
    part, whose sums are exact, and the rest; one complex number carries both.
    """
    sums: NDArray[Any]
    if values.dtype != np.float64:
        running = np.cumulative_sum(values, include_initial=True)
        sums = running.take(end, out=out)
        sums -= running.take(start)
    elif (infinite := np.isinf(values)).any():
        sums = range_sums(np.where(infinite, 0.0, values), start, end, out)
        for endless in (np.inf, -np.inf):
            sums[range_sums(values == endless, start, end) > 0] = endless
    else:
        sizes, parts = np.abs(values), np.zeros(len(values), np.complex128)
        large = 3 * 2.0 ** min(np.frexp(sizes.sum())[1] + 1, 1020)
        rest = values - np.subtract(values + large, large, out=parts.real)
        # Where some are too small even beside the rest, that is split again.
        if not (again := ((sizes < large / 2**64) & (sizes > 0)).any() and parts.any()):
            parts.imag = rest
        both = range_sums(parts, start, end)
        sums = np.add(both.real, range_sums(rest, start, end) if again else both.imag, out=out)
    return sums


def max_by(group: Ints, values: Floats, size: int) -> Floats:
    """Take the largest value in each of `size` groups, or minus infinity in an empty one."""
    largest = np.full(size, -np.inf)
    np.maximum.at(largest, group, _plain(values))
    return largest


def weighted(values: Floats, weight: NDArray[Any], out: Floats | None = None) -> Floats:
    """Multiply values by weights, so that a weight of zero cancels even an infinite value."""
    with np.errstate(invalid="ignore"):
        weight = weight.astype(np.float64, copy=False)
        result: Floats = np.multiply(values, weight, out=out)
    if weight.min(initial=1) <= 0:
        result[..., weight == 0] = 0.0
    return result


def ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    """Divide without a warning. 0 / 0 is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient: Floats = top / bottom
    return quotient
