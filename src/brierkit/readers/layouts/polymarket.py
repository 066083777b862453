"""Polymarket's events, markets and price histories."""

import re
from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._markets import read_venue, venue_files


def _is_reply(head: bytes) -> bool:
    return (
        b'"outcomePrices"' in head
        or (b'"condition_id"' in head and b'"tokens"' in head)
        or (b'"resolved_yes"' in head and b'"event_slug"' in head and b'"history"' in head)
        or (b'"resolution_seconds"' in head and b'"price"' in head)
        or bool(
            re.match(
                rb'[\s\[]*\{\s*"history"\s*:\s*\[\s*(\]|\{\s*"[tp]"\s*:\s*[\d.]+\s*,\s*"[tp]")',
                head,
            )
        )
    )


def recognises(files: Sequence[File]) -> bool:
    return any(venue_files([file], "polymarket", _is_reply) for file in files)


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    return read_venue("polymarket", venue_files(files, "polymarket", _is_reply), files, reading)
