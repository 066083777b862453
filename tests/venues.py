"""Made-up markets in the form of each venue's replies, and a loopback server that serves them."""

import json
import re
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

HOUR, DAY = 3_600, 86_400
START = 1_735_689_600  # 2025-01-01
CUTOFF = START + 100 * DAY  # Kalshi's markets that settled earlier are in the historical tier


def iso(day):
    return f"{datetime.fromtimestamp(START + day * DAY, UTC):%Y-%m-%dT%H:%M:%SZ}"


def ms(day):
    return round((START + day * DAY) * 1000)


def gamma_market(number, payouts=("1", "0"), ends=10, **more):
    return {
        "id": str(number),
        "question": f"Will thing {number} happen?",
        "conditionId": f"0x{number:064x}",
        "slug": f"thing-{number}",
        "outcomes": '["Yes", "No"]',
        "outcomePrices": json.dumps(payouts),
        "clobTokenIds": json.dumps([f"{number}00001", f"{number}00002"]),
        "startDate": iso(0),
        "endDate": iso(10),
        "closedTime": iso(ends).replace("T", " ").replace("Z", "+00"),
        "closed": True,
        "active": True,
        "umaResolutionStatus": "resolved",
        "volumeNum": 500,
    } | more


def gamma_event(number, markets, tags=("all", "politics"), **more):
    return {
        "id": str(number),
        "slug": f"event-of-{number}",
        "title": f"Event {number}",
        "endDate": markets[0]["endDate"],
        "closed": True,
        "volume": 500,
        "markets": markets,
        "tags": [{"slug": tag} for tag in tags],
    } | more


def buckets(prices, width=3 * HOUR):
    """From {day on which the bucket starts: price}."""
    return [
        {"timestamp": round(START + day * DAY), "price": price, "resolution_seconds": width}
        for day, price in prices.items()
    ]


def kalshi_market(ticker, result="yes", opens=0, ends=10, **more):
    return {
        "ticker": ticker,
        "event_ticker": ticker.rpartition("-")[0],
        "market_type": "binary",
        "title": "Which will it be?",
        "yes_sub_title": ticker.rpartition("-")[2],
        "status": "finalized",
        "result": result,
        "can_close_early": True,
        "open_time": iso(opens),
        "close_time": iso(ends),
        "expected_expiration_time": iso(opens + 10),
        "settlement_ts": iso(ends + 1),
        "volume_fp": "120.00",
        "last_price_dollars": "0.9900",
    } | more


def candle(day, bid, ask, trade=None, held=50):
    return {
        "end_period_ts": round(START + day * DAY),
        "yes_bid": {"close_dollars": f"{bid:.4f}"},
        "yes_ask": {"close_dollars": f"{ask:.4f}"},
        "price": {} if trade is None else {"previous_dollars": f"{trade:.4f}"},
        "open_interest_fp": f"{held:.2f}",
    }


def manifold_market(name, resolution="YES", opens=0, ends=11, **more):
    return {
        "id": name,
        "question": f"Will {name} happen?",
        "slug": f"will-{name.lower()}-happen",
        "outcomeType": "BINARY",
        "mechanism": "cpmm-1",
        "createdTime": ms(opens),
        "closeTime": ms(min(10, ends)),
        "isResolved": True,
        "resolution": resolution,
        "resolutionTime": ms(ends),
        "resolutionProbability": 0.97,
        "uniqueBettorCount": 20,
        "volume": 900,
        "groupSlugs": ["fun", "science-default"],
    } | more


def bets(market, prices, opening=0.5, **more):
    """From {day: probability after}."""
    before = [opening, *prices.values()]
    return [
        {
            "id": f"{market}{more.get('answerId', '')}-{place}",
            "contractId": market,
            "createdTime": ms(day),
            "probBefore": before[place],
            "probAfter": after,
            "amount": 10,
        }
        | more
        for place, (day, after) in enumerate(prices.items())
    ]


class Venues:
    """All three APIs on one port. `faults` maps a pattern of the request to its next replies:
    (status, body, headers), "cut", "hang", or None for the usual one."""

    def __init__(self, latency=0.0, page=2):
        self.latency, self.page = latency, page
        self.events, self.buckets, self.samples = [], {}, {}  # Polymarket; buckets[token, width]
        self.kalshi_events, self.kalshi_markets, self.candles = {}, [], {}
        self.milestones = []
        self.manifold, self.bets = [], []
        self.faults, self.log, self.closing = {}, [], threading.Event()
        self.server = _Server(("127.0.0.1", 0), _Handler)
        self.server.venues = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def asked(self, pattern=""):
        return [target for _, target in self.log if re.search(pattern, target)]

    def answer(self, target):
        parts = urlsplit(target)
        self.log.append((time.monotonic(), target))
        for pattern, replies in self.faults.items():
            if replies and re.search(pattern, target) and (fault := replies.pop(0)):
                return fault
        query = {k: v[0] if len(v) == 1 else v for k, v in parse_qs(parts.query).items()}
        path = [unquote(part) for part in parts.path.split("/")[1:]]
        for route in (self._polymarket, self._kalshi, self._manifold):
            if (reply := route(path, query)) is not None:
                return reply if isinstance(reply, tuple) else (200, reply, {})
        return 404, {"error": {"message": "not found"}}, {}

    def _paged(self, items, cursor):
        start = int(cursor or 0)
        stop = start + self.page
        return items[start:stop], str(stop) if stop < len(items) else None

    def _polymarket(self, path, query):
        def markets():
            for event in self.events:
                alone = {key: value for key, value in event.items() if key != "markets"}
                yield from ({**market, "events": [alone]} for market in event["markets"])

        match path:
            case ["events", "keyset"]:
                tag = query.get("tag_slug")
                events = [
                    event
                    for event in self.events
                    if event["closed"] == (query.get("closed") == "true")
                    and (not tag or {"slug": tag} in event["tags"])
                    and event["markets"][0].get("version", "v1") in query.get("version", "v1")
                ]
                page, cursor = self._paged(events, query.get("after_cursor"))
                return {"events": page} | ({"next_cursor": cursor} if cursor else {})
            case ["events", "slug", slug]:
                return next((event for event in self.events if event["slug"] == slug), None)
            case ["markets", "keyset"]:
                wanted = query["condition_ids"], query.get("closed") == "true"
                return {
                    "markets": [m for m in markets() if (m["conditionId"], m["closed"]) == wanted]
                }
            case ["markets", "slug", slug]:
                return next((market for market in markets() if market["slug"] == slug), None)
            case ["markets", number]:
                every = (market for event in self.events for market in event["markets"])
                return next((market for market in every if market["id"] == number), None)
            case ["v2", "prices-history"]:
                if ("interval" in query) == ("start" in query):
                    return 400, {"error": "one of interval, start", "code": "invalid_request"}, {}
                token, width = query["token_id"], int(query.get("bucket_seconds", 43_200))
                if "start" in query and "bucket_seconds" not in query:
                    width = min((kept for t, kept in self.buckets if t == token), default=width)
                points = self.buckets.get((token, width))
                page, cursor = self._paged(points or [], query.get("cursor"))
                return {
                    "data": page,
                    "pagination": {"has_more": bool(cursor), "next_cursor": cursor},
                }
            case ["prices-history"]:
                kept = int(query["fidelity"]) >= 720
                return {"history": self.samples.get(query["market"], []) if kept else []}

    def _kalshi(self, path, query):
        archive = path[0] == "historical"
        tier = [
            market
            for market in self.kalshi_markets
            if ((market.get("settlement_ts") or "9") < iso(100)) == archive
        ]
        match path[archive:]:
            case ["cutoff"]:
                return {"market_settled_ts": iso(100)}
            case ["markets"]:
                if archive and len(query.keys() - {"limit", "cursor"}) > 1:
                    return 400, {"code": "bad_request", "message": "one filter at most"}, {}
                found = [
                    market
                    for market in tier
                    if query.get("event_ticker") in (None, market["event_ticker"])
                    and query.get("series_ticker") in (None, market["ticker"].partition("-")[0])
                    and (query.get("status") != "settled" or market["status"] == "finalized")
                ]
                page, cursor = self._paged(found, query.get("cursor"))
                return {"markets": page, "cursor": cursor or ""}
            case ["markets", ticker]:
                return next(({"market": m} for m in tier if m["ticker"] == ticker), None)
            case ["events"]:
                return {"events": [self.kalshi_events[t] for t in query["tickers"].split(",")]}
            case ["events", ticker] if ticker in self.kalshi_events:
                live = [market for market in tier if market["event_ticker"] == ticker]
                nested = {"markets": live} if query.get("with_nested_markets") == "true" else {}
                return {"event": self.kalshi_events[ticker] | nested, "markets": []}
            case ["series"]:
                names = ("Climate and Weather", "Politics", "Sports")
                return {"series": [{"ticker": name, "category": name} for name in names]}
            case ["milestones"]:
                event = query["related_event_ticker"]
                return {
                    "milestones": [
                        m for m in self.milestones if event in m["related_event_tickers"]
                    ]
                }
            case ["series", ticker]:
                return {"series": {"ticker": ticker, "category": "Climate and Weather"}}
            case [*series, "markets", ticker, "candlesticks"] if bool(series) != archive:
                if not any(market["ticker"] == ticker for market in tier):
                    return None
                start, end = int(query["start_ts"]), int(query["end_ts"])
                if not 0 <= (end - start) / (60 * int(query["period_interval"])) <= 5_000:
                    return 400, {"error": {"message": "max candlesticks: 5000"}}, {}
                found = [
                    c for c in self.candles.get(ticker, []) if start <= c["end_period_ts"] <= end
                ]
                if query["period_interval"] == "1440":
                    found = [c for c in found if c["end_period_ts"] % DAY == 0]
                text = json.dumps({"ticker": ticker, "candlesticks": found})
                return json.loads(re.sub("_dollars|_fp", "", text) if archive else text)

    def _manifold(self, path, query):
        topics = {topic for market in self.manifold for topic in market["groupSlugs"]}
        match path:
            case ["group", topic] if topic in topics:
                return {"slug": topic}
            case ["search-markets"] if query.get("topicSlug") not in (None, *topics):
                return 500, {"message": "An unknown error occurred."}, {}
            case ["search-markets"]:
                if query.keys() - {"filter", "sort", "limit", "beforeTime", "topicSlug"}:
                    return 400, {"message": "Error validating request."}, {}
                found = [
                    {key: value for key, value in m.items() if key not in ("groupSlugs", "answers")}
                    for m in sorted(self.manifold, key=lambda market: -market["createdTime"])
                    if m["isResolved"]
                    and m["createdTime"] < float(query.get("beforeTime", "inf"))
                    and query.get("topicSlug") in (None, *m["groupSlugs"])
                ]
                return found[: int(query["limit"])]
            case ["market" | "slug" as route, name]:
                key = "id" if route == "market" else "slug"
                return next((market for market in self.manifold if market[key] == name), None)
            case ["bets"]:
                found = [
                    bet
                    for bet in self.bets
                    if bet["contractId"] == query["contractId"]
                    and bet["createdTime"] > int(query.get("afterTime", 0))
                    and (query.get("includeZeroShareRedemptions") or not bet.get("isRedemption"))
                ]
                found.sort(key=lambda bet: bet["createdTime"], reverse=query.get("order") != "asc")
                return found[: int(query["limit"])]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        pass  # clients hang up, and are killed


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        venues = self.server.venues
        reply = venues.answer(self.path)
        venues.closing.wait(30 if reply == "hang" else venues.latency)
        self.close_connection = reply in ("cut", "hang")
        status, body, headers = (200, b'{"cut', {}) if self.close_connection else reply
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(body) + 100 * self.close_connection)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def stocked(venues, count=5):
    """`count` yes/no events at each venue. The odd ones resolve yes, and each says 0.8 on day 5."""
    for n in range(1, count + 1):
        yes = n % 2
        market = gamma_market(n, (str(yes), str(1 - yes)))
        venues.events.append(gamma_event(n, [market], ["all", "politics" if yes else "sports"]))
        points = buckets({0: 0.5, 1: 0.6, 4: 0.8, 8: 0.7}) + buckets({10: yes}, 0)
        venues.buckets[f"{n}00001", 3 * HOUR] = points

        opens, event = 200 * yes, f"KXS{yes}-E{n}"
        market = kalshi_market(f"{event}-A", "yes" if yes else "no", opens, opens + 10)
        venues.kalshi_markets.append(market)
        venues.kalshi_events[event] = {"event_ticker": event, "series_ticker": f"KXS{yes}"}
        venues.kalshi_events[event] |= {"mutually_exclusive": False} | (
            {"category": "Politics"} if yes else {}
        )
        venues.candles[market["ticker"]] = [
            candle(opens + 1, 0.59, 0.61),
            candle(opens + 4, 0.79, 0.81),
        ]

        topics = ["politics-default" if yes else "sports-default"]
        venues.manifold.append(
            manifold_market(f"M{n}", "YES" if yes else "NO", n / 1000, groupSlugs=topics)
        )
        venues.bets += bets(f"M{n}", {1: 0.6, 4: 0.8, 8: 0.7})
    return venues
