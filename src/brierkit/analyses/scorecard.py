"""The scorecard: each forecaster's score and skill, with intervals, N and coverage."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from brierkit.analyses import pooled
from brierkit.analyses.evidence import (
    Series,
    evidence_key,
    find_series,
)
from brierkit.analyses.matching import has_own_outcomes
from brierkit.analyses.said import input_order, said_and_seen
from brierkit.arrays import (
    Flags,
    Floats,
    Ints,
    as_slice,
    constant,
    count_by,
    dense,
    marked,
    max_by,
    ratio,
    sum_by,
    where_marked,
)
from brierkit.data import Forecasts
from brierkit.engine import BatchScorer, Cells, Prepared, Protocol
from brierkit.engine.groups import Rows, labelled, question_column
from brierkit.engine.losses import on_reported_scale, worst_loss
from brierkit.engine.references import BaseRates
from brierkit.engine.steps import Overlap
from brierkit.engine.windows import option_counts
from brierkit.options import Options, option
from brierkit.readers.codes import ranks
from brierkit.rules.registry import rule_of
from brierkit.runtime import cached_property
from brierkit.stats import intervals
from brierkit.stats.intervals import Estimate, Pair, Tail
from brierkit.stats.units import Units

SCORE_COLUMNS = ("score", "low", "high", "matched_score", "reference_score")
SKILL_COLUMNS = ("matched_score", "reference_score", "skill", "skill_low", "skill_high")

CATEGORY_COLUMNS = ("category", "topic", "tag")
MOST_CATEGORIES = 25
# Hindsight flatters the rate of a small category, and would hide real skill.
QUESTIONS_PER_CATEGORY = 20


@dataclass(frozen=True, kw_only=True)
class Pooling(Options):
    pooled: bool = option(False, "One row over all forecasters.")


@dataclass(frozen=True)
class Baselines:
    """Skill against further baselines, for when the base rate alone would give a false impression.

    Each table has the `SKILL_COLUMNS` for each row of the scorecard, or is None if not needed.
    """

    uniform: pl.DataFrame | None = None  # against equal chances
    within_category: pl.DataFrame | None = None  # against each category's own base rate
    category: str = ""  # the name of the column


@dataclass(frozen=True)
class Scorecard:
    """Cells gathered into the rows of a result: one for each forecaster and `--by` group."""

    prepared: Prepared
    cells: Cells
    rows: Rows
    pooled: bool  # a row holds all of a group's forecasters
    base_rates: BaseRates | None = None  # each row's, if they are the reference

    @classmethod
    def of(cls, prepared: Prepared, cells: Cells, pooled: bool = False) -> "Scorecard":
        """Assign the cells to rows. If the reference is the base rate, score each row's own."""
        rows = prepared.rows(cells.own, pooled)
        if prepared.protocol.reference_kind != "base-rate":
            return cls(prepared, cells, rows, pooled)
        rates = BaseRates(prepared.data.questions, cells.own, rows.code)
        cells = replace(cells, matched=rates.matched(cells.own, prepared.protocol))
        return cls(prepared, cells, rows, pooled, rates)

    def table(self) -> pl.DataFrame:
        """Build the result's table: labels, score, sample size, coverage and skill."""
        columns: dict[str, Floats | Ints] = {
            "score": self.score.value,
            "low": self.score.low,
            "high": self.score.high,
            **self._sample_columns(),
            **self.skill,
            **self._wis_parts(),
        }
        if self.pooled:
            columns["cells"] = count_by(self.rows.code, len(self.rows))
        return on_scale(self.rows.table(**columns), self.prepared.protocol)

    @cached_property
    def series(self) -> Series | None:
        """The questions' order in time, if they form a series."""
        return find_series(self.prepared)

    @cached_property
    def own_units(self) -> Units:
        """The units of evidence behind the score."""
        return self._units(self.cells.own, self.rows.code)

    @cached_property
    def matched_units(self) -> Units:
        """The units of evidence behind the skill."""
        if self.cells.matched is None or self.matched_row is self.rows.code:
            return self.own_units
        return self._units(self.cells.matched, self.matched_row)

    @cached_property
    def matched_row(self) -> Ints:
        """The row of each cell that is matched with the reference. The base rate matches all."""
        matched = self.cells.matched
        if matched is None or self.prepared.protocol.reference_kind == "base-rate":
            return self.rows.code
        return self.rows.of(matched["question"].to_numpy(), matched["entrant"].to_numpy())

    def _units(self, cells: pl.DataFrame, row: Ints) -> Units:
        """Merge the cells of each row that share a question or cluster."""
        key = evidence_key(self.prepared.data.questions, cells["question"].to_numpy(), self.pooled)
        return Units.of(row, cells["weight"].to_numpy(), len(self.rows), key)

    @cached_property
    def score(self) -> Estimate:
        """Each row's mean loss, with its interval."""
        own, units = self.cells.own, self.own_units
        losses = own["score"].to_numpy()
        worst: Floats | float = np.inf
        if self.prepared.protocol.numeric:
            estimate = intervals.unbounded_mean(units, units.merged(losses))
        else:
            worst = self._worst_loss()
            estimate = intervals.bounded_mean(units, units.merged(losses), 0.0, worst)
        mean, series = estimate.value, self.series

        def limits(tail: Tail) -> Pair:
            low, high = estimate.limits(tail)
            if series is not None:
                margin = series.margin(units, losses, own["question"].to_numpy(), tail)
                # Losses are skewed to the right, so the upper limit is found on the log scale.
                with np.errstate(all="ignore"):
                    low = np.fmin(low, mean - margin)
                    high = np.fmax(high, mean * np.exp(margin / mean))
            return np.maximum(low, 0), np.minimum(high, worst)

        return Estimate(mean, limits)

    def _worst_loss(self) -> Floats | float:
        """Find the rule's bound, or else the most that any of a row's forecasts could have lost."""
        own = self.cells.own
        options = where_marked(option_counts(self.prepared.data.questions), self.prepared.in_play)
        if (bound := worst_loss(self.prepared.protocol, int(options.max(initial=2)))) is not None:
            return bound
        # A leaderboard's cells keep only the worse of the two.
        possible = ["worst"] if "worst" in own else ["score_1", "score_2"]
        extreme = own.select(pl.max_horizontal(possible)).to_series().to_numpy()
        counted = own["weight"].to_numpy() > 0
        return max_by(self.rows.code, np.where(counted, extreme, 0), len(self.rows))

    @cached_property
    def skill(self) -> dict[str, Floats | Ints]:
        """`matched_n` and the `SKILL_COLUMNS`, which are NaN where there is no reference."""
        matched, size = self.cells.matched, len(self.rows)
        if matched is None or matched.is_empty():
            undefined = dict.fromkeys(SKILL_COLUMNS, np.full(size, np.nan))
            return {"matched_n": np.zeros(size, np.int64), **undefined}
        question = matched["question"].to_numpy()
        return {
            "matched_n": self.rows.question_counts(question, self.matched_row, self.pooled),
            **self._skill_columns(matched, self.base_rates),
        }

    def _skill_columns(self, matched: pl.DataFrame, rates: BaseRates | None) -> dict[str, Floats]:
        """Compute the `SKILL_COLUMNS` from cells that have a reference's loss beside their own.

        `rates` is given if the reference is a base rate.
        """
        units = self.matched_units
        actual = _merged_pair(units, _loss_pair(matched))
        own_mean, reference_mean = units.mean(actual[0]), units.mean(actual[1])
        if self.prepared.protocol.numeric:
            serial = None
            if self.series is not None:
                serial = partial(self.series.covariance, units, matched["question"].to_numpy())
            skill, low, high = intervals.unbounded_skill(units, actual, serial)
        else:
            possible = _possible_pairs(matched, rates, self.prepared.protocol)
            skill, low, high = self._bounded_skill(matched, actual, possible, reference_mean)
        return dict(zip(SKILL_COLUMNS, (own_mean, reference_mean, skill, low, high), strict=True))

    def _bounded_skill(
        self, matched: pl.DataFrame, actual: Pair, possible: list[Pair], reference_mean: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Compute skill with its padded Beta limits, widened by the delta method for a series."""
        units = self.matched_units
        if units.of_cell is not None:
            possible = [_merged_pair(units, pair) for pair in _kinder_then_harsher(*possible)]
        estimate = intervals.skill(units, actual, possible)
        skill, low, high = estimate.value, estimate.low, estimate.high
        if self.series is not None:
            (own, reference), row = _loss_pair(matched), self.matched_row
            with np.errstate(all="ignore"):
                influence = (own - (1 - skill)[row] * reference) / reference_mean[row]
                margin = self.series.margin(units, influence, matched["question"].to_numpy())
                low, high = np.fmin(low, skill - margin), np.fmax(high, skill + margin)
        return skill, low, np.minimum(high, 1)

    @cached_property
    def is_yes(self) -> Flags:
        """For each question, whether it is a yes/no question that resolved yes."""
        return np.asarray(self.prepared.data.is_binary & (self.prepared.windows.outcome == 1))

    def _sample_columns(self) -> dict[str, Floats | Ints]:
        """Count each row's questions, how much of them it covers, and how they resolved."""
        prepared, own, size = self.prepared, self.cells.own, len(self.rows)
        question, row = own["question"].to_numpy(), self.rows.code
        asked, asked_row = self.rows.questions(question, row, self.pooled)
        these = as_slice(asked)
        yes_count = sum_by(asked_row, self.is_yes[these], size)
        binary_count = sum_by(asked_row, prepared.data.is_binary[these], size)

        # Cells that were filled in count in N, but not in coverage.
        covered = own["covered"].to_numpy()
        filled_in = np.isnan(covered)
        if filled_in.any():
            question, row, covered = question[~filled_in], row[~filled_in], covered[~filled_in]
        time_coverage = np.full(size, np.nan)
        if prepared.timed:
            time_coverage = ratio(sum_by(row, covered, size), count_by(row, size))
        return {
            "n": count_by(asked_row, size),
            "effective_n": self.own_units.effective_count,
            "coverage": self._coverage(question, row),
            "time_coverage": time_coverage,
            "yes_share": ratio(yes_count, binary_count),
        }

    def _coverage(self, question: Ints, row: Ints) -> Floats:
        """Divide each row's answered questions by those that its group had in play.

        Where each forecaster has their own outcomes, cases (the clusters) are counted instead.
        """
        prepared = self.prepared
        played_group = where_marked(prepared.grouping.question_group, prepared.in_play)
        groups = max(played_group.max(initial=0), self.rows.question_group.max(initial=0)) + 1
        if has_own_outcomes(prepared.data):
            clusters = prepared.data.questions["cluster"]
            answered = _count_distinct(clusters.gather(question), row, len(self.rows))
            offered = _count_distinct(clusters.filter(prepared.in_play), played_group, groups)
        else:
            answered = self.rows.question_counts(question, row, self.pooled)
            offered = count_by(played_group, groups)
        return ratio(answered, offered[self.rows.question_group])

    def _wis_parts(self) -> dict[str, Floats]:
        """Split each row's weighted interval score into dispersion, under- and overprediction."""
        protocol, own, units = self.prepared.protocol, self.cells.own, self.own_units
        if not rule_of(protocol).has_wis_parts or protocol.before_first != "skip" or own.is_empty():
            return {}
        keys = ["question", "entrant"]
        parts = pl.concat(self.prepared.map(_wis_parts_of_cells))
        parts = own.select(keys).join(parts, on=keys, maintain_order="left").drop(keys)
        return {part.name: units.mean(units.merged(part.to_numpy())) for part in parts}

    def per_question(self) -> pl.DataFrame:
        """Build a row for each cell. The weighted mean of `score` is the forecaster's score."""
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
        place = input_order(self.prepared.data)[cells["question"].to_numpy()]
        cells = cells.with_columns(place=place).sort("row", "place")
        figures = cells.select(
            questions["question"].gather(cells["question"]),
            labels["forecaster"].gather(cells["row"]),
            *("score", "matched_score", "reference_score", "weight"),
            *said_and_seen(self.prepared, cells),
        )
        groups = labels.drop("forecaster")
        table = labelled(groups[cells["row"]], figures) if groups.width else figures
        return on_scale(table, self.prepared.protocol)

    def overall(self) -> pl.DataFrame:
        """Summarise the scored questions in one row: their outcomes, and what no skill scores."""
        prepared, own = self.prepared, pooled.poolable(self.prepared, self.cells.own)
        protocol, questions = prepared.protocol, prepared.data.questions
        scored = marked(as_slice(own["question"].to_numpy()), questions.height)
        binary = scored & prepared.data.is_binary
        yes_count = np.array(np.count_nonzero(scored & self.is_yes))
        figures: dict[str, object] = {
            "questions": np.count_nonzero(scored),
            "yes_share": ratio(yes_count, np.array(np.count_nonzero(binary))),
        }
        if own.height and not protocol.numeric:
            rates = self.base_rates
            if rates is None or len(self.rows) > 1:
                rates = BaseRates(questions, own, constant(0, own.height))
            figures["uniform_score"] = on_reported_scale(
                rates.mean_loss(protocol, rates.equal), protocol
            )
            figures["base_rate_score"] = on_reported_scale(
                rates.mean_loss(protocol, rates.rates), protocol
            )
        return pl.DataFrame({k: np.array([v]) for k, v in figures.items()}, nan_to_null=True)

    def baselines(self) -> Baselines:
        """Compute skill against the further baselines that put the base rate in context.

        Those are equal chances, if a row did not beat the base rate, and each category's own rate,
        if a row did.
        """
        prepared, own = self.prepared, self.cells.own
        if self.base_rates is None or own.is_empty():
            return Baselines()

        def skill_against(rates: BaseRates) -> pl.DataFrame:
            return pl.DataFrame(self._skill_columns(rates.matched(own, prepared.protocol), rates))

        found = Baselines()
        beat_base_rate = self.skill["skill_low"] > 0
        if not beat_base_rate.all():
            uniform = copy(self.base_rates)
            uniform.rates = uniform.equal
            found = replace(found, uniform=skill_against(uniform))
        if beat_base_rate.any() and (category := category_column(prepared.data)) is not None:
            pool = _category_pools(category, own["question"].to_numpy(), self.rows.code)
            if pool is not None:
                within = skill_against(BaseRates(prepared.data.questions, own, pool))
                found = replace(found, within_category=within, category=category.name)
        return found


def on_scale(table: pl.DataFrame, protocol: Protocol) -> pl.DataFrame:
    """Turn a table's losses into the scale that the reader asked for."""
    if not protocol.higher_is_better:
        return table
    source = {"low": "high", "high": "low"}
    return table.with_columns(
        on_reported_scale(pl.col(source.get(name, name)), protocol).alias(name)
        for name in SCORE_COLUMNS
        if name in table
    )


def category_column(data: Forecasts) -> pl.Series | None:
    """Find by its name a column that sorts the questions into a few categories."""
    for name in CATEGORY_COLUMNS:
        column = question_column(data, name)
        if column is None or column.dtype.is_nested():
            continue
        if 1 < column.n_unique() <= MOST_CATEGORIES:
            return column
    return None


def _category_pools(category: pl.Series, question: Ints, row: Ints) -> Ints | None:
    """Number the cells by their row and category. Return None if the categories are too small."""
    code = ranks(category.cast(pl.String))
    pools, pool = dense(row * (MOST_CATEGORIES + 1) + code[question])
    answers = min(len(question) / len(pools), len(category) / category.n_unique())
    return pool if answers >= QUESTIONS_PER_CATEGORY else None


def _count_distinct(values: pl.Series, group: Ints, groups: int) -> Ints:
    """Count the distinct values in each group."""
    pairs = pl.DataFrame({"group": group, "value": values}).unique()
    return count_by(pairs["group"].to_numpy(), groups)


def _loss_pair(matched: pl.DataFrame) -> Pair:
    """Take the cells' own and reference losses."""
    return matched["score"].to_numpy(), matched["reference"].to_numpy()


def _possible_pairs(
    matched: pl.DataFrame, rates: BaseRates | None, protocol: Protocol
) -> list[Pair]:
    """Find the cells' own and reference losses under each of their two extreme outcomes."""
    own = [matched["score_1"].to_numpy(), matched["score_2"].to_numpy()]
    if rates is None:
        reference = [matched["reference_1"].to_numpy(), matched["reference_2"].to_numpy()]
    else:
        reference = rates.cell_losses(protocol, [matched["outcome_1"], matched["outcome_2"]])
    return list(zip(own, reference, strict=True))


def _merged_pair(units: Units, pair: Pair) -> Pair:
    return units.merged(pair[0]), units.merged(pair[1])


def _kinder_then_harsher(one: Pair, other: Pair) -> list[Pair]:
    """Sort each cell's two possible pairs by S − R, so that a cluster's can be averaged."""
    with np.errstate(invalid="ignore"):
        swap = one[0] - one[1] > other[0] - other[1]
    kinder = np.where(swap, other[0], one[0]), np.where(swap, other[1], one[1])
    harsher = np.where(swap, one[0], other[0]), np.where(swap, one[1], other[1])
    return [kinder, harsher]


def _wis_parts_of_cells(scorer: BatchScorer) -> pl.DataFrame:
    """Average the three parts of the weighted interval score over each of a batch's cells."""
    from brierkit.engine.numeric import WIS_PARTS, wis_parts

    spans = scorer.spans
    ticks = spans.end - spans.start
    parts = wis_parts(scorer.protocol, scorer.batch, spans.forecast)
    cells = scorer.cell_means((spans, Overlap(ticks, spans.start, parts * ticks)))
    return pl.DataFrame(scorer.cell_ids(cells) | dict(zip(WIS_PARTS, cells.mean, strict=True)))
