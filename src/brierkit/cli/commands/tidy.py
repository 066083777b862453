"""`brierkit tidy`."""

from typing import Any

import click

from brierkit.api.tidy import FORMATS, tidy
from brierkit.cli.flags import file_command
from brierkit.cli.streams import write
from brierkit.data import plural
from brierkit.views.terminal import printable


def run(files: tuple[str, ...], output: str, **options: Any) -> None:
    """Write the tables, and print how the input was read."""
    data = tidy(list(files), output, **options)
    left_out = [f"{count:,} {why.replace('_', ' ')}" for why, count in data.counts.excluded.items()]
    lines = [
        f"Wrote {plural(data.forecasts.height, 'forecast')} on "
        f"{plural(data.questions.height, 'question')} to {output}.",
        f"Rows: {data.counts.rows_read:,} read; left out: {', '.join(left_out) or 'none'}.",
        f"Columns: {'; '.join(f'{role} = {column}' for role, column in data.roles.items())}.",
    ]
    if data.example:
        lines.append(f"Example: {data.example}")
    lines += [note.message for note in data.notes]
    write("\n".join(map(printable, lines)))


command = file_command(
    tidy,
    run,
    click.Option(["-o", "--output"], required=True, metavar="DIR", help="The folder to write."),
    click.Option(
        ["--format"],
        type=click.Choice(FORMATS, case_sensitive=False),
        default="csv",
        help="Default: csv.",
    ),
    example="predictions.csv -o clean",
)
