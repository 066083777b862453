"""`brierkit report`."""

import sys
from typing import Any

import click

from brierkit.api.report import report
from brierkit.cli.flags import file_command
from brierkit.cli.streams import decoded, write
from brierkit.data import plural
from brierkit.files import check_target
from brierkit.views.terminal import printable


def run(files: tuple[str, ...], output: str, each: str | None, **options: Any) -> None:
    """Save the report and print its verdict, or print the page if `output` is "-"."""
    # A path that cannot be written should fail before the slow part.
    if output != "-":
        check_target(output)
    if each is not None:
        from brierkit.api.entrant_pages import check_folder

        check_folder(each)
    made = report(list(files), **options)
    if each is not None:
        pages = plural(len(made.save_each(each)), "private page")
        click.echo(
            f"Wrote {pages} in {printable(decoded(each))}. Its index.csv says which file is whose: "
            "keep that to yourself.",
            err=True,
        )
    if output == "-":
        write(printable(made.html, keep="\n\t") if sys.stdout.isatty() else made.html)
        return
    made.save(output)
    write(printable(made.verdict))
    click.echo(f"Wrote {printable(decoded(output))}. Open it in a browser.", err=True)


output_flag = click.Option(
    ["-o", "--output"],
    default="report.html",
    metavar="FILE",
    help="Default: report.html; - prints it.",
)
each_flag = click.Option(
    ["--each"], metavar="DIR", help="Also write a private page for each entrant in this folder."
)
command = file_command(
    report, run, output_flag, each_flag, example="predictions.csv --by category -o report.html"
)
