"""Kalshi's replies, in the API's envelopes or as people save them, sorted by ticker."""

import re
from collections import defaultdict
from typing import Any

from brierkit.readers.layouts import File
from brierkit.readers.layouts._markets.records import VenueMarkets, names_in

SETTLED = ("finalized", "settled")
TICKER = re.compile(r"[A-Z][A-Z0-9]*(-[A-Z0-9.]+){2,}")  # series, event and market
ENVELOPE_KEYS = {
    "event_ticker",
    "event",
    "events",
    "market",
    "markets",
    "series",
    "trades",
    "milestones",
}


class Replies:
    """Replies of every kind, by ticker."""

    def __init__(self) -> None:
        self.markets: dict[str, tuple[str, Any]] = {}
        self.events: dict[str, Any] = defaultdict(dict)
        self.members: dict[str, set[str]] = defaultdict(set)  # those that came with their event
        self.series: dict[str, Any] = {}
        self.candles: dict[str, list[Any]] = defaultdict(list)
        self.trades: dict[str, dict[str, Any]] = defaultdict(dict)
        self.minutes: dict[str, int | None] = {}
        self.unnamed: dict[File, list[Any]] = defaultdict(list)  # candles that came with no ticker
        self.milestones: dict[str, dict[str, Any]] = defaultdict(dict)  # by event, then by id

    def add(self, file: File, reply: Any, ticker: str | None = None) -> None:
        """Sort a reply, or a part of one, by kind. `ticker` is the key that it was saved under."""
        if isinstance(reply, list):
            for part in reply:
                self.add(file, part, ticker)
        elif not isinstance(reply, dict):
            return  # a cursor, or a label that someone saved beside the replies
        elif "end_period_ts" in reply:
            self._add_candles(file, {"candlesticks": [reply]}, _ticker(reply) or ticker)
        elif "candlesticks" in reply:
            market = reply.get("market") or reply  # they may be beside its record, or in it
            self._add_candles(file, reply, _ticker(reply) or _ticker(market) or ticker)
            if "event_ticker" in market and "status" in market:
                self._add_market(file, market)
        elif "market_candlesticks" in reply:
            pairs = zip(reply["market_tickers"], reply["market_candlesticks"], strict=True)
            self.add(file, {"candlesticks": dict(pairs)})
        elif "trade_id" in reply:
            self.trades[reply.get("ticker") or ticker or reply["ticker"]][reply["trade_id"]] = reply
        elif "ticker" in reply:
            self._add_market(file, reply)
        elif ENVELOPE_KEYS.isdisjoint(reply):
            for key, part in reply.items():
                self.add(file, part, key)
        else:
            self._add_envelope(file, reply, ticker)

    def _add_candles(self, file: File, reply: Any, ticker: str | None) -> None:
        """Store candles under their ticker, or under their file if they have none."""
        candles = reply["candlesticks"] or []
        if isinstance(candles, dict):
            for key, some in candles.items():
                self._add_candles(file, {"candlesticks": some}, key)
        elif ticker:
            self.candles[ticker] += candles
            self.minutes[ticker] = reply.get("period_interval")
        else:
            self.unnamed[file] += candles

    def _add_market(self, file: File, market: Any) -> None:
        """Store a market's record. Only a settled record replaces an earlier one."""
        if market["ticker"] not in self.markets or market.get("status") in SETTLED:
            self.markets[market["ticker"]] = file.name, market

    def _add_envelope(self, file: File, reply: Any, ticker: str | None) -> None:
        """Store the event, series and milestones of a reply, and then the records inside it."""
        event, markets = reply.get("event") or reply, reply.get("markets") or []
        if event_id := event.get("event_ticker"):
            markets = markets or event.get("markets") or []
            self.events[event_id] |= event
            self.members[event_id].update(market["ticker"] for market in markets)
        if series := reply.get("series"):
            listed = series if isinstance(series, list) else [series]
            self.series |= {one["ticker"]: one for one in listed}
        for milestone in reply.get("milestones") or []:
            for key in ("primary_event_tickers", "related_event_tickers"):
                for event_id in milestone.get(key) or []:
                    self.milestones[event_id][milestone["id"]] = milestone
        for part in (markets, reply.get("events"), reply.get("trades"), reply.get("market")):
            self.add(file, part or [], ticker)

    def name_candles(self, found: VenueMarkets) -> None:
        """Give candles with no ticker to the market in their file's name, or to the only one.

        A file that is named after another ticker may hold the other team's prices.
        """
        tickers = {ticker.lower(): ticker for ticker in self.markets}
        for file, candles in self.unnamed.items():
            owners = [tickers[n] for n in map(str.lower, names_in(file)) if n in tickers]
            is_lone = len(self.markets) == len(self.unnamed) == 1 and not self.candles
            if is_lone and not any(map(TICKER.fullmatch, names_in(file))):
                owners += self.markets
            if owners:
                self.candles[owners[0]] += candles
            else:
                found.remarks["unowned"] += 1
                found.excluded["no_market"] += len(candles)


def _ticker(reply: Any) -> str | None:
    ticker: str | None = reply.get("ticker") or reply.get("market_ticker")
    return ticker
