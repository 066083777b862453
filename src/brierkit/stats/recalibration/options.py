"""Maps for the probabilities of several options: temperature and vector scaling.

Probabilities are shaped (options, cases), and padded with NaN where a case has fewer options.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from brierkit.arrays import Flags, Floats, Ints
from brierkit.runtime import blocks, in_threads
from brierkit.stats.folds import fingerprints_of
from brierkit.stats.recalibration.posterior import (
    CAUTIOUS_SCALES,
    FLAT_SCALES,
    Prior,
    certainty_edge,
    fit_posterior,
    model_weights,
)

MOST_FITTED = 200_000  # probabilities. A larger input is fitted on a random sample of its cases.
FEWEST_SAMPLED = 2_000  # cases
MOST_VECTOR_OPTIONS = 30
SHARED_SLOPE = 0.9  # the share of the slopes' prior variance that is one common temperature
NEGLIGIBLE_WEIGHT = 1e-4
ABSENT = -1e30  # the log-odds of padding


@dataclass(frozen=True)
class OptionsMap:
    """A mixture of the forecast as given and of maps q ∝ exp(intercept + slope × ln p)."""

    edge: float  # smaller probabilities are raised to this before the logarithm
    weights: Floats  # of each map. The forecast as given has the rest.
    intercepts: Floats  # (maps, options), or (maps, 1) if any options will do
    slopes: Floats  # likewise

    def __call__(self, p: Floats) -> Floats:
        """Map probabilities shaped (options, cases)."""
        return np.hstack(in_threads(lambda cases: self._mix(p[:, cases]), blocks(p.shape[1])))

    def _mix(self, p: Floats) -> Floats:
        """Average the maps' probabilities, for one block of cases."""
        x, padding = _logarithms(p, self.edge)
        mixed: Floats = max(1 - self.weights.sum(), 0) * p
        for weight, intercept, slope in zip(
            self.weights, self.intercepts, self.slopes, strict=True
        ):
            mixed += weight * _softmax(intercept[:, None] + slope[:, None] * x + padding)[0]
        return np.minimum(mixed, 1)


def fit_options(
    p: Floats, y: Ints, weight: Floats, fold: Ints, training: Flags, method: str, shared: bool
) -> list[OptionsMap]:
    """Fit a map to each training set, as `fit_yes_no` does. `y` has each outcome's position.

    `method` is "auto", "temperature" or "vector". `shared` says that all cases have the same
    options, without which only a temperature can be fitted.
    """
    options, edge = len(p), certainty_edge(p)
    most = max(MOST_FITTED // options, FEWEST_SAMPLED)
    if len(y) > most:
        order = np.lexsort((fold, fingerprints_of(p, weight)))  # whatever the input's order
        kept = np.random.default_rng(0).choice(order, most, replace=False)
        # The sample holds no more evidence than its own size.
        scale = min(weight.sum(), most) / weight[kept].sum()
        p, y, weight, fold = p[:, kept], y[kept], weight[kept] * scale, fold[kept]
    x, padding = _logarithms(p, edge)
    sets = [(x[:, c], padding[:, c], y[c], weight[c]) for c in training[:, fold]]

    cautious = method == "auto"
    priors = [] if method == "vector" else [Prior.of(0, 1)]
    if method == "vector" or (cautious and shared and options <= MOST_VECTOR_OPTIONS):
        priors.append(Prior.of(options, options, SHARED_SLOPE))
    scales = CAUTIOUS_SCALES if cautious else FLAT_SCALES
    fits = [fit_posterior(partial(_each, sets), prior, scales, len(sets)) for prior in priors]
    as_is = np.array([_likelihood(*cases, np.ones(1))[0] for cases in sets])
    weights = model_weights(as_is, fits, cautious)[:, 1:]

    width = options if len(priors[-1].identity) > 1 else 1
    parts = [np.broadcast_arrays(*_split(fit.mode), np.empty(width))[:2] for fit in fits]
    intercepts, slopes = (np.hstack(each) for each in zip(*parts, strict=True))
    return [
        OptionsMap(edge, weights[at, used], intercepts[at, used], slopes[at, used])
        for at, used in enumerate(weights > NEGLIGIBLE_WEIGHT)
    ]


def _logarithms(p: Floats, edge: float) -> tuple[Floats, Floats]:
    """Return ln p, and what to add to the log-odds so that padding gets no probability."""
    return np.log(np.fmax(p, edge)), np.where(np.isnan(p), ABSENT, 0.0)


def _softmax(linear: Floats) -> tuple[Floats, Floats]:
    """Compute each case's probabilities, and the logarithm of their normalising sum."""
    top = linear.max(axis=0)
    odds = np.exp(linear - top)
    total = odds.sum(axis=0)
    return odds / total, top + np.log(total)


def _split(coefficients: Floats) -> tuple[Floats, Floats]:
    """Split coefficients into intercepts and slopes. A lone one is the inverse temperature."""
    half = coefficients.shape[-1] // 2
    intercepts = coefficients[..., :half] if half else np.zeros_like(coefficients)
    return intercepts, coefficients[..., half:]


def _each(
    sets: list[tuple[Floats, Floats, Ints, Floats]], coefficients: Floats
) -> tuple[Floats, Floats, Floats]:
    """Evaluate `_likelihood` for each training set and each scale of the prior."""
    found = [
        _likelihood(*cases, point)
        for cases, points in zip(sets, coefficients, strict=True)
        for point in points
    ]
    value, gradient, information = map(np.array, zip(*found, strict=True))
    shape = coefficients.shape
    return value.reshape(shape[:2]), gradient.reshape(shape), information.reshape(*shape, -1)


def _likelihood(
    x: Floats, padding: Floats, y: Ints, weight: Floats, coefficients: Floats
) -> tuple[float, Floats, Floats]:
    """Compute the multinomial log-likelihood, its gradient and its information."""
    intercepts, slopes = _split(coefficients)
    linear = intercepts[:, None] + slopes[:, None] * x + padding
    q, log_total = _softmax(linear)
    happened = y, np.arange(len(y))
    value = float(weight @ (linear[happened] - log_total))
    qx = q * x
    if len(coefficients) == 1:
        mean = qx.sum(axis=0)
        variance = (qx * x).sum(axis=0) - mean**2
        return value, np.array([weight @ (x[happened] - mean)]), np.array([[weight @ variance]])

    means = np.vstack([q, qx])
    observed = [np.bincount(y, values, len(x)) for values in (weight, weight * x[happened])]
    plain, across, squares = (np.diag(moment @ weight) for moment in (q, qx, qx * x))
    information = np.block([[plain, across], [across, squares]]) - (means * weight) @ means.T
    return value, np.concatenate(observed) - means @ weight, information
