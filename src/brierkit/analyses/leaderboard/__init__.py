"""Ranking forecasters who answered different questions, at different times."""

from brierkit.analyses.leaderboard.board import LeaderboardOptions, leaderboard
from brierkit.analyses.leaderboard.standings import ranks_by_score

__all__ = ["LeaderboardOptions", "leaderboard", "ranks_by_score"]
