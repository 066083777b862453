"""The default method: gaps from the crowd, adjusted for who the crowd was, shrunk by evidence."""

import numpy as np
from scipy import special

from brierkit.analyses.gaps import Gap, cell_gaps, mean_gap
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, ratio, sum_by

HALF_TRUSTED_AT = 30  # questions' worth of evidence
TRIALS, BATCH = 8, 4  # refits that measure thin links: so many batches, of so many
NEGLIGIBLE = 0.1  # of the variance that comes from an entrant's own cells


def adjusted(field: Field) -> Ratings:
    design = field.design
    gaps = cell_gaps(field.cells)
    difficulty = design.fit(gaps[0]).question[design.question]
    values, *possible = (gap - difficulty for gap in gaps)
    edge = _widened(field, field.mean(values, *possible), gaps[0])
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


def _widened(field: Field, gap: Gap, gaps: Floats) -> Gap:
    """Allow for what an entrant's own residuals do not show: that they are part of the crowd they
    are set against, and that this crowd may be tied to the rest by only a few answers.
    """
    design = field.design
    weight, size = design.entrant_weight, design.entrants
    others = 1 - ratio(weight, sum_by(field.group, weight, size)[field.group])
    gain = np.nan_to_num(ratio(others, design.information), posinf=0)  # effect per unit of pull
    factor = np.maximum(gain * weight, 1)
    variance = _link_variance(field, gain)
    if variance.any():
        group, squares = field.group[design.entrant], design.weight**2
        seen = squares * (1 - design.weight / design.question_weight[design.question])
        noise = ratio(sum_by(group, squares * gaps**2, size), sum_by(group, seen, size))
        variance *= np.nan_to_num(noise, posinf=0)[field.group]

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        linked = variance * special.stdtrit(TRIALS * BATCH, tail) ** 2
        low, high = (np.sqrt((factor * (x - gap.value)) ** 2 + linked) for x in gap.limits(tail))
        return gap.value - low, gap.value + high

    return Gap(gap.value, limits)


def _link_variance(field: Field, gain: Floats) -> Floats:
    """How far unit noise in other people's cells moves each effect: by refitting seeded noise.

    The first batch shows whether the field is so well linked that the rest can be spared.
    """
    design, rng = field.design, np.random.default_rng(0)
    asked = np.flatnonzero(design.question_weight)
    asked = asked[field.study.data.questions["question"].gather(asked).arg_sort().to_numpy()]
    own = sum_by(design.entrant, design.weight**2, design.entrants) * gain**2
    total, signs = np.zeros(design.entrants), np.zeros((design.questions, BATCH))
    for trial in range(TRIALS + 1):
        signs[asked] = rng.choice([-1.0, 1.0], (len(asked), BATCH))
        pull = design.pull(rng.normal(size=(design.entrants, BATCH)), signs)
        moved = design.solve(pull, 1e-13 if trial else 1e-6) - pull * gain[:, None]
        variance = np.mean(moved**2, axis=1)
        if not trial and (variance <= NEGLIGIBLE * own).all():
            break
        total += variance * bool(trial)
    return total / TRIALS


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
