"""Relative skill: the geometric mean of one's score ratios with each rival on shared questions."""

from collections.abc import Iterator

import numpy as np

from brierkit.analyses.gaps import Estimate
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.arrays import Floats, Ints, dense, run_starts, stable_order, sum_by
from brierkit.errors import UsageError, quote

MOST_FORECASTERS = 5_000
MOST_WORK = 10**11  # forecasters squared, times questions
ENDLESS = 1e4  # an upper limit past this ratio says nothing
UPSET = 0.5  # of the worst score: how far an upset, which hits everyone, may set one apart
LEAST_LEFT = 0.05  # of a total, once its largest question is taken out
BLOCK = 2**21  # entries of the forecaster-by-question matrix that are held at once


def pairwise(field: Field) -> Ratings:
    design = field.design
    group = field.group[design.entrant]
    order = stable_order(group, design.question)
    root, score = np.sqrt(design.weight), field.cells["score"].to_numpy()
    values = np.zeros(len(order))
    for cells in np.split(order, np.flatnonzero(run_starts(group[order]))[1:]) * bool(len(order)):
        row, column = dense(design.entrant[cells])[1], dense(design.question[cells])[1]
        values[cells] = _log_skill(row, column, root[cells], score[cells])
    (errors, logs), origin = _uncertain(field, values, score), _baseline(field, values)

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = (side - origin for side in logs.limits(tail))
        return np.exp(low), np.exp(np.where(high > np.log(ENDLESS), np.inf, high))

    ratios = Estimate(np.exp(logs.value - origin), limits)
    return Ratings(ratios.value, ratios, logs, errors, lambda: field.parts(values))


def _uncertain(field: Field, values: Floats, score: Floats) -> tuple[Floats, Estimate]:
    """The cells' values with their full spread, and each row's log skill with its limits."""
    design = field.design

    def mean(of: Floats) -> Floats:
        return sum_by(design.entrant, field.parts(of), design.entrants)[design.entrant]

    with np.errstate(all="ignore"):
        skill, usual = mean(values), design.question_means(score)[design.question]
        # A question that dominates both totals pulls the ratio to itself and hides its error.
        error = (values - skill) / np.fmax(1 - field.parts(usual) / mean(usual), LEAST_LEFT)
        values = np.where(np.isfinite(skill), skill + error - mean(error), skill)
        reach = np.maximum(np.abs(values - skill), UPSET * field.worst / mean(score))
        return values, field.mean(values, skill - reach, skill + reach)


def _baseline(field: Field, values: Floats) -> Floats | float:
    """For each row, the log skill in its group of the forecaster named as the reference."""
    design, reference = field.design, field.prepared.setup.reference
    if reference.source != "rival":
        return 0.0
    theirs = field.cells["entrant"].is_in(reference.rivals).to_numpy()
    rows = np.unique(design.entrant[theirs])
    skill = sum_by(design.entrant, field.parts(values), design.entrants)[rows]
    groups = np.unique(field.group[design.entrant_weight > 0])
    if not np.array_equal(np.sort(field.group[rows]), groups) or np.isinf(skill).any():
        raise UsageError(
            f"Ratings cannot be scaled to {quote(reference.title)}, who needs one rating above "
            "zero in every group. Leave out --reference, or narrow with --where."
        )
    return sum_by(field.group[rows], skill, design.entrants)[field.group]


def _log_skill(row: Ints, column: Ints, root: Floats, score: Floats) -> Floats:
    """For cells sorted by column, values whose weighted mean in each row is its log skill.

    Each is the log skill plus the cell's first-order effect on it, so their spread is its error.
    A question weighs, for a pair, the product of their two `root` weights.
    """
    size, questions = int(row.max()) + 1, int(column[-1]) + 1
    if size > MOST_FORECASTERS or size**2 * questions > MOST_WORK:
        raise UsageError(
            f"--method pairwise compares every pair, and {size:,} forecasters on {questions:,} "
            f"questions is past its limit ({MOST_FORECASTERS:,} forecasters, and {MOST_WORK:,} for "
            "forecasters squared times questions). Use --method adjusted, or narrow with --where."
        )

    def blocks() -> Iterator[tuple[slice, tuple[Ints, Ints], Floats, Floats]]:
        for first in range(0, questions, width := BLOCK // size):
            cells = slice(*np.searchsorted(column, [first, first + width]))
            place = row[cells], column[cells] - first
            answered, lost = np.zeros((2, size, min(width, questions - first)))
            answered[place], lost[place] = root[cells], root[cells] * score[cells]
            yield cells, place, answered, lost

    total = np.zeros((size, size))
    for _, _, answered, lost in blocks():
        total += lost @ answered.T
    # A pair in which either side scored zero has no ratio to average.
    usable = (total > 0) & (total.T > 0)
    rivals = np.maximum(usable.sum(axis=1), 1)
    logs = np.log(total, out=np.zeros_like(total), where=usable)
    skill = (logs.sum(axis=1) - logs.sum(axis=0)) / rivals
    skill[~usable.diagonal()] = -np.inf
    inverse = np.divide(usable, total, out=logs, where=usable)
    effect = np.empty(len(row))
    for cells, place, answered, lost in blocks():
        effect[cells] = score[cells] * (inverse @ answered)[place] - (inverse.T @ lost)[place]
    values: Floats = skill[row] + effect / root * (np.bincount(row, root**2) / rivals)[row]
    return values
