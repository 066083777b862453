"""Fetched prices are as fine as the market's life needs and the venue keeps."""

import json

import pytest
from venues import HOUR, buckets, candle, gamma_event, gamma_market, kalshi_market

import brierkit as bk


def prices(fetched):
    return bk.read(fetched).forecasts["p"].to_list()


@pytest.mark.parametrize("ends", [0.6, 1.1, 5])
def test_coarse_kalshi_markets_with_few_or_no_daily_candles_get_hourly_ones(fetch, server, ends):
    server.kalshi_markets[0] = kalshi_market("KXS1-E1-A", opens=0.1, ends=ends)
    server.candles["KXS1-E1-A"] = [candle(0.25, 0.6, 0.6), candle(0.5, 0.7, 0.7)]
    assert prices(fetch("kalshi", "KXS1-E1", coarse=True)) == [0.6, 0.7]


@pytest.mark.parametrize("coarse", [False, True])
def test_a_short_polymarket_market_gets_the_finest_width_that_is_left(fetch, server, coarse):
    server.events = [gamma_event(1, [gamma_market(1, ends=2 / 24)])]
    server.buckets["100001", 1_800] = buckets({0: 0.6, 1 / 48: 0.7}, 1_800)
    assert prices(fetch("polymarket", coarse=coarse)) == [0.6, 0.7]


@pytest.mark.parametrize(
    ("venue", "name", "history"),
    [("kalshi", "KXS1-E1", "candlesticks"), ("polymarket", "thing-1", "prices-history")],
)
def test_a_run_without_coarse_replaces_coarse_prices(fetch, server, venue, name, history):
    server.candles["KXS1-E1-A"] = [candle(201, 0.6, 0.6), candle(204.5, 0.8, 0.8)]
    server.buckets["100001", 12 * HOUR] = buckets({1: 0.6}, 12 * HOUR)
    server.buckets["100001", 3 * HOUR] = buckets({1: 0.6, 4.5: 0.8})
    assert prices(fetch(venue, name, coarse=True)) == [0.6]
    assert fetch(venue, name, coarse=True).already_saved == 1

    server.faults[history] = [(403, b"", {})]
    failed = fetch(venue, name)
    assert (len(failed.set_aside), prices(failed)) == (1, [0.6])

    assert prices(fetch(venue, name)) == [0.6, 0.8]
    assert fetch(venue, name).already_saved == fetch(venue, name, coarse=True).already_saved == 1


def test_a_final_event_that_was_saved_with_no_daily_candles_is_mended(fetch):
    (path,) = (fetch("kalshi", "KXS1-E1").folder / "kalshi").iterdir()
    event = json.loads(path.read_text())
    event["histories"]["KXS1-E1-A"] = {"period_interval": 1_440, "candlesticks": []}
    path.write_text(json.dumps(event))
    assert prices(fetch("kalshi", "KXS1-E1", coarse=True)) == pytest.approx([0.6, 0.8])
