from brierkit.api.score import score
from brierkit.cli.output import analysis_command

command = analysis_command(score)
