"""Processes that score files.

A thread would not do: drawing a chart holds the interpreter's lock for seconds, and the calculator
would wait for it.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from typing import Any, TypeVar

from starlette.exceptions import HTTPException

from brierkit.runtime import CORES

Output = TypeVar("Output")

WORKERS = min(max(CORES, 2), 4)


class Workers:
    """A pool of worker processes, started when first needed and again if one dies."""

    def __init__(self) -> None:
        self.turns = asyncio.Semaphore(WORKERS)
        self._pool: ProcessPoolExecutor | None = None

    async def run(self, function: Callable[..., Output], *arguments: Any) -> Output:
        """Call a function in a worker, and wait for its result."""
        if self._pool is None:
            # Polars does not survive a fork.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(WORKERS, context, _begin)
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(function, *arguments))
        except BrokenProcessPool:
            if self._pool is pool:
                self._pool = None
            message = "Scoring was cut short, perhaps for lack of memory. Try again."
            raise HTTPException(503, message) from None

    def close(self) -> None:
        """Stop the workers, and cancel the jobs that have not begun."""
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _begin() -> None:
    """Set a worker up to end on Ctrl+C, or when the server does."""
    # Ctrl+C ends a worker at once, with no traceback. Loading Polars replaces the handler.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    import_module("polars")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=_end_with_server, daemon=True).start()


def _end_with_server() -> None:
    """Wait for the server to end, and then end this worker."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
