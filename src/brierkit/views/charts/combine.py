"""Each method of pooling, beside the best member."""

from dataclasses import replace

import polars as pl

from brierkit.analyses.combination.methods import BEST_MEMBER
from brierkit.analyses.findings import Findings
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, GREY, Chart
from brierkit.views.charts.shapes import MOST_DOTS, dot_plot, first_of, named, score_title, texts
from brierkit.views.documents.combine import row_name


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart of this analysis."""
    return {"methods": methods}


def methods(findings: Findings) -> Chart:
    """Draw each row's score with its interval, and a line at the average member's."""
    rows = named(findings, findings.rows.head(MOST_DOTS), "")
    group = pl.format("{}: ", "name") if findings.protocol.by else pl.lit("")
    rows = rows.with_columns(
        name=group + texts(rows, row_name),
        color=pl.when(method=BEST_MEMBER).then(pl.lit(GREY)).otherwise(pl.lit(BLUE)),
    )
    average = rows["average_member_score"]
    caption = "Bars are 95% intervals."
    if (rows["members"] > 1).any():
        caption += " The best member is picked with hindsight."
    one_average = not findings.protocol.by and average.is_finite().all(ignore_nulls=False)
    chart = dot_plot(
        "How good is the pool?",
        caption + first_of(findings.rows),
        rows,
        score_title(findings.protocol),
        ("score", "low", "high"),
        lines_at={"The average member": average[0]} if one_average else None,
    )
    return replace(
        chart, key={"A pool": (BLUE, "circle"), "A member": (GREY, "circle"), **chart.key}
    )
