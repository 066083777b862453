"""The scorecard: each forecaster's score and skill, with intervals, N and coverage."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from brierkit.analyses import intervals
from brierkit.analyses.baselines import Baselines, category_column, category_pools
from brierkit.analyses.buckets import simple_buckets
from brierkit.analyses.checks import checks
from brierkit.analyses.evidence import evidence_words
from brierkit.analyses.findings import Findings
from brierkit.analyses.group_comparison import compare_groups
from brierkit.analyses.own_outcomes import has_own_outcomes
from brierkit.analyses.score_notes import poolable, score_notes
from brierkit.analyses.score_verdict import score_verdict
from brierkit.analyses.series import Series, find_series
from brierkit.analyses.timing_notes import timing_notes, unused_updates
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, count_by, marked, max_by, ratio, sum_by
from brierkit.data import Forecasts
from brierkit.engine import BatchScorer, Cells, Prepared, Protocol, prepare
from brierkit.engine.groups import Rows, labelled
from brierkit.engine.losses import shown, worst_loss
from brierkit.engine.references import BaseRates
from brierkit.engine.room import as_room_allows, make_room
from brierkit.engine.steps import Overlap
from brierkit.engine.windows import option_counts
from brierkit.errors import UsageError
from brierkit.options import Options, option
from brierkit.rules.registry import rule_of
from brierkit.runtime import cached_property

SCORE_COLUMNS = ("score", "low", "high", "matched_score", "reference_score")
SKILL_COLUMNS = ("matched_score", "reference_score", "skill", "skill_low", "skill_high")


@dataclass(frozen=True, kw_only=True)
class Pooling(Options):
    pooled: bool = option(False, "One row over all forecasters.")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Pooling):
    per_question: bool = option(False, "A row for each forecaster and question.")


def scorecard(data: Forecasts, protocol: Protocol, options: ScoreOptions) -> Findings:
    if options.pooled and options.per_question:
        raise UsageError("--pooled merges the cells and --per-question lists them. Give one.")
    prepared = prepare(data, protocol)
    prepared = prepared.without_reference() if options.pooled else prepared
    findings = _findings(prepared, options)
    if findings.rows.height == 1 and not (options.per_question or prepared.protocol.numeric):
        make_room(prepared.pairs)  # the cells are gone by now
        buckets = simple_buckets(prepared.first_forecasts())
        return replace(findings, details={**findings.details, "buckets": buckets})
    return findings


def _findings(prepared: Prepared, options: ScoreOptions) -> Findings:
    card = Scorecard.of(prepared, cells := prepared.cells(), options.pooled)
    # The table's two halves are kept by the card, so the other jobs can run between them.
    jobs = lambda: card.skill, lambda: checks(prepared, cells), lambda: card.scores, card.overall
    _, found, _, overall = as_room_allows(cells.own.height, *jobs)
    rows = card.table()
    words = {**prepared.protocol.words, **evidence_words(prepared, card.series)}
    notes = prepared.notes() + score_notes(prepared, card.cells, rows)
    verdict = score_verdict(
        prepared, rows, card.matched_units[1].count, card.baselines(), options.pooled
    )
    if options.pooled and (groups := compare_groups(prepared, cells.own, card.rows)):
        rows, verdict = labelled(rows, groups.columns), f"{groups.verdict} {verdict}"
    if rows["score"].count():
        notes += timing_notes(prepared)
        verdict = f"{verdict} {unused_updates(prepared)}".strip()
    return Findings(
        "per_question" if options.per_question else "score",
        card.per_question() if options.per_question else rows,
        replace(prepared.protocol, words=words),
        cells.counts,
        notes + found,
        verdict,
        {"overall": overall},
    )


@dataclass(frozen=True)
class Scorecard:
    """Cells gathered into result rows."""

    prepared: Prepared
    cells: Cells
    rows: Rows
    pooled: bool

    @classmethod
    def of(cls, prepared: Prepared, cells: Cells, pooled: bool = False) -> "Scorecard":
        rows = prepared.rows(cells.own, pooled)
        if prepared.setup.reference.source == "base-rate":
            rates = BaseRates(prepared.data.questions, cells.own, rows.code)
            cells = replace(cells, matched=rates.matched(cells.own, prepared.protocol))
        return cls(prepared, cells, rows, pooled)

    def table(self) -> pl.DataFrame:
        skill, scores = as_room_allows(len(self.rows.code), lambda: self.skill, lambda: self.scores)
        cells = {"cells": count_by(self.rows.code, len(self.rows))} if self.pooled else {}
        table = self.rows.table(**scores, **skill, **self._wis_parts(self.own_units), **cells)
        return on_scale(table, self.prepared.protocol)

    @cached_property
    def series(self) -> Series | None:
        return find_series(self.prepared)

    @cached_property
    def matched_units(self) -> tuple[Ints, Units]:
        """The row of each cell that is matched with the reference, and their units."""
        matched = self.cells.matched
        if matched is None or self.prepared.setup.reference.source == "base-rate":
            return self.rows.code, self.own_units
        row = self.rows.of(matched["question"].to_numpy(), matched["entrant"].to_numpy())
        return row, self.units(matched, row)

    @cached_property
    def own_units(self) -> Units:
        return self.units(self.cells.own, self.rows.code)

    @cached_property
    def scores(self) -> dict[str, Floats | Ints]:
        score, coverage = self.score, self._coverage()
        figures = {"score": score.value, "low": score.low, "high": score.high}
        return (
            figures | {"n": coverage["n"], "effective_n": self.own_units.effective_count} | coverage
        )

    def _coverage(self) -> dict[str, Floats | Ints]:
        """How many questions each row has, how much of them it covers, and how they resolved."""
        own, row, size = self.cells.own, self.rows.code, len(self.rows)
        question, covered = own["question"].to_numpy(), own["covered"].to_numpy()
        asked, asked_row = self.rows.questions(question, row, self.pooled)
        answers = own_n = n = count_by(asked_row, size)
        if (filled := np.isnan(covered)).any() or self.pooled:
            question, row, covered = question[~filled], row[~filled], covered[~filled]
            answers, own_n = count_by(row, size), self._count(question, row)
        offered = np.bincount(
            self.prepared.grouping.question_group[self.prepared.in_play],
            minlength=self.rows.question_group.max(initial=0) + 1,
        )
        if has_own_outcomes(self.prepared.data):
            own_n, offered = self._cases(question, row), self._cases_offered(len(offered))
        binary = (self.prepared.data.questions["kind"] == "binary").to_numpy()
        yes = binary & (self.prepared.windows.outcome == 1)
        yes_or_no = n if binary.all() else sum_by(asked_row, binary.take(asked), size)
        return {
            "n": n,
            "coverage": ratio(own_n, offered[self.rows.question_group]),
            "time_coverage": ratio(sum_by(row, covered, size), answers)
            if self.prepared.timed
            else np.full(size, np.nan),
            "yes_share": ratio(sum_by(asked_row, yes.take(asked), size), yes_or_no),
        }

    def _cases(self, question: Ints, row: Ints, size: int | None = None) -> Ints:
        """Count each row's distinct clusters, which are the cases where outcomes are one's own."""
        clusters = self.prepared.data.questions["cluster"].gather(question)
        pairs = pl.DataFrame({"row": row, "cluster": clusters}).unique()
        return count_by(pairs["row"].to_numpy(), size or len(self.rows))

    def _cases_offered(self, groups: int) -> Ints:
        played = np.flatnonzero(self.prepared.in_play)
        return self._cases(played, self.prepared.grouping.question_group[played], groups)

    def per_question(self) -> pl.DataFrame:
        """A row for each cell. The weighted mean of `score` is the forecaster's score."""
        cells = self.cells.own.with_columns(row=self.rows.code)
        if self.cells.matched is None:
            nothing = pl.lit(None, pl.Float64)
            cells = cells.with_columns(matched_score=nothing, reference_score=nothing)
        else:
            matched = self.cells.matched.select(
                "question", "entrant", matched_score="score", reference_score="reference"
            )
            cells = cells.join(matched, on=["question", "entrant"], how="left")
        questions, labels = self.prepared.data.questions, self.rows.labels
        cells = cells.with_columns(question=questions["question"].gather(cells["question"]))
        cells = cells.sort("row", "question")
        figures = cells.select(
            "question",
            labels["forecaster"].gather(cells["row"]),
            *("score", "matched_score", "reference_score", "weight"),
        )
        groups = labels.drop("forecaster")
        table = labelled(groups[cells["row"]], figures) if groups.width else figures
        return on_scale(table, self.prepared.protocol)

    def overall(self) -> pl.DataFrame:
        """One row on all the scored questions: how they resolved, and what no skill scores."""
        prepared, own = self.prepared, poolable(self.prepared, self.cells.own)
        questions, question = prepared.data.questions, own["question"].to_numpy()
        scored = np.flatnonzero(marked(question, questions.height))
        outcome = prepared.windows.outcome[scored]
        binary = (questions["kind"] == "binary").to_numpy()[scored]
        figures = {
            "questions": len(scored),
            "yes_share": ratio(outcome[binary].sum(), binary.sum()),
        }
        if len(scored) and not prepared.protocol.numeric:
            weight = sum_by(question, own["weight"].to_numpy(), questions.height)[scored]
            outcome = outcome.astype(np.int64)
            cells = pl.DataFrame({"question": scored, "weight": weight, "outcome": outcome})
            units = Units.of(np.zeros_like(scored), weight, 1)
            rates = BaseRates(questions, cells, units.row)
            slots = rates.slots(outcome)
            for name, chances in (("uniform", rates.equal), ("base_rate", rates.rates)):
                losses = rates.losses(prepared.protocol, chances).take(slots)
                figures[f"{name}_score"] = shown(units.mean(losses), prepared.protocol)[0]
        return pl.DataFrame({k: np.array([v]) for k, v in figures.items()}, nan_to_null=True)

    def units(self, cells: pl.DataFrame, row: Ints) -> Units:
        key = evidence_key(self.prepared.data.questions, cells["question"].to_numpy(), self.pooled)
        return Units.of(row, cells["weight"].to_numpy(), len(self.rows), key)

    def baselines(self) -> Baselines:
        """Skill against equal chances where the base rate was not beaten, and against each
        category's own rate where it was.
        """
        prepared, own = self.prepared, self.cells.own
        if prepared.setup.reference.source != "base-rate" or own.is_empty():
            return Baselines()

        def skill_against(rates: BaseRates) -> pl.DataFrame:
            return pl.DataFrame(self._skill(rates.matched(own, prepared.protocol), self.own_units))

        found, beaten = Baselines(), self.skill["skill_low"] > 0
        if not beaten.all():
            uniform = BaseRates(prepared.data.questions, own, self.rows.code)
            uniform.rates = uniform.equal
            found = replace(found, uniform=skill_against(uniform))
        if beaten.any() and (category := category_column(prepared.data)) is not None:
            pool = category_pools(category, own["question"].to_numpy(), self.rows.code)
            if pool is not None:
                within = skill_against(BaseRates(prepared.data.questions, own, pool))
                found = replace(found, within_category=within, category=category.name)
        return found

    @cached_property
    def score(self) -> intervals.Estimate:
        """Each row's mean loss, with its 95% limits."""
        own, protocol, units = self.cells.own, self.prepared.protocol, self.own_units
        scores = own["score"].to_numpy()
        worst: Floats | float = np.inf
        if protocol.numeric:
            estimate = intervals.unbounded_mean(units, units.merged(scores))
        else:
            worst = self._worst_score()
            estimate = intervals.bounded_mean(units, units.merged(scores), 0.0, worst)
        mean, low, high = estimate.value, estimate.low, estimate.high
        if self.series is not None:
            margin = self.series.margin(units, scores, own["question"].to_numpy())
            # Losses are skewed to the right, so the upper limit is found on the log scale.
            with np.errstate(all="ignore"):
                low, high = np.fmin(low, mean - margin), np.fmax(high, mean * np.exp(margin / mean))
        return replace(estimate, low=np.maximum(low, 0), high=np.minimum(high, worst))

    def _worst_score(self) -> Floats | float:
        """The rule's bound, or else the worst that any of a row's forecasts could have scored."""
        own = self.cells.own
        options = option_counts(self.prepared.data.questions)[self.prepared.in_play].max(initial=2)
        if (worst := worst_loss(self.prepared.protocol, int(options))) is not None:
            return worst
        # A leaderboard's cells keep only the worse of the two.
        possible = ["worst"] if "worst" in own else ["score_1", "score_2"]
        extreme = own.select(pl.max_horizontal(possible)).to_series().to_numpy()
        counted = own["weight"].to_numpy() > 0
        return max_by(self.rows.code, np.where(counted, extreme, 0), len(self.rows))

    @cached_property
    def skill(self) -> dict[str, Floats | Ints]:
        matched, size = self.cells.matched, len(self.rows)
        if matched is None or matched.is_empty():
            nothing = dict.fromkeys(SKILL_COLUMNS, np.full(size, np.nan))
            return {"matched_n": np.zeros(size, np.int64)} | nothing
        row, units = self.matched_units
        count = self._count(matched["question"].to_numpy(), row)
        return {"matched_n": count, **self._skill(matched, units)}

    def _skill(self, matched: pl.DataFrame, units: Units) -> dict[str, Floats]:
        """The `SKILL_COLUMNS`, from cells that have a reference's scores beside their own."""
        (own, theirs), *possible = (
            (matched[f"score{end}"].to_numpy(), matched[f"reference{end}"].to_numpy())
            for end in ("", "_1", "_2")
        )
        actual = units.merged(own), units.merged(theirs)
        means = units.mean(actual[0]), units.mean(actual[1])
        if self.prepared.protocol.numeric:
            question = matched["question"].to_numpy()
            serial = partial(self.series.covariance, units, question) if self.series else None
            skill = intervals.unbounded_skill(units, actual, serial)
            return dict(zip(SKILL_COLUMNS, (*means, *skill), strict=True))
        if units.of_cell is not None:
            possible = [(units.merged(s), units.merged(r)) for s, r in _ordered(*possible)]
        estimate = intervals.skill(units, actual, possible)
        low, high = estimate.low, estimate.high
        if self.series is not None:
            row = units.row if units.of_cell is None else units.row[units.of_cell]
            with np.errstate(all="ignore"):
                influence = (own - (1 - estimate.value)[row] * theirs) / means[1][row]
                margin = self.series.margin(units, influence, matched["question"].to_numpy())
                low = np.fmin(low, estimate.value - margin)
                high = np.fmax(high, estimate.value + margin)
        skill = estimate.value, low, np.minimum(high, 1)
        return dict(zip(SKILL_COLUMNS, (*means, *skill), strict=True))

    def _wis_parts(self, units: Units) -> dict[str, Floats]:
        prepared, own = self.prepared, self.cells.own
        if (
            not rule_of(prepared.protocol).has_wis_parts
            or prepared.protocol.before_first != "skip"
            or own.is_empty()
        ):
            return {}
        parts = own.select("question", "entrant").join(
            pl.concat(prepared.map(_cell_parts)), on=["question", "entrant"], maintain_order="left"
        )
        return {part.name: units.mean(units.merged(part.to_numpy())) for part in parts[:, 2:]}

    def _count(self, question: Ints, row: Ints) -> Ints:
        return self.rows.question_counts(question, row, self.pooled)


def _cell_parts(scorer: BatchScorer) -> pl.DataFrame:
    from brierkit.engine.numeric import WIS_PARTS, wis_parts

    spans = scorer.spans
    ticks = spans.end - spans.start
    parts = wis_parts(scorer.setup.protocol, scorer.batch, spans.forecast)
    cells = scorer.tally((spans, Overlap(ticks, spans.start, parts * ticks)))
    keys = {"question": scorer.batch.windows.id[cells.question], "entrant": cells.entrant}
    return pl.DataFrame(keys | dict(zip(WIS_PARTS, cells.mean, strict=True)))


def _ordered(one: intervals.Pair, other: intervals.Pair) -> list[intervals.Pair]:
    """Each cell's kinder outcome, then its harsher one, so that a cluster's can be averaged."""
    with np.errstate(invalid="ignore"):
        swap = one[0] - one[1] > other[0] - other[1]
    return [
        (np.where(swap, b[0], a[0]), np.where(swap, b[1], a[1]))
        for a, b in ((one, other), (other, one))
    ]


def on_scale(table: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    """Turn a table's losses into the scale that the reader asked for."""
    if not protocol.higher_is_better:
        return table
    source = {"low": "high", "high": "low"}
    return table.with_columns(
        shown(pl.col(source.get(name, name)), protocol).alias(name)
        for name in SCORE_COLUMNS
        if name in table
    )
