"""Accuracy by horizon."""

import json

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.horizons import HorizonFacts
from brierkit.views.blocks import number
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import DASHED, ORANGE, Chart, axis, marks, reach
from brierkit.views.charts.shapes import (
    DOT,
    LINE,
    colour_key,
    coloured,
    score_series,
    score_title,
    texts,
)

MOST_FIGURES = 6  # horizons whose scores are written beside their dots


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart of this analysis."""
    return {"horizons": by_horizon}


def by_horizon(findings: Findings) -> Chart:
    """Draw each row's score at each horizon, with its interval."""
    names = findings.rows["at"].unique(maintain_order=True).to_list()
    step = pl.int_range(pl.len())
    rows, others = coloured(findings, findings.rows.with_columns(row=step // len(names)))
    count = rows["row"].n_unique()
    # Series stand a little apart, so that their intervals do not hide each other.
    rows = rows.with_columns(x=step % len(names) + (step // len(names) - (count - 1) / 2) * 0.05)
    reference = rows.drop_nulls("reference_score") if count == 1 else rows.clear()
    bottom, top = reach(*rows.select("score", "low", "high"), reference["reference_score"])
    dashed = {"color": ORANGE, "strokeDash": DASHED}
    layers = [
        marks("line", reference, dashed, x="x", y="reference_score"),
        *score_series(rows, str, bottom, top, DOT | {"size": 110}),
    ]
    key = colour_key(rows)
    if count == 1 and len(names) <= MOST_FIGURES:
        style = {"align": "left", "dx": 8, "dy": -11, "fontWeight": "bold"}
        figures = texts(rows, lambda row: number(row["score"]))
        layers.append(marks("text", rows, style, x="x", y="score", text=figures))
    if reference.height:
        key = {"Score": (rows["color"][0], LINE), findings.protocol.reference_name: (ORANGE, LINE)}
    assert isinstance(findings.facts, HorizonFacts)
    before = all(horizon.timing.mode == "before" for horizon in findings.facts.horizons)
    x = axis(
        "Time before the close" if before else "When the forecast was read", -0.4, len(names) - 0.6,
        # A horizon's name has passed as a time, so it is safe in an expression.
        values=list(range(len(names))), labelExpr=f"{json.dumps(names)}[datum.value]",
        grid=False, tickCount=len(names),
    )  # fmt: skip
    caption = f"The same questions at every horizon. Bars are 95% intervals.{others}"
    y = axis(score_title(findings.protocol), bottom, top)
    return Chart("Accuracy by horizon", caption, findings.rows, x, y, layers, key, 240)
