"""The ECE against published values, peers, and slow literal definitions."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm, rankdata

import brierkit as bk

P = [0.05, 0.12, 0.18, 0.27, 0.33, 0.46, 0.54, 0.62, 0.71, 0.78, 0.86, 0.95]
Y = [0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1]


def sample(size, power=1.3, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.beta(2, 3, size)
    return (rng.random(size) < p**power).astype(int), p


def by_definition(y, p, bucket):
    """Σ over bins of (the bin's share of the cases) × |accuracy − confidence|, as in netcal."""
    return sum(
        np.mean(bucket == b) * abs(y[bucket == b].mean() - p[bucket == b].mean())
        for b in set(bucket)
    )


def equal_width(y, p, bins=15):
    return by_definition(y, p, np.digitize(p, np.linspace(0, 1, bins + 1)[1:-1]))


def literal_smooth(y, p):
    """The σ at which ∫ |mean of K(t, p)(y − p)| dt = σ, for a Gaussian K reflected at 0 and 1."""
    t = np.linspace(0, 1, 1001)[:, None]

    def excess(sigma):
        images = [sign * p + shift for sign in (1, -1) for shift in (-2, 0, 2)]
        kernel = sum(norm.pdf(t, image, sigma) for image in images)
        return np.trapezoid(abs(kernel @ (y - p)) / len(p), t[:, 0]) - sigma

    return brentq(excess, 0.003, 0.6, xtol=1e-5)


@pytest.mark.parametrize(
    ("strategy", "bins", "expected"),
    [
        ("width", 4, 0.119167),  # netcal and relplot
        ("width", 5, 0.129167),
        ("width", 10, 0.290833),
        ("count", 3, 0.060833),  # MAPIE
        ("count", 4, 0.119167),
    ],
)
def test_values_that_peers_give(strategy, bins, expected):
    found = bk.calibration_error(Y, P, bins=bins, strategy=strategy)
    assert found == pytest.approx(expected, abs=1e-6)


def test_relplot_agrees():
    relplot = pytest.importorskip("relplot.metrics")
    for y, p in [(np.array(Y), np.array(P)), sample(500), sample(70_000), sample(5_000, 1)]:
        assert bk.calibration_error(y, p) == pytest.approx(relplot.binnedECE(p, y, 15))
        smooth = bk.calibration_error(y, p, strategy="smooth")
        assert smooth == pytest.approx(relplot.smECE(p, y), abs=1e-3)


@pytest.mark.parametrize(("ours", "theirs"), [("width", "uniform"), ("count", "quantile")])
def test_scikit_learns_curve_gives_the_same_error(ours, theirs):
    curve = pytest.importorskip("sklearn.calibration").calibration_curve
    y, p = sample(1_000)
    observed, said = curve(y, p, n_bins=5, strategy=theirs)
    counts = np.histogram(p, 5, (0, 1))[0] if ours == "width" else np.full(5, 200)
    expected = np.average(abs(observed - said), weights=counts)
    assert bk.calibration_error(y, p, bins=5, strategy=ours) == pytest.approx(expected)


@pytest.mark.parametrize(("size", "power"), [(12, 1), (150, 1.5), (400, 1)])
def test_smooth_ece_is_its_definition(size, power):
    y, p = sample(size, power)
    p[:2] = 0, 1
    found = bk.calibration_error(y, p, strategy="smooth")
    assert found == pytest.approx(literal_smooth(y, p), rel=0.01)


def test_certain_forecasts_count_in_full():
    # relplot loses half of the smoothed weight at 0 and 1, and gives 1 a bin of its own.
    smooth = bk.calibration_error([1, 1, 1, 0], [0, 0, 0.5, 0.5], strategy="smooth")
    assert smooth == pytest.approx(0.5)
    assert bk.calibration_error([0, 1], [1, 0.95], bins=10) == pytest.approx(0.475)
    for strategy in ("width", "count", "smooth"):
        assert bk.calibration_error([0, 1], [0, 1], strategy=strategy) == 0
        assert bk.calibration_error([1, 1], [0, 0], strategy=strategy) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(20))
def test_equal_count_keeps_ties_in_the_bin_of_their_middle_rank(seed):
    y, p = sample(5 + 7 * seed, seed=seed)
    p, bins = p.round(1 + seed % 2), 2 + seed
    bucket = np.floor((rankdata(p) - 0.5) * bins / len(p) + 1e-9)
    found = bk.calibration_error(y, p, bins=bins, strategy="count")
    assert found == pytest.approx(by_definition(y, p, bucket))


@pytest.mark.parametrize("decimals", [1, 3, 12])
def test_equal_count_on_many_cases(decimals):
    y, p = sample(150_001, power=1)
    p = p.round(decimals)
    expected = by_definition(y, p, np.floor((rankdata(p) - 0.5) * 15 / len(p) + 1e-9))
    for weights in (None, np.full(len(p), 0.3)):
        found = bk.calibration_error(y, p, strategy="count", weights=weights)
        assert found == pytest.approx(expected)


@pytest.mark.parametrize("strategy", ["width", "count", "smooth"])
def test_a_weight_is_a_repeat(strategy):
    y, p = sample(200)
    times = np.random.default_rng(1).integers(4, size=200)
    repeated = bk.calibration_error(y.repeat(times), p.repeat(times), strategy=strategy)
    assert bk.calibration_error(y, p, weights=times, strategy=strategy) == pytest.approx(repeated)


def test_top_label_and_classwise():
    rng = np.random.default_rng(0)
    y, p = rng.integers(4, size=300), rng.dirichlet([1, 2, 1, 3], 300)
    assert bk.calibration_error(y, p) == pytest.approx(equal_width(p.argmax(1) == y, p.max(1)))
    each = [equal_width(y == k, p[:, k]) for k in range(4)]
    assert bk.calibration_error(y, p, kind="classwise") == pytest.approx(np.mean(each))


def test_two_columns_are_yes_no_unless_the_top_label_is_asked_for():
    y, p = sample(300)
    both = np.column_stack([1 - p, p])
    assert bk.calibration_error(y, both) == pytest.approx(equal_width(y, p))
    top = equal_width((p > 0.5) == y, both.max(1))
    assert bk.calibration_error(y, both, kind="top") == pytest.approx(top)
    assert bk.calibration_error(y, p, kind="top") == pytest.approx(top)


@pytest.mark.parametrize(
    ("y", "p", "keywords", "message"),
    [
        ([0, 2], [0.1, 0.2], {}, "must be 0 or 1"),
        ([0, -1], [0.1, 0.2], {}, "must be 0 or 1"),
        ([0, 1], [0.1, np.nan], {}, "missing"),
        ([0, 1], [0.1, 1.2], {}, "from 0 to 1"),
        ([0, 1], [0.1, -0.2], {}, "from 0 to 1"),
        ([0, 0.5], [0.1, 0.2], {}, "must be 0 or 1"),
        ([], [], {}, "no cases"),
        (Y, P, {"bins": 0}, "whole number"),
        (Y, P, {"bins": 2.5}, "whole number"),
        (Y, P, {"strategy": "quantile"}, "'count'"),
        (Y, P, {"kind": "all"}, "'classwise'"),
    ],
)
def test_bad_input_is_refused(y, p, keywords, message):
    with pytest.raises(bk.BrierkitError, match=message):
        bk.calibration_error(np.array(y), np.array(p), **keywords)
