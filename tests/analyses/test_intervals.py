import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from brierkit.analyses import intervals
from brierkit.analyses.units import Units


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
