"""The field: the cells that a ranking rests on, and what every method makes of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.analyses.gaps import Estimate, mean_gap
from brierkit.analyses.series import Series, find_series
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, count_by, max_by, ratio, stable_order, sum_by
from brierkit.engine import Prepared
from brierkit.engine.effects import Design
from brierkit.engine.groups import Rows
from brierkit.engine.losses import worst_loss
from brierkit.engine.room import as_room_allows
from brierkit.engine.windows import option_counts
from brierkit.runtime import cached_property
from brierkit.stats.autocorrelation import cosine_waves

TIE = 1e-12  # figures this close, against their size, differ only by rounding
WEIGHTLESS = 1e-100  # of the largest weight; the square of less would be lost


@dataclass(frozen=True)
class Field:
    """Cells that carry weight. The design's entrants are the result's rows."""

    prepared: Prepared
    cells: pl.DataFrame
    design: Design
    group: Ints  # for each row: shared by the rows that can be ranked against each other
    scale: float  # what the design's weights were divided by
    kept_share: Floats | None = None  # of each question's weight, if any was discounted
    block: Ints | None = None  # for each question: its unit of evidence, in place of its cluster

    @classmethod
    def of(cls, prepared: Prepared, rows: Rows, cells: pl.DataFrame, contested: bool) -> "Field":
        """A `contested` field drops the questions with one entrant, and may fall into groups."""
        questions = len(prepared.windows)
        scale = float(cells["weight"].to_numpy().max(initial=0)) or 1.0
        weight = cells["weight"].to_numpy()
        weight = weight if scale == 1 else weight / scale
        kept = weight > WEIGHTLESS
        question = cells["question"].to_numpy().astype(np.int64, copy=False)
        if contested:
            count = np.bincount(question if kept.all() else question[kept], minlength=questions)
            kept &= (count > 1)[question]
        if not kept.all():
            cells, question, weight = cells.filter(kept), question[kept], weight[kept]
        row = rows.of(question, cells["entrant"].to_numpy())
        design = Design(row, question, weight, len(rows), questions)
        return cls(prepared, cells, design, design.component if contested else rows.group, scale)

    @cached_property
    def series(self) -> Series | None:
        return find_series(self.prepared)

    @cached_property
    def key(self) -> Ints | None:
        """Each cell's unit of evidence, unless that is simply its question."""
        if self.block is not None:
            return self.block[self.design.question]
        return evidence_key(self.prepared.data.questions, self.design.question)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.design.entrant, self.design.weight, self.design.entrants, self.key)

    @cached_property
    def asked(self) -> Ints:
        return np.flatnonzero(self.design.question_weight)

    @cached_property
    def question_group(self) -> Ints:
        """For each of the `asked` questions."""
        return self.group[self.design.host[self.asked]]

    @cached_property
    def attendance(self) -> Ints:
        """For each of the `asked` questions, how many forecasters it has."""
        return count_by(self.design.question, self.design.questions)[self.asked]

    @cached_property
    def best_attendance(self) -> Floats:
        """For each of the `asked` questions, the highest attendance in its group."""
        group = self.question_group
        return max_by(group, self.attendance.astype(np.float64), self.design.entrants)[group]

    @cached_property
    def evidence(self) -> Floats:
        """Each row's summed weights, where the mean question of its group weighs 1."""
        design = self.design
        asked, group = self.asked, self.question_group
        total = sum_by(group, self.prepared.windows.weight[asked] / self.scale, design.entrants)
        mean = ratio(total, np.bincount(group, minlength=design.entrants))
        return np.nan_to_num(ratio(design.entrant_weight, mean[self.group]))

    @cached_property
    def worst(self) -> Floats:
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

    def possible(self, scores: Floats) -> Floats:
        """Clip estimates of a score to the range of the rule."""
        return np.clip(scores, 0, self.highest_score)

    def together(self, *jobs: Callable[[], Any]) -> list[Any]:
        return as_room_allows(self.cells.height, *jobs)

    def mean(self, values: Floats, *possible: Floats, signed: bool = True) -> Estimate:
        """Each row's weighted mean. Numeric scores have no extremes to go by."""
        known = () if self.prepared.protocol.numeric else possible
        mean = mean_gap(self.units, values, *known, signed=signed)
        return self.serial(mean, self.units, values, self.design.question)

    def serial(self, mean: Estimate, units: Units, values: Floats, question: Ints) -> Estimate:
        """Widen the interval of a mean if the questions form a series."""
        return self.series.widened(mean, units, values, question) if self.series else mean

    def in_blocks(self) -> "Field":
        """The field in which each stretch of a series is one unit; or itself, with no series.

        There is one stretch more than the cosine estimator has degrees of freedom.
        """
        if self.series is None:
            return self
        asked, group = self.asked, self.question_group
        key = evidence_key(self.prepared.data.questions, asked)
        units = Units.of(group, np.ones(len(asked)), self.design.entrants, key)
        order = stable_order(units.row, self.series.unit_places(units, asked))
        position = np.empty_like(order)
        position[order] = np.arange(len(order))
        start, count = (np.cumsum(units.count) - units.count)[units.row], units.count[units.row]
        covered = self.series.covers(units)[units.row]
        blocks = np.where(covered, np.minimum(cosine_waves(count) + 1, count), count)
        block = start + (position - start) * blocks // count
        question_block = np.zeros(self.design.questions, np.int64)
        question_block[asked] = block if units.of_cell is None else block[units.of_cell]
        return replace(self, block=question_block)

    def errors(self, values: Floats) -> tuple[Floats, Floats]:
        """Each unit's weighted distance from its row's mean, and each row's root sum of their
        squares. That is NaN where it is only rounding, whose sign must not pass for evidence.
        """
        units = self.units
        with np.errstate(invalid="ignore"):
            values = units.merged(values)
            mean = units.mean(values)
            error = units.weighted(values - units.each(mean))
            spread = np.sqrt(units.total(error**2))
            return error, np.where(spread > TIE * np.abs(mean) * units.total_weight, spread, np.nan)

    def parts(self, values: Floats) -> Floats:
        """What each cell adds to its row's weighted mean."""
        return values * self.design.weight / self.design.entrant_weight[self.design.entrant]

    def group_mean(self, values: Floats) -> Floats:
        """For each row, the weighted mean of a figure over the rows of its group."""
        weight, size = self.design.entrant_weight, self.design.entrants
        total = sum_by(self.group, np.where(weight > 0, values, 0) * weight, size)
        return ratio(total, sum_by(self.group, weight, size))[self.group]


@dataclass(frozen=True)
class Ratings:
    """A method's figures for each row, as losses: lower is better, and NaN is unrated."""

    rating: Floats
    adjusted: Estimate  # the rating before any shrinking
    edge: Estimate  # what rank intervals compare: free of whatever uncertainty everyone shares
    values: Floats  # for each cell; `edge` rises and falls with their weighted mean
    contribution: Callable[[], Floats]  # how far each cell of the field moved the rating
