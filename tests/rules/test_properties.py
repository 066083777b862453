"""Honesty wins under every rule, and rules that should coincide do."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats

import brierkit as bk
from brierkit import rules
from brierkit.rules import probability

chances = st.integers(0, 1000).map(lambda n: n / 1000)
levels = st.integers(1, 99).map(lambda n: n / 100)
values = st.integers(-5000, 5000).map(lambda n: n / 7)
samples = st.lists(values, min_size=1, max_size=8).map(np.array)


def shares(size):
    counts = st.lists(st.integers(0, 50), min_size=size, max_size=size).filter(any)
    return counts.map(lambda each: np.array(each) / sum(each))


def each(y, row):
    return np.tile(row, (len(y), 1))


@pytest.mark.parametrize("rule", [rules.brier, rules.log, rules.spherical, rules.rps])
@given(pair=st.integers(2, 6).flatmap(lambda size: st.tuples(shares(size), shares(size))))
def test_honest_options_win_strictly(rule, pair):
    belief, report = pair
    y = np.flatnonzero(belief)
    honest, other = (rule(y, each(y, row)) @ belief[y] for row in (belief, report))
    assert honest < other or np.allclose(belief, report)


@pytest.mark.parametrize("rule", [rules.brier, rules.log, rules.spherical])
@given(belief=levels, report=chances)
def test_honest_yes_no_wins_strictly(rule, belief, report):
    honest, other = (rule([0, 1], p) @ [1 - belief, belief] for p in (belief, report))
    assert honest < other or belief == report


@given(chances, chances, chances)
def test_honesty_never_loses_at_any_threshold(belief, report, threshold):
    honest, other = (
        rules.elementary([0, 1], p, threshold) @ [1 - belief, belief] for p in (belief, report)
    )
    assert honest <= other + 1e-12


@given(samples, st.lists(values, min_size=3, max_size=3).map(sorted), levels)
def test_honest_numeric_forecasts_win(truth, report, level):
    taus = [level / 2, 0.5, 1 - level / 2]
    honest = np.quantile(truth, taus, method="inverted_cdf")
    for score in (
        lambda q: rules.quantile(truth, q[0], taus[0]),
        lambda q: rules.interval(truth, q[0], q[2], level=1 - level),
        lambda q: rules.wis(truth, each(truth, q), taus),
    ):
        assert score(honest).mean() <= score(report).mean() + 1e-8
    assert (
        rules.crps_ensemble(truth, each(truth, truth)).mean()
        <= rules.crps_ensemble(truth, each(truth, report)).mean() + 1e-9
    )


@given(st.floats(-2, 2), st.floats(0.1, 4), shares(3))
def test_honest_distributions_win(mean, sigma, masses):
    middles = (np.arange(6000) + 0.5) / 6000
    y = stats.norm.ppf(middles)
    assert rules.crps_normal(y, 0, 1).mean() <= rules.crps_normal(y, mean, sigma).mean() + 1e-6
    knots = np.arange(4) / 3
    honest, other = (
        rules.crps_cdf(middles, knots, each(middles, f)) for f in (knots, [0, *masses.cumsum()])
    )
    assert honest.mean() <= other.mean() + 1e-6


@given(values, st.lists(values, min_size=2, max_size=3), st.integers(2, 4))
def test_fair_scores_do_not_depend_on_the_ensemble_size(y, population, size):
    draws = np.array(list(itertools.product(population, repeat=size)))
    ys = np.full(len(draws), y)
    assert rules.crps_ensemble(ys, draws, fair=True).mean() == approx(
        rules.crps_ensemble(y, population), abs=1e-9
    )
    fair = rules.brier_ensemble(ys, draws, threshold=0, fair=True)
    assert fair.mean() == approx(rules.brier(y >= 0, np.mean(np.array(population) >= 0)), abs=1e-12)


@given(st.integers(0, 1), chances)
def test_two_options_are_yes_no(y, p):
    assert rules.rps(y, [1 - p, p]) == approx(rules.brier(y, p))
    assert rules.brier(y, [1 - p, p]) == approx(2 * rules.brier(y, p))
    assert rules.log(y, [1 - p, p]) == approx(rules.log(y, p))
    assert rules.spherical(y, [1 - p, p]) == approx(rules.spherical(y, p))


@pytest.mark.parametrize("name", ["brier", "log", "spherical", "rps"])
@given(p=st.integers(2, 7).flatmap(shares))
def test_the_engine_scores_alike(name, p):
    y = np.arange(len(p))
    assert getattr(probability, name)(p[:, None])[:, 0] == approx(
        getattr(rules, name)(y, each(y, p))
    )


@given(values, values)
def test_crps_of_a_point_is_its_absolute_error(y, x):
    assert rules.crps_ensemble(y, [x]) == approx(abs(y - x))
    assert rules.crps_normal(y, x, 0) == approx(abs(y - x))
    assert rules.crps_cdf(y, [x, x], [0, 1]) == approx(abs(y - x))


@given(values, samples, st.sampled_from([0, -1e9, 1e9]))
def test_ensemble_crps_is_its_definition_at_any_offset(y, members, offset):
    literal = abs(members - y).mean() - abs(members[:, None] - members).mean() / 2
    assert rules.crps_ensemble(y + offset, members + offset) == approx(literal, abs=1e-6)
    padded = np.insert(members, [0, len(members) // 2], np.nan)
    assert rules.crps_ensemble(y, padded) == approx(literal, abs=1e-9)
    steps = np.repeat(np.arange(len(members) + 1) / len(members), 2)[1:-1]
    assert rules.crps_cdf(y, np.repeat(np.sort(members), 2), steps) == approx(literal, abs=1e-9)


@given(values, st.sets(values, min_size=4, max_size=4).map(sorted), shares(3))
def test_cdf_crps_is_its_integral(y, knots, masses):
    cdf, edges = [0, *masses.cumsum()], sorted([y, *knots])
    area = sum(
        integrate.fixed_quad(lambda x: (np.interp(x, knots, cdf) - (y <= x)) ** 2, a, b)[0]
        for a, b in itertools.pairwise(edges)
    )
    assert rules.crps_cdf(y, knots, cdf) == approx(area)


def test_normal_crps_is_exact_between_the_steps_of_its_table():
    z = np.linspace(-12, 12, 20_011)
    exact = z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5
    np.testing.assert_allclose(rules.crps_normal(z, 0, 1), exact, rtol=5e-15)


@given(values, st.sets(st.integers(0, 49), min_size=1, max_size=4), st.booleans(), st.data())
def test_wis_is_twice_the_mean_pinball_loss_and_the_sum_of_its_parts(y, tails, median, data):
    low = np.array(sorted(tails)) / 100
    taus = np.r_[low, [0.5] * median, 1 - low[::-1]]
    q = np.sort(data.draw(st.lists(values, min_size=len(taus), max_size=len(taus))))
    parts = rules.wis(y, q, taus, parts=True)
    assert parts.score == approx(2 * np.mean(((y < q) - taus) * (q - y)), abs=1e-9)
    assert parts.score == approx(2 * rules.quantile(np.full(len(q), y), q, taus).mean(), abs=1e-9)
    assert parts.score == approx(sum(parts[1:]), abs=1e-9)
    assert parts.dispersion == approx(2 * low @ (q[::-1] - q)[: len(low)] / len(q), abs=1e-9)
    assert min(parts) >= 0
    mirrored = rules.wis(-y, -q[::-1], taus, parts=True)
    assert mirrored.overprediction == approx(parts.underprediction)


@given(st.integers(0, 1), chances)
def test_twice_the_area_under_the_murphy_diagram_is_the_brier_score(y, p):
    thresholds = (np.arange(1000) + 0.5) / 1000
    assert 2 * rules.elementary(np.full(1000, y), p, thresholds).mean() == approx((p - y) ** 2)


@given(
    st.lists(st.tuples(st.integers(0, 2), shares(3), st.integers(0, 3)), min_size=1, max_size=12)
)
def test_a_weight_is_a_repeat_and_the_parts_add_up(rows):
    y, p, weights = map(np.array, zip(*rows, strict=True))
    weights[0] += 1
    for outcomes, forecasts in ((y, p), (y == 0, p[:, 0])):
        repeated = np.repeat(outcomes, weights), np.repeat(forecasts, weights, axis=0)
        for mean in (bk.brier_score, bk.log_score):
            assert mean(outcomes, forecasts, weights=weights) == approx(mean(*repeated))
        parts = bk.decompose(outcomes, forecasts, weights=weights)
        assert vars(parts) == approx(vars(bk.decompose(*repeated)))
        total = parts.miscalibration - parts.discrimination + parts.uncertainty
        assert total == approx(bk.brier_score(*repeated))
