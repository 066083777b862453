from brierkit.api.horizons import horizons
from brierkit.cli.output import analysis_command

command = analysis_command(horizons)
