"""Betting returns: sums by hand, the prices of each moment, Kelly's identity, and luck."""

import json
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


def test_odds_beside_a_pick_of_yes_or_no_are_asked_about():
    log = {"pick": ["yes", "no", "no"], "confidence": [0.7, 0.8, 0.6], "odds": [2, 3, 2.1]}
    log["outcome"] = ["yes", "no", "yes"]
    with pytest.raises(bk.UsageError, match="or on each row's pick"):
        bk.returns(log, reference="odds")
    advised = {"side": None, "outcome": '"pick" = "outcome"'}
    assert only_row(bk.returns(log, reference="odds", columns=advised))["profit"] == pytest.approx(
        2
    )


def test_a_bet_takes_the_price_of_its_moment_and_never_a_later_one():
    prices = [("market", 2, 0.5), ("market", 6, 0.25), ("market", 9, 0.1)]
    mine = [("me", 1, 0.9), ("me", 5, 0.8), ("me", 6, 0.7)]
    result = against_market(*prices, *mine)
    assert (only_row(result)["bets"], only_row(result)["profit"]) == (2, 1 + 3)
    assert result.counts.excluded == {"without_a_price": 1, "not_at_scored_time": 1}
    assert result.verdict.endswith("That could be luck: it is one piece of evidence.")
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
        low = mean_return(units, row, won / price - 1, np.full(len(row), price)).low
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
