"""Calibration buckets: how often things happened, by the chance that they were given."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.chances import Chances, Stated
from brierkit.analyses.evidence import evidence_key
from brierkit.analyses.pooled import largest_weight as largest_weight
from brierkit.arrays import Floats, Ints, dense, sum_by
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.batches import Columns
from brierkit.runtime import ColumnBuffer
from brierkit.stats import intervals
from brierkit.stats.units import Units

EDGE_TOLERANCE = 1e-9  # 0.3 and 1 - 0.9 are a little under the edges that they are meant to be on


@dataclass(frozen=True)
class Bins:
    """Buckets are [low, high), and the last is closed."""

    low: Floats
    high: Floats

    @classmethod
    def between(cls, edges: Floats) -> "Bins":
        return cls(edges[:-1], edges[1:])

    @classmethod
    def equal(cls, count: int) -> "Bins":
        return cls.between(np.arange(count + 1) / count)

    def __len__(self) -> int:
        return len(self.low)

    def of(self, p: Floats) -> Ints:
        if np.array_equal(self.low, np.arange(len(self)) / len(self)):
            return np.minimum(((p + EDGE_TOLERANCE) * len(self)).astype(np.int64), len(self) - 1)
        # An edge close to 0, or to the one before it, must not swallow what lies under it.
        tolerance = np.minimum(EDGE_TOLERANCE, np.diff(self.low) / 2)
        return np.searchsorted(self.low[1:] - tolerance, p, "right")


def bucket_sums(chances: Chances, owner: Ints, bins: Bins) -> Columns:
    """The weight, and the mean `p` and `y`, of each owner's chances in each bucket."""
    bucket, weight, p, y = bins.of(chances.p), chances.weight, chances.p, chances.y
    if not (owner[1:] > owner[:-1]).all():
        keys, unit = dense(owner * len(bins) + bucket)
        owner, bucket = np.divmod(keys, len(bins))
        weight, p, y = (sum_by(unit, x, len(keys)) for x in (weight, weight * p, weight * y))
        p, y = p / weight, y / weight
    return {"owner": owner, "bucket": bucket, "weight": weight, "p": p, "y": y}


@dataclass(frozen=True)
class Buckets:
    """Sums for each row's buckets that hold anything. Those of separate units add up."""

    slot: Ints  # the row's key times the number of buckets, plus the bucket
    sums: Floats  # lines: the questions, the weighted forecasts, then `intervals.share_sums`

    @classmethod
    def of(
        cls, sums: Columns, bins: Bins, row: Ints, question: Ints | None, key: Ints | None
    ) -> "Buckets":
        """Beside each of `sums` stand its row's key, its question if a row may have that question
        twice in a bucket, and its `evidence_key`.
        """
        slot, code = dense(row * len(bins) + sums["bucket"])
        weight, p, y = sums["weight"], sums["p"], sums["y"]
        units = Units.of(code, weight, len(slot), key, rescale=False)
        asked = code if question is None else Units.of(code, weight, len(slot), question).row
        lines = np.bincount(asked, minlength=len(slot)), sum_by(code, weight * p, len(slot))
        return cls(slot, np.vstack([*lines, intervals.share_sums(units, units.merged(y))]))

    @classmethod
    def total(cls, parts: list["Buckets"]) -> "Buckets":
        slot, code = dense(np.concatenate([part.slot for part in parts]))
        return cls(slot, sum_by(code, np.hstack([part.sums for part in parts]), len(slot)))

    def table(self, bins: Bins, keys: Ints) -> pl.DataFrame:
        """`keys` are those of the result's rows. `n` counts questions."""
        key, bucket = np.divmod(self.slot, len(bins))
        observed, low, high = intervals.share_of_sums(self.sums[2:])
        columns = {
            "row": np.searchsorted(keys, key),
            "low": bins.low[bucket],
            "high": bins.high[bucket],
            "n": self.sums[0].astype(np.int64),
            "mean_p": self.sums[1] / self.sums[3],
            "observed": observed,
            "observed_low": low,
            "observed_high": high,
        }
        return pl.DataFrame(columns)


def simple_buckets(prepared: Prepared, count: int = 10) -> pl.DataFrame:
    """Equal-width buckets over all of a study's scored forecasts."""
    bins = Bins.equal(count)
    stack = ColumnBuffer(len(prepared.windows))
    for outputs in prepared.stream(_question_sums, bins, largest_weight(prepared)):
        stack.extend(outputs)
    sums = stack.columns()
    question = sums["owner"]
    key, row = evidence_key(prepared.data.questions, question), np.zeros_like(question)
    return Buckets.of(sums, bins, row, None, key).table(bins, row[:1]).drop("row")


def _question_sums(scorer: BatchScorer, bins: Bins, largest: float) -> Columns:
    chances = Chances.of(scorer, Stated.of(scorer, largest))
    sums = bucket_sums(chances, scorer.own.question[chances.cell], bins)
    return sums | {"owner": scorer.batch.windows.id[sums["owner"]]}
