"""Ranking forecasters who answered different questions, at different times."""

from brierkit.analyses.leaderboard.board import LeaderboardOptions, leaderboard

__all__ = ["LeaderboardOptions", "leaderboard"]
