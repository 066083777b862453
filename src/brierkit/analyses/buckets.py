"""Calibration buckets: how often things happened, by the chance that they were given."""

import numpy as np
import polars as pl

from brierkit.analyses import intervals
from brierkit.analyses.units import Units, evidence_key
from brierkit.arrays import Floats, Ints, dense
from brierkit.engine import Scorer, Study

EDGE_TOLERANCE = 1e-9  # 0.3 and 1 - 0.9 are a little under the edges that they are meant to be on


def weighted_chances(scorer: Scorer) -> pl.DataFrame:
    """Every own scored probability `p`, its 0/1 result `y`, and the weight it has in the score.

    A yes/no forecast gives one row, with option -1; any other gives a row for each option.
    """
    spans, windows = scorer.spans, scorer.shard.windows
    cells = scorer.tally_spans()
    cell = np.cumsum(spans.cell_starts()) - 1
    weight = (cells.share * windows.weight[cells.question] / cells.ticks)[cell] * (
        spans.end - spans.start
    )
    p, outcome = np.atleast_2d(scorer.predictions(spans)), scorer.outcome(spans.question)
    binary = scorer.shard.kind == "binary"
    options = np.arange(len(p))[:, None] - binary
    columns = {
        "question": windows.id[spans.question],
        "entrant": spans.entrant,
        "option": options,
        "p": p,
        "y": (outcome == (1 if binary else options)).astype(np.float64),
        "weight": weight,
    }
    return pl.DataFrame({name: np.broadcast_to(x, p.shape).ravel() for name, x in columns.items()})


def bucket_of(p: Floats, edges: Floats) -> Ints:
    """Buckets are [low, high), and the last is closed."""
    return np.searchsorted(edges[1:-1], p + EDGE_TOLERANCE, "right")


def simple_buckets(study: Study, count: int = 10) -> pl.DataFrame:
    """Equal-width buckets over all of a study's scored forecasts. `n` counts questions."""
    edges = np.arange(count + 1) / count
    chances = pl.concat(study.map(_bucket_sums, edges))
    used, row = dense(chances["bucket"].to_numpy())
    key = evidence_key(study.data.questions, chances["question"].to_numpy())
    units = Units.of(row, chances["weight"].to_numpy(), len(used), key)
    observed = intervals.bounded_mean(units, units.merged(chances["y"].to_numpy()), 0.0, 1.0)
    columns = {
        "low": edges[used],
        "high": edges[used + 1],
        "n": np.bincount(row),
        "mean_p": units.mean(units.merged(chances["p"].to_numpy())),
        "observed": observed.value,
        "observed_low": observed.low,
        "observed_high": observed.high,
    }
    return pl.DataFrame(columns)


def _bucket_sums(scorer: Scorer, edges: Floats) -> pl.DataFrame:
    chances = weighted_chances(scorer).filter(pl.col("weight") > 0)
    bucket = bucket_of(chances["p"].to_numpy(), edges)
    weight = chances["weight"].to_numpy()
    keys, unit = dense(chances["question"].to_numpy() * len(edges) + bucket)
    units = Units.of(unit, weight, len(keys))
    question, bucket = np.divmod(keys, len(edges))
    means = {name: units.mean(chances[name].to_numpy()) for name in ("p", "y")}
    total = np.bincount(unit, weight).astype(np.float64)
    return pl.DataFrame({"question": question, "bucket": bucket, "weight": total, **means})
