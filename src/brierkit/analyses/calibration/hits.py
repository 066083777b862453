"""How often a log's intervals held the actual value, and how much wider they should have been.

Every figure is free of the questions' units, so none counts for more by having larger numbers.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from brierkit.analyses.calibration.diagnosis import CLEAR
from brierkit.analyses.calibration.numeric import mean_share
from brierkit.analyses.evidence import Series, evidence_key, find_series
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import largest_weight
from brierkit.arrays import Floats, Ints, count_by, dense, ratio
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.groups import Rows
from brierkit.engine.steps import alone
from brierkit.stats.intervals import TAIL, bounded_mean
from brierkit.stats.units import Units

# The columns that a score and a calibration gain.
HIT_COLUMNS = (
    *("stated", "hit_rate", "hit_rate_low", "hit_rate_high", "below", "above"),
    *("widen_by", "widen_by_low", "widen_by_high", "finding"),
)
FIGURES = ("stated", "below", "above", "on_end", "distance", "low", "high")
LOPSIDED_TAIL = 0.005  # this test comes on top of that of the hit rate
FURTHEST = 1e100  # the distance of a miss from an interval of no width


@dataclass(frozen=True)
class Hits:
    """The hit rates of a log's intervals."""

    # For each row: its labels, `n`, `units`, the `HIT_COLUMNS`, and `lopsided`, which is "above" or
    # "below" if clearly more misses fell on that side.
    rows: pl.DataFrame
    levels: pl.DataFrame  # the same figures for each `row` and stated confidence

    @classmethod
    def of(cls, findings: Findings) -> "Hits | None":
        """Return the hit rates that `with_hits` added to some findings, if it did."""
        if "hits" not in findings.details:
            return None
        return cls(findings.details["hits"], findings.details["hit_levels"])


def intervals_of(prepared: Prepared) -> Prepared | None:
    """Prepare a log's intervals, whichever kind is being scored. None if it has none."""
    if not prepared.data.has_intervals:
        return None
    if prepared.protocol.numeric:
        return prepared
    questions = prepared.data.questions
    if questions.filter(kind="quantile", status="resolved").is_empty():
        return None
    asked = replace(prepared.asked, rule="interval", scale=None, multi=None, floor=None)
    return prepared.under(replace(asked, reference="base-rate", before_first="skip"))


def interval_cells(prepared: Prepared) -> pl.DataFrame:
    """List each answer's first interval: its `question`, `entrant`, `weight` and `FIGURES`.

    `distance` is that of the actual value from the interval's middle, in half widths. Repeated
    samples are one answer, with the mean of their figures, and `distances` has each one's own.
    """
    return pl.concat(prepared.first_forecasts().map(_batch_cells, largest_weight(prepared)))


def measure_hits(prepared: Prepared, pooled: bool) -> Hits:
    """Measure each row's hit rate against its stated confidence, overall and at each level."""
    cells, series = interval_cells(prepared), find_series(prepared)
    rows = prepared.rows(cells, pooled)
    levels, level = np.unique(cells["stated"].to_numpy().round(6), return_inverse=True)
    keys, line = dense(rows.code * len(levels) + level)
    by_level = _figures(prepared, cells, line, len(keys), series)
    return Hits(
        _with_findings(rows, _figures(prepared, cells, rows.code, len(rows), series)),
        by_level.with_columns(row=keys // max(len(levels), 1)),
    )


def with_hits(findings: Findings, prepared: Prepared, pooled: bool) -> Findings:
    """Add the hit rates of a log's intervals to a result's details.

    Where the intervals are what was scored, its rows gain the `HIT_COLUMNS` too.
    """
    intervals = intervals_of(prepared)
    if intervals is None:
        return findings
    hits = measure_hits(intervals, pooled)
    details = {**findings.details, "hits": hits.rows, "hit_levels": hits.levels}
    if not prepared.protocol.numeric:
        return replace(findings, details=details)
    labels = hits.rows.columns[: len(prepared.protocol.by) + 1]
    rows = findings.rows.drop("finding", strict=False).join(
        hits.rows.select(*labels, *HIT_COLUMNS),
        on=labels,
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    return replace(findings, rows=rows, details=details)


def without_hits(findings: Findings) -> Findings:
    """Drop the hit rates from a result on probabilities, where they are shown apart."""
    if findings.protocol.numeric or Hits.of(findings) is None:
        return findings
    kept = findings.details.keys() - {"hits", "hit_levels"}
    return replace(findings, details={name: findings.details[name] for name in kept})


def _with_findings(rows: Rows, figures: pl.DataFrame) -> pl.DataFrame:
    """Label the rows, and name each one's fault. A value on an end counts against neither."""
    stated = pl.col("stated")
    finding = (
        pl.when(pl.col("hit_rate_high") < stated)
        .then(pl.lit("too narrow"))
        .when(pl.col("strictly_inside_low") > stated)
        .then(pl.lit("too wide"))
        .otherwise(pl.lit(CLEAR))
    )
    return rows.table(**figures.with_columns(finding=finding).to_dict())


def _figures(
    prepared: Prepared, cells: pl.DataFrame, row: Ints, size: int, series: Series | None
) -> pl.DataFrame:
    """Compute the hit rate, the misses on each side and the widening of each group of cells."""
    question, weight = cells["question"].to_numpy(), cells["weight"].to_numpy()
    below, above = cells["below"].to_numpy(), cells["above"].to_numpy()
    units = Units.of(row, weight, size, evidence_key(prepared.data.questions, question, True))
    stated = units.mean(units.merged(cells["stated"].to_numpy())).round(10)
    hit = 1 - below - above
    rate, low, high = mean_share(units, hit, question, series)
    _, inside_low, _ = mean_share(units, hit - cells["on_end"].to_numpy(), question, series)
    tilt = bounded_mean(units, units.merged(above - below), -1.0, 1.0)
    if series is not None:
        tilt = series.widened(tilt, units, above - below, question)
    tilt_low, tilt_high = tilt.limits(LOPSIDED_TAIL)
    side = np.select([tilt_low > 0, tilt_high < 0], [1, 2])
    figures = {
        "n": count_by(Units.of(row, weight, size, question).row, size),
        "units": units.count,
        "stated": stated,
        "hit_rate": rate,
        "hit_rate_low": low,
        "hit_rate_high": high,
        "strictly_inside_low": inside_low,
        "below": units.mean(units.merged(below)),
        "above": units.mean(units.merged(above)),
        "lopsided": pl.Series([None, "above", "below"]).gather(side),
        **_widening(cells.with_columns(row=row), stated, units.effective_count),
    }
    return pl.DataFrame(figures, nan_to_null=True)


def _widening(cells: pl.DataFrame, stated: Floats, count: Floats) -> dict[str, Floats]:
    """Find the least factor on the widths that makes each row's hit rate reach its confidence.

    It is a quantile of the distances. Its limits are the order statistics that the binomial
    distribution gives, for `count` units, and are NaN where there are too few.
    """
    distances = pl.col("distances")
    cells = cells.select("row", weight=pl.col("weight") / distances.list.len(), distance=distances)
    cells = cells.explode("distance", empty_as_null=False)
    share = pl.col("weight").cum_sum() / pl.col("weight").sum()
    cells = cells.sort("row", "distance").with_columns(share=share.over("row"))
    row = cells["row"].to_numpy()

    def quantile(wanted: Floats) -> Floats:
        reached = cells.filter(cells["share"].to_numpy() >= wanted[row] - 1e-9)
        first = reached.unique("row", keep="first")
        found = np.full(len(wanted), np.nan)
        found[first["row"].to_numpy()] = first["distance"].to_numpy()
        return np.where(found >= FURTHEST, np.inf, found)

    low, high = (np.ceil(special.bdtrik(tail, count, stated)) for tail in (TAIL, 1 - TAIL))
    return {
        "widen_by": quantile(stated),
        "widen_by_low": quantile(np.where(low > 0, low / count, np.nan)),
        "widen_by_high": quantile((high + 1) / count),
    }


def _batch_cells(scorer: BatchScorer, largest: float) -> pl.DataFrame:
    """Work out `interval_cells` for one batch."""
    batch, spans = scorer.batch, scorer.spans
    figures = np.empty((len(FIGURES), 0))
    if batch.levels is not None:
        values, y = scorer.predictions(spans), batch.windows.outcome[spans.question]
        low, high = values[0], np.nanmax(values, axis=0)
        stated = 1 - 2 * batch.levels[0, spans.forecast]
        off = np.abs(2 * y - low - high)
        distance = np.where(high > low, ratio(off, high - low), np.where(off > 0, FURTHEST, 0))
        on_end = (y == low) | (y == high)
        distance = np.where(on_end & (high > low), 1, distance.round(9))  # less rounding error
        figures = np.array([stated, y < low, y > high, on_end, distance, low, high])
    cells = scorer.cell_means((spans, alone(spans, figures)))
    keys = {
        **scorer.cell_ids(cells),
        "weight": cells.share * (batch.windows.weight / largest)[cells.question],
    }
    table = pl.DataFrame(keys | dict(zip(FIGURES, cells.mean, strict=True)))
    samples = {
        "question": batch.windows.id[spans.question],
        "entrant": spans.entrant,
        "distances": figures[FIGURES.index("distance")],
    }
    answer = ["question", "entrant"]
    by_answer = pl.DataFrame(samples).group_by(answer).agg("distances")
    return table.filter(pl.col("weight") > 0).join(by_answer, answer, maintain_order="left")
