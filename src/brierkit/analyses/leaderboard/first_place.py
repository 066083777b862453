"""Rule out first place in a dense field, by one test against a panel of typical forecasters.

The best forecaster is no worse than the average of any panel. So whoever is clearly worse than a
panel is not the best, and one test for each needs no correction for the number of rivals. The
panel is those nearest the crowd's median forecast, who tend to be good. No outcome chooses them.
"""

from collections.abc import Sequence

import numpy as np

from brierkit.analyses.gaps import cell_gaps, mean_gap
from brierkit.analyses.leaderboard.ratings import RatingData
from brierkit.arrays import Flags, Floats, Ints, dense, marked, ratio, stable_order, sum_by
from brierkit.engine import Prepared
from brierkit.stats.units import Units

PANEL_SIZE = 8
LEAST_CANDIDATES = 40  # the panel comes from this many of the fullest records, and any as full
LEAST_UNITS = 10  # questions or clusters
LEAST_ANSWERED = 0.25  # of all pairs of forecaster and question
MOST_QUESTIONS_EACH = 5  # for each forecaster. With more, the pairwise tests do well enough.
RISK = 0.04  # that a forecaster who equals the panel is ruled out
# The skew-corrected t test cannot see an upset that has yet to happen, so the padded Beta
# interval must agree with it, at this looser level.
PADDED_RISK = 0.1


def is_dense(prepared: Prepared) -> bool:
    """Say whether the forecasters are many for their questions, and answered a fair share."""
    if prepared.protocol.numeric or prepared.protocol.before_first != "skip":
        return False
    entrants = prepared.grouping.entrants.height
    group = prepared.grouping.question_group[prepared.in_play]
    questions_per_ranking = np.bincount(group).max(initial=0)
    large = entrants >= max(LEAST_CANDIDATES, int(questions_per_ranking) / MOST_QUESTIONS_EACH)
    return large and prepared.pairs >= LEAST_ANSWERED * entrants * len(group)


def panel_test(data: RatingData, rows: Ints, ranking: Ints) -> tuple[Flags, Flags]:
    """Mark the rows whose ranking has a panel, and those of them who are clearly worse than it.

    `rows` are the ranked rows, and `ranking` says for each which ranking it is in.
    """
    design = data.design
    tested, worse = np.zeros((2, design.entrants), np.bool_)
    if "expected_gap" not in data.cells:
        return tested, worse
    large = np.bincount(ranking)[ranking] >= LEAST_CANDIDATES
    ranking_of_row = np.zeros(design.entrants, np.int64)  # 0 for those who are not tested
    ranking_of_row[rows[large]] = ranking[large] + 1
    key = design.question if data.unit_key is None else data.unit_key
    for cells in _cells_by_ranking(ranking_of_row[design.entrant]):
        units, unit = dense(key[cells])
        if len(units) >= LEAST_UNITS:
            tested[design.entrant[cells]] = True
            worse |= _worse_than_panel(data, cells, unit)
    return tested, worse


def _cells_by_ranking(ranking: Ints) -> Sequence[Ints | slice]:
    """List the cells of each ranking but number 0, given each cell's ranking."""
    sizes = np.bincount(ranking)
    if (sizes[1:] == len(ranking)).any():
        return [slice(None)]  # the usual case, in which no column need be copied
    return np.split(stable_order(ranking), np.cumsum(sizes))[1:]


def _worse_than_panel(data: RatingData, cells: Ints | slice, unit: Ints) -> Flags:
    """Mark the rows of one ranking who are clearly worse than its panel, by a paired test.

    `cells` are the ranking's cells, and `unit` gives the unit of evidence of each.
    """
    design = data.design
    row, question, weight = design.entrant[cells], design.question[cells], design.weight[cells]
    distance = data.cells["expected_gap"].to_numpy()[cells]
    members, optimism = _choose_panel(row, unit, weight, distance)

    panel_cells = np.flatnonzero(marked(members, design.entrants)[row])
    panel_weight = sum_by(question[panel_cells], weight[panel_cells], design.questions)

    def panel_mean(values: Floats) -> Floats:
        weighted = values[panel_cells] * weight[panel_cells]
        total = sum_by(question[panel_cells], weighted, design.questions)
        return np.nan_to_num(ratio(total, panel_weight), posinf=np.inf)[question]

    gap, least, most = (values[cells] for values in cell_gaps(data.cells))
    shortfall = gap - panel_mean(gap)
    key = None if data.unit_key is None else unit
    paired = Units.of(row, weight * (panel_weight[question] > 0), design.entrants, key)
    t_test = mean_gap(paired, shortfall, signed=False)
    t_test = data.widen_for_series(t_test, paired, shortfall, question)
    padded = mean_gap(paired, shortfall, least - panel_mean(most), most - panel_mean(least))
    worse: Flags = (t_test.limits(RISK)[0] > optimism) & (padded.limits(PADDED_RISK)[0] > optimism)
    return worse


def _choose_panel(row: Ints, unit: Ints, weight: Floats, distance: Floats) -> tuple[Ints, float]:
    """Return the panel's rows, and how much better it looks here than it would on new questions.

    `distance` is each cell's expected gap, were the crowd's median right. Part of being near the
    median is luck. That part is measured by choosing again without each unit in turn.
    """
    answered = np.bincount(row)
    fullest = answered >= np.sort(answered)[-LEAST_CANDIDATES]
    cells = np.flatnonzero(fullest[row])
    candidates, candidate = dense(row[cells])
    shape = len(candidates), int(unit.max()) + 1
    slot = candidate * shape[1] + unit[cells]
    weights = sum_by(slot, weight[cells], shape[0] * shape[1]).reshape(shape)
    totals = sum_by(slot, (weight * distance)[cells], weights.size).reshape(shape)
    row_totals, row_weights = totals.sum(axis=1), weights.sum(axis=1)

    panel = np.argsort(row_totals / row_weights, kind="stable")[:PANEL_SIZE]
    without_unit = ratio(row_totals[:, None] - totals, row_weights[:, None] - weights)
    chosen = np.argpartition(without_unit, PANEL_SIZE, axis=0)[:PANEL_SIZE], np.arange(shape[1])
    held_out = ratio(totals[chosen].sum(), weights[chosen].sum())
    in_sample = row_totals[panel].sum() / row_weights[panel].sum()
    return candidates[panel], max(float(held_out - in_sample), 0.0)
