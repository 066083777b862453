"""Recalibration: peers' values, no leak, no false gain, and maps that are saved and applied."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import brierkit as bk
from brierkit.analyses.recalibration.analysis import _fit_row
from brierkit.analyses.recalibration.cases import Cases
from brierkit.cli import main
from brierkit.stats.folds import Folds, Timeline
from brierkit.stats.units import Units

P = [0.05, 0.12, 0.18, 0.27, 0.33, 0.46, 0.54, 0.62, 0.71, 0.78, 0.86, 0.95]
Y = [0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1]
GRID = np.linspace(0, 1, 1001)


def overconfident(size=600, slope=0.4, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.02, 0.98, size).round(3)
    y = rng.random(size) < special.expit(slope * special.logit(p))
    return pl.DataFrame({"p": p, "outcome": y.astype(int)})


def three_options(size=500, slope=0.4):
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.ones(3), size)
    y = (slope * np.log(p) + [0.5, 0, 0] + rng.gumbel(size=p.shape)).argmax(axis=1)
    table = pl.DataFrame(p, schema=["cat", "dog", "fox"], orient="row")
    return table.with_columns(outcome=pl.Series(table.columns).gather(y)), p, y


def run(*arguments):
    return CliRunner().invoke(main, ["recalibrate", *map(str, arguments)], catch_exceptions=False)


def test_beta_matches_betacal():
    result = bk.recalibrate({"p": P, "outcome": Y}, method="beta")
    assert result.apply([0.1, 0.5, 0.9]) == pytest.approx([0.1636, 0.5026, 0.8687], abs=2e-3)


def test_logistic_and_isotonic_match_scikit_learn():
    linear = pytest.importorskip("sklearn.linear_model")
    isotonic = pytest.importorskip("sklearn.isotonic")
    x, log = special.logit(P)[:, None], {"p": P, "outcome": Y}
    expected = linear.LogisticRegression(C=1e9).fit(x, Y).predict_proba(x)[:, 1]
    assert bk.recalibrate(log, method="logistic").apply(P) == pytest.approx(expected, abs=1e-3)
    expected = isotonic.IsotonicRegression(out_of_bounds="clip").fit(P, Y).predict(GRID)
    assert bk.recalibrate(log, method="isotonic").apply(GRID) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["temperature", "vector"])
def test_scaling_minimises_the_log_score(method):
    _, p, y = three_options()

    def scaled(v):
        linear = v[0] * np.log(p) if method == "temperature" else v[:3] * np.log(p) + v[3:]
        return special.softmax(linear, axis=1)

    best = optimize.minimize(lambda v: -np.log(scaled(v)[np.arange(len(y)), y]).sum(), np.ones(6))
    assert bk.recalibrate(y, p, method=method).apply(p) == pytest.approx(scaled(best.x), abs=1e-3)


def test_overconfidence_gets_advice_and_the_engines_score():
    table = overconfident(1500).with_columns(weight=1 + pl.int_range(pl.len()) % 3)
    result = bk.recalibrate(table, columns={"weight": "weight"})
    row = result.rows.row(0, named=True)
    assert row["score"] == pytest.approx(
        bk.brier_score(*table[["outcome", "p"]], weights=table["weight"])
    )
    assert row["gain"] == pytest.approx(row["score"] - row["recalibrated_score"])
    assert 0 < row["gain_low"] < row["gain"] < row["gain_high"]
    assert result.apply(0.9) == pytest.approx(special.expit(0.4 * special.logit(0.9)), abs=0.04)
    assert result.verdict.startswith("When you feel ")
    assert "When you feel" in repr(result)
    assert result.plot().title == "What should have been said?"


def test_only_first_forecasts_are_used():
    first = overconfident(100).with_row_index("question")
    first = first.with_columns(time=date(2025, 1, 1), closes=date(2025, 2, 1))
    updates = first.with_columns(time=date(2025, 1, 2), p=0.5)
    both = bk.recalibrate(pl.concat([first, updates]))
    assert both.apply(GRID) == pytest.approx(bk.recalibrate(first).apply(GRID))


def test_copies_within_a_cluster_add_no_evidence():
    table = overconfident(60).with_row_index("event")
    once = bk.recalibrate(table, columns={"cluster": "event", "question": ""})
    often = bk.recalibrate(pl.concat([table] * 5), columns={"cluster": "event", "question": ""})
    assert often.apply(GRID) == pytest.approx(once.apply(GRID))
    assert often.rows["gain_low"][0] == pytest.approx(once.rows["gain_low"][0])


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize(("width", "method"), [(1, "auto"), (1, "isotonic"), (3, "auto")])
def test_an_outcome_changes_no_fit_that_was_used_before_it_was_known(dated, width, method):
    rng, index = np.random.default_rng(1), np.arange(60)
    p = rng.integers(1, 3, 60) / 3 if width == 1 else rng.dirichlet(np.ones(3), 60).T
    units = Units.of(index * 0, np.ones(60), 1, index // 2)
    timeline = Timeline(made=index, known=index + 8) if dated else None

    def mapped(outcome):
        cases = Cases(index, outcome, np.ones(60), np.full(60, width), p)
        fit = _fit_row(cases, units, timeline, method, ("a", "b", "c"))
        maps = [*fit.tested, lambda given: given]
        return np.hstack([maps[fold](p[..., [at]]) for at, fold in enumerate(fit.fold)])

    outcome = rng.integers(0, 2, 60)
    before = mapped(outcome)
    after = mapped(np.where(index == 30, 1 - outcome, outcome))
    protected = index <= 39 if dated else index // 2 == 15
    assert np.array_equal(before[..., protected], after[..., protected])
    assert not np.array_equal(before, after)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 8)), min_size=1, max_size=40))
def test_folds_train_only_on_what_was_known_or_else_cross_validate(dates):
    made, wait = np.array(dates).T
    folds = Folds.of(len(made), Timeline(made, made + wait))
    splits = list(folds.splits())
    assert all(train.any() and test.any() and not (train & test).any() for train, test in splits)
    if folds.in_time:
        assert all((made + wait)[train].max() < made[test].min() for train, test in splits)
        assert 2 * sum(test.sum() for _, test in splits) >= len(made)
    elif len(made) > 1:
        assert (np.sum([test for _, test in splits], axis=0) == 1).all()


def test_a_slow_question_trains_no_map_until_it_resolves():
    days = pl.Series([date(2020, 1, 1) + timedelta(day) for day in range(200)])
    log = overconfident(200).with_columns(time=days, resolves=days.dt.offset_by("3d"))
    slow = pl.int_range(200) < 5
    log = log.with_columns(resolves=pl.when(slow).then(date(2021, 1, 1)).otherwise("resolves"))
    flipped = log.with_columns(
        outcome=pl.when(slow).then(1 - pl.col("outcome")).otherwise("outcome")
    )
    first, second = bk.recalibrate(log), bk.recalibrate(flipped)
    assert first.rows["gain"][0] == second.rows["gain"][0]
    assert first.apply(0.9) != second.apply(0.9)


@pytest.mark.parametrize("options", [False, True])
def test_a_sample_is_fitted_and_everything_is_judged_past_the_memory_limit(monkeypatch, options):
    table, keywords = three_options(2_000)[0], {}
    if not options:
        steps = pl.DataFrame({"step": range(40)})
        table = overconfident(300).with_row_index("question").join(steps, how="cross")
        table = table.with_columns(
            p=(pl.col("p") + pl.col("step") / 2_500).round(4),
            time=pl.datetime(2020, 1, 1) + pl.duration(days="step"),
            closes=date(2020, 2, 20),
        ).drop("step")
        keywords = {"every": "continuous"}
    whole = bk.recalibrate(table, **keywords).rows.row(0, named=True)
    monkeypatch.setattr("brierkit.analyses.recalibration.cases.HELD_PROBABILITIES", 3_000)
    monkeypatch.setattr("brierkit.engine.batches.BATCH_SIZE", 100)
    sampled = bk.recalibrate(table, **keywords).rows.row(0, named=True)
    assert (sampled["n"], sampled["score"]) == (whole["n"], pytest.approx(whole["score"]))
    assert sampled["gain"] == pytest.approx(whole["gain"], rel=0.05)
    assert sampled["gain"] != whole["gain"]


def test_advice_on_a_favourite_follows_how_the_rest_was_shared():
    # Of ten options only two are ever in the running, and an 80% favourite wins 60% of the time.
    p = np.tile([0.8, 0.192] + [0.001] * 8, (500, 1))
    result = bk.recalibrate(np.arange(500) % 5 // 3, p)
    ((said, say),) = (pair.values() for pair in result.rows["advice"][0])
    assert (said, say) == (0.8, pytest.approx(result.apply(p[:1])[0, 0]))
    assert say == pytest.approx(0.6, abs=0.05)


def test_dated_questions_are_judged_on_later_ones():
    days = [date(2020, 1, 1) + timedelta(int(day)) for day in range(200)]
    table = overconfident(200).with_columns(resolves=pl.Series(days))
    row = bk.recalibrate(table.reverse()).rows.row(0, named=True)
    assert row["n"] == 180
    assert row["score"] == pytest.approx(bk.brier_score(table["outcome"][20:], table["p"][20:]))


@pytest.mark.parametrize(("size", "low", "method"), [(8, 0.9, "logistic"), (60, 0.05, "auto")])
def test_calibrated_forecasts_are_rarely_promised_a_gain(size, low, method):
    rng, trials = np.random.default_rng(2), 60
    p = rng.uniform(low, 0.95, size * trials)
    outcome = (rng.random(len(p)) < p).astype(int)
    log = {"forecaster": np.repeat(np.arange(trials), size), "p": p, "outcome": outcome}
    rows = bk.recalibrate(log, method=method).rows
    assert rows.height == trials
    assert (rows["gain_low"] > 0).mean() <= 0.05


@pytest.mark.parametrize("method", ["auto", "logistic", "beta", "isotonic"])
@pytest.mark.parametrize(
    ("p", "outcome"),
    [
        ([0.7], [1]),
        (P, [1] * 12),
        (P, [0] * 6 + [1] * 6),
        (P * 5, ([1] * 6 + [0] * 6) * 5),
        ([0.0, 1.0, 1.0, 0.0, 1e-300, 0.5], [1, 1, 0, 0, 0, 1]),
    ],
    ids=["one", "one outcome", "separated", "backwards", "certain"],
)
def test_awkward_input_gets_a_monotone_map(method, p, outcome):
    result = bk.recalibrate({"p": p, "outcome": outcome}, method=method, rule="log")
    assert (np.diff([0, *result.apply(GRID), 1]) >= 0).all()
    assert len(p) > 1 or "too few" in result.verdict


def test_questions_may_differ_in_their_options():
    rows = [
        {"question": f"q{q}", "option": f"o{o}", "p": 0.9 if o == 0 else 0.1 / (width - 1)}
        | {"outcome": f"o{q // 2 % 2}"}
        for q, width in enumerate([2, 4] * 40)
        for o in range(width)
    ]
    result = bk.recalibrate(rows)
    assert result.rows["score"][0] == pytest.approx(bk.score(rows).rows["score"][0])
    assert result.rows["gain_low"][0] > 0
    assert result.apply([[0.8, 0.1, 0.1]]).sum() == pytest.approx(1)
    with pytest.raises(bk.UsageError, match="same options"):
        bk.recalibrate(rows, method="vector")


def test_input_in_parts_gives_the_same_map(tmp_path):
    overconfident().with_row_index("question").write_parquet(path := tmp_path / "log.parquet")
    in_parts = bk.recalibrate(path, rows_in_memory=200)
    assert in_parts.apply(GRID) == pytest.approx(bk.recalibrate(path).apply(GRID), abs=1e-6)


def test_a_saved_map_is_applied_to_a_table_without_outcomes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    overconfident().write_csv("log.csv")
    (tmp_path / "new.csv").write_text("question,p\nrain,90%\nsnow,\nhail,10%\n")
    assert run("log.csv", "--save", "map.json").exit_code == 0
    assert run("--map", "map.json", "--apply", "new.csv", "-o", "out.csv").exit_code == 0
    out, (high, low) = pl.read_csv("out.csv"), bk.recalibrate("log.csv").apply([0.9, 0.1])
    assert out.rows() == [("rain", "90%", high), ("snow", None, None), ("hail", "10%", low)]
    refused = run("log.csv", "--apply", "new.csv", "-o", "log.csv")
    assert "left as it is" in refused.output


def test_a_map_for_options_follows_their_names(tmp_path):
    table, p, _ = three_options()
    result = bk.recalibrate(table, save=tmp_path / "map.json")
    shuffled = table.select("fox", "cat", "dog", "outcome")
    bk.recalibrate(shuffled, map=tmp_path / "map.json", output=tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")["p_recalibrated_cat"]
    assert written.to_numpy() == pytest.approx(result.apply(p)[:, 0])
    assert result.apply(shuffled.drop("outcome")) == pytest.approx(result.apply(p))
    with pytest.raises(bk.InputError, match="questions with options"):
        bk.recalibrate(overconfident(), map=tmp_path / "map.json")


def test_each_forecaster_has_a_map(tmp_path):
    logs = [overconfident(slope=s).with_columns(forecaster=pl.lit(f"s{s}")) for s in (0.4, 2)]
    result = bk.recalibrate(pl.concat(logs))
    assert result.apply(0.8, "s0.4") < 0.8 < result.apply(0.8, "s2")
    with pytest.raises(bk.UsageError, match="Name the forecaster"):
        result.apply(0.8)
    with pytest.raises(bk.InputError, match="Divide percentages"):
        result.apply([80], "s2")
    with pytest.raises(bk.InputError, match="Add a forecaster column"):
        bk.recalibrate(map=result.map, apply={"p": [0.8]}, output=tmp_path / "out.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "newer brierkit"),
        ({"kind": "plan"}, "damaged"),
        ({"maps": []}, "damaged"),
        ({"maps": {"": {"said": [0, 1], "say": [0.9, 0.1]}}}, "damaged"),
        ({"maps": {"": {"said": [0, 1], "say": [0, None]}}}, "damaged"),
        ({"maps": {"": {"said": [0, 1], "say": [0, 2]}}}, "damaged"),
        (None, "damaged"),
    ],
)
def test_a_bad_map_file_is_refused(tmp_path, change, message):
    bk.recalibrate({"p": P, "outcome": Y}, save=(path := tmp_path / "map.json"))
    text = path.read_text()
    path.write_text(json.dumps(json.loads(text) | change) if change else text[:-20])
    with pytest.raises(bk.InputError, match=message):
        bk.RecalibrationMap.load(path)


def test_a_report_gives_advice_only_where_it_gains():
    table = overconfident()
    assert bk.recalibrate(table).verdict in bk.report(table).html
    assert "recalibrate" not in bk.report(overconfident(slope=1)).results
