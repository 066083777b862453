"""The default method: gaps from the crowd, adjusted for who the crowd was, shrunk by evidence."""

import numpy as np

from brierkit.analyses.gaps import Gap, cell_gaps, mean_gap
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, ratio, sum_by

HALF_TRUSTED_AT = 30  # questions' worth of evidence


def adjusted(field: Field) -> Ratings:
    design = field.design
    gaps = cell_gaps(field.cells)
    difficulty = design.fit(gaps[0]).question[design.question]
    values, *possible = (gap - difficulty for gap in gaps)
    edge = _widened(field, field.mean(values, *possible))
    level, correlation = _level(field, values - edge.value[design.entrant])
    value = level.value + edge.value

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        reaches = []
        for own, shared in zip(edge.limits(tail), level.limits(tail), strict=True):
            one, other = np.abs(own - edge.value), np.abs(shared - level.value)
            with np.errstate(invalid="ignore"):
                both = np.nan_to_num(2 * correlation * one * other)
            reaches.append(np.sqrt(one**2 + other**2 + both))
        return np.minimum(np.maximum(value - reaches[0], 0), value), value + reaches[1]

    trust = field.evidence / (field.evidence + HALF_TRUSTED_AT)
    contribution = field.parts(values) * trust[design.entrant]
    return Ratings(level.value + trust * edge.value, Gap(value, limits), edge, contribution)


def _widened(field: Field, gap: Gap) -> Gap:
    """Residuals understate the error where an entrant is much of the crowd they are set against."""
    design = field.design
    weight = design.entrant_weight
    others = 1 - ratio(weight, sum_by(field.group, weight, design.entrants)[field.group])
    factor = np.maximum(ratio(others * weight, design.information), 1)

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = (factor * (side - gap.value) for side in gap.limits(tail))
        return gap.value + low, gap.value + high

    return Gap(gap.value, limits)


def _level(field: Field, residuals: Floats) -> tuple[Gap, Floats]:
    """For each row, its group's mean score, and how far that moves with the row's own edge."""
    design, cells = field.design, field.cells
    asked = np.flatnonzero(design.question_weight)
    group = np.zeros(design.questions, dtype=np.int64)
    group[design.question] = field.group[design.entrant]
    key = evidence_key(field.study.data.questions, asked)
    size = int(field.group.max(initial=-1)) + 1
    units = Units.of(group[asked], design.question_weight[asked], size, key)
    score, *possible = (
        design.question_means(cells[f"score{end}"].to_numpy())[asked] for end in ("", "_1", "_2")
    )
    level = mean_gap(units, score, *(() if field.study.protocol.numeric else possible))

    pull = units.weight * (units.merged(score) - level.value[units.row])
    pull = np.nan_to_num(ratio(pull, np.sqrt(units.total(pull**2))[units.row]))
    by_question = np.zeros(design.questions)
    by_question[asked] = pull if units.of_cell is None else pull[units.of_cell]
    mine = field.units
    own = mine.weight * mine.merged(residuals)
    together = mine.total(own * mine.merged(by_question[design.question]))
    correlation = np.clip(np.nan_to_num(ratio(together, np.sqrt(mine.total(own**2)))), 0, 1)

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = level.limits(tail)
        return low[field.group], high[field.group]

    return Gap(level.value[field.group], limits), correlation
