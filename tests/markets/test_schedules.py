"""Which date is a market's scheduled end, and which markets a listing may take."""

from pathlib import Path

import pytest
from replies import day, kalshi, manifold, notes, samples, saved, score
from venues import DAY, candle, gamma_event, gamma_market, iso, kalshi_market, ms

import brierkit as bk

NEVER = "2100-01-01T00:00:00Z"


def ends(source):
    return bk.read(source).questions.select("closes", "resolves").row(0)


@pytest.mark.parametrize(
    ("marks", "closes"),
    [
        ({}, 10),
        ({"tags": [{"slug": "sports"}], "secondsDelay": 0}, 10),
        ({"outcomes": '["Up", "Down"]'}, 10),
        ({"sportsMarketType": "moneyline"}, 4),
        ({"gameId": "7"}, 4),
        ({"secondsDelay": 3}, 4),
        ({"tags": [{"slug": "games"}]}, 4),
        ({"outcomes": '["Owls", "Foxes"]'}, 4),
    ],
)
def test_polymarket_closes_only_games_at_their_start(marks, closes):
    market = gamma_market(1, ends=4.25, gameStartTime=iso(4), **marks)
    assert ends(saved(market=market, history=samples({1: 0.6})))[0] == day(closes)


def test_recorded_polymarket_starts(shared):
    def closes(name):
        files = [shared / f"polymarket/{stem}.json" for stem in (name, "clob_history_max_open")]
        return f"{ends(files)[0]:%F %H:%M}"

    assert closes("gamma_market_resolved_yes_no_status") == "2027-12-31 00:00"
    assert closes("gamma_market_resolved_teams") == "2026-04-05 15:10"


@pytest.mark.parametrize(
    ("close", "is_scheduled"),
    [
        (ms(4.3) + 1_234, False),  # "Close now"
        (ms(4.3), True),
        (ms(4) - 1, True),  # the last instant of a day
        (ms(4) + 1_234, True),  # four days after a program made the market
    ],
)
def test_a_manifold_market_that_was_closed_by_hand_has_no_schedule(close, is_scheduled):
    source = manifold({1: 0.6}, ends=5, closeTime=close)
    closed = day((close - ms(0)) / 1000 / DAY)
    assert ends(source) == ((closed, day(5)) if is_scheduled else (None, closed))
    assert ("anchored_on_resolution" in notes(bk.score(source, at="24h"))) != is_scheduled


@pytest.mark.parametrize("start", [iso(4), iso(4).removesuffix("Z")])
def test_a_manifold_game_is_not_scored_during_play(start):
    source = manifold({1: 0.6, 4.05: 0.99}, ends=4.1, sportsStartTimestamp=start)
    assert ends(source) == (day(4), day(4.1))
    assert score(source, at="last") == pytest.approx(0.16)


def game(name, start, event="K-E", primary=True, category="Sports"):
    return {
        "id": name,
        "category": category,
        "start_date": iso(start),
        "related_event_tickers": [event],
        "primary_event_tickers": [event] if primary else [],
    }


@pytest.mark.parametrize(
    ("milestones", "closes"),
    [
        ([game("a", 7)], 7),
        ([game("a", 9.875, primary=False)], 9.875),
        ([game("a", 7, primary=False)], 10),
        ([game("a", 7), game("b", 9.875)], 10),
        ([game("a", 7, category="Elections")], 10),
        ([game("a", -1)], 10),
    ],
)
def test_a_kalshi_market_on_one_game_closes_at_its_start(milestones, closes):
    source = kalshi(candle(1, 0.6, 0.6)) + saved(games={"milestones": milestones})
    assert ends(source)[0] == day(closes)


def test_a_fetched_kalshi_game_is_not_scored_during_play(fetch, server):
    server.kalshi_events["KXS1-E1"]["category"] = "Sports"
    server.milestones = [game("a", 203, "KXS1-E1")]
    assert score(fetch("kalshi", "KXS1-E1"), at="last") == pytest.approx(0.16)
    fetch("kalshi", "KXS1-E3")
    assert len(server.asked("milestones")) == 1


@pytest.fixture
def ladders(server):
    """At each venue: a market that is due and said 25% of a no, and one that ended early in yes."""
    server.kalshi_events["K-E"] = {"event_ticker": "K-E", "series_ticker": "K"}
    server.kalshi_markets = [
        kalshi_market("K-E-DUE", "no"),
        kalshi_market("K-E-EARLY", "yes", expected_expiration_time=NEVER),
    ]
    server.candles = {"K-E-DUE": [candle(1, 0.25, 0.25)], "K-E-EARLY": [candle(1, 0.6, 0.6)]}
    server.events = [gamma_event(9, [gamma_market(1, ("0", "1")), gamma_market(2, endDate=NEVER)])]
    server.buckets = {}
    server.samples = {
        "100001": samples({1: 0.25})["history"],
        "200001": samples({1: 0.6})["history"],
    }
    return server


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize(("venue", "name"), [("kalshi", "K-E"), ("polymarket", "event-of-9")])
def test_a_listing_leaves_out_and_counts_siblings_that_are_not_due(
    fetch, ladders, venue, name, exclusive
):
    ladders.kalshi_events["K-E"]["mutually_exclusive"] = ladders.events[0]["negRisk"] = exclusive
    fetched = fetch(venue)
    assert "1 market left out as not yet due" in str(fetched)
    card = bk.score(fetched, at="+2d")
    assert card.rows.select("n", "score").row(0) == (1, 0.0625)
    assert (card.counts.excluded, "not_due" in notes(card)) == ({"not_due": 1}, True)

    fetch(venue, name)
    assert bk.read(fetch(venue)).counts.excluded == {}


def test_a_member_that_was_also_named_keeps_its_prices(fetch, ladders):
    ladders.kalshi_events["K-E"]["mutually_exclusive"] = True
    fetch("kalshi", "K-E-EARLY")
    card = bk.score(fetch("kalshi"), at="+2d")
    assert (card.rows["n"][0], card.counts.excluded) == (2, {})


def test_a_later_listing_adds_only_what_has_fallen_due(fetch, ladders):
    fetch("kalshi")
    ladders.kalshi_markets[1]["expected_expiration_time"] = iso(20)
    ladders.log.clear()
    assert score(fetch("kalshi"), at="+2d") == pytest.approx((0.0625 + 0.16) / 2)
    assert ladders.asked("DUE/candlesticks") == []


def test_until_does_not_choose_the_markets_that_ended_early(fetch, server):
    server.kalshi_markets[1]["expected_expiration_time"] = iso(50)
    data = bk.read(fetch("kalshi", until="2025-01-20"))
    assert data.questions["question"].to_list() == ["KXS0-E4-A"]


def test_a_plan_of_format_1_keeps_the_closes_that_it_froze():
    """It froze day 4 as both closes, so two days before them the prices were 0.6 and 0.4."""
    stored = Path(__file__).with_name("format_1_plan")
    card = bk.score(stored / "markets", plan=stored / "plan.toml")
    assert dict(card.rows.select("forecaster", "score").rows()) == pytest.approx(
        {"manifold": 0.16, "polymarket": 0.36}
    )
    assert any("close" in note.message and "plan" in note.message for note in card.notes)
    today = bk.read(stored / "markets").questions
    assert dict(today.select("question", "closes").rows()) == {"H": None, "8": day(10)}
