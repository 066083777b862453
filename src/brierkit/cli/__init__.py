"""The command. It parses, calls the library and shows a view."""

import atexit
import gc
import io
import pkgutil
import sys
from importlib import import_module
from typing import Any

import click

from brierkit.cli import commands
from brierkit.errors import BrierkitError


class Commands(click.Group):
    """Each module of `commands` holds one `command`, imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{name}").command
        return command

    def main(self, *arguments: Any, **options: Any) -> Any:
        # Searching the libraries for cycles, as they load and at exit, is a tenth of a run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Files get UTF-8 in any locale; a terminal gets what it can show.
            encoding = None if sys.stdout.isatty() else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrierkitError as error:
            from brierkit.views.terminal import printable

            click.echo(f"Error: {printable(str(error), keep=chr(10))}", err=True)
            ctx.exit(error.exit_status)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="brierkit", message="brierkit %(version)s")
def main() -> None:
    """Find out how good your probability forecasts are.

    Start with `brierkit score FILE`, on a table with a probability and an outcome in each row.
    """
