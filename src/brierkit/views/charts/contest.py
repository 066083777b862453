"""A contest's leaders and, while questions are open, its favourites."""

from dataclasses import replace

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import percent, precise
from brierkit.views.charts import Drawing
from brierkit.views.charts.chart import Chart
from brierkit.views.charts.shapes import MOST_DOTS, dot_plot, first_of, named, score_title


def drawings(findings: Findings) -> dict[str, Drawing]:
    """List the charts: of the scores once there are any, and of the chances until the end."""
    rows, found = _ranked(findings), dict[str, Drawing]()
    if rows["score"].count():
        found["leaderboard"] = leaders
    if "chance_to_win" in rows and rows.height:
        found["chances"] = favourites
    return found


def leaders(findings: Findings, most: int = MOST_DOTS) -> Chart:
    """Draw the first few scores."""
    ranked = _ranked(findings).drop_nulls("score")
    return dot_plot(
        "The leaders" if ranked.height > most else "The standings",
        "Each entrant's mean score on the resolved questions." + first_of(ranked, most=most),
        _dots(findings, ranked.head(most)),
        score_title(findings.protocol),
        ("score", "low", "high"),
        precise,
    )


def favourites(findings: Findings, most: int = MOST_DOTS) -> Chart:
    """Draw the best few chances of winning."""
    ranked = _ranked(findings).drop_nulls("chance_to_win")
    ranked = ranked.sort("chance_to_win", descending=True, maintain_order=True)
    rows = _dots(findings, ranked.head(most)).with_columns(points=100 * pl.col("chance_to_win"))
    return dot_plot(
        "The chance of winning",
        "If the crowd's forecasts of the open questions are right." + first_of(ranked, most=most),
        rows,
        "Chance of winning (%)",
        ("points", "low", "high"),
        lambda points: percent(points / 100),
    )


def _dots(findings: Findings, rows: pl.DataFrame) -> pl.DataFrame:
    """Name each row after its place. A contest's figures have no intervals."""
    rows = named(replace(findings, rows=rows), rows.select(pl.exclude(pl.List)))
    blank = pl.lit(None, pl.Float64)
    return rows.with_columns(name=pl.format("{}. {}", "rank", "name"), low=blank, high=blank)


def _ranked(findings: Findings) -> pl.DataFrame:
    """Return the rows that have a place. Under `--explain`, those are among the details."""
    return findings.details.get("standing", findings.rows).drop_nulls("rank")
