"""Commands made from the library's functions and their declared options."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import click
from click.core import ParameterSource

from brierkit.api.registry import common_keywords, option_groups
from brierkit.cli.streams import decoded
from brierkit.options import Spec

OWN_HEADING = "Options"
# The heading of each group of options that several commands share.
HEADINGS = {
    "Protocol": "What is scored",
    "ReadOptions": "Reading the input",
    "PlatformOptions": "A platform's own rules",
    "ExecutionOptions": "Large input",
}
ABOUT_FILES = "FILE is a table with a probability in each row, an export, or a folder of either."
SHORT_FLAGS = {"output": ["-o"]}
HELP_ALL = "brierkit.help_all"  # the context's key for whether --help-all was given


class Flag(click.Option):
    """An option with a heading in the help. A rare one is shown by --help-all alone."""

    def __init__(
        self, *arguments: Any, heading: str = OWN_HEADING, rare: bool = False, **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self.heading = heading
        self.rare = rare


class LibraryFlag(Flag):
    """An option of the library, which is passed on only if the user gave it."""


class Command(click.Command):
    """A command with a short --help that ends in an example, and a full --help-all."""

    def __init__(self, *arguments: Any, example: str = "", **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.example = example  # the arguments that follow the command's name
        self._help_all = click.Option(
            ["--help-all"],
            is_flag=True,
            is_eager=True,
            expose_value=False,
            callback=_show_all_help,
            help="Show every option and exit.",
        )

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """List the parameters, with --help-all after --help."""
        return [*super().get_params(ctx), self._help_all]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """List the options under their headings, leaving the rare ones to --help-all."""
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in (OWN_HEADING, *HEADINGS.values())
        }
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record is None or not isinstance(parameter, click.Option):
                continue
            if not isinstance(parameter, Flag):
                sections[OWN_HEADING].append(record)
            elif ctx.meta.get(HELP_ALL) or not parameter.rare:
                sections[parameter.heading].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=26)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Show the example on one line, so that it can be copied."""
        if self.example:
            with formatter.section("Example"):
                formatter.write(f"  brierkit {self.name} {self.example}\n")

    def invoke(self, ctx: click.Context) -> Any:
        """Call back with only the library's options that were given, so its own defaults apply."""
        from brierkit.api.wording import keeping_flags

        for flag in self.params:
            name = flag.name or ""
            given = ctx.get_parameter_source(name) is not ParameterSource.DEFAULT
            if isinstance(flag, LibraryFlag) and not given:
                del ctx.params[name]
        with keeping_flags():
            return super().invoke(ctx)


def _show_all_help(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        ctx.meta[HELP_ALL] = True
        click.echo(ctx.get_help(), color=ctx.color)
        ctx.exit()


def file_command(
    function: Callable[..., object],
    callback: Callable[..., None],
    *extra: click.Parameter,
    example: str,
) -> click.Command:
    """Make the command for a library function that reads files. `callback` also gets `files`."""
    source = inspect.signature(function).parameters["source"]
    files = click.Argument(
        ["files"],
        nargs=-1,
        required=source.default is source.empty,
        metavar="FILE...",
        type=click.Path(readable=False),
    )
    return Command(
        function.__name__,
        callback=callback,
        params=[files, *extra, *library_flags(function)],
        help=f"{summary(function)}\n\n{ABOUT_FILES}",
        example=example,
    )


def summary(function: Callable[..., object]) -> str:
    """Return the first paragraph of a function's docstring."""
    return (inspect.getdoc(function) or "").partition("\n\n")[0]


def library_flags(function: Callable[..., object]) -> Iterator[LibraryFlag]:
    """Make a flag for each option of a function. Those that it does not spell out are rare."""
    common = common_keywords(function)
    for group in option_groups(function):
        for name, spec in group.specs().items():
            # Several values follow one flag (--pair A B), or else the flag repeats.
            takes_several = spec.value_count > 1
            yield LibraryFlag(
                [*SHORT_FLAGS.get(name, ()), group.flag(name), name],
                heading=HEADINGS.get(group.__name__, OWN_HEADING),
                rare=name not in common,
                help=_help(spec, group.default(name)),
                is_flag=spec.kind is bool or None,  # to click, False means "its value is optional"
                nargs=spec.value_count if takes_several else 1,
                multiple=(spec.repeat or spec.listed) and not takes_several,
                type=_type(spec),
                metavar=spec.metavar or _metavar(spec),
            )


def _help(spec: Spec, default: object) -> str:
    """Add the default to an option's help, unless the help already speaks of it."""
    if default and "default" not in spec.help.lower():
        return f"{spec.help} Default: {default}."
    return spec.help


def _type(spec: Spec) -> Any:
    """Choose how click converts an option's value. The library checks numbers itself."""
    if spec.choices:
        return click.Choice(spec.choices, case_sensitive=False)
    # A path keeps the bytes that name its file.
    return decoded if spec.kind is str else None


def _metavar(spec: Spec) -> str | None:
    """Name the value of an option that declares no name for it. None lets click list choices."""
    if spec.kind in (int, float):
        return "NUMBER"
    return "TEXT" if spec.kind is str and not spec.choices else None
