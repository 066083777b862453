"""The sufficient statistics of calibration, which one pass over the batches collects."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.analyses.buckets import Bins, Buckets, bucket_sums
from brierkit.analyses.chances import Chances, WeightedForecasts, event_weight, happened
from brierkit.analyses.evidence import FEW_CLUSTERS, Series, evidence_key, find_series
from brierkit.analyses.pooled import cell_weights, largest_weight
from brierkit.arrays import Floats, Ints, constant, dense, stable_order, sum_by
from brierkit.data import Counts
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.groups import Grouping, Rows
from brierkit.engine.references import option_sets
from brierkit.rules.isotonic import snap_ties
from brierkit.rules.registry import rule_of
from brierkit.runtime import (
    BUCKETS_PER_PASS,
    CELL_BUCKETS_UP_TO,
    ColumnBuffer,
    Columns,
    cached_property,
)
from brierkit.stats.calibration.forecasts import Dependence
from brierkit.stats.calibration.significance import TwoPartTerms, top_label, two_part_terms
from brierkit.stats.calibration_error import equal_count_starts
from brierkit.stats.units import Units

MANY_OPTIONS = 5  # from which the top label gets a test of its own
FEW_ROWS = 200  # of the result. With no more, summing its buckets shrinks a batch at any size.
# Past this many probabilities, close ones are merged on a grid as they arrive.
EXACT_UP_TO = 10_000_000
# All rows' grids together aim at so many steps, each within a range.
GRID_TARGET, GRID_RANGE = 1_000_000, (200, 10_000)
# With very many rows, a limit on the steps overrides that range.
GRID_LIMIT, COARSEST_GRID = 5_000_000, 20


@dataclass(frozen=True)
class CalibrationSettings:
    """What every batch must agree on, worked out from the whole input."""

    bins: Bins
    grouping: Grouping
    pooled: bool
    largest_weight: float
    shared_options: int  # how many options all questions share, to be judged one by one; or 0
    has_options: bool  # some question in play has options
    top_label: bool  # some question has many options
    clustered: bool  # units of evidence may span batches
    in_series: bool  # the questions follow each other in time
    probabilities: int  # about how many were given
    grid_steps: int | None  # on a huge input, how many steps each row's forecasts are merged into
    most_rows: int  # that the result can have

    @classmethod
    def of(
        cls, prepared: Prepared, bins: Bins, pooled: bool, in_series: bool
    ) -> "CalibrationSettings":
        """Choose the settings from the questions' options and the input's size."""
        questions = prepared.data.questions
        sets, widths = option_sets(questions)
        widest = int(widths[sets > 0].max(initial=0))
        sets, widths = sets[prepared.in_play], widths[prepared.in_play]
        options = int(widths[sets > 0].sum()) * prepared.pairs // max(len(sets), 1)
        probabilities = max(prepared.counts.rows_used, options)
        huge, most_rows = probabilities > EXACT_UP_TO, _most_rows(prepared.grouping, pooled)
        return cls(
            bins=bins,
            grouping=prepared.grouping,
            pooled=pooled,
            largest_weight=largest_weight(prepared),
            shared_options=widest if len(np.unique(sets[sets > 0])) == 1 else 0,
            has_options=bool((sets > 0).any()),
            top_label=widest >= MANY_OPTIONS,
            clustered=questions["cluster"].count() > 0,
            in_series=in_series,
            probabilities=probabilities,
            grid_steps=_grid_steps(most_rows) if huge else None,
            most_rows=most_rows,
        )

    @property
    def batches_are_independent(self) -> bool:
        """Whether each batch can sum its own buckets."""
        return not (self.clustered or self.in_series)

    @property
    def keeps_cell_buckets(self) -> bool:
        """Whether the input is small enough to keep every cell's buckets, and gains by it."""
        if self.batches_are_independent and self.most_rows <= FEW_ROWS:
            return False
        return self.grid_steps is None and self.probabilities <= CELL_BUCKETS_UP_TO

    def rows(self, cells: Columns) -> Rows:
        """Assign cells to rows of the result."""
        return self.grouping.rows(cells["question"], cells["entrant"], self.pooled)

    def sum_buckets(
        self,
        sums: Columns,
        question: Ints,
        rows: Rows,
        key: Ints | None,
        series: Series | None = None,
    ) -> Buckets:
        """Add up the `bucket_sums` of cells that have these questions, rows and evidence keys."""
        cell = sums["owner"]
        return Buckets.of(
            sums,
            self.bins,
            rows.keys[rows.code][cell],
            question[cell] if self.pooled or series else None,
            None if key is None else key[cell],
            series,
        )


def _most_rows(grouping: Grouping, pooled: bool) -> int:
    """Count the rows that the result can have."""
    entrants = grouping.entrants["group" if pooled else "rank"].n_unique()
    return entrants * max(grouping.question_labels.height, 1)


def _grid_steps(rows: int) -> int:
    """Choose how many steps each row's grid has, given how many rows there can be."""
    wanted = int(np.clip(GRID_TARGET // rows, *GRID_RANGE))
    return min(wanted, max(GRID_LIMIT // rows, COARSEST_GRID))


@dataclass(frozen=True)
class SufficientStatistics:
    """All that calibration keeps of the batches.

    `cells` has each cell's `question`, `entrant`, `weight`, `score` and `covered`; how many
    `forecasts` it holds of each event; and the `overlap` of one forecast's events.

    `forecasts` has a line for each probability: its `cell`, and the columns of `SortedForecasts`
    from `event` on. `top_labels` is the same for each forecast's likeliest option, or for yes on
    a yes/no question. It is empty if no question has options.
    """

    prepared: Prepared
    settings: CalibrationSettings
    series: Series | None  # the questions' order in time, if they form one
    counts: Counts
    cells: Columns
    terms: TwoPartTerms  # for each cell
    top_label_terms: TwoPartTerms | None
    forecasts: Columns
    top_labels: Columns
    cell_buckets: Columns  # empty unless the settings keep them
    cell_bucket_count: int  # how many there are, kept or not
    summed_buckets: Buckets | None  # where the batches summed their own

    @cached_property
    def rows(self) -> Rows:
        """The rows of the result, and each cell's."""
        return self.settings.rows(self.cells)

    def row_of(self, cell: Ints) -> Ints:
        """Return the row of the result for each of some cells."""
        return constant(0, len(cell)) if len(self.rows) == 1 else self.rows.code.take(cell)

    @cached_property
    def evidence_key(self) -> Ints | None:
        """For each cell, a key that it shares with the other cells of its unit."""
        questions = self.prepared.data.questions
        return evidence_key(questions, self.cells["question"], self.settings.pooled)

    @cached_property
    def units(self) -> Units:
        """The units of evidence of every row."""
        return Units.of(self.rows.code, self.cells["weight"], len(self.rows), self.evidence_key)

    @cached_property
    def dependence(self) -> Dependence:
        """How each row's forecasts depend on each other."""
        units, row, size = self.units, self.rows.code, len(self.rows)
        cells_as_units = Units.of(row, self.cells["weight"], size)
        return Dependence(
            units=units.count,
            inflation=cells_as_units.effective_count / units.effective_count,
            overlap=cells_as_units.mean(self.cells["overlap"]),
            independent=np.equal(sum_by(row, self.cells["forecasts"], size), units.count),
            serial=self.series.covers(units) if self.series else np.zeros(size, np.bool_),
            many_units=units.count >= FEW_CLUSTERS,
        )

    @cached_property
    def cell_unit(self) -> Ints | None:
        """Each cell's unit, numbered as `Clustering` asks; None if no row has a use for that.

        A unit with no weight has the number 0.
        """
        dependence, units = self.dependence, self.units
        dependent = ~dependence.independent | (dependence.overlap > 1)
        if not (dependence.serial | (dependence.many_units & dependent)).any():
            return None
        if self.series is None:
            order = stable_order(units.row)
            order = order[units.weight[order] > 0]
        else:
            order = self.series.in_order(units, self.cells["question"])
        number = np.zeros(len(units.row), np.int64)
        number[order] = np.arange(len(order))
        return number if units.of_cell is None else number[units.of_cell]

    def bucket_table(self) -> pl.DataFrame:
        """Tabulate each row's buckets. Large, dependent input needs further passes for this."""
        settings = self.settings
        if settings.keeps_cell_buckets:
            question, key = self.cells["question"], self.evidence_key
            buckets = settings.sum_buckets(self.cell_buckets, question, self.rows, key, self.series)
        elif self.summed_buckets is not None:
            buckets = self.summed_buckets
        else:
            passes = self.cell_bucket_count // BUCKETS_PER_PASS + 1
            buckets = Buckets.total([self._bucket_pass(n, passes) for n in range(passes)])
        return buckets.table(settings.bins, self.rows.keys)

    def _bucket_pass(self, number: int, passes: int) -> Buckets:
        """Sum one in every `passes` of the buckets, by reading the batches again."""
        buffer = ColumnBuffer(2 * BUCKETS_PER_PASS)
        for tables in self.prepared.stream(_cell_buckets_of_pass, self.settings, number, passes):
            buffer.extend(tables)
        sums = buffer.columns()
        key = evidence_key(self.prepared.data.questions, sums["question"], self.settings.pooled)
        question = sums["question"] if self.settings.pooled or self.series else None
        return Buckets.of(sums, self.settings.bins, sums["row"], question, key, self.series)


@dataclass(frozen=True)
class _BatchStatistics:
    """One batch's part of the `SufficientStatistics`. Its cells are numbered from 0."""

    cells: Columns
    terms: Columns
    top_label_terms: Columns | None
    forecasts: Columns
    top_labels: Columns | None
    cell_buckets: Columns | None
    cell_bucket_count: int
    summed_buckets: Buckets | None
    excluded: Counter[str]


def collect_statistics(prepared: Prepared, bins: Bins, pooled: bool) -> SufficientStatistics:
    """Summarise every batch, and join the summaries as they arrive."""
    series = find_series(prepared)
    settings = CalibrationSettings.of(prepared, bins, pooled, series is not None)
    cells, terms, top_label_terms = (ColumnBuffer(prepared.pairs, compact=True) for _ in range(3))
    exact, cell_buckets = (ColumnBuffer(settings.probabilities, compact=True) for _ in range(2))
    exact_tops = ColumnBuffer(prepared.pairs, compact=True)
    on_grid: list[Columns] = []
    tops_on_grid: list[Columns] = []
    summed: list[Buckets] = []
    excluded, cell_count, cell_bucket_count = Counter[str](), 0, 0
    for batches in prepared.stream(_summarise_batch, settings):
        for batch in batches:
            batch.forecasts["cell"] = batch.forecasts["cell"] + cell_count
            if batch.top_labels:
                batch.top_labels["cell"] = batch.top_labels["cell"] + cell_count
            if batch.cell_buckets:
                batch.cell_buckets["owner"] = batch.cell_buckets["owner"] + cell_count
            cell_count += len(batch.cells["score"])
            cell_bucket_count += batch.cell_bucket_count
            excluded += batch.excluded
        cells.extend([batch.cells for batch in batches])
        terms.extend([batch.terms for batch in batches])
        top_label_terms.extend([b.top_label_terms for b in batches if b.top_label_terms])
        cell_buckets.extend([b.cell_buckets for b in batches if b.cell_buckets])
        if more := [b.summed_buckets for b in batches if b.summed_buckets]:
            summed = [Buckets.total(summed + more)]
        tops = [batch.top_labels for batch in batches if batch.top_labels]
        if settings.grid_steps:
            on_grid = [_merge_slots(on_grid + [batch.forecasts for batch in batches])]
            if tops:
                tops_on_grid = [_merge_slots(tops_on_grid + tops)]
        else:
            exact_tops.extend(tops)
            exact.extend([batch.forecasts for batch in batches])
        del batches, tops  # before the next are made
    return SufficientStatistics(
        prepared=prepared,
        settings=settings,
        series=series,
        counts=prepared.counts.excluding(**excluded),
        cells=cells.columns(),
        terms=TwoPartTerms(**terms.columns()),
        top_label_terms=TwoPartTerms(**top_label_terms.columns()) if settings.top_label else None,
        forecasts=on_grid[0] if on_grid else exact.columns(),
        top_labels=tops_on_grid[0] if tops_on_grid else exact_tops.columns(),
        cell_buckets=cell_buckets.columns(),
        cell_bucket_count=cell_bucket_count,
        summed_buckets=summed[0] if summed else None,
    )


def _summarise_batch(scorer: BatchScorer, settings: CalibrationSettings) -> _BatchStatistics:
    """Reduce one batch to its cells, test terms, forecasts and buckets."""
    stated = WeightedForecasts.of(scorer, settings.largest_weight)
    chances = _chances(scorer, stated)
    cells = _cell_columns(scorer, stated, settings)
    cell_weight = cells["weight"]

    def test_terms(p: Floats, y: Floats) -> Columns:
        """Compute each cell's terms of the two-part test."""
        share = stated.weight / cell_weight[stated.cell]
        return vars(two_part_terms(p, y, share, stated.cell, len(cell_weight)))

    y = happened(scorer, stated)
    terms = test_terms(stated.values, y)
    top_label_terms = test_terms(*top_label(stated.values, y)) if settings.top_label else None

    if scorer.batch.kind == "binary":
        event = np.zeros(len(chances.p), np.int32)
    elif settings.shared_options:
        event = chances.event.astype(np.int32) + 1
    else:
        event = np.ones(len(chances.p), np.int32)
    weight_of_event = event_weight(scorer.protocol, len(stated.values))
    forecasts: Columns = {
        "cell": chances.cell,
        "event": event,
        "p": snap_ties(chances.p),
        "weight": chances.weight,
        "yes": chances.weight * chances.y,
        "squared_weight": chances.weight * cell_weight[chances.cell] * weight_of_event,
    }
    top_labels = _top_labels(stated, y, cell_weight) if settings.has_options else None
    if settings.grid_steps:
        rows = settings.rows(cells)
        forecasts = _merge_on_grid(forecasts, rows, settings.grid_steps, settings)
        if top_labels:
            top_labels = _merge_on_grid(top_labels, rows, settings.grid_steps, settings)

    cell_buckets, summed = bucket_sums(chances, chances.cell, settings.bins), None
    if not settings.keeps_cell_buckets and settings.batches_are_independent:
        key = cells["question"] if settings.pooled else None
        summed = settings.sum_buckets(cell_buckets, cells["question"], settings.rows(cells), key)
    return _BatchStatistics(
        cells=cells,
        terms=terms,
        top_label_terms=top_label_terms,
        forecasts=forecasts,
        top_labels=top_labels,
        cell_buckets=cell_buckets if settings.keeps_cell_buckets else None,
        cell_bucket_count=len(cell_buckets["p"]),
        summed_buckets=summed,
        excluded=scorer.excluded(),
    )


def _top_labels(stated: WeightedForecasts, y: Floats, cell_weight: Floats) -> Columns:
    """Build one batch's `SufficientStatistics.top_labels`."""
    p, y = top_label(stated.values, y) if len(y) > 1 else (stated.values, y)
    return {
        "cell": stated.cell,
        "event": np.zeros(len(stated.cell), np.int32),
        "p": p[0],
        "weight": stated.weight,
        "yes": stated.weight * y[0],
        "squared_weight": stated.weight * cell_weight[stated.cell],
    }


def _chances(scorer: BatchScorer, stated: WeightedForecasts) -> Chances:
    """Split forecasts into yes/no events: options, or under a ranked rule their splits."""
    return Chances.of(scorer, stated, rule_of(scorer.protocol).ordered)


def _cell_columns(
    scorer: BatchScorer, stated: WeightedForecasts, settings: CalibrationSettings
) -> Columns:
    """Build one batch's `SufficientStatistics.cells`."""
    own, width = scorer.own, len(stated.values)
    if rule_of(scorer.protocol).ordered:
        events = overlap = max(width - 1, 1)  # splits rise and fall together
    else:
        events, overlap = width, min(width, 2)  # options exclude each other: at most a doubling
    forecasts = np.bincount(stated.cell, minlength=len(own.question))
    if not settings.shared_options:
        forecasts *= events  # all the options are then one event
    return {
        "question": scorer.batch.windows.id[own.question],
        "entrant": own.entrant.astype(np.int32),
        "weight": cell_weights(scorer, settings.largest_weight),
        "score": scorer.happened(own.mean, own.question),
        # The checks ask only whether a cell is all filled in.
        "covered": np.where(own.forecast < 0, np.float32("nan"), np.float32(1)),
        "forecasts": forecasts.astype(np.uint32),
        "overlap": np.full(len(own.question), overlap, np.uint32),
    }


def _merge_on_grid(
    forecasts: Columns, rows: Rows, steps: int, settings: CalibrationSettings
) -> Columns:
    """Merge the forecasts that share a `slot`: a row, an event and a step of the grid.

    The steps are finest near 0 and 1, and none crosses the edge of a bucket.
    """
    p, bins = forecasts["p"], settings.bins
    step = (np.arcsin(np.sqrt(p)) * (2 / np.pi * steps)).astype(np.int64) + bins.of(p)
    events = 1 + max(settings.shared_options, 1)
    row_and_event = rows.keys[rows.code][forecasts["cell"]] * events + forecasts["event"]
    return _merge_slots([forecasts | {"slot": row_and_event * (steps + len(bins)) + step}])


def _merge_slots(tables: list[Columns]) -> Columns:
    """Merge each slot's forecasts into one at their mean, which keeps one of their cells."""

    def column(name: str) -> NDArray[Any]:
        return np.concatenate([table[name] for table in tables])

    slots, slot = dense(column("slot"))
    example = np.empty_like(slots)
    example[slot] = np.arange(len(slot))
    weight = sum_by(slot, column("weight"), len(slots))
    mean = sum_by(slot, column("p") * column("weight"), len(slots)) / weight
    return {
        "slot": slots,
        "cell": column("cell")[example],
        "event": column("event")[example],
        "p": snap_ties(np.minimum(mean, 1)),
        "weight": weight,
        "yes": sum_by(slot, column("yes"), len(slots)),
        "squared_weight": sum_by(slot, column("squared_weight"), len(slots)),
    }


def _cell_buckets_of_pass(
    scorer: BatchScorer, settings: CalibrationSettings, number: int, passes: int
) -> Columns:
    """Return the buckets of a batch's cells that belong to this pass, with `row` and `question`."""
    chances = _chances(scorer, WeightedForecasts.of(scorer, settings.largest_weight))
    sums = bucket_sums(chances, chances.cell, settings.bins)
    question, cell = scorer.batch.windows.id[scorer.own.question], sums.pop("owner")
    rows = settings.rows({"question": question, "entrant": scorer.own.entrant})
    sums |= {"row": rows.keys[rows.code][cell], "question": question[cell]}
    due = np.flatnonzero((sums["row"] + sums["bucket"]) % passes == number)
    return {name: column.take(due) for name, column in sums.items()}


def probability_weights(scorer: BatchScorer, largest: float, most: int) -> tuple[Floats, Floats]:
    """List a batch's probabilities and their weights, merged into `most` runs if there are more."""
    chances = _chances(scorer, WeightedForecasts.of(scorer, largest))
    p = snap_ties(chances.p)
    if len(p) <= most:
        return p, chances.weight
    order = np.argsort(p)
    p, weight = p[order], chances.weight[order]
    starts = equal_count_starts(p, most, weight)
    return p[starts], np.add.reduceat(weight, starts)


def distinct_probabilities(scorer: BatchScorer, largest: float, most: int) -> Floats:
    """List a batch's distinct probabilities, or enough to show that there are over `most`."""
    chances = _chances(scorer, WeightedForecasts.of(scorer, largest))
    return np.unique(snap_ties(chances.p))[: most + 1]
