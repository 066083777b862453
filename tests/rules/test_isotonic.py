import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import isotonic_regression

from brierkit.rules import isotonic, probability

CASES = st.lists(
    st.tuples(
        st.sampled_from([0.0, 1.0]),
        st.sampled_from([0.0, -0.0, 0.1, 0.3, 0.5, 1.0]) | st.floats(0.01, 0.99),
        st.sampled_from([0.0, 0.5, 1.0, 7.0]),
    ),
    min_size=1,
    max_size=40,
).filter(lambda cases: any(weight for _, _, weight in cases))


def parts(y, p, weights=None, rule="brier"):
    loss = probability.squared_error if rule == "brier" else probability.yes_no_log_loss
    found = isotonic.decompose(np.array(y, float), np.array(p, float), weights, loss)
    return found.score, found.miscalibration, found.discrimination, found.uncertainty


def literal(y, p, w, rule):
    def score(q):
        with np.errstate(divide="ignore"):
            return np.average(
                (q - y) ** 2 if rule == "brier" else -np.log(abs(1 - y - q)), weights=w
            )

    _, tie = np.unique(p, return_inverse=True)
    weight = np.bincount(tie, w)
    fitted = isotonic_regression(np.bincount(tie, w * y) / weight, weights=weight).x[tie]
    base = score(np.average(y, weights=w))
    return score(p), score(p) - score(fitted), base - score(fitted), base


def test_worked_values():
    y, p = [0, 0, 1, 0, 1, 0, 1, 1], [0.1, 0.3, 0.3, 0.4, 0.6, 0.7, 0.7, 0.9]
    assert parts(y, p) == approx((0.1875, 0.020833, 0.083333, 0.25), abs=1e-6)
    assert parts([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]) == approx((0.185, 0.06, 0.125, 0.25))


@pytest.mark.parametrize("rule", ["brier", "log"])
@given(CASES)
def test_it_follows_the_definition(rule, cases):
    y, p, w = np.array(cases).T
    assert parts(y, p, None, rule) == approx(literal(y, p, np.ones(len(y)), rule), abs=1e-12)
    kept = w > 0
    expected = literal(y[kept], p[kept], w[kept], rule)
    assert parts(y, p, w * 1e307, rule) == approx(expected, abs=1e-12)


def test_series_are_fitted_apart_even_where_sweeps_make_slow_progress():
    rate = np.tile(np.append(np.linspace(0.1, 0.9, 5_000), 0), 2)
    weight = np.tile(np.append(np.ones(5_000), 3_000), 2)
    blocks = isotonic.fit(rate * weight, weight, rate == 0.1)
    fitted = np.repeat(blocks.rate, np.diff(blocks.start, append=len(rate)))
    assert fitted == approx(np.tile(isotonic_regression(rate[:5_001], weights=weight[:5_001]).x, 2))
