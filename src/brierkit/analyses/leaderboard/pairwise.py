"""Relative skill: the geometric mean of one's score ratios with each rival on shared questions."""

import numpy as np

from brierkit.analyses.leaderboard.ratings import RatingData, Ratings
from brierkit.arrays import Floats, dense, run_starts, stable_order, sum_by
from brierkit.errors import UsageError, quote
from brierkit.stats.intervals import Estimate, Tail
from brierkit.stats.relative_skill import log_relative_skill

MOST_FORECASTERS = 5_000
MOST_WORK = 10**11  # forecasters squared, times questions
LARGEST_RATIO = 1e4  # an upper limit past this says nothing, and is given as infinite
UPSET = 0.5  # of the worst score: how far an upset, which hits everyone, may set one apart
MOST_LEVERAGE = 0.95


def rate_pairwise(data: RatingData) -> Ratings:
    """Rate by relative skill, divided by the reference's if that is a forecaster."""
    values = _log_skill_values(data)
    corrected, log_skill = _estimate_log_skill(data, values)
    origin = _reference_log_skill(data, values)

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        low, high = log_skill.limits(tail)
        low, high = low - origin, high - origin
        return np.exp(low), np.exp(np.where(high > np.log(LARGEST_RATIO), np.inf, high))

    def contributions() -> Floats:
        return data.mean_terms(values)

    skill = Estimate(np.exp(log_skill.value - origin), limits)
    return Ratings(skill.value, skill, log_skill, corrected, contributions)


def _log_skill_values(data: RatingData) -> Floats:
    """Return a value for each cell, whose weighted mean is its row's log skill in its group."""
    design, score = data.design, data.cells["score"].to_numpy()
    values = np.zeros(len(score))
    if not len(score):
        return values
    group = data.group[design.entrant]
    order = stable_order(group, design.question)
    for cells in np.split(order, np.flatnonzero(run_starts(group[order]))[1:]):
        rows, row = dense(design.entrant[cells])
        questions, question = dense(design.question[cells])
        _check_size(len(rows), len(questions))
        values[cells] = log_relative_skill(row, question, design.weight[cells], score[cells])
    return values


def _check_size(forecasters: int, questions: int) -> None:
    """Raise if a group is too large for every pair to be compared."""
    if forecasters > MOST_FORECASTERS or forecasters**2 * questions > MOST_WORK:
        raise UsageError(
            f"--method pairwise compares every pair, and {forecasters:,} forecasters on "
            f"{questions:,} questions is past its limit ({MOST_FORECASTERS:,} forecasters, and "
            f"{MOST_WORK:,} for forecasters squared times questions). Use --method adjusted, or "
            "narrow with --where."
        )


def _estimate_log_skill(data: RatingData, values: Floats) -> tuple[Floats, Estimate]:
    """Return the cells' values corrected for leverage, and each row's log skill with its limits.

    A question that dominates both totals pulls their ratio towards its own, which hides its
    residual. So each residual is divided by 1 − leverage, as in the HC3 standard error.
    """
    design, score = data.design, data.cells["score"].to_numpy()

    def row_mean(of: Floats) -> Floats:
        return data.weighted_means(of)[design.entrant]

    with np.errstate(all="ignore"):
        log_skill = row_mean(values)
        crowd_score = design.question_means(score)[design.question]
        leverage = data.mean_terms(crowd_score) / row_mean(crowd_score)
        residual = (values - log_skill) / np.fmax(1 - leverage, 1 - MOST_LEVERAGE)
        recentred = log_skill + residual - row_mean(residual)
        corrected = np.where(np.isfinite(log_skill), recentred, log_skill)
        upset = UPSET * data.worst_scores / row_mean(score)
        reach = np.maximum(np.abs(corrected - log_skill), upset)
        return corrected, data.row_means(corrected, log_skill - reach, log_skill + reach)


def _reference_log_skill(data: RatingData, values: Floats) -> Floats | float:
    """Return, for each row, the log skill of the reference in its group; 0 if it is no rival."""
    design, reference = data.design, data.prepared.reference
    if reference.source != "rival":
        return 0.0
    reference_cells = data.cells["entrant"].is_in(reference.rivals).to_numpy()
    rows = np.unique(design.entrant[reference_cells])
    log_skill = data.weighted_means(values)[rows]
    groups = np.unique(data.group[design.entrant_weight > 0])
    if not np.array_equal(np.sort(data.group[rows]), groups) or np.isinf(log_skill).any():
        raise UsageError(
            f"Ratings cannot be scaled to {quote(reference.title)}, who needs one rating above "
            "zero in every group. Leave out --reference, or narrow with --where."
        )
    return sum_by(data.group[rows], log_skill, design.entrants)[data.group]
