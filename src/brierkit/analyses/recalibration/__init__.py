"""Recalibration: what should have been said, and whether saying it would have helped.

Each row of the result gets one map for each fold, fitted without that fold, by which the gain is
judged; and one map fitted to everything, which is the advice.
"""

from brierkit.analyses.recalibration.analysis import (
    RecalibrationFacts,
    RecalibrationOptions,
    recalibrate_prepared,
)

__all__ = ["RecalibrationFacts", "RecalibrationOptions", "recalibrate_prepared"]
