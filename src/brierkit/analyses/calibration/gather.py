"""What calibration needs from the shards: cells, forecast values and bucket sums."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.analyses.buckets import Bins, Buckets, bucket_sums, largest_weight
from brierkit.analyses.calibration.dependence import Dependence, number_units
from brierkit.analyses.calibration.significance import ERRORS, cell_sums, top_label
from brierkit.analyses.chances import Chances, Stated, cell_weights, event_weight, happened
from brierkit.analyses.series import Series, find_series
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, dense, sum_by
from brierkit.data import Counts
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.batches import Columns
from brierkit.engine.groups import Grouping, Rows
from brierkit.engine.references import option_sets
from brierkit.engine.room import CROWDED, ColumnBuffer, make_room
from brierkit.rules.isotonic import snap_ties
from brierkit.rules.registry import rule_of
from brierkit.runtime import cached_property

EXACT_UP_TO = 10_000_000  # rows or options; past that, close forecasts are merged as they arrive
MOST_LINES = 1_000_000  # of merged values, unless that would leave a row under the fewest steps
STEPS = (200, 10_000)
ROOM, COARSEST = 5_000_000, 20  # lines and steps: in a huge field, memory comes before those
TURN = 8_000_000  # of the cells' buckets: how many are held at a time
MANY_OPTIONS = 5  # from which the top label gets a test of its own


@dataclass(frozen=True)
class Plan:
    bins: Bins
    largest_weight: float
    series: int  # how many there can be
    apart: bool  # the questions share their options, so that each option is judged on its own
    top_label: bool  # some question has many options
    grouping: Grouping
    pooled: bool
    steps: int | None  # on a large input: how many each row's forecasts are merged into
    large: bool  # too large to keep every cell's buckets
    clustered: bool  # units of evidence span shards, so no shard can finish its own buckets
    lines: int  # about how many chances were stated

    @classmethod
    def of(cls, prepared: Prepared, bins: Bins, pooled: bool) -> "Plan":
        questions, grouping, steps = prepared.data.questions, prepared.grouping, None
        sets, widths = option_sets(questions)
        widest = int(widths[sets > 0].max(initial=0))
        sets, widths = sets[prepared.in_play], widths[prepared.in_play]
        options = int(widths[sets > 0].sum()) * prepared.pairs // max(len(sets), 1)
        if (lines := max(prepared.counts.rows_used, options)) > EXACT_UP_TO:
            entrants = grouping.entrants["group" if pooled else "rank"].n_unique()
            rows = entrants * max(grouping.question_labels.height, 1)
            steps = min(int(np.clip(MOST_LINES // rows, *STEPS)), max(ROOM // rows, COARSEST))
        apart = len(np.unique(sets[sets > 0])) == 1
        series = 1 + (widest if apart else min(widest, 1))
        sizes = steps, bool(steps or lines > CROWDED), questions["cluster"].count() > 0, lines
        top = widest >= MANY_OPTIONS
        return cls(bins, largest_weight(prepared), series, apart, top, grouping, pooled, *sizes)

    def rows(self, cells: Columns) -> Rows:
        return self.grouping.rows(cells["question"], cells["entrant"], self.pooled)

    def buckets(self, sums: Columns, question: Ints, rows: Rows, key: Ints | None) -> Buckets:
        """From `bucket_sums` of cells that have these questions, rows and evidence keys."""
        cell = sums["owner"]
        asked, key = question[cell] if self.pooled else None, None if key is None else key[cell]
        return Buckets.of(sums, self.bins, rows.keys[rows.code][cell], asked, key)


@dataclass(frozen=True)
class Gathered:
    """The shards' answers, joined. `errors`, `sums` and `values` each have one reader, which
    empties them to make room for the next.

    `values` has a line for each stated chance: its `cell`, `series` (0 for yes/no questions; then
    one for each shared option, or one for all), `p`, `weight`, the weight that came true (`yes`),
    and `squares`, the weight times its cell's.
    """

    prepared: Prepared
    plan: Plan
    cells: Columns
    errors: Columns  # each cell's `cell_sums`
    top_errors: Columns  # the same for the top label, if the plan asks for them
    values: Columns
    sums: Columns  # each cell's buckets, unless the input is large
    filled: int  # how many of those there are
    finished: list[Buckets]
    counts: Counts

    @classmethod
    def of(cls, prepared: Prepared, bins: Bins, pooled: bool) -> "Gathered":
        plan, excluded, offset = Plan.of(prepared, bins, pooled), Counter[str](), 0
        cells, values, sums = (
            ColumnBuffer(prepared.pairs),
            ColumnBuffer(plan.lines),
            ColumnBuffer(plan.lines),
        )
        merged: list[Columns] = []
        finished: list[Buckets] = []
        filled = 0
        for outputs in prepared.stream(_shard, plan):
            for part in outputs:
                part.values["cell"] = part.values["cell"] + offset
                if part.sums:
                    part.sums["owner"] = part.sums["owner"] + offset
                offset, excluded = offset + len(part.cells["score"]), excluded + part.excluded
            cells.extend([part.cells for part in outputs])
            if plan.steps:
                merged = [_merged(merged + [part.values for part in outputs])]
            else:
                values.extend([part.values for part in outputs])
            if more := [part.buckets for part in outputs if part.buckets]:
                finished = [Buckets.total(finished + more)]
            sums.extend([part.sums for part in outputs if part.sums])
            filled += sum(part.filled for part in outputs)
            outputs.clear()
            make_room(offset)
        own, counts = cells.columns(), prepared.counts.excluding(**excluded)
        errors = {name: own.pop(name) for name in ERRORS}
        top = {name: own.pop(f"top_{name}") for name in ERRORS if plan.top_label}
        stated = merged[0] if merged else values.columns()
        stated.pop("slot", None)
        return cls(
            prepared, plan, own, errors, top, stated, sums.columns(), filled, finished, counts
        )

    @cached_property
    def rows(self) -> Rows:
        return self.plan.rows(self.cells)

    @cached_property
    def key(self) -> Ints | None:
        return evidence_key(self.prepared.data.questions, self.cells["question"], self.plan.pooled)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.rows.code, self.cells["weight"], len(self.rows), self.key)

    def total(self, values: Floats) -> Floats:
        """Sum the cells' values in each row."""
        return sum_by(self.rows.code, values, len(self.rows))

    @cached_property
    def series(self) -> Series | None:
        return find_series(self.prepared)

    @cached_property
    def dependence(self) -> Dependence:
        return Dependence.of(self.cells, self.rows.code, self.units, self.series)

    @cached_property
    def unit(self) -> Ints | None:
        """Each cell's unit, if some row's covariance can be estimated from its units."""
        dependence = self.dependence
        shared = ~dependence.independent | (dependence.overlap > 1)
        if not (dependence.serial | dependence.many_units & shared).any():
            return None
        return number_units(self.units, self.cells["question"], self.series)

    def buckets(self) -> pl.DataFrame:
        if self.sums:
            found = self.plan.buckets(self.sums, self.cells["question"], self.rows, self.key)
            self.sums.clear()
        else:
            turns = self.filled // TURN + 1
            found = Buckets.total(self.finished or [self._turn(n, turns) for n in range(turns)])
        return found.table(self.plan.bins, self.rows.keys)

    def _turn(self, turn: int, turns: int) -> Buckets:
        """A share of the buckets of a large, clustered input, from another pass over its rows."""
        stack = ColumnBuffer(2 * TURN)
        for outputs in self.prepared.stream(_share_of_buckets, self.plan, turn, turns):
            stack.extend(outputs)
            outputs.clear()
        make_room(stack.size)
        sums = stack.columns()
        key = evidence_key(self.prepared.data.questions, sums["question"])
        question = sums["question"] if self.plan.pooled else None
        return Buckets.of(sums, self.plan.bins, sums["row"], question, key)


def distinct_values(scorer: BatchScorer, largest: float, most: int) -> Floats:
    """The chances that were stated, or enough of them to show that there are over `most`."""
    chances = Chances.of(scorer, Stated.of(scorer, largest), _ranked(scorer))
    return np.unique(snap_ties(chances.p))[: most + 1]


def _ranked(scorer: BatchScorer) -> bool:
    return rule_of(scorer.setup.protocol).ordered


def _share_of_buckets(scorer: BatchScorer, plan: Plan, turn: int, turns: int) -> Columns:
    chances = Chances.of(scorer, Stated.of(scorer, plan.largest_weight), _ranked(scorer))
    sums, own = bucket_sums(chances, chances.cell, plan.bins), scorer.own
    question, cell = scorer.batch.windows.id[own.question], sums.pop("owner")
    rows = plan.rows({"question": question, "entrant": own.entrant})
    sums |= {"row": rows.keys[rows.code][cell], "question": question[cell]}
    due = np.flatnonzero((sums["row"] + sums["bucket"]) % turns == turn)
    return {name: column.take(due) for name, column in sums.items()}


@dataclass(frozen=True)
class _Part:
    cells: Columns
    values: Columns
    sums: Columns
    filled: int
    buckets: Buckets | None
    excluded: Counter[str]


def _shard(scorer: BatchScorer, plan: Plan) -> _Part:
    own, stated = scorer.own, Stated.of(scorer, plan.largest_weight)
    chances = Chances.of(scorer, stated, _ranked(scorer))
    cell_weight, width = cell_weights(scorer, plan.largest_weight), len(stated.values)
    events, question = max(width - _ranked(scorer), 1), scorer.batch.windows.id[own.question]
    forecasts = np.bincount(stated.cell, minlength=len(question))
    y = happened(scorer, stated)
    cells: Columns = {
        "question": question,
        "entrant": own.entrant.astype(np.int32),
        "weight": cell_weight,
        "score": scorer.happened(own.mean, own.question),
        # The checks ask only whether a cell is all filled in.
        "covered": np.where(own.forecast < 0, np.float32("nan"), np.float32(1)),
        "chances": (forecasts * (1 if plan.apart else events)).astype(np.uint32),
        # Splits rise and fall together. Options exclude each other, which at most doubles.
        "overlap": np.full(len(question), events if _ranked(scorer) else min(events, 2), np.uint32),
        **cell_sums(stated, y, cell_weight),
    }
    if plan.top_label:
        top = cell_sums(*top_label(stated, y), cell_weight)
        cells |= {f"top_{name}": sums for name, sums in top.items()}
    share, p = event_weight(scorer.setup.protocol, width), snap_ties(chances.p)
    values: Columns = {
        "cell": chances.cell,
        "series": (chances.event * plan.apart + (scorer.batch.kind != "binary")).astype(np.int32),
        "p": p,
        "weight": chances.weight,
        "yes": chances.weight * chances.y,
        "squares": chances.weight * cell_weight[chances.cell] * share,
    }
    sums = bucket_sums(chances, chances.cell, plan.bins)
    if not plan.large:
        return _Part(cells, values, sums, len(sums["p"]), None, scorer.excluded())
    rows = plan.rows(cells)
    if plan.steps:
        # The steps are finest near 0 and 1, and none crosses the edge of a bucket.
        step = (np.arcsin(np.sqrt(p)) * (2 / np.pi * plan.steps)).astype(np.int64) + plan.bins.of(p)
        series = rows.keys[rows.code][chances.cell] * plan.series + values["series"]
        values = _merged([values | {"slot": series * (plan.steps + len(plan.bins)) + step}])
    key = question if plan.pooled else None
    buckets = None if plan.clustered else plan.buckets(sums, question, rows, key)
    return _Part(cells, values, {}, len(sums["p"]), buckets, scorer.excluded())


def _merged(tables: list[Columns]) -> Columns:
    """One line for each `slot` (a row, series and step), at its mean and in the name of one of its
    cells. The tables are used up.
    """

    def taken(name: str) -> NDArray[Any]:
        return np.concatenate([table.pop(name) for table in tables])

    slot, code = dense(taken("slot"))
    example, weight = np.empty_like(slot), taken("weight")
    example[code] = np.arange(len(code))
    total = sum_by(code, weight, len(slot))
    p = snap_ties(np.minimum(sum_by(code, taken("p") * weight, len(slot)) / total, 1))
    sums = {name: sum_by(code, taken(name), len(slot)) for name in ("yes", "squares")}
    names = {name: taken(name)[example] for name in ("cell", "series")}
    return {"slot": slot, "p": p, "weight": total, **sums, **names}
