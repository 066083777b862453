"""The calibration of probabilities."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.calibration import CalibrationFacts
from brierkit.analyses.findings import Findings
from brierkit.data import plural
from brierkit.views.blocks import bucket_percent, number, percent, span
from brierkit.views.charts import Drawing, numeric_calibration
from brierkit.views.charts.chart import (
    BLUE,
    GREY,
    INK,
    SERIES,
    WASH,
    Chart,
    Spec,
    axis,
    marks,
    percent_axis,
    reach,
)
from brierkit.views.charts.shapes import (
    DOT,
    LINE,
    colour_key,
    detail,
    diagonal,
    lines,
    name_tags,
    named,
    score_name,
    texts,
)

STRIP = -0.18, -0.04  # where the histogram stands, under the plot
# Where the axes may end, for a rare event.
AXIS_ENDS = 0.001, 0.002, 0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4
MOST_BUCKETS = 100
MOST_POINTS = 600
MOST_TAGS = 30
SCATTER_HEIGHT = 320


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts that suit a calibration result, the default first."""
    if findings.protocol.numeric:
        return numeric_calibration.drawings(findings)
    if findings.rows["score"].is_null().all():
        return {}
    found: dict[str, Drawing] = {"reliability": reliability, "murphy": murphy}
    if findings.details["roc"].height:
        found["roc"] = roc
    if findings.rows.height > 1 and findings.rows["miscalibration"].is_finite().any():
        found["decomposition"] = decomposition
        if findings.rows.height > len(SERIES) and "class" not in findings.protocol.by:
            found = {"decomposition": decomposition} | found
    return found


def reliability(findings: Findings) -> Chart:
    """Draw the reliability diagram: buckets and fitted curves, and for one row its band."""
    curve, others = detail(findings, findings.details["curve"])
    nested = findings.rows.select("buckets", row=pl.int_range(pl.len()))
    nested = nested.filter(pl.col("row").is_in(curve["row"].unique().to_list()))
    buckets, _ = detail(findings, nested.explode("buckets").unnest("buckets").drop_nulls("n"))
    if buckets.height > MOST_BUCKETS:
        buckets = buckets.top_k(MOST_BUCKETS, by=["n", "mean_p"])
        others += f" Only the {MOST_BUCKETS} fullest buckets are drawn."
    end, show = _axis_end(findings), bucket_percent(buckets)
    if end < 1:
        others += _zoom_words(buckets, end)
        buckets = buckets.filter(pl.max_horizontal("mean_p", "observed") <= end)
        buckets = buckets.with_columns(pl.col("observed_high").clip(0, end))
        curve = curve.filter(pl.max_horizontal("p", "observed") <= end)
        curve = curve.with_columns(pl.col("band_low", "band_high").clip(0, end))
    alone = findings.rows.height == 1
    tips = texts(buckets, partial(_bucket_tip, with_name=not alone, show=show))
    size = 40 + 90 * pl.col("n") / pl.col("n").max()
    dots = marks(
        "circle", buckets, DOT, x="mean_p", y="observed", size=size, color="color", description=tips
    )
    title = "Did things happen as often as forecast?"
    caption = "On the dashed line, things happened as often as forecast. Below it, less often."
    x, y = _chance_axis("Chance given", end), _chance_axis("How often it happened", end)
    if not alone:
        layers = [diagonal(0, end), *lines(curve, x="p", y="observed"), dots]
        caption += f" Dots are buckets of forecasts, and lines are fitted curves.{others}"
        return Chart(title, caption, buckets, x, y, layers, colour_key(curve), square=True)

    band, histogram = curve.drop_nulls("band_low"), findings.details["histogram"]
    if end < 1:  # the histogram's equal bins are too coarse
        high, share = pl.col("high").clip(0, end), pl.col("n") / findings.rows["n"][0]
        histogram = buckets.select("low", high, share=share)
    floor, ceiling = (edge * end for edge in STRIP)
    bars = marks(
        "rect", histogram, {"color": GREY, "x2Offset": -1},
        x="low", x2="high", y2={"datum": floor},
        y=floor + (ceiling - floor) * pl.col("share") / pl.col("share").max(),
        description=texts(histogram, partial(_histogram_tip, show=show)),
    )  # fmt: skip
    whisker = {"color": BLUE, "strokeWidth": 2, "opacity": 0.45}
    layers = [
        marks("area", band, {"color": WASH, "opacity": 0.7}, x="p", y="band_low", y2="band_high"),
        diagonal(0, end),
        marks("rule", buckets, whisker, x="mean_p", y="observed_low", y2="observed_high"),
        marks("line", curve, {"color": INK, "strokeWidth": 1.5}, x="p", y="observed"),
        dots,
        bars,
    ]
    key = {"Bucket, 95% interval": (BLUE, "circle"), "Fitted curve": (INK, LINE)}
    key["Share of forecasts"] = GREY, "square"
    if band.height:
        key["Chance band"] = WASH, "square"
    x["axis"]["grid"], y["scale"]["domain"] = False, [floor, end]
    return Chart(title, caption + others, buckets, x, y, layers, key, square=True)


def _axis_end(findings: Findings) -> float:
    """Choose where both axes end: at 1, or sooner for a rare event. All panels share it."""
    facts = findings.facts
    assert isinstance(facts, CalibrationFacts)
    assert facts.probabilities is not None
    return next((end for end in AXIS_ENDS if facts.probabilities.reach * 1.05 <= end), 1.0)


def _zoom_words(buckets: pl.DataFrame, end: float) -> str:
    """Say where the axes stop, and how many questions lie in buckets beyond that."""
    beyond = int(buckets.filter(pl.max_horizontal("mean_p", "observed") > end)["n"].sum())
    if not beyond:
        return f" The axes stop at {end * 100:g}%."
    return f" The axes stop at {end * 100:g}%, leaving out buckets of {plural(beyond, 'question')}."


def _chance_axis(title: str, end: float) -> Spec:
    if end == 1:
        return percent_axis(title)
    return axis(title, 0, end, format=".3~%", values=[end * step / 4 for step in range(5)])


def _bucket_tip(bucket: dict[str, Any], with_name: bool, show: Callable[[Any], str]) -> str:
    """Word the tooltip of a bucket."""
    limits = span(bucket["observed_low"], bucket["observed_high"], show)
    tip = (
        f"Said {show(bucket['mean_p'])}, happened {show(bucket['observed'])} "
        f"(95% interval {limits}), on {plural(bucket['n'], 'question')}"
    )
    return f"{bucket['name'][:100]}: {tip}" if with_name else tip


def _histogram_tip(bin: dict[str, float], show: Callable[[Any], str]) -> str:
    """Word the tooltip of a bar of the histogram."""
    return f"{percent(bin['share'])} of forecasts lay from {span(bin['low'], bin['high'], show)}"


def murphy(findings: Findings) -> Chart:
    """Draw the Murphy diagram: the mean elementary score at each threshold."""
    rows, others = detail(findings, findings.details["murphy"])
    return Chart(
        "Murphy diagram: where the error lies",
        "The error of yes/no calls made at each probability. Compare curves at the same point: "
        "lower is better. Any curve falls towards 0% and 100%, so its lowest point is not a "
        f"threshold to act on. For that, see brierkit value.{others}",
        rows,
        percent_axis("Probability"),
        axis("Error at that probability", *reach(rows["score"], [0.0])),
        lines(rows, x="threshold", y="score"),
        colour_key(rows),
        square=True,
    )


def roc(findings: Findings) -> Chart:
    """Draw the ROC curve."""
    rows, others = detail(findings, findings.details["roc"])
    area = ""
    if findings.rows.height == 1:
        area = f" The area is {number(findings.rows['auc'][0], 2)}."
    return Chart(
        "ROC curve",
        "How well the forecasts told what happened from what did not. The top left is perfect, "
        f"and the dashed line is guessing.{area}{others}",
        rows,
        percent_axis("False alarms"),
        percent_axis("Events caught"),
        [diagonal(), *lines(rows, {"order": None}, x="false_positive", y="true_positive")],
        colour_key(rows),
        square=True,
    )


def decomposition(findings: Findings) -> Chart:
    """Draw each row's miscalibration against its discrimination."""
    # On a scale where higher is better, both parts have the other sign.
    parts = pl.col("miscalibration", "discrimination").abs()
    finite = findings.rows.filter(pl.all_horizontal(parts.is_finite()))
    rows = finite.sort("n", descending=True, maintain_order=True).head(MOST_POINTS)
    rows = named(findings, rows.drop("buckets")).with_columns(parts)
    across, up = (
        reach(rows["miscalibration"], margin=0.1),
        reach(rows["discrimination"], margin=0.1),
    )
    tips = texts(
        rows,
        lambda row: (
            f"{row['name'][:100]}: miscalibration {number(row['miscalibration'])}, "
            f"discrimination {number(row['discrimination'])}, score {number(row['score'])}"
        ),
    )
    few = rows.height <= MOST_TAGS
    style = {"color": BLUE} | (DOT if few else {"size": 22, "opacity": 0.45})
    layers = [
        marks("circle", rows, style, x="miscalibration", y="discrimination", description=tips)
    ]
    tagged = rows.select("name", x="miscalibration", y="discrimination").head(
        MOST_TAGS if few else 0
    )
    caption = "The top left is best: real insight, stated with the right confidence."
    if (low := max(across[0], up[0])) < (high := min(across[1], up[1])):
        layers.insert(0, diagonal(low, high))
        caption += " Above the dashed line, the insight outweighs the miscalibration."
    caption += f" In units of the {score_name(findings.protocol)}."
    if rows.height < findings.rows.height:
        caption += (
            f" Shown: the {rows.height:,} of {findings.rows.height:,} with the most questions."
        )
    return Chart(
        "Miscalibration against discrimination",
        caption,
        rows,
        axis("Miscalibration (lower is better)", *across),
        axis("Discrimination (higher is better)", *up),
        layers,
        height=SCATTER_HEIGHT,
        fitted=partial(name_tags, tagged, across, up, SCATTER_HEIGHT),
    )
