"""Polymarket's replies as markets."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from brierkit.errors import InputError
from brierkit.readers.layouts import File, Reading
from brierkit.readers.layouts._markets.records import (
    NO_PRICES,
    Found,
    Market,
    Prices,
    category,
    column,
    number,
    seconds,
    width_words,
)

PENDING = ("requested", "proposed", "disputed", "active", "inactive")


def read(files: Sequence[File], reading: Reading) -> Found:
    found = Found("polymarket")
    loose: list[tuple[File, Any, Any]] = []
    histories: dict[File, Any] = {}
    for file, replies, fetched in found.documents(files):
        with found.guarding(None, file.name):
            if not fetched and replies and _is_history(replies[0]):
                histories[file] = replies[0]
                continue
            for market, event in _members(replies):
                if fetched:
                    history = fetched["histories"].get(str(market.get("id")))
                    _add(found, file, market, event, history, fetched.get("category"))
                else:
                    loose.append((file, market, event))
    # The two services describe the same markets, and Gamma knows more.
    in_gamma = {str(one.get("conditionId")) for _, one, _ in loose if "tokens" not in one} - {""}
    loose = [one for one in loose if str(one[1].get("condition_id", "")) not in in_gamma]
    paired = _paired(histories, [market for _, market, _ in loose])
    for place, (file, market, event) in enumerate(loose):
        _add(found, file, market, event, paired.get(place))
    return found


def tokens(market: Any) -> list[str]:
    positions = _listed(market.get("positionIds")) if market.get("version") == "v2" else []
    return [str(token) for token in positions or _listed(market.get("clobTokenIds"))]


def is_unused(market: Any) -> bool:
    """A slot that a growing group keeps for options to come."""
    return market.get("active") is False and not _volume(market)


def _volume(market: Any) -> float | None:
    return number(market.get("volumeNum") or market.get("volume"))


def _listed(value: Any) -> list[Any]:
    return list((json.loads(value) if isinstance(value, str) and value else value) or [])


def _is_history(reply: Any) -> bool:
    return "history" in reply or any("resolution_seconds" in p for p in reply.get("data", [])[:1])


def _members(replies: Any) -> Iterator[tuple[Any, Any]]:
    """Each market with its event. The event lists `markets` only if they all came with it."""
    for reply in replies:
        if "tokens" in reply:
            yield _as_gamma(reply), {}
        elif "markets" in reply and ("id" in reply or "slug" in reply):
            yield from ((market, reply) for market in reply["markets"] or [])
        elif "question" in reply or "outcomePrices" in reply or "id" in reply:
            event = (reply.get("events") or [{}])[0]
            yield reply, {key: value for key, value in event.items() if key != "markets"}
        else:
            yield from _members(reply.get("events") or reply.get("markets") or reply["data"])


def _as_gamma(market: Any) -> dict[str, Any]:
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
        "negRiskMarketID": market.get("neg_risk_market_id"),
        "tags": [{"slug": tag} for tag in market.get("tags") or []],
    }


def _paired(histories: dict[File, Any], markets: list[Any]) -> dict[int, Any]:
    """A history does not say whose it is, so its file's name must, unless there is one market."""
    owners: dict[str, tuple[int, bool]] = {}
    for place, market in enumerate(markets if histories else []):
        owners |= {str(market.get(key)): (place, False) for key in ("id", "slug", "conditionId")}
        with suppress(TypeError, ValueError):  # then its history is asked for by another name
            owners |= {token: (place, side == 1) for side, token in enumerate(tokens(market))}
    paired: dict[int, Any] = {}
    for file, history in histories.items():
        stem = file.stem.rpartition("/")[2]
        names = [stem, *re.split(r"[_. ]", stem), *re.findall(r"0x\w{64}|\d{5,}", stem)]
        owner = next((owners[name] for name in names if name in owners), None)
        if owner is None and (len(markets) != 1 or len(histories) != 1):
            raise InputError(
                f"{file.name} is a Polymarket price history, which does not say whose it is. Give "
                "it with its market's reply, and put the token id, market id or slug in its name."
            )
        place, flipped = owner or (0, False)
        if place not in paired or not flipped:
            paired[place] = {**history, "flipped": flipped}
    return paired


def _add(
    found: Found, file: File, market: Any, event: Any, history: Any, asked: str | None = None
) -> None:
    event_id = event.get("slug") or (event.get("id") and f"event-{event['id']}")
    with found.guarding(market.get("id"), file.name, event_id):
        if is_unused(market):
            found.excluded["unused_option"] += 1
            return
        sides = [str(side) for side in _listed(market.get("outcomes"))] or ["Yes", "No"]
        payouts = [float(price) for price in _listed(market.get("outcomePrices"))]
        outcome, void = _result(market, payouts)
        prices = _prices(found, history, payouts if outcome or void else [], _volume(market))
        if sides[0].lower() == "no":
            outcome = {"yes": "no", "no": "yes", None: None}[outcome]
            prices, sides = Prices.of(prices.time, 1 - prices.p, prices.liquidity), sides[::-1]
        found.remarks["inferred_outcome"] += bool(outcome) and max(payouts) < 1
        ends = seconds(market.get("closedTime")) or seconds(market.get("umaEndDate"))
        ends = ends if market.get("closed") else None
        starts = [seconds(market.get(key)) for key in ("startDate", "createdAt")]
        # Games trade on while they are played, so forecasting stops when they start.
        game = market.get("gameStartTime") or (
            market.get("sportsMarketType") and market.get("eventStartTime")
        )
        tags = [tag.get("slug") or "" for tag in event.get("tags") or market.get("tags") or []]
        siblings = event.get("markets") or []
        title = market.get("question")
        found.markets.append(
            Market(
                str(market["id"]),
                file.name,
                title if sides[0].lower() == "yes" else f"{title} [{sides[0]}]",
                outcome,
                void,
                opens=next((start for start in starts if start and start < (ends or np.inf)), None),
                closes=seconds(game) or seconds(market.get("endDate")),
                ends=ends,
                prices=prices,
                event=event_id or market.get("negRiskMarketID") or None,
                category=category(tags or [market.get("category") or ""], asked),
                volume=_volume(market),
                label=market.get("groupItemTitle") or title,
                aliases=[market.get("slug"), market.get("conditionId")]
                + [event_id] * (len(siblings) == 1),
                group=event_id if event.get("negRisk") and len(siblings) > 1 else None,
                group_title=event.get("title"),
                is_other=bool(market.get("negRiskOther")),
            )
        )


def _result(market: Any, payouts: list[float]) -> tuple[str | None, str | None]:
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


def _prices(found: Found, history: Any, payouts: list[float], volume: float | None) -> Prices:
    if not history or not (points := history.get("data") or history.get("history")):
        return NO_PRICES
    bucketed = "data" in history
    time = column(points, "timestamp" if bucketed else "t")
    p = column(points, "price" if bucketed else "p")
    p = 1 - p if history.get("flipped") else p
    width = column(points, "resolution_seconds") if bucketed else np.zeros(len(p))
    prices = Prices.of(time + width, p, np.nan if volume is None else volume)
    paid = (width == 0) & (np.abs(p - payouts[0]) < 1e-5) if bucketed and payouts else None
    if paid is not None and paid.any():
        prices = Prices.of((time + width)[~paid], p[~paid], prices.liquidity[~paid])
        found.excluded["payout"] += int(paid.sum())
    # An empty book reads 0.5. Once there has been another price, 0.5 may be real.
    real = prices.p != 0.5
    first = int(real.argmax()) if real.any() else len(prices)
    found.excluded["placeholder"] += first
    if first < len(prices):
        if width.any():
            kind = f"{width_words(width.max())} buckets, each counted from its end"
        elif len(time) > 1:
            kind = f"samples at {width_words(np.median(np.abs(np.diff(time))))} steps"
        else:
            kind = "single samples"
        found.sampling[kind] += 1
    return prices.take(slice(first, None))
