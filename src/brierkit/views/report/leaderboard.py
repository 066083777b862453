"""The report's leaderboard. Where nobody can be ranked, it lists the raw scores."""

from dataclasses import replace

from brierkit.analyses.leaderboard import ranks_by_score
from brierkit.analyses.report import standings
from brierkit.views.blocks import (
    Column,
    Table,
    count,
    figure,
    interval,
    label,
    percent,
    precise,
    span,
)
from brierkit.views.charts.leaderboard import leaders
from brierkit.views.documents.leaderboard import METHOD_WORDS
from brierkit.views.documents.score import score_columns
from brierkit.views.report.forecasters import forecaster_table
from brierkit.views.report.parts import Part, Results, Section
from brierkit.views.report.terms import terms

MOST_DRAWN = 12  # the table has the rest


def leaderboard_section(results: Results) -> Section:
    """Build the section: the leaders' chart, and a table of everyone."""
    board, rows = results.get("leaderboard"), standings(results)
    if "compare" in results:  # whose test says who is better, so a second one would only confuse
        board, rows = None, standings({"score": results["score"]})
    if board is None or "rank" not in rows:
        table = Table(rows, [label("forecaster", "Forecaster"), *score_columns(rows)])
        lead = f"{board.verdict} " if board else ""
        lead += "These are raw scores, each on the questions answered."
        return Section(
            "leaderboard",
            "Forecasters",
            lead,
            lead,
            [forecaster_table(table, results)],
            terms("N", "Coverage"),
        )
    method = board.protocol.method or ""
    limits = replace(interval("low", "high"), spare=True)
    places = Column("Could rank", _places)
    rating, score = figure("Rating", "rating", precise), figure("Score", "score")
    if ranks_by_score(rows):
        figures, explained = [figure("Score", "score", precise), places, limits], {}
    elif method == "adjusted":
        adjusted = replace(figure("Adjusted", "adjusted"), spare=True)
        figures, explained = [rating, places, adjusted, limits, score], terms("Rating", "Adjusted")
    else:
        figures, explained = [rating, places, limits, score], {"Rating": METHOD_WORDS[method]}
    columns = [
        count("Rank", "rank"),
        label("forecaster", "Forecaster"),
        *figures,
        count("N", "n"),
        replace(figure("Coverage", "coverage", percent), spare=True),
    ]
    if (rows["group"] > 1).any():
        columns.insert(0, count("Group", "group"))
    parts: list[Part] = [
        leaders(board, MOST_DRAWN),
        forecaster_table(Table(rows, columns), results),
    ]
    explained |= terms("Could rank", "N", "Coverage")
    return Section("leaderboard", "Leaderboard", board.verdict, board.verdict, parts, explained)


def _places(row: dict[str, int]) -> str:
    """Format the ranks that a forecaster could have."""
    low, high = row["rank_low"], row["rank_high"]
    return f"{low:,}" if low is not None and low == high else span(low, high, "{:,}".format)
