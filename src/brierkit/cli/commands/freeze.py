from typing import Any

import click

from brierkit.api.freeze import freeze
from brierkit.cli.flags import file_command
from brierkit.data import plural
from brierkit.views.blocks import Facts, Text
from brierkit.views.terminal import terminal


def run(files: tuple[str, ...], output: str, **options: Any) -> None:
    plan = freeze(list(files), output, **options)
    sealed = plural(int(plan.questions["forecasts"].sum()), "forecast")
    summary = f"Froze {plural(plan.questions.height, 'question')} and {sealed} in {output}."
    words = [(topic.capitalize(), text) for topic, text in plan.protocol.words.items()]
    click.echo(
        terminal([Text(summary), Facts(words), Text(f"Score under it with --plan {output}.")])
    )


command = file_command(
    freeze,
    run,
    click.Option(["-o", "--output"], required=True, metavar="FILE", help="The plan to write."),
)
