"""Replies in the shapes in which people save them. Each market says 0.6 and resolves yes."""

import pytest
from replies import MULTI, notes, samples, saved, score
from venues import bets, buckets, candle, gamma_market, kalshi_market, manifold_market

import brierkit as bk

CANDLES = [candle(1, 0.6, 0.6)]
POINTS = samples({1: 0.6})["history"]
KALSHI = {"markets": [kalshi_market("K-E-A"), kalshi_market("K-E-B.5")]}
CLOB = {
    "condition_id": "0xabc",
    "question": "Will it?",
    "closed": True,
    "end_date_iso": "2025-01-11T00:00:00Z",
    "tokens": [
        {"token_id": "100001", "outcome": "Yes", "price": 1},
        {"token_id": "100002", "outcome": "No", "price": 0},
    ],
}


def assert_scored(source):
    assert bk.score(source, at="last").rows.select("n", "score").row(0) == pytest.approx((1, 0.16))


@pytest.mark.parametrize("market", [CLOB, gamma_market(1)], ids=["clob", "gamma"])
@pytest.mark.parametrize("history", [POINTS, {"history": POINTS}, {"data": buckets({1: 0.6})}])
def test_a_polymarket_history_inside_its_market(market, history):
    record = market | {"history": history}
    for reply in (record, [record], {"data": [record]}):
        assert_scored(saved(market=reply))


@pytest.mark.parametrize(
    "files",
    [
        {"thing-1": POINTS},
        {"thing-1": buckets({1: 0.6})},
        {"prices": {"100001": POINTS}},
        {"prices": {"thing-1": {"history": POINTS}}},
        {"prices": {"history": {"100002": samples({1: 0.4})["history"]}}},
    ],
)
def test_polymarket_histories_bare_or_by_name(files):
    assert_scored(saved(markets=[gamma_market(1), gamma_market(2)], **files))


@pytest.mark.parametrize(
    "files",
    [
        {"candles": {"K-E-A": CANDLES}},
        {"candles": {"K-E-A": {"candlesticks": CANDLES}}},
        {"candles": {"candlesticks": {"K-E-A": CANDLES}}},
        {"candles": {"market_tickers": ["K-E-A"], "market_candlesticks": [CANDLES]}},
        {"candles": [CANDLES[0] | {"ticker": "K-E-A"}]},
        {"candles_K-E-A": {"candlesticks": CANDLES}},
        {"k-e-b.5_hourly": CANDLES},
        {"market": kalshi_market("K-E-C") | {"candlesticks": CANDLES}},
    ],
)
def test_kalshi_candles_by_key_or_file_name(files):
    assert_scored(saved(markets=KALSHI, **files))


def test_candles_with_no_ticker_belong_to_a_lone_market_and_to_none_of_several():
    assert_scored(saved(market={"market": kalshi_market("K-E-A")}, candles=CANDLES))
    with pytest.raises(bk.InputError, match="does not say whose it is"):
        bk.read(saved(markets=KALSHI, candles={"candlesticks": CANDLES}))


def test_manifold_bets_by_market():
    made = bets("M", {1: 0.6})
    unnamed = [{key: value for key, value in made[0].items() if key != "contractId"}]
    for reply in ({"bets": made}, {"M": made}, {"M": {"bets": unnamed}}):
        assert_scored(saved(market=manifold_market("M"), bets=reply))


@pytest.mark.parametrize(
    ("odd", "words"),
    [
        ({"yes_bid": CANDLES[0]["yes_bid"]}, "a record has no 'end_period_ts'"),
        (CANDLES[0] | {"yes_bid": "high"}, "a field holds the wrong kind of value"),
        (candle(1, 7, 7), "a price or its time is out of range"),
    ],
)
def test_what_is_wrong_with_a_reply_is_said_in_words(odd, words):
    source = saved(markets=KALSHI, candles={"K-E-A": CANDLES, "K-E-B.5": {"candlesticks": [odd]}})
    assert notes(bk.read(source))["set_aside"].endswith(f"{words}.")


@pytest.mark.parametrize("kind", ["NUMBER", "MULTI_NUMERIC", "DATE"])
def test_manifold_ranges_are_options(kind):
    answers = [{"id": "a", "text": "0-9"}, {"id": "b", "text": "10-19"}]
    market = manifold_market("G", "b", answers=answers, shouldAnswersSumToOne=True, **MULTI)
    made = bets("G", {1: 0.3}, answerId="a") + bets("G", {1: 0.7}, answerId="b")
    source = saved(market=market | {"outcomeType": kind}, bets=made)
    assert score(source, at="last") == pytest.approx(0.18)


@pytest.mark.parametrize(
    "reply",
    [
        {"market": kalshi_market("K-E-A"), "candlesticks": CANDLES},
        {"market": gamma_market(1), "history": POINTS},
        {"market": CLOB, "history": {"history": POINTS}},
    ],
)
def test_prices_beside_their_market(reply):
    assert_scored(saved(both=reply))
    assert_scored(saved(both=[reply]))


def test_candles_named_after_another_ticker_are_not_the_lone_markets():
    with pytest.raises(bk.InputError, match="does not say whose it is"):
        bk.read(saved(market={"market": kalshi_market("K-E-A")}, **{"candles_K-E-B": CANDLES}))
