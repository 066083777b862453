"""The calibration of forecasts of a number."""

from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import percent, span
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, DASHED, INK, Chart, axis, marks, percent_axis, reach
from brierkit.views.charts.shapes import BAR, DOT, colour_key, detail, diagonal, lines, texts


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts that have figures to draw, the default first."""
    found: dict[str, Drawing] = {"coverage": coverage, "ranks": ranks}
    return {name: draw for name, draw in found.items() if findings.details[name].height}


def coverage(findings: Findings) -> Chart:
    """Draw how often each central interval held the outcome, against its level."""
    rows, others = detail(findings, findings.details["coverage"])
    alone = findings.rows.height == 1

    def tip(row: dict[str, Any]) -> str:
        text = (
            f"{percent(row['level'])} intervals held {percent(row['observed'])} of outcomes "
            f"(95% interval {span(row['observed_low'], row['observed_high'], percent)})"
        )
        return text if alone else f"{row['name'][:100]}: {text}"

    caption = (
        "On the dashed line, as often as promised. Below it they were too narrow, and above it "
        "too wide."
    )
    layers = [diagonal()]
    if alone:
        caption += " Bars are 95% intervals."
        layers.append(
            marks("rule", rows, BAR, x="level", y="observed_low", y2="observed_high", color="color")
        )
    tips = texts(rows, tip)
    dots = marks("circle", rows, DOT, x="level", y="observed", color="color", description=tips)
    return Chart(
        "Did the intervals hold the outcome?",
        caption + others,
        rows,
        percent_axis("Coverage promised"),
        percent_axis("Outcomes inside"),
        [*layers, *lines(rows, x="level", y="observed"), dots],
        colour_key(rows),
        square=True,
    )


def ranks(findings: Findings) -> Chart:
    """Draw the rank histogram: bars for one row, and lines for several."""
    rows, others = detail(findings, findings.details["ranks"])
    # Bins between quantile levels differ in width, so only their densities compare.
    rows = rows.filter(pl.col("high") > pl.col("low")).with_columns(
        density=pl.col("share") / (pl.col("high") - pl.col("low"))
    )
    if findings.rows.height == 1:
        tips = texts(
            rows,
            lambda row: (
                f"{percent(row['share'])} of outcomes fell from "
                f"{span(row['low'], row['high'], percent)} of the way up the forecast"
            ),
        )
        style = {"color": BLUE, "opacity": 0.6, "x2Offset": -1}
        layers = [
            marks(
                "rect",
                rows,
                style,
                x="low",
                x2="high",
                y="density",
                y2={"datum": 0},
                description=tips,
            )
        ]
    else:
        steps = rows.with_columns(x=pl.concat_list("low", "high")).explode("x")
        layers = lines(steps, {"order": None}, x="x", y="density")
    even = marks("rule", pl.DataFrame({"y": [1.0]}), {"color": INK, "strokeDash": DASHED}, y="y")
    return Chart(
        "Where in the forecast did outcomes fall?",
        "A rank histogram: level with the dashed line is calibrated. A U means too narrow, a hump "
        f"too wide, and a tilt biased.{others}",
        rows,
        percent_axis("The outcome's percentile in the forecast"),
        axis("Times as often as expected", *reach(rows["density"], [0.0, 1.0])),
        [*layers, even],
        colour_key(rows),
        square=True,
    )
