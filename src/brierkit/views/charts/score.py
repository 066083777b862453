"""Scores against their reference."""

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.data import plural
from brierkit.views.blocks import number
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import BLUE, GREY, ORANGE, Chart, axis, marks, reach
from brierkit.views.charts.hits import hit_rates
from brierkit.views.charts.lead_time import is_by_lead_time, ordered_column, score_lines
from brierkit.views.charts.shapes import (
    MOST_DOTS,
    dot_plot,
    first_of,
    guides,
    named,
    score_title,
    texts,
)
from brierkit.views.documents.score import answered_different_questions, best_first, signed_skill
from brierkit.views.notes import nouns_of

SCORE = ("score", "low", "high")
INTERVALS = "Bars are 95% intervals."


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts that suit a scorecard. The first is the default."""
    rows = findings.rows
    found: dict[str, Drawing] = {"score": scores}
    if "hit_rate" in rows and not findings.protocol.transform:
        return {"hits": hit_rates, **found}
    if not rows["skill"].is_null().all():
        found["skill"] = skills
    if rows.height > 1 and rows["score"].is_finite().any():
        found["spread"] = spread
        if ordered_column(findings):
            found["lines"] = score_lines
        if is_by_lead_time(findings):
            return {"lines": score_lines, **found}
        if rows.height > 2 * MOST_DOTS:  # a dot plot would leave most rows out
            return {"spread": spread, **found}
    return found


def scores(findings: Findings) -> Chart:
    """Draw each row's score with its interval, beside the reference's score."""
    if findings.rows.height == 1:
        return _one_score(findings)
    rows = best_first(findings, "score", findings.protocol.higher_is_better)
    top = named(findings, rows.head(MOST_DOTS))
    caption, beside = INTERVALS, None
    if not top["reference_score"].is_null().all():
        beside = ("reference_score", findings.protocol.reference_name)
        caption += " Each diamond is the reference on that row's questions."
    if answered_different_questions(rows):
        caption += " They answered different questions, so only the leaderboard ranks them fairly."
    by = list(findings.protocol.by)
    if rows["forecaster"].count():
        by.append("forecaster")
    caption += first_of(rows, "first" if findings.protocol.by else "best")
    measure = score_title(findings.protocol)
    return dot_plot(f"Score by {' and '.join(by)}", caption, top, measure, SCORE, beside=beside)


def _one_score(findings: Findings) -> Chart:
    """Draw a single score beside those of the reference and of equal chances."""
    row = named(findings, findings.rows).row(0, named=True)
    name = "All forecasts" if "cells" in row and not findings.protocol.by else row["name"]
    lines = [(name, BLUE, *(row[column] for column in SCORE))]
    if row["reference_score"] is not None:
        if number(row["matched_score"], 9) != number(row["score"], 9):
            lines.append(("Where both stood", BLUE, row["matched_score"], None, None))
        lines.append((findings.protocol.reference_name, ORANGE, row["reference_score"], None, None))
    uniform = findings.details["overall"].row(0, named=True).get("uniform_score")
    if uniform is not None and findings.protocol.reference != "uniform":
        lines.append(("Equal chances", GREY, uniform, None, None))
    schema = {"name": pl.String, "color": pl.String, **dict.fromkeys(SCORE, pl.Float64)}
    return dot_plot(
        "The score, beside forecasts that take no skill" if len(lines) > 1 else "The score",
        f"On {plural(row['n'], nouns_of(findings).question)}. The bar is a 95% interval.",
        pl.DataFrame(lines, schema, orient="row"),
        score_title(findings.protocol),
        SCORE,
    )


def skills(findings: Findings) -> Chart:
    """Draw each row's skill with its interval."""
    rows = best_first(findings, "skill", higher_is_better=True)
    reference = findings.protocol.reference_name
    return dot_plot(
        "Skill: the share of the reference's error that was avoided",
        f"Reference: {reference}. 1 is perfect. {INTERVALS}{first_of(rows)}",
        named(findings, rows.head(MOST_DOTS)),
        "Skill (higher is better)",
        ("skill", "skill_low", "skill_high"),
        signed_skill,
        {"A tie": 0},
    )


def spread(findings: Findings) -> Chart:
    """Draw a histogram of the scores, with lines for the base rate and equal chances."""
    score = findings.rows["score"]
    finite = score.filter(score.is_finite()).to_numpy()
    counts, edges = np.histogram(finite, min(50, 5 + len(finite) // 4))
    bins = pl.DataFrame({"low": edges[:-1], "high": edges[1:], "n": counts})
    overall = findings.details["overall"].row(0, named=True)
    names = {"The base rate": "base_rate_score", "Equal chances": "uniform_score"}
    lines_at = {name: overall[key] for name, key in names.items() if overall.get(key) is not None}
    left, right = reach(edges.tolist(), list(lines_at.values()), margin=0.02)
    noun = "result" if findings.protocol.by else "forecaster"
    tips = texts(
        bins, lambda b: f"{number(b['low'])} to {number(b['high'])}: {plural(b['n'], noun)}"
    )
    bars = marks(
        "rect", bins, {"color": BLUE, "x2Offset": -1},
        x="low", x2="high", y="n", y2={"datum": 0}, description=tips,
    )  # fmt: skip
    caption = "Raw scores, each on the questions answered."
    if left_out := len(score) - len(finite):
        caption += f" Not drawn: {left_out:,} with no finite score."
    return Chart(
        f"How the {plural(len(score), noun)} scored",
        caption,
        bins,
        axis(score_title(findings.protocol), left, right, grid=False),
        axis(f"{noun.capitalize()}s", 0, counts.max() * 1.05, tickMinStep=1),
        [bars, *guides(lines_at, left, right)],
        height=220,
    )
