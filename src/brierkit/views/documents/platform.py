"""The verdict and tables of a result under one platform's rules."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.data import plural
from brierkit.errors import listing, quote
from brierkit.platforms.summary import PlatformFacts, PlatformProtocol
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
from brierkit.views.documents.platform_methods import method_lines

points = partial(number, digits=1)


def precise(value: float | None) -> str:
    """Format a score to four decimals, or with an exponent if it is vast.

    Brier.fyi's log score for a certain miss is -3.4e38.
    """
    return f"{value:.2g}" if value and abs(value) > 1e15 else number(value, digits=4)


def word(value: object) -> str:
    """Format any value as text, or a missing one as a dash."""
    return "-" if value is None else str(value)


def moment(value: Any) -> str:
    """Format a time to the minute."""
    return "-" if value is None else f"{value:%Y-%m-%d %H:%M}"


def chances(values: list[float] | None) -> str:
    """Format a list of probabilities as percentages."""
    return "-" if values is None else " ".join(map(percent, values))


# The header and format of every column that a platform may give, in the order shown.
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


def describe(findings: Findings) -> Findings:
    """Word the verdict and the lines that state the platform's method."""
    facts = _facts(findings)
    assert isinstance(findings.protocol, PlatformProtocol)
    protocol = findings.protocol.with_words(method_lines(facts))
    return replace(findings, verdict=_verdict(facts, findings.rows), protocol=protocol)


def body(findings: Findings) -> list[Block]:
    """Lay out the main table, then the site's chart and any scores that differ from an export's."""
    rows = findings.rows
    if "rank" not in rows and "question" not in rows:
        rows = _best_first(findings)
    blocks: list[Block] = [Table(rows, _columns(findings))]
    if (chart := findings.details.get("points")) is not None:
        shares = [figure("Price", "point", percent), figure("Happened", "yes_share", percent)]
        blocks.append(Table(chart, [*shares, count("Trades", "trades")], "The site's chart"))
    if (differences := findings.details.get("differences")) is not None and differences.height:
        columns = [label(name, name.title()) for name in ("question", "forecaster", "figure")]
        columns += [figure(name.title(), name, precise) for name in ("exported", "computed")]
        blocks.append(Table(differences, columns, "Scores that differ from the export's"))
    return blocks


def _facts(findings: Findings) -> PlatformFacts:
    assert isinstance(findings.facts, PlatformFacts)
    return findings.facts


def _verdict(facts: PlatformFacts, rows: pl.DataFrame) -> str:
    """State a lone forecaster's headline figure, or else what is shown and who leads."""
    if rows.is_empty():
        return f"Nothing here has a score under {facts.title}'s rules."
    if facts.per_question:
        return f"{facts.title}'s figures for each question."
    headline = facts.headline
    better = "higher" if headline.higher_is_better else "lower"
    what = f"{facts.title}'s {headline.title} ({headline.scale}; {better} is better)"
    if rows.height == 1 and (value := rows[headline.column][0]) is not None:
        name = rows["forecaster"][0]
        whose = f" for {quote(name)}" if name else ""
        return f"{what} is {value:,.4f}{whose}."
    verdict = f"{what} for {plural(rows['forecaster'].n_unique(), 'forecaster')}."
    if facts.leaders:
        verdict += f" First: {listing(facts.leaders, 3)}."
    return verdict


def _best_first(findings: Findings) -> pl.DataFrame:
    """Sort the rows by the headline figure within each group and board."""
    rows, headline = findings.rows, _facts(findings).headline
    keys = rows.columns[: len(findings.protocol.by)]
    if "board" in rows:
        keys.append("board")
    group = pl.struct(keys).rle_id() if keys else pl.repeat(0, pl.len())
    loss = pl.col(headline.column) * (-1 if headline.higher_is_better else 1)
    return rows.sort(group, loss, nulls_last=True, maintain_order=True)


def _columns(findings: Findings) -> list[Column]:
    """Choose the main table's columns: those of the known ones that have any value."""
    rows, figures, columns = findings.rows, dict(FIGURES), []
    given = [column.name for column in rows if not column.is_null().all()]
    if "rank" in rows and "question" not in rows:
        columns.append(count("Rank", "rank"))
        # A leaderboard's coverage is a sum over questions, not a share.
        figures["coverage"] = "Coverage", partial(number, digits=2)
    return [
        *columns,
        *labels(findings),
        *(_text_column(header, name) for name, header in NAMES.items() if name in given),
        *(figure(header, name, show) for name, (header, show) in figures.items() if name in given),
        *(count(header, name) for name, header in COUNTS.items() if name in given),
    ]


def _text_column(header: str, name: str) -> Column:
    return Column(header, lambda row: row[name] or "", text=True)
