"""What every rating method takes, and what it gives.

A *row* is a row of the result: a forecaster, within a `--by` group. A *group* here is the rows that
can be ranked against each other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.evidence import Series, evidence_key, find_series
from brierkit.analyses.gaps import mean_gap
from brierkit.arrays import Floats, Ints, count_by, max_by, ratio, stable_order, sum_by
from brierkit.engine import Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.losses import worst_loss
from brierkit.engine.windows import option_counts
from brierkit.runtime import cached_property
from brierkit.stats.autocorrelation import cosine_waves
from brierkit.stats.effects import Design
from brierkit.stats.intervals import Estimate
from brierkit.stats.units import Units

TIE = 1e-12  # figures this close, against their size, differ only by rounding
WEIGHTLESS = 1e-100  # of the largest weight; the square of less would be lost


@dataclass(frozen=True)
class Ratings:
    """A method's figures for each row, as losses: lower is better, and NaN is unrated."""

    rating: Floats
    adjusted: Estimate  # the rating before any shrinking
    effect: Estimate  # what rank intervals compare: free of the uncertainty that everyone shares
    cell_values: Floats  # `effect` rises and falls with their weighted mean
    contributions: Callable[[], Floats]  # computes how far each cell moved its row's rating


@dataclass(frozen=True)
class RatingData:
    """The cells that a rating rests on. The design's entrants are the result's rows."""

    prepared: Prepared
    cells: pl.DataFrame
    design: Design
    group: Ints  # for each row
    weight_scale: float  # what the cells' weights were divided by, to make the design's
    kept_share: Floats | None = None  # of each question's weight, if any was discounted
    block: Ints | None = None  # for each question: its unit of evidence, in place of its cluster

    @classmethod
    def of(
        cls, prepared: Prepared, rows: Rows, cells: pl.DataFrame, relative: bool
    ) -> "RatingData":
        """Keep the cells that carry weight, and find the groups.

        A `relative` method sets forecasters against each other. For it, questions with one
        forecaster are dropped, and each connected component is a group.
        """
        questions = len(prepared.windows)
        question = cells["question"].to_numpy().astype(np.int64, copy=False)
        weight = cells["weight"].to_numpy()
        weight_scale = float(weight.max(initial=0)) or 1.0
        if weight_scale != 1:
            weight = weight / weight_scale
        kept = weight > WEIGHTLESS
        if relative:
            crowd_size = np.bincount(question[kept], minlength=questions)
            kept &= (crowd_size > 1)[question]
        if not kept.all():
            cells, question, weight = cells.filter(kept), question[kept], weight[kept]
        row = rows.of(question, cells["entrant"].to_numpy())
        design = Design(row, question, weight, len(rows), questions)
        group = design.component if relative else rows.group
        return cls(prepared, cells, design, group, weight_scale)

    @cached_property
    def series(self) -> Series | None:
        """The questions' order in time, if they form a series."""
        return find_series(self.prepared)

    @cached_property
    def unit_key(self) -> Ints | None:
        """Each cell's unit of evidence, or None if that is simply its question."""
        if self.block is not None:
            return self.block[self.design.question]
        return evidence_key(self.prepared.data.questions, self.design.question)

    @cached_property
    def units(self) -> Units:
        """Each row's cells, merged into independent units of evidence."""
        design = self.design
        return Units.of(design.entrant, design.weight, design.entrants, self.unit_key)

    @cached_property
    def answered(self) -> Ints:
        """The questions that have cells."""
        return np.flatnonzero(self.design.question_weight)

    @cached_property
    def question_group(self) -> Ints:
        """For each of the `answered` questions, the group of its forecasters."""
        return self.group[self.design.any_entrant[self.answered]]

    @cached_property
    def crowd_size(self) -> Ints:
        """For each of the `answered` questions, how many forecasters it has."""
        return count_by(self.design.question, self.design.questions)[self.answered]

    @cached_property
    def largest_crowd(self) -> Floats:
        """For each of the `answered` questions, the largest `crowd_size` in its group."""
        group = self.question_group
        return max_by(group, self.crowd_size.astype(np.float64), self.design.entrants)[group]

    @cached_property
    def evidence(self) -> Floats:
        """Each row's summed weights, where the mean question of its group weighs 1."""
        group, groups = self.question_group, self.design.entrants
        weight = self.prepared.windows.weight[self.answered] / self.weight_scale
        mean_weight = ratio(sum_by(group, weight, groups), np.bincount(group, minlength=groups))
        return np.nan_to_num(ratio(self.design.entrant_weight, mean_weight[self.group]))

    @cached_property
    def worst_scores(self) -> Floats:
        """The highest score that each cell could have had."""
        if "worst" in self.cells:
            return self.cells["worst"].to_numpy()
        return np.broadcast_to(self.highest_score, self.cells.height)

    @cached_property
    def highest_score(self) -> float:
        """The highest score that the rule can give, which may be infinite."""
        prepared = self.prepared
        if prepared.protocol.floor:
            return -math.log(prepared.protocol.floor)
        options = option_counts(prepared.data.questions)[prepared.in_play].max(initial=2)
        return worst_loss(prepared.protocol, int(options)) or math.inf

    def clip(self, scores: Floats) -> Floats:
        """Clip estimates of a score to the range of the rule."""
        return np.clip(scores, 0, self.highest_score)

    def row_means(
        self, values: Floats, least: Floats, most: Floats, signed: bool = True
    ) -> Estimate:
        """Estimate each row's weighted mean, given the least and the most each value could be.

        Numeric scores have no such extremes, and get a t interval: see `mean_gap` for `signed`.
        """
        if self.prepared.protocol.numeric:
            mean = mean_gap(self.units, values, signed=signed)
        else:
            mean = mean_gap(self.units, values, least, most)
        return self.widen_for_series(mean, self.units, values, self.design.question)

    def widen_for_series(
        self, mean: Estimate, units: Units, values: Floats, question: Ints
    ) -> Estimate:
        """Widen the interval of a mean for autocorrelation, if the questions form a series."""
        if self.series is None:
            return mean
        return self.series.widened(mean, units, values, question)

    def in_blocks(self) -> "RatingData":
        """Make each stretch of a series one unit of evidence. With no series, change nothing.

        There is one stretch more than the cosine estimator has degrees of freedom.
        """
        if self.series is None:
            return self
        answered = self.answered
        key = evidence_key(self.prepared.data.questions, answered)
        units = Units.of(self.question_group, np.ones(len(answered)), self.design.entrants, key)
        order = stable_order(units.row, self.series.unit_places(units, answered))
        position = np.empty_like(order)
        position[order] = np.arange(len(order))

        # For each unit: where its group starts in that order, and the group's units and blocks.
        start, count = (np.cumsum(units.count) - units.count)[units.row], units.count[units.row]
        is_series = self.series.covers(units)[units.row]
        blocks = np.where(is_series, np.minimum(cosine_waves(count) + 1, count), count)
        block = start + (position - start) * blocks // count
        question_block = np.zeros(self.design.questions, np.int64)
        question_block[answered] = block if units.of_cell is None else block[units.of_cell]
        return replace(self, block=question_block)

    def residuals(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each unit's weighted distance from its row's mean, and each row's norm of those.

        The norm is NaN where it is only rounding, whose sign must not pass for evidence.
        """
        units = self.units
        with np.errstate(invalid="ignore"):
            values = units.merged(values)
            mean = units.mean(values)
            residual = units.weighted(values - units.each(mean))
            norm = np.sqrt(units.total(residual**2))
            rounding = TIE * np.abs(mean) * units.total_weight
            return residual, np.where(norm > rounding, norm, np.nan)

    def mean_terms(self, values: Floats) -> Floats:
        """Return what each cell adds to its row's weighted mean."""
        return values * self.design.weight / self.design.entrant_weight[self.design.entrant]

    def weighted_means(self, values: Floats) -> Floats:
        """Return each row's weighted mean of its cells' values, or 0 if it has no cells."""
        return sum_by(self.design.entrant, self.mean_terms(values), self.design.entrants)

    def group_means(self, figures: Floats) -> Floats:
        """Return, for each row, the weighted mean of a figure over the rows of its group."""
        weight, groups = self.design.entrant_weight, self.design.entrants
        total = sum_by(self.group, np.where(weight > 0, figures, 0) * weight, groups)
        return ratio(total, sum_by(self.group, weight, groups))[self.group]
