"""`brierkit freeze`."""

from typing import Any

import click

from brierkit.api.freeze import freeze
from brierkit.cli.flags import file_command
from brierkit.cli.streams import write
from brierkit.data import plural
from brierkit.views.blocks import Facts, Text, percent, roles
from brierkit.views.terminal import terminal


def run(files: tuple[str, ...], output: str, **options: Any) -> None:
    """Write the plan, and print what it fixes and its checksum."""
    plan = freeze(list(files), output, **options)
    sealed = plural(int(plan.questions["forecasts"].sum()), "forecast")
    summary = f"Froze {plural(plan.questions.height, 'question')} and {sealed} in {output}."
    if known := (plan.questions["status"] == "resolved").sum():
        summary += f" Already resolved: {known:,}."
    least = plan.ranking["min_coverage"]
    ranking = f"The {plan.ranking['method'] or 'default'} method"
    if plan.ranking["contest"]:
        ranking = "A contest: the plain mean score, with ties sharing a place"
    if least:
        ranking += f", among those who answer {percent(least)} of the questions"
    facts = [
        *((topic.capitalize(), text) for topic, text in plan.protocol.words.items()),
        ("Ranking", f"{ranking}."),
        ("Columns", roles(plan.protocol.columns)),
    ]
    if plan.protocol.example:
        facts.append(("Example", plan.protocol.example))
    facts.append(("SHA-256", plan.checksum))
    facts += [("Note", note.message) for note in plan.notes]
    advice = f"Publish the file or its SHA-256. Later, add --plan {output} to any analysis."
    write(terminal([Text(summary), Facts(facts), Text(advice)]))


command = file_command(
    freeze,
    run,
    click.Option(
        ["-o", "--output"],
        required=True,
        metavar="FILE",
        help="The plan to write, such as plan.toml.",
    ),
    example="forecasts.csv --questions questions.csv --rule log -o plan.toml",
)
