"""Commands made from the library's functions and their declared options."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import click
from click.core import ParameterSource

from brierkit.api.intake import option_groups
from brierkit.api.wording import keeping_flags
from brierkit.cli.streams import decoded
from brierkit.options import Options, Spec

HEADINGS = {
    "Protocol": "What is scored",
    "ReadOptions": "Reading the input",
    "PlatformOptions": "A platform's own rules",
    "ExecutionOptions": "Large input",
}


class Flag(click.Option):
    heading = "Options"


class Command(click.Command):
    """A command whose help lists its options under headings, and whose callback gets only those
    that the user gave, so that defaults have one home: the library.
    """

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in ("Options", *HEADINGS.values())
        }
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "heading", "Options")].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=26)

    def invoke(self, ctx: click.Context) -> Any:
        for flag in self.params:
            name = flag.name or ""
            if isinstance(flag, Flag) and ctx.get_parameter_source(name) is ParameterSource.DEFAULT:
                del ctx.params[name]
        with keeping_flags():
            return super().invoke(ctx)


def flags(*groups: type[Options]) -> Iterator[click.Parameter]:
    for group in groups:
        for name, spec in group.specs().items():
            default = group.__dataclass_fields__[name].default
            shown = f" Default: {default}." * bool(default and "efault" not in spec.help)
            flag = Flag(
                [group.flag(name), name],
                help=spec.help + shown,
                is_flag=spec.kind is bool or None,  # to click, False means "its value is optional"
                multiple=spec.repeat or spec.listed,
                type=_type(spec),
                metavar=spec.metavar or _metavar(spec),
            )
            flag.heading = HEADINGS.get(group.__name__, flag.heading)
            yield flag


def _type(spec: Spec) -> Any:
    if spec.choices:
        return click.Choice(spec.choices, case_sensitive=False)
    # A path keeps the bytes that name its file.
    return decoded if spec.kind is str else None


def _metavar(spec: Spec) -> str | None:
    if spec.kind in (int, float):
        return "NUMBER"
    return "TEXT" if spec.kind is str and not spec.choices else None


def file_command(
    function: Callable[..., object], callback: Callable[..., None], *extra: click.Parameter
) -> click.Command:
    """A command with a library function's name, help and options. `callback` also gets `files`."""
    files = click.Argument(
        ["files"], nargs=-1, required=True, metavar="FILE...", type=click.Path(readable=False)
    )
    return Command(
        function.__name__,
        callback=callback,
        params=[files, *extra, *flags(*option_groups(function))],
        help=inspect.getdoc(function),
    )
