"""Fetching against the allowed request rate, and reading a folder against parsing its JSON."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import FOLDER, Race

import brierkit as bk
from brierkit.markets import kalshi, manifold, polymarket
from brierkit.markets.store import Store

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import venues

LATENCY = 0.05
FETCH_SECONDS = 4


def fetch_race(venue, rate, requests_per_event):
    """The peer is the time that the same requests take at exactly the allowed rate."""
    events = round(FETCH_SECONDS * rate / requests_per_event)
    server = venues.stocked(venues.Venues(page=100), events)

    def fetch(**options):
        with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
            return bk.fetch(venue, output=folder, base_url=server.url, limit=events, **options)

    requests = fetch(rate=1000).requests
    server.latency = LATENCY
    name = f"Fetch from {venue}: {requests} requests, 50 ms of latency"
    return Race(name, lambda: fetch() and None, {f"{rate:.3g} a second": requests / rate}, 0.8)


def event(venue, number, prices):
    """What `fetch` saves for one market with these prices, by day."""
    if venue == "polymarket":
        reply = venues.gamma_event(number, [venues.gamma_market(number)])
        return [reply], {str(number): {"data": venues.buckets(prices)}}
    if venue == "kalshi":
        ticker = f"K-E{number}-A"
        candles = [venues.candle(day, p - 0.01, p + 0.01, p) for day, p in prices.items()]
        return [{"markets": [venues.kalshi_market(ticker)]}], {ticker: {"candlesticks": candles}}
    name = f"M{number}"
    return [venues.manifold_market(name)], {name: {"bets": venues.bets(name, prices)}}


def read_race(venue, markets, points=500):
    store, rng = Store(FOLDER / f"{venue}-{markets}", venue), np.random.default_rng(0)
    days = np.linspace(0, 9, points).tolist()
    for number in range(markets):
        prices = dict(zip(days, rng.uniform(0.02, 0.98, points).round(3).tolist(), strict=True))
        replies, histories = event(venue, number, prices)
        store.save(str(number), True, replies=replies, histories=histories)

    def read():
        assert bk.read(store.root).questions.height == markets

    def parse():
        for path in (store.root / venue).iterdir():
            json.loads(path.read_bytes())

    name = f"Read {markets:,} {venue} markets, {markets * points:,} prices"
    return Race(name, read, {"json.loads": parse}, 1 / 3)


def races():
    yield fetch_race("polymarket", polymarket.MOST_RATE, 1)
    yield fetch_race("kalshi", kalshi.RATE, 3.5)
    yield fetch_race("manifold", manifold.MOST_RATE, 2)
    yield read_race("polymarket", 10_000)
    yield read_race("kalshi", 2_000)
    yield read_race("manifold", 2_000)
