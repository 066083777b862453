"""The calibration slope: logistic regression of outcomes on the log-odds of the forecasts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from brierkit.arrays import Floats, Ints, ratio, run_starts
from brierkit.stats import logistic
from brierkit.stats.calibration.forecasts import Dependence, SortedForecasts
from brierkit.stats.logistic import LogisticFit, Samples

EXACT_UP_TO = 10_000  # distinct probabilities in a row. More are merged on a grid of log-odds.
GRID_STEP = 0.002
LEAST_SPREAD = 1e-6  # of a row's log-odds, under which its forecasts are all the same
QUANTILE = 0.975  # for a 95% interval
Z = float(special.ndtri(QUANTILE))


@dataclass(frozen=True)
class Slopes:
    """Each row's estimates, or NaN where there is none. The fields name the result's columns."""

    slope: Floats
    slope_low: Floats
    slope_high: Floats
    intercept: Floats
    calibration_in_the_large: Floats  # the intercept with the slope fixed at 1


def fit_slopes(
    forecasts: SortedForecasts, pooled: SortedForecasts, dependence: Dependence, unit: Ints | None
) -> Slopes:
    """Fit each row's slope by Firth's penalised likelihood, with a 95% profile interval.

    `pooled` is `forecasts` with ties merged and events pooled. `unit` is each forecast's unit, if
    known. Weights are scaled to the evidence that they hold, by the `_design_effect`.
    """
    result = Slopes(*np.full((5, forecasts.row_count), np.nan))
    if not len(forecasts):
        return result
    merged = _merge_long_rows(pooled)
    segments = merged.segments
    x = logistic.log_odds(merged.p, segments)
    samples = Samples(segments, x, merged.weight, np.minimum(merged.yes, merged.weight))
    result.calibration_in_the_large[merged.rows_present] = logistic.fit_intercept(samples)

    varies = segments.greatest(x) - segments.least(x) > LEAST_SPREAD
    if not varies.any():
        return result
    samples, rows = samples.select(varies), merged.rows_present[varies]
    squared_weight = merged.squared_weight[np.repeat(varies, segments.lengths)]
    sums = samples.segments.sums

    # Times this, a row's weights add up to Kish's effective sample size.
    to_effective = ratio(sums(samples.weight), sums(squared_weight))
    design_effect, z = _design_effect(forecasts, samples, to_effective, rows, dependence, unit)
    scaled = _scale_weights(samples, to_effective / design_effect)
    fit = logistic.fit_firth(scaled)

    # Unequal weights may fall more heavily on the forecasts that decide the slope.
    fitted = special.expit(samples.linear(fit.line))
    leverage = _variance_terms(fitted, _centred_predictor(samples, fit))
    imbalance = ratio(sums(leverage * squared_weight), sums(leverage * samples.weight))
    z = z * np.sqrt(np.nan_to_num(to_effective * imbalance, nan=1.0))

    result.intercept[rows], result.slope[rows] = fit.line
    result.slope_low[rows] = logistic.profile_limit(scaled, fit, -z)
    result.slope_high[rows] = logistic.profile_limit(scaled, fit, z)
    return result


def _merge_long_rows(forecasts: SortedForecasts) -> SortedForecasts:
    """Merge close forecasts on a grid of log-odds, in the rows that have very many."""
    long = forecasts.counts > EXACT_UP_TO
    if not long.any():
        return forecasts
    step = np.floor(special.logit(forecasts.p) / GRID_STEP)
    return forecasts.merge_runs(run_starts(step) | ~long[forecasts.row])


def _design_effect(
    forecasts: SortedForecasts,
    samples: Samples,
    to_effective: Floats,
    rows: Ints,
    dependence: Dependence,
    unit: Ints | None,
) -> tuple[Floats, Floats]:
    """Return the factor by which dependence raises each slope's variance, and its critical value.

    With many units the sandwich estimator measures the factor. Otherwise a unit's forecasts are
    taken to move together. A time series gets whichever of the two makes the wider interval.
    """
    assumed = (dependence.inflation * dependence.overlap)[rows]
    clustered = (dependence.many_units & (forecasts.counts > dependence.units))[rows]
    measurable = clustered | dependence.serial[rows]
    if unit is None or not measurable.any():
        return assumed, np.full(len(rows), Z)
    first_fit = logistic.fit_firth(_scale_weights(samples, to_effective))
    measured = _sandwich_design_effect(forecasts, first_fit, rows, dependence, unit)
    t = special.stdtrit(dependence.clustering(unit).freedom[rows], QUANTILE)
    assumed = np.where(clustered, 0.0, assumed)
    use_measured = measurable & (t**2 * measured > Z**2 * assumed)
    design_effect = np.where(use_measured, measured, assumed)
    return np.where(design_effect > 0, design_effect, 1.0), np.where(use_measured, t, Z)


def _sandwich_design_effect(
    forecasts: SortedForecasts, fit: LogisticFit, rows: Ints, dependence: Dependence, unit: Ints
) -> Floats:
    """Estimate the variance of the slope's score, over what the squared weights alone imply.

    The model gives the variance for independent forecasts. The residuals give only the factor by
    which dependence raises it, since near a perfect fit they are all too small.
    """
    if len(rows) < len(forecasts.rows_present):
        kept = np.isin(forecasts.row, rows)
        forecasts, unit = forecasts.take(kept), unit[kept]
    segments, weight = forecasts.segments, forecasts.weight
    samples = Samples(segments, logistic.log_odds(forecasts.p, segments), weight, forecasts.yes)
    fitted = special.expit(samples.linear(fit.line))
    centred = _centred_predictor(samples, fit)
    scores = (forecasts.yes - weight * fitted) * centred
    by_unit = dependence.clustering(unit).covariance(scores[None])[rows, 0, 0]
    count = dependence.units[rows]
    # Fitting two coefficients shrinks the residuals.
    factor = ratio(by_unit, segments.sums(scores**2)) * count / np.maximum(count - 2, 1)
    variance = _variance_terms(fitted, centred)
    if_independent = segments.sums(variance * weight**2)
    if_cells_move_as_one = segments.sums(variance * forecasts.squared_weight)
    return np.asarray(np.fmax(factor, 1) * ratio(if_independent, if_cells_move_as_one))


def _scale_weights(samples: Samples, scale: Floats) -> Samples:
    """Multiply each sample's weights by its own factor."""
    each = samples.segments.each(scale)
    return replace(samples, weight=samples.weight * each, yes=samples.yes * each)


def _centred_predictor(samples: Samples, fit: LogisticFit) -> Floats:
    """Subtract from the predictor the value at which the fit is least sensitive to the slope."""
    return samples.x - samples.segments.each(fit.information[1] / fit.information[0])


def _variance_terms(fitted: Floats, centred: Floats) -> Floats:
    """Compute what each item, at a weight of 1, adds to the variance of the slope's score."""
    return np.asarray(fitted * (1 - fitted) * np.square(centred))
