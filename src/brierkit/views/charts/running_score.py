"""The score as the questions came in."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import number
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, ORANGE, Chart, axis, date_axis, marks, reach
from brierkit.views.charts.shapes import DOT, colour_key, coloured, lines, score_title, texts
from brierkit.views.documents.running_score import DATE_WORDS, dating

MOST_POINTS = 150  # on a line


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart of this analysis."""
    return {"running": running}


def running(findings: Findings) -> Chart:
    """Draw each row's score so far, and for a single row the reference's too."""
    keys = findings.rows.columns[: len(findings.protocol.by) + 1]
    rows, others = coloured(findings, findings.rows.with_columns(row=pl.struct(keys).rle_id()))
    last = rows.unique("row", keep="last", maintain_order=True)
    size = pl.len().over("row")
    remaining = size - 1 - pl.int_range(pl.len()).over("row")
    points = rows.filter(remaining % (size // MOST_POINTS + 1) == 0)
    caption = f"The score on all the questions up to then, so it swings most at first.{others}"
    if last.height == 1 and last["reference_score"][0] is not None:
        own = points.with_columns(score="matched_score", color=pl.lit(BLUE))
        name = pl.lit(findings.protocol.reference_name)
        theirs = points.with_columns(score="reference_score", color=pl.lit(ORANGE), name=name)
        points = pl.concat([own, theirs])
        if number(last["matched_score"][0], 9) != number(last["score"][0], 9):
            caption += " Both lines count only the moments at which both had a forecast."
    dated = not rows["time"].has_nulls()
    x = "time" if dated else "n"
    ends = points.unique("color", keep="last", maintain_order=True)
    tips = texts(ends, lambda row: f"{row['name'][:100]}: {number(row['score'])} in the end")
    return Chart(
        "The score so far",
        caption,
        findings.rows,
        date_axis(DATE_WORDS[dating(findings)][0])
        if dated
        else axis("Questions, in the order of the input", *reach(points["n"]), tickMinStep=1),
        axis(score_title(findings.protocol), *reach(points["score"])),
        [
            *lines(points, x=x, y="score"),
            marks("circle", ends, DOT, x=x, y="score", color="color", description=tips),
        ],
        colour_key(points),
    )
