"""Discount results against the same few opponents that contradict the rest of the field.

A question with few forecasters is judged by those few alone, so one of them can hand another a
large gain by answering badly. Such questions are grouped by *line-up*: the exact set of
forecasters who answered. A line-up whose results lie further from the fitted effects than luck
allows is down-weighted, by iteratively reweighted least squares.
"""

from dataclasses import replace

import numpy as np

from brierkit.analyses.gaps import cell_gaps
from brierkit.analyses.leaderboard.field import Field
from brierkit.analyses.units import Units
from brierkit.arrays import Floats, Ints, count_by, dense, max_by, ratio, sum_by

LARGEST_LINEUP = 5  # forecasters. In a larger crowd one opponent moves the mean too little.
ALLOWED_ERRORS = 3  # standard errors by which a line-up may differ before it loses weight
REFITS = 3
MOST_ABSORBED = 0.75  # the leverage is only approximate, so it may at most double a z-score


def discounted(field: Field) -> Field:
    """Return the field with the weights of its contradictory line-ups reduced."""
    lineup = _repeated_lineups(field)
    if (lineup < 0).all():
        return field
    current = field
    for _ in range(REFITS):
        kept = _kept_share(field, current, lineup)
        if (kept == 1).all():
            return field
        weight = field.design.weight * kept[field.design.question]
        current = replace(
            field,
            cells=field.cells.with_columns(weight=weight * field.scale),
            design=replace(field.design, weight=weight),
            kept_share=kept,
        )
    return current


def _repeated_lineups(field: Field) -> Ints:
    """Number each question's line-up, or give -1 if it is not to be checked.

    A line-up is checked if it is small, met more than once, and is not its group's largest.
    """
    design, size = field.design, field.attendance
    lineup = np.full(design.questions, -1)
    small = field.asked[(size <= LARGEST_LINEUP) & (size < field.best_attendance)]
    if not len(small):
        return lineup
    # Sums of random 50-bit numbers are exact as floats, and differ between sets.
    tokens = np.random.default_rng(0).integers(2**50, size=design.entrants)
    signature = sum_by(design.question, tokens[design.entrant], design.questions)[small]
    _, number, meetings = np.unique(signature, return_inverse=True, return_counts=True)
    lineup[small] = np.where(meetings[number] > 1, number, -1)
    return lineup


def _kept_share(field: Field, fitted: Field, lineup: Ints) -> Floats:
    """Return the share of its weight that each question keeps, given the effects in `fitted`.

    A line-up whose most extreme member is z standard errors out keeps (3 / z)², and never less
    than one question's worth.
    """
    design = field.design
    residuals, variance = _residuals(fitted)
    cells = np.flatnonzero(lineup[design.question] >= 0)
    question, row = design.question[cells], design.entrant[cells]
    members, member = dense(lineup[question] * design.entrants + row)
    member_lineup, member_row = np.divmod(members, design.entrants)
    key = None if field.key is None else field.key[cells]
    units = Units.of(member, design.weight[cells], len(members), key)

    lineups = int(lineup.max()) + 1
    opponents_share = 1 - 1 / count_by(member_lineup, lineups)[member_lineup]
    absorbed = _absorbed(fitted, cells, member, member_row, member_lineup)
    luck = variance[member_row] * opponents_share / units.effective_count * (1 - absorbed)
    z_squared = ratio(units.mean(units.merged(residuals[cells])) ** 2, luck)
    excess = np.clip(np.nan_to_num(z_squared / ALLOWED_ERRORS**2), 1, units.effective_count)
    kept = np.ones(design.questions)
    kept[question] = 1 / np.maximum(max_by(member_lineup, excess, lineups)[lineup[question]], 1)
    return kept


def _absorbed(field: Field, cells: Ints, member: Ints, row: Ints, lineup: Ints) -> Floats:
    """Return, for each member, about how much of their line-up's luck the fit takes up.

    This is its leverage, which is high where the line-up makes up much of its members' records.
    `member` is given for each of the `cells`; `row` and `lineup` for each member.
    """
    design = field.design
    inside = sum_by(member, design.weight[cells], len(row))
    odds = ratio(inside, np.maximum(design.entrant_weight[row] - inside, 0))
    pull = np.bincount(lineup, odds)[lineup] / (np.bincount(lineup)[lineup] - 1)
    return np.minimum(1 - 1 / (1 + pull), MOST_ABSORBED)


def _residuals(field: Field) -> tuple[Floats, Floats]:
    """Return each cell's residual, and for each row the variance of a cell in its group.

    Effects are kept to possible scores, so an impossibly good record leaves a residual too.
    """
    design, gaps = field.design, cell_gaps(field.cells)[0]
    group, groups = field.group[design.entrant], design.entrants
    total_score = sum_by(group, design.weight * field.cells["score"].to_numpy(), groups)
    level = ratio(total_score, sum_by(group, design.weight, groups))[field.group]
    effect = field.possible(level + design.fit(gaps).entrant) - level
    residuals = gaps - effect[design.entrant]
    residuals -= design.question_means(residuals)[design.question]
    squares = sum_by(group, design.weight * residuals**2, groups)
    variance = ratio(squares, sum_by(field.group, design.information, groups))
    return residuals, variance[field.group]
