"""Draw a `Chart` on matplotlib axes, from the same layers that Vega-Lite draws.

Sizes in a chart are in pixels. Fonts, the frame and the background follow the user's style.
"""

import json
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import dates, rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.transforms import Transform, blended_transform_factory

from brierkit.arrays import Floats
from brierkit.errors import UsageError
from brierkit.views.charts.chart import INK, PAPER, Chart, Spec, shown

POINTS_PER_PIXEL = 0.75
MARKERS = {"circle": "o", "diamond": "D", "square": "s", "tick": "|"}
MARKER_AREA = 0.4  # matplotlib's size for each square pixel of Vega-Lite's
CHARACTER_WIDTH = 0.55  # as a share of the font's size
MARGIN = 0.02  # of an axis
LONGEST_NAME = 40  # characters on one line
KEY_HEIGHT = 2.6  # of a key in one row, in multiples of the font's size


def draw(chart: Chart, ax: Axes) -> None:
    """Draw the chart's marks, axes, title and key. The caption is left to the figure's author."""
    _set_axis(ax, "x", chart.x)
    _set_axis(ax, "y", chart.y)
    width = ax.get_position().width * ax.figure.bbox.width * 72 / ax.figure.dpi  # in points
    layers = [*chart.layers, *chart.fitted(int(width / POINTS_PER_PIXEL))]
    for order, spec in enumerate(layers):
        if spec["data"]["values"]:
            layer = Layer(ax, chart, spec["data"]["values"], spec["mark"], spec["encoding"], order)
            PAINTERS[spec["mark"]["type"]](layer)

    # Guide lines are named above the plot, where the title must leave them room.
    named_above = any(_is_above_plot(spec["encoding"]) for spec in layers)
    pad = rcParams["axes.titlepad"] + (12 if named_above else 0)
    title = ax.set_title(shown(chart.title), pad=pad, parse_math=False)
    characters = int(1.15 * width / (CHARACTER_WIDTH * float(title.get_fontsize())))
    title.set_text(textwrap.fill(title.get_text(), max(characters, 20)))
    if chart.key:
        place = _clear_strip(ax, len(chart.key)) if chart.y["axis"] is None else {}
        _add_key(ax, chart.key, over=len(layers), place=place)


def draw_panels(panels: Sequence[Chart], axes: Sequence[Axes], title: str | None) -> None:
    """Draw a panel on each of the axes and hide any spare ones. A `title` is the figure's."""
    if len(axes) < len(panels):
        raise UsageError(
            f"There are {len(panels)} panels to draw. Give as many axes, as from "
            f"`fig, axes = plt.subplots(1, {len(panels)})`, not {len(axes)}."
        )
    for panel, ax in zip(panels, axes, strict=False):
        draw(panel, ax)
    for spare in axes[len(panels) :]:
        spare.set_visible(False)
    if title is not None:
        axes[0].figure.suptitle(shown(title), parse_math=False)


def _is_above_plot(encoding: Spec) -> bool:
    value = encoding.get("y", {}).get("value")
    return isinstance(value, int | float) and value < 0


def _set_axis(ax: Axes, name: str, spec: Spec) -> None:
    """Give one axis its range, title and ticks."""
    axis: Axis = getattr(ax, f"{name}axis")
    scale, style = spec["scale"], spec["axis"]
    if "domain" in scale:
        low, high = _coordinates(scale["domain"], spec)
        # An axis that ends on a tick, such as 100%, gets a margin so that a dot there is whole.
        margin = MARGIN * (high - low) if style and high in style.get("values", ()) else 0
        ax.set(**{f"{name}lim": (low - margin, high + margin)})
    if style is None:
        axis.set_major_locator(ticker.NullLocator())
        return
    axis.set_label_text(style["title"] or "", parse_math=False)
    if spec["type"] == "temporal":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axis.labelpad = rcParams["axes.labelpad"] + rcParams["font.size"]  # clear of the year
        return
    if "values" in style:
        axis.set_major_locator(ticker.FixedLocator(style["values"]))
    else:
        whole = "tickMinStep" in style
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    if "labelExpr" in style:  # a list of names, indexed by the tick's value
        names = json.loads(style["labelExpr"].removesuffix("[datum.value]"))
        axis.set_major_formatter(ticker.FixedFormatter(names))
    elif style.get("format", "").endswith("%"):
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")


def _coordinates(values: Sequence[float | None], axis: Spec) -> Floats:
    """Convert a chart's numbers to matplotlib's. Times go from milliseconds to days."""
    numbers = np.array(values, dtype=np.float64)
    if axis["type"] != "temporal":
        return numbers
    epoch = float(dates.date2num(np.datetime64(0, "ms")))  # type: ignore[no-untyped-call]
    return epoch + numbers / 86_400_000


def _colour(colour: str, ax: Axes) -> Any:
    """Swap the page's ink and paper for those of the user's style."""
    return {INK: rcParams["text.color"], PAPER: ax.get_facecolor()}.get(colour, colour)


@dataclass(frozen=True)
class Layer:
    """One layer of a chart, and the axes that it is drawn on."""

    ax: Axes
    chart: Chart
    rows: list[dict[str, Any]]
    mark: Spec
    encoding: Spec
    order: int  # later layers lie over earlier ones

    def each(self, channel: str, default: Any) -> list[Any]:
        """List a channel's value for each row: its field, else the mark's, else the default."""
        if field := self.encoding.get(channel, {}).get("field"):
            return [row[field] for row in self.rows]
        return [self.mark.get(channel, default)] * len(self.rows)

    def in_data(self, channel: str) -> bool:
        """Say whether a position is in the data's units, and not a place in the frame."""
        return "value" not in self.encoding.get(channel, {"value": None})

    def position(self, channel: str) -> Floats:
        """Return each row's coordinate: in data units, or else as a share of the frame."""
        encoding = self.encoding[channel]
        if "value" in encoding:
            # Pixels count from the top left. Any offset from the edge is the painter's business.
            far = encoding["value"] in ("width", "height")
            return np.full(len(self.rows), float(far if channel.startswith("x") else not far))
        axis = self.chart.x if channel.startswith("x") else self.chart.y
        return _coordinates(self.each(channel, encoding.get("datum")), axis)

    @property
    def transform(self) -> Transform:
        """The coordinates that `position` gives."""
        x, y = (self.ax.transData if self.in_data(c) else self.ax.transAxes for c in "xy")
        return x if x is y else blended_transform_factory(x, y)

    @property
    def colours(self) -> list[Any]:
        """Each row's colour."""
        return [_colour(colour, self.ax) for colour in self.each("color", INK)]

    @property
    def style(self) -> dict[str, Any]:
        """The keywords that every kind of artist takes."""
        return {"alpha": self.mark.get("opacity", 1), "zorder": 2 + self.order / 100}

    def stroke(self, default_width: float) -> dict[str, Any]:
        """Return the keywords of a line."""
        width = self.mark.get("strokeWidth", default_width) * POINTS_PER_PIXEL
        return {"linewidth": width, "linestyle": "--" if "strokeDash" in self.mark else "-"}

    def along_x(self, *channels: str) -> list[Floats]:
        """Return x and other positions, in order of x unless the mark keeps the rows' order."""
        positions = [self.position(channel) for channel in ("x", *channels)]
        if "order" in self.mark:
            return positions
        order = np.argsort(positions[0], kind="stable")
        return [values[order] for values in positions]


def _line(layer: Layer) -> None:
    """Join the rows by a line, or by steps."""
    stepped = layer.mark.get("interpolate") == "step-after"
    layer.ax.plot(
        *layer.along_x("y"),
        color=layer.colours[0],
        drawstyle="steps-post" if stepped else "default",
        **layer.stroke(2),
        **layer.style,
    )


def _area(layer: Layer) -> None:
    """Shade between `y` and `y2`."""
    x, low, high = layer.along_x("y", "y2")
    stepped = layer.mark.get("interpolate") == "step-after"
    style = {"color": layer.colours[0], "linewidth": 0, **layer.style}
    layer.ax.fill_between(x, low, high, step="post" if stepped else None, **style)


def _rule(layer: Layer) -> None:
    """Draw upright or level lines. One with no ends spans the plot."""
    upright = "y2" in layer.encoding or "y" not in layer.encoding
    at, along = ("x", "y") if upright else ("y", "x")
    ends: Sequence[Any] = (0, 1)
    if along in layer.encoding:
        ends = (layer.position(along), layer.position(f"{along}2"))
    paint = layer.ax.vlines if upright else layer.ax.hlines
    style = {"colors": layer.colours, **layer.stroke(1), **layer.style}
    style["capstyle"] = layer.mark.get("strokeCap", "butt")
    paint(layer.position(at), *ends, transform=layer.transform, **style)


def _rect(layer: Layer) -> None:
    """Draw rectangles from (`x`, `y2`) to (`x2`, `y`)."""
    left, right, top, bottom = map(layer.position, ("x", "x2", "y", "y2"))
    style = {"color": layer.colours, "edgecolor": _colour(PAPER, layer.ax), **layer.style}
    layer.ax.bar(left, top - bottom, right - left, bottom, align="edge", linewidth=0.5, **style)


def _symbol(layer: Layer) -> None:
    """Draw a dot, a diamond or a tick for each row."""
    shape = str(layer.mark.get("shape", layer.mark["type"]))
    style: dict[str, Any]
    sizes = np.array(layer.each("size", 80), dtype=np.float64)
    if shape == "tick":  # whose size is its length
        style = {"s": (sizes * POINTS_PER_PIXEL) ** 2, "linewidths": 1}
    else:
        area = MARKER_AREA / 2 if shape == "diamond" else MARKER_AREA
        edge = _colour(layer.mark.get("stroke", "none"), layer.ax)
        style = {"s": sizes * area, "edgecolors": edge, "linewidths": 0.5}
    x, y = layer.position("x"), layer.position("y")
    marker = MARKERS.get(shape, "o")
    layer.ax.scatter(x, y, c=layer.colours, marker=marker, **style, **layer.style)


def _text(layer: Layer) -> None:
    """Write each row's text at its position, moved by the mark's offsets."""
    down = layer.mark.get("dy", 0)
    if _is_above_plot(layer.encoding):
        down += layer.encoding["y"]["value"]
    offset = layer.mark.get("dx", 0) * POINTS_PER_PIXEL, -down * POINTS_PER_PIXEL
    places = zip(layer.position("x"), layer.position("y"), strict=True)
    for text, (x, y), colour in zip(layer.each("text", ""), places, layer.colours, strict=True):
        if text and np.isfinite(x + y):
            layer.ax.annotate(
                _on_two_lines(text),
                (x, y),
                offset,
                xycoords=layer.transform,
                textcoords="offset points",
                horizontalalignment=layer.mark.get("align", "center"),
                verticalalignment="center",
                color=colour,
                fontsize="small",
                fontweight=layer.mark.get("fontWeight", "normal"),
                annotation_clip=False,
                parse_math=False,
            )


def _on_two_lines(name: str) -> str:
    """Break a long name at the space nearest its middle, and cut any line that is still long."""
    name = shown(name, 2 * LONGEST_NAME)
    spaces = [place for place, character in enumerate(name) if character == " "]
    if len(name) <= LONGEST_NAME or not spaces:
        return shown(name, LONGEST_NAME)
    middle = min(spaces, key=lambda place: abs(place - len(name) / 2))
    return "\n".join(shown(line, LONGEST_NAME) for line in (name[:middle], name[middle + 1 :]))


PAINTERS: dict[str, Callable[[Layer], None]] = {
    "line": _line,
    "area": _area,
    "rule": _rule,
    "rect": _rect,
    "circle": _symbol,
    "point": _symbol,
    "tick": _symbol,
    "text": _text,
}


def _clear_strip(ax: Axes, entries: int) -> dict[str, Any]:
    """Make room for the key under a chart's rows, and return the keywords that put it there.

    Rows run across the whole plot, so anywhere else the key would hide part of an interval.
    """
    height = ax.get_position().height * ax.figure.bbox.height * 72 / ax.figure.dpi  # in points
    share = min(KEY_HEIGHT * rcParams["font.size"] / height, 0.5)
    bottom, top = ax.get_ylim()
    ax.set_ylim(top + (bottom - top) / (1 - share), top)
    return {"loc": "lower center", "ncols": entries, "columnspacing": 0.8, "handletextpad": 0.1}


def _add_key(
    ax: Axes, key: Mapping[str, tuple[str, str]], over: int, place: Mapping[str, Any]
) -> None:
    """Add the legend. Its entries are empty lines on the axes, so `ax.legend()` finds them too."""
    handles: list[Line2D] = []
    for name, (colour, shape) in key.items():
        # A label is read as mathematics between dollar signs, and hidden by a leading underscore.
        label = shown(name, LONGEST_NAME).replace("$", r"\$")
        label = f" {label}" if label.startswith("_") else label
        style = {"marker": MARKERS[shape], "linestyle": ""} if shape in MARKERS else {}
        handles += ax.plot([], [], color=_colour(colour, ax), label=label, **style)  # type: ignore[arg-type]
    ax.legend(handles=handles, fontsize="small", framealpha=0.7, **place).set_zorder(3 + over)
