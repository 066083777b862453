"""Calibration: whether things happen as often as they are forecast to.

Start at `analysis`. Probabilities pass through `bins`, `statistics` (what is kept of the batches),
`fit` and `chunks` (the figures), and `diagnosis` (what is wrong, by name). Forecasts of a number go
through `numeric`, and a log's intervals through `hits` too. The formulas are in
`stats.calibration`, and the sentences in `views.documents.calibration_verdict`.
"""

from brierkit.analyses.calibration.analysis import (
    CalibrationFacts,
    CalibrationOptions,
    ProbabilityFacts,
    calibrate,
    calibrate_prepared,
)
from brierkit.analyses.calibration.bins import parse_bins

__all__ = [
    "CalibrationFacts",
    "CalibrationOptions",
    "ProbabilityFacts",
    "calibrate",
    "calibrate_prepared",
    "parse_bins",
]
