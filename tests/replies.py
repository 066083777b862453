"""Made-up replies as saved files, and short ways to score them."""

import json
from datetime import UTC, datetime

from venues import DAY, START, bets, kalshi_market, manifold_market

import brierkit as bk
from brierkit.readers.files.sources import Upload

MULTI = {"outcomeType": "MULTIPLE_CHOICE", "mechanism": "cpmm-multi-1"}


def saved(**replies):
    return [Upload(f"{name}.json", json.dumps(reply).encode()) for name, reply in replies.items()]


def samples(prices):
    return {"history": [{"t": START + day * DAY, "p": p} for day, p in prices.items()]}


def score(source, **options):
    return bk.score(source, **options).rows["score"][0]


def notes(result):
    return {note.code: note.message for note in result.notes}


def day(number):
    return datetime.fromtimestamp(START + number * DAY, UTC)


def kalshi(*candles, **market):
    history = {"ticker": "K-E-A", "candlesticks": candles}
    return saved(market={"market": kalshi_market("K-E-A", **market)}, candles=history)


def manifold(prices, **market):
    market = manifold_market("M", **{"volume": 10 * len(prices)} | market)
    return saved(market=market, bets=bets("M", prices))
