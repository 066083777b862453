"""Is one forecaster better than another, on the questions and moments that they share?"""

from brierkit.analyses.comparison.analysis import CompareOptions, comparison, comparison_prepared

__all__ = ["CompareOptions", "comparison", "comparison_prepared"]
