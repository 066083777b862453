"""The tests of calibration, its slope, and the faults that they name."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, special, stats

import brierkit as bk
from brierkit.stats.sandwich import Clustering, cross_products
from brierkit.stats.score_tests import StandardisedScore

CLUSTERED = {"cluster": "cluster"}


def row(source, **options):
    return bk.calibration(source, **options).rows.row(0, named=True)


def counted(*groups):
    """From triples of a chance, how often it was given, and how often it came true."""
    p = np.concatenate([np.full(size, chance) for chance, size, _ in groups])
    return {"p": p, "outcome": np.concatenate([np.arange(size) < yes for _, size, yes in groups])}


def flagged(truth, cluster_size=1, correlation=0.0, repeats=200, size=300):
    """The share of seeded repeats that are called miscalibrated, and their findings."""
    rng, cluster = np.random.default_rng(0), np.arange(repeats * size) // cluster_size
    p, shared, own = rng.uniform(0.01, 0.99, len(cluster)), *rng.normal(size=(2, len(cluster)))
    luck = special.ndtr(correlation**0.5 * shared[cluster] + (1 - correlation) ** 0.5 * own)
    table = {"p": p, "outcome": luck < truth(p), "batch": np.arange(len(p)) // size}
    rows = bk.calibration(table | {"cluster": cluster}, by="batch", columns=CLUSTERED).rows
    return (rows["p_value"] < 0.05).mean(), rows["finding"].mode()[0]


def test_a_curved_error_is_found():
    power, finding = flagged(lambda p: p + 0.15 * np.sin(3 * np.pi * p))
    assert power >= 0.85 and finding == "curved"


def test_clusters_keep_the_tests_level_and_its_power():
    assert flagged(np.asarray, 5, 0.7, size=100)[0] <= 0.07
    power, finding = flagged(lambda p: special.expit(0.6 * special.logit(p)), 5, 0.3)
    assert power >= 0.85 and finding == "overconfident"


def test_clusters_of_long_shots_that_all_lose_are_no_sign_of_anything():
    table = counted((0.01, 3_000, 0)) | {"cluster": np.arange(3_000) // 100}
    assert row(table)["p_value"] > 0.3  # 30 such clusters all lose 74% of the time


def test_few_clusters_are_said_to_make_the_test_weak():
    result = bk.calibration(counted((0.5, 600, 330)) | {"cluster": np.arange(600) % 3})
    assert result.verdict.startswith("Too few clusters (3) to tell")
    assert "weak_test" in {note.code for note in result.notes}


def test_the_robust_test_is_hotellings_where_the_errors_vary_as_forecast():
    terms = np.random.default_rng(0).normal(0.1, 1, (2, 120))
    sums = terms.reshape(2, 30, 4).sum(axis=2)
    t2 = 30 * sums.mean(axis=1) @ np.linalg.solve(np.cov(sums), sums.mean(axis=1))
    units = Clustering(np.arange(120) // 4, np.array([30]), np.array([False]))
    spread = cross_products(np.zeros(120, np.int64), terms, 1)
    test = StandardisedScore.of(terms.sum(axis=1)[None], spread, np.ones(1))
    found = test.robust_p_value(units.covariance(terms), spread, units.freedom, units.serial)
    assert found[0] == approx(stats.f.sf(t2 * 28 / (2 * 29), 2, 28))


@pytest.mark.parametrize(
    "file",
    [
        "fivethirtyeight/governors_elections.csv.gz",
        "fivethirtyeight/president_election_night.csv.gz",
        "messy_logs/senate_2008_2012.csv",
    ],
)
def test_elections_are_judged_by_race_with_no_flag(shared, file):
    data = bk.read(shared / file)
    assert bk.score(data).rows["effective_n"][0] < 110
    assert row(data)["p_value"] > 0.1
    if "governors" in file:
        assert bk.score(data).rows.select("low", "high").row(0) == approx((0.022, 0.074), abs=1e-3)


def test_both_sides_of_many_races_raise_few_false_alarms():
    """The two candidates' errors nearly cancel, which leaves the covariance all but singular."""
    rng = np.random.default_rng(0)
    lead = rng.normal(0, 3, (200, 40, 1, 1))
    won = rng.random(lead.shape) < special.expit(lead)
    side = np.array([1, -1])
    p = special.expit(side * lead + rng.normal(0, 0.02, (200, 40, 3, 2)))
    race = np.arange(p.size) // 6
    outcome = np.broadcast_to(won == (side > 0), p.shape).ravel()
    table = {"p": p.ravel(), "outcome": outcome, "cluster": race, "batch": race // 40}
    assert (
        bk.calibration(table, by="batch", columns=CLUSTERED).rows["p_value"] < 0.05
    ).mean() <= 0.07


def test_doubled_log_odds_are_overconfident_by_season_too(shared):
    games = pl.read_csv(shared / "fivethirtyeight/nfl_elo_games.csv.gz")
    games = games.filter(pl.col("result1") != 0.5)
    p = special.expit(2 * special.logit(games["elo_prob1"].to_numpy()))
    found = row({"p": p, "outcome": games["result1"], "cluster": games["season"]})
    assert found["finding"] == "overconfident"
    assert 0.4 < found["slope_low"] < found["slope_high"] < 0.6


@pytest.mark.parametrize("clustered", [False, True])
def test_an_option_that_is_always_too_low_is_named(clustered):
    table = pl.DataFrame({"a": 1 / 3, "b": 1 / 3, "c": 1 / 3, "outcome": [*"a" * 90, *"bc" * 5]})
    table = table.with_columns(cluster=np.arange(100) % 25) if clustered else table
    result = bk.calibration(table, columns={"p": "a,b,c"})
    assert result.rows.select("finding", "option").row(0) == ("option too low", "a")
    assert "'a' too low (33% forecast on average, 90% happened)" in result.verdict


@pytest.mark.parametrize("seed", range(5))
def test_a_class_weighted_model_puts_its_rare_class_too_high(seed):
    linear = pytest.importorskip("sklearn.linear_model")
    rng = np.random.default_rng(seed)
    target = rng.choice(3, 1_000, p=[0.47, 0.47, 0.06])
    features = rng.normal(size=(1_000, 3)) + seed / 4 * np.eye(3)[target]
    model = linear.LogisticRegression(class_weight="balanced").fit(features, target)
    found = row({"probabilities": model.predict_proba(features).tolist(), "outcome": target})
    assert (found["finding"], found["option"]) == ("option too high", "2")


def test_a_bold_classifier_of_many_classes_is_overconfident():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([0.05] * 30, 600)
    outcome = (rng.random((600, 1)) > true.cumsum(axis=1)).sum(axis=1)
    findings = [
        row({"probabilities": (p / p.sum(axis=1, keepdims=True)).tolist(), "outcome": outcome})
        for p in (true, true**1.5)
    ]
    assert [f["finding"] for f in findings] == ["no clear miscalibration", "overconfident"]


def test_claims_that_come_true_too_seldom_are_overconfident():
    verdict = bk.calibration(counted((0.9, 200, 160))).verdict
    assert "overconfident" in verdict and "90% forecast on average, 80% happened" in verdict
    assert row(counted((0.2, 200, 20)))["finding"] == "too high"


def test_the_slope_is_right_for_rare_events():
    found = row(counted((0.0001, 100_000, 10), (0.001, 10_000, 10), (0.01, 1_000, 10)))
    assert (found["slope"], found["intercept"]) == approx((1, 0), abs=0.05)
    assert found["slope"] == approx(1, abs=0.005)
    assert row(counted((0.0001, 100_000, 50), (0.01, 1_000, 10)))["slope"] == approx(
        0.659, abs=1e-3
    )


@pytest.mark.parametrize("outcome", [[0, 1, 0, 1, 1, 0, 1], [0, 0, 0, 1, 1, 1, 1], [1] * 7])
def test_the_slope_and_its_limits_follow_firths_penalised_likelihood(outcome):
    p, y = np.array([0, 0.2, 0.4, 0.55, 0.7, 0.9, 0.996]), np.array(outcome)
    x = np.c_[np.ones(7), special.logit(np.maximum(p, 0.002))]

    def deviance(intercept, slope):
        q = special.expit(x @ [intercept, slope])
        return -2 * stats.bernoulli.logpmf(y, q).sum() - np.linalg.slogdet(x.T * q * (1 - q) @ x)[1]

    best = optimize.minimize(lambda line: deviance(*line), [0, 0], tol=1e-10)
    found = row({"p": p, "outcome": y})
    assert (found["intercept"], found["slope"]) == approx(best.x, abs=1e-4)
    for limit in (found["slope_low"], found["slope_high"]):
        profile = optimize.minimize_scalar(deviance, (-1, 1), args=(limit,)).fun
        assert profile - best.fun == approx(stats.chi2.isf(0.05, 1), abs=1e-2)


def test_calibration_in_the_large():
    found = row(counted((0.6, 10, 5), (0.9, 10, 6)))
    assert (found["calibration_in_the_large"], found["bias"]) == approx((-1.05789, 0.2), abs=1e-5)


@pytest.mark.parametrize("p", [[1e-14, 1e-13], [1e-300, 1e-299], [1 - 1e-13, 1 - 1e-14]])
def test_the_roc_area_orders_extreme_forecasts(p):
    assert row({"p": p, "outcome": [0, 1]})["auc"] == 1


@pytest.mark.parametrize(
    ("p", "discrimination"),
    [([0.3, 0.1 + 0.2], 0), ([1 - 0.9999, 0.0001], 0), ([1e-17, 1e-16], 0.25)],
)
def test_arrays_and_tables_agree_on_ties(p, discrimination):
    assert bk.decompose([0, 1], p).discrimination == discrimination
    assert row({"p": p, "outcome": [0, 1]})["discrimination"] == discrimination


def test_every_repeated_sample_is_judged_and_they_are_one_question():
    table = {"question": ["q"] * 3, "p": [0.1, 0.1, 0.9], "outcome": [1] * 3}
    found = row(table, timing="samples")
    assert (found["n"], found["score"], found["bias"]) == approx((1, 1.63 / 3, 1.1 / 3 - 1))
    assert [bucket["mean_p"] for bucket in found["buckets"]] == approx([0.1, 0.9])


def test_a_large_bias_is_named_beside_a_wrong_slope():
    p = [0.02] * 1000 + [0.8] * 500
    biased = bk.calibration([1] * 100 + [0] * 900 + [1] * 100 + [0] * 400, p).verdict
    assert "overconfident" in biased
    assert biased.endswith("They also run too high (28% forecast on average, 13% happened).")
    assert "also" not in bk.calibration([1] * 200 + [0] * 800 + [1] * 220 + [0] * 280, p).verdict
