"""Standard input, output and error, which may be closed, full or in an odd locale."""

import io
import os
import re
import stat
import sys
from typing import TextIO

import click

from brierkit.errors import BrierkitError

UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")


class OutputError(BrierkitError):
    """Standard output did not take all that was written to it."""


def prepare() -> None:
    """Make the streams safe to use, so that a write either completes or raises."""
    # Otherwise the next file to be opened would take the closed stream's descriptor.
    if sys.stdin is None:
        sys.stdin = open(os.devnull)  # noqa: SIM115, PTH123
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
    if sys.stdout is None:
        raise OutputError("Cannot write the output: standard output is closed.")
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout is sys.__stdout__ and isinstance(sys.stdout.buffer, io.FileIO):
        # Under PYTHONUNBUFFERED, Python drops the rest of a write that was cut short.
        sys.stdout = open(sys.stdout.fileno(), "w", closefd=False)  # noqa: SIM115
    # Files get UTF-8 in any locale; a terminal gets what it can show.
    encoding = None if sys.stdout.isatty() else "utf-8"
    sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def write(text: str) -> None:
    """Print a line of the command's output."""
    try:
        click.echo(decoded(text), color=True)
    except OSError as error:
        raise OutputError(f"Cannot write the output: {error.strerror or error}.") from error


def decoded(text: str) -> str:
    """Decode as UTF-8 any bytes in a command-line argument that the locale could not."""
    return UNDECODED_BYTES.sub(lambda run: os.fsencode(run[0]).decode(errors="replace"), text)


def discard_unwritten(stream: TextIO | None) -> None:
    """Drop what a broken stream still holds. Python would try again at exit, and complain."""
    if stream is None:
        return
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def may_reach_terminal() -> bool:
    """Tell whether the output goes to a terminal, or into a pipe that was started from one."""
    if sys.stdout.isatty():
        return True
    return sys.stderr.isatty() and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)


def is_interactive() -> bool:
    """Tell whether a person could see a question and answer it."""
    return sys.stdin.isatty() and sys.stderr.isatty()
