"""Calibration: whether things happen as often as they are forecast to."""

from brierkit.analyses.calibration.analysis import CalibrationOptions, calibrate

__all__ = ["CalibrationOptions", "calibrate"]
