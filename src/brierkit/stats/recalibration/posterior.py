"""Posterior modes and Laplace evidence under a normal prior, for many training sets at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from brierkit.arrays import Floats

CAUTIOUS_SCALES = (0.1, 0.3, 1.0)  # of the priors that the default averages over
FLAT_SCALES = (100.0,)  # maximum likelihood, but finite under a perfect separation
# The power of the evidence in the weights. Under 1, a lucky sample sways them less.
# It was chosen by simulation.
TEMPERING = 0.6
MOST_STEPS = 100
TOLERANCE = 1e-7  # on the log posterior that a further step would gain
LARGEST_EDGE, SMALLEST_EDGE = 0.005, 1e-15

# From coefficients, shaped (training sets, scales, d), to log-likelihood, gradient and information.
Likelihood = Callable[[Floats], tuple[Floats, Floats, Floats]]


@dataclass(frozen=True)
class Prior:
    """A normal prior about the coefficients that leave forecasts as they are."""

    identity: Floats
    covariance: Floats  # at a scale of 1
    least: Floats  # each coefficient's lower bound: 0 for a slope

    @classmethod
    def of(cls, intercepts: int, slopes: int, shared: float = 0) -> "Prior":
        """Put intercepts about 0, then slopes about 1 with `shared` of their variance in common."""
        is_slope = np.arange(intercepts + slopes) >= intercepts
        common = shared * np.outer(is_slope, is_slope)
        covariance = common + np.diag(1 - shared * is_slope)
        return cls(is_slope.astype(float), covariance, np.where(is_slope, 0, -np.inf))


@dataclass(frozen=True)
class Posterior:
    """A family's fit to each training set, under each scale of the prior."""

    mode: Floats  # (training sets, scales, d)
    log_evidence: Floats  # (training sets, scales)


def fit_posterior(
    likelihood: Likelihood, prior: Prior, scales: Sequence[float], sets: int
) -> Posterior:
    """Find the modes by projected Newton steps, halving any step that lowers the posterior.

    Each search stops on its own, so no training set affects the fit to another.
    """
    precision = np.linalg.inv(prior.covariance) / np.square(scales)[:, None, None]
    unit_matrix = np.eye(len(prior.identity))

    def evaluate(point: Floats) -> tuple[Floats, Floats, Floats]:
        """Compute the log posterior, its gradient and its curvature."""
        value, gradient, information = likelihood(point)
        offset = point - prior.identity
        pull = (precision @ offset[..., None])[..., 0]
        return value - (offset * pull).sum(-1) / 2, gradient - pull, information + precision

    mode = np.tile(prior.identity, (sets, len(scales), 1))
    value, gradient, curvature = evaluate(mode)
    length = np.ones(value.shape)
    for _ in range(MOST_STEPS):
        free = (mode > prior.least) | (gradient > 0)
        reduced = np.where(free[..., None] & free[..., None, :], curvature, unit_matrix)
        step = length[..., None] * np.linalg.solve(reduced, (gradient * free)[..., None])[..., 0]
        going = (step * gradient).sum(-1) > TOLERANCE
        if not going.any():
            break
        trial = np.maximum(mode + step, prior.least)
        reached = evaluate(trial)
        better = going & (reached[0] > value)
        for kept, new in zip((mode, value, gradient, curvature), (trial, *reached), strict=True):
            kept[better] = new[better]
        length = np.where(better, np.minimum(2 * length, 1), length / 2)
    occam = (np.linalg.slogdet(precision)[1] - np.linalg.slogdet(curvature)[1]) / 2
    return Posterior(mode, value + occam)


def model_weights(as_is: Floats, fits: Sequence[Posterior], cautious: bool) -> Floats:
    """Weigh "as is", then each fit, shaped (training sets, 1 + fits).

    `as_is` is the log-likelihood of the forecasts as given. It has half of the prior weight if
    `cautious`, and otherwise none.
    """
    evidence = np.hstack([fit.log_evidence for fit in fits])
    first = as_is if cautious else np.full(len(as_is), -np.inf)
    both = np.column_stack([TEMPERING * first, TEMPERING * evidence - np.log(evidence.shape[1])])
    return np.asarray(special.softmax(both, axis=1))


def certainty_edge(distances: Floats) -> float:
    """Choose how far to move 0% and 100% in: half the smallest other distance from them."""
    nearest = np.min(distances, where=distances > 0, initial=1)
    return float(np.clip(nearest / 2, SMALLEST_EDGE, LARGEST_EDGE))
