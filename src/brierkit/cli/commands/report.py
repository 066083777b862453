from typing import Any

import click

from brierkit.api.report import report
from brierkit.cli.flags import file_command
from brierkit.files import check_target
from brierkit.views.terminal import printable


def run(files: tuple[str, ...], output: str, **options: Any) -> None:
    if output == "-":
        click.echo(report(list(files), **options).html)
        return
    check_target(output)  # before the slow part
    made = report(list(files), **options)
    made.save(output)
    click.echo(printable(made.verdict))
    click.echo(f"Wrote {printable(output)}. Open it in a browser.", err=True)


output_flag = click.Option(
    ["-o", "--output"],
    default="report.html",
    metavar="FILE",
    help="Default: report.html; - prints it.",
)
command = file_command(report, run, output_flag)
