"""The score and overconfidence, period by period."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import day, number
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import DASHED, MUTED, Chart, axis, date_axis, marks, reach
from brierkit.views.charts.shapes import BAR, DOT, colour_key, detail, lines, score_title, texts
from brierkit.views.documents.trend import OVERCONFIDENCE, gap_name

EACH_DOT = "Each dot is the mean of one period."


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts that have figures to draw, the default first."""
    periods = findings.details["periods"]
    found: dict[str, Drawing] = {}
    if periods["gap"].is_finite().any():
        found["trend"] = score_trend
    if periods["overconfidence"].is_finite().any():
        found["overconfidence"] = overconfidence_trend
    return found


def score_trend(findings: Findings) -> Chart:
    """Draw the score, less the reference's if every row has one."""
    title, protocol = "Is the score changing?", findings.protocol
    if findings.rows["compared"].all():
        return _by_period(findings, title, "gap", gap_name(protocol), f"; {protocol.direction}")
    return _by_period(findings, title, "score", score_title(protocol))


def overconfidence_trend(findings: Findings) -> Chart:
    """Draw the confidence stated, less how often it was right."""
    title, name = "Is calibration changing?", "overconfidence"
    return _by_period(findings, title, name, "Overconfidence", f": {OVERCONFIDENCE}")


def _by_period(findings: Findings, title: str, name: str, measure: str, meaning: str = "") -> Chart:
    """Draw a figure for each period. One with a `meaning` is a difference, so 0 is marked."""
    rows, others = detail(findings, findings.details["periods"])
    tips = texts(
        rows,
        lambda row: (
            f"{day(row['first'])} to {day(row['last'])}: {number(row[name])} on {row['n']:,}"
        ),
    )
    layers = [
        *lines(rows, x="time", y=name),
        marks("circle", rows, DOT, x="time", y=name, color="color", description=tips),
    ]
    caption, zero, extent = EACH_DOT + others, [], [rows[name]]
    if findings.rows.height == 1:
        low, high = rows[name] - rows[f"{name}_margin"], rows[name] + rows[f"{name}_margin"]
        bars = rows.with_columns(low=low, high=high).filter(low.is_finite())
        layers.insert(0, marks("rule", bars, BAR, x="time", y="low", y2="high", color="color"))
        caption, extent = f"{caption} Bars are rough 95% intervals.", [rows[name], low, high]
    if meaning:
        caption, zero = f"{measure}{meaning}. {caption}", [0.0]
        style = {"color": MUTED, "strokeDash": DASHED}
        layers.insert(0, marks("rule", pl.DataFrame({"y": zero}), style, y="y"))
    ticks = {"format": "+.0%"} if name == "overconfidence" else {}
    bottom, top = reach(*extent, zero)
    x, y = date_axis("Date of the forecasts"), axis(measure, bottom, top, **ticks)
    return Chart(title, caption, rows, x, y, layers, colour_key(rows))
