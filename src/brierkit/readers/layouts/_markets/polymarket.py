"""Read Polymarket's replies into `Market` records.

Gamma is the API that describes events and markets. The CLOB is the order book's API, whose records
are converted to Gamma's form.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from brierkit.arrays import Floats
from brierkit.readers.layouts import File, ReadOptions
from brierkit.readers.layouts._markets.records import (
    Market,
    Prices,
    VenueMarkets,
    category,
    column,
    names_in,
    number,
    seconds,
    width_words,
)

PENDING = ("requested", "proposed", "disputed", "active", "inactive")
MARKET_KEYS = {"id", "slug", "tokens", "question", "outcomePrices", "markets", "events"}


@dataclass(frozen=True)
class History:
    """Prices that were saved apart from their market."""

    points: Floats
    names: list[str]  # ids that may be its owner's
    label: str  # its key or its file's name, which may end in the side that is priced


def read(files: Sequence[File], reading: ReadOptions) -> VenueMarkets:
    """Read the markets, and pair them with price histories that were saved apart."""
    found = VenueMarkets("polymarket")
    loose: dict[str, tuple[File, Any, Any]] = {}
    histories: list[History] = []
    for file, replies, fetched in found.documents(files):
        with found.set_aside_on_error(None, file.name):
            if not fetched and (saved := _histories(file, replies)):
                histories += saved
                continue
            for market, event in _members(replies):
                name = str(market.get("id"))
                if fetched:
                    own = market | (fetched["histories"].get(name) or {})
                    _add_market(found, file, own, event, [], fetched.get("category"))
                else:
                    same = str(market.get("conditionId") or name)
                    copies = [loose[same]] if same in loose else []
                    loose[same] = max([(file, market, event), *copies], key=_completeness)
    paired = _pair_histories(found, histories, [market for _, market, _ in loose.values()])
    for place, (file, market, event) in enumerate(loose.values()):
        _add_market(found, file, market, event, paired[place])
    return found


def _completeness(copy: tuple[File, Any, Any]) -> tuple[bool, ...]:
    """Return a sort key that prefers a closed copy, then Gamma's, then one with its event."""
    _, market, event = copy
    return bool(market.get("closed")), "tokens" not in market, "markets" in event


def tokens(market: Any) -> list[str]:
    """Return the token id of each side of a market."""
    positions = _json_list(market.get("positionIds")) if market.get("version") == "v2" else []
    return [str(token) for token in positions or _json_list(market.get("clobTokenIds"))]


def is_unused(market: Any) -> bool:
    """Tell whether a market is an empty slot that a growing group keeps for a later option."""
    return market.get("active") is False and not _volume(market)


def _volume(market: Any) -> float | None:
    return number(market.get("volumeNum") or market.get("volume"))


def _json_list(value: Any) -> list[Any]:
    """Return a list that may be stored as JSON text, or be missing."""
    return list((json.loads(value) if isinstance(value, str) and value else value) or [])


def _histories(file: File, replies: list[Any]) -> list[History]:
    """Return a file's price histories, if it holds those and no market."""
    if not replies or _is_market_with_history(replies[0]):
        return []
    stem = file.stem.rpartition("/")[2]
    pages = [replies] if _is_history(replies) else replies
    if _is_history(pages[0]):
        return [History(np.hstack([_points(page) for page in pages]), names_in(file), stem)]
    if not MARKET_KEYS.isdisjoint(replies[0]):
        return []
    by_name = [pair for reply in replies for pair in reply.get("history", reply).items()]
    if all(_is_history(history) for _, history in by_name):
        return [History(_points(history), [name], name) for name, history in by_name]
    return []


def _is_history(reply: Any) -> bool:
    """Tell whether this is a list of prices, bare or in either service's envelope."""
    if isinstance(reply, dict) and MARKET_KEYS.isdisjoint(reply):
        reply = reply.get("data", reply.get("history"))
    return isinstance(reply, list) and all("p" in p or "price" in p for p in reply[:1])


def _is_market_with_history(reply: Any) -> bool:
    return "history" in reply and isinstance(reply.get("market"), dict)


def _members(replies: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each market with its event. The event has `markets` only if they all came with it."""
    for reply in replies:
        if _is_market_with_history(reply):
            yield from _members([reply["market"] | {"history": reply["history"]}])
        elif "tokens" in reply:
            yield _as_gamma(reply), {}
        elif "event_slug" in reply:
            yield from _members([_hand_made_event(reply)])
        elif "markets" in reply and ("id" in reply or "slug" in reply):
            yield from ((market, reply) for market in reply["markets"] or [])
        elif "question" in reply or "outcomePrices" in reply or "id" in reply:
            event = (reply.get("events") or [{}])[0]
            yield reply, {key: value for key, value in event.items() if key != "markets"}
        else:
            yield from _members(reply.get("events") or reply.get("markets") or reply["data"])


def _as_gamma(market: Any) -> dict[str, Any]:
    """Convert the CLOB's record of a market to Gamma's field names."""
    sides = market["tokens"]
    return {
        **market,
        "id": market["condition_id"] or market.get("market_slug"),
        "conditionId": market["condition_id"],
        "slug": market.get("market_slug"),
        "outcomes": [side["outcome"] for side in sides],
        "outcomePrices": [side["price"] for side in sides],
        "clobTokenIds": [side["token_id"] for side in sides],
        "endDate": market.get("end_date_iso"),
        "gameStartTime": market.get("game_start_time"),
        "secondsDelay": market.get("seconds_delay"),
        "negRiskMarketID": market.get("neg_risk_market_id"),
        "tags": [{"slug": tag} for tag in market.get("tags") or []],
    }


def _hand_made_event(group: Any) -> dict[str, Any]:
    """Convert an exclusive group that was put together by hand to an event."""
    payouts = {True: [1, 0], False: [0, 1]}
    markets = [
        {
            **market,
            "id": market["slug"],
            "groupItemTitle": market.get("label"),
            "closed": market["resolved_yes"] is not None,
            "outcomePrices": payouts.get(market["resolved_yes"]),
        }
        for market in group["markets"]
    ]
    return {
        "slug": group["event_slug"],
        "title": group.get("event"),
        "negRisk": True,
        "markets": markets,
    }


def _pair_histories(
    found: VenueMarkets, histories: list[History], markets: list[Any]
) -> dict[int, list[Floats]]:
    """Assign each history to a market by the ids in its name, and return them by position.

    A lone history belongs to a lone market. Prices of the second side are flipped.
    """
    owners: dict[str, tuple[int, bool]] = {}  # the market's place, and if it is its second side
    second_sides: dict[int, list[str]] = defaultdict(list)
    for place, market in enumerate(markets if histories else []):
        owners |= {str(market.get(key)): (place, False) for key in ("id", "slug", "conditionId")}
        with suppress(TypeError, ValueError):  # then its history is asked for by another name
            owners |= {token: (place, side == 1) for side, token in enumerate(tokens(market))}
            second_sides[place] = [str(s).lower() for s in _json_list(market.get("outcomes"))[1:]]
    paired: dict[int, list[Floats]] = defaultdict(list)
    for history in histories:
        points, stem = history.points, history.label
        name = next((name for name in history.names if name in owners), "")
        lone = len(markets) == len(histories) == 1 and not re.search(r"\d{20}", stem)
        if not name and not lone:
            found.remarks["unowned"] += 1
            found.excluded["no_market"] += points.shape[1]
            continue
        place, flipped = owners[name] if name else (0, False)
        words = re.split(r"[-_. ]", stem.replace(name, "").lower())
        if flipped or words[-1] in second_sides[place]:
            points[1] = 1 - points[1]
        paired[place].append(points)
    return paired


def _points(history: Any) -> Floats:
    """Return a history as three rows: time, price and bucket width (NaN from the CLOB)."""
    while isinstance(history, dict):
        history = history.get("data") or history.get("history")
    points = history or []
    if points and "price" in points[0]:
        keys = ("timestamp", "price", "resolution_seconds")
        return np.vstack([column(points, key) for key in keys])
    return np.vstack([column(points, "t"), column(points, "p"), np.full(len(points), np.nan)])


def scheduled_end(market: Any, event: Any) -> float | None:
    """Return the end date; or a game's start, since games trade on while they are played.

    Other markets are given a `gameStartTime` too, just before the news that decides them.
    """
    start = market.get("gameStartTime")
    if market.get("sportsMarketType"):
        start = start or market.get("eventStartTime")
    if start and _is_game(market, event):
        return seconds(start) or seconds(market.get("endDate"))
    return seconds(market.get("endDate"))


def _is_game(market: Any, event: Any) -> bool:
    """Tell whether a market is on a game.

    Older games are known only by their teams, or by the delay on orders during play.
    """
    if market.get("sportsMarketType") or market.get("gameId") or event.get("gameId"):
        return True
    sides = {str(side).lower() for side in _json_list(market.get("outcomes"))}
    has_teams = bool(sides - {"yes", "no", "up", "down", ""})
    tagged = "games" in map(str.lower, _tags(market, event))
    return has_teams or tagged or bool(number(market.get("secondsDelay")))


def _tags(market: Any, event: Any) -> list[str]:
    """Return the slugs of the event's tags, or else the market's."""
    return [tag.get("slug") or "" for tag in event.get("tags") or market.get("tags") or []]


def _add_market(
    found: VenueMarkets,
    file: File,
    market: Any,
    event: Any,
    histories: list[Floats],
    asked: str | None = None,
) -> None:
    """Add one market to `found`, with the prices in its own record and in `histories`."""
    event_id = event.get("slug") or (event.get("id") and f"event-{event['id']}")
    with found.set_aside_on_error(market.get("id"), file.name, event_id):
        if is_unused(market):
            found.excluded["unused_option"] += 1
            return
        sides = [str(side) for side in _json_list(market.get("outcomes"))] or ["Yes", "No"]
        payouts = [float(price) for price in _json_list(market.get("outcomePrices"))]
        outcome, void = _result(market, payouts)
        points = np.hstack([_points(market), *histories])
        prices = _prices(found, points, payouts[0] if void and payouts else np.nan, _volume(market))
        if sides[0].lower() == "no":
            outcome = {"yes": "no", "no": "yes", None: None}[outcome]
            prices, sides = Prices.of(prices.time, 1 - prices.p, prices.liquidity), sides[::-1]
        if outcome and max(payouts) < 1:
            found.remarks["inferred_outcome"] += 1
        ends = seconds(market.get("closedTime")) or seconds(market.get("umaEndDate"))
        ends = ends if market.get("closed") else None
        starts = [seconds(market.get(key)) for key in ("startDate", "createdAt")]
        tags = _tags(market, event)
        siblings = event.get("markets") or []
        aliases = [market.get("slug"), market.get("conditionId")]
        if len(siblings) == 1:
            aliases.append(event_id)
        title = market.get("question")
        found.markets.append(
            Market(
                str(market["id"]),
                file.name,
                title if sides[0].lower() == "yes" else f"{title} [{sides[0]}]",
                outcome,
                void,
                opens=next((start for start in starts if start and start < (ends or np.inf)), None),
                closes=scheduled_end(market, event),
                ends=ends,
                prices=prices,
                event=event_id or market.get("negRiskMarketID") or None,
                category=category(tags or [market.get("category") or ""], asked),
                volume=_volume(market),
                label=market.get("groupItemTitle") or title,
                aliases=aliases,
                group=event_id if event.get("negRisk") and len(siblings) > 1 else None,
                group_title=event.get("title"),
                is_other=bool(market.get("negRiskOther")),
            )
        )


def _result(market: Any, payouts: list[float]) -> tuple[str | None, str | None]:
    """Return the outcome of the first side, or else why the market is void. Both may be None."""
    status = market.get("resolutionStatus") or market.get("umaResolutionStatus")
    if not market.get("closed") or status in PENDING:
        return None, None
    if market.get("marketType") == "scalar" or len(payouts) > 2:
        return None, "scalar"
    if len(payouts) < 2 or not any(payouts):
        return None, "unrecorded"
    if max(payouts) >= 0.99 and min(payouts) <= 0.01:
        return "yes" if payouts[0] > payouts[1] else "no", None
    return None, "50-50" if payouts == [0.5, 0.5] else "scalar"


def _prices(found: VenueMarkets, points: Floats, fraction: float, volume: float | None) -> Prices:
    """Build a market's prices, leaving out the payout and the 0.5 of an empty book.

    A payout is a point with no width whose price is 0, 1 or the `fraction` that a void market paid.
    """
    time, p, width = points
    paid = (width == 0) & ((p == 0) | (p == 1) | (np.abs(p - fraction) < 1e-5))
    width = np.fmax(width, 0)
    found.excluded["payout"] += int(paid.sum())
    prices = Prices.of((time + width)[~paid], p[~paid], np.nan if volume is None else volume)
    # An empty book reads 0.5. Once there has been another price, 0.5 may be real.
    real = prices.p != 0.5
    first = int(real.argmax()) if real.any() else len(prices)
    found.excluded["placeholder"] += first
    if first < len(prices):
        if width.any():
            kind = f"{width_words(width.max())} buckets, each counted from its end"
        elif step := prices.step:
            kind = f"samples at {width_words(step)} steps"
        else:
            kind = "single samples"
        found.sampling[kind] += 1
    return prices.take(slice(first, None))
