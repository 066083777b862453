"""Moved to `brierkit.runtime`."""

from collections.abc import Callable
from typing import Any

from brierkit.runtime import LARGE_SIZE, release_memory, together
from brierkit.runtime import ColumnBuffer as ColumnBuffer

CROWDED = LARGE_SIZE
make_room = release_memory


def as_room_allows(size: int, *jobs: Callable[[], Any]) -> list[Any]:
    if size <= CROWDED:
        return together(*jobs)
    outputs = []
    for job in jobs:
        release_memory(size)
        outputs.append(job())
    return outputs
