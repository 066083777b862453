"""What calibration needs from the shards: cells, forecast values and bucket sums."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins, Buckets, bucket_sums, largest_weight
from brierkit.analyses.calibration.significance import cell_sums
from brierkit.analyses.chances import Chances, Stated, cell_weights, event_weight, happened
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Flags, Floats, Ints, cached_property, sum_by
from brierkit.data import Counts
from brierkit.engine import Scorer, Study
from brierkit.engine.groups import Grouping, Rows
from brierkit.engine.references import option_sets

EXACT_UP_TO = 10_000_000  # input rows; past that, close forecasts are merged as they arrive
MOST_LINES = 1_000_000  # of merged values, unless that would leave a row under the fewest steps
STEPS = (200, 10_000)
DECIMALS = 12  # forecasts that agree this far are the same: 0.1 + 0.2 is 0.3


@dataclass(frozen=True)
class Plan:
    bins: Bins
    largest_weight: float
    apart: bool  # the questions share their options, so that each option is judged on its own
    grouping: Grouping
    pooled: bool
    steps: int | None  # on a large input: how many each row's forecasts are merged into
    clustered: bool  # units of evidence span shards, so no shard can finish its own buckets

    @classmethod
    def of(cls, study: Study, bins: Bins, pooled: bool) -> "Plan":
        questions, grouping, steps = study.data.questions, study.grouping, None
        if study.counts.rows_used > EXACT_UP_TO:
            entrants = grouping.entrants["group" if pooled else "rank"].n_unique()
            rows = entrants * max(grouping.question_labels.height, 1)
            steps = int(np.clip(MOST_LINES // rows, *STEPS))
        sets = option_sets(questions)[0][study.in_play]
        apart, clustered = len(np.unique(sets[sets > 0])) == 1, questions["cluster"].count() > 0
        return cls(bins, largest_weight(study), apart, grouping, pooled, steps, clustered)

    def rows(self, cells: pl.DataFrame) -> Rows:
        question, entrant = (cells[name].to_numpy() for name in ("question", "entrant"))
        return self.grouping.rows(question, entrant, self.pooled)

    def buckets(
        self, sums: pl.DataFrame, cells: pl.DataFrame, rows: Rows, key: Ints | None
    ) -> Buckets:
        """From `bucket_sums` of these cells, which have these evidence keys."""
        cell = sums["owner"].to_numpy()
        question = cells["question"].to_numpy()[cell] if self.pooled else None
        key = None if key is None else key[cell]
        return Buckets.of(sums, self.bins, rows.keys[rows.code][cell], question, key)


@dataclass(frozen=True)
class Gathered:
    """The shards' answers, joined.

    `values` has a line for each stated chance: its `cell`, `series` (0 for yes/no questions; then
    one for each shared option, or one for all), `p`, `weight`, the weight that came true (`yes`),
    and `squares`, the weight times its cell's.
    """

    study: Study
    plan: Plan
    cells: pl.DataFrame
    values: pl.DataFrame
    sums: list[pl.DataFrame]  # each cell's buckets, where its shard did not finish them
    finished: list[Buckets]
    counts: Counts

    @classmethod
    def of(cls, study: Study, bins: Bins, pooled: bool) -> "Gathered":
        plan, excluded, offset = Plan.of(study, bins, pooled), Counter[str](), 0
        cells, values, sums, finished = [], [], [], []
        for batch in study.batches(_shard, plan):
            for own, stated, buckets, reasons in batch:
                cells.append(own)
                values.append(stated.with_columns(stated["cell"] + offset))
                if isinstance(buckets, Buckets):
                    finished.append(buckets)
                else:
                    sums.append(buckets.with_columns(buckets["owner"] + offset))
                offset, excluded = offset + own.height, excluded + reasons
            if plan.steps:
                values = [_merged(pl.concat(values))]
                finished = finished and [Buckets.total(finished)]
        # Joining a large input's cells into one piece would hold them twice.
        tables = pl.concat(cells, rechunk=not plan.steps), pl.concat(values, rechunk=True)
        return cls(study, plan, *tables, sums, finished, study.counts.excluding(**excluded))

    @cached_property
    def rows(self) -> Rows:
        return self.plan.rows(self.cells)

    @cached_property
    def key(self) -> Ints | None:
        question = self.cells["question"].to_numpy()
        return evidence_key(self.study.data.questions, question, self.plan.pooled)

    @cached_property
    def units(self) -> Units:
        return Units.of(self.rows.code, self.cells["weight"].to_numpy(), len(self.rows), self.key)

    def total(self, values: Floats) -> Floats:
        """Sum the cells' values in each row."""
        return sum_by(self.rows.code, values, len(self.rows))

    @cached_property
    def weight(self) -> Floats:
        return self.total(self.cells["weight"].to_numpy())

    @cached_property
    def independent(self) -> Flags:
        """The rows in which each series has one chance for each unit of evidence."""
        return np.equal(self.total(self.cells["chances"].to_numpy()), self.units.count)

    def inflation(self, row: Ints, size: int) -> Floats:
        """The most by which shared outcomes can raise a variance that was summed over cells."""
        weight = self.cells["weight"].to_numpy()
        apart, units = Units.of(row, weight, size), Units.of(row, weight, size, self.key)
        overlap = apart.mean(self.cells["overlap"].to_numpy())
        return overlap * apart.effective_count / units.effective_count

    def buckets(self) -> pl.DataFrame:
        found = self.finished or [
            self.plan.buckets(pl.concat(self.sums), self.cells, self.rows, self.key)
        ]
        return found[0].table(self.plan.bins, self.rows.keys)


def distinct_values(scorer: Scorer, largest: float, most: int) -> Floats:
    """The chances that were stated, or enough of them to show that there are over `most`."""
    chances = Chances.of(scorer, Stated.of(scorer, largest), _ranked(scorer))
    return np.unique(chances.p.round(DECIMALS))[: most + 1]


def _ranked(scorer: Scorer) -> bool:
    return (scorer.setup.protocol.rule or "").startswith("rps")


def _shard(
    scorer: Scorer, plan: Plan
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | Buckets, Counter[str]]:
    own = scorer.own
    cells = pl.DataFrame(
        {
            "question": scorer.shard.windows.id[own.question],
            "entrant": own.entrant,
            "weight": cell_weights(scorer, plan.largest_weight),
            "score": scorer.happened(own.mean, own.question),
            # The checks ask only whether a cell is all filled in.
            "covered": np.where(own.forecast < 0, np.float32("nan"), np.float32(1)),
        }
    )
    stated = Stated.of(scorer, plan.largest_weight)
    chances = Chances.of(scorer, stated, _ranked(scorer))
    cell_weight, width = cells["weight"].to_numpy(), len(stated.values)
    events = max(width - _ranked(scorer), 1)
    forecasts = np.bincount(stated.cell, minlength=cells.height)
    cells = cells.with_columns(
        **cell_sums(stated, happened(scorer, stated), cell_weight),
        chances=(forecasts * (1 if plan.apart else events)).astype(np.uint32),
        # Splits rise and fall together. Options exclude each other, which at most doubles.
        overlap=pl.lit(events if _ranked(scorer) else min(events, 2), pl.UInt32),
    )
    share = event_weight(scorer.setup.protocol, width)
    columns = {
        "cell": chances.cell,
        "series": (chances.event * plan.apart + (scorer.shard.kind != "binary")).astype(np.int32),
        "p": chances.p.round(DECIMALS),
        "weight": chances.weight,
        "yes": chances.weight * chances.y,
        "squares": chances.weight * cell_weight[chances.cell] * share,
    }
    values, sums = pl.DataFrame(columns), bucket_sums(chances, chances.cell, plan.bins)
    if not plan.steps:
        return cells, values, sums, scorer.excluded()
    rows, p = plan.rows(cells), columns["p"]
    # The steps are finest near 0 and 1, and none crosses the edge of a bucket.
    step = (np.arcsin(np.sqrt(p)) * (2 / np.pi * plan.steps)).astype(np.int64) + plan.bins.of(p)
    values = _merged(values.with_columns(row=rows.keys[rows.code][chances.cell], step=step))
    key = cells["question"].to_numpy() if plan.pooled else None
    buckets = sums if plan.clustered else plan.buckets(sums, cells, rows, key)
    return cells, values, buckets, scorer.excluded()


def _merged(values: pl.DataFrame) -> pl.DataFrame:
    """One line for each row, series and step, at its mean and in the name of one of its cells."""
    mean = (pl.col("p") * pl.col("weight")).sum() / pl.col("weight").sum()
    return (
        values.group_by("row", "series", "step")
        .agg(pl.col("cell").first(), pl.col("weight", "yes", "squares").sum(), p=mean)
        .with_columns(pl.col("p").round(DECIMALS))
    )
