"""Calibration buckets: how often things happened, by the chance that they were given."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.analyses import intervals
from brierkit.analyses.chances import Chances, Stated
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, dense, sum_by
from brierkit.engine import Scorer, Study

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


def bucket_sums(chances: Chances, owner: Ints, bins: Bins) -> pl.DataFrame:
    """The weight, and the mean `p` and `y`, of each owner's chances in each bucket."""
    bucket, weight, p, y = bins.of(chances.p), chances.weight, chances.p, chances.y
    if not (owner[1:] > owner[:-1]).all():
        keys, unit = dense(owner * len(bins) + bucket)
        owner, bucket = np.divmod(keys, len(bins))
        weight, p, y = (sum_by(unit, x, len(keys)) for x in (weight, weight * p, weight * y))
        p, y = p / weight, y / weight
    return pl.DataFrame({"owner": owner, "bucket": bucket, "weight": weight, "p": p, "y": y})


def bucket_table(
    sums: pl.DataFrame, bins: Bins, row: Ints, question: Ints | None, key: Ints | None
) -> pl.DataFrame:
    """Each row's buckets that hold anything. `n` counts questions.

    Beside each of `sums` stand its result row, its question if a row may have that question
    twice in a bucket, and its `evidence_key`.
    """
    used, code = dense(row * len(bins) + sums["bucket"].to_numpy())
    weight = sums["weight"].to_numpy()
    units = Units.of(code, weight, len(used), key)
    observed = intervals.bounded_mean(units, units.merged(sums["y"].to_numpy()), 0.0, 1.0)
    asked = code if question is None else Units.of(code, weight, len(used), question).row
    row, bucket = np.divmod(used, len(bins))
    columns = {
        "row": row,
        "low": bins.low[bucket],
        "high": bins.high[bucket],
        "n": np.bincount(asked, minlength=len(used)),
        "mean_p": units.mean(units.merged(sums["p"].to_numpy())),
        "observed": observed.value,
        "observed_low": observed.low,
        "observed_high": observed.high,
    }
    return pl.DataFrame(columns)


def simple_buckets(study: Study, count: int = 10) -> pl.DataFrame:
    """Equal-width buckets over all of a study's scored forecasts."""
    bins = Bins.equal(count)
    sums = pl.concat(study.map(_question_sums, bins, largest_weight(study)))
    question = sums["owner"].to_numpy()
    key = evidence_key(study.data.questions, question)
    return bucket_table(sums, bins, np.zeros_like(question), None, key).drop("row")


def largest_weight(study: Study) -> float:
    """What question weights are divided by, so that huge ones do not overflow."""
    return float(study.windows.weight[study.in_play].max(initial=0)) or 1.0


def _question_sums(scorer: Scorer, bins: Bins, largest: float) -> pl.DataFrame:
    chances = Chances.of(scorer, Stated.of(scorer, largest))
    sums = bucket_sums(chances, scorer.own.question[chances.cell], bins)
    return sums.with_columns(owner=scorer.shard.windows.id[sums["owner"].to_numpy()])
