"""The leaders, with intervals."""

from dataclasses import replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard import ranks_by_score
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, GREY, Chart, marks
from brierkit.views.charts.shapes import MOST_DOTS, dot_plot, first_of, named, score_title


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the chart, of which there is none if nobody is ranked."""
    return {"leaderboard": leaders} if _ranked(findings).height else {}


def leaders(findings: Findings, most: int = MOST_DOTS) -> Chart:
    """Draw the first few ratings with their intervals, coloured by who could be the best."""
    ranked, protocol = _ranked(findings), findings.protocol
    method = protocol.method
    rows = named(replace(findings, rows=ranked), ranked.head(most))
    group = pl.format("Group {}: ", "group") if (ranked["group"] > 1).any() else pl.lit("")
    rows = rows.with_columns(
        name=pl.format("{}{}. {}", group, "rank", "name"),
        color=pl.when("could_be_first").then(pl.lit(BLUE)).otherwise(pl.lit(GREY)),
    )
    caption, measure, baselines = "Bars are 95% intervals.", score_title(protocol), {}
    by_score = ranks_by_score(ranked)
    shrunk = method == "adjusted" and not by_score
    if shrunk:
        caption = (
            "Each bar is the 95% interval of the adjusted score, which the tick marks. The "
            "dot is the rating: that score, pulled towards the average."
        )
    elif method == "pairwise":
        measure, baselines = "Relative skill (lower is better)", {"Average": 1.0}
    elif method not in ("adjusted", "score"):
        measure, baselines = f"Sum against the crowd ({protocol.direction})", {"The crowd": 0.0}
    if _overlap_hides_a_lead(ranked):
        caption += " Bars can overlap under a clear lead: ranks are judged question by question."
    chart = dot_plot(
        "The leaders" if ranked.height > most else "The ranking",
        caption + first_of(ranked, most=most),
        rows,
        measure,
        ("score" if by_score else "rating", "low", "high"),
        lines_at=baselines,
    )
    key = {}
    if GREY in rows["color"]:
        key = {"Could be the best": (BLUE, "circle"), "Clearly is not": (GREY, "circle")}
    if not shrunk:
        return replace(chart, key=key)
    tick = {"orient": "vertical", "size": 11, "thickness": 1.5, "opacity": 1}
    ticks = marks("tick", rows, tick, x="adjusted", y=pl.int_range(pl.len()), color="color")
    return replace(chart, key=key, layers=[ticks, *chart.layers])


def _overlap_hides_a_lead(ranked: pl.DataFrame) -> bool:
    """Say whether someone who is clearly not the best has an interval that meets the leader's."""
    low, high = pl.col("low"), pl.col("high")
    meets = (low <= high.first()) & (high >= low.first())
    return bool(ranked.select((meets & ~pl.col("could_be_first")).any()).item())


def _ranked(findings: Findings) -> pl.DataFrame:
    """Return the rows that have a rank. Under `--explain`, those are among the details."""
    return findings.details.get("standing", findings.rows).drop_nulls("rank")
