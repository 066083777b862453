"""Analyses of arrays agree with the same data as a table, and refuse bad arrays in plain words."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import brierkit as bk

rng = np.random.default_rng(0)
N = 90
P, OTHER, WEIGHT = rng.random((3, N))
Y = (rng.random(N) < P).astype(int)
GROUP, CLUSTER = rng.choice(["north", "south"], N), rng.integers(30, size=N)
ROWS, CLASS = rng.dirichlet([1, 2, 3], N), rng.integers(3, size=N)
NAMES = np.array(["cat", "dog", "elk"])
BOTH = np.column_stack([1 - P, P])


@pytest.mark.parametrize("analysis", [bk.score, bk.calibration])
def test_arrays_give_what_the_table_gives(analysis):
    table = {"p": P, "outcome": Y, "group": GROUP, "w": WEIGHT, "ward": CLUSTER}
    expected = analysis(table, columns={"weight": "w", "cluster": "ward"}, by="group").rows
    for convert in (np.asarray, list, pd.Series, pl.Series):
        y, p, by, weights, clusters = map(convert, (Y, P, GROUP, WEIGHT, CLUSTER))
        found = analysis(y, p, by=by, weights=weights, clusters=clusters)
        assert_frame_equal(found.rows, expected)
    assert_frame_equal(analysis(table, weights="w", clusters="ward", by="group").rows, expected)


@pytest.mark.parametrize("analysis", [bk.score, bk.calibration])
def test_a_matrix_gives_what_the_table_gives(analysis):
    columns = dict(zip(NAMES.tolist(), ROWS.T, strict=True))
    expected = analysis(columns | {"outcome": NAMES[CLASS]}, columns={"p": "cat,dog,elk"}).rows
    assert_frame_equal(analysis(NAMES[CLASS], ROWS, options=NAMES).rows, expected)
    assert_frame_equal(analysis(NAMES[CLASS], pd.DataFrame(columns)).rows, expected)
    assert_frame_equal(analysis(CLASS, p=pl.DataFrame(columns)).rows, expected)


def test_two_columns_are_yes_no_as_in_scikit_learn():
    expected = pytest.importorskip("sklearn.metrics").brier_score_loss(Y, BOTH)
    assert bk.score(Y, BOTH).rows["score"][0] == pytest.approx(expected)
    assert bk.brier_score(Y, BOTH, scale="0-1") == pytest.approx(expected)
    assert bk.brier_score(Y, P, scale="0-2") == pytest.approx(2 * expected)
    labels = ["ham", "spam"]
    y = np.array(labels)[Y]
    assert bk.score(y, BOTH, options=labels).rows["yes_share"][0] == pytest.approx(Y.mean())
    flipped = bk.score(y, BOTH, options=labels, yes="ham").rows
    assert flipped.select("score", "yes_share").row(0) == pytest.approx((expected, 1 - Y.mean()))


def test_models_keep_their_names_and_order():
    gap = np.mean((P - Y) ** 2 - (OTHER - Y) ** 2)
    for result, names in [
        (bk.compare(Y, P, OTHER), ("A", "B")),
        (bk.compare(Y, pd.Series(P, name="z"), pd.Series(OTHER, name="a")), ("z", "a")),
        (bk.compare(Y, {"z": BOTH, "a": OTHER}), ("z", "a")),
    ]:
        assert result.rows.select("a", "b").row(0) == names
        assert result.rows["difference"][0] == pytest.approx(gap)
    assert bk.compare(Y, P, OTHER, WEIGHT).rows.height == 3  # every pair
    models = {"noise": OTHER, "signal": P}
    assert bk.leaderboard(Y, models).rows["forecaster"].to_list() == ["signal", "noise"]
    assert bk.report(Y, models).results["score"].rows.height == 2


@pytest.mark.parametrize(("y", "p", "base"), [(Y, P, OTHER), (CLASS, ROWS, ROWS[::-1])])
def test_a_reference_may_be_an_array(y, p, base):
    skill = 1 - bk.brier_score(y, p) / bk.brier_score(y, base)
    assert bk.score(y, p, reference=base).rows["skill"].to_list() == pytest.approx([skill])


def test_groups_may_be_several_arrays_with_gaps():
    frame = pd.DataFrame({"side": pd.Categorical([None, *GROUP[1:]]), "odd": CLUSTER % 2 == 1})
    expected = frame.groupby(["side", "odd"], dropna=False, observed=True).size().tolist()
    for by in (frame, dict(frame), [frame["side"], frame["odd"]]):
        rows = bk.score(Y, P, by=by).rows
        assert (rows.columns[:2], rows["n"].to_list()) == (["side", "odd"], expected)


@pytest.mark.parametrize("function", [bk.brier_score, bk.calibration_error, bk.calibration])
@pytest.mark.parametrize(
    ("y", "p", "message"),
    [
        (Y, P[1:], r"shape \(90,\) and p has shape \(89,\)"),
        (Y, P[:, None], "ravel"),
        (CLASS, ROWS.T, "shape"),
        (P, Y, "outcomes come before the forecasts"),
        (ROWS, CLASS, "swapped"),
        (P, np.where(Y, "yes", "no"), "swapped"),
        (Y, np.log(P / (1 - P)), "logits.*expit"),
        (CLASS, np.log(ROWS), "logits.*softmax"),
        (CLASS, ROWS + 2, "logits.*softmax"),
        (NAMES[CLASS], ROWS, r"options=model\.classes_"),
        (CLASS + 1, ROWS, "options="),
        (np.eye(3)[CLASS], ROWS, "one-hot"),
        (Y, np.where(Y, P, np.nan), "missing"),
    ],
)
def test_bad_arrays_are_named(function, y, p, message):
    with pytest.raises(bk.InputError, match=message):
        function(y, p)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bk.score(Y, P, by=GROUP[1:]), "one label for each outcome"),
        (lambda: bk.score(pd.Series(Y), P, by=pd.Series(GROUP)[::-1]), "differ in their index"),
        (lambda: bk.score(Y, P, weights=-WEIGHT), "not negative"),
        (lambda: bk.score(Y, P, where={"a": 1}), "where= is for reading tables"),
        (lambda: bk.score("log.csv", P), "an array of outcomes"),
        (lambda: bk.score("log.csv", "outcomes.csv"), "questions="),
        (lambda: bk.score({"p": P, "outcome": Y}, weights=WEIGHT), "a column's name"),
        (lambda: bk.compare(Y, P, OTHER * 9), "In 'B'"),
        (lambda: bk.score(Y, P, OTHER), "as a dict"),
        (lambda: bk.compare(Y, P), "both models"),
        (lambda: bk.compare(Y, P, ROWS), "same columns"),
        (lambda: bk.brier_score(Y, P, scale="half"), "'0-1' or '0-2'"),
    ],
)
def test_bad_calls_are_named(call, message):
    with pytest.raises(bk.BrierkitError, match=message):
        call()


@pytest.mark.parametrize("keyword", ["by", "weights", "clusters", "reference"])
def test_indexes_must_agree_though_the_outcomes_have_none(keyword):
    with pytest.raises(bk.InputError, match=rf"p and {keyword} differ.*asarray\({keyword}\)"):
        bk.score(Y, pd.Series(P), **{keyword: pd.Series(OTHER)[::-1]})


def test_models_must_share_an_index():
    with pytest.raises(bk.InputError, match=r"p\['new'\] and p\['old'\] differ in their index"):
        bk.compare(Y, {"new": pd.Series(P), "old": pd.Series(OTHER)[::-1]})


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_narrow_float_on_an_edge_goes_in_the_upper_bucket(dtype):
    y, p = np.array([0, 1, 1, 0]), np.array([0.65, 0.7, 0.85, 0.9])
    expected = np.abs(y - p).mean()  # each case has a bucket to itself
    for narrow in (p.astype(dtype), np.column_stack([1 - p, p]).astype(dtype)):
        assert bk.calibration_error(y, narrow, bins=10) == pytest.approx(expected)
        assert bk.calibration(y, narrow, bins=10).rows["ece"][0] == pytest.approx(expected)


def test_yes_chooses_one_of_two_columns_and_the_result_names_it():
    y, frame = ["sick", "well"], pd.DataFrame({"sick": [0.5, 0.75], "well": [0.5, 0.25]})
    for yes, expected in [("sick", 0.125), ("well", 0.625)]:
        assert bk.calibration_error(y, frame, bins=2, yes=yes) == expected
        assert bk.calibration(y, frame, bins=2, yes=yes).rows["ece"][0] == expected
    assert "chance of 'well', read as yes" in str(bk.score(y, frame))
    with pytest.raises(bk.InputError, match="'well', 'sick', and 'A' has 'sick', 'well'"):
        bk.compare(y, frame, frame[["well", "sick"]])


def test_advice_for_one_probability_with_options_and_for_a_frame_of_models():
    with pytest.raises(bk.InputError, match="as in yes='dog'"):
        bk.calibration(NAMES[Y], P, options=NAMES[:2])
    frame = pd.DataFrame({"forest": P, "bayes": OTHER, "net": WEIGHT})
    for analysis in (bk.score, bk.compare):
        with pytest.raises(bk.BrierkitError, match="If each column is a model"):
            analysis(Y, frame)


def test_the_outcomes_may_be_named_as_in_brier_score():
    y, p, other = [1, 0, 1, 0], [0.9, 0.2, 0.6, 0.3], [0.5] * 4
    assert bk.calibration(y=y, p=p).rows["score"][0] == pytest.approx(0.075)
    assert bk.compare(y=y, a=p, b=other).rows["difference"][0] == pytest.approx(0.075 - 0.25)
