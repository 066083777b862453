"""The report's leaderboard. Where nobody can be ranked, it lists the raw scores."""

from dataclasses import replace

from brierkit.analyses.survey import standings
from brierkit.views.blocks import (
    Column,
    Table,
    count,
    figure,
    interval,
    label,
    percent,
    span,
)
from brierkit.views.charts.leaderboard import leaders
from brierkit.views.documents.score import precise, score_columns
from brierkit.views.report.parts import Part, Results, Section
from brierkit.views.report.roster import roster
from brierkit.views.report.terms import terms

MOST_DRAWN = 12  # the table has the rest


def leaderboard_section(results: Results) -> Section:
    board, card, rows = results.get("leaderboard"), results["score"], standings(results)
    if board is None or "rank" not in rows:
        table = Table(rows, [label("forecaster", "Forecaster"), *score_columns(rows)])
        lead = f"{board.verdict} " if board else ""
        lead += "These are raw scores, each on the questions answered."
        return Section(
            "leaderboard",
            "Forecasters",
            lead,
            lead,
            [roster(table, results)],
            terms("N", "Coverage"),
        )
    words = board.protocol.words
    method, _, explanation = words["method"].partition(". ")
    columns = [
        *[count("Group", "group")] * (board.rows["group"] > 1).any(),
        count("Rank", "rank"),
        label("forecaster", "Forecaster"),
        figure("Rating", "rating", precise),
        Column("Could rank", _places),
        *[replace(figure("Adjusted", "adjusted"), spare=True)] * (method == "adjusted"),
        replace(interval("low", "high"), spare=True),
        figure("Score", "score"),
        count("N", "n"),
        replace(figure("Coverage", "coverage", percent), spare=True),
    ]
    parts: list[Part] = [
        leaders(board, MOST_DRAWN),
        roster(Table(rows, columns), results),
    ]
    explained = terms("Rating", "Adjusted") if method == "adjusted" else {"Rating": explanation}
    explained |= terms("Could rank", "N", "Coverage")
    if words["timing"] != card.protocol.words["timing"]:
        explained["Score"] = f"The raw score, timed to compare like with like. {words['timing']}"
    return Section("leaderboard", "Leaderboard", board.verdict, board.verdict, parts, explained)


def _places(row: dict[str, int]) -> str:
    low, high = row["rank_low"], row["rank_high"]
    return f"{low:,}" if low is not None and low == high else span(low, high, "{:,}".format)
