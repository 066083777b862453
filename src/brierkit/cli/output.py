"""Running an analysis and printing its result."""

import os
import shutil
import sys
from typing import Any

import click

from brierkit.api.registry import Analysis
from brierkit.api.result import Result
from brierkit.cli.failures import FAILED_GATE
from brierkit.cli.flags import Flag, file_command
from brierkit.cli.streams import decoded, may_reach_terminal, write
from brierkit.errors import UsageError
from brierkit.files import check_target
from brierkit.views.blocks import provenance
from brierkit.views.formats import FORMATS, formatted
from brierkit.views.terminal import printable, terminal

WIDEST = 110


def analysis_command(analysis: Analysis) -> click.Command:
    """Make the command that runs an analysis, prints its result and draws any chart."""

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
        result = analysis.run(list(files), **options)
        if plot is not None:
            _save_chart(result, chart, plot)
        show(result, format)
        if result.failed:
            click.get_current_context().exit(FAILED_GATE)

    choice = click.Choice(FORMATS, case_sensitive=False)
    return file_command(
        analysis.run,
        run,
        click.Option(["--format"], type=choice, default="table", help="Default: table."),
        click.Option(
            ["--plot"], metavar="FILE", help="Also draw a chart: .svg, .png, .pdf or .html."
        ),
        Flag(
            ["--chart"], rare=True, metavar="NAME", help="Which chart to draw. --plot lists them."
        ),
        example=analysis.example,
    )


def _save_chart(result: Result, chart: str | None, path: str) -> None:
    """Draw a chart to a file, and say which others there are."""
    result.plot(chart and decoded(chart)).save(path)
    message = f"Wrote {printable(decoded(path))}."
    if len(result.charts) > 1:
        message += f" Charts for --chart: {', '.join(result.charts)}."
    click.echo(message, err=True)


def show(result: Result, format: str = "table") -> None:
    """Print a result in a format, at the terminal's width if there is one."""
    on_screen = sys.stdout.isatty()
    width = min(max(shutil.get_terminal_size().columns, 40), WIDEST) if on_screen else 80
    text = formatted(result, format, width, bold=on_screen and not os.environ.get("NO_COLOR"))
    if format == "csv":
        if may_reach_terminal():
            text = printable(text, keep="\n\t")
        # A CSV has no room for what the figures mean, so that goes beside it.
        click.echo(terminal(provenance(result), width), err=True)
    write(text)
