import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from contests import METHODS, answers, codes, column, contest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import tables, tournament
from literal_ranking import LiteralRanking
from pytest import approx
from scipy.special import expit

import brierkit as bk
from brierkit.analyses.leaderboard import pairwise, ranks
from brierkit.stats import relative_skill

PROTOCOLS = [
    {"every": "continuous"},
    {"every": "continuous", "after_close": "stop", "rule": "log"},
    {"every": "3h", "max_age": "7h", "rule": "spherical"},
    {"every": "continuous", "before_first": "uniform"},
    {"every": "2h", "before_first": "crowd"},
    {"at": "50%"},
    {"at": "+6h", "before_first": "uniform"},
    {"at": "first"},
    {"at": "last", "before_first": "uniform"},
]


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=18)
@given(st.integers(0, 10**6), st.sampled_from(PROTOCOLS), st.sampled_from([(0,), (0, 3, 4)]))
def test_ratings_match_their_literal_definitions(method, seed, options, widths):
    asked, made = tournament(seed, widths)
    forecasts, questions = tables(asked, made)
    result = bk.leaderboard(forecasts, questions=questions, method=method, **options)
    literal = LiteralRanking(asked, made, **options)
    rated = {who: value for who, value in column(result, "rating").items() if value is not None}
    assert rated == approx(literal.ratings(method), abs=1e-11)
    for row in result.rows.drop_nulls("rank").to_dicts():
        assert row["rank_low"] <= row["rank"] <= row["rank_high"] <= len(rated)
        assert row["low"] <= row["adjusted"] <= row["high"]
        if method == "adjusted":
            expected = literal.adjusted()[row["forecaster"]][1:]
            assert (row["adjusted"], row["evidence"]) == approx(expected, abs=1e-11)
    json.dumps(result.to_dict(), allow_nan=False)
    assert max(map(len, repr(result).splitlines())) <= 80


@pytest.mark.parametrize("method", METHODS)
def test_row_order_and_shard_size_change_nothing(method, monkeypatch):
    data = contest([0.05, 0.1, 0.2, 0.3, 0.3], 60, answered=0.4)
    expected = bk.leaderboard(data, method=method).rows
    monkeypatch.setattr("brierkit.engine.batches.BATCH_SIZE", 16)
    monkeypatch.setattr(relative_skill, "LARGE_BLOCK", 9)
    found = bk.leaderboard(data.sample(fraction=1, shuffle=True, seed=1), method=method).rows
    assert found["forecaster"].equals(expected["forecaster"])
    figures = [rows.drop("forecaster").to_numpy() for rows in (found, expected)]
    assert figures[0] == approx(figures[1], abs=1e-12)


def test_when_everyone_answers_everything_adjusted_is_the_score():
    rows = bk.leaderboard(contest([0.05, 0.1, 0.2, 0.3], 30)).rows
    assert rows["adjusted"].to_list() == approx(rows["score"].to_list())
    assert rows["rating"].to_list() == approx(
        ((rows["score"] + rows["score"].mean()) / 2).to_list()
    )
    assert rows["score"].is_sorted()


@pytest.mark.parametrize("rule", ["brier", "log"])
def test_the_score_method_repeats_the_scorecard(rule):
    data = contest([0.05, 0.2, 0.3], 40, answered=0.7)
    board = bk.leaderboard(data, method="score", rule=rule)
    for name in ("score", "low", "high", "n", "coverage"):
        assert column(board, name) == approx(column(bk.score(data, rule=rule), name))
    assert "unmatched_ranking" in codes(board)


def test_two_lucky_answers_do_not_win():
    data = contest([0.02, 0.2, 0.25, 0.3])
    lucky = data.filter(forecaster="f0").sort((pl.col("p") - 0.5).abs()).head(2)
    data = pl.concat(
        [data, lucky.with_columns(forecaster=pl.lit("lucky"), p=pl.col("outcome") * 1.0)]
    )
    assert column(bk.leaderboard(data, method="score"), "rank")["lucky"] == 1
    assert column(bk.leaderboard(data), "rank")["f0"] == 1


def test_the_verdict_names_a_winner_only_when_one_is_clear():
    clear = bk.leaderboard(contest([0.0, 0.4, 0.4], 1500))
    best, second = clear.rows["score"].head(2)
    assert clear.verdict == (
        f"f0 is clearly the best of 3 forecasters, with a score of {best:.3f} on 1,500 questions "
        f"(next: {second:.3f})."
    )
    assert column(clear, "could_be_first") == {"f0": True, "f1": False, "f2": False}
    assert column(clear, "rank_low")["f2"] == 2
    close = bk.leaderboard(contest([0.1, 0.1, 0.1], 20))
    assert "too few questions to tell" in close.verdict
    assert close.rows["could_be_first"].all()
    plenty = bk.leaderboard(contest([0.1, 0.1, 0.1], 2000, seed=1))
    assert "no clear difference" in plenty.verdict
    assert "too few" not in plenty.verdict


def repeated(trials, noises, questions, numeric=False, **options):
    """Many contests ranked in one call. The truth is in order of name, and of `noises`."""
    rng = np.random.default_rng(0)
    who, question = np.indices((len(noises), trials * questions)).reshape(2, -1)
    error, size = np.array(noises)[who] * rng.normal(size=len(who)), trials * questions
    if numeric:
        scale = rng.lognormal(0, 1.5, size)
        said = {"quantile": 0.5, "value": scale[question] * error}
        outcome = scale * rng.normal(size=size)
    else:
        odds = rng.normal(options.pop("centre", 0), 1, size)
        said, outcome = {"p": expit(odds[question] + error)}, rng.random(size) < expit(odds)
    data = {"trial": question // questions, "question": question, "forecaster": who} | said
    rows = bk.leaderboard(
        pl.DataFrame(data | {"outcome": outcome[question]}), by="trial", **options
    )
    return rows.rows.with_columns(place=pl.col("forecaster").cast(pl.Int64) + 1)


@pytest.mark.parametrize("size", [4, 20, 150])
def test_rank_intervals_hold_under_ties_and_are_not_needlessly_wide(size):
    rows = repeated(600 // size, [0.7] * size, 200)
    assert 0.9 < rows["could_be_first"].mean() < 0.99
    assert (rows["rank_high"] == size).mean() > 0.9


def test_shared_luck_cancels_between_two_who_differ_little():
    """The first is a little nearer the truth every time; the third's noise blurs the crowd."""
    data = contest([0.0, 0.0, 0.5], 100)
    nearer = (pl.col("outcome") - pl.col("p")) * 0.1 * (pl.col("forecaster") == "f0")
    rows = bk.leaderboard(data.with_columns(pl.col("p") + nearer)).rows
    assert rows["could_be_first"].to_list() == [True, False, False]


def test_a_panel_never_claims_much_more_than_every_pair_would(monkeypatch):
    data = bk.read(contest(np.linspace(0.01, 0.5, 60), 600))
    whole = bk.leaderboard(data).rows
    monkeypatch.setattr(ranks, "SAMPLE_SIZES", (20, 20))
    panel = bk.leaderboard(data).rows
    for wider in (whole["rank_low"] - panel["rank_low"], panel["rank_high"] - whole["rank_high"]):
        assert 0 <= wider.mean() < 4


@pytest.mark.parametrize("options", [{"numeric": True}, {"method": "pairwise", "centre": -4}])
def test_relative_skill_is_covered_when_few_questions_make_most_of_the_score(options):
    rows = repeated(200, [0.5] * 5, 30, **options)
    assert ((rows["low"] < 1) & (rows["high"] > 1)).mean() > 0.93


def test_ties_share_the_better_rank():
    result = bk.leaderboard(answers(a={1: 0.7, 2: 0.9}, b={1: 0.9, 2: 0.7}, c={1: 0.5, 2: 0.5}))
    assert column(result, "rank") == {"a": 1, "b": 1, "c": 3}


@pytest.mark.parametrize("method", ["adjusted", "peer", "median-relative", "pairwise"])
def test_disconnected_groups_are_ranked_apart(method):
    data = answers(a={1: 0.9}, b={1: 0.8}, c={2: 0.2}, d={2: 0.3}, e={2: 0.4}, alone={3: 1.0})
    result = bk.leaderboard(data, method=method)
    assert result.rows.select("forecaster", "group", "rank").rows() == [
        *[("e", 1, 1), ("d", 1, 2), ("c", 1, 3), ("a", 2, 1), ("b", 2, 2), ("alone", None, None)]
    ]
    assert column(result, "score")["alone"] == 0
    assert {"disconnected", "no_overlap"} <= codes(result)
    assert "Not ranked" in repr(result)


def test_a_thin_link_between_cohorts_decides_nothing():
    early = contest([0.1] * 6, 2000)
    late = early.with_columns(pl.col("question") + 2000, forecaster="late-" + pl.col("forecaster"))
    # One answer is all that says how the late cohort compares with the early one.
    bridge = late.head(1).with_columns(forecaster=pl.lit("f0"), p=pl.col("p") + 0.1)
    rows = bk.leaderboard(pl.concat([early, late, bridge])).rows
    assert rows["adjusted"].max() - rows["adjusted"].min() > 0.03
    assert rows["could_be_first"].all()


def test_a_question_with_one_forecaster_moves_nothing():
    shared, solo = answers(a={1: 0.8}, b={1: 0.6}), answers(a={2: 0.3})
    relative = bk.leaderboard(shared + solo, method="median-relative")
    assert column(relative, "rating") == approx({"a": -0.06, "b": 0.06})
    assert column(relative, "evidence") == {"a": 1, "b": 1}
    for method in set(METHODS) - {"score"}:
        ratings = (
            column(bk.leaderboard(d, method=method), "rating") for d in (shared + solo, shared)
        )
        assert next(ratings) == approx(next(ratings))


def test_reposting_and_late_forecasts_earn_nothing():
    start = datetime(2025, 1, 1)
    said = [("a", 0, 0.5), ("a", 9, 0.9), ("b", 0, 0.5), ("c", 12, 1.0)]
    said += [("b", 9 + repost / 10, 0.9) for repost in range(9)]
    question = {"question": "q", "outcome": 1, "opens": start, "closes": start + timedelta(10)}
    data = [question | {"forecaster": w, "time": start + timedelta(d), "p": p} for w, d, p in said]
    result = bk.leaderboard(data)
    assert column(result, "adjusted") == approx({"a": 0.226, "b": 0.226})
    assert column(result, "rank") == {"a": 1, "b": 1}
    assert result.counts.excluded == {"late": 1}


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_relative_and_zero_means_absent(method):
    data = contest([0.1, 0.2, 0.3], 12, answered=0.8)
    weight = pl.col("question") % 3
    expected = bk.leaderboard(data.with_columns(weight=weight).filter(weight > 0), method=method)
    for scale in (1, 1e300):
        found = bk.leaderboard(data.with_columns(weight=weight * scale), method=method)
        factor = scale if method in ("peer", "median-relative") else 1
        assert (found.rows["rating"] / factor).to_list() == approx(
            expected.rows["rating"].to_list()
        )
        assert column(found, "evidence") == approx(column(expected, "evidence"))


def test_a_weight_that_dwarfs_the_rest_is_all_that_counts():
    light = [row | {"weight": 1.0} for row in answers(c={2: 0.6}, d={2: 0.7})]
    heavy = [row | {"weight": 1e200} for row in answers(a={1: 0.9}, b={1: 0.8})]
    assert column(bk.leaderboard(heavy + light), "rank") == {"a": 1, "b": 2, "c": None, "d": None}


def test_equal_forecasts_tie_whatever_the_weight():
    data = [row | {"weight": 3} for row in answers(a={1: 0.9}, b={1: 0.9})]
    assert bk.leaderboard(data).rows.select("rank", "rating").rows() == [(1, approx(0.01))] * 2


def test_copies_of_a_question_in_one_cluster_add_no_certainty():
    data = contest([0.05, 0.2, 0.3], 30).with_columns(cluster="question")
    copies = pl.concat(data.with_columns(pl.col("question") + 100 * copy) for copy in range(5))
    for name in ("adjusted", "low", "high"):
        assert column(bk.leaderboard(copies), name) == approx(column(bk.leaderboard(data), name))


def test_showing_one_forecaster_keeps_their_place():
    data = contest([0.05, 0.2, 0.3, 0.4], answered=0.6)
    shown = bk.leaderboard(data, forecaster="F2", before_first="uniform").rows
    assert shown.equals(bk.leaderboard(data, before_first="uniform").rows.filter(forecaster="f2"))


def test_by_a_question_column_makes_a_board_for_each_value():
    data = contest([0.05, 0.2, 0.3], 40, answered=0.7).with_columns(group=pl.col("question") % 2)
    result = bk.leaderboard(data, by="group")
    for value in (0, 1):
        alone = bk.leaderboard(data.filter(group=value)).rows
        part = result.rows.filter(pl.col("by_group").cast(pl.Int64) == value).drop("by_group")
        assert part.drop("forecaster").to_numpy() == approx(alone.drop("forecaster").to_numpy())
    assert "group: 1" in repr(result)


def test_by_a_forecaster_column_ranks_teams_against_the_whole_crowd():
    data = contest([0.0, 0.2, 0.25, 0.6]).with_columns(team=pl.col("forecaster") > "f1")
    result = bk.leaderboard(data, by="team")
    assert column(result, "rank") == {"f0": 1, "f1": 2, "f2": 1, "f3": 2}
    assert column(result, "rating") == approx(column(bk.leaderboard(data), "rating"))


def test_low_coverage_loses_its_rank_but_stays_in_the_crowd():
    data = answers(a={1: 0.6, 2: 0.6, 3: 0.6}, b={1: 0.5, 2: 0.5}, c={1: 1.0})
    result = bk.leaderboard(data, min_coverage=2 / 3)
    assert column(result, "rank") == {"a": 1, "b": 2, "c": None}
    assert column(result, "rating") == column(bk.leaderboard(data), "rating")
    assert "below_min_coverage" in codes(result)
    assert bk.leaderboard(data, min_coverage=1).rows["forecaster"].to_list() == ["a", "c", "b"]


@pytest.mark.parametrize("method", METHODS)
def test_confidos_scale_changes_only_the_display(method):
    data = contest([0.05, 0.2, 0.3], 40, answered=0.7)
    plain, shown = (bk.leaderboard(data, method=method, scale=s).rows for s in ("0-1", "confido"))
    same = ["forecaster", "rank", "rank_low", "rank_high"]
    assert shown.select(same).equals(plain.select(same))
    origin, unit = {"pairwise": (0, 1), "adjusted": (1, -4), "score": (1, -4)}.get(method, (0, -4))
    assert shown["rating"].to_list() == approx((origin + unit * plain["rating"]).to_list())
    assert (shown["low"] < shown["adjusted"]).all() and (shown["adjusted"] < shown["high"]).all()


def test_an_infinite_log_score_needs_a_floor_unless_it_is_only_ones_own():
    data = answers(a={1: 0.0, 2: 0.9}, b={1: 0.5, 2: 1.0})
    with pytest.raises(bk.UsageError, match="--floor"):
        bk.leaderboard(data, rule="log")
    assert column(bk.leaderboard(data, rule="log", method="score"), "rank") == {"b": 1, "a": 2}
    assert column(bk.leaderboard(data, rule="log", floor=0.01), "rank") == {"b": 1, "a": 2}
    risked = bk.leaderboard(answers(a={1: 0.4, 2: 0.9}, b={1: 0.5, 2: 1.0}), rule="log")
    assert column(risked, "high")["b"] == np.inf
    assert column(risked, "adjusted") == approx(column(risked, "score"))


def test_a_perfect_score_leads_the_pairwise_ranking():
    data = answers(a={1: 1.0, 2: 1.0}, b={1: 0.8, 2: 0.9}, c={1: 0.5, 2: 0.6})
    result = bk.leaderboard(data, method="pairwise")
    assert column(result, "rank") == {"a": 1, "b": 2, "c": 3}


def test_pairwise_refuses_past_its_limit(monkeypatch):
    monkeypatch.setattr(pairwise, "MOST_FORECASTERS", 2)
    with pytest.raises(bk.UsageError, match="past its limit"):
        bk.leaderboard(contest([0.1] * 3, 5), method="pairwise")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "data",
    [
        [row | {"outcome": None} for row in answers(a={1: 0.5}, b={1: 0.6})],
        [row | {"weight": 0} for row in answers(a={1: 0.5}, b={1: 0.6})],
        [{"p": 0.3, "outcome": 1}],
    ],
)
def test_fields_with_no_contest_say_so(method, data):
    result = bk.leaderboard(data, method=method, stability=True)
    assert result.verdict.startswith("Nobody to rank")
    assert "Nobody to rank" in repr(result)


@pytest.mark.parametrize("method", METHODS)
def test_only_raw_scores_rank_forecasters_who_never_met(method):
    result = bk.leaderboard(answers(a={1: 0.5}, b={2: 0.6}), method=method)
    assert result.verdict.startswith("b ranks first" if method == "score" else "Nobody to rank")


@pytest.mark.parametrize("method", METHODS)
def test_an_explanation_adds_up_to_the_rating(method):
    data = contest([0.05, 0.2, 0.3], 30, answered=0.7)
    board = bk.leaderboard(data, method=method)
    result = bk.leaderboard(data, method=method, explain="f1")
    rating, moved = column(board, "rating")["f1"], result.rows["contribution"]
    level = np.average(board.rows["adjusted"], weights=board.rows["evidence"])
    expected = {
        "pairwise": np.log(abs(rating)),
        "adjusted": rating - level,
        "score": rating - level,
    }
    assert moved.sum() == approx(expected.get(method, rating))
    assert result.verdict.startswith(f"f1 ranks {column(board, 'rank')['f1']} of 3")
    assert f"Lost most on '{result.rows['title'][moved.arg_max()]}'" in result.verdict


def test_each_stability_variant_is_the_leaderboard_that_its_name_asks_for():
    forecasts, questions = tables(*tournament(3, questions=12))
    result = bk.leaderboard(forecasts, questions=questions, stability=True)
    variants = result.rows["stability"].struct.unnest()
    assert {"--rule spherical", "--at last", "--after-close stop", "--method peer"} < {
        *variants.columns
    }
    for places in variants:
        words = places.name.split()
        options = {k[2:].replace("-", "_"): v for k, v in zip(words[::2], words[1::2], strict=True)}
        expected = column(bk.leaderboard(forecasts, questions=questions, **options), "rank")
        assert places.to_list() == [expected.get(name) for name in result.rows["forecaster"]]
    assert ("does not depend" in result.verdict) == (set(variants.row(0)) == {1})


def test_acx_official_scores(shared):
    folder = shared / "acx2023"
    result = bk.leaderboard(
        folder / "blind_mode_wide.csv",
        questions=folder / "questions.csv",
        columns={"p": "q*", "forecaster": "entrant"},
        wide="questions",
        method="peer",
        rule="log",
    )
    ours = {name: -total / 50 for name, total in column(result, "rating").items()}
    computed = pl.read_csv(folder / "expected_by_entrant.csv").filter(pl.col("n_answered") > 0)
    assert ours == approx(dict(computed.select("entrant", "relative_log").iter_rows()), abs=1e-9)
    # The organiser's list has one entrant more than the data, and three who answered nothing.
    ours = np.sort([*ours.values(), 0, 0, 0])[::-1]
    published = pl.read_csv(folder / "published_scores_sorted.csv")["score"].to_numpy()
    assert np.minimum(abs(ours - published[:-1]), abs(ours - published[1:])).max() < 0.001


def test_hubverse_published_relative_skill(shared):
    folder = shared / "hubverse"
    data = bk.read(folder / "hub", where={"output_type": "quantile"})
    expected = {"Flusight-baseline": 1.1474, "MOBS-GLEAM_FLUH": 1.0979, "PSI-DICE": 0.7939}
    assert column(bk.leaderboard(data), "rating") == approx(expected, abs=5e-5)
    published = pl.read_csv(folder / "published_pairwise_scores.csv").sort("location", "model_id")
    for options, name in (
        ({}, "wis_relative_skill"),
        ({"reference": "Flusight-baseline"}, "wis_scaled_relative_skill"),
    ):
        rows = bk.leaderboard(data, by="location", **options).rows.sort("location", "forecaster")
        assert rows["rating"].to_list() == approx(published[name].to_list(), abs=1e-12)


def test_scoringutils_relative_skill(shared):
    result = bk.leaderboard(shared / "scoringutils" / "example_quantile.csv.gz", by="target_type")
    expected = [0.815651, 0.946916, 1.294745, 0.596631, 0.747587, 0.976528, 2.295872]
    assert result.rows["rating"].to_list() == approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["adjusted", "pairwise"])
def test_rounding_does_not_move_the_intervals_of_those_with_one_answer(method):
    rng, size = np.random.default_rng(0), 3_000
    question = rng.integers(300, size=size)
    table = pl.DataFrame(
        {"question": question, "forecaster": rng.integers(1_500, size=size), "p": rng.random(size)}
        | {"outcome": question % 2, "weight": 1 + question % 7}
    ).unique(["question", "forecaster"], maintain_order=True)
    one, other = (
        bk.leaderboard(rows, method=method).rows.sort("forecaster").drop_nulls("rank")
        for rows in (table, table.reverse())
    )
    for name in ("low", "high", "rank_low", "rank_high"):
        assert one[name].to_list() == approx(other[name].to_list(), rel=1e-9)
