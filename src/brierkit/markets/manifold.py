"""Manifold: a market's history is its bets. Both lists page by time, with strict bounds."""

from collections.abc import Iterator
from typing import Any

from brierkit.errors import UsageError, quote
from brierkit.markets.client import Client, RequestFailed, flat, listed, segment
from brierkit.markets.selection import Selection, address
from brierkit.readers.layouts._markets.manifold import is_scorable
from brierkit.readers.layouts._markets.records import slug

API = "https://api.manifold.markets/v0"
RATE, MOST_RATE = 8, 500 / 60
FILTERS = ("category", "since", "until", "min_volume", "min_traders")
PAGE = 1000


def name(text: str) -> str:
    """Convert an id, slug or page address to the name that `event` takes."""
    return address(text, "manifold.markets")[-1]


def listing(client: Client, selection: Selection) -> Iterator[tuple[str, Any]]:
    """Yield the id of each resolved market that passes the filters, newest first."""
    topic = selection.category and slug(selection.category)
    # The search answers an unknown topic with a server error, which would be tried again.
    if topic and not client.find(API, f"/group/{segment(topic)}"):
        raise UsageError(
            f"Manifold has no topic {quote(topic)}. Give --category the end of a topic's address, "
            "as in manifold.markets/topic/politics-default."
        )
    for page in _pages_by_time(
        client,
        "/search-markets",
        "beforeTime",
        +1,
        beforeTime=selection.end and int(selection.end.timestamp() * 1000) + 1,
        filter="resolved",
        sort="newest",
        topicSlug=topic,
    ):
        for market in page:
            resolved = market.get("resolutionTime")
            ended = resolved / 1000 if isinstance(resolved, int | float) else None
            busy = (market.get("uniqueBettorCount") or 0) >= (selection.min_traders or 0)
            if busy and is_scorable(market) and selection.admits(ended, market.get("volume")):
                yield str(market["id"]), True


def event(client: Client, selection: Selection, name: str, known: Any) -> dict[str, Any]:
    """Fetch a market, by its id or its slug, with all its bets."""
    if known:  # a listing gives ids
        routes = ["market"]
    elif "-" in name:
        routes = ["slug", "market"]
    else:
        routes = ["market", "slug"]
    replies = (client.find(API, f"/{route}/{segment(name)}") for route in routes)
    if not (market := next(filter(None, replies), None)):
        raise RequestFailed("There is no such market.", 404)
    # Without the redemptions of no shares, a trade on one answer would not move the others.
    query: Any = {"contractId": market["id"], "order": "asc", "includeZeroShareRedemptions": True}
    bets = (
        flat(_pages_by_time(client, "/bets", "afterTime", -1, **query))
        if is_scorable(market)
        else []
    )
    return {
        "replies": [market],
        "histories": {market["id"]: {"bets": bets}},
        "resolved": market.get("isResolved"),
    }


def has_finer(history: Any, selection: Selection) -> bool:
    """Return False, because a saved history already has every bet."""
    return False


def _pages_by_time(
    client: Client, path: str, bound: str, back: int, /, **query: Any
) -> Iterator[list[Any]]:
    """Yield the new rows of each page, moving the time parameter `bound` along.

    Each page overlaps the last by a millisecond (`back`), or rows that share the last row's time
    would be lost.
    """
    seen: set[str] = set()
    while True:
        page = listed(client.get(API, path, limit=PAGE, **query))
        yield (fresh := [row for row in page if row["id"] not in seen])
        if len(page) < PAGE:
            return
        if not fresh:
            raise RequestFailed(f"{path} repeats a full page, so its list would never end.")
        seen.update(row["id"] for row in fresh)
        query[bound] = page[-1]["createdTime"] + back
