"""The field: the cells that a ranking rests on, and what every method makes of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from brierkit.analyses.gaps import Gap, mean_gap
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, ratio, sum_by
from brierkit.engine import Study
from brierkit.engine.effects import Design
from brierkit.engine.groups import Rows


@dataclass(frozen=True)
class Field:
    """Cells that carry weight. The design's entrants are the result's rows."""

    study: Study
    cells: pl.DataFrame
    design: Design
    group: Ints  # for each row: shared by the rows that can be ranked against each other
    scale: float  # what the design's weights were divided by

    @classmethod
    def of(cls, study: Study, rows: Rows, cells: pl.DataFrame, contested: bool) -> "Field":
        """A `contested` field drops the questions with one entrant, and may fall into groups."""
        questions = len(study.windows)
        scale = float(cells["weight"].to_numpy().max(initial=0)) or 1.0
        kept = cells["weight"].to_numpy() / scale > 0
        question = cells["question"].to_numpy().astype(np.int64, copy=False)
        if contested:
            kept &= (np.bincount(question, kept, questions) > 1)[question]
        if not kept.all():
            cells, question = cells.filter(kept), question[kept]
        row = rows.of(question, cells["entrant"].to_numpy())
        design = Design(row, question, cells["weight"].to_numpy() / scale, len(rows), questions)
        return cls(study, cells, design, design.component if contested else rows.group, scale)

    @cached_property
    def key(self) -> Ints | None:
        return evidence_key(self.study.data.questions, self.design.question)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.design.entrant, self.design.weight, self.design.entrants, self.key)

    @cached_property
    def evidence(self) -> Floats:
        """Each row's summed weights, where the mean question of its group weighs 1."""
        design = self.design
        group = np.full(design.questions, -1)
        group[design.question] = self.group[design.entrant]
        asked = np.flatnonzero(group >= 0)
        total = sum_by(group[asked], self.study.windows.weight[asked] / self.scale, design.entrants)
        mean = ratio(total, np.bincount(group[asked], minlength=design.entrants))
        return np.nan_to_num(ratio(design.entrant_weight, mean[self.group]))

    def mean(self, values: Floats, *possible: Floats) -> Gap:
        """Each row's weighted mean. Numeric scores have no extremes to go by."""
        return mean_gap(self.units, values, *(() if self.study.protocol.numeric else possible))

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
    adjusted: Gap  # the rating before any shrinking
    edge: Gap  # what rank intervals compare: free of whatever uncertainty everyone shares
    contribution: Floats  # for each cell of the field: how far it moved the rating
