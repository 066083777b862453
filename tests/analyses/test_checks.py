from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import brierkit as bk

START = datetime(2025, 1, 1)
CHECKS = {
    *("few_questions", "few_clusters", "low_coverage", "selection", "weights_follow_outcomes"),
    *("durations_follow_outcomes", "early_resolutions", "knows_the_answer"),
}


def clean(seed=0, near_certain=False):
    """Five calibrated forecasters, who skip at random and update once, on 200 questions."""
    rng = np.random.default_rng(seed)
    chance = rng.beta(2, 2, 200)
    if near_certain:
        chance = np.where(
            rng.random(200) < 0.9, np.abs(chance.round() - rng.beta(1, 49, 200)), chance
        )
    questions = pl.DataFrame(
        {
            "question": np.arange(200),
            "p": chance,
            "outcome": (rng.random(200) < chance).astype(int),
            "weight": rng.uniform(1, 3, 200),
            "resolves": [START + timedelta(days=int(days)) for days in rng.integers(30, 60, 200)],
        }
    )
    pairs = questions.join(pl.DataFrame({"forecaster": list("abcde")}), how="cross")
    pairs = pairs.filter(rng.random(pairs.height) < 0.8)
    later = pairs.with_columns(pl.col("p") * 0.999, time=START + timedelta(days=10))
    return pl.concat([pairs.with_columns(time=START), later])


def found(data, **options):
    return {n.code: n.message for n in bk.score(data, **options).notes if n.code in CHECKS}


@pytest.mark.parametrize("near_certain", [False, True])
def test_clean_data_gets_no_noise(near_certain):
    assert [found(clean(seed, near_certain)) for seed in range(10)] == [{}] * 10


def test_few_questions_and_clusters():
    assert "12 questions" in found(clean().filter(pl.col("question") < 12))["few_questions"]
    assert (
        "4 clusters" in found(clean().with_columns(cluster=pl.col("question") % 4))["few_clusters"]
    )


def test_low_coverage():
    data = clean().filter((pl.col("forecaster") != "a") | (pl.col("question") < 40))
    assert "1 of 5" in found(data)["low_coverage"]


@pytest.mark.parametrize("options", [{}, {"forecaster": "a"}])
def test_skipping_the_hard_questions(options):
    data = clean().filter((pl.col("forecaster") != "a") | ((pl.col("p") - 0.5).abs() > 0.33))
    assert "'a' skipped" in found(data, **options)["selection"]


def test_weights_that_follow_outcomes():
    data = clean().with_columns(pl.col("weight") * (1 + pl.col("outcome")))
    assert set(found(data)) == {"weights_follow_outcomes"}


def test_durations_that_follow_outcomes_give_the_first_score():
    data = clean().with_columns(pl.col("resolves") - pl.duration(days=15 * pl.col("outcome")))
    first = bk.score(data, at="first", pooled=True).rows["score"][0]
    assert f"{first:.6f}" in found(data, every="continuous")["durations_follow_outcomes"]
    assert found(data) == found(data, after_close="longest") == {}
    assert found(data.with_columns(closes=START + timedelta(days=60))) == {}


def test_with_no_close_the_default_does_not_reward_exaggeration():
    """Will it happen within 100 days, at a constant hazard that makes it an even chance?"""
    hazard, rows = np.log(2) / 100, []
    for question, share in enumerate(np.arange(0.5, 200) / 200):
        ran = min(-np.log(1 - share) / hazard, 100)
        for day in range(0, int(np.ceil(ran)), 4):
            honest = 1 - np.exp(-hazard * (100 - day))
            facts = {"outcome": int(ran < 100), "resolves": START + timedelta(days=ran)}
            rows += [
                {"question": question, "forecaster": who, "time": START + timedelta(day), "p": p}
                | facts
                for who, p in (("honest", honest), ("inflated", honest**0.5))
            ]
    data = pl.DataFrame(rows)
    planned = bk.score(data.with_columns(closes=START + timedelta(days=100)), every="continuous")
    longest = bk.score(data, after_close="longest").rows["score"]
    assert longest.to_list() == pytest.approx(planned.rows["score"].to_list())
    assert bk.score(data).rows["score"].to_list() == pytest.approx([0.25, 1 - 0.5**0.5])
    assert bk.leaderboard(data).rows["forecaster"][0] == "honest"
    assert bk.leaderboard(data, after_close="prorate").rows["forecaster"][0] == "inflated"


def test_only_early_resolutions_so_far():
    data = clean().with_columns(
        pl.col("outcome").replace(0, None), closes=START + timedelta(days=365)
    )
    assert "ahead of schedule" in found(data)["early_resolutions"]


def test_a_final_price_knows_the_answer():
    days = [START + timedelta(days=days) for days in (0, 9, 10)]
    data = pl.DataFrame(
        {"question": "q", "time": days[:2], "p": [0.5, 0.99], "outcome": 1, "closes": days[2]}
    )
    scores = [
        bk.score(data, **timing).rows["score"][0] for timing in ({"at": "last"}, {"at": "50%"}, {})
    ]
    assert scores == pytest.approx([0.0001, 0.25, 0.22501])
    assert "knows_the_answer" in found(data, at="last")
    assert "knows_the_answer" not in found(data) | found(data, at="50%")


def test_certainty_of_both_outcomes_is_suspect_but_of_rare_events_is_not():
    dated = {"question": list(range(40)), "time": [START] * 40}
    outcome = [0, 1] * 20
    sure = {"p": [abs(y - 0.01) for y in outcome], "outcome": outcome}
    assert "40 of 40" in found(sure | dated)["knows_the_answer"]
    assert found({"p": [0.01] * 40, "outcome": [0] * 40} | dated) == {}


def test_a_good_classifier_is_not_suspected_of_knowing_the_answers():
    outcome = [0, 1] * 200
    assert found({"p": [abs(y - 0.005) for y in outcome], "outcome": outcome}) == {}


def test_options_that_share_a_questions_weight_do_not_look_like_hindsight():
    rows = [
        {"question": f"{event}-{option}", "cluster": event, "weight": 1 / size}
        | {"p": 1 / size, "outcome": int(option == 0)}
        for event, size in enumerate([2, 3, 10] * 30)
        for option in range(size)
    ]
    assert found(rows) == {}


def test_a_paired_comparison_is_not_warned_about_raw_scores():
    data = clean().filter((pl.col("forecaster") != "a") | ((pl.col("p") - 0.5).abs() > 0.33))
    assert {"low_coverage", "selection"} <= found(data).keys()
    assert not CHECKS & {note.code for note in bk.compare(data, "a", "b").notes}
