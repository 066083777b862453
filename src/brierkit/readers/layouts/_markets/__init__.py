"""Prediction markets' replies, saved by `fetch` or by anyone else. Only this module loads early.

A venue's module turns replies into `Market` records, `groups` joins exclusive ones, and `tables`
makes the export.
"""

import gc
import importlib
from collections.abc import Callable, Sequence

from brierkit.readers.layouts import Export, File, ReadOptions

FETCHED = b'"brierkit_markets"'
HEAD_BYTES = 16_384


def venue_files(files: Sequence[File], venue: str, is_reply: Callable[[bytes], bool]) -> list[File]:
    """`is_reply` judges a JSON file by its start."""

    def belongs(file: File) -> bool:
        if FETCHED in (start := file.utf8[:120]):
            return f'"{venue}"'.encode() in start
        return is_reply(file.utf8[:HEAD_BYTES])

    return [file for file in files if file.format == "json" and belongs(file)]


def read_venue(
    venue: str, mine: Sequence[File], files: Sequence[File], reading: ReadOptions
) -> Export:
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
