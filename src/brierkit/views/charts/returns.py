"""Returns: the running profit, and the return of each row or band of edge."""

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import DASHED, MUTED, Chart, axis, marks, reach
from brierkit.views.charts.shapes import (
    MOST_DOTS,
    colour_key,
    detail,
    dot_plot,
    first_of,
    lines,
    named,
    texts,
)
from brierkit.views.documents.returns import band, signed_percent

RETURN = ("roi", "roi_low", "roi_high")
COULD_BE_LUCK = "Bars are 95% intervals. Where one crosses 0, the result could be luck."


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts, of which there are none if there was no bet."""
    if not findings.rows["bets"].sum():
        return {}
    if findings.rows.height > 1:
        return {"return": by_row, "profit": running_profit}
    return {"profit": running_profit, "return": by_row, "edge": by_edge}


def running_profit(findings: Findings) -> Chart:
    """Draw each row's profit, bet by bet."""
    running = findings.details["running"]
    starts = running.unique("row", maintain_order=True).with_columns(bets=0, profit=0)
    curves, others = detail(findings, pl.concat([starts, running], how="vertical_relaxed"))
    last = float(curves["bets"].to_numpy().max())
    even = pl.DataFrame({"bets": [0.0, last], "profit": 0.0})
    dashed = {"color": MUTED, "strokeDash": DASHED, "strokeWidth": 1}
    layers = [
        marks("line", even, dashed, x="bets", y="profit"),
        *lines(curves, x="bets", y="profit"),
    ]
    caption = f"Flat stakes, in the order of the questions. Luck alone makes long runs.{others}"
    x = axis("Bets so far", 0, last, tickMinStep=1)
    y = axis("Profit, in stakes", *reach(curves["profit"]))
    return Chart("Would betting have paid?", caption, curves, x, y, layers, colour_key(curves))


def by_row(findings: Findings) -> Chart:
    """Draw each row's return with its interval."""
    rows = findings.rows.drop_nulls("roi")
    shown = named(findings, rows.head(MOST_DOTS))
    return _returns("Return on the stakes", COULD_BE_LUCK + first_of(rows), shown)


def by_edge(findings: Findings) -> Chart:
    """Draw the return in each band of edge."""
    bands = findings.rows["by_edge"][0].struct.unnest()
    caption = f"The edge is the forecast's chance minus the price. {COULD_BE_LUCK}"
    return _returns("Return by edge", caption, bands.with_columns(name=texts(bands, band)))


def _returns(title: str, caption: str, rows: pl.DataFrame) -> Chart:
    measure = "Profit for each 1 staked"
    return dot_plot(title, caption, rows, measure, RETURN, signed_percent, {"Break even": 0})
