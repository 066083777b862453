"""Scores of arrays: pure functions, no tables."""
