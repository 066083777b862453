"""The calibration slope: logistic regression of outcomes on the log-odds of the forecasts."""

from dataclasses import replace

import numpy as np
from scipy import special

from brierkit.analyses.calibration.dependence import Dependence
from brierkit.analyses.calibration.points import Points
from brierkit.analyses.intervals import TAIL
from brierkit.arrays import Floats, Ints, ratio, run_starts
from brierkit.stats import logistic
from brierkit.stats.logistic import Fit, Samples
from brierkit.stats.segments import Segments

FIGURES = ("slope", "slope_low", "slope_high", "intercept", "calibration_in_the_large")
EXACT_UP_TO = 10_000  # distinct values in a row. More are merged on a grid of log-odds.
GRID_STEP = 0.002
LEAST_SPREAD = 1e-6  # of a row's log-odds, under which its forecasts are all the same
Z = float(-special.ndtri(TAIL))


def slopes(
    stated: Points, distinct: Points, dependence: Dependence, unit: Ints | None
) -> dict[str, Floats]:
    """Each row's `FIGURES`, by Firth's fit and its profile interval. NaN where there is none.

    `distinct` is `stated` with ties merged, and `unit` the unit of each of `stated`, if known.
    Weights are scaled to the evidence that they hold. With many units that is measured by the
    sandwich estimator. Otherwise a unit's forecasts are taken to move together.
    """
    figures = np.full((len(FIGURES), stated.size), np.nan)
    if not len(stated):
        return dict(zip(FIGURES, figures, strict=True))
    points, samples = _samples(distinct)
    rows, segments = points.row[samples.segments.starts], samples.segments
    figures[4, rows] = logistic.fit_intercept(samples)
    varies = segments.greatest(samples.x) - segments.least(samples.x) > LEAST_SPREAD
    if not varies.any():
        return dict(zip(FIGURES, figures, strict=True))
    samples, rows = samples.select(varies), rows[varies]
    squares = points.squares[np.repeat(varies, segments.lengths)]

    design_effect, z = (dependence.inflation * dependence.overlap)[rows], np.full(len(rows), Z)
    per_weight = ratio(samples.segments.sums(samples.weight), samples.segments.sums(squares))
    if unit is not None:
        clustered = dependence.many_units & (stated.counts > dependence.units)
        if (clustered | dependence.serial)[rows].any():
            first = logistic.fit_firth(_scaled(samples, per_weight))
            seen = _seen_design_effect(stated, first, rows, dependence, unit)
            t = -special.stdtrit(dependence.clustering(unit).freedom[rows], TAIL)
            design_effect = np.where(clustered[rows], 0.0, design_effect)
            # In a series, the interval is the wider of this one and the usual one.
            wider = (clustered | dependence.serial)[rows] & (t**2 * seen > Z**2 * design_effect)
            design_effect, z = np.where(wider, seen, design_effect), np.where(wider, t, z)
            design_effect = np.where(design_effect > 0, design_effect, 1.0)

    scaled = _scaled(samples, per_weight / design_effect)
    fit = logistic.fit_firth(scaled)
    # Unequal weights may fall more heavily on the forecasts that decide the slope.
    leverage = _variance_terms(samples, fit)
    sums = (samples.segments.sums(leverage * w) for w in (squares, samples.weight))
    z *= np.sqrt(np.nan_to_num(per_weight * ratio(*sums), nan=1.0))
    low, high = (logistic.profile_limit(scaled, fit, side) for side in (-z, z))
    figures[:4, rows] = fit.line[1], low, high, fit.line[0]
    return dict(zip(FIGURES, figures, strict=True))


def _samples(points: Points) -> tuple[Points, Samples]:
    """The rows that have points, as samples for the regression; the long ones merged on a grid."""
    if (long := points.counts > EXACT_UP_TO).any():
        step = np.floor(special.logit(points.p) / GRID_STEP)
        points = points.merged(run_starts(step) | ~long[points.row])
    segments = Segments.of(run_starts(points.row))
    x = logistic.log_odds(points.p, segments)
    return points, Samples(segments, x, points.weight, np.minimum(points.yes, points.weight))


def _scaled(samples: Samples, scale: Floats) -> Samples:
    each = samples.segments.each(scale)
    return replace(samples, weight=samples.weight * each, yes=samples.yes * each)


def _centred(samples: Samples, fit: Fit) -> Floats:
    """The predictor, less the value at which the fit is least sensitive to the slope."""
    return samples.x - samples.segments.each(fit.information[1] / fit.information[0])


def _variance_terms(samples: Samples, fit: Fit) -> Floats:
    """What each item, at a weight of 1, adds to the variance of the slope's score."""
    fitted = special.expit(samples.linear(fit.line))
    return np.asarray(fitted * (1 - fitted) * np.square(_centred(samples, fit)))


def _seen_design_effect(
    stated: Points, fit: Fit, rows: Ints, dependence: Dependence, unit: Ints
) -> Floats:
    """The variance of the slope's score, over what `stated.squares` alone would make it.

    The model gives the variance for independent chances. The residuals give only the factor by
    which dependence raises it, since near a perfect fit they are all too small.
    """
    kept = np.isin(stated.row, rows)
    if not kept.all():
        stated, unit = stated.take(kept), unit[kept]
    segments = Segments.of(run_starts(stated.row))
    samples = Samples(segments, logistic.log_odds(stated.p, segments), stated.weight, stated.yes)
    residual = stated.yes - stated.weight * special.expit(samples.linear(fit.line))
    scores = residual * _centred(samples, fit)
    by_unit = dependence.clustering(unit).covariance(scores[None])[rows, 0, 0]
    count = dependence.units[rows]
    # Fitting two coefficients shrinks the residuals.
    factor = ratio(by_unit, segments.sums(np.square(scores))) * count / np.maximum(count - 2, 1)
    variance = _variance_terms(samples, fit)
    apart, together = (segments.sums(variance * w) for w in (stated.weight**2, stated.squares))
    return np.asarray(np.fmax(factor, 1) * ratio(apart, together))
