"""Polymarket: events from Gamma; prices from the Data service, or else from the older CLOB."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from brierkit.markets.client import Client, RequestFailed, flat, listed, segment
from brierkit.markets.selection import Selection, address
from brierkit.readers.layouts._markets import records
from brierkit.readers.layouts._markets.polymarket import is_unused, scheduled_end, tokens
from brierkit.readers.layouts._markets.records import seconds

GAMMA = "https://gamma-api.polymarket.com"
DATA = "https://data-api.polymarket.com"
CLOB = "https://clob.polymarket.com"
RATE, MOST_RATE = 19, 20  # price history has the lowest limit: 200 in 10 seconds
FILTERS = ("category", "since", "until", "min_volume")
VERSIONS = ["v1", "v2"]
SHORT_LIFE = 2 * 86_400
COARSE_BUCKET = 43_200  # seconds


def name(text: str) -> str:
    """Convert an id, slug or page address to the name that `event` takes."""
    *before, last = address(text, "polymarket.com")
    if "market" in before[-1:] or "event" in before[-2:-1]:
        return f"market/{last}"
    return last


def listing(client: Client, selection: Selection) -> Iterator[tuple[str, Any]]:
    """Yield the name and record of each closed event that passes the filters, newest first."""
    for page in client.pages(
        GAMMA,
        "/events/keyset",
        items="events",
        cursor=lambda reply: reply.get("next_cursor"),
        parameter="after_cursor",
        closed=True,
        version=VERSIONS,
        order="id",
        ascending=False,
        limit=100,
        tag_slug=selection.category and records.slug(selection.category),
        end_date_min=selection.start and f"{selection.start:%Y-%m-%dT%H:%M:%SZ}",
        end_date_max=selection.end and f"{selection.end:%Y-%m-%dT%H:%M:%SZ}",
        volume_min=selection.min_volume,
    ):
        for found in page:
            due = seconds(found.get("endDate"))
            if selection.admits(due, found.get("volume"), due):
                yield str(found.get("slug") or f"event/{found['id']}"), found


def event(client: Client, selection: Selection, name: str, known: Any) -> dict[str, Any]:
    """Fetch an event or a lone market, with the price history of each market that is due."""
    reply = known or _look_up(client, name)
    markets = listed(reply["markets"]) if "markets" in reply else [reply]
    wanted = {str(market["id"]): market for market in markets if not is_unused(market)}
    not_due = client.not_due({n: scheduled_end(market, reply) for n, market in wanted.items()})
    wanted = {n: market for n, market in wanted.items() if n not in not_due}
    return {
        "replies": [reply],
        **client.fetch_histories(partial(_history, client, selection), wanted),
        "not_due": not_due,
        "resolved": all(map(_is_resolved, wanted.values())),
    }


def has_finer(history: Any, selection: Selection) -> bool:
    """Tell whether this run would fetch finer prices than the saved history has."""
    if selection.coarse:
        return False
    if "coarse" in history:
        return bool(history["coarse"])
    return any(
        point.get("resolution_seconds") == COARSE_BUCKET for point in history.get("data", [])
    )


def _is_resolved(market: Any) -> bool:
    status = market.get("resolutionStatus") or market.get("umaResolutionStatus")
    return bool(market.get("closed")) and status in (None, "", "resolved", "settled")


def _look_up(client: Client, name: str) -> Any:
    """Fetch an event with its markets, or one market with its event and tags.

    `name` is a market's id or condition id, or a slug.
    """
    slug, market = name.removeprefix("market/"), None
    if name.isdecimal():
        market = client.get(GAMMA, f"/markets/{name}", include_tag=True)
        slug = market.get("slug")  # only the look-up by slug names the event
    elif name.startswith("0x") and len(name) == 66:
        for closed in (True, False):
            query: Any = {"condition_ids": name, "closed": closed, "version": VERSIONS}
            found = listed(
                client.get(GAMMA, "/markets/keyset", include_tag=True, **query)["markets"]
            )
            if same := [one for one in found if one.get("conditionId", "").lower() == name.lower()]:
                return same[0]
    elif slug == name and (whole := client.find(GAMMA, f"/events/slug/{segment(slug)}")):
        return whole
    if slug and not (market and market.get("events")):
        market = client.find(GAMMA, f"/markets/slug/{segment(slug)}", include_tag=True) or market
    if not market:
        raise RequestFailed("There is no such event or market.", 404)
    return market


def _history(client: Client, selection: Selection, market: Any) -> dict[str, Any]:
    """Fetch the first side's prices at the finest width that the service still keeps.

    A width that has expired comes back empty, so each is tried in turn, and the CLOB last.
    """
    if not tokens(market):
        return {"data": []}
    token = tokens(market)[0]
    start = seconds(market.get("startDate") or market.get("createdAt"))
    end = seconds(market.get("closedTime"))
    widths: list[dict[str, Any]] = [{"interval": "max"}]
    if not selection.coarse:
        widths.insert(0, {"interval": "max", "bucket_seconds": 10_800})
    is_short = bool(start and end and 0 < end - start <= SHORT_LIFE)
    if start and end and is_short:
        # With no width named, the service picks the finest that it still keeps.
        widths.insert(0, {"start": int(start), "end": int(end) + 1})
    coarse = selection.coarse and not is_short
    for width in widths:
        try:
            points = flat(
                client.pages(
                    DATA,
                    "/v2/prices-history",
                    items="data",
                    cursor=lambda reply: (reply.get("pagination") or {}).get("next_cursor"),
                    token_id=token,
                    limit=10_000,
                    **width,
                )
            )
        except RequestFailed as failure:
            if failure.status not in (400, 404):
                raise
            continue
        # A last point of no width is the payout, which is there even when the prices are gone.
        if len(points) > 1 or (points and points[0].get("resolution_seconds")):
            return {"coarse": coarse, "data": points}
    older = client.find(CLOB, "/prices-history", market=token, interval="max", fidelity=720)
    return {"coarse": coarse, "history": listed(older["history"]) if older else []}
