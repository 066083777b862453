from brierkit.api.calibration import calibration
from brierkit.cli.output import analysis_command

command = analysis_command(calibration)
