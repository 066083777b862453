"""Making use of the machine: its cores, its allocator, and compiled loops."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Output = TypeVar("Output")

# Below this many items, running a kernel as Python costs less than loading Numba.
COMPILE_FROM = 5_000
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_thread = threading.local()


@functools.cache
def keep_freed_memory() -> None:
    """Once a block this large has been freed, glibc keeps freed memory for the next temporary
    array. Otherwise it returns each to the system, which costs a quarter of a score."""
    np.empty(2**25 - 2**16, np.uint8)


def in_threads(function: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Map on every core. NumPy, Polars and our kernels release the interpreter's lock.

    The calling thread takes its turn too. Of several errors, the earliest item's is raised.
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


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since array functions may be called after a fork."""
    return ThreadPoolExecutor(CORES, "brierkit-worker")


def together(*jobs: Callable[[], Any]) -> list[Any]:
    return in_threads(lambda job: job(), jobs)


def kernel(function: Callable[..., Output], size: int) -> Callable[..., Output]:
    """A loop over `size` items: compiled where that pays, and plain Python where not."""
    return function if size < COMPILE_FROM else _compiled(function)


@functools.cache
def _compiled(function: Callable[..., Any]) -> Any:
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
    """Python 3.11's own holds one lock for all instances, which makes threads take turns."""

    if not TYPE_CHECKING:

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
