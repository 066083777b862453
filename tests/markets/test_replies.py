"""Saved replies as forecasts. Expected values are worked by hand."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from replies import MULTI, day, kalshi, manifold, notes, samples, saved, score
from venues import (
    DAY,
    START,
    bets,
    buckets,
    candle,
    gamma_event,
    gamma_market,
    iso,
    kalshi_market,
    manifold_market,
    ms,
)

import brierkit as bk
from brierkit.readers.files.sources import Upload
from brierkit.readers.layouts._markets import groups


def group(histories, winner=1, **changes):
    members = [
        gamma_market(n, ("1", "0") if n == winner else ("0", "1"), groupItemTitle=f"Option {n}")
        | changes.get(f"m{n}", {})
        for n in range(1, len(histories) + 1)
    ]
    files = {f"thing-{n}": samples(prices) for n, prices in enumerate(histories, 1)}
    return saved(event=gamma_event(9, members, negRisk=True), **files)


def test_the_payout_and_the_empty_book_are_no_forecasts_and_a_bucket_is_known_at_its_end():
    points = buckets({0: 0.5, 1: 0.5, 2: 0.6, 5: 0.5, 6: 0.9}, DAY) + buckets({9: 1}, 0)
    source = saved(market=gamma_market(1), history={"data": points, "pagination": {}})
    data = bk.read(source)
    assert data.forecasts.select("time", "p").rows() == [
        (day(3), 0.6),
        (day(6), 0.5),
        (day(7), 0.9),
    ]
    assert data.counts.excluded == {"payout": 1, "placeholder": 2}
    assert "1-day buckets, each counted from its end" in notes(data)["price_sampling"]


def test_scheduled_and_actual_ends_are_kept_apart_and_later_prices_are_late():
    source = saved(market=gamma_market(1, ends=4), history=samples({1: 0.6, 4: 0.999}))
    assert bk.read(source).questions.select("closes", "resolves").row(0) == (day(10), day(4))
    card = bk.score(source, at="last")
    assert (card.rows["score"][0], card.counts.excluded) == (pytest.approx(0.16), {"late": 1})
    assert bk.score(source, at="24h").rows.is_empty()


def test_a_game_closes_when_it_starts_and_names_the_side_that_is_priced():
    market = gamma_market(1, outcomes='["Owls", "Foxes"]', gameStartTime=iso(5))
    source = saved(market=market, history=samples({1: 0.6, 6: 0.99}))
    assert score(source, at="last") == pytest.approx(0.16)
    assert bk.read(source).questions["title"][0].endswith("[Owls]")


def test_the_yes_side_is_scored_whichever_comes_first_and_whichever_was_saved():
    backwards = gamma_market(1, ("0", "1"), outcomes='["No", "Yes"]')
    for source in (
        saved(market=backwards, history=samples({1: 0.3})),
        saved(market=gamma_market(1), history_100002=samples({1: 0.3})),
    ):
        data = bk.read(source)
        assert (data.forecasts["p"][0], data.questions["outcome"][0]) == (pytest.approx(0.7), 1)


@pytest.mark.parametrize(
    ("source", "reason", "words"),
    [
        *(
            (saved(m=gamma_market(1, payouts, **more), h=samples({1: 0.6})), reason, words)
            for payouts, more, reason, words in [
                (("0.5", "0.5"), {}, "annulled", "1 resolved 50-50"),
                (("0", "0"), {}, "annulled", "no recorded result"),
                (("0.58", "0.42"), {}, "annulled", "paid a fraction"),
                (("1", "0"), {"marketType": "scalar"}, "annulled", "paid a fraction"),
                (("1", "0"), {"umaResolutionStatus": "disputed"}, "unresolved", ""),
                (("1", "0"), {"closed": False}, "unresolved", ""),
            ]
        ),
        (kalshi(candle(1, 0.4, 0.4), result="scalar"), "annulled", "paid a fraction"),
        (kalshi(candle(1, 0.4, 0.4), result=""), "annulled", "no recorded result"),
        (kalshi(candle(1, 0.4, 0.4), status="determined"), "unresolved", ""),
        (manifold({1: 0.6}, resolution="CANCEL"), "annulled", "cancelled"),
        (manifold({1: 0.6}, resolution="MKT"), "annulled", "paid a fraction"),
    ],
)
def test_other_results_are_counted_and_never_read_as_no(source, reason, words):
    card = bk.score(source)
    assert card.counts.excluded == {reason: card.counts.rows_read}
    assert words in notes(card).get("annulled_markets", "")


def test_a_candle_counts_only_from_its_end():
    source = kalshi(candle(1, 0.3, 0.3), candle(2 + 5 / 24, 0.9, 0.9))
    assert score(source, at="2025-01-03 04:59") == pytest.approx(0.49)
    assert score(source, at="2025-01-03 05:00") == pytest.approx(0.01)


def test_a_wide_book_gives_the_last_trade_and_an_empty_one_nothing():
    source = kalshi(candle(0, 0, 1), candle(1, 0, 0.01), candle(2, 0.1, 0.9, 0.7), candle(3, 0, 1))
    data = bk.read(source)
    assert data.forecasts.select("p", "until").rows() == [(0.005, day(3)), (0.7, day(3))]
    assert data.counts.excluded == {"thin": 2}
    assert bk.read(source, max_spread=0.2).forecasts.select("p", "until").rows() == [
        (0.005, day(2))
    ]
    assert bk.read(source, max_spread=1).forecasts["p"].to_list() == [0.005, 0.5]


@pytest.mark.parametrize("side", [{"close": 1}, {"close": "0.0100"}, {"close_dollars": "0.0100"}])
def test_kalshi_prices_in_all_three_spellings(side):
    source = kalshi(candle(1, 0, 0) | {"yes_bid": side, "yes_ask": side})
    assert bk.read(source).forecasts["p"].to_list() == [0.01]


def test_kalshi_stops_when_trading_does_and_keeps_the_planned_end():
    questions = bk.read(kalshi(candle(1, 0.3, 0.3), ends=4)).questions
    assert questions.select("closes", "resolves", "cluster").row(0) == (day(10), day(4), "K-E")


def test_kalshi_trades_are_yes_prices_and_block_trades_are_left_out():
    trades = [
        {"trade_id": str(n), "ticker": "K-E-A", "created_time": iso(when), "taker_side": "no"}
        | more
        for n, (when, more) in enumerate(
            [
                (3, {"yes_price_dollars": "0.1000", "is_block_trade": True}),
                (2, {"yes_price_dollars": "0.8000"}),
                (2, {"yes_price": 60}),
            ]
        )
    ]
    card = bk.score(saved(m={"market": kalshi_market("K-E-A")}, t={"trades": trades}), at="5d")
    assert card.rows["score"][0] == pytest.approx(0.04)
    assert card.counts.excluded["block_trade"] == 1


def test_final_prices_flatter():
    source = manifold({9: 0.99})
    for options, expected in [({}, 0.22501), ({"at": "50%"}, 0.25), ({"at": "last"}, 0.0001)]:
        assert score(source, **options) == pytest.approx(expected)


def test_equivalent_checkpoints_agree():
    source = manifold({1: 0.6, 5: 0.8, 6: 0.9})
    found = {score(source, at=at) for at in ("50%", "5d", "+5d", "2025-01-06 00:00")}
    assert list(found) == [pytest.approx(0.04)]


def test_a_close_that_resolving_overwrote_is_not_taken_for_the_schedule():
    card = bk.score(manifold({1: 0.6}, ends=4), at="24h")
    assert "anchored_on_resolution" in notes(card)


@given(st.permutations(range(6)))
def test_bets_of_one_millisecond_are_chained_in_any_order(order):
    prices = [0.6, 0.7, 0.2, 0.9, 0.4, 0.3]
    made = bets("M", dict(enumerate(prices)))
    made = [bet | {"createdTime": ms(1 if n < 3 else 2)} for n, bet in enumerate(made)]
    data = bk.read(saved(m=manifold_market("M"), b=[made[n] for n in order]))
    assert data.forecasts["p"].to_list() == [0.5, *prices]
    assert "broken_chain" not in notes(data)


def test_a_lost_bet_is_noticed_and_every_bet_is_attached():
    made = bets("M", {1: 0.6, 2: 0.7, 3: 0.8, 4: 0.8})
    data = bk.read(saved(m=manifold_market("M"), b=made[:1] + made[2:]))
    assert "broken_chain" in notes(data)
    assert data.counts.excluded == {"no_price_change": 1}
    trades = data.attachments["manifold trades"]
    assert trades.row(2) == ("M", day(4), 0.8, 0.8, 10, False, 20, True)


def test_a_group_is_one_question_with_its_raw_sum():
    card = bk.score(group([{1: 0.55}, {1: 0.33}, {2: 0.22}]), at="5d")
    assert (card.rows["n"][0], card.rows["score"][0]) == (1, pytest.approx(0.25 + 0.09 + 0.04))
    assert "0.880 to 1.100" in notes(card)["raw_sum"]
    assert card.counts.rows_read == 3


def test_a_group_far_from_summing_to_one_is_no_forecast():
    data = bk.read(group([{1: 0.6, 2: 0.2, 3: 0.7}, {1: 0.4, 2: 0.1, 3: 0.3}]))
    assert data.forecasts.select("time", "until").rows() == [(day(1), day(2)), (day(3), None)]
    assert data.counts.excluded == {"unpriced_group": 2}


def test_an_option_that_is_knocked_out_has_no_chance_from_then_on():
    source = group([{1: 0.6}, {1: 0.2}, {1: 0.2}], m3={"closedTime": iso(4)})
    assert score(source, at="+3d") == pytest.approx(0.16 + 0.04 + 0.04)
    assert score(source, at="+5d") == pytest.approx(2 * 0.25**2)


def test_a_winner_that_was_not_yet_listed_had_the_chance_of_other():
    histories = [{5: 0.3}, {1: 0.7}, {1: 0.3, 5: 0.0}]
    source = group(histories, m1={"startDate": iso(5)}, m3={"negRiskOther": True})
    assert score(source, at="+2d") == score(source, at="+6d") == pytest.approx(2 * 0.49)


@pytest.mark.parametrize("options", [{"winner": None}, {"m2": {"outcomePrices": '["1", "0"]'}}])
def test_a_group_with_no_sole_winner_is_scored_by_its_members(options):
    data = bk.read(group([{1: 0.6}, {1: 0.3}], **options))
    assert data.questions.select("kind", "cluster").rows() == [("binary", "event-of-9")] * 2
    assert "split_group" in notes(data)


def test_unused_slots_are_no_options():
    data = bk.read(group([{1: 0.6}, {1: 0.4}, {1: 0.5}], m3={"active": False, "volumeNum": 0}))
    assert data.questions["options"][0].to_list() == ["Option 1", "Option 2"]


def test_a_huge_group_is_thinned_without_looking_ahead(monkeypatch):
    monkeypatch.setattr(groups, "MOST_CELLS", 10)
    times = [1 + n / 86_400 for n in range(1, 20)]
    data = bk.read(group([dict.fromkeys(times, 0.6), dict.fromkeys(times, 0.4)]))
    assert data.forecasts.select("time", "rows").rows() == [(day(1 + 1 / 1440), 38)]


def test_a_kalshi_event_is_a_group_only_if_it_is_exclusive():
    members = [kalshi_market("K-E-A"), kalshi_market("K-E-B", "no")]
    prices = [
        {"market_ticker": "K-E-A", "candlesticks": [candle(1, 0.7, 0.7)]},
        {"market_ticker": "K-E-B", "candlesticks": [candle(1, 0.3, 0.3)]},
    ]
    for exclusive, expected in ((True, (1, 0.18)), (False, (2, 0.09))):
        event = {
            "event": {"event_ticker": "K-E", "mutually_exclusive": exclusive},
            "markets": members,
        }
        row = bk.score(saved(event=event, candles={"markets": prices})).rows.select("n", "score")
        assert row.row(0) == pytest.approx(expected)


def test_independent_answers_are_questions_of_one_cluster_and_a_split_is_annulled():
    answers = [
        {"id": "a", "text": "Red", "resolution": "YES", "resolutionTime": iso(4)},
        {"id": "b", "text": "Blue", "resolution": "NO", "createdTime": ms(2)},
    ]
    made = bets("G", {3: 0.7}, answerId="a") + bets("G", {3: 0.3}, answerId="b")
    market = manifold_market("G", "MKT", answers=answers, volume=20, **MULTI)
    questions = bk.read(saved(m=market, b=made)).questions
    assert questions.select("question", "outcome", "opens", "resolves", "cluster").rows() == [
        ("G/a", 1, day(0), day(4), "G"),
        ("G/b", 0, day(2), day(11), "G"),
    ]
    split = market | {"resolution": "CHOOSE_MULTIPLE", "shouldAnswersSumToOne": True}
    assert bk.score(saved(m=split, b=made)).counts.excluded == {"annulled": 3, "unpriced_group": 1}


@given(
    st.sampled_from(sorted(gamma_market(1) | manifold_market("M") | kalshi_market("K"))),
    st.sampled_from([None, "", "x", -1, 1e300, [], [1], {}, {"a": 1}, True]),
)
def test_one_odd_field_never_costs_the_other_markets(key, value):
    good = [gamma_market(1), kalshi_market("K-E-A"), manifold_market("M")]
    odd = [gamma_market(2), kalshi_market("K-E-B"), manifold_market("N")]
    odd = [market | {key: value} if key in market else market for market in odd]
    source = saved(
        p=[good[0], odd[0]],
        k={"markets": [good[1], odd[1]]},
        m=[good[2], odd[2]],
        h_100001=samples({1: 0.6}),
        c=[{"ticker": name, "candlesticks": [candle(1, 0.6, 0.6)]} for name in ("K-E-A", "K-E-B")],
        b=bets("M", {1: 0.6}) + bets("N", {1: 0.6}),
    )
    assert {"1", "K-E-A", "M"} <= set(bk.read(source).questions["question"])


@pytest.mark.parametrize("fault", [{"probBefore": None}, {"probAfter": 7}, {"createdTime": START}])
def test_a_market_with_an_impossible_bet_is_set_aside(fault):
    made = bets("M", {1: 0.6}) + bets("N", {1: 0.6}, **fault)
    data = bk.read(saved(m=[manifold_market("M"), manifold_market("N")], b=made))
    assert data.counts.excluded == {"set_aside": 1}
    assert "'N'" in notes(data)["set_aside"]


def test_half_an_emoji_in_a_title():
    assert bk.read(manifold({1: 0.6}, question="Snow \ud83d")).questions["title"][0] == "Snow ?"


def test_last_prices_alone_are_refused():
    with pytest.raises(bk.InputError, match="already knows the result"):
        bk.read(saved(markets=[gamma_market(1), gamma_market(2)]))


def test_every_saved_window_of_a_history_is_read():
    source = saved(
        market=gamma_market(1),
        **{"thing-1_a": samples({0: 0.6}), "thing-1_b": [samples({5: 0.8}), samples({8: 0.9})]},
    )
    assert score(source) == pytest.approx(0.5 * 0.16 + 0.3 * 0.04 + 0.2 * 0.01)


@pytest.mark.parametrize("name", ["thing-1_no", "thing-1_100002", "prices-No"])
def test_a_history_named_for_the_second_side_is_turned_round(name):
    assert score(saved(market=gamma_market(1), **{name: samples({1: 0.3})})) == pytest.approx(0.09)


def test_the_history_of_another_token_is_not_taken_for_the_only_market():
    with pytest.raises(bk.InputError, match="does not say whose"):
        bk.read(saved(market=gamma_market(1), **{"7" * 77: samples({1: 0.3})}))


def test_a_market_saved_both_resolved_and_open_keeps_its_history():
    files = {"a": gamma_market(1), "b": gamma_market(1, closed=False), "thing-1": samples({1: 0.8})}
    assert score(saved(**files)) == pytest.approx(0.04)


def test_the_payout_is_no_forecast_where_the_market_shows_a_leftover_price():
    history = {"data": buckets({1: 0.6}) + buckets({5: 1}, width=0)}
    data = bk.read(saved(market=gamma_market(1, ("0.995", "0.005")), history=history))
    assert (data.forecasts["p"].to_list(), data.counts.excluded) == ([0.6], {"payout": 1})


def test_with_no_time_of_closing_the_last_price_does_not_stand_until_the_scheduled_end():
    market = gamma_market(1, closedTime=None, endDate=iso(300))
    card = bk.score(saved(market=market, history=samples({0: 0.2, 1: 0.4, 2: 0.99})))
    assert card.rows["score"][0] == pytest.approx((0.64 + 0.36 + 0.0001) / 3)
    assert "inferred_end" in notes(card)


def test_the_latest_page_of_bets_gives_no_price_for_earlier_times():
    latest = bets("M", {9: 0.99}, opening=0.98)
    data = bk.read(saved(market=manifold_market("M", volume=5000), bets=latest))
    assert (data.forecasts["time"].min(), "partial_bets" in notes(data)) == (day(9), True)


def test_a_group_put_together_by_hand():
    markets = [
        {"label": "A", "slug": "a", "resolved_yes": True} | samples({1: 0.66}),
        {"label": "B", "slug": "b", "resolved_yes": False} | samples({1: 0.44}),
    ]
    assert score(saved(group={"event_slug": "e", "markets": markets})) == pytest.approx(0.32)


def test_a_history_of_unknown_owner_is_refused():
    with pytest.raises(bk.InputError, match="does not say whose"):
        bk.read(saved(markets=[gamma_market(1), gamma_market(2)], history=samples({1: 0.6})))


@pytest.mark.parametrize(
    "name", ["M", "will-m-happen", "https://manifold.markets/someone/will-m-happen?r=1"]
)
def test_do_i_beat_the_market(name):
    mine = Upload(
        "mine.csv", f"question,time,p\n{name},2025-01-03,0.9\nelse,2025-01-03,0.1".encode()
    )
    card = bk.score([mine, *manifold({1: 0.6, 6: 0.8})], reference="manifold", every="continuous")
    row = card.rows.filter(forecaster="mine").row(0, named=True)
    assert (row["matched_score"], row["reference_score"]) == pytest.approx((0.01, 0.1))
    assert card.counts.excluded["no_question"] == 1


@pytest.mark.parametrize(
    ("options", "reference", "counted"),
    [
        ({}, (4 * 0.16 + 4 * 0.04) / 8, {}),
        ({"min_liquidity": 100}, 0.04, {"thin": 2}),
        ({"max_spread": 0.01}, 0.04, {"thin": 2}),
        ({"stale_days": 2}, (1 * 0.16 + 2 * 0.04) / 3, {"stale": 1}),
    ],
)
def test_a_thin_or_stale_market_is_no_reference(options, reference, counted):
    market = kalshi(candle(1, 0.55, 0.65), candle(4, 0.55, 0.65), candle(6, 0.8, 0.8, held=100))
    mine = Upload("mine.csv", b"question,time,p\nK-E-A,2025-01-03,0.9")
    card = bk.score([mine, *market], reference="kalshi", every="continuous", **options)
    row = card.rows.filter(forecaster="mine").row(0, named=True)
    assert (row["reference_score"], row["time_coverage"]) == pytest.approx((reference, 0.8))
    assert card.counts.excluded == counted


def test_a_folder_of_format_1_still_opens():
    rows = bk.score(Path(__file__).with_name("format_1"), at="5d").rows
    assert dict(rows.select("forecaster", "score").rows()) == pytest.approx(
        {"polymarket": 0.04, "kalshi": 0.04, "manifold": 0.04}
    )


def test_a_newer_format_is_refused():
    with pytest.raises(bk.InputError, match="newer brierkit"):
        bk.read(saved(event={"brierkit_markets": 2, "venue": "kalshi"}))


def test_a_traders_own_log_with_kalshi_tickers_is_a_plain_table(tmp_path):
    log = [
        {"trade_id": f"t{n}", "event_ticker": f"K-{n}", "p": p, "outcome": outcome}
        for n, (p, outcome) in enumerate([(0.8, "yes"), (0.4, "no")])
    ]
    (path := tmp_path / "trades.json").write_text(json.dumps(log))
    assert bk.score(path).rows["score"].item() == pytest.approx((0.2**2 + 0.4**2) / 2)
