"""Pooling, against a slow literal definition and published figures."""

import math
import statistics
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import brierkit as bk
from brierkit.stats.pooling import extremizing_factor

EXAMPLES = Path(__file__).parents[2] / "examples"
TOURNAMENT = {"source": EXAMPLES / "forecasts.csv", "questions": EXAMPLES / "questions.csv"}
PLAIN = ("mean", "median", "trimmed", "geometric", "extremized")
START = datetime(2025, 1, 1)


def day(number):
    return START + timedelta(days=int(number))


def literal_pool(method, ps):
    """Pool chances of yes by the method's definition."""
    n, ps = len(ps), sorted(ps)
    if method == "mean":
        return sum(ps) / n
    if method == "median":
        return statistics.median(ps)
    if method == "trimmed":
        return statistics.mean(ps[n // 10 : n - n // 10])
    log_odds = sum(math.log((p or 0.001) / (1 - p or 0.001)) for p in ps) / n
    if method == "extremized":
        log_odds *= n * (math.sqrt(3 * n * n - 3 * n + 1) - 2) / (n * n - n - 1)
    return 1 / (1 + math.exp(-log_odds))


def scores(result):
    return dict(result.rows.select("method", "score").rows())


def panel(seed=0, questions=40, noise=(0.2, 1.0, 2.5), dated=False):
    """Every member answers every question, each with their own noise."""
    random = np.random.default_rng(seed)
    truth = random.normal(0, 1.5, questions)
    outcome = random.random(questions) < 1 / (1 + np.exp(-truth))
    rows = [
        {
            "question": f"q{q:03}",
            "forecaster": f"m{m}",
            "p": 1 / (1 + math.exp(-truth[q] - random.normal(0, spread))),
            "outcome": int(outcome[q]),
        }
        | ({"time": day(2 * q), "resolves": day(2 * q + 1 + 7 * (q % 3))} if dated else {})
        for q in range(questions)
        for m, spread in enumerate(noise)
    ]
    return pl.DataFrame(rows)


def written(table, tmp_path, **options):
    path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
    bk.combine(table, output=path, **options)
    return pl.read_parquet(path)


def flipped(table, question):
    flip = pl.when(question=question).then(1 - pl.col("outcome")).otherwise("outcome")
    return table.with_columns(outcome=flip)


def test_each_method_matches_its_definition_and_the_best_member_their_own_score():
    table = panel(noise=np.linspace(0.1, 3, 23)).with_columns(pl.col("p").round(1))
    result = bk.combine(table)
    by_question = table.group_by("question").agg("p", pl.first("outcome")).rows()
    for method in PLAIN:
        losses = [(literal_pool(method, ps) - y) ** 2 for _, ps, y in by_question]
        assert scores(result)[method] == pytest.approx(statistics.mean(losses))
    own = bk.score(table).rows.sort("score")
    best = result.rows.row(-1, named=True)
    assert (best["method"], best["best_member"]) == ("best member", own["forecaster"][0])
    assert [best[c] for c in ("score", "low", "high")] == pytest.approx(
        own.select("score", "low", "high").row(0)
    )
    assert best["average_member_score"] == pytest.approx(own["score"].mean())
    assert result.rows["gain"][0] == pytest.approx(best["score"] - scores(result)["mean"])
    assert "hindsight" in result.verdict


def test_the_extremizing_factor_runs_from_one_to_root_three():
    expected = [1, 2 * (math.sqrt(7) - 2), math.sqrt(3)]
    assert extremizing_factor(np.array([1, 2, 10**7])) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seed", "options"), [(0, {}), (1, {"every": "1d"}), (2, {"max_age": "6d"}), (3, {"at": "+9d"})]
)
def test_pools_through_time_match_a_day_by_day_count(seed, options):
    random, days, rows = np.random.default_rng(seed), 20, []
    for q in range(5):
        for member in range(14):
            for made in random.choice(days, random.integers(0, 4), replace=False):
                until = made + random.integers(1, 9) if random.random() < 0.2 else None
                rows.append(
                    (f"q{q}", f"m{member}", made, until, random.integers(0, 21) / 20, q % 2)
                )
    table = [
        {"question": q, "forecaster": m, "time": day(made), "until": until and day(until)}
        | {"p": p, "outcome": y, "opens": day(0), "closes": day(days)}
        for q, m, made, until, p, y in rows
    ]
    result = bk.combine(pl.DataFrame(table, infer_schema_length=None), **options)

    def standing(question, today):
        made = sorted((r for r in rows if r[0] == question and r[2] <= today), key=lambda r: r[2])
        latest = {row[1]: row for row in made}.values()
        fresh = [r for r in latest if "max_age" not in options or today < r[2] + 6]
        return [r[4] for r in fresh if r[3] is None or today < r[3]]

    for method in PLAIN:
        means, weights, averages = [], [], []
        for q in range(5):
            pools = {t: standing(f"q{q}", t) for t in ([9] if "at" in options else range(days))}
            losses = {
                t: (literal_pool(method, ps) - q % 2) ** 2 for t, ps in pools.items() if ps[1:]
            }
            means.append(statistics.mean(losses.values()))
            averages.append(np.mean([np.mean((np.array(pools[t]) - q % 2) ** 2) for t in losses]))
            weights.append(1 if "at" in options else len(losses) / (days - min(losses)))
        assert scores(result)[method] == pytest.approx(np.average(means, weights=weights))
    average = result.rows["average_member_score"][0]
    assert average == pytest.approx(np.average(averages, weights=weights))


def test_with_no_close_the_pool_waits_for_its_last_member():
    table = {
        "question": ["q"] * 4,
        "forecaster": ["a", "b", "c", "a"],
        "time": [day(0), day(1), day(2), day(3)],
        "p": [0.1, 0.2, 0.9, 1.0],
        "outcome": [1] * 4,
    }
    assert scores(bk.combine(table))["mean"] == pytest.approx(0.6**2)
    assert scores(bk.combine(table, at="first"))["mean"] == pytest.approx(0.6**2)
    assert scores(bk.combine(table, at="last"))["mean"] == pytest.approx(0.3**2)


def test_options_are_pooled_one_by_one_and_rescaled():
    members = {"a": [[0.7, 0.2, 0.1]], "b": [[0.1, 0.6, 0.3]], "c": [[0.2, 0.1, 0.7]]}
    found = scores(bk.combine([0], members, options=["0", "1", "2"]))
    p = np.array([each[0] for each in members.values()])
    geometric = p.prod(axis=0) ** (1 / 3)
    pools = {"mean": p.mean(axis=0), "median": np.median(p, axis=0), "geometric": geometric}
    pools["extremized"] = geometric ** (3 * (math.sqrt(19) - 2) / 5)
    for method, pool in pools.items():
        assert found[method] == pytest.approx(np.sum((pool / pool.sum() - [1, 0, 0]) ** 2))


def test_one_models_samples_are_its_members_and_several_models_count_once_each():
    table = {
        "question": ["q"] * 4,
        "model": ["a", "a", "a", "b"],
        "sample": [1, 2, 3, 1],
        "p": [0.2, 0.3, 1.0, 0.9],
        "outcome": [1] * 4,
    }
    alone = bk.combine(table, forecaster="a")
    assert scores(alone)["median"] == pytest.approx(0.7**2)
    assert scores(alone)["best member"] == pytest.approx((0.64 + 0.49) / 3)
    assert "a single sample" in alone.verdict
    assert alone.counts.excluded == {"other_forecaster": 1}
    both = bk.combine(table)
    assert scores(both)["mean"] == pytest.approx(0.3**2)
    assert both.rows["average_member_score"][0] == pytest.approx((0.5**2 + 0.1**2) / 2)


def test_a_pool_gains_nothing_over_members_whose_samples_have_the_same_mean():
    table = {"question": ["q"] * 4, "model": list("aabb"), "sample": [1, 2, 1, 2]}
    table |= {"p": [0.2, 1, 0.3, 0.9], "outcome": [1] * 4}
    for options in ({}, {"pair": ["a", "b"]}):
        assert "mean of their scores" not in " ".join(
            bk.combine(table, **options).to_text().split()
        )
    rows = bk.combine(table, method="mean").rows
    for column in ("score", "average_member_score"):
        assert rows[column].to_list() == pytest.approx([0.4**2] * 2)
    assert rows["gain"][0] == pytest.approx(0)


@pytest.mark.parametrize(
    ("at", "a", "b"), [(None, 0.9, 0.7), ("first", 0.1, 0.7), ("last", 1, 0.7)]
)
def test_with_no_close_members_are_scored_on_the_forecasts_that_were_pooled(at, a, b):
    table = {"question": ["q"] * 4, "forecaster": list("aaba"), "time": list(map(day, range(4)))}
    rows = bk.combine(table | {"p": [0.1, 0.9, 0.7, 1], "outcome": [1] * 4}, at=at).rows
    pool, losses = (1 - (a + b) / 2) ** 2, [(1 - a) ** 2, (1 - b) ** 2]
    assert rows["score"].gather([0, -1]).to_list() == pytest.approx([pool, min(losses)])
    assert rows["gain"][0] == pytest.approx(min(losses) - pool)
    assert rows["average_member_score"][0] == pytest.approx(np.mean(losses))


def test_the_average_member_counts_each_question_as_the_pool_does():
    table = {"question": ["easy"] * 4 + ["hard"] * 2, "forecaster": list("abcdab")}
    table |= {"p": [1, 1, 1, 1, 0.5, 0], "outcome": [1] * 6}
    assert bk.combine(table).rows["average_member_score"][0] == pytest.approx(0.625 / 2)
    assert bk.combine(table, rule="log").rows["average_member_score"][0] == math.inf


@pytest.mark.parametrize("by", ["topic", "team"])
def test_a_group_scores_as_it_would_alone(by):
    table = panel(noise=(0.2, 1, 2, 0.5, 1.5, 3)).with_columns(
        topic=pl.col("question").str.tail(1).cast(int) % 2 == 0,
        team=pl.col("forecaster") < "m3",
    )
    table = table.with_columns(pl.col(by).replace_strict({True: "x", False: "y"}))
    grouped = bk.combine(table, by=by, method="trimmed").rows
    for value in "xy":
        alone = bk.combine(table.filter(pl.col(by) == value), method="trimmed").rows
        found = grouped.filter(pl.col(by) == value)
        assert found["best_member"].equals(alone["best_member"])
        for column in ("score", "low", "gain", "gain_low", "average_member_score"):
            assert found[column].to_list() == pytest.approx(alone[column].to_list())


def test_the_verdict_quotes_no_score_that_is_of_other_questions():
    table = panel().filter((pl.col("forecaster") != "m0") | (pl.col("question") < "q030"))
    assert "On the 30 questions that they answered, the gain" in bk.combine(table).verdict


def test_a_member_with_one_lucky_answer_is_not_the_best():
    table = panel()
    lucky = table.head(1).with_columns(forecaster=pl.lit("lucky"), p=pl.col("outcome") * 1.0)
    assert bk.combine(pl.concat([table, lucky])).rows["best_member"][0] == "m0"


def test_questions_that_a_member_answered_alone_play_no_part():
    table = panel()
    private = panel(1, 100, noise=(3,)).with_columns(
        question="own " + pl.col("question"), forecaster=pl.lit("m2")
    )
    private = private.select(table.columns)
    found, expected = (
        bk.combine(each, method="mean") for each in (pl.concat([table, private]), table)
    )
    assert found.verdict == expected.verdict
    assert found.counts.excluded == {"not_pooled": 100}


def test_a_filler_stands_in_for_the_best_member_too():
    table = panel().slice(1)
    rows = bk.combine(table, method="mean", before_first="uniform").rows
    assert rows["gain"][0] == pytest.approx(rows["score"][1] - rows["score"][0])


def test_an_exports_pools_are_not_taken_for_that_export(shared, tmp_path):
    found = bk.combine(shared / "metaculus-download", method="mean", output=tmp_path / "pooled.csv")
    assert bk.score(tmp_path / "pooled.csv").rows["score"][0] == pytest.approx(
        found.rows["score"][0]
    )


def test_members_who_agree_on_certainty_keep_it():
    members = {"a": [0.3, 0.0, 0.7], "b": [0.1, 0.0, 0.9], "c": [0.7, 0.0, 0.1]}
    found = scores(bk.combine([1, 1, 0], members, rule="log"))
    assert [found[method] for method in ("mean", "median", "trimmed", "weighted")] == [math.inf] * 4
    assert found["geometric"] < math.inf


@pytest.mark.parametrize("dated", [False, True])
def test_weights_favour_the_skilled(dated):
    found = scores(bk.combine(panel(questions=400, noise=(0.1, 4, 4), dated=dated)))
    assert found["weighted"] < found["mean"] - 0.01


def test_times_of_entry_alone_leave_the_weights_to_folds():
    table = panel()
    stamped = table.with_columns(
        time=pl.col("forecaster").replace_strict({f"m{m}": day(m) for m in range(3)})
    )
    assert scores(bk.combine(stamped)) == pytest.approx(scores(bk.combine(table)))


@pytest.mark.parametrize("options", [{"method": "weighted"}, {"pair": ["m1", "m2"]}])
@pytest.mark.parametrize("cluster", [[], [pl.col("question").str.head(3).alias("cluster")]])
def test_the_order_of_rows_moves_no_fold(options, cluster):
    table = panel(questions=150).with_columns(cluster)
    one, other = (
        bk.combine(rows, **options).rows["gain"][0]
        for rows in (table, table.sample(fraction=1, shuffle=True, seed=0))
    )
    assert one == pytest.approx(other)


def test_a_weight_follows_its_formula(tmp_path):
    table = {
        "question": ["old", "old", "new", "new"],
        "forecaster": ["a", "b", "a", "b"],
        "time": [day(0), day(0), day(5), day(5)],
        "resolves": [day(1), day(1), day(6), day(6)],
        "p": [0.9, 0.7, 0.2, 0.6],
        "outcome": [1, 1, 0, 0],
    }
    a, b = ((1 + (loss / 0.05 - 1) / 11) ** -8 for loss in (0.01, 0.09))
    found = dict(written(table, tmp_path, method="weighted").select("question", "p").rows())
    assert found == pytest.approx({"old": 0.8, "new": (0.2 * a + 0.6 * b) / (a + b)})


def test_an_outcome_moves_no_forecast_made_before_it_was_known(tmp_path):
    table = panel(dated=True)
    before = written(table, tmp_path, method="weighted")
    for question in ("q002", "q020"):
        after = written(flipped(table, question), tmp_path, method="weighted")
        known = before.filter(question=question)["resolves"][0]
        moved = (before["p"] - after["p"]).abs() > 1e-12
        assert moved.equals(before["time"] > known)


def test_without_dates_an_outcome_moves_nothing_in_its_own_cluster(tmp_path):
    table = panel().with_columns(cluster=pl.col("question").str.tail(1))
    before = written(table, tmp_path, method="weighted")
    after = written(flipped(table, "q013"), tmp_path, method="weighted")
    assert ((before["p"] - after["p"]).abs() > 1e-12).equals(before["cluster"] != "3")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kind", ["timed", "options", "untimed"])
def test_the_written_table_scores_as_the_result_says(tmp_path, kind, suffix):
    source = {"source": panel()}
    if kind == "timed":
        source = TOURNAMENT | {"where": "category=work"}
    if kind == "options":
        wide = panel().with_columns(p_x=pl.col("p") / 2, p_y=pl.col("p") / 2, p_z=1 - pl.col("p"))
        outcome = pl.col("outcome").replace_strict({1: "x", 0: "z"})
        source = {"source": wide.with_columns(outcome).drop("p")}
    found = scores(bk.combine(**source, output=tmp_path / f"pooled.{suffix}"))
    del found["best member"]
    again = bk.score(tmp_path / f"pooled.{suffix}").rows
    assert dict(again.select("forecaster", "score").rows()) == pytest.approx(found)


@pytest.mark.parametrize("dates", [{}, {"time": [day(0)] * 3, "closes": [day(9)] * 3}])
def test_open_questions_are_written_even_with_no_outcome_at_all(tmp_path, dates):
    table = {"question": ["=x", "=x", "y"], "forecaster": ["a", "b", "a"], "p": [0.2, 0.6, 0.9]}
    result = bk.combine(table | dates, method="weighted", output=tmp_path / "open.csv")
    assert result.rows.is_empty()
    assert "(2 open)" in result.notes[-1].message
    found = pl.read_csv(tmp_path / "open.csv")
    assert dict(found.select("question", "p").rows()) == pytest.approx({"'=x": 0.4, "y": 0.9})
    assert bk.score(tmp_path / "open.csv").counts.excluded == {"unresolved": 2}


def test_an_open_question_learns_from_every_outcome(tmp_path):
    new = panel(questions=1).with_columns(
        question=pl.lit("new"), outcome=None, p=pl.Series([0.9, 0.1, 0.1])
    )
    table = pl.concat([panel(questions=200, noise=(0.1, 4, 4)), new], how="vertical_relaxed")
    assert written(table, tmp_path, method="weighted").filter(question="new")["p"][0] > 0.8


def test_models_that_rate_their_own_answers_are_not_pooled():
    table = {"question": [1, 1, 2, 2], "model": list("abab"), "confidence": [0.9, 0.8, 0.7, 0.6]}
    with pytest.raises(bk.UsageError, match="their own answer"):
        bk.combine(table | {"correct": [1, 0, 0, 1]})


def test_a_file_that_exists_is_left_alone(tmp_path):
    path = tmp_path / "mine.csv"
    panel().write_csv(path)
    content = path.read_bytes()
    with pytest.raises(bk.UsageError, match="left as it is"):
        bk.combine(path, output=path)
    assert path.read_bytes() == content


def test_forecasters_may_have_the_names_of_methods():
    table = panel()
    renamed = table.with_columns(pl.col("forecaster").replace({"m0": "mean", "m1": "median"}))
    assert scores(bk.combine(renamed)) == pytest.approx(scores(bk.combine(table)))


def test_input_on_disk_gives_the_same(tmp_path):
    small = TOURNAMENT | {"rows_in_memory": 1500}
    whole, parts = (
        bk.combine(**source, output=tmp_path / f"{name}.csv").rows
        for name, source in (("whole", TOURNAMENT), ("parts", small))
    )
    for column in ("score", "high", "gain", "gain_low"):
        assert parts[column].to_list() == pytest.approx(whole[column].to_list())
    tables = [
        pl.read_csv(path).sort("question", "forecaster", "time") for path in tmp_path.iterdir()
    ]
    assert np.allclose(tables[0]["p"], tables[1]["p"])
    assert bk.score(**small, forecaster="crowd").rows["score"][0] == pytest.approx(
        whole["score"][1]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"forecaster": "m0"}, "only one forecaster"),
        ({"method": "mode"}, "Choose from mean"),
        ({"output": "pooled.txt"}, "must end in"),
        ({"pair": ["m0", "m1"], "method": "mean"}, "fits its own blend"),
        ({"pair": ["m0"]}, "two names"),
        ({"before_first": "crowd"}, "stand in for itself"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, words):
    with pytest.raises(bk.UsageError, match=words):
        bk.combine(panel(), **options)


def test_the_crowd_stands_wherever_a_forecaster_does():
    table = panel()
    median = table.group_by("question").agg(pl.median("p"), pl.first("outcome"))
    named = pl.concat([table, median.with_columns(forecaster=pl.lit("crowd"))], how="diagonal")
    calls = [
        (bk.score, {"forecaster": "crowd"}),
        (bk.calibration, {"forecaster": "Crowd"}),
        (bk.compare, {"pair": ["m0", "crowd"]}),
        (bk.compare, {"a": "crowd", "b": "m1"}),
        (bk.leaderboard, {"forecaster": ["crowd", "m2"]}),
        (bk.leaderboard, {"explain": "crowd"}),
        (bk.combine, {"pair": ["m0", "crowd"]}),
    ]
    for analysis, options in calls:
        found, expected = (analysis(each, **options) for each in (table, named))
        figures = [each.rows.select(pl.col(pl.Float64)).to_numpy() for each in (found, expected)]
        np.testing.assert_allclose(*figures, atol=1e-9)
        assert found.counts.rows_read == table.height
        assert "crowd" not in [note.code for note in expected.notes]


def test_rows_that_make_the_crowd_count_as_used():
    table = panel(questions=4).with_columns(
        outcome=pl.when(pl.col("question") != "q003").then("outcome")
    )
    counts = bk.score(table.slice(2), forecaster="crowd").counts  # q000 keeps only one forecast
    assert (counts.rows_used, counts.excluded) == (6, {"other_forecaster": 1, "unresolved": 3})


def test_the_crowd_through_time_is_the_median_pool():
    result = bk.score(**TOURNAMENT, forecaster="crowd")
    assert "First forecasts" not in result.to_text(full=True)
    crowd = result.rows["score"][0]
    assert crowd == pytest.approx(scores(bk.combine(**TOURNAMENT, method="median"))["median"])


def test_acx_crowd_scores_match_those_worked_out_apart(shared):
    folder = shared / "acx2023"
    found = scores(bk.combine(folder / "blind_mode_wide.csv", questions=folder / "questions.csv"))
    assert [found["mean"], found["median"]] == pytest.approx([0.176487, 0.165457], abs=1e-6)
