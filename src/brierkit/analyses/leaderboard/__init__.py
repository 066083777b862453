"""Ranking forecasters who answered different questions, at different times.

board          the analysis: options in, findings out
standings      ratings turned into ranks and the result's table
ratings        what every method takes (`RatingData`) and gives (`Ratings`)
methods        the methods; `adjusted` (with `discount`) and `pairwise` have modules of their own
ranks          rank intervals, and `first_place` a sharper test of the top one in a dense field
facts          what was found, for the view to put into words
explanation    --explain
stability      --stability
"""

from brierkit.analyses.leaderboard.board import (
    LeaderboardOptions,
    leaderboard,
    leaderboard_prepared,
)
from brierkit.analyses.leaderboard.standings import ranks_by_score

__all__ = ["LeaderboardOptions", "leaderboard", "leaderboard_prepared", "ranks_by_score"]
