"""How a command ends when it cannot finish: what it prints, and its exit status."""

import json
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import click

from brierkit.cli import streams
from brierkit.errors import AmbiguousInputError, BrierkitError

FAILED_GATE, BAD_INPUT_OR_OUTPUT, FAULT, INTERRUPTED = 1, 2, 3, 130


@contextmanager
def reported(arguments: Sequence[str]) -> Iterator[None]:
    """Turn any failure into a message and a status. Left to click, most would exit with 1."""
    try:
        yield
    except click.exceptions.Exit:
        raise
    except BaseException as error:
        # A library that gives up with status 1 must not pass for a failed gate.
        if isinstance(error, SystemExit) and error.code != FAILED_GATE:
            raise
        status, message = _explained(error)
        with suppress(OSError):
            _print_for_people(error, status, message, arguments)
        if wants_json(arguments) and not isinstance(error, streams.OutputError):
            with suppress(streams.OutputError):
                streams.write(json.dumps(_as_json(error, message), indent=2))
        streams.discard_unwritten(sys.stdout)
        streams.discard_unwritten(sys.stderr)
        raise click.exceptions.Exit(status) from None


def wants_json(arguments: Sequence[str]) -> bool:
    """Tell whether JSON was asked for, from the raw arguments, which may fail to parse."""
    words = [part for argument in arguments for part in argument.split("=", 1)]
    formats = [value.lower() for flag, value in pairwise(words) if flag == "--format"]
    return formats[-1:] == ["json"]


def _explained(error: BaseException) -> tuple[int, str]:
    """Choose the exit status and the message for a failure."""
    if isinstance(error, BrierkitError):
        return error.exit_status, str(error)
    if isinstance(error, click.ClickException):
        return BAD_INPUT_OR_OUTPUT, error.format_message()
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return INTERRUPTED, "Stopped."
    if isinstance(error, OSError):
        return BAD_INPUT_OR_OUTPUT, f"Cannot read or write: {error}."
    if isinstance(error, MemoryError):
        return FAULT, "There is not enough memory. For large files, lower --rows-in-memory."
    return FAULT, f"brierkit failed, through a fault of its own: {error!r}."


def _print_for_people(
    error: BaseException, status: int, message: str, arguments: Sequence[str]
) -> None:
    """Print a failure to standard error, with a traceback only if the fault is brierkit's."""
    if status == INTERRUPTED:
        click.echo(message, err=True)
        return
    if isinstance(error, click.ClickException):
        error.show()
        return
    if status == FAULT and not isinstance(error, MemoryError):
        traceback.print_exception(error)
    from brierkit.views.terminal import printable

    click.echo("Error: " + printable(streams.decoded(message), keep="\n"), err=True)
    if isinstance(error, AmbiguousInputError):
        from brierkit.cli.readings import menu

        click.echo(menu(error, arguments), err=True)


def _as_json(error: BaseException, message: str) -> dict[str, Any]:
    """Describe a failure as JSON, with any readings that it offers."""
    if not isinstance(error, AmbiguousInputError):
        return {"error": message}
    from brierkit.views.spelling import reading_as_json

    return {"error": message, "readings": [reading_as_json(each) for each in error.readings]}
