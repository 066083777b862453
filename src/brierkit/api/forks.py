"""Refusing to work in a forked process, where Polars would wait for threads that are not there."""

import functools
import os
import threading
from pathlib import Path

import polars as pl

from brierkit.errors import UsageError

PROBE_SECONDS = 5  # a query that takes milliseconds is taken to hang after this long
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among a Linux process's flags


def check_not_forked() -> None:
    """Raise if this process was forked from one that had started Polars' threads."""
    if _first_user() != os.getpid() or not _polars_works():
        raise UsageError(
            "This process was forked from one that had used Polars, which would hang in it. "
            'Start it with multiprocessing.get_context("spawn").'
        )


@functools.cache
def _first_user() -> int:
    """Return the id of the process that first asked, which a forked child inherits."""
    return os.getpid()


@functools.cache
def _polars_works() -> bool:
    """Test whether Polars answers. A parent may have used it without importing this package."""
    if not _is_forked():
        return True
    # This query needs each of Polars' thread pools.
    query = pl.scan_csv(b"a\n1").group_by("a").len()
    probe = threading.Thread(target=query.collect, kwargs={"engine": "streaming"}, daemon=True)
    probe.start()
    probe.join(PROBE_SECONDS)
    return not probe.is_alive()


def _is_forked() -> bool:
    """Tell whether this process is a fork. Only Linux says, and only it forks by default."""
    try:
        status = Path("/proc/self/stat").read_bytes()
    except OSError:
        return False
    flags = int(status.rpartition(b")")[2].split()[6])
    return bool(flags & _FORKED_WITHOUT_EXEC)
