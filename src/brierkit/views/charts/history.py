"""One question's forecasts through time."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import (
    BLUE,
    DASHED,
    INK,
    SERIES,
    WASH,
    Chart,
    axis,
    date_axis,
    marks,
    percent_axis,
    reach,
)
from brierkit.views.charts.shapes import DOT, LINE, colour_key, lines, texts
from brierkit.views.documents.calls import outcome, said

STEPS = {"interpolate": "step-after"}


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart of this analysis."""
    return {"question": question}


def question(findings: Findings) -> Chart:
    """Draw what each forecaster, or the crowd, said through time, against the outcome."""
    about = findings.details["question"].row(0, named=True)
    crowd = (findings.rows["low"] < findings.rows["high"]).any()
    rows = findings.rows.with_columns(
        name=pl.col("forecaster").fill_null("Median forecast" if crowd else "Forecast"),
        color=pl.lit(pl.Series(SERIES)).gather(pl.col("forecaster").rle_id()),
        kind=pl.lit(about["kind"]),
    )
    if about["kind"] in ("binary", "options"):
        binary = about["kind"] == "binary"
        y = percent_axis("Chance of yes" if binary else "Chance given to the outcome")
        truth = about["value"] if binary else 1.0
    else:
        truth = about["value"]
        y = axis("Median of the forecast", *reach(rows["low"], rows["high"], [truth]))
    ends = rows.drop_nulls("said").unique("color", keep="last", maintain_order=True)
    tips = texts(ends, lambda row: f"{row['name'][:100]}: {said(row)} in the end")
    layers = [
        marks("rule", pl.DataFrame({"y": [truth]}), {"color": INK, "strokeDash": DASHED}, y="y"),
        *lines(rows, STEPS, x="time", y="said"),
        marks("circle", ends, DOT, x="time", y="said", color="color", description=tips),
    ]
    key = colour_key(rows)
    if crowd:
        layers.insert(0, marks("area", rows, STEPS | {"color": WASH}, x="time", y="low", y2="high"))
        key = {"Median forecast": (BLUE, LINE), "Middle half of forecasts": (WASH, "square")}
    caption = f"What stood at each moment. The dashed line is the outcome: {outcome(about)}."
    return Chart(about["title"], caption, findings.rows, date_axis("Date"), y, layers, key, 220)
