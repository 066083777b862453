"""Two forecasters: the difference between them, and each question."""

import math

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.rules.registry import rule_of
from brierkit.views.blocks import number, signed
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, Chart, axis, marks, reach
from brierkit.views.charts.shapes import (
    MOST_DOTS,
    diagonal,
    dot_plot,
    first_of,
    named,
    score_title,
    texts,
)

MOST_QUESTIONS = 1000


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts, of which there are none if no question is shared."""
    return {"difference": difference, "questions": questions} if findings.rows["n"].sum() else {}


def difference(findings: Findings) -> Chart:
    """Draw each row's difference with its interval."""
    a, b = (findings.rows[side][0][:60] for side in "ab")
    left, right = (b, a) if findings.protocol.higher_is_better else (a, b)
    measure = f"Difference: {rule_of(findings.protocol).short_title}"
    if findings.protocol.scale:
        measure += f", {findings.protocol.scale}"
    return dot_plot(
        f"{a} against {b}",
        f"The score of {a} minus that of {b}, where both forecast. Left of 0 favours {left}, "
        f"and right of it {right}. Bars are 95% intervals.{first_of(findings.rows)}",
        named(findings, findings.rows.head(MOST_DOTS), "Difference"),
        measure,
        ("difference", "low", "high"),
        signed,
        {"A tie": 0},
    )


def questions(findings: Findings) -> Chart:
    """Draw A's score against B's on each shared question, or on an even sample of many."""
    a, b = (findings.rows[side][0][:40] for side in "ab")
    every = findings.details["questions"]
    rows = every.filter(pl.all_horizontal(pl.col("score_a", "score_b").is_finite()))
    rows = rows.gather_every(max(math.ceil(rows.height / MOST_QUESTIONS), 1))
    low, high = reach(rows["score_a"], rows["score_b"])
    tips = texts(
        rows,
        lambda q: f"{q['question'][:100]}: {number(q['score_a'])} against {number(q['score_b'])}",
    )
    style = {"color": BLUE, "size": 35, "opacity": 0.5}
    side = "Below" if findings.protocol.higher_is_better else "Above"
    caption = f"{score_title(findings.protocol)}. {side} the dashed line, {a} did better."
    if rows.height < every.height:
        caption += f" Shown: {rows.height:,} of {every.height:,} questions."
    return Chart(
        "Question by question",
        caption,
        rows,
        axis(f"Score of {a}", low, high),
        axis(f"Score of {b}", low, high),
        [
            diagonal(low, high),
            marks("circle", rows, style, x="score_a", y="score_b", description=tips),
        ],
        square=True,
    )
