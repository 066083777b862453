"""What calibration needs from the shards: cells, forecast values and bucket sums."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from brierkit.analyses.buckets import Bins, bucket_sums, bucket_table, largest_weight
from brierkit.analyses.calibration.significance import cell_sums
from brierkit.analyses.chances import Chances, Stated, cell_weights, event_weight, happened
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Flags, Floats, Ints, dense, sum_by
from brierkit.data import Counts
from brierkit.engine import Scorer, Study
from brierkit.engine.groups import Grouping, Rows
from brierkit.engine.references import option_sets

EXACT_UP_TO = 20_000_000  # input rows; past that, shards send sums on a grid, which are bounded
GRID = 10_000
DECIMALS = 12  # forecasts that agree this far are the same: 0.1 + 0.2 is 0.3


@dataclass(frozen=True)
class Plan:
    bins: Bins
    largest_weight: float
    apart: bool  # the questions share their options, so that each option is judged on its own
    merge: tuple[Grouping, bool] | None  # how cells make rows, where shards must merge values


@dataclass(frozen=True)
class Gathered:
    """The shards' answers, joined.

    `values` has a line for each stated chance: its `cell`, `series` (0 for yes/no questions; then
    one for each shared option, or one for all), `p`, `weight`, the weight that came true (`yes`),
    and `squares`, the weight times its cell's.
    """

    study: Study
    pooled: bool
    plan: Plan
    cells: pl.DataFrame
    values: pl.DataFrame
    sums: pl.DataFrame
    counts: Counts

    @classmethod
    def of(cls, study: Study, bins: Bins, pooled: bool) -> "Gathered":
        sets = option_sets(study.data.questions)[0][study.in_play]
        merge = (study.grouping, pooled) if study.counts.rows_used > EXACT_UP_TO else None
        plan = Plan(bins, largest_weight(study), len(np.unique(sets[sets > 0])) == 1, merge)
        cells, values, sums, excluded = zip(*study.map(_shard, plan), strict=True)
        offsets = np.cumsum([0, *map(len, cells)]).tolist()

        def joined(tables: tuple[pl.DataFrame, ...], cell: str) -> pl.DataFrame:
            moved = (t.with_columns(t[cell] + n) for t, n in zip(tables, offsets, strict=False))
            return pl.concat(moved, rechunk=True)

        tables = pl.concat(cells, rechunk=True), joined(values, "cell"), joined(sums, "owner")
        counts = study.counts.excluding(**dict(sum(excluded, Counter[str]())))
        return cls(study, pooled, plan, *tables, counts)

    @cached_property
    def rows(self) -> Rows:
        return self.study.rows(self.cells, self.pooled)

    @cached_property
    def key(self) -> Ints | None:
        question = self.cells["question"].to_numpy()
        return evidence_key(self.study.data.questions, question, self.pooled)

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
        cell = self.sums["owner"].to_numpy()
        question = self.cells["question"].to_numpy()[cell] if self.pooled else None
        key = None if self.key is None else self.key[cell]
        return bucket_table(self.sums, self.plan.bins, self.rows.code[cell], question, key)


def question_counts(cells: pl.DataFrame, rows: Rows, pooled: bool) -> Ints:
    row = rows.code
    if pooled:
        row = dense(cells["question"].to_numpy() * len(rows) + row)[0] % max(len(rows), 1)
    return np.bincount(row, minlength=len(rows))


def distinct_values(scorer: Scorer, largest: float, most: int) -> Floats:
    """The chances that were stated, or enough of them to show that there are over `most`."""
    chances = Chances.of(scorer, Stated.of(scorer, largest), _ranked(scorer))
    return np.unique(chances.p.round(DECIMALS))[: most + 1]


def _ranked(scorer: Scorer) -> bool:
    return (scorer.setup.protocol.rule or "").startswith("rps")


def _shard(
    scorer: Scorer, plan: Plan
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, Counter[str]]:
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
        chances=forecasts * (1 if plan.apart else events),
        # Splits rise and fall together. Options exclude each other, which at most doubles.
        overlap=events if _ranked(scorer) else min(events, 2),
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
    values = pl.DataFrame(columns)
    if plan.merge:
        values = _merged(values, cells, plan)
    return cells, values, bucket_sums(chances, chances.cell, plan.bins), scorer.excluded()


def _merged(values: pl.DataFrame, cells: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """One line for each row, series and step of the grid, in the name of one of its cells."""
    assert plan.merge is not None
    grouping, pooled = plan.merge
    row = grouping.rows(cells["question"].to_numpy(), cells["entrant"].to_numpy(), pooled).code
    step = (pl.col("p") * GRID).round() / GRID
    return (
        values.with_columns(row=row[values["cell"].to_numpy()], p=step)
        .group_by("row", "series", "p", maintain_order=True)
        .agg(pl.col("cell").first(), pl.col("weight", "yes", "squares").sum())
        .select(values.columns)
    )
