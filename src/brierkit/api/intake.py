"""From a call's source and keywords to forecasts and groups of options."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from brierkit.api.scale import ExecutionOptions, load
from brierkit.api.wording import call_from_python
from brierkit.data import Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.options import Options, option
from brierkit.readers import ReadOptions

if TYPE_CHECKING:
    from brierkit.plans.plan import Plan

Arguments = ParamSpec("Arguments")
Output = TypeVar("Output")


@dataclass(frozen=True, kw_only=True)
class Planning(Options):
    plan: object = option(
        None, "Score under a plan that `brierkit freeze` wrote.", kind=object, metavar="FILE"
    )


# What `intake` consumes.
COMMON: tuple[type[Options], ...] = (Planning, Protocol, ReadOptions, ExecutionOptions)


def takes(
    *groups: type[Options],
) -> Callable[[Callable[Arguments, Output]], Callable[Arguments, Output]]:
    """Declare a function's `**options`, for its signature, the command and the page alike."""

    def declare(function: Callable[Arguments, Output]) -> Callable[Arguments, Output]:
        signature = inspect.signature(function)
        *named, _ = signature.parameters.values()
        keywords = {
            name: inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=group.__dataclass_fields__[name].default,
            )
            for group in groups
            for name in group.specs()
        }
        signature = signature.replace(parameters=[*named, *keywords.values()])

        @functools.wraps(function)
        def checked(*arguments: Arguments.args, **options: Arguments.kwargs) -> Output:
            for name in options.keys() - signature.parameters.keys():
                close = get_close_matches(name, signature.parameters, 1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise UsageError(f"{function.__name__}() has no option {quote(name)}.{hint}")
            return call_from_python(function, groups, arguments, options)

        vars(checked).update(__signature__=signature, option_groups=groups)
        return checked

    return declare


def option_groups(function: Callable[..., object]) -> tuple[type[Options], ...]:
    groups: tuple[type[Options], ...] = vars(function)["option_groups"]
    return groups


@takes(ReadOptions, ExecutionOptions)
def read(source: object, **options: Any) -> Forecasts:
    """Read and check forecasts once, to pass to any number of analyses.

    `source` is a path, "-" for standard input, a Polars, pandas or Arrow frame, a list of dicts,
    or a list of paths or frames.
    """
    return load(source, ReadOptions.take(options), ExecutionOptions.take(options))


def intake(
    source: object, options: dict[str, Any], name_by_file: bool = False
) -> tuple[Forecasts, Protocol]:
    """Take the `COMMON` options out of `options`, and read the source with them."""
    given, reading, scale = (
        Planning.take(options).plan,
        ReadOptions.take(options),
        ExecutionOptions.take(options),
    )
    if given is None:
        protocol = Protocol.take(options)
        protocol.check_one_timing()
        return load(source, reading, scale, protocol, name_by_file=name_by_file), protocol

    plan = load_plan(given)
    protocol = plan.protocol_with(options)
    if not isinstance(source, Forecasts):
        reading = plan.reading_with(reading)
    by_names = plan.format == 1
    data = load(source, reading, scale, protocol, name_by_file=name_by_file, by_names=by_names)
    data = plan.hold(data, protocol)
    if plan.format == 1:
        from brierkit.plans.format_1 import settled_timing

        # The analyses that name forecasters by file are those that compare them.
        protocol = settled_timing(data, protocol, comparing=name_by_file)
    return data, protocol


def load_plan(given: object) -> "Plan":
    from brierkit.plans.plan import Plan

    return given if isinstance(given, Plan) else Plan.load(given)
