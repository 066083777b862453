from typing import Any

from brierkit.analyses.calibration import CalibrationOptions, calibrate
from brierkit.api.intake import COMMON, intake, takes
from brierkit.api.result import Result
from brierkit.data import Note


@takes(CalibrationOptions, *COMMON)
def calibration(source: object, **options: Any) -> Result:
    """Check whether things happen as often as forecast, and split the score into its parts."""
    own, reference = CalibrationOptions.take(options), options.get("reference")
    found = calibrate(*intake(source, options), own)
    if reference is not None and "reference" not in found.protocol.words:
        message = "--reference plays no part here: forecasts are set against what happened."
        found.notes.append(Note("reference_unused", message))
    return Result.of(found)
