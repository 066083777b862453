from brierkit.api.leaderboard import leaderboard
from brierkit.cli.output import analysis_command

command = analysis_command(leaderboard)
