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
from brierkit.views.blocks import Block, provenance
from brierkit.views.brief import brief_provenance
from brierkit.views.formats import FORMATS, formatted
from brierkit.views.terminal import printable, terminal

WIDEST = 110
PROMPT_LINES = 1


def analysis_command(analysis: Analysis) -> click.Command:
    """Make the command that runs an analysis, prints its result and draws any chart."""

    def run(
        files: tuple[str, ...],
        format: str,
        full: bool,
        plot: str | None,
        chart: str | None,
        **options: Any,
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
        show(result, format, full)
        if result.failed:
            click.get_current_context().exit(FAILED_GATE)

    choice = click.Choice(FORMATS, case_sensitive=False)
    return file_command(
        analysis.run,
        run,
        click.Option(["--format"], type=choice, default="table", help="Default: table."),
        # Every result names it, so the short help need not.
        Flag(["--full"], rare=True, is_flag=True, help="Show every row, note and protocol line."),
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


def show(result: Result, format: str = "table", full: bool = False) -> None:
    """Print a result in a format, to fit the terminal if there is one."""
    width, height, bold = 80, None, False
    if sys.stdout.isatty():
        size = shutil.get_terminal_size()
        width, height = min(max(size.columns, 40), WIDEST), size.lines - PROMPT_LINES
        bold = not os.environ.get("NO_COLOR")
    text = formatted(result, format, width, height, bold, full)
    if format == "csv":
        if may_reach_terminal():
            text = printable(text, keep="\n\t")
        # A CSV has no room for what the figures mean, so that goes beside it.
        how: list[Block] = provenance(result) if full else [brief_provenance(result)]
        click.echo(terminal(how, width), err=True)
    write(text)
