"""Calibration buckets: how often things happened, by the chance that they were given."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses.chances import Chances, Stated
from brierkit.analyses.evidence import evidence_key
from brierkit.analyses.pooled import largest_weight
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
        """Make a bucket between each pair of neighbouring edges."""
        return cls(edges[:-1], edges[1:])

    @classmethod
    def equal(cls, count: int) -> "Bins":
        """Cut the range from 0 to 1 into buckets of equal width."""
        return cls.between(np.arange(count + 1) / count)

    def __len__(self) -> int:
        return len(self.low)

    def of(self, p: Floats) -> Ints:
        """Find the bucket of each probability."""
        if np.array_equal(self.low, np.arange(len(self)) / len(self)):
            return np.minimum(((p + EDGE_TOLERANCE) * len(self)).astype(np.int64), len(self) - 1)
        # An edge close to 0, or to the one before it, must not swallow what lies under it.
        tolerance = np.minimum(EDGE_TOLERANCE, np.diff(self.low) / 2)
        return np.searchsorted(self.low[1:] - tolerance, p, "right")


def bucket_sums(chances: Chances, owner: Ints, bins: Bins) -> Columns:
    """Compute the weight, and the mean `p` and `y`, of each owner's chances in each bucket.

    An owner is whatever the chances are gathered by, such as their cell or their question.
    """
    bucket, weight, p, y = bins.of(chances.p), chances.weight, chances.p, chances.y
    one_chance_each = (owner[1:] > owner[:-1]).all()
    if not one_chance_each:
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
        """Add up the output of `bucket_sums` for each row and bucket.

        For each of `sums`, `row` is the key of its row and `key` is its `evidence_key`. Give its
        `question` too if a row may have one question twice in a bucket, so that it counts once.
        """
        slot, code = dense(row * len(bins) + sums["bucket"])
        weight, p, y = sums["weight"], sums["p"], sums["y"]
        units = Units.of(code, weight, len(slot), key, rescale=False)
        asked = code if question is None else Units.of(code, weight, len(slot), question).row
        questions = np.bincount(asked, minlength=len(slot))
        weighted_p = sum_by(code, weight * p, len(slot))
        outcome_sums = intervals.share_sums(units, units.merged(y))
        return cls(slot, np.vstack([questions, weighted_p, outcome_sums]))

    @classmethod
    def total(cls, parts: list["Buckets"]) -> "Buckets":
        """Add up the sums of separate batches."""
        slot, code = dense(np.concatenate([part.slot for part in parts]))
        return cls(slot, sum_by(code, np.hstack([part.sums for part in parts]), len(slot)))

    def table(self, bins: Bins, keys: Ints) -> pl.DataFrame:
        """Tabulate each bucket's questions (`n`), mean forecast and observed share, with limits.

        `keys` are those of the result's rows.
        """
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
    """Tabulate all the scored forecasts together, in buckets of equal width."""
    bins = Bins.equal(count)
    buffer = ColumnBuffer(len(prepared.windows))
    for outputs in prepared.stream(_question_sums, bins, largest_weight(prepared)):
        buffer.extend(outputs)
    sums = buffer.columns()
    question = sums["owner"]
    key, row = evidence_key(prepared.data.questions, question), np.zeros_like(question)
    return Buckets.of(sums, bins, row, None, key).table(bins, row[:1]).drop("row")


def _question_sums(scorer: BatchScorer, bins: Bins, largest: float) -> Columns:
    """Compute a batch's `bucket_sums`, with the questions as the owners."""
    chances = Chances.of(scorer, Stated.of(scorer, largest))
    sums = bucket_sums(chances, scorer.own.question[chances.cell], bins)
    return sums | {"owner": scorer.batch.windows.id[sums["owner"]]}
