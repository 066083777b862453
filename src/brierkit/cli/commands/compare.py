from brierkit.api.compare import compare
from brierkit.cli.output import analysis_command

command = analysis_command(compare)
# Two names follow the one flag, where other lists repeat theirs.
pair = next(flag for flag in command.params if flag.name == "pair")
pair.multiple, pair.nargs = False, 2
