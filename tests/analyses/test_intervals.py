import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from brierkit.stats import intervals
from brierkit.stats.units import Units


def units(size, weight=None):
    return Units.of(np.zeros(size, np.int64), np.array(weight or [1] * size, float), 1)


def limits(values, weight=None):
    estimate = intervals.bounded_mean(units(len(values), weight), np.array(values, float), 0.0, 1.0)
    return estimate.low[0], estimate.high[0]


@pytest.mark.parametrize(
    ("values", "weight", "expected"),
    [
        ([0.09, 0.16, 0.16, 0.09], None, (0.0720, 0.4916)),
        ([0.09, 0.16, 0.16, 0.09], [1, 1, 1, 3], (0.0678, 0.4905)),
        ([0] * 10, None, (0, 0.2269)),
        ([0.09], None, (0.0190, 0.9261)),
    ],
)
def test_worked_values(values, weight, expected):
    assert limits(values, weight) == approx(expected, abs=5e-5)


@given(st.integers(1, 40), st.integers(1, 40))
def test_zeros_and_ones_give_beta_quantiles(ones, zeros):
    expected = stats.beta.ppf(0.025, ones, zeros + 0.5), stats.beta.ppf(0.975, ones + 0.5, zeros)
    assert limits([1] * ones + [0] * zeros) == approx(expected)


def test_halls_interval_follows_its_formula():
    x = np.random.default_rng(0).lognormal(size=30)
    n, skew, t = 30, stats.skew(x), stats.t.ppf(0.975, 29)
    bent = [3 / skew * (np.cbrt(1 + skew * (s / n**0.5 - skew / (6 * n))) - 1) for s in (t, -t)]
    estimate = intervals.unbounded_mean(units(n), x)
    assert (estimate.low[0], estimate.high[0]) == approx(
        [x.mean() - x.std(ddof=1) * h for h in bent]
    )


def test_the_skill_interval_follows_its_formula():
    rng = np.random.default_rng(1)
    p, r, y = rng.random(12), rng.random(12), rng.integers(0, 2, 12)
    s, ref = (p - y) ** 2, (r - y) ** 2
    w, phi = s + ref, s.sum() / (s + ref).sum()
    pairs = [((p[i] - k) ** 2, (r[i] - k) ** 2) for i in range(12) for k in (0, 1)]
    expected = []
    for choose, level in ((max, 0.975), (min, 0.025)):
        far = choose(pairs, key=lambda pair: pair[0] - phi * sum(pair))
        c, e = sum(far), far[0] / sum(far)
        total = w.sum() + c / 2
        m = (s.sum() + e * c / 2) / total
        v = ((w**2 * (s / w - m) ** 2).sum() + c**2 / 2 * (e - m) ** 2) / (
            total**2 + (w**2).sum() + c**2 / 2
        )
        k = m * (1 - m) / v - 1
        limit = stats.beta.ppf(level, m * k, (1 - m) * k)
        expected.append(1 - limit / (1 - limit))
    estimate = intervals.skill(units(12), (s, ref), [((p - k) ** 2, (r - k) ** 2) for k in (0, 1)])
    assert [estimate.low[0], estimate.high[0]] == approx(expected)


def test_limits_at_other_levels():
    estimate = intervals.bounded_mean(units(10), np.repeat([-1.0, 1.0], [7, 3]), -1.0, 1.0)
    expected = stats.beta.ppf(0.005, 3, 7.5), stats.beta.ppf(0.995, 3.5, 7)
    assert np.ravel(estimate.limits(0.005)) == approx(2 * np.array(expected) - 1)


@pytest.mark.parametrize("size", [30, 100])
@pytest.mark.parametrize("chance", [0.02, 0.5])
def test_very_unequal_weights_are_covered(size, chance):
    rng, repeats = np.random.default_rng(0), 3_000
    row = np.repeat(np.arange(repeats), size)
    heavy = Units.of(row, rng.lognormal(0, 2, len(row)), repeats)
    estimate = intervals.bounded_mean(heavy, 1.0 * (rng.random(len(row)) < chance), 0.0, 1.0)
    assert np.mean((estimate.low <= chance) & (chance <= estimate.high)) >= 0.93


def test_a_unit_with_no_weight_changes_nothing():
    s, r = np.array([0.1, 0.3, 0.2, np.inf]), np.array([0.2, 0.25, 0.4, 9])

    def both(chosen, size):
        pairs = [(s[:size], r[:size]), (1 + s[:size], r[:size] / 2)]
        found = intervals.skill(chosen, pairs[0], pairs)
        mean = intervals.bounded_mean(chosen, s[:size], 0.0, np.inf)
        return np.ravel([found.low, found.high, mean.low, mean.high])

    assert both(units(4, [1, 1, 1, 0]), 4) == approx(both(units(3), 3))


@pytest.mark.parametrize("rows", [1, 3])
def test_skill_has_the_same_limits_in_blocks(monkeypatch, rows):
    rng, size = np.random.default_rng(0), 500
    p, yes = rng.random(size).round(1), rng.random(size) < 0.4
    units = Units.of(rng.integers(rows, size=size), rng.integers(3, size=size) / 2, rows)
    possible = [((p - y) ** 2, np.full(size, (0.4 - y) ** 2)) for y in (0, 1)]
    actual = (p - yes) ** 2, (0.4 - yes) ** 2
    whole = intervals.skill(units, actual, possible).interval
    monkeypatch.setattr("brierkit.runtime.BLOCK", 7)
    np.testing.assert_allclose(intervals.skill(units, actual, possible).interval, whole)
