"""The leaderboard: a table of ranks, or the tables of `--explain` and `--stability`."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard import ranks_by_score
from brierkit.views.blocks import (
    Block,
    Column,
    Table,
    count,
    figure,
    interval,
    label,
    labels,
    number,
    percent,
    span,
)

MOST_TABLES = 12  # further groups share one table
LEADERS = 4  # side by side under --stability
MOVERS = 8  # questions each way under --explain

precise = partial(number, digits=4)


def body(findings: Findings) -> list[Block]:
    if (standing := findings.details.get("standing")) is not None:
        return [*_boards(findings, standing), *_movers(findings)]
    if "stability" not in findings.rows:
        return _boards(findings, findings.rows)
    return [_stability(rows, title) for title, rows in _groups(findings, findings.rows)]


def _groups(findings: Findings, rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    """The rows that were ranked together, under a title."""
    by = findings.rows.columns[: len(findings.protocol.by)]
    apart = (rows["group"] > 1).any()
    keys = [*by, "group"] if apart else by
    found = []
    for part in rows.partition_by(keys) if keys else [rows]:
        first = part.row(0, named=True)
        words = [f"{c.header}: {c.cell(first)}" for c in labels(findings)[: len(by)]]
        if apart:
            words.append(f"Group {first['group']}" if first["group"] else "Not ranked")
        found.append((", ".join(words), part))
    return found


def _boards(findings: Findings, rows: pl.DataFrame) -> list[Block]:
    by = findings.rows.columns[: len(findings.protocol.by)]
    if rows.n_unique([*by, "group"]) <= MOST_TABLES:
        parts = _groups(findings, rows)
        return [Table(part, _columns(findings, part), title) for title, part in parts]
    columns = labels(findings)[: len(by)]
    if (rows["group"] > 1).any():
        columns.append(count("Group", "group"))
    return [Table(rows, columns + _columns(findings, rows))]


def _columns(findings: Findings, rows: pl.DataFrame) -> list[Column]:
    limits = replace(interval("low", "high"), spare=True)
    if ranks_by_score(rows):
        figures = [figure("Score", "score", precise), limits]
    elif findings.protocol.words["method"].startswith("adjusted"):
        figures = [
            figure("Rating", "rating", precise),
            replace(figure("Adjusted", "adjusted"), spare=True),
            Column("95% range", _margin, spare=True),
            figure("Score", "score"),
        ]
    else:
        figures = [figure("Rating", "rating", precise), limits, figure("Score", "score")]
    return [
        count("Rank", "rank"),
        Column("Could be", _rank_range),
        label("forecaster", "Forecaster"),
        *figures,
        count("N", "n"),
        figure("Coverage", "coverage", percent),
    ]


def _rank_range(row: dict[str, Any]) -> str:
    low, high = row["rank_low"], row["rank_high"]
    return "-" if low is None else f"{low}" if low == high else f"{low}-{high}"


def _margin(row: dict[str, Any]) -> str:
    """Tighter than other tables' intervals, to leave room for names."""
    text = span(row["low"], row["high"], partial(number, digits=2))
    return text if "-" in text else text.replace(" to ", "-")


def _movers(findings: Findings) -> list[Block]:
    rows = findings.rows.with_columns(question=pl.coalesce("title", "question"))
    ratio = findings.protocol.words["method"].startswith("pairwise")
    harm = pl.col("contribution") * (-1 if findings.protocol.higher_is_better and not ratio else 1)
    columns = [
        *labels(findings)[:-1],
        label("question", "Question"),
        figure("Score", "score"),
        figure("Crowd", "crowd_score"),
        figure("Weight", "weight", partial(number, digits=2)),
        figure("Effect", "contribution", partial(number, digits=4, sign="+")),
    ]
    tables = {
        "Gained most on:": rows.filter(harm < 0).sort(harm),
        "Lost most on:": rows.filter(harm > 0).sort(-harm),
    }
    return [Table(t.head(MOVERS), columns, title) for title, t in tables.items() if t.height]


def _stability(rows: pl.DataFrame, title: str) -> Table:
    leaders = rows.head(LEADERS)
    variants = leaders["stability"].struct.unnest()
    ranks = pl.DataFrame([leaders["rank"].alias("As chosen"), *variants])
    table = ranks.transpose(include_header=True, header_name="variant")
    columns = [label("variant", "Rank under")] + [
        Column(name or "(blank)", count("", f"column_{place}").cell, text=True, spare=place > 0)
        for place, name in enumerate(leaders["forecaster"])
    ]
    return Table(table, columns, title)
