"""The leaders, with intervals."""

from dataclasses import replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, GREY, Chart
from brierkit.views.charts.shapes import MOST_DOTS, dot_plot, first_of, named, score_title


def drawings(findings: Findings) -> dict[str, Drawing]:
    return {"leaderboard": leaders} if _ranked(findings).height else {}


def leaders(findings: Findings) -> Chart:
    ranked, protocol = _ranked(findings), findings.protocol
    method = protocol.words["method"].partition(".")[0]
    rows = named(replace(findings, rows=ranked), ranked.head(MOST_DOTS))
    group = pl.format("Group {}: ", "group") if (ranked["group"] > 1).any() else pl.lit("")
    rows = rows.with_columns(
        name=pl.format("{}{}. {}", group, "rank", "name"),
        color=pl.when("could_be_first").then(pl.lit(BLUE)).otherwise(pl.lit(GREY)),
    )
    caption, measure, ties = "Bars are 95% intervals.", score_title(protocol), {}
    if method == "adjusted":
        caption = "Dots are ratings. Bars are 95% intervals of the adjusted score behind each."
    elif method == "pairwise":
        measure, ties = "Relative skill (lower is better)", {"Average": 1.0}
    elif method != "score":
        measure, ties = f"Sum against the crowd ({protocol.direction})", {"The crowd": 0.0}
    chart = dot_plot(
        "The leaders" if ranked.height > MOST_DOTS else "The ranking",
        caption + first_of(ranked),
        rows,
        measure,
        ("rating", "low", "high"),
        lines_at=ties,
    )
    key = {"Could be the best": BLUE, "Clearly is not": GREY}
    return replace(chart, key={k: (c, "circle") for k, c in key.items() if c in rows["color"]})


def _ranked(findings: Findings) -> pl.DataFrame:
    return findings.details.get("standing", findings.rows).drop_nulls("rank")
