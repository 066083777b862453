"""Rank intervals: how many rivals are clearly better than each forecaster, and clearly worse.

Each is paired with every rival or, in a large field, with a sample that stands for the rest.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from brierkit.analyses.intervals import TAIL
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.analyses.leaderboard.first_place import panel_test
from brierkit.arrays import Floats, Ints, dense, ratio, run_starts
from brierkit.engine.effects import sparse_table

PAIRS = 2**18  # in all, unless that would leave a panel under its least size
PANEL_SIZES = (12, 64)
RISK = 0.1  # that a forecaster's count of better rivals is too high; likewise of worse ones
# Where the panel test judges first place too, it takes most of the risk. This is left for pairs.
FIRST_PLACE_RISK = 0.02
DOUBT = 2  # questions' worth of belief that two forecasters' luck runs opposite ways
STEPS = 3
BLOCK = 2**14  # pairs, to stay in cache


def clear_rivals(
    field: Field, ratings: Ratings, order: Ints, board: Ints, slack: Floats
) -> tuple[Ints, Ints]:
    """For the rows in `order`, which runs by board and then by rating: the better, and the worse.

    `board` and `slack`, the gap that is only rounding, are given for each of those rows.
    """
    first = np.flatnonzero(run_starts(board))
    size = np.diff(first, append=len(order))
    places = _panel(size, int(np.clip(PAIRS // len(order), *PANEL_SIZES)))
    # A member stands for those between them and the next member towards the end in question.
    ahead = np.diff(places, prepend=-1)
    behind = np.diff(places, append=size[:, None])
    members, of_row = order[first[:, None] + places], np.repeat(np.arange(len(size)), size)
    paired = field.in_blocks()
    correlations = _correlations(paired, ratings.values, order, of_row, members)
    value = ratings.edge.value
    with np.errstate(invalid="ignore"):
        margins = [np.abs(limit - value) for limit in ratings.edge.limits(TAIL)]
    figures = np.array([value, *margins, paired.units.effective_count])
    panels = figures[:, members]
    risk = RISK / 2 if field.prepared.protocol.numeric else RISK  # unbounded scores get no padding
    tested, outclassed = (flags[order] for flags in panel_test(field, order, board))
    better, worse = np.empty((2, len(order)), np.int64)
    for start in range(0, len(order), step := BLOCK // places.shape[1]):
        part = slice(start, start + step)
        rows, boards = order[part], of_row[part]
        own, theirs = figures[:, rows, None], panels.take(boards, axis=1)
        z = _z(own, theirs, correlations(rows, boards), slack[part, None])
        by_z = np.argsort(z, axis=1)
        p = special.ndtr(-np.abs(z := np.sort(z, axis=1)))
        rivals, slots = size[boards] - 1, boards[:, None] * places.shape[1] + by_z
        findings = np.where(z < 0, p, 1), ahead.take(slots), rivals
        better[part] = _true_findings(*findings, risk)
        if tested[part].any():
            could_lead = tested[part] & (_true_findings(*findings, FIRST_PLACE_RISK) == 0)
            better[part][could_lead & ~outclassed[part]] = 0
        worse[part] = _true_findings(
            np.where(z > 0, p, 1)[:, ::-1], behind.take(slots)[:, ::-1], rivals, risk
        )
    return np.maximum(better, outclassed), worse


def _panel(size: Ints, most: int) -> Ints:
    """For each board, places from the first to the last, closest together near those two.

    A board that is smaller than the panel has every place, and repeats its last.
    """
    slot, last = np.arange(min(most, size.max())), size[:, None] - 1
    along = slot / max(slot[-1], 1)
    spare = np.maximum(last - slot[-1], 0) * along**2 / (along**2 + (1 - along) ** 2)
    places: Ints = np.minimum(slot + spare.astype(np.int64), last)
    return places


def _correlations(
    field: Field, values: Floats, order: Ints, board: Ints, members: Ints
) -> Callable[[Ints, Ints], Floats]:
    """For rows and their boards: between the errors of each one's mean and those of its panel."""
    units, unit = field.units, field.design.question
    if field.key is not None:
        unit = np.empty_like(units.row)
        unit[units.of_cell] = field.key
    slot, of_row = np.full(units.size, -1), np.zeros(units.size, np.int64)
    slot[members], of_row[order] = np.arange(members.shape[1]), board
    if len(members) > 1:  # teams that are ranked apart can share questions
        unit = dense(unit * len(members) + of_row[units.row])[1]
    error, spread = field.errors(values)
    asked, at = unit.max() + 1, np.flatnonzero((slot >= 0)[units.row])
    panel = sparse_table(error[at], unit[at], slot[units.row[at]], asked, members.shape[1])
    everyone = sparse_table(error, unit, units.row, asked, units.size).T
    crowded = 8 * len(at) > asked * members.shape[1]
    product = everyone @ panel.toarray() if crowded else (everyone @ panel).toarray("C")
    slots, spreads = slot[members], spread[members]

    def of(rows: Ints, boards: Ints) -> Floats:
        shared = product.take(rows[:, None] * members.shape[1] + slots.take(boards, axis=0))
        correlation = ratio(shared, spread[rows, None] * spreads.take(boards, axis=0))
        return np.where(np.isnan(correlation), -1, correlation)

    return of


def _z(own: Floats, rival: Floats, correlation: Floats, slack: Floats) -> Floats:
    """How clearly each rival is worse, in standard deviations. Negative where they are better.

    Each side has a value, its margins down and up, and a count of questions. The margin of a
    difference is made from the two margins that face each other.
    """
    with np.errstate(all="ignore"):
        gap = rival[0] - own[0]
        leads = gap > 0
        one, other = np.where(leads, own[2], own[1]), np.where(leads, rival[1], rival[2])
        count = np.minimum(own[3], rival[3])
        together = np.minimum(1 + correlation, 2) * count / (count + DOUBT)
        margins = gap**2 / np.maximum((one + other) ** 2 - 2 * together * one * other, 0)
        # Wallace's approximation to Student's t: few questions make far tails heavy.
        freedom = np.maximum(count - 1.5, 0.5)
        z = np.sqrt(freedom * np.log1p(margins * np.expm1(special.ndtri(TAIL) ** 2 / freedom)))
        return np.where((np.abs(gap) > slack) & (z > 0), np.copysign(z, gap), 0)


def _true_findings(p: Floats, stands_for: Ints, rivals: Ints, risk: float) -> Ints:
    """At least how many of each row's findings are true, by Simes's test. `p` rises along a row.

    Many modest findings count as well as one strong one, which a Bonferroni bound cannot see.
    """
    found, rows = np.zeros_like(rivals), np.flatnonzero(p[:, 0] < TAIL)
    p = p[rows]
    seen = np.cumsum(stands_for[rows] * (p < TAIL), axis=1)
    for _ in range(STEPS):  # rivals already cleared can no longer be false findings
        doubtful = np.maximum(rivals[rows] - found[rows], 1)[:, None]
        found[rows] = (seen - np.floor(p * (doubtful / risk))).max(axis=1).clip(min=0)
    return found
