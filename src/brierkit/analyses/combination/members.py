"""Each member's record against the others in their pool: the best member, and weights by skill."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.evidence import question_timeline, shared_units
from brierkit.arrays import Flags, Floats, Ints, count_by, dense, ratio, stable_order, sum_by
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.answers import Answers, Treatment
from brierkit.engine.cells import BatchCells
from brierkit.engine.windows import NEVER
from brierkit.rules.registry import RULES, rule_of
from brierkit.stats.folds import Folds, Timeline
from brierkit.stats.pooling import skill_weights

# The best member must have answered this share of what the busiest did.
LEAST_ACTIVITY = 0.5
WEIGHTING_RULE = RULES["brier"]  # bounded, so that no single miss decides a weight


def pool_of_entrant(prepared: Prepared, is_member: Flags) -> Ints:
    """Number each entrant's pool, which is their `--by` group. One who is no member gets -1."""
    return np.where(is_member, prepared.grouping.entrants["group"].to_numpy(), -1)


def is_alone(pool: Ints) -> Flags:
    """Mark the entrants who are their pool's only member, so that it is a pool of their samples."""
    return np.asarray((np.bincount(pool + 1)[pool + 1] == 1) & (pool >= 0))


def as_pooled(scorer: BatchScorer, pool: Ints) -> BatchScorer:
    """Have the members scored on the forecasts that their `pool` takes from them.

    Otherwise a pool would be credited with averaging each member's samples, and on a question with
    no scheduled close, with the updates that they made before it was scored.
    """
    if not scorer.timing.by_answer:
        return scorer
    batch, answers = scorer.batch, Answers.of(scorer.batch)
    own_pool = pool[batch.entrant]
    if answers.treated(Treatment.SAMPLES).any():
        averaged = (own_pool >= 0) & ~is_alone(pool)[batch.entrant]
        means = answers.sample_means(batch.prediction)
        batch = replace(batch, prediction=np.where(averaged, means, batch.prediction))
    updated = answers.by_forecast(answers.treated(Treatment.FIRST)) & (own_pool >= 0)
    if updated.any():
        places, place = dense(batch.question * (pool.max() + 2) + own_pool + 1)
        last_entry = np.full(len(places), -NEVER)
        np.maximum.at(last_entry, place[batch.first], batch.time[batch.first])
        # A forecast is dropped by withdrawing it at the moment that it was made.
        dropped = updated & (batch.stop <= last_entry[place])
        batch = replace(batch, until=np.where(dropped, batch.time, batch.stop))
    return replace(scorer, batch=batch)


def member_cells(members: Prepared) -> pl.DataFrame:
    """Score the members. `field` is the mean finite score of their pool on the same question."""
    cells = members.cells(_bare_cells, pool_of_entrant(members, members.shown)).own
    question, entrant, score = (cells[name].to_numpy() for name in ("question", "entrant", "score"))
    group = members.grouping.entrants["group"].to_numpy()
    pools, pool = dense(question * (group.max(initial=0) + 1) + group[entrant])
    finite = np.isfinite(score)
    total = sum_by(pool, np.where(finite, score, 0), len(pools))
    field = total / np.maximum(count_by(pool[finite], len(pools)), 1)
    return cells.with_columns(field=field[pool], answers=count_by(pool, len(pools))[pool])


def _bare_cells(scorer: BatchScorer, pool: Ints) -> BatchCells:
    scorer = as_pooled(scorer, pool)
    return BatchCells(scorer.table(scorer.own, columns=()), None, scorer.excluded())


def best_members(members: Prepared, cells: pl.DataFrame) -> pl.DataFrame:
    """Pick each `--by` group's best `entrant`, by their lead over the field, with hindsight.

    `question_group` and `group` say where. `members` counts the group's members. Questions that one
    member answered alone are passed over, unless the pool is of that member's samples.
    """
    group = pool_of_entrant(members, members.shown)
    alone = is_alone(group)
    cells = cells.filter((cells["answers"].to_numpy() > 1) | alone[cells["entrant"].to_numpy()])
    rows = members.rows(cells)
    row, size = rows.code, len(rows)
    weight, score, field = (cells[name].to_numpy() for name in ("weight", "score", "field"))
    weight = weight / (weight.max(initial=0) or 1)
    score = np.where(weight > 0, score, 0)
    table = pl.DataFrame(
        {
            "row_group": rows.group,
            "question_group": rows.question_group,
            "group": group[rows.entrant],
            "entrant": rows.entrant,
            "n": count_by(row, size),
            "gap": ratio(sum_by(row, weight * (score - field), size), sum_by(row, weight, size)),
        }
    )
    table = table.with_columns(members=pl.len().over("row_group"))
    active = table.filter(pl.col("n") >= LEAST_ACTIVITY * pl.max("n").over("row_group"))
    best = active.sort("row_group", "gap", maintain_order=True)
    best = best.unique("row_group", keep="first", maintain_order=True)
    return best.select("question_group", "group", "entrant", "members")


@dataclass(frozen=True)
class WeightsInTime:
    """Members' weights from the outcomes that were known before each forecast was made."""

    made: Ints  # for each question: when it was first forecast; NEVER if it is still open
    dates: Ints  # the distinct times at which outcomes became known, in order
    # An entrant has a new weight after each of their questions. A key is the entrant times
    # len(dates), plus the position in `dates`.
    keys: Ints
    weights: Floats

    @classmethod
    def of(
        cls, record: Floats, entrant: Ints, known: Ints, made: Ints, is_open: Flags
    ) -> "WeightsInTime":
        """Add up each entrant's `record`, in the order in which its cells became `known`."""
        dates, date = np.unique(known, return_inverse=True)
        keys = entrant * len(dates) + date
        order = stable_order(keys)
        table = pl.DataFrame(dict(zip(("n", "own", "field"), record[:, order], strict=True)))
        running = table.select(pl.all().cum_sum().over(pl.Series(entrant[order])))
        weights = skill_weights(running.to_numpy().T)
        return cls(np.where(is_open, NEVER, made), dates, keys[order], weights)

    def __call__(self, question: Ints, entrant: Ints, time: Ints | None) -> Floats:
        """Look up the weight of each forecast. A member with no record yet has 1."""
        if not len(self.keys):
            return np.ones(len(entrant))
        made = self.made[question] if time is None else np.maximum(self.made[question], time)
        first = entrant * len(self.dates)
        latest = np.searchsorted(self.keys, first + np.searchsorted(self.dates, made)) - 1
        return np.where((latest >= 0) & (self.keys[latest] >= first), self.weights[latest], 1.0)


@dataclass(frozen=True)
class WeightsByFold:
    """Members' weights from the other folds, for questions that dates do not put in order."""

    fold: Ints  # for each question
    weights: Floats  # (folds + 1, entrants). The last are from every fold, for open questions.

    @classmethod
    def of(
        cls, record: Floats, entrant: Ints, question: Ints, unit: Ints, members: Prepared
    ) -> "WeightsByFold":
        """Add up each entrant's `record` outside each fold. `unit` is for each question."""
        entrants, played = len(members.shown), members.in_play
        units, position = dense(unit[played])
        folds = Folds.of(len(units))
        strata = folds.training.shape[1]
        stratum = np.zeros_like(unit)
        stratum[played] = folds.stratum[position]
        sums = sum_by(stratum[question] * entrants + entrant, record, strata * entrants)
        # A lone unit has no fold, and is given one that learns from nothing.
        judged = folds.training if len(folds.training) else np.zeros((1, strata), np.bool_)
        training = np.vstack([judged, np.ones(strata)]).astype(np.float64)
        fold = np.full(len(unit), len(training) - 1)
        fold[played] = np.maximum(folds.fold[position], 0)
        return cls(fold, skill_weights(training @ sums.reshape(len(record), strata, entrants)))

    def __call__(self, question: Ints, entrant: Ints, time: Ints | None) -> Floats:
        """Look up the weight of each forecast."""
        return np.asarray(self.weights[self.fold[question], entrant])


Weights = WeightsInTime | WeightsByFold


def learn_weights(members: Prepared, cells: pl.DataFrame) -> Weights:
    """Weight the members by their Brier scores against the field, whatever the protocol's rule.

    `cells` are the `member_cells` under the protocol's rule, which are reused if it is the same.
    """
    if rule_of(members.protocol) is not WEIGHTING_RULE:
        asked = replace(members.asked, rule=WEIGHTING_RULE.name, scale=None, multi=None, floor=None)
        cells = member_cells(members.under(asked).showing(members.shown))
    cells = cells.filter(pl.col("answers") > 1, pl.col("weight") > 0)
    question, entrant = (cells[name].cast(pl.Int64).to_numpy() for name in ("question", "entrant"))
    weight, own, field = (cells[name].to_numpy() for name in ("weight", "score", "field"))
    weight = weight / (members.windows.weight.max(initial=0) or 1)
    record = np.array([np.ones(cells.height), weight * own, weight * field])

    unit = shared_units(members)
    timeline = question_timeline(members)
    if timeline is None or not _gives_order(members, timeline):
        return WeightsByFold.of(record, entrant, question, unit, members)
    # Related questions are learned from together, once the last of them is known.
    played = Timeline(timeline.made, np.where(members.in_play, timeline.known, -NEVER))
    known = played.of_units(unit, len(unit)).known[unit[question]]
    return WeightsInTime.of(record, entrant, known, timeline.made, ~members.in_play)


def _gives_order(members: Prepared, timeline: Timeline) -> bool:
    """Tell whether dates say what was known when. Those of forecasts made together do not."""
    if members.count_in_play(members.windows.end < NEVER):
        return True
    played = np.flatnonzero(members.in_play)
    return Folds.of(len(played), timeline.take(played)).in_time
