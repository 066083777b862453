"""Prediction markets' replies, saved by `fetch` or by anyone else.

A venue's module turns replies into `Market` records, `groups` joins exclusive ones, and `tables`
makes the export. Recognising a file needs only this module, so the others are imported late.
"""

import gc
import importlib
from collections.abc import Callable, Sequence

from brierkit.readers.layouts import FETCHED, JSON_HEAD_BYTES, Export, File, ReadOptions


def venue_files(files: Sequence[File], venue: str, is_reply: Callable[[bytes], bool]) -> list[File]:
    """Return the JSON files that `fetch` saved from a venue, or whose start passes `is_reply`."""

    def belongs(file: File) -> bool:
        """Tell whether one JSON file is the venue's."""
        if FETCHED in (start := file.utf8[:120]):
            return f'"{venue}"'.encode() in start
        return is_reply(file.utf8[:JSON_HEAD_BYTES])

    return [file for file in files if file.format == "json" and belongs(file)]


def read_venue(
    venue: str, mine: Sequence[File], files: Sequence[File], reading: ReadOptions
) -> Export:
    """Read a venue's files, `mine`, as an export. `files` is all of the input."""
    if not mine:
        return Export([])
    from brierkit.readers.layouts._markets.tables import export

    # Parsed JSON has no cycles, and searching it for some takes a fifth of the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        found = importlib.import_module(f"{__name__}.{venue}").read(mine, reading)
    finally:
        if collecting:
            gc.enable()
    return export(found, mine, reading, alone=len(mine) == len(files))
