"""Whether A adds anything to B: the gain from blending them."""

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import signed
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import Chart
from brierkit.views.charts.shapes import MOST_DOTS, dot_plot, first_of, named, score_name


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the one chart, unless no question was judged."""
    return {"gain": gain} if findings.rows["n"].sum() else {}


def gain(findings: Findings) -> Chart:
    """Draw each row's gain with its interval."""
    a, b = (findings.rows[side][0][:60] for side in "ab")
    return dot_plot(
        f"Does {a} add to {b}?",
        f"How much better a blend scored than {b} alone, out of sample. Bars are 95% intervals."
        + first_of(findings.rows),
        named(findings, findings.rows.head(MOST_DOTS), "Gain"),
        f"Gain: {score_name(findings.protocol)}",
        ("gain", "gain_low", "gain_high"),
        signed,
        {"No gain": 0},
    )
