"""Polymarket's events, markets and price histories."""

import re
from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._markets import read_venue, venue_files

# The start of a list of prices: bare, under "history", or under the names of their markets.
_PRICES = re.compile(
    rb'[\s\[]*(\{\s*"[^"]+"\s*:\s*){0,2}\[\s*'
    rb'\{\s*"[tp]"\s*:\s*[\d.]+\s*,\s*"[tp]"\s*:\s*[\d.]+\s*\}'
)
_HISTORY = re.compile(
    rb'[\s\[]*\{\s*"history"\s*:\s*\[\s*(\]|\{\s*"[tp]"\s*:\s*[\d.]+\s*,\s*"[tp]")'
)
# A long history can push a market's other keys out of the file's head.
_TELLING_KEYS = (
    (b'"outcomePrices"',),
    (b'"condition_id"', b'"tokens"'),
    (b'"condition_id"', b'"accepting_orders"', b'"history"'),
    (b'"conditionId"', b'"history"'),
    (b'"resolved_yes"', b'"event_slug"', b'"history"'),
    (b'"resolution_seconds"', b'"price"'),
)


def _is_reply(head: bytes) -> bool:
    """Tell whether the start of a JSON file looks like a reply of one of Polymarket's APIs."""
    if any(all(key in head for key in keys) for keys in _TELLING_KEYS):
        return True
    return bool(_HISTORY.match(head) or _PRICES.match(head))


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file holds Polymarket's replies."""
    return any(venue_files([file], "polymarket", _is_reply) for file in files)


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read Polymarket's markets as questions, and their prices as forecasts."""
    return read_venue("polymarket", venue_files(files, "polymarket", _is_reply), files, reading)
