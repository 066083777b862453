"""A contest: the last entry in time counts, a skip is equal chances, and the plain mean ranks.

rules       those rules as a protocol
answers     what everyone said on every question, open ones too, and the entries that do not count
standings   places and, while questions are open, who can still win
board       the analysis: options in, findings out
private     each entrant's own results, for `report --each`
"""

from brierkit.analyses.contest.board import rank_contest
from brierkit.analyses.contest.rules import contest_protocol

__all__ = ["contest_protocol", "rank_contest"]
