"""Array tools that the engine and the analyses share."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brierkit.runtime import BLOCK, blocks

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


def stable_order(*keys: NDArray[np.integer[Any]]) -> Ints:
    """Sort by integer keys, the first most significant; ties keep their order.

    NumPy sorts values several times faster than it sorts indices, so the keys' leading bits are
    packed above each position. The few items that those bits do not tell apart are sorted again.
    """
    size = len(keys[0])
    position_bits = size.bit_length()
    packed, room = np.arange(size), 63 - position_bits
    rest: list[NDArray[np.integer[Any]]] = []  # the keys that did not fit whole
    dropped = origin = 0  # of the first of those: the bits left out, and its least value
    for key in keys if size else ():
        if rest:
            rest.append(key)
            continue
        least = key.min()
        bits = (int(key.max()) - int(least)).bit_length()
        digits = np.subtract(key, least, dtype=np.int64)
        if bits > room:
            rest, dropped, bits, origin = [key], bits - room, room, least
            digits = (digits.view(np.uint64) >> dropped).view(np.int64)
        room -= bits
        digits <<= room + position_bits
        packed |= digits
    if not (packed[1:] > packed[:-1]).all():
        packed.sort()
    order = packed & ((1 << position_bits) - 1)
    if rest and not (starts := run_starts(packed >> position_bits)).all():
        tied = np.flatnonzero(~(starts & run_ends(starts)))
        items = order[tied]
        unused = np.subtract(rest[0][items], origin, dtype=np.int64) & ((1 << dropped) - 1)
        order[tied] = items[
            stable_order(np.cumsum(starts[tied]), unused, *(key[items] for key in rest[1:]))
        ]
    return order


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


def marked(positions: NDArray[np.integer[Any]], size: int) -> Flags:
    """Return `size` flags that are true at the given positions."""
    flags = np.zeros(size, np.bool_)
    flags[positions] = True
    return flags


def dense(keys: Ints) -> tuple[Ints, Ints]:
    """Factorise non-negative keys: return the distinct ones in order, and each key's position."""
    if len(keys) and (span := keys.max() + 1) <= 4 * len(keys):
        present = marked(keys, span)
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
    # Unlike `bincount`, this lets other threads run.
    with np.errstate(invalid="ignore", over="ignore"):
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
    counts = np.zeros(size, np.int64)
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
