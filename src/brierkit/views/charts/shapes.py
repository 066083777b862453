"""The forms that several charts share: dots with intervals, and a few coloured series."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.engine import Protocol
from brierkit.rules.registry import rule_of
from brierkit.views.blocks import labels, number, span
from brierkit.views.charts.chart import (
    BLUE,
    DASHED,
    GRID,
    MUTED,
    ORANGE,
    PAPER,
    SERIES,
    Chart,
    Spec,
    axis,
    marks,
    reach,
)

MOST_DOTS = 25
ROW_HEIGHT = 26
LINE = "stroke"  # a legend's shape
DIAMOND = {
    "color": ORANGE,
    "shape": "diamond",
    "size": 80,
    "strokeWidth": 0,
    "filled": True,
    "opacity": 1,
}
BAR = {"strokeWidth": 5, "opacity": 0.35, "strokeCap": "round"}
ALIGNMENTS = {"left": 0, "center": 0.5, "right": 1}
TAG_PLACES = [("left", 8, 0), ("right", -8, 0)]
TAG_PLACES += [(align, 0, dy) for align in ("center", "left", "right") for dy in (-12, 13)]
DOT = {"stroke": PAPER, "strokeWidth": 1}


def score_title(protocol: Protocol) -> str:
    """Name the rule, its scale and its direction, briefly enough for an axis on a phone."""
    return f"{score_name(protocol)} ({protocol.direction})"


def score_name(protocol: Protocol) -> str:
    """Name the rule and its scale, as in "Brier score, 0-1"."""
    name = rule_of(protocol).short_title
    return f"{name}, {protocol.scale}" if protocol.scale else name


def named(findings: Findings, rows: pl.DataFrame, nobody: str = "These forecasts") -> pl.DataFrame:
    """Add to the rows a `name` made of their labels."""
    columns = labels(findings)
    names = [" · ".join(c.cell(row) for c in columns) or nobody for row in rows.to_dicts()]
    return rows.with_columns(name=pl.Series(names, dtype=pl.String))


def texts(rows: pl.DataFrame, text: Callable[[dict[str, Any]], str]) -> pl.Series:
    """Make a column of text by calling a function on each row."""
    return pl.Series([text(row) for row in rows.to_dicts()], dtype=pl.String)


def coloured(findings: Findings, rows: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """Keep the series with the most questions, and give each a `name` and a `color`.

    The column `row` tells series apart. Also return words for the caption, if any are left out.
    """
    last = rows.unique("row", keep="last", maintain_order=True)
    chosen = last.sort("n", descending=True, maintain_order=True).head(len(SERIES)).sort("row")
    chosen = named(findings, chosen).select("row", "name", color=pl.Series(SERIES[: chosen.height]))
    kept = rows.drop("name", "color", strict=False).join(chosen, on="row", maintain_order="left")
    if last.height > chosen.height:
        return kept, f" Shown: the {chosen.height} of {last.height:,} with the most questions."
    return kept, ""


def detail(findings: Findings, table: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """Apply `coloured` to a detail table, whose `row` is a position in the result's rows."""
    rows = findings.rows.with_columns(row=pl.int_range(pl.len()))
    table = table.cast({"row": pl.Int64})
    chosen, words = coloured(
        findings, rows.join(table, on="row", how="semi", maintain_order="left")
    )
    return table.join(chosen.select("row", "name", "color"), on="row", maintain_order="left"), words


def colour_key(rows: pl.DataFrame, shape: str = LINE) -> dict[str, tuple[str, str]]:
    """Build the key to the rows' colours. One series needs none."""
    pairs = dict(rows.select("name", "color").iter_rows())
    return {name: (colour, shape) for name, colour in pairs.items()} if len(pairs) > 1 else {}


def lines(rows: pl.DataFrame, style: Spec | None = None, **channels: Any) -> list[Spec]:
    """Draw a line for each `color`."""
    return [
        marks("line", part, {"color": colour, **(style or {})}, **channels)
        for (colour,), part in rows.group_by("color", maintain_order=True)
    ]


def score_series(
    rows: pl.DataFrame, at: Callable[[Any], str], bottom: float, top: float, dot: Spec = DOT
) -> list[Spec]:
    """Draw each series' `score` along `x` as joined dots, with intervals cut at the plot's edges.

    `at` formats the column `at`, by which a dot's tooltip says where it is.
    """
    tips = texts(
        rows,
        lambda row: (
            f"{row['name'][:100]}, at {at(row['at'])}: {number(row['score'])} "
            f"(95% interval {span(row['low'], row['high'])})"
        ),
    )
    ends = {"y": pl.col("low").clip(bottom, top), "y2": pl.col("high").clip(bottom, top)}
    return [
        marks("rule", rows.drop_nulls(["low", "high"]), BAR, x="x", color="color", **ends),
        *lines(rows, x="x", y="score"),
        marks("circle", rows, dot, x="x", y="score", color="color", description=tips),
    ]


def diagonal(low: float = 0, high: float = 1) -> Spec:
    """Draw the dashed line on which x equals y."""
    style = {"color": MUTED, "strokeDash": DASHED, "strokeWidth": 1}
    return marks("line", pl.DataFrame({"at": [float(low), float(high)]}), style, x="at", y="at")


def name_tags(
    rows: pl.DataFrame,
    across: tuple[float, float],
    up: tuple[float, float],
    height: int,
    width: int,
) -> list[Spec]:
    """Write each `name` beside, over or under its point (`x`, `y`), where it covers nothing."""
    side = width - 60
    points = rows.select(
        at=side * (pl.col("x") - across[0]) / (across[1] - across[0]),
        level=height * (up[1] - pl.col("y")) / (up[1] - up[0]),
        length=6 * pl.col("name").str.len_chars().clip(0, 20),
    ).rows()
    taken, places = [(at - 3, at + 3, level) for at, level, _ in points], []
    for at, level, length in points:
        boxes = [
            (start := at + dx - length * ALIGNMENTS[align], start + length, level + dy)
            for align, dx, dy in TAG_PLACES
        ]
        free = [
            place
            for place, (start, end, line) in enumerate(boxes)
            if start >= 0
            and end <= side
            and not any(a < end and start < b and abs(c - line) < 10 for a, b, c in taken)
        ]
        places.append(free[0] if free else -1)
        taken += [boxes[place] for place in free[:1]]
    styles = [
        {"align": a, "dx": dx, "dy": dy, "fontSize": 11, "limit": 120} for a, dx, dy in TAG_PLACES
    ]
    return [
        marks("text", rows.filter(pl.Series(places) == place), style, x="x", y="y", text="name")
        for place, style in enumerate(styles)
        if place in places
    ]


def guides(lines_at: Mapping[str, float], low: float, high: float) -> list[Spec]:
    """Draw one or two upright dashed lines, named above the plot, with the names apart."""
    layers = []
    for position, (name, at) in enumerate(sorted(lines_at.items(), key=lambda line: line[1])):
        place = pl.DataFrame({"x": [float(at)], "name": [name]})
        leftward = position == 0 if len(lines_at) > 1 else at - low > (high - low) / 2
        text = {"align": "right" if leftward else "left", "dx": -5 if leftward else 5}
        rule = {"color": MUTED, "strokeDash": DASHED}
        layers += [
            marks("rule", place, rule, x="x", y={"value": -14}, y2={"value": "height"}),
            marks("text", place, text | {"color": MUTED}, x="x", y={"value": -8}, text="name"),
        ]
    return layers


def dot_plot(
    title: str,
    caption: str,
    rows: pl.DataFrame,
    measure: str,
    columns: Sequence[str],
    show: Callable[[Any], str] = number,
    lines_at: Mapping[str, float] | None = None,
    beside: tuple[str, str] | None = None,
) -> Chart:
    """Draw a line for each row: its `name`, a value with its interval, and the figure.

    `columns` names the value and its limits; `beside`, a column to compare with and its label.
    """
    value, low, high = columns
    other = [beside[0]] if beside else []
    left, right = reach(*rows.select(*columns, *other), list((lines_at or {}).values()))

    def tip(row: dict[str, Any]) -> str:
        """Word a row's tooltip."""
        text = f"{row['name'][:100]}: {show(row[value])}"
        if row[low] is not None:
            text += f" (95% interval {span(row[low], row[high], show)})"
        if beside:
            text += f"; {beside[1].lower()} {show(row[beside[0]])}"
        return text

    placed = rows.with_columns(
        y=pl.int_range(pl.len()),
        tip=texts(rows, tip),
        figure=texts(rows, lambda row: show(row[value])),
        color="color" if "color" in rows else pl.lit(BLUE),
    )
    ends = {"x": pl.col(low).clip(left, right), "x2": pl.col(high).clip(left, right)}
    name = {"align": "right", "dx": -10, "fontSize": 13, "limit": {"expr": "room * 0.38"}}
    figure = {"align": "left", "dx": 10, "fontWeight": "bold"}
    layers = [
        marks("rule", placed, {"color": GRID}, y="y"),
        *guides(lines_at or {}, left, right),
        marks("rule", placed.drop_nulls([low, high]), BAR, y="y", color="color", **ends),
        *(marks("point", placed, DIAMOND, x=column, y="y", description="tip") for column in other),
        marks(
            "circle", placed, DOT | {"size": 110}, x=value, y="y", color="color", description="tip"
        ),
        marks("text", placed, name, x={"value": 0}, y="y", text="name", description="tip"),
        marks("text", placed, figure, x={"value": "width"}, y="y", text="figure"),
    ]
    key = {"Score": (BLUE, "circle"), beside[1]: (ORANGE, "diamond")} if beside else {}
    x = axis(measure, left, right, grid=False, ticks=True, tickColor=MUTED)
    y = axis(None, rows.height - 0.4, -0.6) | {"axis": None}
    height = max(ROW_HEIGHT * rows.height, 36 * min(rows.height, 5))
    return Chart(title, caption, rows, x, y, layers, key, height, headroom=14 if lines_at else 0)


def first_of(rows: pl.DataFrame, which: str = "first", most: int = MOST_DOTS) -> str:
    """Say in a caption how many rows a dot plot shows, if it cannot show them all."""
    if rows.height > most:
        return f" Shown: the {which} {most} of {rows.height:,}."
    return ""
