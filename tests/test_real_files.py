"""Real forecasts, against the figures that come with them."""

import polars as pl
from pytest import approx

import brierkit as bk


def test_nfl_games(shared):
    result = bk.score(
        shared / "fivethirtyeight/nfl_games.csv", columns={"p": "prob1", "outcome": "prob1_outcome"}
    )
    assert result.rows.select("score", "skill").row(0) == approx((0.220826, 0.108722), abs=1e-6)
    assert result.counts.excluded == {"annulled": 7}


def test_world_cup(shared):
    sides = ["prob1", "probtie", "prob2"]
    data = bk.read(
        shared / "fivethirtyeight/world_cup_matches_men.csv",
        columns={"p": sides, "outcome": [f"{side}_outcome" for side in sides]},
    )
    scores = [bk.score(data, rule=rule).rows["score"][0] for rule in ("brier", "rps", "log")]
    assert scores == approx([0.537532, 0.408029, 0.899169], abs=1e-6)


def test_good_judgment(shared):
    data = bk.read(
        shared / "gjp/survey_fcasts_yr1_week1.csv",
        questions=shared / "gjp/ifps.csv",
        skip_invalid=True,
    )
    scores = [bk.score(data, at=at, pooled=True).rows["score"][0] for at in ("first", "last")]
    assert scores == approx([0.504452, 0.504415], abs=1e-6)


def test_predictionbook(shared):
    folder = shared / "predictionbook"
    data = bk.read(
        folder / "forecasts.csv.gz",
        questions=folder / "questions.csv.gz",
        annulled="-1",
        columns={"closes": ""},
    )
    timing = {"every": "continuous", "after_close": "stop"}
    assert bk.score(data, pooled=True, **timing).rows["score"][0] == approx(0.159970, abs=1e-6)
    expected = pl.read_csv(folder / "expected_by_user.csv").sort("user")
    for column, options in {"brier_time_weighted": timing, "brier_last": {"at": "last"}}.items():
        scores = bk.score(data, **options).rows["score"]
        assert scores.to_list() == approx(expected[column].to_list(), abs=1e-9)
