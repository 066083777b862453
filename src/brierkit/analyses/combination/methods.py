"""Each method of pooling, scored beside the best single member."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.combination.members import (
    Weights,
    WeightsInTime,
    as_pooled,
    best_members,
    learn_weights,
    member_cells,
    pool_of_entrant,
)
from brierkit.analyses.combination.pools import Pools, prepare_members
from brierkit.analyses.combination.standing import picked_spans
from brierkit.analyses.comparison.paired import paired_test
from brierkit.analyses.evidence import Evidence, evidence_key, summarise_evidence
from brierkit.analyses.findings import Findings
from brierkit.analyses.scorecard import Scorecard
from brierkit.arrays import Flags, Floats, Ints, ratio, sum_by
from brierkit.data import Forecasts, Note
from brierkit.engine import BatchScorer, Prepared, prepare
from brierkit.engine.answers import Treatment
from brierkit.engine.cells import BatchCells, score_batch
from brierkit.engine.crowd import Crowd
from brierkit.engine.groups import labelled
from brierkit.engine.losses import on_reported_scale, reported_unit
from brierkit.engine.steps import Spans, Steps
from brierkit.engine.unresolved import as_if_resolved
from brierkit.engine.windows import NEVER
from brierkit.errors import UsageError
from brierkit.runtime import Columns
from brierkit.stats.units import Units

BEST_MEMBER = "best member"
SCORE_COLUMNS = ("score", "low", "high", "n")
SKILL_COLUMNS = ("reference_score", "skill", "skill_low", "skill_high")


@dataclass(frozen=True)
class CombinationFacts:
    """What pooling found, beyond its rows."""

    of_samples: bool  # each pool is of one forecaster's samples
    samples_averaged: bool  # some member of a larger pool is the mean of their samples
    moving: bool  # some pool is weighted by time
    timed: bool
    weights_in_time: bool | None  # None if no method learned weights
    outcomes_dated: bool  # some column says when questions closed or resolved
    reference_dropped: bool  # it was the crowd, which is one of the rows
    evidence: Evidence
    input_notes: list[Note]


@dataclass(frozen=True)
class Combination:
    """The members, the methods to pool them by, and what was learned from their record."""

    members: Prepared
    methods: tuple[str, ...]
    best: pl.DataFrame  # from `best_members`
    weights: Weights | None

    @classmethod
    def of(cls, members: Prepared, methods: tuple[str, ...]) -> "Combination":
        """Learn from the record of the entrants who are shown. Raise if there is only one."""
        if members.shown.sum() < 2 and not members.shown_census().has(Treatment.SAMPLES):
            raise UsageError(
                "There is only one forecaster to pool. Give several files, or name the column "
                "that tells forecasters apart with --col forecaster=COLUMN, or samples with "
                "--col sample=COLUMN. To blend with a column, such as a price, use --pair A B."
            )
        if members.protocol.before_first == "crowd" or (
            members.protocol.before_first == "reference" and members.reference.source == "crowd"
        ):
            raise UsageError("The crowd cannot stand in for itself. Use --before-first uniform.")
        cells = member_cells(members)
        weights = learn_weights(members, cells) if "weighted" in methods else None
        return cls(members, methods, best_members(members, cells), weights)

    def forecasts(self) -> Forecasts:
        """Pool every question, open ones too. Each method is a forecaster of that name."""
        data = self.members.data
        everything = prepare_members(as_if_resolved(data), self.members.asked)
        pools = Pools.of(everything, self.methods, data, self.weights)
        return pools.alone(everything, data.questions, self.methods)

    def findings(self) -> Findings:
        """Score each method and the best member, and set each method against that member."""
        members, asked = self.members, self.members.asked
        pools = Pools.of(members, self.methods, members.data, self.weights)
        names = _unused_names(self.methods, members.data)
        reference = "base-rate" if members.reference.source == "crowd" else asked.reference
        protocol = replace(asked, forecaster=(), reference=reference)
        prepared = prepare(pools.added_to(members.data, names), protocol)

        entrants = prepared.grouping.entrants.with_row_index("entrant")
        best = self.best.with_columns(name=members.grouping.entrants["name"][self.best["entrant"]])
        best = best.drop("entrant").join(entrants, ["name", "group"], nulls_equal=True)
        method = entrants["name"].replace_strict(
            list(names.values()), list(names), default=BEST_MEMBER
        )
        is_pool = (method != BEST_MEMBER).to_numpy()
        shown = is_pool.copy()
        shown[best["entrant"].to_numpy()] = True
        prepared = prepared.showing(shown)
        pooled = members.grouping.entrants["name"].filter(members.shown).implode()
        is_member = entrants["name"].is_in(pooled, nulls_equal=True).to_numpy()
        rivals = _Rivals.of(prepared, best, is_pool, is_member)
        card = Scorecard.of(prepared, prepared.cells(_own_cells, rivals))

        tables = zip(*prepared.map(_against_members, rivals), strict=True)
        with_best, with_all = map(pl.concat, tables)
        table = _table(card, method, best, _gains(card, with_best), _average(card, with_all))
        order = {name: place for place, name in enumerate([*self.methods, BEST_MEMBER])}
        table = table[np.lexsort((table["method"].replace_strict(order), card.rows.group))]
        sampled, alone = members.census.has(Treatment.SAMPLES), (best["members"] == 1).all()
        facts = CombinationFacts(
            of_samples=sampled and alone,
            samples_averaged=sampled and not alone,
            moving=bool((pools.outline["record"] == "prices").any()),
            timed=members.timed,
            weights_in_time=isinstance(self.weights, WeightsInTime) if self.weights else None,
            outcomes_dated=members.count_in_play(members.windows.end < NEVER) > 0,
            reference_dropped=members.reference.source == "crowd",
            evidence=summarise_evidence(members, card.series),
            input_notes=members.notes(),
        )
        if pools.outline.is_empty():
            table = table.clear()
        resolved = replace(prepared.protocol, forecaster=asked.forecaster)
        return Findings("combine", table, resolved, pools.counts, [], facts=facts)


def _unused_names(methods: tuple[str, ...], data: Forecasts) -> dict[str, str]:
    """Name each method's pool so that it differs from every forecaster."""
    longest = max(map(len, data.forecasters.drop_nulls()), default=0)
    return {method: method + "*" * longest for method in methods}


@dataclass(frozen=True)
class _Rivals:
    """The members that each pool is set against."""

    is_pool: Flags  # for each entrant
    group: Ints  # for each entrant
    member_of: Ints  # for each entrant: their group if they were pooled, or else -1
    question_group: Ints  # for each question
    best: Ints  # the entrant, for each group of entrants and group of questions; or -1

    @classmethod
    def of(
        cls, prepared: Prepared, best: pl.DataFrame, is_pool: Flags, is_member: Flags
    ) -> "_Rivals":
        """Lay out a table of each `group` and `question_group`'s best `entrant`."""
        group = prepared.grouping.entrants["group"].to_numpy()
        question_group = prepared.grouping.question_group
        table = np.full((group.max(initial=0) + 1, question_group.max(initial=0) + 1), -1)
        table[best["group"].to_numpy(), best["question_group"].to_numpy()] = best["entrant"]
        return cls(is_pool, group, pool_of_entrant(prepared, is_member), question_group, table)

    def is_best(self, question: Ints, entrant: Ints) -> Flags:
        """Mark the answers that are by their group's best member."""
        return np.asarray(self.best[self.group[entrant], self.question_group[question]] == entrant)


def _own_cells(scorer: BatchScorer, rivals: _Rivals) -> BatchCells:
    """Score the pools, and each group's best member on the questions that have a pool."""
    cells, groups = score_batch(as_pooled(scorer, rivals.member_of)), len(rivals.best)
    question, entrant = cells.own["question"], cells.own["entrant"]
    pooled = (question * groups + rivals.group[entrant])[rivals.is_pool[entrant]]

    def kept(table: Columns) -> Flags:
        question, entrant = table["question"], table["entrant"]
        has_pool = np.isin(question * groups + rivals.group[entrant], pooled)
        return np.asarray(has_pool & (rivals.is_pool[entrant] | rivals.is_best(question, entrant)))

    return cells.where(kept(cells.own), None if cells.matched is None else kept(cells.matched))


def _against_members(scorer: BatchScorer, rivals: _Rivals) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Match each pool's cells with its best member and with all of them, at shared moments."""
    scorer = as_pooled(scorer, rivals.member_of)
    picked = scorer.timing.mode in ("first", "last")
    standing = picked_spans(scorer) if picked else scorer.moments.standing
    member_of, with_best, with_all = rivals.member_of[standing.entrant], [], []
    for group in np.unique(member_of[member_of >= 0]).tolist() or [0]:
        members = standing.where(member_of == group)
        question = scorer.batch.windows.id[members.question]
        best = members.where(rivals.is_best(question, members.entrant))
        pools = rivals.is_pool & (rivals.group == group)
        best_losses = Steps.of(scorer.moments.clock, best, scorer.losses(best))
        with_best.append(_matched(scorer, pools, best_losses))
        with_all.append(_matched(scorer, pools, _mean_losses(scorer, members)))
    return pl.concat(with_best), pl.concat(with_all)


def _mean_losses(scorer: BatchScorer, spans: Spans) -> Steps:
    """Average the losses of the forecasts that stand at each moment."""
    crowd, losses = Crowd(scorer.moments.clock, spans, least=1), scorer.losses(spans)
    if not (infinite := np.isinf(losses)).any():
        return crowd.mean(losses)
    finite, share = crowd.mean(np.where(infinite, 0, losses)), crowd.mean(infinite * 1.0)
    return crowd.steps(np.where(share.values > 0, np.inf, finite.values))


def _matched(scorer: BatchScorer, entrants: Flags, losses: Steps) -> pl.DataFrame:
    """Match the marked entrants' cells with other losses, over the moments at which both stand."""
    means = scorer.against(losses.otherwise(scorer.filled[1]) if scorer.filled else losses)
    means = means.where(entrants[means.entrant])
    return pl.DataFrame(scorer.table(means, matched=True, columns=("least", "most")))


def _average(card: Scorecard, matched: pl.DataFrame) -> Floats:
    """Compute the members' mean loss in each row's group, weighted as their pool's own is."""
    matched, rows = matched.filter(pl.col("weight") > 0), card.rows
    group = rows.group[rows.of(matched["question"].to_numpy(), matched["entrant"].to_numpy())]
    weight, size = matched["weight"].to_numpy(), rows.group.max(initial=0) + 1
    weight = weight / (weight.max(initial=0) or 1)
    total = sum_by(group, weight * matched["reference"].to_numpy(), size)
    return np.asarray(ratio(total, sum_by(group, weight, size))[rows.group])


def _gains(card: Scorecard, matched: pl.DataFrame) -> dict[str, pl.Series]:
    """Test each row's gain over its best member, as `compare` would. Positive is better."""
    prepared = card.prepared
    question = matched["question"].to_numpy()
    row = card.rows.of(question, matched["entrant"].to_numpy())
    key = evidence_key(prepared.data.questions, question)
    units = Units.of(row, matched["weight"].to_numpy(), len(card.rows), key)
    test = paired_test(prepared, units, matched)
    scale = reported_unit(prepared.protocol)
    gains = {"gain": test.difference, "gain_low": test.high, "gain_high": test.low}
    return {
        name: pl.Series(np.where(units.count > 0, -scale * loss, np.nan), nan_to_null=True)
        for name, loss in gains.items()
    }


def _table(
    card: Scorecard,
    method: pl.Series,
    best: pl.DataFrame,
    gains: dict[str, pl.Series],
    average: Floats,
) -> pl.DataFrame:
    """Build the result's rows, in the scorecard's order. `method` is for each entrant."""
    rows, scores = card.rows, card.table()
    places = pl.DataFrame({"question_group": rows.question_group}).with_columns(
        card.prepared.grouping.entrants["group"].gather(rows.entrant)
    )
    groups = places.join(best, places.columns, "left", maintain_order="left")
    figures = scores.select(
        method.gather(rows.entrant).alias("method"),
        *SCORE_COLUMNS,
        *(column.alias(name) for name, column in gains.items()),
        *SKILL_COLUMNS,
        members=groups["members"].cast(pl.Int64),
        average_member_score=on_reported_scale(
            pl.lit(pl.Series(average, nan_to_null=True)), card.prepared.protocol
        ),
        best_member=groups["name"],
    )
    return labelled(rows.labels.drop("forecaster"), figures)
