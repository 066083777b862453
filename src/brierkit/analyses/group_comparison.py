"""Compare groups of forecasters, such as teams or the arms of an experiment.

Each group is set against the others on the questions that they share. The difference would change
with other questions and with other people, so its interval allows for both.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from brierkit.analyses.evidence import evidence_key, find_series
from brierkit.analyses.gaps import mean_gap
from brierkit.arrays import Flags, Floats, Ints, count_by, dense, ratio, sum_by
from brierkit.engine import Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import on_reported_scale
from brierkit.stats.intervals import TAIL, Estimate, Pair, Tail
from brierkit.stats.units import Units

ROUNDING = 1e-12  # of a score. The sign of a smaller gap must not pass for evidence.


@dataclass(frozen=True)
class BestGroup:
    """The group that did best against the others, on the questions that they share."""

    labels: dict[str, object]  # its value in each `--by` column
    rival_labels: dict[str, object] | None  # those of the other group, if there is only one
    score: float
    others_score: float
    questions: int
    units: int
    effective_units: float
    fewest_people: int | None  # on either side; None if the groups are one forecaster's variants
    clearly_better: bool


@dataclass(frozen=True)
class GroupComparison:
    """How each group did against the others."""

    columns: pl.DataFrame  # a row for each row of the pooled scorecard
    best: BestGroup | None  # None if the groups share no question, or their scores are infinite


@dataclass(frozen=True)
class _Matched:
    """The cells on questions that two or more groups answered, gathered into *entries*.

    An entry is one group's answers to one question.
    """

    cells: pl.DataFrame
    entry: Ints  # for each cell
    share: Floats  # each cell's part of its entry's weight
    row: Ints  # for each entry
    question: Ints  # for each entry
    groups: Ints  # for each entry, how many groups answered its question
    weight: Floats  # for each entry: the mean of its question's cells, so the same for every group

    @classmethod
    def of(cls, cells: pl.DataFrame, row: Ints, rows: int) -> "_Matched":
        """Keep the cells that have weight and are on shared questions, and number their entries."""
        question = cells["question"].to_numpy().astype(np.int64)
        counted = cells["weight"].to_numpy() > 0
        key = question * rows + row
        answered = dense(key[counted])[0] // rows
        groups = count_by(answered, int(question.max()) + 1)
        counted &= groups[question] > 1
        keys, entry = dense(key[counted])
        cells = cells.filter(counted)
        asked, entry_row = np.divmod(keys, rows)
        weight = cells["weight"].to_numpy() / cells["weight"].to_numpy().max(initial=0)
        share = weight / sum_by(entry, weight, len(keys))[entry]
        mean_weight = ratio(np.bincount(asked[entry], weight), np.bincount(asked[entry]))
        return cls(cells, entry, share, entry_row, asked, groups[asked], mean_weight[asked])

    def mean(self, values: Floats) -> Floats:
        """Average the cells' values within each entry, by weight."""
        return sum_by(self.entry, values * self.share, len(self.row))

    def others(self, values: Floats) -> Floats:
        """Average, for each entry, the other groups' values on its question."""
        total = np.bincount(self.question, values)[self.question]
        return ratio(total - values, self.groups - 1)


@dataclass(frozen=True)
class _People:
    """The members of the groups. Someone who is in two groups is a member of each."""

    member: Ints  # for each cell
    row: Ints  # for each member
    person: Ints  # for each member: shared by one forecaster's places in the compared groups
    count: Ints  # for each row

    @classmethod
    def of(cls, prepared: Prepared, matched: _Matched, rows: Rows) -> "_People":
        """Number the members: the distinct pairs of a forecaster's name and a row."""
        size = len(rows)
        names = prepared.grouping.entrants["name"].rank("dense").fill_null(0).cast(pl.Int64)
        name = names.to_numpy()[matched.cells["entrant"].to_numpy()]
        members, member = dense(name * size + matched.row[matched.entry])
        member_name, row = np.divmod(members, size)
        _, person = dense(rows.question_group[row] * (len(names) + 1) + member_name)
        return cls(member, row, person, count_by(row, size))

    def per_member(self, values: Floats) -> Floats:
        """Sum the cells' values for each member."""
        return sum_by(self.member, values, len(self.row))

    def per_row(self, values: Floats) -> Floats:
        """Sum the members' values for each row."""
        return sum_by(self.row, values, len(self.count))


def compare_groups(prepared: Prepared, cells: pl.DataFrame, rows: Rows) -> GroupComparison | None:
    """Compare the pooled `rows` of these cells, if `--by` puts forecasters into groups."""
    if np.bincount(rows.question_group).max(initial=0) < 2:
        return None
    with np.errstate(invalid="ignore"):
        matched = _Matched.of(cells, rows.code, len(rows))
        key = evidence_key(prepared.data.questions, matched.question)
        units = Units.of(matched.row, matched.weight, len(rows), key)
        own = matched.mean(matched.cells["score"].to_numpy())
        others = matched.others(own)
        gaps = np.where(np.abs(own - others) < ROUNDING * own, 0, own - others)
        difference = _over_questions(prepared, matched, units, gaps)
        # One forecaster's own variants, such as a model's versions, are no sample of people.
        people = None
        if len(prepared.data.forecasters) > 1:
            people = _People.of(prepared, matched, rows)
            difference = _over_people_too(matched, rows, people, difference)
        low, high = difference.interval
        shared_score, others_score = (units.mean(units.merged(side)) for side in (own, others))

    protocol = prepared.protocol
    origin = on_reported_scale(0.0, protocol)
    if protocol.higher_is_better:
        low, high = high, low
    members = dense(cells["entrant"].to_numpy().astype(np.int64) * len(rows) + rows.code)[0]
    columns = pl.DataFrame(
        {
            "forecasters": count_by(members % len(rows), len(rows)),
            "shared_n": count_by(matched.row, len(rows)),
            "shared_score": on_reported_scale(shared_score, protocol),
            "others_score": on_reported_scale(others_score, protocol),
            "difference": on_reported_scale(difference.value, protocol) - origin,
            "difference_low": on_reported_scale(low, protocol) - origin,
            "difference_high": on_reported_scale(high, protocol) - origin,
        },
        nan_to_null=True,
    )
    return GroupComparison(columns, _best_group(rows, columns, units, difference, people))


def _over_questions(prepared: Prepared, matched: _Matched, units: Units, gaps: Floats) -> Estimate:
    """Estimate the mean of the entries' gaps, with the question or its cluster as the unit."""
    possible = [] if prepared.protocol.numeric else _possible_gaps(matched, gaps)
    mean = mean_gap(units, gaps, *possible)
    series = find_series(prepared)
    return series.widened(mean, units, gaps, matched.question) if series else mean


def _possible_gaps(matched: _Matched, gaps: Floats) -> list[Floats]:
    """Find the least and the most that each entry's gap could have been under any outcome."""
    cells = matched.cells
    one, other = (matched.mean(cells[name].to_numpy()) for name in ("score_1", "score_2"))
    # Of two outcomes, these are the scores under each. Of more, they are each cell's extremes.
    paired = matched.mean(((cells["outcome_1"] != 0) | (cells["outcome_2"] != 1)).to_numpy()) == 0
    paired &= matched.others(paired.astype(np.float64)) == 1
    exact = one - matched.others(one), other - matched.others(other)
    low, high = np.minimum(one, other), np.maximum(one, other)
    least = np.where(paired, np.minimum(*exact), low - matched.others(high))
    most = np.where(paired, np.maximum(*exact), high - matched.others(low))
    return [np.minimum(least, gaps), np.maximum(most, gaps)]


def _over_people_too(matched: _Matched, rows: Rows, people: _People, gap: Estimate) -> Estimate:
    """Widen an interval over questions by the spread between people: two-way clustering.

    The noise of single answers is in both spreads, so it is taken out of the second.
    """
    size, entry, score = len(rows), matched.entry, matched.cells["score"].to_numpy()
    row, own = matched.row[entry], matched.mean(score)
    total_weight = sum_by(matched.row, matched.weight, size)
    leverage = matched.share * (matched.weight / total_weight[matched.row])[entry]

    def over_rivals(values: Floats | Flags) -> Floats:
        """Sum, for each row, the values of the rows that it is compared with."""
        total = sum_by(rows.question_group, values, rows.question_group.max() + 1)
        return total[rows.question_group] - values.astype(np.float64)

    rivals = np.maximum(over_rivals(people.count > 0), 1)

    def of_difference(variance: Floats) -> Floats:
        """Turn each row's variance into that of its difference from the mean of its rivals."""
        return variance + ratio(over_rivals(variance), rivals**2)

    # A member pulls the group's mean towards themselves, which shrinks their own residual.
    residual = score - matched.others(own)[entry] - gap.value[row]
    part = people.per_member(leverage)
    influence = ratio(people.per_member(leverage * residual), np.sqrt(1 - part))
    influence[people.count[people.row] == 1] = 0
    between = people.per_row(influence**2)
    in_other_groups = np.bincount(people.person, influence)[people.person] - influence
    variance = of_difference(between) - 2 * people.per_row(influence * in_other_groups) / rivals

    answers = ratio((leverage * (score - own[entry])) ** 2, 1 - matched.share)
    noise = of_difference(sum_by(row, np.where(matched.share < 1, answers, 0), size))

    # Welch's degrees of freedom, from each group's effective number of people.
    effective = np.maximum(ratio(np.ones(size), people.per_row(part**2)), 2)
    variance_of_variance = between**2 / (effective - 1)
    of_rivals = over_rivals(variance_of_variance) / rivals**4
    freedom = ratio(of_difference(between) ** 2, variance_of_variance + of_rivals)
    freedom = np.fmax(freedom, 1)

    lone = people.count == 1  # who shows nothing of how people vary
    unknown = lone | (over_rivals(lone) == rivals)

    def limits(tail: Tail) -> Pair:
        extra = special.stdtrit(freedom, tail) ** 2 * variance - special.ndtri(tail) ** 2 * noise
        extra = np.where(unknown, np.inf, np.fmax(extra, 0))
        with np.errstate(invalid="ignore"):
            below, above = (np.sqrt((side - gap.value) ** 2 + extra) for side in gap.limits(tail))
            return gap.value - below, gap.value + above

    return Estimate(gap.value, limits)


def _best_group(
    rows: Rows, columns: pl.DataFrame, units: Units, gap: Estimate, people: _People | None
) -> BestGroup | None:
    """Pick the group that did best against the others, and test its lead.

    Any group could have been the best, so the test has a Bonferroni correction.
    """
    compared = np.flatnonzero(~np.isnan(gap.value))
    if not len(compared):
        return None
    best = int(compared[np.argmin(gap.value[compared])])
    same_questions = rows.question_group[compared] == rows.question_group[best]
    rivals = compared[same_questions & (compared != best)]
    _, high = gap.limits(2 * TAIL / max(len(compared), 2))
    fewest_people = None
    if people is not None:
        fewest_people = int(min(people.count[best], people.count[rivals].sum()))
    labels = rows.labels.drop("forecaster")
    return BestGroup(
        labels=labels.row(best, named=True),
        rival_labels=labels.row(int(rivals[0]), named=True) if len(rivals) == 1 else None,
        score=columns["shared_score"][best],
        others_score=columns["others_score"][best],
        questions=columns["shared_n"][best],
        units=int(units.count[best]),
        effective_units=float(units.effective_count[best]),
        fewest_people=fewest_people,
        clearly_better=bool(high[best] < 0),
    )
