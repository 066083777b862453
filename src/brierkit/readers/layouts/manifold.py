"""Manifold's markets and bets."""

from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._markets import read_venue, venue_files


def _is_reply(head: bytes) -> bool:
    return (b'"outcomeType"' in head and b'"mechanism"' in head) or b'"probAfter"' in head


def recognises(files: Sequence[File]) -> bool:
    return any(venue_files([file], "manifold", _is_reply) for file in files)


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    return read_venue("manifold", venue_files(files, "manifold", _is_reply), files, reading)
