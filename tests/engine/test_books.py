"""A column of odds or prices for each outcome, as the reference of any analysis."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize

import brierkit as bk

BETS = pl.DataFrame(
    {
        "event": ["a", "b", "c", "d"],
        "p_home": [0.7, 0.4, 0.6, 0.5],
        "home_odds": [-150, 120, -300, None],
        "away_odds": [130, -140, 240, 100],
        "outcome": [1, 0, 0, 1],
    }
)
HOME = np.array([150 / 250, 100 / 220, 300 / 400])
AWAY = np.array([100 / 230, 140 / 240, 100 / 340])
WON = np.array([1, 0, 0])
FAIR_SCORE = np.mean((HOME / (HOME + AWAY) - WON) ** 2)


def reference_score(table, reference, **options):
    return bk.score(table, reference=reference, **options).rows["reference_score"][0]


@pytest.mark.parametrize("names", ["home_odds,away_odds", "away_odds, home_odds"])
def test_two_columns_of_odds_lose_their_margin(names):
    result = bk.score(BETS, reference=names)
    assert result.rows["reference_score"][0] == pytest.approx(FAIR_SCORE)
    assert result.rows["matched_n"][0] == 3
    margin = np.median(HOME + AWAY) - 1
    assert f"margin of {margin:.1%}" in " ".join(result.to_text(full=True).split())


def test_the_margin_is_taken_out_by_the_method_asked_for():
    def fair(home, away):
        return home ** optimize.brentq(lambda k: home**k + away**k - 1, 1, 2)

    expected = np.mean((np.array(list(map(fair, HOME, AWAY))) - WON) ** 2)
    assert reference_score(BETS, "home_odds,away_odds", margin="power") == pytest.approx(expected)


def test_a_book_may_be_one_of_a_pair():
    result = bk.compare(BETS, pair=("p_home", "home_odds,away_odds"))
    assert result.rows["score_b"][0] == pytest.approx(FAIR_SCORE)


def test_a_book_may_be_with_the_questions_or_on_disk(tmp_path):
    forecasts, questions = BETS.select("event", "p_home"), BETS.drop("p_home")
    found = reference_score(forecasts, "home_odds,away_odds", questions=questions)
    assert found == pytest.approx(FAIR_SCORE)
    BETS.write_csv(tmp_path / "bets.csv")
    found = reference_score(tmp_path / "bets.csv", "home_odds,away_odds", rows_in_memory=2)
    assert found == pytest.approx(FAIR_SCORE)


MATCHES = {
    "p_home": [0.5, 0.2, 0.3],
    "p_draw": [0.3, 0.3, 0.3],
    "p_away": [0.2, 0.5, 0.4],
    "odds_home": [1.9, 4.0, 3.0],
    "odds_draw": [3.4, 3.4, None],
    "odds_away": [4.2, 1.9, 2.4],
    "result": ["home", "draw", "away"],
}


def test_columns_go_with_the_options_that_they_name():
    prices = 1 / np.array([[1.9, 3.4, 4.2], [4.0, 3.4, 1.9]])
    errors = prices / prices.sum(axis=1, keepdims=True) - np.eye(3)[:2]
    found = reference_score(MATCHES, "odds_away,odds_home,odds_draw")
    assert found == pytest.approx((errors**2).sum(axis=1).mean())


def test_the_prices_of_only_some_outcomes_are_refused():
    with pytest.raises(bk.UsageError, match="usually sum to 76%"):
        reference_score(MATCHES, "odds_home,odds_away")


def test_a_bid_and_an_ask_give_their_midpoint():
    log = {"p": [0.7, 0.2], "bid": [0.45, 0.0], "ask": [0.55, 0.1], "outcome": ["yes", "no"]}
    assert reference_score(log, "bid,ask") == pytest.approx((0.5**2 + 0.05**2) / 2)


def test_two_columns_beside_picks_may_be_those_of_the_pick_and_the_other_side():
    log = {
        "confidence": [0.9, 0.9],
        "side": ["yes", "no"],
        "odds": [1.25, 1.25],
        "other_odds": [5.0, 5.0],
        "outcome": ["yes", "no"],
    }
    with pytest.raises(bk.UsageError, match="--price-of"):
        bk.returns(log, reference="odds,other_odds")
    assert reference_score(log, "odds,other_odds", price_of="pick") == pytest.approx(0.2**2)
    bets = bk.returns(log, reference="odds,other_odds", price_of="pick")
    assert bets.rows["profit"][0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("analysis", "options"),
    [(bk.returns, {}), (bk.score, {"reference": "odd"}), (bk.compare, {"pair": ("p_home", "odd")})],
)
def test_an_error_offers_only_the_columns_that_could_be_prices(analysis, options):
    with pytest.raises(bk.UsageError) as raised:
        analysis(BETS.with_columns(venue=pl.lit("Leeds"), televised=1), **options)
    assert "'home_odds', 'away_odds'" in str(raised.value)
    assert "venue" not in str(raised.value) and "televised" not in str(raised.value)


def test_a_book_is_sealed_in_a_plan():
    plan = bk.freeze(BETS, reference="home_odds,away_odds")
    assert bk.score(BETS, plan=plan).rows["reference_score"][0] == pytest.approx(FAIR_SCORE)
    with pytest.raises(bk.BrokenPlanError, match="edited"):
        bk.score(BETS.with_columns(pl.col("away_odds").replace(130, 135)), plan=plan)


def test_a_book_calls_for_returns_in_the_report():
    bets = bk.report(BETS, reference="home_odds,away_odds").results["returns"]
    # Home wins at -150, away at -140 and away at +240.
    assert bets.rows["profit"][0] == pytest.approx(100 / 150 + 100 / 140 + 240 / 100)
