"""Kalshi's events, markets, series, candles and trades."""

import re
from collections.abc import Sequence

from brierkit.readers.layouts import Export, File, ReadOptions
from brierkit.readers.layouts._markets import read_venue, venue_files


def _is_reply(head: bytes) -> bool:
    """Tell whether the start of a JSON file looks like a reply of Kalshi's API."""
    if b'"end_period_ts"' in head and b'"yes_bid"' in head:
        return True
    if b'"milestones"' in head and b'_event_tickers"' in head:
        return True
    if b'ticker"' not in head and b'"end_period_ts"' not in head:
        return False
    # People's own trade logs have a trade_id and a ticker too, but not the API's name for the time.
    if b'"trade_id"' in head and b'"created_time"' in head:
        return True
    keys = rb'"(candlesticks|yes_sub_title|can_close_early|mutually_exclusive)"\s*:'
    envelope = rb'\s*\{\s*("cursor"[^,]*,\s*)?"(markets?|events?|series)"\s*:\s*[\[{]'
    return bool(re.search(keys, head) or re.match(envelope, head))


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file holds Kalshi's replies."""
    return any(venue_files([file], "kalshi", _is_reply) for file in files)


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read Kalshi's markets as questions, and their prices as forecasts."""
    return read_venue("kalshi", venue_files(files, "kalshi", _is_reply), files, reading)
