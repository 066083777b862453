"""Working within memory, where there are millions of cells."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from brierkit.engine.batches import Columns
from brierkit.runtime import in_threads, together

CROWDED = 2_000_000  # items


def _release_memory() -> None:
    """Give back what glibc keeps of many freed arrays. Other allocators need no asking."""
    if sys.platform == "linux":
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def make_room(size: int) -> None:
    """Give freed memory back. With few items it is better kept, as getting it again is slow."""
    if size > CROWDED:
        _release_memory()


def as_room_allows(size: int, *jobs: Callable[[], Any]) -> list[Any]:
    """On all cores, unless the jobs' working arrays, of this size, would add up to too much."""
    if size <= CROWDED:
        return together(*jobs)
    outputs = []
    for job in jobs:
        _release_memory()
        outputs.append(job())
    return outputs


class ColumnBuffer:
    """Tables laid end to end, in room that is set aside once and costs nothing until it is used."""

    def __init__(self, room: int) -> None:
        self.room, self.size = room, 0
        self._columns: Columns = {}

    def extend(self, tables: Sequence[Columns]) -> None:
        if not tables:
            return
        names = list(tables[0])
        start, self.size = self.size, self.size + sum(len(table[names[0]]) for table in tables)

        def copy(name: str) -> None:
            parts, column = [table[name] for table in tables], self._columns[name]
            if len(column) < self.size or not start:
                room = self.room if self.size <= self.room else 2 * self.size
                self._columns[name] = np.empty(room, parts[0].dtype)
                self._columns[name][:start] = column[:start]
            np.concatenate(parts, out=self._columns[name][start : self.size], casting="safe")

        self._columns = self._columns or {name: np.empty(0) for name in names}
        in_threads(copy, names)

    def columns(self) -> Columns:
        return {name: column[: self.size] for name, column in self._columns.items()}
