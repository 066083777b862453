"""Calibration buckets: how often things happened, by the chance that they were given."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.chances import Chances, WeightedForecasts
from brierkit.analyses.evidence import Series, evidence_key, find_series
from brierkit.analyses.pooled import largest_weight
from brierkit.arrays import Floats, Ints, dense, sum_by
from brierkit.data import Forecasts
from brierkit.engine import BatchScorer, Prepared
from brierkit.runtime import ColumnBuffer, Columns
from brierkit.stats import intervals
from brierkit.stats.calibration_error import EDGE_TOLERANCE, equal_width_bin
from brierkit.stats.units import Units

# The edges at which the lowest bucket is split in turn. The highest is split at 1 minus these.
TAIL_EDGES = np.array([0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001])
USUAL_BUCKETS = 10
RARE_SHARE = 0.75
FEWEST_TO_SPLIT = 200  # forecasts


@dataclass(frozen=True)
class Bins:
    """Buckets are [low, high), and the last is closed."""

    low: Floats
    high: Floats
    automatic: bool = False  # nobody asked for these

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
            return np.minimum(equal_width_bin(p, len(self)), len(self) - 1)
        # An edge close to 0, or to the one before it, must not swallow what lies under it.
        tolerance = np.minimum(EDGE_TOLERANCE, np.diff(self.low) / 2)
        return np.searchsorted(self.low[1:] - tolerance, p, "right")


def automatic_bins(data: Forecasts) -> Bins:
    """Make ten equal buckets, and more for an event that is rare or nearly sure.

    That is where the bucket at one end holds three quarters of the yes/no forecasts. It is then
    split again and again, while it holds most of them.
    """
    total, lowest, highest = np.sum(data.parts.gather(_tail_counts), axis=0)
    crowded = np.maximum(total[:-1] // 2 + 1, FEWEST_TO_SPLIT)
    low, high = (
        TAIL_EDGES[1:][(counts[:-1] >= crowded) & (counts[0] >= RARE_SHARE * total[0])]
        for counts in (lowest, highest)
    )
    edges = np.concatenate([np.arange(USUAL_BUCKETS + 1) / USUAL_BUCKETS, low, (1 - high).round(4)])
    return replace(Bins.between(np.sort(edges)), automatic=True)


def _tail_counts(part: Forecasts) -> Ints:
    """At each tail edge, count the forecasts on resolved questions: all, under and over."""
    resolved = part.questions["status"] == "resolved"
    table = part.forecasts
    p = table["p"] if "p" in table else pl.repeat(None, table.height, dtype=pl.Float64, eager=True)
    if not resolved.all():
        p = p.filter(resolved.gather(table["question"]))
    low, high = p.filter(p < TAIL_EDGES[0]).to_numpy(), p.filter(p > 0.899).to_numpy()
    lowest = [np.count_nonzero(low < edge - EDGE_TOLERANCE) for edge in TAIL_EDGES]
    highest = [np.count_nonzero(high >= 1 - edge - EDGE_TOLERANCE) for edge in TAIL_EDGES]
    return np.array([np.full(len(TAIL_EDGES), len(p)), lowest, highest])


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
    # Lines: the questions, the weighted forecasts, then `intervals.share_sums`. Last is the margin
    # that a series calls for, or 0. It does not add up, so a series' bucket is summed at once.
    sums: Floats

    @classmethod
    def of(
        cls,
        sums: Columns,
        bins: Bins,
        row: Ints,
        question: Ints | None,
        key: Ints | None,
        series: Series | None = None,
    ) -> "Buckets":
        """Add up the output of `bucket_sums` for each row and bucket.

        For each of `sums`, `row` is the key of its row and `key` is its `evidence_key`. Give its
        `question` too if a row may have one question twice in a bucket, so that it counts once,
        or if there is a `series`.
        """
        slot, code = dense(row * len(bins) + sums["bucket"])
        weight, p, y = sums["weight"], sums["p"], sums["y"]
        units = Units.of(code, weight, len(slot), key, rescale=False)
        asked = code if question is None else Units.of(code, weight, len(slot), question).row
        questions = np.bincount(asked, minlength=len(slot))
        weighted_p = sum_by(code, weight * p, len(slot))
        outcome_sums = intervals.share_sums(units, units.merged(y))
        margin = np.zeros(len(slot))
        if series is not None and question is not None:
            # Even in a declared series, a bucket of few questions keeps the usual interval.
            margin = np.nan_to_num(replace(series, declared=False).margin(units, y, question))
        return cls(slot, np.vstack([questions, weighted_p, outcome_sums, margin]))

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
        observed, low, high = intervals.share_of_sums(self.sums[2:-1])
        columns = {
            "row": np.searchsorted(keys, key),
            "low": bins.low[bucket],
            "high": bins.high[bucket],
            "n": self.sums[0].astype(np.int64),
            "mean_p": self.sums[1] / self.sums[3],
            "observed": observed,
            "observed_low": np.clip(observed - self.sums[-1], 0, low),
            "observed_high": np.clip(observed + self.sums[-1], high, 1),
        }
        return pl.DataFrame(columns)


def simple_buckets(prepared: Prepared, bins: Bins) -> pl.DataFrame:
    """Tabulate all the scored forecasts together, in these buckets."""
    buffer = ColumnBuffer(len(prepared.windows))
    for outputs in prepared.stream(_question_sums, bins, largest_weight(prepared)):
        buffer.extend(outputs)
    sums = buffer.columns()
    question = sums["owner"]
    key, row = evidence_key(prepared.data.questions, question), np.zeros_like(question)
    series = find_series(prepared)
    buckets = Buckets.of(sums, bins, row, question if series else None, key, series)
    return buckets.table(bins, row[:1]).drop("row")


def _question_sums(scorer: BatchScorer, bins: Bins, largest: float) -> Columns:
    """Compute a batch's `bucket_sums`, with the questions as the owners."""
    chances = Chances.of(scorer, WeightedForecasts.of(scorer, largest))
    sums = bucket_sums(chances, scorer.own.question[chances.cell], bins)
    return sums | {"owner": scorer.batch.windows.id[sums["owner"]]}
