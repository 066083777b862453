"""Read Kalshi's replies into `Market` records."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from brierkit.arrays import Floats
from brierkit.data.forecasts import NOT_ON_SALE
from brierkit.readers.layouts import File, ReadOptions
from brierkit.readers.layouts._markets.kalshi_replies import SETTLED, Replies
from brierkit.readers.layouts._markets.records import (
    NO_PRICES,
    Market,
    Prices,
    VenueMarkets,
    category,
    column,
    number,
    seconds,
    width_words,
)

WIDEST_SPREAD = 0.10  # for a midpoint, unless --max-spread says otherwise
LONGEST_GAME = 86_400  # seconds from its start to the expected expiry


def read(files: Sequence[File], reading: ReadOptions) -> VenueMarkets:
    """Read the markets of each fetched file by itself, and those of all other files together."""
    found, loose = VenueMarkets("kalshi"), Replies()
    for file, replies, fetched in found.documents(files):
        own = Replies() if fetched else loose
        with found.set_aside_on_error(None, file.name):
            own.add(file, replies)
            for ticker, history in (fetched or {}).get("histories", {}).items():
                own.add(file, history, ticker)
        if fetched:
            _add_all(found, own, reading)
    with found.set_aside_on_error(None, files[0].name):
        loose.name_candles(found)
    _add_all(found, loose, reading)
    return found


def _add_all(found: VenueMarkets, replies: Replies, reading: ReadOptions) -> None:
    """Add every market in the replies, and count the prices that have no market."""
    for ticker, (file, market) in replies.markets.items():
        with found.set_aside_on_error(ticker, file, market.get("event_ticker")):
            found.markets.append(_market(found, replies, file, market, reading))
    for records in (replies.candles, replies.trades):
        strays = [len(some) for ticker, some in records.items() if ticker not in replies.markets]
        found.excluded["no_market"] += sum(strays)


def scheduled_end(market: Any) -> float | None:
    """Return the expected expiry, or `close_time` for a market that cannot close early.

    An early close overwrites `close_time`.
    """
    fixed = market.get("can_close_early") is False
    return seconds(market.get("close_time" if fixed else "expected_expiration_time"))


def is_sport(record: Any) -> bool:
    """Tell whether an event, a series or a milestone is in a category that has games."""
    return str(record.get("category")).lower() in ("sports", "esports")


def _game_start(market: Any, milestones: Iterable[Any]) -> float | None:
    """Return the start of the one game that decides a market. A season's title has many."""
    games = [milestone for milestone in milestones if is_sport(milestone)]
    if len(games) != 1:
        return None
    start, end = seconds(games[0].get("start_date")), scheduled_end(market)
    if not start or not end or not (seconds(market.get("open_time")) or 0) < start < end:
        return None
    is_primary = market.get("event_ticker") in (games[0].get("primary_event_tickers") or [])
    return start if is_primary or end - start <= LONGEST_GAME else None


def _market(
    found: VenueMarkets, replies: Replies, file: str, market: Any, reading: ReadOptions
) -> Market:
    """Build one market's record from its reply, its event's and its series'."""
    ticker, event_id = market["ticker"], market.get("event_ticker")
    event = replies.events[event_id]
    result, outcome, void = market.get("result"), None, None
    if settled := market.get("status") in SETTLED:
        if "scalar" in (result, market.get("market_type")):
            void = "scalar"
        elif result in ("yes", "no"):
            outcome = result
        else:
            void = "cancelled" if result in ("void", "voided") else "unrecorded"
    exclusive = event.get("mutually_exclusive", event.get("collateral_return_type") == "MECNET")
    siblings = replies.members[event_id]
    title, label = market.get("title") or event.get("title"), market.get("yes_sub_title")
    series = replies.series.get(event.get("series_ticker"), {})
    return Market(
        ticker,
        file,
        f"{title} [{label}]" if title and label else title or label,
        outcome,
        void,
        opens=seconds(market.get("open_time")),
        closes=_game_start(market, replies.milestones[event_id].values()) or scheduled_end(market),
        ends=seconds(market.get("close_time") or market.get("settlement_ts")) if settled else None,
        prices=_prices(found, replies, ticker, reading),
        event=event_id,
        category=category([series.get("category") or event.get("category") or ""]),
        volume=number(market.get("volume_fp") or market.get("volume")),
        label=label or ticker,
        aliases=[event_id] if len(siblings) == 1 else [],
        group=event_id if exclusive and siblings else None,
        group_title=event.get("title"),
    )


def _prices(found: VenueMarkets, replies: Replies, ticker: str, reading: ReadOptions) -> Prices:
    """Build a market's prices from its candles, or else from its trades."""
    trades = list(replies.trades.get(ticker, {}).values())
    if candles := replies.candles.get(ticker):
        found.excluded["has_candles"] += len(trades)
        prices = _from_candles(candles, reading.max_spread)
        steps = np.diff(np.unique(prices.time))
        width = (replies.minutes.get(ticker) or 0) * 60 or (steps.min() if len(steps) else 0)
        kind = f"{width_words(width)} candles" if width else "candles"
        found.sampling[f"{kind}, each counted from its end"] += 1
        return prices
    # Replies list the newest first, which decides between trades of one moment.
    on_book = [trade for trade in reversed(trades) if not trade.get("is_block_trade")]
    found.excluded["block_trade"] += len(trades) - len(on_book)
    if not on_book:
        return NO_PRICES
    found.sampling["trades"] += 1
    time = np.array([seconds(trade["created_time"]) for trade in on_book], np.float64)
    prices = Prices.of(time, _dollars(on_book, "yes_price"), _sizes(on_book, "count"))
    return Prices.of(prices.time, prices.p, prices.liquidity.cumsum())


def _from_candles(candles: list[Any], max_spread: float | None) -> Prices:
    """Price each candle at its closing midpoint if the spread is tight enough.

    With no --max-spread, a wider book takes the price of the last trade.
    """
    bid, ask = (_dollars(_field(candles, side, {}), "close") for side in ("yes_bid", "yes_ask"))
    spread = ask - bid
    limit = WIDEST_SPREAD if max_spread is None else max_spread
    tight = (spread >= 0) & (spread <= limit + 1e-9) & (spread < 1) & (ask > 0)
    p = np.where(tight, (bid + ask) / 2, np.nan)
    if max_spread is None and not tight.all():
        trades = [candles[place].get("price") or {} for place in np.flatnonzero(~tight)]
        last = _dollars(trades, "close")
        last = np.where(np.isnan(last), _dollars(trades, "previous"), last)
        p[~tight] = np.where(last > 0, last, np.nan)
    held = _sizes(candles, "open_interest")
    contracts = np.column_stack([1 - bid, ask])
    on_sale = (contracts > 0) & (contracts < 1) & ~(spread < 0)[:, None]
    contracts = np.where(on_sale, contracts, NOT_ON_SALE)
    return Prices.of(column(candles, "end_period_ts"), p, held, contracts)


def _field(records: list[Any], key: str, default: Any, suffix: str = "") -> list[Any]:
    """Return each record's value under the key with its newer suffix, or else the plain key."""
    values = list(map(dict.get, records, repeat(key + suffix)))
    if all(values):
        return values
    values = [value or record.get(key) for value, record in zip(values, records, strict=True)]
    return [default if value is None else value for value in values]


def _sizes(records: list[Any], key: str) -> Floats:
    """Return each record's number of contracts under this key."""
    return np.fromiter(map(float, _field(records, key, 0, "_fp")), np.float64, len(records))


def _dollars(records: list[Any], key: str) -> Floats:
    """Return each record's price under this key, in dollars."""
    return np.fromiter(map(_price, _field(records, key, "", "_dollars")), np.float64, len(records))


@lru_cache(2**15, typed=True)
def _price(value: str | float) -> float:
    """Convert a price to dollars. The API gives cents as a whole number, and dollars as text."""
    if value == "":
        return np.nan
    return value / 100 if isinstance(value, int) else float(value)
