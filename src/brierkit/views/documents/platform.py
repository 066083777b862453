"""A platform's own figures: whichever of these columns its rows have."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.views.blocks import (
    Block,
    Column,
    Table,
    count,
    figure,
    label,
    labels,
    number,
    percent,
)

points = partial(number, digits=1)


def precise(value: float | None) -> str:
    """Brier.fyi's log score for a certain miss is -3.4e38."""
    return f"{value:.2g}" if value and abs(value) > 1e15 else number(value, digits=4)


def word(value: object) -> str:
    return "-" if value is None else str(value)


def moment(value: Any) -> str:
    return "-" if value is None else f"{value:%Y-%m-%d %H:%M}"


def chances(values: list[float] | None) -> str:
    return "-" if values is None else " ".join(map(percent, values))


FIGURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "baseline": ("Baseline", points),
    "peer": ("Peer", points),
    "spot_baseline": ("Spot base", points),
    "spot_peer": ("Spot peer", points),
    "start": ("From", moment),
    "forecasters": ("Crowd", word),
    "p": ("Chance", percent),
    "probabilities": ("Options", chances),
    "index": ("Index", points),
    "score": ("Score", precise),
    "grade": ("Grade", word),
    "mean_score": ("Mean", precise),
    "median": ("Median", precise),
    "raw_score": ("Raw", precise),
    "relative": ("Relative", precise),
    "relative_grade": ("Grade", word),
    "shared_relative": ("Shared", precise),
    "recent_score": ("Recent", precise),
    "take": ("Take", partial(number, digits=2)),
    "coverage": ("Coverage", percent),
    "participation": ("Participation", percent),
    "yes_share": ("Yes", percent),
}
NAMES = {"board": "Board", "question": "Question", "option": "Option"}
COUNTS = {"trades": "Trades", "imputed": "Imputed", "n": "N"}


def body(findings: Findings) -> list[Block]:
    rows, protocol = findings.rows, findings.protocol
    given = [column.name for column in rows if not column.is_null().all()]
    figures = dict(FIGURES)
    ranked = "rank" in rows and "question" not in rows
    if ranked:  # a leaderboard's coverage is a sum over questions
        figures["coverage"] = "Coverage", partial(number, digits=2)
    elif "question" not in rows:
        keys = [*rows.columns[: len(protocol.by)], *["board"] * ("board" in rows)]
        group = pl.struct(keys).rle_id() if keys else pl.repeat(0, pl.len())
        behind = pl.col(protocol.to_dict()["figure"]) * (-1 if protocol.higher_is_better else 1)
        rows = rows.sort(group, behind, nulls_last=True, maintain_order=True)
    columns = [
        *[count("Rank", "rank")] * ranked,
        *labels(findings),
        *(_name(header, name) for name, header in NAMES.items() if name in given),
        *(figure(header, name, show) for name, (header, show) in figures.items() if name in given),
        *(count(header, name) for name, header in COUNTS.items() if name in given),
    ]
    blocks: list[Block] = [Table(rows, columns)]
    if (chart := findings.details.get("points")) is not None:
        shares = [figure("Price", "point", percent), figure("Happened", "yes_share", percent)]
        blocks.append(Table(chart, [*shares, count("Trades", "trades")], "The site's chart"))
    if (differences := findings.details.get("differences")) is not None and differences.height:
        columns = [label(name, name.title()) for name in ("question", "forecaster", "figure")]
        columns += [figure(name.title(), name, precise) for name in ("exported", "computed")]
        blocks.append(Table(differences, columns, "Scores that differ from the export's"))
    return blocks


def _name(header: str, name: str) -> Column:
    return Column(header, lambda row: row[name] or "", text=True)
