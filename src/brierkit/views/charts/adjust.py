"""Change a chart's titles and ranges. Both renderers draw the changed description."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, date, datetime
from typing import Any

from brierkit.errors import UsageError, quote
from brierkit.views.charts.chart import Chart, Spec, shown

Limit = float | str | date | None
Range = Sequence[Limit]
# Marks that stand at one place. They are left out when outside the range, and others are cut.
POINT_MARKS = ("circle", "point", "tick", "text")


@dataclass(frozen=True)
class Adjustments:
    """What the user wants changed. None keeps what the chart chose."""

    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    xlim: Range | None = None
    ylim: Range | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Adjustments":
        """Build from `plot`'s keywords, and raise on any that is not one."""
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - set(known):
            raise UsageError(
                f"plot() has no option {quote(name)}. It takes ax, {', '.join(known)}."
            )
        return cls(**keywords)

    def apply(self, chart: Chart) -> Chart:
        """Return the chart with these titles and ranges."""
        if self.title is not None:
            chart = replace(chart, title=str(self.title))
        chart = replace(chart, x=_titled(chart.x, self.xlabel), y=_titled(chart.y, self.ylabel))
        for name, limits in (("x", self.xlim), ("y", self.ylim)):
            if limits is not None:
                chart = with_range(chart, name, _parse_range(chart, name, limits))
        return chart


def _titled(axis: Spec, title: str | None) -> Spec:
    if title is None or axis["axis"] is None:
        return axis
    return axis | {"axis": axis["axis"] | {"title": shown(title)}}


def _parse_range(chart: Chart, name: str, limits: Range) -> tuple[float, float]:
    """Check a pair of limits and convert them to the axis's numbers. None keeps that end."""
    axis = getattr(chart, name)
    if axis["axis"] is None:
        raise UsageError(f"This chart lists its rows down the side, so it takes no {name}lim.")
    dated = axis["type"] == "temporal"
    own = axis["scale"].get("domain") or _extent(chart, name)
    try:
        low, high = (
            end if limit is None else _milliseconds(limit) if dated else float(limit)  # type: ignore[arg-type]
            for limit, end in zip(limits, own, strict=True)
        )
    except (TypeError, ValueError):
        low = high = math.nan
    if not math.isfinite(high - low) or low == high:
        example = 'dates, such as ("2025-01-01", "2025-07-01")' if dated else "numbers: (0, 0.2)"
        raise UsageError(f"{name}lim takes two different {example}, not {limits!r}.")
    return low, high


def _extent(chart: Chart, name: str) -> tuple[float, float]:
    """Find the least and the greatest position of the chart's marks on one axis."""
    rows = [row for layer in chart.layers for row in layer["data"]["values"]]
    values = [row[name] for row in rows if row.get(name) is not None]
    return min(values, default=0), max(values, default=1)


def _milliseconds(limit: Any) -> float:
    """Convert a date, a time or its ISO text to milliseconds, as the clock reads."""
    return datetime.fromisoformat(str(limit)).replace(tzinfo=UTC).timestamp() * 1000


def with_range(chart: Chart, name: str, limits: tuple[float, float]) -> Chart:
    """Set the range of the axis "x" or "y", and hide what lies outside it."""
    axis = getattr(chart, name)
    if list(limits) == axis["scale"].get("domain"):
        return chart
    style = axis["axis"]
    if "labelExpr" not in style:  # ticks that were chosen for the old range
        style = {key: value for key, value in style.items() if key != "values"}
    axis = axis | {"scale": axis["scale"] | {"domain": list(limits)}, "axis": style}
    low, high = sorted(limits)

    def confine(layers: Sequence[Spec]) -> list[Spec]:
        return [_confined(layer, name, low, high) for layer in layers]

    return replace(
        chart,
        x=axis if name == "x" else chart.x,
        y=axis if name == "y" else chart.y,
        layers=confine(chart.layers),
        fitted=lambda width: confine(chart.fitted(width)),
    )


def _confined(layer: Spec, name: str, low: float, high: float) -> Spec:
    """Drop a layer's points that lie outside a range, or have its lines cut at the frame."""
    encoding, mark = layer["encoding"], layer["mark"]
    if "field" not in encoding.get(name, ()):
        return layer
    at_one_place = mark["type"] == "rule" and f"{name}2" not in encoding
    if mark["type"] not in POINT_MARKS and not at_one_place:
        return layer | {"mark": mark | {"clip": True}}
    rows = layer["data"]["values"]
    inside = [row for row in rows if row[name] is not None and low <= row[name] <= high]
    return layer | {"data": {"values": inside}}
