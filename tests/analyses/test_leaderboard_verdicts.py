"""The leaderboard on inputs that once misled it: thin records, thrown questions, large fields."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from contests import METHODS, answers, codes, column, contest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import tables, tournament
from pytest import approx
from scipy.signal import lfilter
from scipy.special import expit

import brierkit as bk


def thrown(helped, thrower, questions, said=(0.99, 0.01)):
    """Extra questions that only these two answer, the second of them badly."""
    rows = [
        {"question": 1000 + number, "forecaster": who, "p": p, "outcome": 1}
        for number in range(questions)
        for who, p in zip((helped, thrower), said, strict=True)
    ]
    return pl.DataFrame(rows)


@pytest.fixture(scope="module")
def acx(shared):
    folder = shared / "acx2023"
    return bk.read(
        folder / "blind_mode_wide.csv",
        questions=folder / "questions.csv",
        columns={"p": "q*", "forecaster": "entrant"},
        wide="questions",
    )


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([{}, {"rule": "log", "floor": 0.01}]))
def test_no_figure_is_an_impossible_score(seed, options):
    data = contest([0.1, 0.3, 0.5, 1, 1, 2, 2, 2], 12, seed, answered=0.25)
    figures = bk.leaderboard(data, **options).rows["rating", "adjusted", "low", "high"]
    highest = -np.log(0.01) if options else 1
    assert figures.select(pl.all_horizontal(pl.all().is_between(0, highest)).all()).item()


def test_a_clipped_score_is_still_explained_in_full():
    data = pl.concat([contest([0.1, 0.2, 0.3], 40), thrown("new", "f2", 1)])
    board = bk.leaderboard(data).rows
    assert board.filter(forecaster="new")["adjusted"].item() == 0
    level = np.average(board["score"], weights=board["evidence"])
    moved = bk.leaderboard(data, explain="new").rows["contribution"].sum()
    assert moved == approx(board.filter(forecaster="new")["rating"].item() - level)


@pytest.mark.parametrize("questions", [5, 20, 200])
@pytest.mark.parametrize("helped", ["tenth", "newcomer"])
def test_one_opponent_cannot_hand_over_the_lead(questions, helped):
    data = contest(np.linspace(0.02, 0.35, 20), 50)
    before = bk.leaderboard(data).rows["forecaster"]
    name = before[9] if helped == "tenth" else "new"
    after = bk.leaderboard(pl.concat([data, thrown(name, before[15], questions)]))
    assert after.rows["forecaster"][0] == before[0]
    assert column(after, "evidence")[before[15]] < 52
    assert "discounted_questions" in codes(after)


def test_a_bystander_does_not_hide_thrown_questions():
    data = contest(np.linspace(0.02, 0.35, 20), 50)
    before = bk.leaderboard(data).rows["forecaster"]
    extra = thrown(before[9], before[15], 20)
    bystander = extra.head(40).filter(p=0.99).with_columns(forecaster=pl.lit(before[12]), p=0.7)
    assert bk.leaderboard(pl.concat([data, extra, bystander])).rows["forecaster"][0] == before[0]


def test_honest_questions_between_two_keep_their_weight():
    data = contest([0.05, 0.3, *[0.2] * 8], 350)
    data = data.filter((pl.col("question") < 50) | pl.col("forecaster").is_in(["f0", "f1"]))
    result = bk.leaderboard(data)
    assert column(result, "evidence")["f0"] == approx(350)
    assert "discounted_questions" not in codes(result)


def test_the_verdict_is_the_main_groups():
    data = pl.concat([contest([0.0, 0.4, 0.4], 900), thrown("x", "y", 3)])
    verdict = bk.leaderboard(data).verdict
    assert verdict.startswith("f0 is clearly the best of 3 forecasters, with a score of 0.")
    assert verdict.endswith("Another 2, who met none of these, are ranked apart.")


def test_where_everyone_answered_everything_one_number_is_shown():
    data = contest([0.05, 0.2, 0.3], 40)
    header = next(line for line in repr(bk.leaderboard(data)).splitlines() if "Could be" in line)
    assert "Score" in header and "Rating" not in header and "Adjusted" not in header
    assert "Rating  Adjusted" in repr(bk.leaderboard(data[1:]))


@pytest.mark.parametrize("timing", ["answers", "form"])
def test_single_answers_with_no_close_rank_in_the_order_of_the_scores(timing):
    entered = pl.col("forecaster").str.slice(1).cast(pl.Int64)
    data = contest([0.2] * 25, 7).with_columns(
        time=datetime(2025, 7, 1) + pl.duration(days=entered),
        resolves=datetime(2025, 8, 1) + pl.duration(days=20 * pl.col("question")),
    )
    rows = bk.leaderboard(data, timing=timing).rows
    assert rows["score"].is_sorted()
    assert rows["adjusted"].to_list() == approx(rows["score"].to_list())


@pytest.mark.parametrize("dates", [(), ("resolves",), ("closes",)])
def test_a_july_forecast_is_not_set_against_one_from_november(dates):
    said = [("early", 7, 0.5), ("early", 10, 0.95), ("late", 11, 0.8)]
    ends = dict.fromkeys(dates, datetime(2025, 12, 1, tzinfo=UTC))
    data = [
        {"question": q, "forecaster": who, "time": datetime(2025, month, 1), "p": p, "outcome": 1}
        | ends
        for q in "abc"
        for who, month, p in said
    ]
    assert column(bk.leaderboard(data), "rank") == {"early": 1, "late": 2}


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_the_score_column_is_the_scorecards(method, seed):
    forecasts, questions = tables(*tournament(seed))
    data = bk.read(forecasts, questions=questions)
    board, card = bk.leaderboard(data, method=method), bk.score(data)
    for name in ("score", "n", "coverage"):
        assert column(board, name) == approx(column(card, name))
    assert board.counts == card.counts


def test_a_dense_field_rules_out_those_who_are_clearly_worse_than_its_panel(monkeypatch):
    data = bk.read(contest(np.linspace(0.02, 0.35, 300), 50))
    contenders = bk.leaderboard(data).rows["could_be_first"].sum()
    monkeypatch.setattr("brierkit.analyses.leaderboard.first_place.LEAST_CANDIDATES", 1000)
    assert contenders < 0.9 * bk.leaderboard(data).rows["could_be_first"].sum()


@pytest.mark.parametrize("noises", [[0.2] * 100, [0.02] * 20 + [0.3] * 80])
def test_a_panel_rules_out_few_of_the_best_however_many_tie(noises):
    trials = [
        contest(noises, 30, seed).with_columns(pl.col("question") + 30 * seed, trial=seed)
        for seed in range(20)
    ]
    rows = bk.leaderboard(pl.concat(trials), by="trial").rows
    best = [f"f{number}" for number, noise in enumerate(noises) if noise == min(noises)]
    assert rows.filter(pl.col("forecaster").is_in(best))["could_be_first"].mean() > 0.94


@pytest.mark.parametrize("rule", ["brier", "log"])
def test_a_dense_field_of_options_has_a_panel_too(rule):
    rng = np.random.default_rng(0)
    who, question, option = np.indices((60, 40, 3)).reshape(3, -1)
    chances = rng.dirichlet([1, 1, 1], 40)
    said = chances * np.exp(np.linspace(0, 2, 60)[:, None, None] * rng.normal(size=(60, 40, 3)))
    happened = (rng.random(40)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    data = {"forecaster": who, "question": question, "option": option.astype(str)}
    data |= {"p": (said / said.sum(axis=2, keepdims=True)).ravel()}
    data |= {"outcome": happened[question].astype(str)}
    contenders = column(bk.leaderboard(pl.DataFrame(data), rule=rule), "could_be_first")
    assert contenders["0"]
    assert sum(contenders.values()) < 45


@pytest.mark.parametrize("declared", [True, False])
def test_a_series_with_lasting_errors_names_few_false_winners(declared):
    rng, trials, days = np.random.default_rng(0), 150, 100
    trial, who, day = np.indices((trials, 3, days)).reshape(3, -1)
    noise = lfilter([0.6], [1, -0.8], rng.normal(size=(trials, 4, days)))
    error, weather = noise[:, :3].ravel(), noise[:, 3]
    data = pl.DataFrame(
        {"trial": trial, "forecaster": who, "question": trial * days + day, "p": expit(2 * error)}
    ).with_columns(outcome=pl.Series(weather[trial, day] > 0))
    independent = bk.leaderboard(data, by="trial").rows["could_be_first"].mean()
    if not declared:
        data = data.with_columns(resolves=date(2025, 1, 1) + timedelta(1) * pl.lit(pl.Series(day)))
    result = bk.leaderboard(data, by="trial", series=declared)
    assert independent < 0.85 < 0.92 < result.rows["could_be_first"].mean()
    assert "series" in result.protocol.words["evidence"]


def test_two_clusters_are_too_few():
    data = contest([0.0, 0.4, 0.4], 400).with_columns(cluster=pl.col("question") % 2)
    assert "too few clusters to tell" in bk.leaderboard(data).verdict


def test_rankings_by_a_column_are_summed_up():
    data = answers(a={1: 0.9, 2: 0.6}, b={1: 0.8, 2: 0.7})
    assert bk.leaderboard(data, by="question").verdict == (
        "2 groups are ranked apart: in 2 there are too few questions to tell who is best."
    )


def test_predictionbook_is_led_by_a_long_record(shared):
    folder = shared / "predictionbook"
    result = bk.leaderboard(
        folder / "forecasts.csv.gz", questions=folder / "questions.csv.gz", annulled="-1"
    )
    figures = result.rows["rating", "adjusted", "low", "high"].drop_nulls().to_numpy()
    assert 0 <= figures.min() < figures.max() <= 1
    leader = result.rows.row(0, named=True)
    assert leader["n"] > 100
    assert result.verdict.startswith(f"{leader['forecaster']} ranks first")


def test_acx_rules_out_a_third_of_its_entrants(acx):
    assert 1_900 < bk.leaderboard(acx).rows["could_be_first"].sum() <= 2_200


def test_the_party_form_ranks_by_score(shared):
    folder = shared / "messy_logs"
    rows = bk.leaderboard(
        folder / "party_form_responses.csv", questions=folder / "party_form_outcomes.csv"
    ).rows
    assert rows["score"].is_sorted()
    assert (rows["score"][0], rows["score"][-1]) == approx((0.127143, 0.419643), abs=1e-6)


def test_two_rounds_of_a_hub_are_too_few(shared):
    result = bk.leaderboard(shared / "hubverse" / "hub", where={"output_type": "quantile"})
    assert "too few rounds to tell" in result.verdict
    assert result.rows["could_be_first"].all()
