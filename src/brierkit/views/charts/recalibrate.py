"""The map from what was said to what to say."""

from brierkit.analyses.findings import Findings
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import Chart, marks, percent_axis
from brierkit.views.charts.shapes import DOT, colour_key, detail, diagonal, lines, texts
from brierkit.views.documents.recalibrate import chance


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart of this analysis."""
    return {"map": recalibration_map}


def recalibration_map(findings: Findings) -> Chart:
    """Draw each row's map over the range of its forecasts, with a dot for each piece of advice."""
    curve, others = detail(findings, findings.details["curve"])
    advice = findings.rows.select("advice").with_row_index("row").explode("advice").unnest("advice")
    advice, _ = detail(findings, advice)
    tips = texts(advice, lambda row: f"For {chance(row['said'])}, say {chance(row['say'])}")
    layers = [
        diagonal(),
        *lines(curve, x="said", y="say"),
        marks("circle", advice, DOT, x="said", y="say", color="color", description=tips),
    ]
    caption = f"On the dashed line, a forecast stays as it is.{others}"
    x, y = percent_axis("Chance given"), percent_axis("Recalibrated chance")
    title = "What should have been said?"
    return Chart(title, caption, advice, x, y, layers, colour_key(curve), square=True)
