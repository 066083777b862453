"""The default method: scores adjusted for the questions and the crowd, shrunk by evidence.

gap      = own score − crowd's mean score = forecaster's effect + question's effect
adjusted = level + effect, where the level is the group's mean score
rating   = level + effect × evidence / (evidence + 30)
"""

import numpy as np
from scipy import special

from brierkit.analyses.evidence import evidence_key
from brierkit.analyses.gaps import cell_gaps, mean_gap
from brierkit.analyses.leaderboard.ratings import RatingData, Ratings
from brierkit.arrays import Floats, ratio, sum_by
from brierkit.stats.intervals import Estimate, Tail
from brierkit.stats.units import Units

HALF_SHRUNK_AT = 30  # questions' worth of evidence
FULL_CROWD = 5  # forecasters on a question, from which it counts as whole evidence
NOISE_BATCHES, NOISE_BATCH_SIZE = 8, 4  # the refits that measure thin links
NEGLIGIBLE = 0.1  # of the variance that comes from a row's own cells


def rate_adjusted(data: RatingData) -> Ratings:
    """Rate by two-way fixed effects, clipped to the rule's range and shrunk to the mean."""
    link_variance = _link_variance(data)
    level, level_influence = _group_level(data)
    gaps, fitted = _fit_effects(data)
    adjusted = data.clip(level.value + fitted.value)
    effect = adjusted - level.value
    reliability = _reliability(data)
    rating = data.clip(level.value + reliability * effect)
    widened = _widen_for_crowd(data, fitted, link_variance)

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        correlation = _correlation_with_level(data, gaps, level_influence)
        below, above = _margins_of_sum(widened, level, correlation, tail)
        return data.clip(adjusted - below), data.clip(adjusted + above)

    def contributions() -> Floats:
        was_clipped = adjusted != level.value + fitted.value
        kept = np.where(was_clipped, ratio(effect, fitted.value), 1) * reliability
        return data.mean_terms(gaps) * kept[data.design.entrant]

    # Noise in a thin link moves its two sides opposite ways, so it counts double between rows.
    for_ranks = _recentre(_widen_for_crowd(data, fitted, 2 * link_variance), effect)
    return Ratings(rating, Estimate(adjusted, limits), for_ranks, gaps, contributions)


def _fit_effects(data: RatingData) -> tuple[Floats, Estimate]:
    """Return each cell's gap less its question's effect, and each row's effect: their mean."""
    gap, least, most = cell_gaps(data.cells)
    question_effect = data.design.fit(gap).question[data.design.question]
    gap, least, most = gap - question_effect, least - question_effect, most - question_effect
    return gap, data.row_means(gap, least, most)


def _group_level(data: RatingData) -> tuple[Estimate, Floats]:
    """Return each row's group's mean score, and each question's influence on that mean.

    The influence is in standard errors of the mean.
    """
    design, answered = data.design, data.answered
    key = evidence_key(data.prepared.data.questions, answered)
    groups = int(data.group.max(initial=-1)) + 1
    units = Units.of(data.question_group, design.question_weight[answered], groups, key)
    score = design.question_means(data.cells["score"].to_numpy())[answered]
    if data.prepared.protocol.numeric:
        level = mean_gap(units, score)
    else:
        worst = design.question_means(data.worst_scores)[answered]
        level = mean_gap(units, score, np.zeros_like(score), worst)
    level = data.widen_for_series(level, units, score, answered)

    residual = units.weight * (units.merged(score) - level.value[units.row])
    by_unit = np.nan_to_num(ratio(residual, np.sqrt(units.total(residual**2))[units.row]))
    influence = np.zeros(design.questions)
    influence[answered] = by_unit if units.of_cell is None else by_unit[units.of_cell]

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        low, high = level.limits(tail)
        return low[data.group], high[data.group]

    return Estimate(level.value[data.group], limits), influence


def _reliability(data: RatingData) -> Floats:
    """Return the share of each row's effect that its rating keeps: e / (e + 30) for evidence e.

    A gap from the mean of n forecasters carries 1 - 1/n of a question's information. So a question
    with a small crowd counts for less than the best-attended ones of its group.
    """
    design, evidence = data.design, data.evidence
    crowd = np.minimum(data.crowd_size, FULL_CROWD)
    full = np.minimum(data.largest_crowd, FULL_CROWD)
    if (crowd < full).any():
        worth = np.ones(design.questions)
        worth[data.answered] = (1 - 1 / crowd) / (1 - 1 / full)
        evidence = evidence * data.weighted_means(worth[design.question])
    return evidence / (evidence + HALF_SHRUNK_AT)


def _sensitivity(data: RatingData) -> Floats:
    """Return how far each row's effect moves with its own total gap, other effects held fixed."""
    design = data.design
    group_weight = sum_by(data.group, design.entrant_weight, design.entrants)[data.group]
    others_share = 1 - ratio(design.entrant_weight, group_weight)
    return np.nan_to_num(ratio(others_share, design.information), posinf=0)


def _widen_for_crowd(data: RatingData, effect: Estimate, link_variance: Floats) -> Estimate:
    """Widen the effects' intervals for two things that a row's own residuals do not show.

    One is part of the crowd that one is set against, which multiplies the margin. And that crowd
    may be linked to the rest by only a few answers, which adds `link_variance`.
    """
    inflation = np.maximum(_sensitivity(data) * data.design.entrant_weight, 1)

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        t = special.stdtrit(NOISE_BATCHES * NOISE_BATCH_SIZE, tail)
        low, high = effect.limits(tail)
        below = np.sqrt((inflation * (low - effect.value)) ** 2 + link_variance * t**2)
        above = np.sqrt((inflation * (high - effect.value)) ** 2 + link_variance * t**2)
        return effect.value - below, effect.value + above

    return Estimate(effect.value, limits)


def _link_variance(data: RatingData) -> Floats:
    """Estimate the variance that noise in other people's cells gives each row's effect.

    The model is refitted to seeded noise. A first, rough batch shows whether the forecasters are
    so well linked that this variance can be taken as zero.
    """
    design, sensitivity, rng = data.design, _sensitivity(data), np.random.default_rng(0)
    # Noise is drawn in order of question id, so that the order of the input changes nothing.
    ids = data.prepared.data.questions["question"].gather(data.answered)
    by_id = data.answered[ids.arg_sort().to_numpy()]

    def refit_noise(tolerance: float) -> Floats:
        signs = np.zeros((design.questions, NOISE_BATCH_SIZE))
        signs[by_id] = rng.choice([-1.0, 1.0], (len(by_id), NOISE_BATCH_SIZE))
        totals = design.centred_totals(rng.normal(size=(design.entrants, NOISE_BATCH_SIZE)), signs)
        from_others = design.solve(totals, tolerance) - totals * sensitivity[:, None]
        return np.asarray(np.mean(from_others**2, axis=1))

    from_own_cells = sum_by(design.entrant, design.weight**2, design.entrants) * sensitivity**2
    if (refit_noise(1e-6) <= NEGLIGIBLE * from_own_cells).all():
        return np.zeros(design.entrants)
    per_unit_noise = np.mean([refit_noise(1e-13) for _ in range(NOISE_BATCHES)], axis=0)
    return np.asarray(per_unit_noise * _cell_variance(data))


def _cell_variance(data: RatingData) -> Floats:
    """Estimate, for each row, the variance of a cell's score about its crowd's in their group."""
    design = data.design
    group, groups, squared_weight = data.group[design.entrant], design.entrants, design.weight**2
    gap, _, _ = cell_gaps(data.cells)
    others_share = 1 - design.weight / design.question_weight[design.question]
    squares = sum_by(group, squared_weight * gap**2, groups)
    variance = ratio(squares, sum_by(group, squared_weight * others_share, groups))
    return np.nan_to_num(variance, posinf=0)[data.group]


def _correlation_with_level(data: RatingData, gaps: Floats, level_influence: Floats) -> Floats:
    """Correlate the errors of each row's effect and of its group's level, clipped at zero."""
    units = data.units
    residual, norm = data.residuals(gaps)
    covariance = units.total(residual * units.merged(level_influence[data.design.question]))
    return np.clip(np.nan_to_num(covariance / norm), 0, 1)


def _margins_of_sum(
    one: Estimate, other: Estimate, correlation: Floats, tail: Tail
) -> list[Floats]:
    """Return the margins below and above a sum of two estimates: √(a² + b² + 2rab) on each side."""
    margins = []
    for one_limit, other_limit in zip(one.limits(tail), other.limits(tail), strict=True):
        a, b = np.abs(one_limit - one.value), np.abs(other_limit - other.value)
        with np.errstate(invalid="ignore"):
            margins.append(np.sqrt(a**2 + b**2 + np.nan_to_num(2 * correlation * a * b)))
    return margins


def _recentre(estimate: Estimate, value: Floats) -> Estimate:
    """Put an estimate's margins about another value."""

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        low, high = estimate.limits(tail)
        return low - estimate.value + value, high - estimate.value + value

    return Estimate(value, limits)
