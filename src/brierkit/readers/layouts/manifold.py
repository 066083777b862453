"""Manifold's markets and bets."""

from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._markets import read_venue, venue_files


def _is_reply(head: bytes) -> bool:
    """Tell whether the start of a JSON file looks like a reply of Manifold's API."""
    return (b'"outcomeType"' in head and b'"mechanism"' in head) or b'"probAfter"' in head


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file holds Manifold's replies."""
    return any(venue_files([file], "manifold", _is_reply) for file in files)


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read Manifold's markets as questions, and their prices as forecasts."""
    return read_venue("manifold", venue_files(files, "manifold", _is_reply), files, reading)
