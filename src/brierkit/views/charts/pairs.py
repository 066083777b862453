"""Every pair of several forecasters: the difference between their scores."""

from dataclasses import replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import signed
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, GREY, Chart
from brierkit.views.charts.shapes import dot_plot, first_of, named, score_name

MOST_PAIRS = 45  # those of ten forecasters


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart, unless no pair shares a question."""
    return {"pairs": pairs} if findings.rows["n"].sum() else {}


def pairs(findings: Findings) -> Chart:
    """Draw each pair's difference with its corrected interval."""
    rows = named(findings, findings.rows.head(MOST_PAIRS), "")
    group = pl.format("{}: ", "name") if findings.protocol.by else pl.lit("")
    rows = rows.with_columns(
        name=pl.format("{}{} − {}", group, "a", "b"),
        color=pl.when(verdict="undecided").then(pl.lit(GREY)).otherwise(pl.lit(BLUE)),
    )
    side = "Right" if findings.protocol.higher_is_better else "Left"
    chart = dot_plot(
        "Every pair of forecasters",
        f"The first one's score minus the second's, where both forecast. {side} of 0 favours the "
        "first. Bars are 95% intervals, corrected for the number of pairs."
        + first_of(findings.rows, most=MOST_PAIRS),
        rows,
        f"Difference: {score_name(findings.protocol)} ({side.lower()} favours the first)",
        ("difference", "low", "high"),
        signed,
        {"A tie": 0},
    )
    return replace(
        chart, key={"A clear difference": (BLUE, "circle"), "Undecided": (GREY, "circle")}
    )
