"""Agreement with other libraries on lopsided inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import brierkit as bk
from brierkit import rules

sk = pytest.importorskip("sklearn.metrics")
sr = pytest.importorskip("scoringrules")
scores = pytest.importorskip("scores")
xr = pytest.importorskip("xarray")


N = 150
rng = np.random.default_rng(7)
P = rng.beta(1.2, 4, N)
HAPPENED = (rng.random(N) < P**0.6).astype(int)
ROWS = rng.dirichlet([0.6, 1, 2, 5], N)
WINNER = rng.choice(4, N, p=[0.4, 0.1, 0.2, 0.3])
WEIGHTS = rng.gamma(0.5, size=N)
Y = rng.normal(103, 6, N)
MEMBERS = 95 + rng.gamma(2, 3, (N, 9))
GAPPY = np.where((rng.random((N, 9)) < 0.3) & (np.arange(9) > 1), np.nan, MEMBERS)
LEVELS = np.array([0.025, 0.1, 0.25, 0.35, 0.5, 0.65, 0.75, 0.9, 0.975])
QUANTILES = np.sort(MEMBERS)
NUMPY = {"backend": "numpy"}


def labelled(values, **coords):
    return xr.DataArray(values, dims=("case", "item")[: values.ndim], coords=coords)


def close(found, expected):
    assert_allclose(found, np.squeeze(expected), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(("y", "p"), [(HAPPENED, P), (WINNER, ROWS)])
def test_means(y, p, weights):
    for ours, theirs in (
        (bk.brier_score, sk.brier_score_loss),
        (bk.log_score, sk.log_loss),
        (bk.brier_skill_score, sk.d2_brier_score),
    ):
        close(ours(y, p, weights=weights), theirs(y, p, sample_weight=weights))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(("rule", "loss"), [("brier", sk.brier_score_loss), ("log", sk.log_loss)])
def test_decomposition(rule, loss, weights):
    from sklearn.isotonic import IsotonicRegression

    p = P.round(1).clip(0.05)
    fitted = IsotonicRegression().fit_transform(p, HAPPENED, sample_weight=weights)
    rate = np.full(N, np.average(HAPPENED, weights=weights))
    score, best, base = (loss(HAPPENED, x, sample_weight=weights) for x in (p, fitted, rate))
    parts = bk.decompose(HAPPENED, p, weights=weights, rule=rule)
    close(
        [parts.score, parts.miscalibration, parts.discrimination, parts.uncertainty],
        [score, score - best, base - best, base],
    )


def test_probabilities():
    close(rules.brier(HAPPENED, P), sr.brier_score(HAPPENED, P, **NUMPY))
    close(rules.log(HAPPENED, P), sr.log_score(HAPPENED, P, **NUMPY))
    close(rules.rps(WINNER, ROWS), sr.rps_score(WINNER + 1, ROWS, **NUMPY))
    close(rules.spherical(WINNER, ROWS), 1 - ROWS[range(N), WINNER] / np.linalg.norm(ROWS, axis=1))


def test_elementary_is_twice_that_of_scores():
    half = scores.probability.murphy_score(
        labelled(P),
        labelled(HAPPENED),
        [0.35],
        functional="expectile",
        alpha=0.5,
        preserve_dims="all",
    )
    close(rules.elementary(HAPPENED, P, 0.35), 2 * half["total"])


@pytest.mark.parametrize("fair", [False, True])
@pytest.mark.parametrize("members", [MEMBERS, GAPPY])
def test_ensembles(members, fair):
    given = labelled(members), labelled(Y), "item"
    close(
        rules.crps_ensemble(Y, members, fair=fair),
        scores.probability.crps_for_ensemble(
            *given, method="fair" if fair else "ecdf", preserve_dims="case"
        ),
    )
    close(
        rules.brier_ensemble(Y, members, threshold=101, fair=fair),
        scores.probability.brier_score_for_ensemble(
            *given, 101, fair_correction=fair, preserve_dims="case"
        ),
    )


def test_distributions():
    close(rules.crps_ensemble(Y, MEMBERS), sr.crps_ensemble(Y, MEMBERS, estimator="nrg", **NUMPY))
    normal = Y, MEMBERS[:, 0], 8 * WEIGHTS
    assert_allclose(rules.crps_normal(*normal), sr.crps_normal(*normal, **NUMPY), rtol=1e-14)


def test_cdf():
    knots, cdf = np.array([70, 96, 101, 110, 140.0]), np.c_[np.zeros(N), ROWS.cumsum(1)].clip(0, 1)
    given = labelled(cdf[:30], item=knots), labelled(Y[:30])
    peer = scores.probability.crps_cdf(*given, threshold_dim="item", preserve_dims=["case"])
    close(rules.crps_cdf(Y[:30], knots, cdf[:30]), peer["total"])


def test_quantiles():
    low, high = QUANTILES[:, 1], QUANTILES[:, -2]
    close(rules.quantile(Y, high, 0.9), sr.quantile_score(Y, high, 0.9, **NUMPY))
    close(rules.quantile(Y, low, 0.1).mean(), sk.mean_pinball_loss(Y, low, alpha=0.1))
    close(rules.interval(Y, low, high, level=0.8), sr.interval_score(Y, low, high, 0.2, **NUMPY))
    close(rules.wis(Y, QUANTILES, LEVELS), sr.crps_quantile(Y, QUANTILES, LEVELS, **NUMPY))
    # Only this backend is right.
    halves = QUANTILES[:, 4], QUANTILES[:, :4], QUANTILES[:, :4:-1]
    peer = sr.weighted_interval_score(Y, *halves, 2 * LEVELS[:4], backend="numba")
    close(rules.wis(Y, QUANTILES, LEVELS), peer)
