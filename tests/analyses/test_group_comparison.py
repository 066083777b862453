"""Groups of forecasters, compared on the questions that they share."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import brierkit as bk


def teams(noises, questions, seed=0, answered=1.0):
    """`noises` has a list for each team, with a figure for each member."""
    rng = np.random.default_rng(seed)
    chance = rng.beta(2, 2, questions)
    outcome = (rng.random(questions) < chance).astype(int)
    members = [
        pl.DataFrame(
            {
                "team": f"t{team}",
                "forecaster": f"t{team}-{member}",
                "question": np.arange(questions),
                "p": np.clip(chance + rng.normal(0, noise, questions), 0.01, 0.99),
                "outcome": outcome,
            }
        )
        for team, noises_in_team in enumerate(noises)
        for member, noise in enumerate(noises_in_team)
    ]
    data = pl.concat(members)
    return data.filter(rng.random(data.height) < answered)


def compared(data, **options):
    return bk.score(data, by="team", pooled=True, columns={"forecaster": "forecaster"}, **options)


def test_one_more_answer_on_a_hard_question_makes_no_difference():
    rows = [
        {"team": team, "forecaster": f"{team}{member}", "question": question, "p": p, "outcome": 1}
        for team in ("control", "trained")
        for member in range(2)
        for question, p in (("easy", 0.9), ("hard", 0.5))
    ]
    result = compared([*rows, rows[1] | {"forecaster": "extra"}])
    assert result.rows["shared_score"].to_list() == approx([0.13, 0.13])
    assert result.rows["difference"].to_list() == approx([0, 0])
    assert result.rows["forecasters"].to_list() == [3, 2]
    assert "0.130 against 0.130" in result.verdict
    assert "no clear difference" in result.verdict
    assert "On the questions that the groups share" in repr(result)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 4))
def test_differences_match_their_literal_definition(seed, count):
    data = teams([[0.1, 0.2, 0.3]] * count, 15, seed, answered=0.3)
    loss = (pl.col("p") - pl.col("outcome")) ** 2
    means = data.group_by("team", "question").agg(own=loss.mean())
    pairs = means.join(means, on="question").filter(pl.col("team") != pl.col("team_right"))
    expected = (
        pairs.group_by("team", "question")
        .agg(pl.col("own").first(), others=pl.col("own_right").mean())
        .group_by("team")
        .agg(pl.len(), pl.col("own", "others").mean())
        .sort("team")
    )
    result = compared(data)
    rows = result.rows.filter(pl.col("shared_n") > 0)
    assert rows["shared_n", "shared_score", "others_score"].to_numpy() == approx(
        expected.drop("team").to_numpy()
    )
    assert rows.select(
        pl.col("difference").is_between("difference_low", "difference_high").all()
    ).item()
    json.dumps(result.to_dict(), allow_nan=False)


def test_with_very_many_questions_it_is_welchs_test_on_the_people():
    data = teams([[0.0, 0.1, 0.2, 0.4], [0.05, 0.1, 0.3, 0.3, 0.5]], 20_000)
    scores = bk.score(data, by="team").rows.partition_by("team")
    expected = stats.ttest_ind(*(team["score"] for team in scores), equal_var=False)
    result = compared(data)
    found = result.rows.row(0, named=True)
    assert (found["difference_low"], found["difference_high"]) == approx(
        tuple(expected.confidence_interval()), abs=1e-3
    )
    assert "too few forecasters" in result.verdict


def test_a_real_difference_between_large_groups_is_clear():
    result = compared(teams([[0.3] * 15, [0.1] * 15], 100))
    assert result.verdict.startswith("On the 100 questions that they share, team=t1 scored 0.")
    assert "for team=t0: clearly better." in result.verdict


def test_people_in_both_groups_are_paired_with_themselves():
    noises = np.linspace(0.01, 0.5, 8)
    apart = teams([noises, noises + 0.05], 2_000)
    paired = apart.with_columns(pl.col("forecaster").str.slice(3))
    assert "no clear difference" in compared(apart).verdict
    assert "clearly better" in compared(paired).verdict


def test_one_person_says_nothing_of_a_group_unless_there_is_only_one():
    data = teams([[0.0], [0.4]], 500)
    assert compared(data).rows["difference_high"].to_list() == [np.inf, np.inf]
    assert "clearly better" in compared(data.with_columns(forecaster=pl.lit("model"))).verdict


def test_groups_that_share_no_question_are_not_compared():
    data = teams([[0.1, 0.2], [0.1, 0.2]], 10)
    data = data.with_columns(
        team=pl.when(pl.col("question") == 0).then("team").otherwise(pl.lit("t0"))
    ).filter((pl.col("question") > 0) | (pl.col("team") == "t1"))
    weightless = teams([[0.1], [0.2]], 2).with_columns(weight=0)
    assert "share no question" in compared(weightless).verdict
    assert "difference" not in compared(data).rows  # the column describes the questions


def test_confidos_scale_turns_the_difference_round():
    data = teams([[0.1] * 3, [0.3] * 3], 50)
    plain, shown = compared(data), compared(data, scale="confido")
    assert shown.rows["difference_low"].to_list() == approx(-4 * plain.rows["difference_high"])
    assert "team=t0 scored" in shown.verdict


@pytest.mark.parametrize("certain", [0.0, 1.0])
def test_an_infinite_log_score_is_no_crash(certain):
    data = teams([[0.1] * 2, [0.3] * 2], 20)
    result = compared(data.with_columns(p=data["p"].scatter(0, certain)), rule="log")
    assert "clearly better" not in result.verdict
    assert "nan" not in repr(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_equal_forecasts_differ_by_nothing():
    result = compared(teams([[0] * 7, [0] * 11, [0] * 13], 40, answered=0.8).with_columns(p=0.5))
    assert result.rows["difference"].to_list() == [0, 0, 0]
    assert "clearly better" not in result.verdict


def test_numbers_are_compared_too():
    data = teams([[0.05] * 12, [0.3] * 12], 200).rename({"p": "value"})
    result = compared(data.with_columns(quantile=0.5, outcome=pl.col("outcome") * 1.5 - 0.25))
    assert result.rows["shared_score"].to_list() == approx(result.rows["score"].to_list())
    assert result.rows["difference_low"][0] < result.rows["difference"][0]
