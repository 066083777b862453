"""Scores along a `--by` column of numbers, such as lead time: a line for each forecaster."""

import re
from dataclasses import replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.charts.chart import Chart, axis, reach
from brierkit.views.charts.shapes import (
    colour_key,
    coloured,
    score_series,
    score_title,
)

LEAD_TIME = re.compile(r"(?i)(?<![a-z])(horizon|lead(time)?|ahead|steps?|fhr|fxx)(?![a-z])")
MOST_TICKS = 12  # values that each get a tick
MOST_ROOM = 0.75  # for intervals beyond the scores, as a share of the scores' range
MOST_STEPS = 400
DODGE = 0.008  # of the axis, between series, so that their intervals do not hide each other


def ordered_column(findings: Findings) -> str | None:
    """Find a `--by` column that holds several numbers, preferring one named as a lead time."""
    found = []
    for name, column in zip(findings.protocol.by, findings.rows, strict=False):
        values = _as_numbers(column.unique().drop_nulls())
        if 2 <= len(values) <= MOST_STEPS and values.is_finite().fill_null(False).all():
            found.append(name)
    return next((name for name in found if LEAD_TIME.search(name)), found[0] if found else None)


def is_by_lead_time(findings: Findings) -> bool:
    """Say whether the scores are grouped by a lead time, for which lines are the first choice."""
    return bool(LEAD_TIME.search(ordered_column(findings) or ""))


def _as_numbers(labels: pl.Series) -> pl.Series:
    """Read labels as numbers, with null for any that is not one."""
    return labels.cast(pl.String).cast(pl.Float64, strict=False)


def score_lines(findings: Findings) -> Chart:
    """Draw the score against the ordered column, with a line for each other label."""
    name = ordered_column(findings)
    assert name is not None
    by = findings.protocol.by
    keys = findings.rows.columns[: len(by)]
    across = keys.pop(by.index(name))
    series = findings.rows.select(*keys, "forecaster").unique(maintain_order=True)
    rows = findings.rows.join(
        series.with_row_index("row"), series.columns, nulls_equal=True, maintain_order="left"
    )
    rows = rows.with_columns(at=_as_numbers(rows[across]), n=pl.col("n").sum().over("row"))
    others = replace(findings.protocol, by=tuple(other for other in by if other != name))
    rows, left_out = coloured(replace(findings, protocol=others), rows.drop_nulls("at"))

    steps = rows["at"].unique().sort().to_list()
    left, right = reach(steps, margin=0.06)
    left = min(left, steps[0] - (right - steps[-1]))
    place = pl.col("row").rank("dense") - (rows["row"].n_unique() + 1) / 2
    rows = rows.with_columns(x=pl.col("at") + place * DODGE * (right - left))
    # A few very wide intervals must not flatten the lines.
    least, most = reach(rows["score"], margin=MOST_ROOM)
    bottom, top = reach(rows["score"], *rows.select(pl.col("low", "high").clip(least, most)))
    layers = score_series(rows, "{:g}".format, bottom, top)
    x = axis(name, left, right, grid=False)
    if len(steps) <= MOST_TICKS:
        x["axis"] |= {"values": steps, "format": "~g"}
    caption = "Each dot is on its own group's questions. Bars are 95% intervals, cut at the edge."
    caption += left_out
    y = axis(score_title(findings.protocol), bottom, top)
    return Chart(f"Score by {name}", caption, findings.rows, x, y, layers, colour_key(rows))
