"""Combining forecasts: pools of a crowd or an ensemble, and whether one forecaster adds to another.

options     what `combine` takes
standing    pooling the forecasts that stand at each moment
pools       pooled forecasts, added to the input as further forecasters whom the engine scores
members     each member's record against the others: the weights by skill, and the best member
methods     the analysis: each method beside the best member
pair        --pair
"""

from brierkit.analyses.combination.options import CombineOptions

__all__ = ["CombineOptions"]
