"""Decision curves: what acting on the forecasts is worth at each threshold."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.value import ValueFacts
from brierkit.views.blocks import number, span
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import DASHED, GREY, MUTED, Chart, Spec, axis, marks, reach
from brierkit.views.charts.shapes import BAR, DOT, LINE, colour_key, coloured, lines, texts
from brierkit.views.documents.value import threshold

MOST_DOTS = 12  # thresholds that are drawn as dots with bars. More are a line with a band.
BELOW_ZERO = 0.25  # how far a chart reaches under zero, as a share of its top


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts of this analysis."""
    if _facts(findings).paired:
        return {"difference": difference}
    return {"net_benefit": decision_curve, "relative_value": relative_value}


def decision_curve(findings: Findings) -> Chart:
    """Draw net benefit against the threshold, beside always and never acting."""
    rows, others = _curves(findings)
    top = 1.05 * max(*rows["yes_share"], *rows["high"].drop_nulls().clip(0, 1), 0.01)
    limits = -BELOW_ZERO * top, top
    always = rows.filter(pl.col("act_always") >= limits[0])
    layers = [_zero(rows)]
    for _, curve in always.group_by("row", maintain_order=True):
        kind = "line" if curve.height > 1 else "point"
        layers.append(marks(kind, curve, {"color": GREY}, x="threshold", y="act_always"))
    layers += _estimates(rows, ("net_benefit", "low", "high"), limits)
    key = colour_key(rows) or {"Act on the forecasts": (rows["color"][0], LINE)}
    key |= {"Act always": (GREY, LINE)}
    caption = (
        "The forecasts are of use where they lie above both always acting and the dashed line of "
        f"never acting. Shading shows 95% intervals.{others}"
    )
    y = axis("Net benefit", *limits)
    return Chart("Is acting on them worth it?", caption, findings.rows, _x(rows), y, layers, key)


def relative_value(findings: Findings) -> Chart:
    """Draw relative economic value against the threshold."""
    rows, others = _curves(findings)
    limits = -BELOW_ZERO, 1.0
    columns = "relative_value", "relative_value_low", "relative_value_high"
    layers = [_zero(rows), *_estimates(rows, columns, limits)]
    caption = (
        "0% is the better of always and never acting, and 100% a perfect forecast. Shading shows "
        f"95% intervals.{others}"
    )
    y = axis("Relative value", *limits, format="%")
    title = "Relative economic value"
    return Chart(title, caption, findings.rows, _x(rows), y, layers, colour_key(rows))


def difference(findings: Findings) -> Chart:
    """Draw one forecaster's net benefit minus another's against the threshold."""
    rows, others = _curves(findings)
    a, b = (rows[side][0][:60] for side in "ab")
    # Near 100%, one false alarm outweighs everything, and would flatten the rest.
    most = max(*rows["yes_share"], 0.01)
    limits = reach(*(rows[name].clip(-most, most) for name in ("difference", "low", "high")), [0])
    layers = [_zero(rows), *_estimates(rows, ("difference", "low", "high"), limits)]
    caption = f"Above 0, acting on {a} is better. Shading shows 95% intervals.{others}"
    y = axis("Difference in net benefit", *limits)
    return Chart(f"{a} against {b}", caption, findings.rows, _x(rows), y, layers, colour_key(rows))


def _facts(findings: Findings) -> ValueFacts:
    assert isinstance(findings.facts, ValueFacts)
    return findings.facts


def _curves(findings: Findings) -> tuple[pl.DataFrame, str]:
    """Colour the curves that fit in one chart."""
    curve = pl.int_range(pl.len()) // len(_facts(findings).thresholds)
    return coloured(findings, findings.rows.with_columns(row=curve))


def _right_end(rows: pl.DataFrame) -> float:
    return min(1.0, 1.1 * float(rows["threshold"].to_numpy().max()))


def _x(rows: pl.DataFrame) -> Spec:
    return axis("Threshold: act from this chance", 0, _right_end(rows), format="~%")


def _zero(rows: pl.DataFrame) -> Spec:
    ends = pl.DataFrame({"x": [0.0, _right_end(rows)], "y": 0.0})
    style = {"color": MUTED, "strokeDash": DASHED, "strokeWidth": 1}
    return marks("line", ends, style, x="x", y="y")


def _estimates(
    rows: pl.DataFrame, columns: tuple[str, str, str], limits: tuple[float, float]
) -> list[Spec]:
    """Draw each curve with its intervals, held within the axis."""
    value, low, high = columns
    y = pl.col(value).clip(*limits)
    ends = {"y": pl.col(low).clip(*limits), "y2": pl.col(high).clip(*limits)}
    curves = lines(rows, x="threshold", y=y)
    if rows["threshold"].n_unique() > MOST_DOTS:
        bands = [
            marks("area", curve, {"color": colour, "opacity": 0.15}, x="threshold", **ends)
            for (colour,), curve in rows.drop_nulls(low).group_by("color", maintain_order=True)
        ]
        return [*bands, *curves]
    tips = texts(
        rows,
        lambda row: (
            f"{row['name'][:100]}, at {threshold(row['threshold'])}: {number(row[value])} "
            f"(95% interval {span(row[low], row[high])})"
        ),
    )
    return [
        marks("rule", rows.drop_nulls(low), BAR, x="threshold", color="color", **ends),
        *curves,
        marks("circle", rows, DOT, x="threshold", y=y, color="color", description=tips),
    ]
