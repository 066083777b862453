"""Monotone maps for the probabilities of yes/no events."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from brierkit.arrays import Flags, Floats, Ints, dense, sum_by
from brierkit.stats.recalibration.posterior import (
    CAUTIOUS_SCALES,
    FLAT_SCALES,
    Prior,
    certainty_edge,
    fit_posterior,
    model_weights,
)

MOST_UNMERGED = 500  # cases. More are merged into narrow bins.
BINS_PER_LOG_ODDS = 32
KNOTS_PER_LOG_ODDS = 16
SPLINE_BREAKS = np.array([-np.inf, -6, -3, -1.5, -0.5, 0.5, 1.5, 3, 6, np.inf])  # in log-odds


@dataclass(frozen=True)
class YesNoMap:
    """A rising, piecewise-linear map from what was `said` to what to `say`."""

    said: Floats
    say: Floats

    def __call__(self, p: Floats) -> Floats:
        """Map probabilities of yes."""
        return np.asarray(np.interp(p, self.said, self.say))


@dataclass(frozen=True)
class Family:
    """Maps whose log-odds are an intercept plus slopes times rising features of the log-odds."""

    features: Callable[[Floats], list[Floats]]
    prior: Prior

    def design(self, x: Floats) -> Floats:
        """Build the design matrix for these log-odds."""
        return np.column_stack([np.ones(len(x)), *self.features(x)])


def _spline_features(x: Floats) -> list[Floats]:
    """Split log-odds into the part that lies between each pair of breaks."""
    low, high = SPLINE_BREAKS[:-1, None], SPLINE_BREAKS[1:, None]
    return list(np.clip(x, low, high) - np.clip(0, low, high))


FAMILIES = {
    "logistic": Family(lambda x: [x], Prior.of(1, 1)),
    "beta": Family(lambda x: [special.log_expit(x), -special.log_expit(-x)], Prior.of(1, 2)),
    "spline": Family(_spline_features, Prior.of(1, len(SPLINE_BREAKS) - 1, shared=0.5)),
}


def fit_yes_no(
    p: Floats, y: Floats, weight: Floats, fold: Ints, training: Flags, method: str
) -> list[YesNoMap]:
    """Fit a map to each training set. `training` has a row for each, which marks its folds.

    `method` is "auto", "logistic", "beta" or "isotonic". A weight of 1 is one independent case.
    """
    doubt = np.minimum(p, 1 - p)
    edge = certainty_edge(doubt)
    doubt = np.maximum(doubt, edge)
    x = np.copysign(np.log((1 - doubt) / doubt), p - 0.5)
    reach = float(-special.logit(edge))

    if len(p) <= MOST_UNMERGED:
        _, place = np.unique(p, return_inverse=True)
    else:
        _, place = dense(((x + reach + 1) * BINS_PER_LOG_ODDS).astype(np.int64))
    sizes = np.bincount(place)
    shape, key = (training.shape[1], len(sizes)), fold * len(sizes) + place
    total, yes = (
        training @ sum_by(key, values, shape[0] * shape[1]).reshape(shape)
        for values in (weight, weight * y)
    )
    if method == "isotonic":
        said = np.bincount(place, p) / sizes
        return [_isotonic(said, *sums) for sums in zip(total, yes, strict=True)]
    return _averaged(np.bincount(place, x) / sizes, total, yes, reach, method)


def _averaged(x: Floats, total: Floats, yes: Floats, reach: float, method: str) -> list[YesNoMap]:
    """Fit the method's families, and tabulate their average at log-odds up to `reach`."""
    cautious = method == "auto"
    families = list(FAMILIES.values()) if cautious else [FAMILIES[method]]
    scales = CAUTIOUS_SCALES if cautious else FLAT_SCALES
    inner = np.linspace(-reach, reach, int(2 * reach * KNOTS_PER_LOG_ODDS))
    said, first = np.unique([0, *special.expit(inner), 1], return_index=True)
    knots = np.array([-reach, *inner, reach])[first]

    fits, curves = [], [np.tile(said, (len(total), 1, 1))]
    for family in families:
        design = family.design(x)
        products = (design[:, :, None] * design[:, None, :]).reshape(len(x), -1)
        likelihood = partial(_likelihood, design, products, total[:, None], yes[:, None])
        fits.append(fit_posterior(likelihood, family.prior, scales, len(total)))
        curves.append(special.expit(fits[-1].mode @ family.design(knots).T))
    as_is = (yes * x + total * special.log_expit(-x)).sum(axis=1)
    weights = model_weights(as_is, fits, cautious)
    averages = (weights[..., None] * np.hstack(curves)).sum(axis=1)
    # Rounding must not make a map fall, or pass 1.
    return [YesNoMap(said, np.maximum.accumulate(np.minimum(say, 1))) for say in averages]


def _likelihood(
    design: Floats, products: Floats, total: Floats, yes: Floats, coefficients: Floats
) -> tuple[Floats, Floats, Floats]:
    """Compute a logistic regression's log-likelihood, gradient and information."""
    linear = coefficients @ design.T
    odds = np.exp(-np.abs(linear))  # of the less likely outcome
    likelier = 1 / (1 + odds)
    value = (yes * linear - total * (np.maximum(linear, 0) - np.log(likelier))).sum(-1)
    gradient = (yes - total * np.where(linear > 0, likelier, odds * likelier)) @ design
    information = (total * odds * likelier**2) @ products
    return value, gradient, information.reshape(*gradient.shape, -1)


def _isotonic(said: Floats, total: Floats, yes: Floats) -> YesNoMap:
    """Fit an isotonic regression to the bins that carry weight."""
    from scipy.optimize import isotonic_regression

    seen = total > 0
    fitted = isotonic_regression(yes[seen] / total[seen], weights=total[seen]).x
    return YesNoMap(said[seen], np.clip(fitted, 0, 1))
