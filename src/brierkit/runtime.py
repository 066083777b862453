"""All policy on threads, memory and compiled loops, so that the statistics need none.

Work is split three ways: a large input into parts, a part into batches of whole questions, and a
long array into blocks. Each runs on every core through `in_threads`.
"""

import ctypes
import functools
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Output = TypeVar("Output")
Columns = dict[str, NDArray[Any]]

# Below this many items, running a kernel as Python costs less than loading Numba.
COMPILE_FROM = 5_000
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
BLOCK = 2**17  # items whose temporary arrays stay in the processor's cache
SMALL_BLOCK = 2**15  # the same, where cheap steps make many such arrays
LARGE_BLOCK = 2**19  # items to a join or a matrix product, each of which costs much to start
READ_BLOCK = 2**24  # bytes of a file
LARGE_SIZE = 2_000_000  # above this many items, peak memory matters more than speed
# How many are worked on before their outputs are merged.
PARTS_AT_ONCE = 4
BATCHES_AT_ONCE = 2 * CORES  # few, so that each round reuses the memory of the last
BATCH_SIZE = 2**17  # probabilities or values in a batch of the engine
ENTRANTS_AT_ONCE = 1_000  # whose private pages are worked out together
# A fit holds at most so many, or one for each cell if that is more, and samples a longer history.
HELD_PROBABILITIES = 5_000_000  # to recalibrate
HELD_PAIRS = 2_000_000  # of probabilities, to blend two forecasters
# Past this many probabilities, each batch sums its own calibration buckets, and no cell's are kept.
CELL_BUCKETS_UP_TO = 2_000_000
BUCKETS_PER_PASS = 8_000_000  # of cells' buckets, where clusters keep batches from summing them

_thread = threading.local()


def blocks(size: int, least: int = 0) -> list[slice]:
    """Cut `range(size)` into slices of BLOCK items, or of `least` if more. There is always one."""
    return _slices(size, max(BLOCK, least))


def small_blocks(size: int) -> list[slice]:
    """Cut `range(size)` into slices of SMALL_BLOCK items. There is always one."""
    return _slices(size, SMALL_BLOCK)


def _slices(size: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, size)) for start in range(0, max(size, 1), step)]


def release_memory(size: int) -> None:
    """Return freed memory to the system, if the job has more than LARGE_SIZE items.

    A smaller job keeps it, as getting it again is slow. Only glibc needs to be asked.
    """
    if size > LARGE_SIZE and sys.platform == "linux":
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


class ColumnBuffer:
    """Concatenates tables as they arrive, so that the pieces and the whole are never both held.

    Each column reserves `capacity` rows, which cost no memory until written, and grows if need be.
    If `compact`, a column that holds one value throughout is a read-only view of that value.
    """

    def __init__(self, capacity: int, compact: bool = False) -> None:
        self.capacity = capacity
        self.compact = compact
        self.size = 0
        self._columns: Columns = {}

    def extend(self, tables: Sequence[Columns]) -> None:
        """Append tables, which all have the same columns."""
        if not tables:
            return
        names = list(tables[0])
        start = self.size
        self.size += sum(len(table[names[0]]) for table in tables)
        if self.size > self.capacity:
            self.capacity = 2 * self.size

        def appended(name: str) -> NDArray[Any]:
            pieces = [table[name] for table in tables]
            column = self._columns[name] if start else pieces[0][:1]
            is_view = not start or not column.flags.writeable
            if self.compact and is_view and _all_equal(column[:1], pieces):
                return np.broadcast_to(column[:1].copy(), self.size)
            if is_view or len(column) < self.size:
                column, earlier = np.empty(self.capacity, column.dtype), column[:start]
                column[:start] = earlier
            np.concatenate(pieces, out=column[start : self.size], casting="safe")
            return column

        columns = in_threads(appended, names) if self.size > BLOCK else map(appended, names)
        self._columns = dict(zip(names, columns, strict=True))

    def columns(self) -> Columns:
        """Return the rows appended so far, without copying them."""
        return {name: column[: self.size] for name, column in self._columns.items()}


def _all_equal(first: NDArray[Any], pieces: Sequence[NDArray[Any]]) -> bool:
    """Test whether every item of the pieces equals the one in `first`, if it has one."""
    if len(first) != 1:
        return False
    # The first item of a view that repeats one value stands for all.
    distinct = (piece[:1] if piece.strides == (0,) else piece for piece in pieces)
    return all((piece == first).all() for piece in distinct)


@functools.cache
def keep_freed_memory() -> None:
    """Make glibc reuse freed memory for temporary arrays, by freeing one large block.

    Otherwise it returns each array to the system, which costs a quarter of a score's time.
    """
    np.empty(2**25 - 2**16, np.uint8)


def in_threads(function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Map a function over items on every core, and return the outputs in order.

    NumPy, Polars and our kernels release the interpreter's lock. The calling thread works too, and
    nested calls run in sequence. Of several errors, the earliest item's is raised.
    """
    keep_freed_memory()
    if len(items) < 2 or getattr(_thread, "working", False):
        return [function(item) for item in items]
    waiting, outputs, errors = deque(range(len(items))), {}, {}

    def work() -> None:
        _thread.working = True  # so that nothing it calls starts more
        try:
            for number in iter(waiting.popleft, None):
                try:
                    outputs[number] = function(items[number])
                except Exception as error:
                    errors[number] = error
                    return
        except IndexError:  # none is left
            return
        finally:
            _thread.working = False
            waiting.clear()

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(len(items), CORES) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return [outputs[number] for number in range(len(items))]


def in_background(
    function: Callable[..., Output], *arguments: Any, size: int = 0
) -> Callable[[], Output]:
    """Start a call on a spare core, and return a function that waits for its output.

    The call is made at once if no core is spare, or if it holds more than LARGE_SIZE items, whose
    memory would add to that of the work that follows.
    """
    call = functools.partial(function, *arguments)
    if CORES == 1 or getattr(_thread, "working", False) or size > LARGE_SIZE:
        output = call()
        return lambda: output
    started = _pool(os.getpid()).submit(call)
    return lambda: call() if started.cancel() else started.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return this process's thread pool. A forked process cannot use its parent's."""
    return ThreadPoolExecutor(CORES, "brierkit-worker")


class Parts(ABC):
    """Items that are worked on where they lie: in memory, on disk or on a cluster.

    Both methods call `function(item, *arguments)` on each item. With `each`, that item's own entry
    comes before the arguments. The function and arguments must be picklable.
    """

    @abstractmethod
    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        """Call the function on each item, and bring the results here, in order."""

    @abstractmethod
    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "Parts":
        """Call the function on each item, and leave the results where the items are."""

    @abstractmethod
    def beside(self, other: Self) -> "Parts":
        """Pair each item with the other's, for the next call of `gather` or `map`."""

    @abstractmethod
    def __getitem__(self, which: slice) -> "Parts": ...


@dataclass(frozen=True)
class InMemory(Parts):
    """Parts that are held in a list, and worked on in threads."""

    items: Sequence[Any]

    def gather(
        self, function: Callable[..., Output], *arguments: Any, each: Sequence[Any] | None = None
    ) -> list[Output]:
        """Call the function on each item, and return the results in order."""
        if each is None:
            return in_threads(lambda item: function(item, *arguments), self.items)
        calls = list(zip(self.items, each, strict=True))
        return in_threads(lambda call: function(*call, *arguments), calls)

    def map(
        self, function: Callable[..., Any], *arguments: Any, each: Sequence[Any] | None = None
    ) -> "InMemory":
        """Call the function on each item, and keep the results as parts."""
        return InMemory(self.gather(function, *arguments, each=each))

    def beside(self, other: "InMemory") -> "InMemory":
        """Pair each item with the other's."""
        return InMemory(list(zip(self.items, other.items, strict=True)))

    def __getitem__(self, which: slice) -> "InMemory":
        return InMemory(self.items[which])


def kernel(function: Callable[..., Output], size: int) -> Callable[..., Output]:
    """Return a loop compiled by Numba, or as plain Python if `size` is too small to repay that."""
    return function if size < COMPILE_FROM else _compiled(function)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Any:
    """Compile a function with Numba, which is imported only now."""
    import numba

    return cached_on_disk(numba.njit(function, nogil=True, error_model="numpy"))


def cached_on_disk(compiled: Any) -> Any:
    """Keep a Numba function's machine code between runs, as far as the disk allows.

    The cache only saves time. If it is damaged, full or read-only, the function is compiled anew.
    """
    with suppress(RuntimeError):  # nowhere to write, as in a read-only container
        compiled.enable_caching()
    # Numba has no public hook for errors in its cache. It does nothing else in these two methods.
    cache = compiled._cache
    load, save = cache.load_overload, cache.save_overload

    def load_if_sound(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception:  # a damaged pickle can raise any error
            with suppress(OSError):
                cache.flush()
            return None

    def save_if_possible(*arguments: Any) -> None:
        with suppress(Exception):
            save(*arguments)

    cache.load_overload, cache.save_overload = load_if_sound, save_if_possible
    return compiled


class cached_property(functools.cached_property[Output]):
    """A cached property that takes no lock.

    Python 3.11's own holds one lock for all instances, which makes threads take turns.
    """

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
