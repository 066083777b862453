"""Running an analysis and printing its result."""

import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

import click

from brierkit.api.result import Result
from brierkit.cli.failures import FAILED_GATE
from brierkit.cli.flags import file_command
from brierkit.cli.streams import decoded, may_reach_terminal, write
from brierkit.errors import UsageError
from brierkit.files import check_target
from brierkit.views.blocks import provenance
from brierkit.views.formats import FORMATS, formatted
from brierkit.views.terminal import printable, terminal

WIDEST = 110


def analysis_command(function: Callable[..., Result]) -> click.Command:
    def run(
        files: tuple[str, ...], format: str, plot: str | None, chart: str | None, **options: Any
    ) -> None:
        if plot is not None:
            from brierkit.views.charts.chart import file_type

            # A mistyped name should fail before the slow part.
            file_type(plot)
            check_target(plot)
        elif chart is not None:
            raise UsageError("--chart chooses what --plot draws. Add --plot chart.svg.")
        result = function(list(files), **options)
        if plot is not None:
            result.plot(chart and decoded(chart)).save(plot)
            others = f" Charts for --chart: {', '.join(result.charts)}." * (len(result.charts) > 1)
            click.echo(f"Wrote {printable(decoded(plot))}.{others}", err=True)
        show(result, format)
        if result.failed:
            click.get_current_context().exit(FAILED_GATE)

    choice = click.Choice(FORMATS, case_sensitive=False)
    return file_command(
        function,
        run,
        click.Option(["--format"], type=choice, default="table", help="Default: table."),
        click.Option(
            ["--plot"], metavar="FILE", help="Also draw a chart: .svg, .png, .pdf or .html."
        ),
        click.Option(["--chart"], metavar="NAME", help="Which chart to draw. --plot lists them."),
    )


def show(result: Result, format: str = "table") -> None:
    on_screen = sys.stdout.isatty()
    width = min(max(shutil.get_terminal_size().columns, 40), WIDEST) if on_screen else 80
    text = formatted(result, format, width, bold=on_screen and not os.environ.get("NO_COLOR"))
    if format == "csv":
        if may_reach_terminal():
            text = printable(text, keep="\n\t")
        # A CSV has no room for what the figures mean, so that goes beside it.
        click.echo(terminal(provenance(result), width), err=True)
    write(text)
