"""The commands agree with each other, and each opening sentence gives an estimate."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import brierkit as bk

START = np.datetime64("2024-01-01")


def contest(size=3, questions=40):
    """Everyone answers every question once."""
    rng = np.random.default_rng(0)
    who, question = np.indices((size, questions)).reshape(2, -1)
    return pl.DataFrame(
        {
            "forecaster": who.astype(str),
            "question": question,
            "p": rng.uniform(0.05, 0.95, len(who)),
            "outcome": (rng.random(questions) < 0.5)[question],
        }
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"rule": "log"}, {"scale": "confido"}, {"series": True}, {"by": "half"}],
    ids=str,
)
@pytest.mark.parametrize("method", ["adjusted", "score"])
def test_a_board_that_ranks_by_score_has_the_scorecards_intervals(method, options):
    table = contest().with_columns(half=pl.col("question") < 20)
    board, card = (
        result.rows.sort("forecaster", "score").select("score", "low", "high").to_numpy()
        for result in (bk.leaderboard(table, method=method, **options), bk.score(table, **options))
    )
    assert board == approx(card)


@pytest.mark.parametrize("analysis", [bk.calibration, bk.leaderboard, bk.compare])
@pytest.mark.parametrize("updates", [0, 1, 2])
def test_updates_that_do_not_count_are_never_passed_over_in_silence(analysis, updates):
    table = pl.concat(
        contest(size=2).with_columns(pl.col("p") * 0.9**day, time=START + day, resolves=START + 30)
        for day in range(updates + 1)
    )
    result = analysis(table)
    counted = f"({80 * updates} of the {80 * (updates + 1)} forecasts)"
    assert any(counted in note.message for note in result.notes) == (updates > 0)
    assert (counted in result.verdict) == (updates == 2)
    with_closes = analysis(table.rename({"resolves": "closes"}))
    assert "unused_updates" not in {note.code for note in with_closes.notes}


def test_with_no_skill_to_give_the_verdict_leads_with_the_score():
    verdict = bk.score({"p": [0.9] * 50, "outcome": [1] * 50}).verdict
    assert verdict.startswith("These forecasts score 0.01 on 50 questions. There is no skill")
    assert verdict.endswith("They did beat a coin, with 96% less error.")
    medians = contest().select(
        "forecaster",
        "question",
        quantile=0.5,
        outcome=0.0,
        value=pl.col("forecaster").cast(int) + 1,
    )
    assert bk.score(medians).verdict.startswith("The 3 scores run from 1 to 3.")


def test_several_forecasters_get_their_range_of_skill():
    table = contest(size=2, questions=200)
    assert "had the same error as" in bk.score(table.with_columns(p=0.5), reference=0.5).verdict
    miss = pl.when(forecaster="0").then(0.1).otherwise(0.2)
    sharp = table.with_columns(p=pl.when("outcome").then(1 - miss).otherwise(miss))
    verdict = bk.score(sharp, reference=0.5).verdict
    assert verdict.endswith("each is clearly better.")
    assert verdict.startswith("Both forecasters had from 96% less to 84% less error than")


def test_one_clear_winner_in_a_large_field_may_be_luck():
    table = contest(size=80).with_columns(
        p=pl.when(forecaster="0").then(0.1 + 0.8 * pl.col("outcome")).otherwise("p")
    )
    assert "Luck alone can put up to 1 in 40" in bk.score(table).verdict
    assert "Luck" not in bk.score(table.head(120)).verdict


def test_forecasts_of_the_other_outcome_point_the_wrong_way():
    table = {"p": [0.8] * 100 + [0.2] * 100, "outcome": [1] * 20 + [0] * 100 + [1] * 80}
    assert "point the wrong way" in bk.calibration(table).verdict


def test_misses_at_certainty_are_counted_in_the_verdict():
    outcome = [1] * 400 + [0] * 100 + [1] * 100 + [0] * 400 + [0, 0]
    table = {"p": [0.8] * 500 + [0.2] * 500 + [1.0] * 2, "outcome": outcome}
    assert bk.calibration(table).verdict.endswith("did not (2 times).")


def test_a_short_record_in_many_clusters_has_too_few_questions_in_both_commands():
    table = contest(questions=25).with_columns(
        cluster=pl.col("question").clip(0, 17), p=0.45 + pl.col("p") / 10
    )
    assert "too few questions" in bk.score(table).verdict
    assert "too few questions" in bk.leaderboard(table).verdict


@pytest.mark.parametrize(
    ("dates", "opening"), [(40, "Too few dates (40)"), (80, "On 80 questions")]
)
def test_a_short_series_is_not_called_free_of_miscalibration(dates, opening):
    days = np.arange(dates)
    table = pl.DataFrame({"date": START + days, "p": 0.5, "outcome": days % 2})
    assert bk.calibration(table).verdict.startswith(opening)
