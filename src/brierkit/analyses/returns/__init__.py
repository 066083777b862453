"""Returns: whether betting on the forecasts would have paid.

prices      what the contracts cost
bets        placing and settling the bets
analysis    options in, findings out
"""

from brierkit.analyses.returns.analysis import ReturnsFacts, ReturnsOptions, betting_returns

__all__ = ["ReturnsFacts", "ReturnsOptions", "betting_returns"]
