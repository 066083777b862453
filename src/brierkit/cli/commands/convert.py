"""`brierkit convert`."""

import json

import click

from brierkit.cli.flags import Command
from brierkit.cli.streams import write
from brierkit.engine.losses import convert
from brierkit.engine.protocol import SCALES
from brierkit.errors import UsageError

GRADE = "grade"
CAVEAT = "This holds for yes/no questions only: with three or more options, rescore the forecasts."


# Unknown options pass, so that a negative score is not taken for one.
@click.command(
    "convert",
    cls=Command,
    example="0.2 --from 0-1 --to 0-2",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("score", type=float)
@click.option("--from", "source", type=click.Choice(SCALES), required=True, help="Its scale.")
@click.option(
    "--to",
    "target",
    type=click.Choice([*SCALES, GRADE]),
    required=True,
    help="The scale wanted, or Brier.fyi's letter grade.",
)
@click.option("--format", type=click.Choice(["table", "json"]), default="table")
def command(score: float, source: str, target: str, format: str) -> None:
    """Convert a yes/no Brier score to another scale, or to a letter grade."""
    low, high = sorted(convert(loss, "0-1", source) for loss in (0.0, 1.0))
    if not low <= score <= high:
        raise UsageError(
            f"{score:g} is not on the {source} scale, which runs from {low:g} to {high:g}."
        )
    scale = "0-1" if target == GRADE else target
    value: float | str = round(convert(score, source, scale), 12) + 0.0  # -0.0 becomes 0.0
    if target == GRADE:
        from brierkit.platforms.grades import grades

        value = grades("brier", value)[0]
        converted = f"grade {value} on Brier.fyi"
    else:
        converted = f"{value:.12g} on the {target} scale"
    if format == "json":
        write(json.dumps({"score": value, "scale": target, "note": CAVEAT}))
    else:
        write(f"{score:.12g} on the {source} scale is {converted}.\n{CAVEAT}")
