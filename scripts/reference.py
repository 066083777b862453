"""Write docs/reference.md from the command's own help and the library's docstrings."""

import inspect
import re
from pathlib import Path

import click

import brierkit as bk
from brierkit.cli import main
from brierkit.cli.flags import HEADINGS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"


def table(options):
    lines = ["| Option | Meaning |", "|---|---|"]
    for option in options:
        flag, text = (
            part.replace("|", r"\|") for part in option.get_help_record(click.Context(main))
        )
        lines.append(f"| `{flag}` | {text} |")
    return "\n".join(lines)


def commands():
    shared = {heading: {} for heading in HEADINGS.values()}
    context = click.Context(main, info_name="brierkit")
    for name in main.list_commands(context):
        command, own, groups = main.get_command(context, name), [], {}
        for option in command.params:
            if (heading := getattr(option, "heading", None)) in shared:
                shared[heading][option.name] = groups[heading] = option
            elif isinstance(option, click.Option):
                own.append(option)
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"### `brierkit {name} {usage}`"
        yield inspect.cleandoc(command.help).replace("\b\n", "")
        yield from [table(own)] * bool(own)
        links = [f"[{h}](#{h.lower().replace(' ', '-')})" for h in groups]
        yield from [f"It also takes the options under {', '.join(links)}."] * bool(links)
    yield "## Shared options"
    for heading, options in shared.items():
        yield from (f"### {heading}", table(options.values()))


def entry(name, item):
    signature = ""
    if inspect.isfunction(item):
        given = inspect.signature(inspect.unwrap(item))
        bare = [p.replace(annotation=p.empty) for p in given.parameters.values()]
        signature = str(inspect.Signature(bare))
    text = re.sub(r"(?ms)^>>> .*?(?=\n\n|\Z)", r"```pycon\n\g<0>\n```", inspect.getdoc(item))
    return f"### `{name}{signature}`\n\n{text}"


def page():
    rules = [name for name in bk.rules.__all__ if name.islower()]
    parts = [
        "# Reference",
        "`python scripts/reference.py` makes this page from the source.",
        "## Commands",
        *commands(),
        "## Library",
        "`**options` are the command's options, with underscores, and `columns` for `--col`.",
        *(entry(f"bk.{name}", getattr(bk, name)) for name in sorted(bk.__all__, key=str.swapcase)),
        *(entry(f"bk.rules.{name}", getattr(bk.rules, name)) for name in rules),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
