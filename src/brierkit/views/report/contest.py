"""The report's standings, under a contest's rules."""

from brierkit.views.blocks import Facts, Table
from brierkit.views.charts.contest import favourites
from brierkit.views.documents.contest import below_standings, standings_columns
from brierkit.views.report.forecasters import forecaster_table
from brierkit.views.report.parts import Part, Results, Section

MOST_DRAWN = 12  # the table has the rest


def contest_section(results: Results) -> Section:
    """Build the section: everyone's place, who can still win, and the entries not counted."""
    board = results["leaderboard"]
    parts: list[Part] = [forecaster_table(Table(board.rows, standings_columns(board)), results)]
    if "can_win" in board.rows and board.rows["can_win"].sum() > 1:
        parts.append(favourites(board, MOST_DRAWN))
    parts += below_standings(board, MOST_DRAWN)
    parts.append(
        Facts([(topic.capitalize(), text) for topic, text in board.protocol.words.items()])
    )
    summary = "Everyone's place and score, with the rules."
    return Section("leaderboard", "Standings", summary, "", parts)
