"""`brierkit demo`."""

from importlib.resources import as_file, files

import click

from brierkit.api.analyses import score
from brierkit.cli.flags import Command
from brierkit.cli.output import show
from brierkit.cli.streams import write


@click.command("demo", cls=Command)
@click.option("--full", is_flag=True, help="Show every row, note and protocol line.")
def command(full: bool) -> None:
    """Score a bundled example: a synthetic log of 80 predictions."""
    with as_file(files("brierkit") / "demo.csv") as path:
        result = score(path)
    write("A synthetic prediction log. To score your own: brierkit score FILE\n")
    show(result, full=full)
