"""Relative skill: the geometric mean of one's score ratios with each rival on shared questions."""

from collections.abc import Iterator

import numpy as np

from brierkit.analyses.gaps import Gap, mean_gap
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.arrays import Floats, Ints, dense, run_starts, stable_order
from brierkit.errors import UsageError

MOST_FORECASTERS = 5_000
MOST_WORK = 10**11  # forecasters squared, times questions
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
    logs = mean_gap(field.units, values)

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = logs.limits(tail)
        with np.errstate(over="ignore"):
            return np.exp(low), np.exp(high)

    skill = Gap(np.exp(logs.value), limits)
    return Ratings(skill.value, skill, skill, field.parts(values))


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

    total, met = np.zeros((size, size)), np.zeros((size, size), dtype=np.bool_)
    for _, _, answered, lost in blocks():
        total += lost @ answered.T
        met |= answered @ answered.T > 0
    rivals = met.sum(axis=1)
    # A perfect score makes a ratio of zero or infinity; two of them tie.
    scored = total > 0
    logs = np.log(total, out=np.zeros_like(total), where=scored)
    skill = (logs.sum(axis=1) - logs.sum(axis=0)) / rivals
    lopsided = scored & ~scored.T
    skill[lopsided.any(axis=1)] = np.inf
    skill[lopsided.any(axis=0)] = -np.inf
    inverse = np.divide(1, total, out=total, where=scored)
    effect = np.empty(len(row))
    for cells, place, answered, lost in blocks():
        effect[cells] = score[cells] * (inverse @ answered)[place] - (inverse.T @ lost)[place]
    values: Floats = skill[row] + effect / root * (np.bincount(row, root**2) / rivals)[row]
    return values
