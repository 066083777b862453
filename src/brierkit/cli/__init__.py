"""The command. It parses, calls the library and shows a view."""

import gc
import io
import sys
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from brierkit.errors import BrierkitError, quote

# By use. Listing them here spares `--help` from importing every one.
COMMANDS = {
    "Judge forecasts": {
        "score": "How good are they, and do they beat the base rate?",
        "calibration": "Do things happen as often as forecast?",
        "leaderboard": "Who is best, whichever questions they answered?",
        "compare": "Which of two is better? Can gate a pipeline.",
        "horizons": "How accurate are they a month, a week and a day ahead?",
    },
    "See it all": {
        "report": "Make one web page, with charts, to keep or publish.",
        "serve": "Work in your browser, on a local page.",
        "demo": "Score a bundled example.",
    },
    "Prepare": {
        "freeze": "Fix a tournament's rules before the outcomes are known.",
        "fetch": "Save prices from Polymarket, Kalshi or Manifold.",
        "tidy": "Write any input as clean tables.",
        "convert": "Put a Brier score on another scale.",
    },
}


class Commands(click.Group):
    """Each module of `commands` holds one `command`, imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        # Searching the libraries for cycles, as they load and at exit, is a tenth of a run.
        gc.disable()
        try:
            command: click.Command = import_module(f"{__name__}.commands.{name}").command
        finally:
            gc.freeze()
            gc.enable()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for heading, section in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        word, names = args[0], self.list_commands(ctx)
        if word not in names and not ctx.resilient_parsing:
            if Path(word).suffix:
                ctx.fail(f"A command comes before the file: brierkit score {quote(word)}")
            for close in get_close_matches(word, names, 1):
                ctx.fail(f"No such command {quote(word)}. Did you mean {close}?")
        return super().resolve_command(ctx, args)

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
    `brierkit COMMAND --help` lists a command's options.
    """
