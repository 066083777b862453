"""Kalshi: settled markets move to a historical tier after some weeks, so both are asked."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from brierkit.errors import UsageError, quote
from brierkit.markets.client import Client, RequestFailed, flat, listed, segment
from brierkit.markets.selection import Selection, address
from brierkit.readers.layouts._markets.kalshi import is_sport, scheduled_end
from brierkit.readers.layouts._markets.kalshi_replies import SETTLED
from brierkit.readers.layouts._markets.records import category, seconds

API = "https://external-api.kalshi.com/trade-api/v2"
RATE, MOST_RATE = 5, 20  # the limit without a key is not published; the lowest with one is 20
FILTERS = ("category", "series", "since", "until", "min_volume")
CANDLES = 4_999  # periods in one request; the service refuses a window of over 5,000
MINUTE, HOUR, DAY = 1, 60, 1_440  # the widths of candles
SHORT_LIFE = 6 * 3_600  # seconds; up to this, candles are by the minute
DAILY_LIFE = 2 * 86_400  # a shorter market may hold no day's end before its last hours
LONGEST_LIFE = 30 * 365 * 86_400
LISTED = (
    "ticker",
    "event_ticker",
    "settlement_ts",
    "close_time",
    "expected_expiration_time",
    "can_close_early",
    "volume_fp",
    "volume",
)


def name(text: str) -> str:
    """Convert a ticker or page address to the ticker that `event` takes."""
    parts = address(text, "kalshi.com")
    if parts[0] == "markets" and len(parts) in (2, 3):
        raise UsageError(f"That is the page of a whole series. Use --series {parts[1].upper()}.")
    return parts[-1].upper()


def listing(client: Client, selection: Selection) -> Iterator[tuple[str, Any]]:
    """Yield the ticker of each event with a settled market that passes the filters."""
    if selection.category:
        _check_category(client, selection.category)
    seen: set[str] = set()
    for page in _settled_markets(client, selection):
        tickers = [
            market["event_ticker"]
            for market in page
            if not market["ticker"].startswith("KXMVE")
            and selection.admits(
                seconds(market["settlement_ts"] or market["close_time"]),
                market["volume_fp"] or market["volume"],
                scheduled_end(market),
            )
        ]
        fresh = [ticker for ticker in dict.fromkeys(tickers) if ticker not in seen]
        seen.update(fresh)
        chosen = _in_category(client, fresh, selection.category) if selection.category else fresh
        yield from ((ticker, None) for ticker in chosen)


def _check_category(client: Client, wanted: str) -> None:
    """Raise on an unknown category, which would otherwise be sought through every market."""

    def categories(reply: Any) -> list[str]:
        """Reduce the list of all series to their categories."""
        return sorted({one["category"] for one in listed(reply["series"]) if one.get("category")})

    known = client.find(API, "/series", trim=categories)
    if known and category([wanted]) not in {category([name]) for name in known}:
        raise UsageError(
            f"Kalshi has no category {quote(wanted)}. Choose from {', '.join(map(quote, known))}."
        )


def _settled_markets(client: Client, selection: Selection) -> Iterator[list[Any]]:
    """Yield pages of settled markets, from each tier that the dates reach into."""

    def trim(reply: Any) -> Any:
        """Keep only the fields that the listing needs."""
        markets = [{key: one.get(key) for key in LISTED} for one in listed(reply["markets"])]
        return {"markets": markets, "cursor": reply.get("cursor")}

    cutoff = seconds(client.get(API, "/historical/cutoff")["market_settled_ts"]) or 0
    start, end = (moment and int(moment.timestamp()) for moment in (selection.start, selection.end))
    # The historical tier takes one filter at most.
    which: dict[str, Any] = {"mve_filter": "exclude"}
    if selection.series:
        which = {"series_ticker": selection.series.upper()}
    if not end or end >= cutoff:
        times = {"min_settled_ts": start, "max_settled_ts": end and end + 1}
        yield from _markets(client, "", trim=trim, status="settled", **which, **times)
    if not start or start < cutoff:
        yield from _markets(client, "/historical", trim=trim, **which)


def _markets(client: Client, tier: str, **query: Any) -> Iterator[list[Any]]:
    """Yield pages of markets from one tier: "" for the live one, or "/historical"."""
    return client.pages(
        API, f"{tier}/markets", "markets", lambda reply: reply.get("cursor"), limit=1000, **query
    )


def _in_category(client: Client, tickers: list[str], wanted: str) -> Iterator[str]:
    """Yield the events that are in a category, looking them up 50 at a time."""
    for first in range(0, len(tickers), 50):
        some = tickers[first : first + 50]
        reply = client.get(API, "/events", tickers=",".join(some), limit=200)
        events = {found["event_ticker"]: found for found in listed(reply["events"])}
        for ticker in some:
            found = events.get(ticker) or _event(client, ticker) or {}
            given = found.get("category") or _series(client, found).get("category") or ""
            if category([given]) == category([wanted]):
                yield ticker


def _event(client: Client, ticker: str) -> Any:
    """Fetch an event with its markets in the live tier, or None if there is no such event."""
    reply = client.find(API, f"/events/{segment(ticker)}", with_nested_markets=True)
    return reply and {
        **reply["event"],
        "markets": reply.get("markets") or reply["event"].get("markets"),
    }


def _series(client: Client, event: Any) -> Any:
    """Fetch an event's series, or an empty record if it has none."""
    ticker = event.get("series_ticker")
    reply = ticker and client.find(API, f"/series/{segment(ticker)}")
    return reply["series"] if reply else {}


def event(client: Client, selection: Selection, name: str, known: Any) -> dict[str, Any]:
    """Fetch an event's markets from both tiers, or one market alone, with their candles."""
    if found := _event(client, name):
        archived = flat(_markets(client, "/historical", event_ticker=name))
        archived = [market for market in archived if market["event_ticker"] == name]
        tiers = {"/historical": archived, "": listed(found.pop("markets"))}
    else:
        tiers = _lone_market(client, name)
        found = _event(client, next(iter(tiers.values()))[0]["event_ticker"]) or {}
        found.pop("markets", None)
    placed = {one["ticker"]: (tier, one) for tier, some in tiers.items() for one in some}
    markets = [market for _, market in placed.values()]
    if not markets:
        raise RequestFailed("The event has no markets.", 404)
    whole = found.get("event_ticker") == name
    replies = [{"event": found, "markets": markets}] if whole else [{"markets": markets}]
    if found and not whole:
        replies.append({"event": found})
    described = found
    if not found.get("category"):  # the event's own is deprecated
        described = _series(client, found)
        replies.append({"series": described})
    if is_sport(described):  # only a milestone says when a game starts
        query: Any = {"related_event_ticker": found["event_ticker"], "limit": 500}
        reply = client.find(API, "/milestones", **query) or {}
        replies.append({"milestones": listed(reply.get("milestones"))})
    not_due = client.not_due({market["ticker"]: scheduled_end(market) for market in markets})
    wanted = {ticker: one for ticker, one in placed.items() if ticker not in not_due}
    return {
        "replies": replies,
        **client.fetch_histories(
            partial(_history, client, selection, found.get("series_ticker")), wanted
        ),
        "not_due": not_due,
        "resolved": all(market.get("status") in SETTLED for _, market in wanted.values()),
    }


def has_finer(history: Any, selection: Selection) -> bool:
    """Tell whether this run would fetch finer candles than the saved history has."""
    is_daily = history.get("period_interval") == DAY
    return is_daily and not (selection.coarse and history.get("candlesticks"))


def _lone_market(client: Client, ticker: str) -> dict[str, list[Any]]:
    """Fetch one market from whichever tier has it, and return it under that tier."""
    for tier in ("", "/historical"):
        if reply := client.find(API, f"{tier}/markets/{segment(ticker)}"):
            return {tier: [reply["market"]]}
    raise RequestFailed("There is no such event or market. For a whole series, use --series.", 404)


def _history(
    client: Client, selection: Selection, series: str | None, placed: tuple[str, Any]
) -> dict[str, Any]:
    """Fetch a market's candles, at a width that suits its length and --coarse."""
    tier, market = placed
    start = int(seconds(market.get("open_time") or market.get("created_time")) or 0)
    end = int(seconds(market["close_time"]) or 0)
    if market.get("status") not in SETTLED:
        end = min(end, int(client.connection.began))
    elif not 0 <= end - start <= LONGEST_LIFE:
        raise RequestFailed("Its opening and closing times make no window.")
    own = f"/markets/{segment(market['ticker'])}/candlesticks"
    paths = [f"/historical{own}"]
    if series:
        paths.insert(1 if tier else 0, f"/series/{segment(series)}{own}")
    if selection.coarse and end - start > DAILY_LIFE:
        daily = _candles(client, paths, start, end, DAY)
        if daily["candlesticks"]:
            return daily
    return _candles(client, paths, start, end, MINUTE if end - start <= SHORT_LIFE else HOUR)


def _candles(
    client: Client, paths: list[str], start: int, end: int, minutes: int
) -> dict[str, Any]:
    """Return the candles that end within a window, from the first path that has the market."""
    candles = []
    for first in range(start, end + 1, span := CANDLES * minutes * 60):
        window: Any = {"start_ts": first, "end_ts": min(first + span - 1, end)}
        for path in paths:
            if reply := client.find(API, path, period_interval=minutes, **window):
                candles += listed(reply["candlesticks"])
                break
        else:
            raise RequestFailed("Neither tier has its candles.", 404)
    return {"period_interval": minutes, "candlesticks": candles}
