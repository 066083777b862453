"""Logistic regression on one predictor by Firth's penalised likelihood, for many samples at once.

The penalty, half the log of the information's determinant, keeps the estimates finite where a
threshold separates yes from no, and removes most of their bias in small samples.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from brierkit.arrays import Flags, Floats
from brierkit.stats.segments import Segments

MOST_STEPS = 200
# A search ends on a step this short, in standard errors. It is still taken, so far less is left.
FIT_TOLERANCE, LIMIT_TOLERANCE = 3e-4, 2e-2
LONGEST_STEP = 2.0  # of an intercept, in log-odds
CERTAINTY_CLIP = 0.005


@dataclass(frozen=True)
class Samples:
    """Weighted yes/no outcomes beside a predictor. `yes` is the part of `weight` that happened."""

    segments: Segments
    x: Floats
    weight: Floats
    yes: Floats

    def select(self, chosen: Flags) -> "Samples":
        """Keep the chosen samples."""
        if chosen.all():
            return self
        segments, items = self.segments.select(chosen)
        return Samples(segments, self.x[items], self.weight[items], self.yes[items])

    def linear(self, line: Floats) -> Floats:
        """Compute each item's fitted log-odds, given the intercepts and slopes as two lines."""
        return self.segments.each(line[0]) + self.segments.each(line[1]) * self.x


@dataclass(frozen=True)
class LogisticFit:
    """Each sample's estimates."""

    line: Floats  # the intercepts, then the slopes
    likelihood: Floats  # the penalised log-likelihood there
    information: Floats  # three lines: for the intercept, across, and for the slope

    @property
    def slope_variance(self) -> Floats:
        """The slope's variance, from the inverse of the information."""
        return np.asarray(self.information[0] / _determinant(self.information))


def log_odds(p: Floats, segments: Segments) -> Floats:
    """Convert probabilities to log-odds, moving exact 0 and 1 in, and nothing else.

    They go to half the sample's smallest other distance from certainty, and at most 0.005.
    """
    doubt = np.minimum(p, 1 - p)
    if not doubt.all():
        nearest = segments.least(np.where(doubt > 0, doubt, 1))
        moved = np.clip(nearest / 2, np.finfo(np.float64).tiny, CERTAINTY_CLIP)
        doubt = np.where(doubt > 0, doubt, segments.each(moved))
    return np.asarray(np.copysign(special.logit(doubt), p - 0.5))


def fit_firth(samples: Samples) -> LogisticFit:
    """Maximise the penalised likelihood by Newton's method, halving any step that lowers it.

    The predictor must vary within each sample.
    """
    size = len(samples.segments)
    total, yes = samples.segments.sums(samples.weight), samples.segments.sums(samples.yes)
    line = np.array([special.logit((yes + 0.5) / (total + 1)), np.zeros(size)])
    likelihood, information = np.full(size, -np.inf), np.full((3, size), np.nan)
    step, active = np.zeros((2, size)), np.arange(size)
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            trial = line[:, active] + step[:, active]
            reached, gradient, curvature = _penalised(samples, trial)
            better = reached >= likelihood[active] - 1e-12 * np.abs(reached)
            better &= np.isfinite(reached)
            moved = active[better]
            line[:, moved], likelihood[moved] = trial[:, better], reached[better]
            information[:, moved] = curvature[:, better]
            step[:, active] = np.where(better, _solve(curvature, gradient), step[:, active] / 2)
            going = _length(step[:, active], information[:, active]) > FIT_TOLERANCE
            if not going.any():
                break
            samples, active = samples.select(going), active[going]
    settled = _length(step, information) <= FIT_TOLERANCE
    return LogisticFit(line + np.where(settled, step, 0), likelihood, information)


def profile_limit(samples: Samples, fit: LogisticFit, z: Floats) -> Floats:
    """Find the slope at which the profile penalised likelihood lies z²/2 below its peak.

    A negative `z` gives the lower limit. The signed root of the likelihood ratio is nearly
    straight in the slope, so Newton's method is run on that, with the intercept in tow.
    """
    with np.errstate(all="ignore"):
        error = np.sqrt(fit.slope_variance)
        distance = z * error
        intercept = fit.line[0] - distance * fit.information[1] / fit.information[0]
        active = np.arange(len(z))
        for _ in range(MOST_STEPS):
            here = distance[active]
            trial = np.array([intercept[active], fit.line[1, active] + here])
            reached, gradient, curvature = _penalised(samples, trial)
            shift, drift = gradient[0] / curvature[0], curvature[1] / curvature[0]
            root = np.sqrt(2 * (fit.likelihood[active] - reached - gradient[0] * shift / 2))
            fall = drift * gradient[0] - gradient[1]
            stretch = (np.abs(z[active]) - root) * root / (fall * here)
            # Where the profile is not falling here, only the direction is known.
            stretch = np.where(fall * here > 0, stretch, np.sign(np.abs(z[active]) - root))
            stretch = np.clip(np.nan_to_num(stretch, nan=1.0), -0.5, 1.0)
            move = np.where(np.abs(shift) < LONGEST_STEP / 2, stretch * here, 0.0)
            step = np.array([np.clip(shift, -LONGEST_STEP, LONGEST_STEP) - drift * move, move])
            # So far out that the likelihood underflows: go halfway back to the estimate.
            step = np.where(np.isfinite(reached), step, (fit.line[:, active] - trial) / 2)
            intercept[active] += step[0]
            distance[active] += step[1]
            going = _length(step, fit.information[:, active]) > LIMIT_TOLERANCE
            if not going.any():
                break
            samples, active = samples.select(going), active[going]
    return np.asarray(fit.line[1] + distance)


def fit_intercept(samples: Samples) -> Floats:
    """Fit the intercept by maximum likelihood, with the slope fixed at 1.

    Newton's method is kept within a bracket by bisection. A sample with only one outcome gets NaN.
    """
    segments = samples.segments
    total, yes = segments.sums(samples.weight), segments.sums(samples.yes)
    with np.errstate(all="ignore"):
        overall = np.where((yes > 0) & (yes < total), special.logit(yes / total), np.nan)
        low, high = overall - segments.greatest(samples.x), overall - segments.least(samples.x)
        intercept = np.clip(0.0, low, high)
        for _ in range(MOST_STEPS):
            fitted = special.expit(samples.x + segments.each(intercept))
            expected = samples.weight * fitted
            shortfall = yes - segments.sums(expected)
            low = np.where(shortfall > 0, intercept, low)
            high = np.where(shortfall < 0, intercept, high)
            newton = intercept + shortfall / segments.sums(expected * (1 - fitted))
            following = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
            moved, intercept = np.abs(following - intercept), following
            if not (moved > 1e-6).any():
                break
    return np.asarray(intercept)


def _penalised(samples: Samples, line: Floats) -> tuple[Floats, Floats, Floats]:
    """Compute the penalised log-likelihood, its gradient, and an approximate curvature.

    The penalty acts as if each item had its leverage added to its weight, half of it yes.
    """
    segments, x = samples.segments, samples.x
    linear = samples.linear(line)
    odds = np.exp(-np.abs(linear))  # of the less likely outcome
    likelier = 1 / (1 + odds)
    spread = odds * likelier**2
    fitted = np.where(linear > 0, likelier, odds * likelier)
    variance = samples.weight * spread
    total = segments.sums(variance)
    offset = np.square(x - segments.each(segments.sums(variance * x) / total))
    scatter = segments.sums(variance * offset)
    leverage = variance * (segments.each(1 / total) + offset / segments.each(scatter))
    terms = samples.yes * linear - samples.weight * (np.maximum(linear, 0) + np.log1p(odds))
    residual = samples.yes - samples.weight * fitted + leverage * (0.5 - fitted)
    return (
        segments.sums(terms) + (np.log(total) + np.log(scatter)) / 2,
        segments.power_sums(residual, x, 2),
        segments.power_sums(variance + leverage * spread, x, 3),
    )


def _determinant(matrix: Floats) -> Floats:
    return np.asarray(matrix[0] * matrix[2] - matrix[1] ** 2)


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """Solve symmetric 2 by 2 systems, each matrix given as its three distinct entries."""
    first = matrix[2] * vector[0] - matrix[1] * vector[1]
    second = matrix[0] * vector[1] - matrix[1] * vector[0]
    return np.asarray(np.array([first, second]) / _determinant(matrix))


def _length(step: Floats, information: Floats) -> Floats:
    """Measure a step's length in standard errors."""
    across = 2 * information[1] * step[0] * step[1]
    squared = information[0] * step[0] ** 2 + across + information[2] * step[1] ** 2
    return np.asarray(np.sqrt(np.abs(squared)))
