"""Is one forecaster better than another, on the questions and moments that they share?"""

from brierkit.analyses.comparison.pair import CompareOptions, comparison

__all__ = ["CompareOptions", "comparison"]
