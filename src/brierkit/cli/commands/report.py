"""`brierkit report`."""

import sys
from typing import Any

import click

from brierkit.api.report import report
from brierkit.cli.flags import file_command
from brierkit.cli.streams import decoded, write
from brierkit.files import check_target
from brierkit.views.terminal import printable


def run(files: tuple[str, ...], output: str, **options: Any) -> None:
    """Save the report and print its verdict, or print the page if `output` is "-"."""
    if output == "-":
        html = report(list(files), **options).html
        write(printable(html, keep="\n\t") if sys.stdout.isatty() else html)
        return
    check_target(output)  # before the slow part
    made = report(list(files), **options)
    made.save(output)
    write(printable(made.verdict))
    click.echo(f"Wrote {printable(decoded(output))}. Open it in a browser.", err=True)


output_flag = click.Option(
    ["-o", "--output"],
    default="report.html",
    metavar="FILE",
    help="Default: report.html; - prints it.",
)
command = file_command(
    report, run, output_flag, example="predictions.csv --by category -o report.html"
)
