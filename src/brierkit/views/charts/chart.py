"""A chart: layers of marks over two axes, written as Vega-Lite and drawn without a browser."""

import os
import re
import textwrap
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from brierkit.errors import UsageError, quote
from brierkit.files import SIGNATURE, replacing
from brierkit.views.terminal import printable

Spec = dict[str, Any]

FILE_TYPES = (".svg", ".png", ".pdf", ".html")
WIDE, NARROW = 720, 350  # pixels
LONGEST_TEXT, LONGEST_PROSE = 200, 2000  # characters

# Each colour, and the one that replaces it on a dark page. The last six follow Okabe and Ito's
# palette for colour-blind readers.
PALETTE = {
    "#1b1f24": "#e9ecef",
    "#5c6670": "#a3adb8",
    "#98a1ab": "#6f7a86",
    "#e4e7eb": "#2b3138",
    "#ffffff": "#14171b",
    "#cfe3f1": "#1f3d55",
    "#0072b2": "#56b4e9",
    "#d55e00": "#f58a3c",
    "#009e73": "#2fc79c",
    "#cc79a7": "#dd93bc",
    "#e69f00": "#f0e442",
    "#56b4e9": "#3f7fd6",
}
INK, MUTED, GREY, GRID, PAPER, WASH, *SERIES = PALETTE
BLUE, ORANGE = SERIES[:2]
DASHED = [4, 3]

# Vega measures text as Liberation Sans, whose widths are those of Helvetica and Arial.
CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": {
        "domain": False, "ticks": False, "gridColor": GRID, "labelPadding": 6, "titlePadding": 9,
        "labelColor": MUTED, "labelFontSize": 12, "labelOverlap": True, "labelSeparation": 8,
        "titleColor": MUTED, "titleFontSize": 12, "titleFontWeight": "normal", "labelFlush": False,
    },
    "legend": {
        "orient": "top", "title": None, "labelColor": INK, "labelFontSize": 12,
        "columnPadding": 14, "rowPadding": 4, "symbolOpacity": 1, "symbolSize": 110,
        "symbolStrokeWidth": 2, "layout": {"top": {"anchor": "start"}},
    },
    "title": {
        "anchor": "start", "frame": "bounds", "fontSize": 16, "color": INK, "offset": 14,
        "subtitleFontSize": 12, "subtitleColor": MUTED, "subtitleLineHeight": 16,
        "subtitlePadding": 6,
    },
    "text": {"fontSize": 12, "color": INK},
    "line": {"strokeWidth": 2, "strokeJoin": "round"},
    "circle": {"opacity": 1, "size": 80},
}  # fmt: skip


@dataclass(frozen=True, repr=False, eq=False)
class Chart:
    """A picture of `rows`. It shows itself in a notebook, and `save` writes it to a file."""

    title: str
    caption: str  # how to read it
    rows: pl.DataFrame
    x: Spec
    y: Spec
    layers: Sequence[Spec]
    key: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # label: colour, shape
    height: int = 260  # of the plot alone
    square: bool = False  # as tall as it is wide, so that a diagonal looks like one
    headroom: int = 0  # between the key and the plot
    fitted: Callable[[int], list[Spec]] = lambda width: []  # layers that depend on the width

    def spec(self, width: int | None = None, titled: bool = True) -> Spec:
        """Build the Vega-Lite specification, with its data."""
        width = width or (480 if self.square else WIDE)
        spec = {
            "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
            "width": width,
            "height": min(width, 480) - 60 if self.square else self.height,
            "autosize": {"type": "fit-x", "contains": "padding"},
            "padding": 14 if titled else 2,
            "background": PAPER if titled else None,
            "params": [{"name": "room", "value": width}],
            "layer": [
                *map(self._with_axes, [*self.layers, *self.fitted(width)]),
                *self._legend(width),
            ],
            "config": CONFIG,
        }
        if titled:
            spec["title"] = {
                "text": textwrap.wrap(shown(self.title), int(width / 9.5)),
                "subtitle": textwrap.wrap(shown(self.caption, LONGEST_PROSE), int(width / 6.2)),
            }
        return spec

    def svg(self, width: int | None = None, titled: bool = True) -> str:
        """Draw the chart as SVG text."""
        import vl_convert

        drawn = vl_convert.vegalite_to_svg(self.spec(width, titled), allowed_base_urls=[])
        # Positions come with 15 decimals, which would double the size of a report.
        return re.sub(
            r' (?:d|transform)="[^"]*"',
            lambda found: re.sub(r"(\.\d\d)\d+", r"\1", found[0]),
            drawn,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an SVG, PNG, PDF or HTML file, as its name says."""
        import vl_convert

        from brierkit.views.html import page

        suffix = file_type(path)
        if suffix == ".svg":
            content = f"{self.svg()}<!-- {SIGNATURE} -->".encode()
        elif suffix == ".png":
            content = _signed_png(vl_convert.svg_to_png(self.svg(), scale=2))
        elif suffix == ".pdf":
            content = _signed_pdf(vl_convert.svg_to_pdf(self.svg()))
        else:
            content = page("chart.html", title=self.title, chart=self).encode()
        with replacing(path) as scratch:
            scratch.write_bytes(content)

    def __repr__(self) -> str:
        return f"Chart({self.title!r})"

    def _repr_svg_(self) -> str:
        return self.svg()

    def _with_axes(self, layer: Spec) -> Spec:
        """Give a layer's x and y the chart's scales and axes."""
        encoding = dict(layer["encoding"])
        for name, axis in (("x", self.x), ("y", self.y)):
            if "field" in encoding.get(name, ()):
                encoding[name] = encoding[name] | axis
        return layer | {"encoding": encoding}

    def _legend(self, width: int) -> list[Spec]:
        """Build the key as an empty layer, in as many columns as fit the width."""
        if not self.key:
            return []
        names = [shown(name) for name in self.key]
        # The key starts where the plot does, after the axis or the rows' names.
        room = width - 55 if self.y["axis"] else int(width * 0.58)
        lengths = [int(5.7 * len(name)) + 30 for name in names]
        fits = sum(lengths) < room
        columns = len(names) if fits else min(max(room // max(lengths), 1), 3)
        limit = room if fits else room // columns - 22
        legend = {"columns": columns, "offset": 10 + self.headroom, "labelLimit": limit}
        colours, shapes = zip(*self.key.values(), strict=True)
        encoding = {
            channel: {
                "field": "name",
                "type": "nominal",
                "scale": {"domain": names, "range": values},
                "legend": legend,
            }
            for channel, values in (("fill", colours), ("stroke", colours), ("shape", shapes))
        }
        return [{"data": {"values": []}, "mark": "point", "encoding": encoding}]


def _signed_png(image: bytes) -> bytes:
    """Add the signature to a PNG, as a text chunk before the closing one, which has 12 bytes."""
    text = f"tEXtComment\0{SIGNATURE}".encode()
    chunk = (len(text) - 4).to_bytes(4) + text + zlib.crc32(text).to_bytes(4)
    return image[:-12] + chunk + image[-12:]


def _signed_pdf(document: bytes) -> bytes:
    """Add the signature to a PDF, as a comment after the last position that the file records."""
    body, keyword, end = document.rpartition(b"startxref")
    return body + f"% {SIGNATURE}\n".encode() + keyword + end


def file_type(path: str | os.PathLike[str]) -> str:
    """Return the suffix of a chart's path, or raise if no chart is saved in that form."""
    if (suffix := Path(path).suffix.lower()) not in FILE_TYPES:
        raise UsageError(f"End a chart's name, {quote(path)}, in one of {', '.join(FILE_TYPES)}.")
    return suffix


def shown(text: object, most: int = LONGEST_TEXT) -> str:
    """Cut users' text short, and keep only the characters that XML allows."""
    text = printable(str(text)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    return text if len(text) <= most else text[: most - 1] + "…"


def axis(title: str | None, low: float, high: float, **style: Any) -> Spec:
    """Build a numeric axis that runs exactly from `low` to `high`."""
    scale = {"domain": [low, high], "zero": False, "nice": False}
    return {
        "type": "quantitative",
        "scale": scale,
        "axis": {"title": title, "tickCount": 5, **style},
    }


def percent_axis(title: str, low: float = 0, high: float = 1) -> Spec:
    """Build an axis of percentages, with a tick at each quarter."""
    return axis(title, low, high, format="%", values=[0, 0.25, 0.5, 0.75, 1])


def date_axis(title: str | None = None) -> Spec:
    """Build an axis of dates, whose labels give the year."""
    # Vega's own labels leave the year out of a chart that does not cross a January.
    day = "utcFormat(datum.value, utcdate(datum.value) == 1 ? '%b %Y' : '%-d %b %Y')"
    label = f"datum.value % 86400000 ? utcFormat(datum.value, '%-d %b %H:%M') : {day}"
    style = {"title": title, "tickCount": 5, "grid": False, "labelExpr": label}
    ticks = {"ticks": True, "tickColor": GREY, "domain": True, "domainColor": GREY}
    return {"type": "temporal", "scale": {"type": "utc"}, "axis": style | ticks}


def reach(*values: pl.Series | Sequence[float | None], margin: float = 0.05) -> tuple[float, float]:
    """Find a range that holds the finite values, with a margin that does not cross zero."""
    every = pl.concat([pl.Series(part, strict=False).cast(pl.Float64) for part in values])
    finite = every.filter(every.is_finite()).to_numpy()
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    room = (high - low) * margin or abs(high) / 10 or 1
    return max(low - room, 0) if low >= 0 else low - room, high + room


def marks(kind: str, rows: pl.DataFrame, style: Spec | None = None, **channels: Any) -> Spec:
    """Build a layer. Each channel is a column's name, an expression, or a Vega-Lite definition.

    Users' text enters only as data, never as a field's name or in a Vega expression. `description`
    is what a screen reader says of a mark, and its tooltip.
    """
    fields = {name: value for name, value in channels.items() if not isinstance(value, dict)}
    table = rows.with_columns(**fields).select(*fields) if fields else pl.DataFrame({"n": [0]})
    number = pl.col(pl.Float64)
    values = table.with_columns(
        pl.when(number.is_finite()).then(number.round_sig_figs(6)).name.keep(),
        pl.selectors.datetime().dt.replace_time_zone(None).dt.epoch("ms"),  # as the clock read
    ).to_dicts()
    for row in values:
        row.update({name: shown(text) for name, text in row.items() if isinstance(text, str)})
    encoding = channels | {name: {"field": name} for name in fields}
    for name in fields.keys() & {"color", "size"}:
        encoding[name] |= {"scale": None, "type": "nominal" if name == "color" else "quantitative"}
    mark = {"type": kind, "aria": "description" in channels, **(style or {})}
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}
