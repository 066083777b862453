import json
import math
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import tables, tournament
from literal_ranking import LiteralRanking
from pytest import approx
from scipy import stats

import brierkit as bk
from brierkit.cli import main

PROTOCOLS = [
    {"every": "continuous"},
    {"every": "continuous", "after_close": "stop", "rule": "log"},
    {"every": "3h", "max_age": "7h"},
    {"every": "continuous", "before_first": "uniform"},
    {"every": "2h", "before_first": "crowd"},
    {"every": "continuous", "before_first": "reference", "reference": "f2"},
    {"at": "50%", "rule": "spherical"},
    {"at": "first"},
    {"at": "last", "before_first": "uniform"},
]


def pair(a, b, outcome=1, **columns):
    """Two forecasters on numbered questions. None is a skip."""
    size = len(a)
    shared = {"question": np.arange(size), "outcome": np.broadcast_to(outcome, size), **columns}
    sides = [
        pl.DataFrame({**shared, "forecaster": [name] * size, "p": pl.Series(p, dtype=pl.Float64)})
        for name, p in (("a", a), ("b", b))
    ]
    return pl.concat(sides).drop_nulls("p")


def with_gaps(gaps, **columns):
    """Forecasts whose Brier scores differ by these amounts."""
    return pair(
        1 - np.sqrt(0.5 + np.array(gaps) / 2), 1 - np.sqrt(0.5 - np.array(gaps) / 2), **columns
    )


def models(size, noise_a=0.05, noise_b=0.25, seed=0, **columns):
    rng = np.random.default_rng(seed)
    chance = rng.beta(2, 2, size)
    a, b = (np.clip(chance + rng.normal(0, s, size), 0.01, 0.99) for s in (noise_a, noise_b))
    return pair(a, b, (rng.random(size) < chance).astype(int), **columns)


def row(*source, **options):
    return bk.compare(*source, **options).rows.row(0, named=True)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.sampled_from(PROTOCOLS), st.sampled_from([(0,), (0, 3, 4)]))
def test_scores_match_the_literal_definition_from_either_side(seed, options, widths):
    asked, made = tournament(seed, widths)
    forecasts, questions = tables(asked, made)
    data = bk.read(forecasts, questions=questions)
    result = bk.compare(data, "f0", "f1", **options)
    one, other = result.rows.row(0, named=True), row(data, "f1", "f0", **options)
    expected = LiteralRanking(asked, made, **options).compared("f0", "f1")
    assert (one["n"], one["score_a"], one["score_b"]) == approx(expected)
    assert (one["only_a"], one["only_b"]) == (other["only_b"], other["only_a"])
    if one["n"]:
        mirrored = (-other["difference"], -other["high"], -other["low"], other["p_value"])
        assert (one["difference"], one["low"], one["high"], one["p_value"]) == approx(mirrored)
    assert 0 <= result.counts.rows_used <= result.counts.rows_read == len(made)
    json.dumps(result.to_dict(), allow_nan=False)
    assert max(map(len, repr(result).splitlines())) <= 80


@given(
    st.integers(0, 10**6),
    st.sampled_from([{}, {"series": True}, {"sequential": True}]),
)
def test_the_verdict_the_interval_and_the_p_value_agree(seed, options):
    found = row(models(150, seed=seed), **options)
    assert (found["verdict"] == "a") == (found["high"] < 0)
    assert (found["verdict"] != "undecided") == (found["p_value"] < 0.05)


def test_the_interval_is_a_beta_quantile_when_gaps_are_all_or_nothing():
    """A always says yes and B always no. Yes comes 14 times in 20, so A's gap is +1 six times."""
    found = row(pair([1.0] * 20, [0.0] * 20, [1] * 14 + [0] * 6))
    limits = stats.beta.ppf(0.025, 6, 14.5), stats.beta.ppf(0.975, 6.5, 14)
    assert (found["low"], found["high"]) == approx([2 * limit - 1 for limit in limits])
    assert found["p_value"] == approx(2 * stats.beta.sf(0.5, 6.5, 14))


def test_a_first_forecast_is_set_against_what_the_other_said_at_that_moment():
    said = [("market", 1, 0.5), ("market", 3, 0.9), ("mine", 5, 0.8), ("market", 7, 1.0)]
    data = [
        {"question": "q", "forecaster": who, "time": datetime(2025, 1, day), "p": p, "outcome": 1}
        for who, day, p in said
    ]
    found = row(data, "mine", "market", at="first")
    assert (found["score_a"], found["score_b"]) == approx((0.04, 0.01))
    untimed = row(pl.DataFrame(data).drop("time"), "mine", "market", at="first")
    assert untimed["score_b"] == approx(0.25)


def test_only_shared_questions_count():
    result = bk.compare(pair([0.9, 0.5], [0.8, None]))
    found = result.rows.row(0, named=True)
    assert (found["n"], found["score_a"], found["score_b"]) == approx((1, 0.01, 0.04))
    assert (found["only_a"], found["only_b"], found["coverage_b"]) == (1, 0, 0.5)
    assert result.counts.excluded == {"not_shared": 1}
    assert result.verdict.startswith("Too few questions to tell")


def test_the_lower_score_wins_and_the_higher_fails_the_gate():
    data = pair([1 - 0.302**0.5] * 200, [1 - 0.207**0.5] * 200)
    assert row(data)["verdict"] == "b"
    assert bk.compare(data, fail_if_worse_by=0.01).failed
    assert not bk.compare(data, "b", "a", fail_if_worse_by=0).failed


def test_the_gate_needs_proof_not_a_lucky_lead():
    result = bk.compare(pair([0.9] * 3, [0.6] * 3), fail_if_worse_by=0.01)
    assert result.rows["difference"][0] < 0
    assert result.failed
    assert result.verdict.startswith("Failed: a may be worse than b by up to")


def test_a_truncated_candidate_fails_the_gate_unless_skips_are_allowed():
    data = models(600).filter((pl.col("forecaster") == "b") | (pl.col("question") < 500))
    result = bk.compare(data, fail_if_worse_by=0.005)
    assert result.failed and "skipped 100 questions that b answered" in result.verdict
    assert not bk.compare(data, fail_if_worse_by=0.005, min_coverage=0.8).failed
    assert "b is worse than a by at least" in bk.compare(data, "b", "a", fail_if_worse_by=0).verdict


def test_a_candidate_that_answers_half_fails_on_coverage():
    data = pair([0.9] * 300 + [None] * 300, [0.6] * 600)
    assert "50%" in repr(bk.compare(data, fail_if_worse_by=0))
    result = bk.compare(data, fail_if_worse_by=0, min_coverage=0.9)
    assert result.failed
    assert result.verdict == "Failed: a answered 50% of the questions, and 90% is required."
    assert not bk.compare(data, min_coverage=0.5).failed
    assert bk.compare(data, min_coverage=0.9, before_first="uniform").failed


@pytest.mark.parametrize(
    "options", [{}, {"series": True}, {"sequential": True}, {"scale": "confido"}]
)
def test_no_shared_question_passes_no_gate(options):
    for data in (pair([0.9, None], [None, 0.6]), pair([0.9], [0.6]).with_columns(outcome=None)):
        assert bk.compare(data, **options).verdict.startswith("Nothing to compare")
        assert bk.compare(data, fail_if_worse_by=0.9, **options).failed


@pytest.mark.parametrize(("scale", "widest"), [("0-1", 1), ("0-2", 2), ("confido", 4)])
def test_a_margin_that_would_pass_any_model_is_refused(scale, widest):
    data = pair([0.9] * 3, [0.6] * 3)
    with pytest.raises(bk.UsageError, match=f"write {widest}%"):
        bk.compare(data, fail_if_worse_by=widest, scale=scale)
    assert not bk.compare(data, fail_if_worse_by=0.99 * widest, scale=scale).failed


def test_identical_forecasts_pass_the_strictest_gate():
    data = pair([0.2, 0.7, 0.9], [0.2, 0.7, 0.9])
    found = row(data)
    assert (found["low"], found["high"], found["p_value"]) == approx((0, 0, 1))
    assert found["verdict"] == "undecided"
    assert not bk.compare(data, fail_if_worse_by=0).failed


def test_every_group_must_pass_a_gate():
    data = pair([0.9] * 100 + [0.4] * 50, [0.6] * 150, topic=["x"] * 100 + ["y"] * 50)
    assert not bk.compare(data, fail_if_worse_by=0.05).failed
    result = bk.compare(data, by="topic", fail_if_worse_by=0.05)
    assert result.rows.select("topic", "n", "verdict").rows() == [("x", 100, "a"), ("y", 50, "b")]
    assert "where topic is y" in result.verdict


def test_a_column_that_tells_the_two_apart_makes_no_groups():
    with pytest.raises(bk.UsageError, match="--where"):
        bk.compare(models(5).with_columns(team=pl.col("forecaster") + "-team"), by="team")


def test_copies_in_one_cluster_add_no_certainty():
    data = models(30).with_columns(cluster="question")
    copies = pl.concat(data.with_columns(pl.col("question") + 100 * copy) for copy in range(5))
    for options in ({}, {"sequential": True}, {"series": True}):
        for name in ("low", "high", "p_value"):
            assert row(copies, **options)[name] == approx(row(data, **options)[name])


def test_as_many_more_questions_as_it_asks_for_settle_it():
    data = models(40, noise_b=0.15, seed=2)
    found = row(data)
    assert found["verdict"] == "undecided"
    times = 1 + math.ceil(found["more_questions"] / 40)
    more = pl.concat(data.with_columns(pl.col("question") + 100 * copy) for copy in range(times))
    assert 1e-4 < row(more)["p_value"] < 0.01
    assert row(more)["more_questions"] is None


def test_alternating_gaps_get_a_finite_interval_around_zero():
    found = row(with_gaps([0.1, -0.1, 0.2, -0.2, 0.3, -0.3]), series=True)
    assert -math.inf < found["low"] < 0 < found["high"] < math.inf


def test_a_series_uses_the_cosine_estimator_in_order_of_closing():
    size, waves = 125, 10
    gaps = 0.3 * np.sin(np.arange(size) / 9) + 0.05
    t = np.arange(1, size + 1) - 0.5
    loads = [(2 / size) ** 0.5 * gaps @ np.cos(np.pi * j * t / size) for j in range(1, waves + 1)]
    error = math.sqrt(np.mean(np.square(loads)) / size)
    closes = [datetime(2025, 1, 1) + timedelta(day) for day in range(size)]
    data = with_gaps(gaps, closes=closes).sample(fraction=1, shuffle=True, seed=0)
    found = row(data, "a", "b", series=True)
    assert (found["low"], found["high"]) == approx(
        stats.t.interval(0.95, waves, gaps.mean(), error)
    )
    assert found["p_value"] == approx(2 * stats.t.sf(gaps.mean() / error, waves))
    assert row(data, "a", "b")["low"] == found["low"], "so plain a series needs no flag"
    by_id = data.with_columns(question=pl.col("closes").dt.date()).drop("closes")
    assert row(by_id, "a", "b")["low"] == approx(found["low"])
    assert row(data.drop("closes").sort("p"), "a", "b")["low"] > found["low"]


def test_equally_good_forecasts_of_numbers_of_any_size_raise_few_false_alarms():
    rng, question = np.random.default_rng(0), np.arange(30_000)
    size = rng.lognormal(0, 1.5, len(question))
    outcome, a, b = size * rng.normal(size=(3, len(question)))
    asked = pl.DataFrame({"question": question, "trial": question // 30, "outcome": outcome})
    data = pl.concat(
        asked.with_columns(forecaster=pl.lit(name), quantile=0.5, value=value)
        for name, value in (("a", a), ("b", b))
    )
    assert (bk.compare(data, by="trial").rows["verdict"] != "undecided").mean() < 0.05


@pytest.mark.parametrize("scale", ["0-1", "0-2"])
def test_the_e_value_is_the_mean_wealth_of_four_bets(scale):
    gaps = np.random.default_rng(0).uniform(-0.2, 0.5, 70)
    found = row(with_gaps(gaps), sequential=True, scale=scale)
    for side, sign in (("a", -1), ("b", 1)):
        wealth = [np.prod(1 + sign * stake * gaps) for stake in (0.9, 0.45, 0.225, 0.1125)]
        assert found[f"e_value_{side}"] == approx(np.mean(wealth))
    assert found["verdict"] == "b"


def test_looking_weekly_holds_back_what_resolved_ahead_of_schedule():
    days = {"closes": [5, 50, 50], "resolves": [5, 7, None]}
    dates = {k: [d and datetime(2025, 1, 1) + timedelta(d) for d in v] for k, v in days.items()}
    data = pair([0.9] * 3, [0.6] * 3, **dates)
    data = data.with_columns(outcome=pl.when(pl.col("question") < 2).then(1))
    result = bk.compare(data, sequential=True)
    assert (result.rows["n"][0], row(data)["n"]) == (1, 2)
    assert result.counts.excluded == {"not_yet_due": 2, "unresolved": 2}


def test_confidos_scale_changes_only_the_display():
    data = models(300)
    plain, shown = row(data), row(data, scale="confido")
    assert (shown["verdict"], shown["p_value"]) == ("a", approx(plain["p_value"]))
    assert shown["difference"] == approx(shown["score_a"] - shown["score_b"])
    assert (shown["low"], shown["high"]) == approx((-4 * plain["high"], -4 * plain["low"]))
    for margin, failed in ((3.9, True), (4.1, False)):
        gate = {"scale": "confido", "fail_if_worse_by": -margin * plain["low"]}
        assert bk.compare(data, "b", "a", **gate).failed == failed


def test_certainty_under_the_log_rule_leaves_one_side_open():
    risked = row(pair([1.0] * 50, [0.6] * 50), rule="log")
    assert (risked["high"], risked["verdict"]) == (math.inf, "undecided")
    ruined = bk.compare(pair([0.0, 0.9], [0.6, 0.6]), rule="log")
    assert ruined.rows.select("difference", "verdict").row(0) == (math.inf, "b")
    assert "infinite_score" in {note.code for note in ruined.notes}
    assert bk.compare(pair([0.0, 0.9], [0.0, 0.6]), rule="log", fail_if_worse_by=1).failed


def test_numeric_forecasts(shared):
    data = bk.read(shared / "hubverse" / "hub", where={"output_type": "quantile"})
    found = row(data, "PSI-DICE", "Flusight-baseline")
    assert (found["n"], found["score_a"], found["score_b"]) == approx((16, 227.9527, 329.4545))
    assert found["low"] < found["difference"] < found["high"]
    with pytest.raises(bk.UsageError, match="bounded"):
        bk.compare(data, "PSI-DICE", "Flusight-baseline", sequential=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"a": "a"}, "Choose two of the 3 forecasters with --pair A B"),
        ({"pair": ["a", "A"]}, "twice"),
        ({"pair": ["a", "z"]}, "--pair 'z' is not a forecaster"),
        ({"pair": ["a", "b"], "forecaster": "c"}, "Leave out --forecaster"),
        ({"pair": ["a", "b"], "series": True, "sequential": True}, "Give one"),
        ({"pair": ["a", "b"], "rule": "log", "sequential": True}, "--floor"),
    ],
)
def test_refusals_name_the_remedy(options, message):
    data = models(4)
    with pytest.raises(bk.UsageError, match=message):
        bk.compare(pl.concat([data, data.head(2).with_columns(forecaster=pl.lit("c"))]), **options)


class TestTwoFiles:
    @pytest.fixture
    def run(self, tmp_path):
        def run(new, base, *flags):
            for name, text in (("new", new), ("base", base)):
                (tmp_path / f"{name}.csv").write_text(text)
            files = [str(tmp_path / name) for name in ("new.csv", "base.csv")]
            return CliRunner().invoke(main, ["compare", *files, "--format", "json", *flags])

        return run

    def figures(self, result):
        found = json.loads(result.stdout)["rows"][0]
        return [found[name] for name in ("a", "n", "score_a", "score_b")]

    def test_are_joined_by_id_and_the_first_is_a(self, run):
        files = "id,p,outcome\n1,.9,1\n2,.2,0\n", "id,p,outcome\n3,.5,1\n2,.4,0\n1,.7,1\n"
        assert self.figures(run(*files)) == ["new", 2, approx(0.025), approx(0.125)]
        assert self.figures(run(*files, "--pair", "base", "new"))[0] == "base"
        assert run(*files, "--min-coverage", "0.9").exit_code == 1
        assert run(*files, "--min-coverage", "0.6").exit_code == 0

    def test_without_ids_are_joined_by_position_if_their_outcomes_agree(self, run):
        result = run("p,outcome\n.9,1\n.2,0\n", "p,outcome\n.7,1\n.4,0\n")
        assert self.figures(result) == ["new", 2, approx(0.025), approx(0.125)]

    @pytest.mark.parametrize(
        "base",
        [
            "p,outcome\n.4,0\n.7,1\n",
            "p,outcome\n.7,1\n.4,0\n.5,1\n",
            "id,p,outcome\n2,.7,1\n3,.4,0\n",
        ],
    )
    def test_are_otherwise_never_joined_by_position(self, run, base):
        result = run("p,outcome\n.9,1\n.2,0\n", base)
        assert result.exit_code == 2
        assert "--col question=" in result.stderr


def test_a_relative_margin_fails_all_zero_predictions_of_a_rare_event():
    rng = np.random.default_rng(0)
    chance = rng.beta(0.1, 9.9, 20_000)
    outcome = (rng.random(len(chance)) < chance).astype(int)
    sides = {"zeros": 0 * chance, "old": chance, "same": chance}
    data = bk.read(
        pl.concat(
            pl.DataFrame({"p": p, "outcome": outcome})
            .with_row_index("question")
            .with_columns(forecaster=pl.lit(name))
            for name, p in sides.items()
        )
    )
    assert not bk.compare(data, "zeros", "old", fail_if_worse_by=0.005).failed
    assert bk.compare(data, "zeros", "old", fail_if_worse_by="2%").failed
    assert not bk.compare(data, "same", "old", fail_if_worse_by="2%").failed
    row = bk.compare(data, "zeros", "old").rows.row(0, named=True)
    needed = 100 * row["high"] / row["score_b"]
    for scale in ("0-1", "0-2", "confido"):
        for margin, failed in ((needed - 0.1, True), (needed + 0.1, False)):
            gate = {"scale": scale, "fail_if_worse_by": f"{margin}%"}
            assert bk.compare(data, "zeros", "old", **gate).failed == failed
    with pytest.raises(bk.UsageError, match="such as 2%"):
        bk.compare(data, "zeros", "old", fail_if_worse_by="a little")


def test_plenty_of_questions_and_no_winner_is_no_clear_difference():
    data = pair([0.6, 0.4] * 100, [0.4, 0.6] * 100)
    assert bk.compare(data).verdict.startswith("No clear difference between a and b, scoring 0.260")
    clustered = data.with_columns(cluster=pl.col("question").rank("dense") // 70)
    assert bk.compare(clustered).verdict.startswith("Too few clusters")


@pytest.mark.parametrize("timing", [{}, {"every": "continuous"}])
def test_a_repeated_forecast_meets_a_moving_price_as_it_does_in_score(timing):
    log = {
        "question": ["a", "a", "a", "b", "b"],
        "time": [f"2024-01-0{day}" for day in (1, 5, 9, 1, 6)],
        "closes": ["2024-01-10"] * 5,
        "p": [0.7, 0.7, 0.7, 0.2, 0.4],
        "market": [0.5, 0.8, 0.95, 0.3, 0.1],
        "outcome": [1, 1, 1, 0, 0],
    }
    on_a = 0.4 * 0.25 + 0.4 * 0.04 + 0.2 * 0.0025 if timing else 0.25
    expected = pytest.approx((on_a + (0.09 + 0.01) / 2) / 2)
    assert bk.score(log, reference="market", **timing).rows["reference_score"][0] == expected
    assert bk.compare(log, "p", "market", **timing).rows["score_b"][0] == expected
    assert bk.compare(log, "market", "p", **timing).rows["score_a"][0] == expected
