"""Logistic regression of outcomes on two forecasts, which shows whether one adds to the other.

On a yes/no question, logit q = a·logit A + b·logit B + c. With options, q ∝ AᵃBᵇ. Coefficients
are in the order a, b, c.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from brierkit.arrays import Floats, Ints
from brierkit.stats.pooling import from_log_scale, log_scale
from brierkit.stats.recalibration.posterior import FLAT_SCALES, Prior, fit_posterior

B_AS_GIVEN = np.array([0.0, 1.0, 0.0])
UNBOUNDED = np.full(3, -np.inf)
BOTH = Prior(B_AS_GIVEN, np.eye(3), UNBOUNDED)
B_ALONE = Prior(B_AS_GIVEN, np.diag([1e-16, 1, 1]), UNBOUNDED)
CAUTIOUS_SCALE = 1.0  # of the prior of a fit that is used to forecast
# A weight whose standard error is above this rests on the prior, and not on the data.
LARGEST_ERROR = 10.0


@dataclass(frozen=True)
class Pairs:
    """Pairs of forecasts that have the same number of options, with their outcomes."""

    x: Floats  # (coefficients, lines, pairs), as in `stats.pooling`
    y: Floats  # (lines, pairs): 1 where that outcome came about
    weight: Floats
    unit: Ints

    @classmethod
    def of(cls, a: Floats, b: Floats, outcome: Ints, weight: Floats, unit: Ints) -> "Pairs":
        """Build the predictors from probabilities. `outcome` is 1 for yes, or a position."""
        yes_no = len(a) == 1
        x = np.array([log_scale(a), log_scale(b), np.full(a.shape, float(yes_no))])
        outcomes = np.array([1]) if yes_no else np.arange(len(a))
        return cls(x, (outcome == outcomes[:, None]).astype(np.float64), weight, unit)

    def take(self, chosen: Ints) -> "Pairs":
        """Select some pairs."""
        return Pairs(*(values.take(chosen, axis=-1) for values in vars(self).values()))

    def predict(self, coefficients: Floats) -> Floats:
        """Combine each pair into one forecast."""
        return from_log_scale(np.tensordot(coefficients, self.x, 1))

    def gradients(self, coefficients: Floats) -> Floats:
        """Compute each pair's term in the gradient of the log-likelihood."""
        residual = self.weight * (self.y - self.predict(coefficients))
        return np.asarray((self.x * residual).sum(axis=1))

    def likelihood(self, coefficients: Floats) -> tuple[float, Floats, Floats]:
        """Compute the weighted log-likelihood, its gradient and the information."""
        linear = np.tensordot(coefficients, self.x, 1)
        if len(linear) == 1:
            normaliser = np.logaddexp(0, linear[0])
        else:
            normaliser = special.logsumexp(linear, axis=0)
        fitted = np.exp(linear - normaliser)
        flat, expected = self.x.reshape(len(self.x), -1), (self.x * fitted).sum(axis=1)
        squares = (flat * (fitted * self.weight).ravel()) @ flat.T
        return (
            ((self.y * linear).sum(axis=0) - normaliser) @ self.weight,
            flat @ ((self.y - fitted) * self.weight).ravel(),
            squares - (expected * self.weight) @ expected.T,
        )


def fit_pairs(sample: Sequence[Pairs], prior: Prior, scale: float = CAUTIOUS_SCALE) -> Floats:
    """Find the posterior mode of the coefficients, under a normal prior about B as given."""

    def likelihood(point: Floats) -> tuple[Floats, Floats, Floats]:
        terms = zip(*(pairs.likelihood(point[0, 0]) for pairs in sample), strict=True)
        value, gradient, information = (np.sum(each, axis=0)[None, None] for each in terms)
        return value, gradient, information

    return np.asarray(fit_posterior(likelihood, prior, [scale], 1).mode[0, 0])


def fit_with_errors(sample: Sequence[Pairs]) -> tuple[Floats, Floats, Floats]:
    """Fit by maximum likelihood. Return the coefficients, their variances and the influences.

    The variances are the model's own. The covariance of the sums of the pairs' influences is the
    sandwich estimator. All are NaN if the data cannot settle some coefficient, as under a perfect
    separation or where A is a copy of B.
    """
    (scale,) = FLAT_SCALES
    coefficients = fit_pairs(sample, BOTH, scale)
    information = sum(pairs.likelihood(coefficients)[2] for pairs in sample)
    inverse = np.linalg.inv(information + np.eye(len(coefficients)) / scale**2)
    gradients = np.hstack([pairs.gradients(coefficients) for pairs in sample])
    in_use = 3 if any(len(pairs.y) == 1 and pairs.y.size for pairs in sample) else 2
    if (np.diag(inverse)[:in_use] > LARGEST_ERROR**2).any():
        coefficients[:], inverse[:] = np.nan, np.nan
    return coefficients, np.diag(inverse), inverse @ gradients
