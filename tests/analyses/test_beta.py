import numpy as np
import pytest
from pytest import approx
from scipy import stats

from brierkit.analyses.beta import beta_quantile


@pytest.mark.parametrize("tail", [0.025, 1e-4, 1e-9])
def test_many_quantiles_agree_with_scipy(tail):
    a, b = np.exp(np.random.default_rng(0).uniform(-2, 12, (2, 3_000)))
    a[0] = np.nan
    assert beta_quantile(a, b, tail) == approx(stats.beta.ppf(tail, a, b), abs=1e-8, nan_ok=True)
    upper = beta_quantile(a, b, tail, upper=True)
    assert upper == approx(stats.beta.isf(tail, a, b), abs=1e-8, nan_ok=True)
