"""The command. It parses, calls the library and shows a view."""

import gc
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from brierkit.api.analyses import ANALYSES
from brierkit.cli import streams
from brierkit.cli.failures import reported
from brierkit.errors import AmbiguousInputError, quote

ARGUMENTS = "brierkit.arguments"  # where the context keeps them as they were typed

# The commands by use, with their lines in `--help`, which so needs to import none of them.
COMMANDS = {
    "Judge forecasts": {name: analysis.purpose for name, analysis in ANALYSES.items()},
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
    """The subcommands, each of which is imported only when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands' names in the order of the help."""
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        """Import a command, with the garbage collector paused."""
        if name not in self.list_commands(ctx):
            return None
        # Searching the libraries for cycles, as they load and at exit, is a tenth of a run.
        gc.disable()
        try:
            return _load_command(name)
        finally:
            gc.freeze()
            gc.enable()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the commands under headings."""
        width = max(map(len, self.list_commands(ctx)))
        for heading, section in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), text) for name, text in section.items()])

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Find the command that was typed, or fail with a guess at what was meant."""
        word, names = args[0], self.list_commands(ctx)
        if word not in names and not ctx.resilient_parsing:
            if Path(word).suffix:
                ctx.fail(f"A command comes before the file: brierkit score {quote(word)}")
            if close := get_close_matches(word, names, 1):
                ctx.fail(f"No such command {quote(word)}. Did you mean {close[0]}?")
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keep the arguments as typed, prepare the streams, and parse."""
        ctx.meta[ARGUMENTS] = list(args)
        with reported(ctx.meta[ARGUMENTS]):
            streams.prepare()
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command. If the input is ambiguous, ask which reading is right and run again."""
        arguments = ctx.meta[ARGUMENTS]
        with reported(arguments):
            try:
                return super().invoke(ctx)
            except AmbiguousInputError as error:
                from brierkit.cli.readings import ask, can_ask

                if not can_ask(error, arguments):
                    raise
                chosen = ask(error, arguments)
        with self.make_context(ctx.info_name, chosen) as again:
            return self.invoke(again)


def _load_command(name: str) -> click.Command:
    """Make an analysis's command from the registry. Any other has a module in `commands`."""
    if name in ANALYSES:
        from brierkit.cli.output import analysis_command

        return analysis_command(ANALYSES[name])
    command: click.Command = import_module(f"{__name__}.commands.{name}").command
    return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="brierkit", message="brierkit %(version)s")
def main() -> None:
    """Find out how good your probability forecasts are.

    Start with `brierkit score FILE`, on a table with a probability and an outcome in each row.
    `brierkit COMMAND --help` lists the common options, and `--help-all` lists them all.
    """
