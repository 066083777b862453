"""An input that can be read in several ways: a command for each, and a choice among them."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from brierkit.cli import streams
from brierkit.cli.failures import BAD_INPUT_OR_OUTPUT, wants_json
from brierkit.errors import AmbiguousInputError, OfferedReading
from brierkit.views import spelling
from brierkit.views.terminal import printable


def menu(error: AmbiguousInputError, arguments: Sequence[str]) -> str:
    """List each reading's example row and N, above the whole command that scores it."""
    return "\n".join(
        f"\n  {number}. {printable(spelling.reading_in_words(reading))}"
        f"\n     {command_line(_with_reading(arguments, reading))}"
        for number, reading in enumerate(error.readings, 1)
    )


def can_ask(error: AmbiguousInputError, arguments: Sequence[str]) -> bool:
    """Tell whether a person is there to choose, and the input can be read a second time."""
    if not error.readings or not streams.is_interactive() or wants_json(arguments):
        return False
    return not any(map(_is_stream, arguments))


def ask(error: AmbiguousInputError, arguments: Sequence[str]) -> list[str]:
    """Ask which reading is right, and return its arguments. No answer ends the command."""
    click.echo(printable(str(error), keep="\n"), err=True)
    click.echo(menu(error, arguments) + "\n", err=True)
    readings = {str(number): reading for number, reading in enumerate(error.readings, 1)}
    answer = None
    while answer not in readings:
        click.echo(
            f"Which is right? [{'/'.join(readings)}, or Enter for none] ", nl=False, err=True
        )
        answer = sys.stdin.readline().strip()
        if not answer:
            raise click.exceptions.Exit(BAD_INPUT_OR_OUTPUT)
    chosen = _with_reading(arguments, readings[answer])
    click.echo(f"\n{command_line(chosen)}\n", err=True)
    return chosen


def command_line(arguments: Sequence[str]) -> str:
    """Write arguments as a command that a shell would read back."""
    return " ".join(map(spelling.shell_word, ["brierkit", *arguments]))


def _with_reading(arguments: Sequence[str], reading: OfferedReading) -> list[str]:
    """Add a reading's options last, where they win, but before a `--` that ends the options."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[:end], *spelling.arguments(reading.options), *arguments[end:]]


def _is_stream(argument: str) -> bool:
    """Tell whether an argument names input that can be read only once, such as a pipe."""
    path = Path(argument.rpartition("=")[2])
    try:
        return str(path) == "-" or path.is_fifo() or path.is_char_device()
    except OSError:  # too long to be a path
        return False
