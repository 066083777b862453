"""The default method: scores adjusted for the questions and the crowd, shrunk by evidence."""

from functools import partial

import numpy as np
from scipy import special

from brierkit.analyses.gaps import Estimate, cell_gaps, mean_gap
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, ratio, sum_by

HALF_TRUSTED_AT = 30  # questions' worth of evidence
FULL_CROWD = 5  # forecasters on a question, from which it counts as whole evidence
TRIALS, BATCH = 8, 4  # refits that measure thin links: so many batches, of so many
NEGLIGIBLE = 0.1  # of the variance that comes from an entrant's own cells


def adjusted(field: Field) -> Ratings:
    """Rate by two-way fixed effects, kept to scores that the rule can give."""
    design = field.design

    def fitted() -> tuple[Floats, Estimate]:
        gaps = cell_gaps(field.cells)
        difficulty = design.fit(gaps[0]).question
        gaps = [gap - difficulty[design.question] for gap in gaps]
        return gaps[0], field.mean(*gaps)

    variance, (values, plain), (level, moves) = field.together(
        partial(_link_variance, field), fitted, partial(_level, field)
    )
    edge = _widened(field, plain, variance)
    value = field.possible(level.value + plain.value)
    effect = value - level.value

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        correlation = _correlation(field, values, moves)
        reaches = []
        for own, shared in zip(edge.limits(tail), level.limits(tail), strict=True):
            one, other = np.abs(own - edge.value), np.abs(shared - level.value)
            with np.errstate(invalid="ignore"):
                both = np.nan_to_num(2 * correlation * one * other)
            reaches.append(np.sqrt(one**2 + other**2 + both))
        return field.possible(value - reaches[0]), field.possible(value + reaches[1])

    trust = _trust(field)

    def contribution() -> Floats:
        clipped = value != level.value + plain.value
        share = np.where(clipped, ratio(effect, plain.value), 1) * trust
        return field.parts(values) * share[design.entrant]

    # A thin link moves its two sides opposite ways, which no shared question shows.
    edge_apart = _moved_to(_widened(field, plain, 2 * variance), effect)
    rating = field.possible(level.value + trust * effect)
    return Ratings(rating, Estimate(value, limits), edge_apart, values, contribution)


def _trust(field: Field) -> Floats:
    """The share of each row's effect that its rating keeps.

    A gap from the mean of n forecasters carries 1 - 1/n of a question's information. So a question
    with a small crowd counts for less than the best-attended ones of its group.
    """
    design, questions = field.design, field.evidence
    crowd = np.minimum(field.attendance, FULL_CROWD)
    full = np.minimum(field.best_attendance, FULL_CROWD)
    if (crowd < full).any():
        worth = np.ones(design.questions)
        worth[field.asked] = (1 - 1 / crowd) / (1 - 1 / full)
        parts = field.parts(worth[design.question])
        questions = questions * sum_by(design.entrant, parts, design.entrants)
    return questions / (questions + HALF_TRUSTED_AT)


def _moved_to(gap: Estimate, value: Floats) -> Estimate:
    """The same margins about another value."""

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = gap.limits(tail)
        return low - gap.value + value, high - gap.value + value

    return Estimate(value, limits)


def _gain(field: Field) -> Floats:
    """How far each row's effect moves with its own weighted gaps, all else being known."""
    design = field.design
    weight = design.entrant_weight
    others = 1 - ratio(weight, sum_by(field.group, weight, design.entrants)[field.group])
    return np.nan_to_num(ratio(others, design.information), posinf=0)


def _widened(field: Field, gap: Estimate, variance: Floats) -> Estimate:
    """Allow for what an entrant's own residuals do not show: that they are part of the crowd they
    are set against, and that this crowd may be tied to the rest by only a few answers.
    """
    factor = np.maximum(_gain(field) * field.design.entrant_weight, 1)

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        linked = variance * special.stdtrit(TRIALS * BATCH, tail) ** 2
        low, high = (np.sqrt((factor * (x - gap.value)) ** 2 + linked) for x in gap.limits(tail))
        return gap.value - low, gap.value + high

    return Estimate(gap.value, limits)


def _link_variance(field: Field) -> Floats:
    """How far noise in other people's cells moves each effect: by refitting seeded noise.

    The first batch shows whether the field is so well linked that the rest can be spared.
    """
    design, gain, rng = field.design, _gain(field), np.random.default_rng(0)
    ids = field.prepared.data.questions["question"].gather(field.asked)
    asked = field.asked[ids.arg_sort().to_numpy()]
    own = sum_by(design.entrant, design.weight**2, design.entrants) * gain**2
    total, signs = np.zeros(design.entrants), np.zeros((design.questions, BATCH))
    for trial in range(TRIALS + 1):
        signs[asked] = rng.choice([-1.0, 1.0], (len(asked), BATCH))
        pull = design.pull(rng.normal(size=(design.entrants, BATCH)), signs)
        moved = design.solve(pull, 1e-13 if trial else 1e-6) - pull * gain[:, None]
        variance = np.mean(moved**2, axis=1)
        if not trial and (variance <= NEGLIGIBLE * own).all():
            return total
        total += variance * bool(trial)
    group, squares = field.group[design.entrant], design.weight**2
    seen = squares * (1 - design.weight / design.question_weight[design.question])
    spread = squares * cell_gaps(field.cells)[0] ** 2
    noise = ratio(sum_by(group, spread, design.entrants), sum_by(group, seen, design.entrants))
    return total / TRIALS * np.nan_to_num(noise, posinf=0)[field.group]


def _level(field: Field) -> tuple[Estimate, Floats]:
    """Each row's group's mean score; and how far each question moves that, in standard errors."""
    design, asked = field.design, field.asked
    key = evidence_key(field.prepared.data.questions, asked)
    size = int(field.group.max(initial=-1)) + 1
    units = Units.of(field.question_group, design.question_weight[asked], size, key)
    score = design.question_means(field.cells["score"].to_numpy())[asked]
    if field.prepared.protocol.numeric:
        level = mean_gap(units, score)
    else:
        level = mean_gap(units, score, 0 * score, design.question_means(field.worst)[asked])
    level = field.serial(level, units, score, asked)
    pull = units.weight * (units.merged(score) - level.value[units.row])
    pull = np.nan_to_num(ratio(pull, np.sqrt(units.total(pull**2))[units.row]))
    moves = np.zeros(design.questions)
    moves[asked] = pull if units.of_cell is None else pull[units.of_cell]

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = level.limits(tail)
        return low[field.group], high[field.group]

    return Estimate(level.value[field.group], limits), moves


def _correlation(field: Field, values: Floats, moves: Floats) -> Floats:
    """Between the errors of each row's own edge and of its group's mean; never below zero."""
    units, (error, spread) = field.units, field.errors(values)
    shared = units.total(error * units.merged(moves[field.design.question]))
    return np.clip(np.nan_to_num(shared / spread), 0, 1)
