"""Write the files that are made from the declared options and the docstrings.

They are docs/reference.md, and the TypedDicts of src/brierkit/api/keywords.py.
"""

import inspect
import json
import re
import textwrap
from pathlib import Path

import click

import brierkit as bk
from brierkit.api.registry import common_keywords, option_groups
from brierkit.cli import main
from brierkit.cli.flags import HEADINGS

ROOT = Path(__file__).resolve().parent.parent
LINE_LENGTH = 100

KEYWORDS_HEADER = '''\
"""The types of the public functions' `**options`, for type checkers and editors.

`python scripts/reference.py` makes this file from the declared options. Do not edit it.
"""

from typing import Literal, TypedDict

from brierkit.options import ArrayKeywords, Text, Texts
'''
# Each TypedDict's name, its base, and the class of options whose keywords it adds.
TYPED_DICTS = [
    ("ReadKeywords", "TypedDict", "ReadOptions"),
    ("LoadKeywords", "ReadKeywords", "ExecutionOptions"),
    ("ProtocolKeywords", "LoadKeywords", "Protocol"),
    ("AnalysisKeywords", "ProtocolKeywords, ArrayKeywords", "PlanOptions"),
    ("PlatformKeywords", "AnalysisKeywords", "PlatformOptions"),
    ("LeaderboardKeywords", "PlatformKeywords", "LeaderboardOptions"),
    ("ReportKeywords", "AnalysisKeywords", "ReportOptions"),
    ("RecalibrationKeywords", "AnalysisKeywords", "RecalibrationOptions"),
    ("ReturnsKeywords", "AnalysisKeywords", "ReturnsOptions"),
    ("FetchKeywords", "TypedDict", "Selection"),
]


def keywords_module():
    """Write a Literal for each option with choices, and TypedDicts of the rarer keywords."""
    functions = [getattr(bk, name) for name in bk.__all__]
    functions = [function for function in functions if hasattr(function, "option_groups")]
    groups, spelled_out, choices = {}, {}, {}
    for function in functions:
        for group in option_groups(function):
            groups[group.__name__] = group
            spelled_out.setdefault(group, set()).update(common_keywords(function))
            choices |= {name: spec.choices for name, spec in group.specs().items() if spec.choices}
    literals = "".join(literal_alias(name, choices[name]) for name in sorted(choices))
    classes = []
    for name, base, group_name in TYPED_DICTS:
        group = groups[group_name]
        lines = [f"class {name}({base}, total=False):"]
        for keyword, spec in group.specs().items():
            if keyword not in spelled_out[group]:
                lines.append(f"    {keyword}: {annotation(keyword, spec)}")
        classes.append("\n".join(lines) + "\n")
    return "\n\n".join([f"{KEYWORDS_HEADER}\n{literals}", *classes])


def alias_name(keyword):
    return keyword.title().replace("_", "") + "Choice"


def literal_alias(keyword, choices):
    """Define the Literal of an option's choices, laid out as the formatter would leave it."""
    quoted = [json.dumps(choice) for choice in choices]
    line = f"{alias_name(keyword)} = Literal[{', '.join(quoted)}]"
    if len(line) <= LINE_LENGTH:
        return line + "\n"
    items = "".join(f"    {choice},\n" for choice in quoted)
    return f"{alias_name(keyword)} = Literal[\n{items}]\n"


def annotation(keyword, spec):
    """Give the type of the values that an option takes. None means its default."""
    if spec.choices:
        return f"{alias_name(keyword)} | None"
    if spec.repeat:
        return "Texts | None"
    if spec.kind is object:
        return "object"
    if spec.kind is str:
        return "Text | None"
    return f"{spec.kind.__name__} | None"


def options_table(options):
    """List click options and their help as a Markdown table."""
    lines = ["| Option | Meaning |", "|---|---|"]
    for option in options:
        flag, text = (
            part.replace("|", r"\|") for part in option.get_help_record(click.Context(main))
        )
        lines.append(f"| `{flag}` | {text} |")
    return "\n".join(lines)


def command_sections():
    """Yield each command's usage and own options, and then the options that commands share."""
    shared = {heading: {} for heading in HEADINGS.values()}
    context = click.Context(main, info_name="brierkit")
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        own, links = [], {}
        for option in command.params:
            if (heading := getattr(option, "heading", None)) in shared:
                shared[heading][option.name] = option
                anchor = heading.lower().replace(" ", "-").replace("'", "")
                links[heading] = f"[{heading}](#{anchor})"
            elif isinstance(option, click.Option):
                own.append(option)
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"### `brierkit {name} {usage}`"
        yield inspect.cleandoc(command.help)
        if own:
            yield options_table(own)
        if links:
            yield f"It also takes the options under {', '.join(links.values())}."
    yield "## Shared options"
    for heading, options in shared.items():
        yield f"### {heading}"
        yield options_table(options.values())


def library_entry(name, item):
    """Give a public name's signature, without its types, and its docstring."""
    signature = ""
    if inspect.isfunction(item):
        given = inspect.signature(inspect.unwrap(item))
        bare = [p.replace(annotation=p.empty) for p in given.parameters.values()]
        signature = str(inspect.Signature(bare))
    return f"### `{name}{signature}`\n\n{as_markdown(inspect.getdoc(item))}"


def as_markdown(docstring):
    """Convert a NumPy-style docstring: bold headings, lists of parameters and fenced examples."""

    def list_item(found):
        names = ", ".join(f"`{name}`" for name in found[1].split(", "))
        text = textwrap.indent(textwrap.dedent(found[2]), "  ")
        return f"- {names}: {text.lstrip()}"

    def section(found):
        heading, body = found[1], found[2]
        if heading != "Examples":
            body = re.sub(r"(?m)^(\S.*)\n((?:    .*\n|\n(?=    ))+)", list_item, body)
        return f"**{heading}**\n\n{body}"

    text = re.sub(r"(?ms)^(\w+)\n-{4,}\n(.*?)(?=^\w+\n-{4,}\n|\Z)", section, docstring + "\n")
    return re.sub(r"(?ms)^>>> .*?(?=\n\n|\Z)", r"```pycon\n\g<0>\n```", text.rstrip())


def page():
    """Write the reference: the commands, their options and the library."""
    names = sorted(bk.__all__, key=str.swapcase)
    rules = [name for name in bk.rules.__all__ if name.islower()]
    parts = [
        "# Reference",
        "`python scripts/reference.py` makes this page from the source.",
        "## Commands",
        "`--help` shows a command's common options and an example. `--help-all` shows them all.",
        *command_sections(),
        "## Library",
        "Keywords are the command's options, with underscores, and `columns` for `--col`. "
        "`None` means the default.",
        *(library_entry(f"bk.{name}", getattr(bk, name)) for name in names),
        *(library_entry(f"bk.rules.{name}", getattr(bk.rules, name)) for name in rules),
    ]
    return "\n\n".join(parts) + "\n"


GENERATED = {
    ROOT / "docs" / "reference.md": page,
    ROOT / "src" / "brierkit" / "api" / "keywords.py": keywords_module,
}

if __name__ == "__main__":
    for path, make in GENERATED.items():
        path.write_text(make(), "utf-8", newline="\n")
