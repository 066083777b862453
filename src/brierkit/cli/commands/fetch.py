"""`brierkit fetch`."""

import time
from typing import Any, BinaryIO

import click
from rich.console import Console

from brierkit.api.fetch import fetch
from brierkit.cli.failures import INTERRUPTED
from brierkit.cli.flags import Command, library_flags, summary
from brierkit.cli.streams import write
from brierkit.errors import SHOWN_PROBLEMS, quote
from brierkit.markets.run import RESUME, VENUES, Fetched
from brierkit.readers.files.delimited import in_utf8
from brierkit.views.terminal import printable

LOG_SECONDS = 5  # between lines of progress, where there is no terminal to redraw


def run(venue: str, markets: tuple[str, ...], ids: BinaryIO | None, **options: Any) -> None:
    """Fetch the markets, showing progress, and list those that were set aside."""
    console, logged = Console(stderr=True), time.monotonic()
    named = list(markets) or None
    if ids:
        named = [*markets, *in_utf8("The file of --ids", ids.read()).decode().split()]
    with console.status("Asking for markets") as status:

        def progress(fetched: Fetched) -> None:
            nonlocal logged
            status.update(str(fetched))
            if not console.is_terminal and time.monotonic() > logged + LOG_SECONDS:
                logged = time.monotonic()
                click.echo(fetched, err=True)

        try:
            fetched = fetch(venue, named, progress=progress, **options)
        except KeyboardInterrupt:
            click.echo(f"Stopped. {RESUME}", err=True)
            raise SystemExit(INTERRUPTED) from None
    for name, why in sorted(fetched.set_aside.items())[:SHOWN_PROBLEMS]:
        click.echo(printable(f"Set aside {quote(name)}: {why}"), err=True)
    write(printable(str(fetched)))


command = Command(
    "fetch",
    callback=run,
    help=summary(fetch),
    example="kalshi --category Economics --since 2025-01-01 -o markets",
    params=[
        click.Argument(["venue"], type=click.Choice(VENUES, case_sensitive=False)),
        click.Argument(["markets"], nargs=-1, metavar="[ID_OR_URL]..."),
        click.Option(["-o", "--output"], required=True, metavar="DIR", help="The folder to fill."),
        click.Option(
            ["--ids"],
            type=click.File("rb"),
            metavar="FILE",
            help="More ids or addresses, one on each line.",
        ),
        *library_flags(fetch),
    ],
)
