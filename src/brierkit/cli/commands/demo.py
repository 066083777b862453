from importlib.resources import as_file, files

import click

from brierkit.api.score import score
from brierkit.api.wording import keeping_flags
from brierkit.cli.output import show
from brierkit.cli.streams import write


@click.command("demo")
def command() -> None:
    """Score a bundled example: a synthetic log of 80 predictions."""
    with as_file(files("brierkit") / "demo.csv") as path, keeping_flags():
        result = score(path)
    write("A synthetic prediction log. To score your own: brierkit score FILE\n")
    show(result)
