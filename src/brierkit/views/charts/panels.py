"""Small multiples: one chart drawn once for each `--by` group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.errors import UsageError, quote
from brierkit.views.blocks import labels
from brierkit.views.charts import charts
from brierkit.views.charts.adjust import Adjustments, with_range
from brierkit.views.charts.chart import CONFIG, NARROW, Chart, Spec, shown
from brierkit.views.charts.lead_time import is_by_lead_time, ordered_column
from brierkit.views.redaction import EmailRedactor

MOST_PANELS = 24
PANEL_WIDTH, PANEL_MARGIN = 380, 130  # pixels; the margin holds the axis and the gap
# The charts that need nothing but a group's own rows and the details that belong to them.
SPLITTABLE = {
    "score": ("lines", "score", "skill"),
    "calibration": ("reliability", "murphy", "roc", "coverage", "ranks"),
    "horizons": ("horizons",),
    "pairs": ("pairs",),
}


@dataclass(frozen=True, repr=False, eq=False)
class Panels(Chart):
    """Several charts in a grid, under one title. It has no layers of its own."""

    panels: Sequence[Chart] = ()

    def spec(self, width: int | None = None, titled: bool = True) -> Spec:
        """Build the Vega-Lite specification, in as many columns as fit the width."""
        count = len(self.panels)
        columns = max(width // NARROW, 1) if width else 2 if count in (2, 4) else min(count, 3)
        spec = super().spec(columns * PANEL_WIDTH, titled)
        shared = {
            key: spec[key] for key in ("$schema", "padding", "background", "title") if key in spec
        }
        apart = dict.fromkeys(("fill", "stroke", "shape"), "independent")
        return shared | {
            "params": [{"name": "room", "value": PANEL_WIDTH}],
            "concat": list(map(_panel_spec, self.panels)),
            "columns": columns,
            "spacing": 30,
            "resolve": {"scale": apart, "legend": apart},
            "config": CONFIG,
        }

    def adjusted(self, adjustments: Adjustments) -> "Panels":
        """Give the whole its title, and each panel the axes' titles and ranges."""
        each = replace(adjustments, title=None)
        title = self.title if adjustments.title is None else str(adjustments.title)
        return replace(self, title=title, panels=[each.apply(panel) for panel in self.panels])


def _panel_spec(panel: Chart) -> Spec:
    """Build one cell of the grid."""
    side = PANEL_WIDTH - PANEL_MARGIN
    return {
        "title": {"text": shown(panel.title, 40), "fontSize": 13, "offset": 8},
        "width": side,
        "height": side if panel.square else panel.height,
        "layer": panel.spec(NARROW, titled=False)["layer"],
    }


def panel_charts(findings: Findings) -> list[str]:
    """List the charts of these findings that can be drawn in panels, the default first."""
    splittable = SPLITTABLE.get(findings.analysis, ())
    if findings.rows.height < 2:
        return []
    return [name for name in charts(findings) if name in splittable and _split_by(findings, name)]


def _split_by(findings: Findings, chart: str) -> str | None:
    """Choose the `--by` column whose values are the panels: the first that is not an axis."""
    across = ordered_column(findings) if chart == "lines" else None
    return next((name for name in findings.protocol.by if name != across), None)


def units_may_differ(findings: Findings) -> bool:
    """Say whether these are scores of numbers in groups, such as cases and deaths.

    Such scores are in their targets' units. Lead times are of one target, and so compare.
    """
    groups = len(findings.protocol.by) - is_by_lead_time(findings)
    return findings.analysis in ("score", "horizons") and findings.protocol.numeric and groups > 0


def in_panels(findings: Findings, chart: str = "", most: int = MOST_PANELS) -> Panels:
    """Draw a chart, or the default, for each value of a `--by` column.

    The panels have the same ranges, unless they show scores whose units may differ.
    """
    offered = panel_charts(findings)
    if not offered:
        raise UsageError(
            "Panels show the groups of a score, a calibration or horizons, and this result has "
            "none to show apart. Group it with by=, or draw it on one set of axes."
        )
    chart = chart or offered[0]
    if chart not in offered:
        raise UsageError(f"Panels can show {', '.join(offered)} here, not {quote(chart)}.")
    by = _split_by(findings, chart)
    assert by is not None
    findings = EmailRedactor().findings(findings)
    place = findings.protocol.by.index(by)
    column, label = findings.rows.columns[place], labels(findings)[place]
    groups = findings.rows.with_row_index("position").partition_by(column)
    panels = []
    for rows in groups[:most]:
        # A group may have nothing to draw, such as no ROC curve where every outcome is alike.
        if draw := charts(_only_rows(findings, rows["position"], by, column)).get(chart):
            panels.append(replace(draw(), title=f"{by}: {label.cell(rows.row(0, named=True))}"))
    if not panels:
        raise UsageError(f"No group has enough to draw the chart {chart}.")
    own_scales = units_may_differ(findings) and chart != "skill"
    if not own_scales:
        panels = _on_common_range(_on_common_range(panels, "x"), "y")

    whole = charts(findings)[chart]()
    caption = f"A panel for each {by}{', on its own scale' if own_scales else ''}."
    if len(captions := {panel.caption for panel in panels}) == 1:
        caption += f" {captions.pop()}"
    if len(panels) < len(groups):
        caption += f" Shown: {len(panels)} of {len(groups):,} groups."
    return Panels(whole.title, caption, findings.rows, whole.x, whole.y, [], panels=panels)


def _only_rows(findings: Findings, positions: pl.Series, by: str, column: str) -> Findings:
    """Keep some rows of the findings and their details, as if they had not been grouped by `by`."""
    details = dict(findings.details)
    for name, table in details.items():
        if "row" in table:
            kept = table.filter(pl.col("row").is_in(positions.to_list()))
            renumbered = pl.col("row").replace_strict(
                positions, range(len(positions)), default=None
            )
            details[name] = kept.with_columns(renumbered)
    others = tuple(name for name in findings.protocol.by if name != by)
    return replace(
        findings,
        rows=findings.rows[positions].drop(column),
        details=details,
        protocol=replace(findings.protocol, by=others),
    )


def _on_common_range(panels: list[Chart], name: str) -> list[Chart]:
    """Widen one axis of every panel to hold them all, unless it lists names."""
    axes = [getattr(panel, name) for panel in panels]
    if any(axis["axis"] is None or "labelExpr" in axis["axis"] for axis in axes):
        return panels
    ends = [end for axis in axes for end in axis["scale"]["domain"]]
    return [with_range(panel, name, (min(ends), max(ends))) for panel in panels]
