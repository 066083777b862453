"""Discount results against the same few opponents that contradict the rest of the field.

A question with few forecasters is judged by those few alone, so one of them can hand another a
large gain by answering badly. Such questions are grouped by *line-up*: the exact set of
forecasters who answered. A line-up whose results lie further from the fitted effects than luck
allows is down-weighted, by iteratively reweighted least squares.
"""

from dataclasses import replace

import numpy as np

from brierkit.analyses.gaps import cell_gaps
from brierkit.analyses.leaderboard.ratings import RatingData
from brierkit.arrays import Floats, Ints, count_by, dense, max_by, ratio, sum_by
from brierkit.stats.units import Units

LARGEST_LINEUP = 5  # forecasters. In a larger crowd one opponent moves the mean too little.
ALLOWED_ERRORS = 3  # standard errors by which a line-up may differ before it loses weight
REFITS = 3
MOST_LEVERAGE = 0.75  # the leverage is only approximate, so it may at most double a z-score


def discount_lineups(data: RatingData) -> RatingData:
    """Reduce the weights of the line-ups whose results contradict the fitted effects."""
    lineup = _repeated_lineups(data)
    if (lineup < 0).all():
        return data
    current = data
    for _ in range(REFITS):
        kept = _kept_share(data, current, lineup)
        if (kept == 1).all():
            return data
        weight = data.design.weight * kept[data.design.question]
        current = replace(
            data,
            cells=data.cells.with_columns(weight=weight * data.weight_scale),
            design=replace(data.design, weight=weight),
            kept_share=kept,
        )
    return current


def _repeated_lineups(data: RatingData) -> Ints:
    """Number each question's line-up, or give -1 if it is not to be checked.

    A line-up is checked if it is small, met more than once, and is not its group's largest.
    """
    design, size = data.design, data.crowd_size
    lineup = np.full(design.questions, -1)
    small = data.answered[(size <= LARGEST_LINEUP) & (size < data.largest_crowd)]
    if not len(small):
        return lineup
    # Sums of random 50-bit numbers are exact as floats, and differ between sets.
    tokens = np.random.default_rng(0).integers(2**50, size=design.entrants)
    signature = sum_by(design.question, tokens[design.entrant], design.questions)[small]
    _, number, meetings = np.unique(signature, return_inverse=True, return_counts=True)
    lineup[small] = np.where(meetings[number] > 1, number, -1)
    return lineup


def _kept_share(data: RatingData, fitted: RatingData, lineup: Ints) -> Floats:
    """Return the share of its weight that each question keeps, given the effects in `fitted`.

    A line-up whose most extreme member is z standard errors out keeps (3 / z)², and never less
    than one question's worth.
    """
    design = data.design
    residuals, variance = _residuals(fitted)
    cells = np.flatnonzero(lineup[design.question] >= 0)
    question, row = design.question[cells], design.entrant[cells]
    # A member is one forecaster in one line-up.
    members, member = dense(lineup[question] * design.entrants + row)
    member_lineup, member_row = np.divmod(members, design.entrants)
    key = None if data.unit_key is None else data.unit_key[cells]
    units = Units.of(member, design.weight[cells], len(members), key)

    lineups = int(lineup.max()) + 1
    opponents_share = 1 - 1 / count_by(member_lineup, lineups)[member_lineup]
    leverage = _leverage(fitted, cells, member, member_row, member_lineup)
    error_variance = variance[member_row] * opponents_share / units.effective_count * (1 - leverage)
    z_squared = ratio(units.mean(units.merged(residuals[cells])) ** 2, error_variance)
    excess = np.clip(np.nan_to_num(z_squared / ALLOWED_ERRORS**2), 1, units.effective_count)
    kept = np.ones(design.questions)
    kept[question] = 1 / np.maximum(max_by(member_lineup, excess, lineups)[lineup[question]], 1)
    return kept


def _leverage(data: RatingData, cells: Ints, member: Ints, row: Ints, lineup: Ints) -> Floats:
    """Approximate each member's leverage: the share of their line-up's noise that the fit absorbs.

    It is high where the line-up makes up much of its members' records.
    `member` is given for each of the `cells`; `row` and `lineup` for each member.
    """
    design = data.design
    inside = sum_by(member, design.weight[cells], len(row))
    odds = ratio(inside, np.maximum(design.entrant_weight[row] - inside, 0))
    lineup_odds = np.bincount(lineup, odds)[lineup] / (np.bincount(lineup)[lineup] - 1)
    return np.minimum(1 - 1 / (1 + lineup_odds), MOST_LEVERAGE)


def _residuals(data: RatingData) -> tuple[Floats, Floats]:
    """Return each cell's residual, and for each row the variance of a cell in its group.

    Effects are clipped to possible scores, so an impossibly good record leaves a residual too.
    """
    design, gaps = data.design, cell_gaps(data.cells)[0]
    group, groups = data.group[design.entrant], design.entrants
    total_score = sum_by(group, design.weight * data.cells["score"].to_numpy(), groups)
    level = ratio(total_score, sum_by(group, design.weight, groups))[data.group]
    effect = data.clip(level + design.fit(gaps).entrant) - level
    residuals = gaps - effect[design.entrant]
    residuals -= design.question_means(residuals)[design.question]
    squares = sum_by(group, design.weight * residuals**2, groups)
    variance = ratio(squares, sum_by(data.group, design.information, groups))
    return residuals, variance[data.group]
