from typing import Any

from brierkit.analyses.calibration import CalibrationOptions, calibrate
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.result import Result


@takes(CalibrationOptions, *COMMON)
def calibration(source: object, **options: Any) -> Result:
    """Check whether things happen as often as forecast, and split the score into its parts."""
    own, reference = CalibrationOptions.take(options), options.get("reference")
    return Result.of(calibrate(*intake(source, options), own)).noting_unused(reference)
