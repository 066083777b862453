from pathlib import Path
from typing import Any

import click

from brierkit.api.report import report
from brierkit.cli.flags import file_command
from brierkit.files import check_target, input_paths
from brierkit.views.terminal import printable


def run(files: tuple[str, ...], output: str, **options: Any) -> None:
    check_target(Path(output), input_paths(files, options.get("questions"), options.get("plan")))
    made = report(list(files), **options)
    if output == "-":
        click.echo(made.html)
        return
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
