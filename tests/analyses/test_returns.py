"""Betting returns: sums by hand, the prices of each moment, Kelly's identity, and luck."""

import json
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import brierkit as bk
from brierkit.stats.betting import kelly_stakes, mean_return
from brierkit.stats.units import Units

EXAMPLES = Path(__file__).parents[2] / "examples"
QUOTED = {
    "p": [0.7, 0.2, 0.52, 0.9],
    "bid": [0.45, 0.4, 0.45, 0.7],
    "ask": [0.5, 0.45, 0.55, 0.8],
    "outcome": [1, 0, 1, 0],
}


def only_row(result):
    return result.rows.row(0, named=True)


def against_market(*rows, **options):
    """Bet on one question that resolved yes. Each row is a forecaster, a day and a probability."""
    table = [
        {"question": "q", "forecaster": who, "time": f"2025-01-{day:02}", "p": p}
        | {"closes": "2025-01-20", "outcome": "yes"}
        for who, day, p in rows
    ]
    return bk.returns(table, reference="market", **options)


@pytest.mark.parametrize("reference", ["bid,ask", "ask,bid", "ask", "bid"])
def test_yes_is_bought_at_the_ask_and_no_at_one_minus_the_bid(reference):
    row = only_row(bk.returns(QUOTED, reference=reference))
    assert (row["bets"], row["won"], row["forecasts"]) == (3, 2, 4)
    assert row["profit"] == pytest.approx(1 / 0.5 + 1 / 0.6 - 3)
    assert row["expected_roi"] == pytest.approx((0.7 / 0.5 + 0.8 / 0.6 + 0.9 / 0.8) / 3 - 1)


@pytest.mark.parametrize(
    ("options", "bets", "profit"),
    [
        ({"edge": 0.1}, 2, 1 / 0.5 + 1 / 0.6 - 2),
        ({"fee": 0.02}, 3, 1 / 0.52 + 1 / 0.62 - 3),
        ({"fee": 0.05, "edge": 0.06}, 2, 1 / 0.55 + 1 / 0.65 - 2),
        ({"commission": 0.05}, 3, 0.95 * (1 + 0.4 / 0.6) - 1),
        ({"fee_rate": 0.07}, 3, 1 / 0.5175 + 1 / 0.6168 - 3),
        ({"fee": 0.3}, 0, 0),
    ],
)
def test_edge_and_costs(options, bets, profit):
    row = only_row(bk.returns(QUOTED, reference="bid,ask", **options))
    assert (row["bets"], row["profit"]) == pytest.approx((bets, profit))


def test_odds_on_yes_give_no_price_for_no():
    log = {"p": [0.6, 0.1], "odds": [2.5, 2.5], "outcome": [1, 0]}
    row = only_row(bk.returns(log, reference="odds"))
    assert (row["bets"], row["profit"]) == pytest.approx((1, 1.5))
    both = bk.returns(log | {"no_odds": [1.5, 1.5]}, reference="odds,no_odds")
    assert only_row(both)["profit"] == pytest.approx(2)


@pytest.mark.parametrize("outcome", [["yes", "no", "yes"], ["win", "win", "loss"]])
@pytest.mark.parametrize(("name", "values"), [("odds", [2, 4, 2.5]), ("price", [0.5, 0.25, 0.4])])
def test_a_price_beside_a_pick_of_yes_or_no_is_asked_about(name, values, outcome):
    log = {"side": ["yes", "no", "no"], "confidence": [0.7, 0.8, 0.7], name: values}
    log["outcome"] = outcome
    with pytest.raises(bk.UsageError, match="or of each row's pick"):
        bk.returns(log, reference=name)
    assert only_row(bk.returns(log, reference=name, price_of="pick"))["profit"] == 1 + 3 - 1
    of_yes = {"odds": 1, "price": 1 + 1 / 3 - 1}[name]
    row = only_row(bk.returns(log, reference=name, price_of="yes"))
    assert row["profit"] == pytest.approx(of_yes)


def test_a_chance_of_yes_may_stand_beside_the_price_of_the_side_that_was_taken(tmp_path):
    log = {"p": [0.7, 0.1, 0.1], "side": ["yes", "no", "none"], "price": [0.5, 0.8, 0.5]}
    pl.DataFrame(log | {"outcome": ["yes", "no", "yes"]}).write_csv(path := tmp_path / "log.csv")
    for limit in ({}, {"rows_in_memory": 1}):
        options = {"reference": "price", "columns": {"p": "p", "side": None}, **limit}
        with pytest.raises(bk.UsageError, match="pick in 'side'"):
            bk.returns(path, **options)
        row = only_row(bk.returns(path, price_of="pick", **options))
        assert row["profit"] == pytest.approx(1 + 0.25 - 1)


def test_the_price_of_each_pick_is_paid_on_disk_too(tmp_path):
    log = {"side": ["yes", "no"] * 20, "confidence": [0.7] * 40, "price": [0.5, 0.25] * 20}
    log |= {"question": list(range(40)), "outcome": ["yes", "no"] * 20}
    pl.DataFrame(log).write_csv(path := tmp_path / "log.csv")
    with pytest.raises(bk.UsageError, match="pick in 'side'"):
        bk.returns(path, reference="price", rows_in_memory=10)
    result = bk.returns(path, reference="price", price_of="pick", rows_in_memory=10)
    assert only_row(result)["profit"] == pytest.approx(20 * (1 + 3))


def test_arrays_of_prices_keep_their_margin():
    no_and_yes = [[0.6, 0.5], [0.8, 0.3]]
    row = only_row(bk.returns([1, 0], [0.7, 0.1], reference=no_and_yes))
    assert row["profit"] == pytest.approx(1 + 0.25)
    odds, p = np.array([[1.6, 4, 4], [2, 2.5, 5]]), [[0.2, 0.2, 0.6]] * 2
    assert only_row(bk.returns([2, 2], p, reference=1 / odds))["profit"] == pytest.approx(3 + 4)
    with pytest.raises(bk.InputError, match="1 / odds"):
        bk.returns([2, 2], p, reference=odds)


def test_the_price_of_no_is_never_taken_for_that_of_yes():
    log = {"p": [0.7, 0.1], "no_price": [0.8, 0.8], "yes_price": [0.25, 0.25], "outcome": [1, 0]}
    row = only_row(bk.returns(log, reference="no_price,yes_price", columns={"p": "p"}))
    assert row["profit"] == pytest.approx(3 + 0.25)
    with pytest.raises(bk.UsageError, match="looks like the price of no"):
        bk.returns(log, reference="no_price", columns={"p": "p"})


@pytest.mark.parametrize("order", list(permutations(["home", "draw", "away"])))
def test_columns_of_odds_go_with_the_options_that_they_name(order):
    log = {"p_home": [0.2] * 2, "p_draw": [0.2] * 2, "p_away": [0.6] * 2}
    log |= {"odds_home": [1.6] * 2, "odds_draw": [4.0] * 2, "odds_away": [6.0] * 2}
    reference = ",".join(f"odds_{side}" for side in order)
    result = bk.returns(log | {"outcome": ["away", "home"]}, reference=reference)
    assert only_row(result)["profit"] == pytest.approx(5 - 1)


def test_quotes_are_not_said_to_be_unused_when_they_are_paid():
    log = {"p": [0.7, 0.2], "yes_ask": [0.5] * 2, "no_ask": [0.54] * 2, "outcome": [1, 0]}
    result = bk.returns(log | {"yes_bid": [0.46] * 2}, reference="yes_ask,no_ask")
    assert "unused_quotes" not in [note.code for note in result.notes]


@pytest.mark.parametrize("timezone", ["UTC", "America/New_York"])
@pytest.mark.parametrize(
    ("made", "options", "price"),
    [
        ("2025-01-05", {}, 0.4),
        ("2025-01-05", {"at": "first"}, 0.4),
        ("2025-01-05", {"at": "2025-01-10"}, 0.8),
        ("2025-01-05 00:01", {}, 0.2),
    ],
)
def test_a_forecast_with_only_a_date_pays_the_price_at_its_days_end(made, options, price, timezone):
    times = ["2025-01-01 10:00", "2025-01-05 22:00", "2025-01-06 01:00", made]
    log = {"forecaster": ["market"] * 3 + ["me"], "time": times, "p": [0.2, 0.4, 0.8, 0.9]}
    log |= {"question": ["q"] * 4, "closes": ["2025-01-20"] * 4, "outcome": ["yes"] * 4}
    result = bk.returns(log, reference="market", timezone=timezone, **options)
    assert only_row(result)["profit"] == pytest.approx(1 / price - 1)


def test_a_tidy_table_without_its_margin_is_refused_until_a_fee_is_named(tmp_path):
    bk.tidy(EXAMPLES / "season.csv", tmp_path)
    original = only_row(bk.returns(EXAMPLES / "season.csv", reference="B365"))["profit"]
    assert only_row(bk.returns(tmp_path, reference="B365"))["profit"] == pytest.approx(original)
    stored = tmp_path / "forecasts.csv"
    pl.read_csv(stored).drop("contract_prices").write_csv(stored)
    with pytest.raises(bk.UsageError, match="no spread or margin for 'B365'"):
        bk.returns(tmp_path, reference="B365")
    assert "No spread or fee was paid" in bk.returns(tmp_path, reference="B365", fee=0).verdict


def test_the_verdict_on_many_rows_allows_for_their_number():
    # At even money, 64 or more wins in 100 have a chance of 0.3%, and 75 or more of 0.00003%.
    group = np.repeat(np.arange(40), 100)
    for wins, words in ((64, "among 40 it could be luck"), (75, "For 1, that is unlikely")):
        y = np.tile(np.arange(100), 40) < np.where(group == 0, wins, 50)
        result = bk.returns(y, np.full(4000, 0.6), reference=0.5, by=group)
        assert result.rows["roi_low"].max() > 0
        assert words in result.verdict


def test_a_bet_takes_the_price_of_its_moment_and_never_a_later_one():
    prices = [("market", 2, 0.5), ("market", 6, 0.25), ("market", 9, 0.1)]
    mine = [("me", 1, 0.9), ("me", 5, 0.8), ("me", 6, 0.7)]
    result = against_market(*prices, *mine)
    assert (only_row(result)["bets"], only_row(result)["profit"]) == (2, 1 + 3)
    assert result.counts.excluded == {"without_a_price": 1, "not_at_scored_time": 1}
    assert result.verdict.endswith(
        "That could be luck: it is one piece of evidence. No spread or fee was paid, so real bets "
        "would do worse."
    )
    assert only_row(against_market(*prices, *mine, at="last"))["profit"] == 3
    assert only_row(against_market(*prices, *mine, at="2025-01-10"))["profit"] == 9
    assert against_market(*prices, *mine, at="first").verdict.startswith("No forecast had a price")


def test_samples_bet_once_on_their_mean():
    log = {"question": ["q"] * 3, "sample": [1, 2, 3], "p": [0.9, 0.8, 0.1], "outcome": [1] * 3}
    result = bk.returns(log, reference=0.5)
    assert (only_row(result)["bets"], only_row(result)["expected_roi"]) == pytest.approx((1, 0.2))
    assert result.counts.rows_used == 3


def test_a_bookmakers_margin_is_paid_however_the_odds_are_given():
    season = pl.read_csv(EXAMPLES / "season.csv")
    odds, closing = (season.select(f"{name}{r}" for r in "HDA") for name in ("B365", "B365C"))
    p = 1 / closing.to_numpy()
    p /= p.sum(axis=1, keepdims=True)
    profits = []
    for chances, prices, result in zip(p, odds.to_numpy(), season["FTR"], strict=True):
        best = np.argmax(chances - 1 / prices)
        if chances[best] * prices[best] > 1:
            profits.append(prices[best] * ("HDA"[best] == result) - 1)

    wide = pl.DataFrame(p, schema=["p_home", "p_draw", "p_away"]).with_columns(
        *odds, outcome=season["FTR"]
    )
    long = pl.DataFrame(
        {
            "question": np.repeat(np.arange(len(p)), 3),
            "option": list("HDA") * len(p),
            "p": p.ravel(),
            "odds": odds.to_numpy().ravel(),
            "outcome": np.repeat(season["FTR"].to_list(), 3),
        }
    )
    for result in (
        bk.returns(EXAMPLES / "season.csv", reference="B365"),
        bk.returns(wide, reference="B365H,B365D,B365A", reference_unit="decimal-odds"),
        bk.returns(long, reference="odds"),
    ):
        row = only_row(result)
        assert (row["bets"], row["profit"]) == pytest.approx((len(profits), sum(profits)))
        assert sum(band["profit"] for band in row["by_edge"]) == pytest.approx(sum(profits))


def test_an_exclusive_group_is_bought_at_its_asks(tmp_path):
    times = {"open_time": "2025-01-01T00:00:00Z", "close_time": "2025-01-09T00:00:00Z"}
    markets = [
        {"ticker": name, "event_ticker": "E", "yes_sub_title": name, "status": "finalized"}
        | {"result": "yes" if name == "B" else "no", **times}
        | {
            "candlesticks": [
                {
                    "end_period_ts": 1735776000,
                    "yes_bid": {"close": ask - 4},
                    "yes_ask": {"close": ask},
                }
            ]
        }
        for name, ask in zip("ABC", (60, 25, 30), strict=True)
    ]
    event = {"event_ticker": "E", "mutually_exclusive": True, "markets": markets}
    (tmp_path / "e.json").write_text(json.dumps({"event": event}))
    rows = [f"E,2025-01-03,{name},{p}" for name, p in zip("CBA", (0.1, 0.6, 0.3), strict=True)]
    (tmp_path / "me.csv").write_text("\n".join(["question,time,option,p", *rows]))
    result = bk.returns([tmp_path / "me.csv", tmp_path / "e.json"], reference="kalshi")
    assert only_row(result)["profit"] == pytest.approx(3)


def test_kalshis_spread_is_paid(tmp_path):
    market = {"ticker": "A", "event_ticker": "E", "result": "yes", "status": "finalized"}
    market |= {"open_time": "2025-01-01T00:00:00Z", "close_time": "2025-01-09T00:00:00Z"}
    candles = [
        {"end_period_ts": 1735776000 + day * 86400, "yes_bid": {"close": bid}}
        | {"yes_ask": {"close": bid + 10}}
        for day, bid in enumerate([30, 80])
    ]
    (tmp_path / "a.json").write_text(json.dumps({"market": market, "candlesticks": candles}))
    (tmp_path / "me.csv").write_text("question,time,p\nA,2025-01-02 12:00,0.6\n")
    result = bk.returns([tmp_path / "me.csv", tmp_path / "a.json"], reference="kalshi")
    assert only_row(result)["profit"] == pytest.approx(1 / 0.4 - 1)


@pytest.mark.parametrize("width", [2, 4])
def test_full_kelly_at_fair_prices_grows_by_the_difference_in_log_score(width):
    rng = np.random.default_rng(0)
    y, (p, market) = rng.integers(0, width, 200), rng.dirichlet([3] * width, (2, 200))
    expected = np.log(p / market)[np.arange(200), y].mean()
    row = only_row(bk.returns(y, p, reference=market, kelly=1))
    assert row["kelly_growth"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(6))
def test_kelly_stakes_beat_a_numerical_search(seed):
    rng = np.random.default_rng(seed)
    p, prices = rng.dirichlet([3] * 4), rng.dirichlet([3] * 4) * rng.uniform(0.95, 1.2)

    def loss(stakes):
        return -p @ np.log(np.maximum(1 - stakes.sum() + stakes / prices, 1e-12))

    budget = optimize.LinearConstraint(np.ones(4), 0, 1)
    found = optimize.minimize(loss, p / 9, bounds=[(0, 1)] * 4, constraints=budget, tol=1e-12)
    assert loss(kelly_stakes(p[:, None], prices[:, None])[:, 0]) == pytest.approx(
        found.fun, abs=1e-6
    )


def test_certainty_that_fails_ruins_full_kelly_but_not_a_fraction():
    full, half = (bk.returns([0, 1], [1.0, 0.5], reference=0.5, kelly=k) for k in (1, 0.5))
    assert "ruin" in repr(full)
    assert only_row(half)["kelly_growth"] == pytest.approx(np.log(0.5) / 2)


@pytest.mark.parametrize("bets", [2, 3, 5, 10, 30, 100])
def test_fair_bets_at_any_price_show_a_profit_in_about_one_trial_in_forty_at_most(bets):
    wins = np.arange(bets + 1)
    row, won = np.repeat(wins, bets), (np.arange(bets) < wins[:, None]).ravel()
    units = Units.of(row, np.ones(len(row)), len(wins))
    for price in 1 / (1 + np.exp(np.linspace(-6, 7, 40))):
        low = mean_return(units, row, won / price - 1, np.full(len(row), 1 / price - 1)).low
        assert stats.binom.pmf(wins, bets, price)[low > 0].sum() <= 0.026


def test_the_verdict_tells_an_edge_from_luck():
    y = [1, 1, 0] * 100
    assert "That is unlikely to be luck" in bk.returns(y, [0.7] * 300, reference=0.5).verdict
    assert "That profit could be luck" in bk.returns(y, [0.7] * 300, reference=0.65).verdict
    assert "unlikely to be bad luck" in bk.returns(y, [0.9] * 300, reference=0.8).verdict
    clustered = bk.returns(y, [0.7] * 300, reference=0.5, clusters=[0, 1, 2] * 100)
    assert "could be luck: there are too few clusters" in clustered.verdict


def test_weights_are_stakes():
    row = only_row(bk.returns([1, 0, 1], [0.8] * 3, reference=0.5, weights=[30, 10, 0]))
    assert (row["bets"], row["staked"], row["profit"], row["roi"]) == pytest.approx(
        (2, 40, 20, 0.5)
    )


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("market.csv", {"reference": "market", "by": "category"}),
        ("forecasts.csv", {"reference": "entrant-01", "questions": EXAMPLES / "questions.csv"}),
    ],
)
def test_input_on_disk_gives_the_same_rows(source, options):
    whole, parts = (
        bk.returns(EXAMPLES / source, **options, **limit) for limit in ({}, {"rows_in_memory": 30})
    )
    figures = ["bets", "profit", "roi_low", "kelly_growth"]
    assert parts.rows[figures].to_numpy() == pytest.approx(whole.rows[figures].to_numpy())
    assert parts.counts == whole.counts


def test_every_chart_is_drawn():
    result = bk.returns(EXAMPLES / "market.csv", reference="market")
    assert result.charts == ["profit", "return", "edge"]
    assert result.plot().rows["profit"][-1] == pytest.approx(only_row(result)["profit"])
    assert all("<svg" in result.plot(name).svg() for name in result.charts)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Bets need prices"),
        ({"reference": "crowd"}, "names no prices"),
        ({"reference": 2}, "not a price"),
        ({"reference": "ask", "edge": 5}, "up to 1"),
        ({"reference": "ask", "before_first": "uniform"}, "that were made"),
    ],
)
def test_mistakes_are_refused(options, words):
    with pytest.raises(bk.UsageError, match=words):
        bk.returns(QUOTED, **options)


def test_prices_that_were_read_as_the_forecasts_are_refused():
    with pytest.raises(bk.UsageError, match="cannot bet against themselves"):
        bk.returns({name: QUOTED[name] for name in ("bid", "ask", "outcome")}, reference="ask")


def test_dated_forecasts_meet_odds_with_no_times_but_not_the_reverse(tmp_path):
    season = pl.read_csv(EXAMPLES / "season.csv")
    mine = season.select("Date", "HomeTeam", "AwayTeam", p_home=0.9, p_draw=0.05, p_away=0.05)
    mine.write_csv(tmp_path / "mine.csv")
    files = [tmp_path / "mine.csv", EXAMPLES / "season.csv"]
    result = bk.returns(files, reference="B365", forecaster="mine")
    expected = (
        (season["B365H"] * (season["FTR"] == "H") - 1).filter(season["B365H"] > 1 / 0.9).sum()
    )
    assert only_row(result)["profit"] == pytest.approx(expected)
    assert "still on offer" in repr(result)

    pl.read_csv(EXAMPLES / "mine.csv").select("question", "p").unique("question").write_csv(
        files[0]
    )
    with pytest.raises(bk.UsageError, match="have no times"):
        bk.returns([files[0], EXAMPLES / "markets"], reference="manifold")


def test_crossed_quotes_are_refused():
    with pytest.raises(bk.BrierkitError, match="above the ask"):
        bk.returns(QUOTED | {"bid": QUOTED["ask"], "ask": QUOTED["bid"]}, reference="bid,ask")
