"""Mean scores of arrays, above all on inputs for which other libraries return a wrong number."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import inf, nan
from pytest import approx

import brierkit as bk
from brierkit.rules import runner

Y, P = [1, 0, 1, 0], [0.9, 0.2, 0.6, 0.3]
WITHOUT_THIRD = 0.14 / 3
WORDS = ["yes", "No ", "YES", "no"]
LEVELS = {"low": [0.7, 0.1, 0.1], "mid": [0.2, 0.8, 0.2], "high": [0.1, 0.1, 0.7]}
MATCH = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3]]


def third_masked(values, hidden):
    return np.ma.array([*values[:2], hidden, values[3]], mask=[0, 0, 1, 0])


def indexed(values, index):
    return pd.Series(values, list(index))


def decomposed_score(*arguments, **keywords):
    return bk.decompose(*arguments, **keywords).score


BRIER = {
    "lists": (Y, P, {}, 0.075),
    "numpy": (np.array(Y), np.array(P), {}, 0.075),
    "pandas": (indexed(Y, "abcd"), indexed(P, "abcd"), {}, 0.075),
    "nullable pandas": (pd.Series(Y, dtype="boolean"), pd.Series(P, dtype="Float64"), {}, 0.075),
    "polars": (pl.Series(Y), pl.Series(P), {}, 0.075),
    "decimals": (Y, pl.Series(P).cast(pl.Decimal(3, 2)), {}, 0.075),
    "booleans": (np.array(Y, bool), np.array(P), {}, 0.075),
    "words": (WORDS, P, {}, 0.075),
    "pandas categories": (pd.Series(WORDS, dtype="category"), P, {}, 0.075),
    "polars categories": (pl.Series(WORDS, dtype=pl.Categorical), P, {}, 0.075),
    "1 and 2, named": ([1, 2, 1, 2], P, {"yes": 1}, 0.075),
    "-1 and 1, named": ([1, -1, 1, -1], P, {"yes": 1}, 0.075),
    "own words": (
        ["happened", "missed", "happened"],
        [0.8, 0.3, 0.6],
        {"yes": "happened"},
        0.29 / 3,
    ),
    "all yes": ([1, 1, 1], [0.9, 0.8, 0.6], {}, 0.07),
    "all no": (["no"] * 3, [0.1, 0.2, 0.4], {}, 0.07),
    "one row": ([1], [0.9], {}, 0.01),
    "one forecast for all": (Y, 0.5, {}, 0.25),
    "minus zero": ([0.0, -0.0], [-0.0, 0.2], {}, 0.02),
    "a grid": (np.reshape(Y, (2, 2)), np.reshape(P, (2, 2)), {}, 0.075),
    "a zero weight": (Y, P, {"weights": [1, 1, 0, 1]}, WITHOUT_THIRD),
    "huge weights": (Y, P, {"weights": [1e308] * 4}, 0.075),
    "tiny weights": (Y, P, {"weights": [5e-324] * 4}, 0.075),
    "one weight for all": (Y, P, {"weights": 3}, 0.075),
    "weights": ([1, 0, 0], [0.7] * 3, {"weights": [6, 1, 1]}, 0.19),
    "masked p": (Y, third_masked(P, 70), {}, WITHOUT_THIRD),
    "masked y": (third_masked(Y, -9), P, {}, WITHOUT_THIRD),
    "masked word": (third_masked(WORDS, "?"), P, {}, WITHOUT_THIRD),
    "masked weight": (Y, P, {"weights": third_masked([2] * 4, -1)}, WITHOUT_THIRD),
    "pandas columns": (list(LEVELS), pd.DataFrame(LEVELS), {}, 0.34 / 3),
    "polars columns": (pl.Series(list(LEVELS)), pl.DataFrame(LEVELS), {}, 0.34 / 3),
    "positions of named columns": ([0, 1, 2], pl.DataFrame(LEVELS), {}, 0.34 / 3),
    "numbers as names": ([1, 0], pl.DataFrame({"1": [0.7, 0.3], "0": [0.3, 0.7]}), {}, 0.18),
    "single columns": (pd.DataFrame({"y": Y}), pl.DataFrame({"p": P}), {}, 0.075),
    "a pandas column of lists": ([0, 1], pd.Series(MATCH), {}, 0.32),
    "a polars column of lists": ([0, 1], pl.Series(MATCH), {}, 0.32),
    "a polars struct": (list(LEVELS), pl.DataFrame(LEVELS).to_struct(), {}, 0.34 / 3),
    "no, then yes": ([1], pd.DataFrame({"no": [0.3], "yes": [0.7]}), {}, 0.18),
    "yes, then no": ([1], pd.DataFrame({"Yes": [0.7], "No": [0.3]}), {}, 0.18),
    "booleans as names": ([True], pl.DataFrame({"true": [0.7], "false": [0.3]}), {}, 0.18),
    "polars' own names": ([1], pl.DataFrame(np.array([[0.3, 0.7]])), {}, 0.18),
    "names in another case": (
        ["low", "mid", "high"],
        pd.DataFrame(LEVELS).rename(columns=str.title),
        {"options": ["high", "mid", "low"]},
        0.34 / 3,
    ),
    "names that look like positions": (
        [0, 1],
        pl.DataFrame(MATCH, ["0", "1", "2"], orient="row"),
        {"options": [2, 0, 1]},
        0.32,
    ),
    "labels that look alike": (["3.1", "3.10"], MATCH, {"options": ["3.1", "3.10", "3"]}, 0.32),
    "all yes, named as True": (["yes", "yes"], [0.9, 0.8], {"yes": True}, 0.025),
    "all true, named as a word": ([True, True], [0.9, 0.8], {"yes": "True"}, 0.025),
    "none is the named one": (["dry", "dry"], [0.1, 0.2], {"yes": "rain"}, 0.025),
    "a list of masked rows": ([0, 1], list(np.ma.masked_less([[0.7, 0.3], [-1, 2]], 0)), {}, 0.18),
    "two options": ([0, 1], [[0.7, 0.3], [0.3, 0.7]], {}, 0.18),
    "an empty third keeps the scale": ([0, 1], [[0.7, 0.3, 0], [0.3, 0.7, 0]], {}, 0.18),
    "a masked row": ([0, 1], np.ma.masked_less([[0.7, 0.3], [-1, 0.7]], 0), {}, 0.18),
}

REFUSED = {
    "missing.*Position 2 has y = 1, p = nan": (Y, [0.9, 0.2, nan, 0.3], {}),
    "missing.*y = nan": ([1, 0, nan, 0], P, {}),
    "missing.*Position 2": (pd.Series([True, False, pd.NA, False], dtype="boolean"), P, {}),
    "missing.*Position 1": (pl.Series(["yes", None, "yes", "no"]), P, {}),
    "missing.*Position 3": (third_masked(Y, 1), [*P[:3], nan], {}),
    "from 0 to 1.*1.0000001": (Y, [1.0000001, *P[1:]], {}),
    "percentages.*p = 90": (Y, [90, 20, 60, 30], {}),
    "from 0 to 1.*-0.1": (Y, [0.9, -0.1, 0.6, 0.3], {}),
    "empty": ([], [], {}),
    "yes=1.*y = -1": ([1, -1, 1, -1], P, {}),
    "yes=1.*y = 2": ([1, 2, 1, 2], P, {}),
    "outcomes come before": (P, [1.0, 0.0, 1.0, 0.0], {}),
    "'happened', 'missed'.*yes=": (["happened", "missed"], [0.8, 0.3], {}),
    "yes is 'won'": (["win", "loss"], [0.8, 0.3], {"yes": "won"}),
    r"\(4, 1\).*ravel": (Y, np.c_[P], {}),
    r"shape \(1,\).*nothing is broadcast": ([1], P, {}),
    r"shape \(4, 1\).*nothing is broadcast": (np.c_[Y], P, {}),
    "weights has shape": (Y, P, {"weights": [1, 2]}),
    "not negative.*weights = -1": (Y, P, {"weights": [1, 1, -1, 1]}),
    "finite.*weights = nan": (Y, P, {"weights": [1, 1, nan, 1]}),
    "finite.*weights = inf": (Y, P, {"weights": [1, 1, inf, 1]}),
    "has weight 0": (Y, P, {"weights": [0] * 4}),
    "every one is masked": (Y, np.ma.array(P, mask=True), {}),
    "y and p differ in their index": (indexed(Y, "abcd"), indexed(P, "badc"), {}),
    "differ in their index": (indexed(Y, "abcd"), indexed(P, "bcde"), {}),
    "p and weights differ": (Y, indexed(P, "abcd"), {"weights": indexed(P, "dcba")}),
    "must sum to 1": ([0], [[0.3, 0.1, 0.1]], {}),
    "columns have no names": (["win", "draw"], MATCH, {}),
    "'medium', but the options are": (["low", "medium", "high"], pd.DataFrame(LEVELS), {}),
    "Make them match": (list(LEVELS), pd.DataFrame(LEVELS), {"options": ["low", "mid", "top"]}),
    "2 options, but p has 3": ([0, 1], MATCH, {"options": "ab"}),
    "options repeat": (["a", "b"], MATCH, {"options": "aba"}),
    "which is which of 'a'": ([1], pl.DataFrame({"a": [0.9], "b": [0.1]}), {}),
    "which is which of 'p1'": ([1, 2], pd.DataFrame(MATCH, columns=["p1", "p2", "p3"]), {}),
    "options= takes a list": (["a", "b"], MATCH, {"options": {"a", "b", "c"}}),
    "yes is 'rain'": ([1, 1], [0.8, 0.3], {"yes": "rain"}),
    "yes=1.*y = -2": ([1, -2], [0.8, 0.3], {}),
    "yes=1.*y = 256": ([1, 256], [0.8, 0.3], {}),
    "yes=1.*y = 0.5": ([1, 0.5], [0.8, 0.3], {}),
    "missing.*p = 0.4": (["rain", ""], [0.9, 0.4], {"yes": "rain"}),
    "missing.*p = 0.5": (["rain", nan], [0.9, 0.5], {"yes": "rain"}),
    "missing.*y = 0, p = nan": ([1, 0], [0.9, pd.NA], {}),
    "one-hot": ([[1, 0, 0], [0, 1, 0]], MATCH, {}),
    "must hold numbers.*70%": ([1], ["70%"], {}),
    "normalize= is for": (Y, P, {"normalize": True}),
    "yes= is for": ([0, 1], MATCH, {"yes": 1}),
}


@pytest.mark.parametrize("score", [bk.brier_score, decomposed_score])
@pytest.mark.parametrize("name", BRIER)
def test_brier(score, name):
    y, p, keywords, expected = BRIER[name]
    assert score(y, p, **keywords) == approx(expected)


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    y, p, keywords = REFUSED[message]
    for score in (bk.brier_score, bk.log_score, bk.brier_skill_score, bk.decompose):
        with pytest.raises(bk.BrierkitError, match=message):
            score(y, p, **keywords)


@pytest.mark.usefixtures("route")
def test_means_across_blocks():
    p = np.linspace(0, 1, 25_001)
    y = p > 0.3
    assert bk.brier_score(y, p) == approx(np.mean((p - y) ** 2), rel=1e-13)
    assert bk.brier_score(y, p, weights=p) == approx(np.average((p - y) ** 2, weights=p), rel=1e-13)
    for value, message in ((nan, "missing"), (-0.1, "from 0 to 1")):
        p[20_000] = value
        with pytest.raises(bk.InputError, match=f"{message}.*Position 20000"):
            bk.brier_score(y, p)


def test_dask_keeps_its_mask():
    da = pytest.importorskip("dask.array")
    assert bk.brier_score(Y, da.from_array(third_masked(P, 0.6))) == approx(WITHOUT_THIRD)


@pytest.mark.parametrize(
    ("y", "p", "keywords", "expected"),
    [
        *(([1, 0], np.array([0, 0.5], kind), {}, inf) for kind in ("f8", "f4", "f2")),
        ([1, 0], [0, 0.5], {"floor": 0.01}, 2.649159),
        ([1, 0], [0, 0.5], {"weights": [0, 1]}, 0.693147),
        ([1, 0], [0, 0.5], {"weights": [1e-300, 1e300]}, inf),
        ([1, 0], np.float32([1, 0.5]), {}, 0.346574),
        ([1], [1e-17], {}, 39.143947),
        ([1, 1], [0.9, 0.8], {}, 0.164252),
        (["win", "draw"], MATCH, {"options": ["win", "draw", "loss"]}, 0.601986),
        ([0], [[0.3, 0.1, 0.1]], {"normalize": True}, 0.510826),
    ],
)
def test_log_score(y, p, keywords, expected):
    assert bk.log_score(y, p, **keywords) == approx(expected, abs=1e-6)


def test_sums_are_in_64_bits():
    p = np.random.default_rng(0).random((2_000_000, 2), np.float32)
    y = (p > 0.4).astype(np.float32)
    exact = np.square(p.astype(float) - y)
    assert bk.brier_score(y, p) == approx(exact.mean(), rel=1e-12)
    assert bk.rules.brier(y, p).mean(axis=0)[1] == approx(exact[:, 1].mean(), rel=1e-10)


def test_weights_of_any_size_combine_across_blocks(monkeypatch):
    monkeypatch.setattr(runner, "BLOCK", 4)
    y, p = [*Y, 1, 1], [*P, 0, 0]
    assert bk.brier_score(y, p, weights=[1e308, 1e308, 5e307, 5e307, 0, 0]) == approx(0.175 / 3)
    assert bk.brier_score(y, p, weights=[1e100, 1e100, 2e99, 2e99, 1, 1]) == approx(0.1 / 2.4)
    assert bk.log_score(y, p, weights=[1e308, 1e308, 0, 0, 1e-300, 1e-300]) == inf


def test_skill():
    assert bk.brier_skill_score(Y, P) == approx(0.7)
    assert bk.brier_skill_score(Y, P, reference=0.2) == approx(1 - 0.075 / 0.34)
    assert bk.brier_skill_score(Y, third_masked(P, 0)) == approx(1 - WITHOUT_THIRD / (2 / 9))
    halves = third_masked([0.5] * 4, 0)
    assert bk.brier_skill_score(Y, P, reference=halves) == approx(1 - WITHOUT_THIRD / 0.25)
    assert bk.brier_skill_score([1, 1], [0.9, 0.9], reference=0.5) == approx(0.96)


def test_a_reference_is_matched_to_the_options_by_name():
    y, p = ["low", "low", "high"], pd.DataFrame(LEVELS)
    climate = pd.Series({"high": 1 / 3, "mid": 0, "low": 2 / 3})
    for reference in (None, climate, pd.DataFrame([climate] * 3), [2 / 3, 0, 1 / 3]):
        assert bk.brier_skill_score(y, p, reference=reference) == approx(1 - 0.58 / (4 / 9))


def test_a_reference_labelled_by_position_is_put_in_order():
    y = pd.Series([2, 2, 2, 0, 0, 1])
    for columns in (None, list(LEVELS)):
        p = pd.DataFrame(np.full((6, 3), 1 / 3), columns=columns)
        skill = bk.brier_skill_score(y, p, reference=y.value_counts(normalize=True))
        assert skill == approx(1 - (2 / 3) / (22 / 36))


def test_skill_against_perfection_is_undefined():
    with pytest.raises(bk.InputError, match="undefined: every outcome is the same"):
        bk.brier_skill_score([1, 1], [0.9, 0.8], weights=[0.1, 0.7])
    with pytest.raises(bk.InputError, match="undefined: the reference"):
        bk.brier_skill_score(Y, P, reference=Y)


@pytest.mark.parametrize(
    ("y", "p", "weights", "expected"),
    [
        ([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], None, [0.185, 0.06, 0.125, 0.25]),
        ([1] * 10 + [0] * 10, [0.5] * 20, None, [0.25, 0, 0, 0.25]),
        ([0] * 10 + [1] * 10, [0.5] * 20, None, [0.25, 0, 0, 0.25]),
        ([1] * 40, [0.5] * 40, None, [0.25, 0.25, 0, 0]),
        ([1, 0, 0], [0.7] * 3, [6, 1, 1], [0.19, 0.0025, 0, 0.1875]),
    ],
)
def test_decompose(y, p, weights, expected):
    assert list(vars(bk.decompose(y, p, weights=weights)).values()) == approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bk.log_score(Y, P, floor=1), "floor must be"),
        (lambda: bk.decompose(Y, P, rule="rps"), "rule must be"),
        (lambda: bk.decompose([0, 1], MATCH, rule="log"), "only rule='brier'"),
        (lambda: bk.scorer("accuracy"), "rule must be"),
        (lambda: bk.scorer(floor=0.1), "belongs to"),
        (lambda: bk.scorer()(object(), [], []), "no predict_proba"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(bk.UsageError, match=message):
        call()


@pytest.mark.parametrize("labels", [[0, 1], ["a", "A", "nan"], [7, -1, 3]])
@pytest.mark.parametrize(
    ("rule", "theirs"), [("brier", "neg_brier_score"), ("log", "neg_log_loss")]
)
def test_scorer_in_cross_validation(labels, rule, theirs):
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.linear_model import LogisticRegression

    features = np.random.default_rng(0).normal(size=(90, 4))
    y = pd.Series(labels)[features[:, : len(labels)].argmax(axis=1)]
    ours, expected = (
        selection.cross_val_score(LogisticRegression(), features[:, 1:], y, scoring=scoring, cv=3)
        for scoring in (pickle.loads(pickle.dumps(bk.scorer(rule))), theirs)
    )
    assert ours == approx(expected)


def test_scorer_in_a_weighted_search_with_others():
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.dummy import DummyClassifier

    scoring = {"ours": bk.scorer(), "theirs": "neg_brier_score"}
    search = selection.GridSearchCV(DummyClassifier(), {}, scoring=scoring, refit=False, cv=2)
    found = search.fit([[0]] * 8, Y * 2, sample_weight=np.arange(1, 9)).cv_results_
    assert found["mean_test_ours"] == approx(found["mean_test_theirs"])


def test_scorer_gives_an_unseen_class_no_chance():
    dummy = pytest.importorskip("sklearn.dummy")
    model = dummy.DummyClassifier().fit([[0]] * 4, list("aaab"))
    assert bk.scorer()(model, [[0]] * 2, ["a", "c"], sample_weight=[3, 1]) == approx(-0.5)
    assert bk.scorer("log")(model, [[0]], ["c"]) == approx(np.log(2.0**-52))
    assert bk.scorer("log", floor=0.01)(model, [[0]], ["c"]) == approx(np.log(0.01))
    certain = dummy.DummyClassifier().fit([[0]], [0])
    assert [bk.scorer()(certain, [[0]], [y]) for y in (0, 1)] == [0, -1]


def test_calls_of_modest_size_load_no_heavy_library():
    script = """if True:
        import sys, numpy as np, brierkit as bk
        p = np.linspace(0, 1, 100_000)
        for score in (bk.brier_score, bk.log_score, bk.brier_skill_score, bk.decompose) * 20:
            score(p > 0.3, p)
        bk.scorer(), bk.rules.crps_normal(p, 0, 1)
        print({"polars", "pandas", "scipy", "numba", "sklearn"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_log_scorer_ranks_models_that_are_sometimes_sure_and_wrong():
    datasets, selection, neighbors = (
        pytest.importorskip(f"sklearn.{name}")
        for name in ("datasets", "model_selection", "neighbors")
    )
    features, target = datasets.make_classification(200, flip_y=0.2, random_state=0)
    scoring = {"ours": bk.scorer("log"), "theirs": "neg_log_loss"}
    search = selection.GridSearchCV(
        neighbors.KNeighborsClassifier(), {"n_neighbors": [1, 3, 9]}, scoring=scoring, refit=False
    )
    results = search.fit(features, target).cv_results_
    assert results["mean_test_ours"] == approx(results["mean_test_theirs"])


@pytest.mark.parametrize(
    ("ours", "theirs"), [(bk.brier_score, "neg_brier_score"), (bk.log_score, "neg_log_loss")]
)
def test_make_scorer_passes_the_weights_of_a_search(ours, theirs):
    linear, selection, metrics = (
        pytest.importorskip(f"sklearn.{name}")
        for name in ("linear_model", "model_selection", "metrics")
    )
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(90, 2)), rng.exponential(size=90)
    target = features[:, 0] + rng.normal(size=90) > 0
    made = metrics.make_scorer(ours, greater_is_better=False, response_method="predict_proba")
    scores = [
        selection.GridSearchCV(linear.LogisticRegression(), {"C": [1]}, scoring=scoring, cv=2)
        .fit(features, target, sample_weight=weights)
        .best_score_
        for scoring in (made, theirs)
    ]
    assert scores[0] == approx(scores[1])


def test_sample_weight_is_another_name_for_weights():
    skill = bk.brier_skill_score([1, 0], [0.7, 0.4], reference=0.5, sample_weight=[3, 1])
    assert skill == approx(1 - (3 * 0.09 + 0.16) / 4 / 0.25)
    with pytest.raises(bk.UsageError, match="Give one"):
        bk.brier_score([1], [0.7], weights=[1], sample_weight=[1])
