"""How a public function declares its options, and the record that registers an analysis.

This module loads no heavy library, so that `import brierkit` and `brierkit --help` stay quick.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_args

from brierkit.errors import UsageError, quote
from brierkit.options import Options

if TYPE_CHECKING:
    from brierkit.api.result import Result

Function = TypeVar("Function", bound=Callable[..., Any])
# A class of options, or its "module:Class" name, which puts off the import until it is needed.
GroupOrName = type[Options] | str

# The keywords that can make a call one on arrays.
ARRAY_KEYWORDS = frozenset({"p", "a", "b", "weights", "clusters"})
# The options of every analysis: the plan, what is scored, how to read, and where to work.
SHARED_GROUPS = (
    "brierkit.api.loading:PlanOptions",
    "brierkit.engine:Protocol",
    "brierkit.readers:ReadOptions",
    "brierkit.api.loading:ExecutionOptions",
)


@dataclass(frozen=True)
class Analysis:
    """One analysis, from which its command, its route and its entry in the reference are made.

    Its view is the module of the same name in `views.documents`.
    """

    name: str
    run: Callable[..., "Result"]  # the public function; `option_groups(run)` gives its options
    purpose: str  # its line in `brierkit --help`
    example: str  # its command's arguments in `brierkit NAME --help`


def analysis(*groups: GroupOrName, purpose: str, example: str) -> Callable[[Function], Function]:
    """Declare a public function as an analysis, which accepts `groups` and the shared options."""

    def decorate(function: Function) -> Function:
        run = accepts(*groups, *SHARED_GROUPS)(function)
        vars(run)["analysis"] = Analysis(run.__name__, run, purpose, example)
        return run

    return decorate


def by_name(*functions: Callable[..., "Result"]) -> dict[str, Analysis]:
    """Collect the records of functions that were declared with `analysis`."""
    return {function.__name__: vars(function)["analysis"] for function in functions}


def accepts(*groups: GroupOrName) -> Callable[[Function], Function]:
    """Declare the groups of options that a public function takes as keywords.

    The decorated function refuses any other keyword, and its errors and notes name keywords where
    the source names flags. The command and the page read the groups through `option_groups`.

    If its keywords include `ArrayKeywords`, a call on arrays reaches it as a call on `Forecasts`.
    The outcomes, which are its `source`, may then be named `y`, as in `brier_score`.
    """

    def decorate(function: Function) -> Function:
        signature = _with_every_keyword(inspect.signature(function))

        @functools.wraps(function)
        def public(*arguments: object, **keywords: object) -> object:
            from brierkit.api.wording import call_from_python

            takes_arrays = "clusters" in signature.parameters
            if takes_arrays and "y" in keywords and not arguments and "source" not in keywords:
                arguments = (keywords.pop("y"),)
            _check_keywords(function.__name__, signature, keywords)
            may_have_arrays = len(arguments) > 1 or not ARRAY_KEYWORDS.isdisjoint(keywords)
            if may_have_arrays and takes_arrays:
                from brierkit.api.arrays import with_arrays_read

                takes_names = "a" in signature.parameters
                takes_prices = "commission" in signature.parameters
                arguments, keywords = with_arrays_read(
                    arguments, keywords, takes_names, takes_prices
                )
            return call_from_python(function, option_groups(public), arguments, keywords)

        vars(public).update(__signature__=signature, option_groups=groups)
        return cast(Function, public)

    return decorate


def option_groups(function: Callable[..., object]) -> tuple[type[Options], ...]:
    """Return the classes of options that a public function accepts, importing them if need be."""
    return tuple(map(_imported, vars(function)["option_groups"]))


def common_keywords(function: Callable[..., object]) -> list[str]:
    """List the parameters that a public function spells out, which `--help` also shows."""
    parameters = inspect.signature(inspect.unwrap(function)).parameters.values()
    return [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]


def all_keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the keywords that a function spells out with its `**options`.

    `arguments` is `locals()` on the function's first line. Each group of options then picks its
    own keywords from the result, which nothing changes.
    """
    named = {name: value for name, value in arguments.items() if name not in ("source", "options")}
    return {**named, **arguments["options"]}


@functools.cache
def _imported(group: GroupOrName) -> type[Options]:
    if not isinstance(group, str):
        return group
    module, name = group.split(":")
    found: type[Options] = getattr(importlib.import_module(module), name)
    return found


def _with_every_keyword(signature: inspect.Signature) -> inspect.Signature:
    """Replace `**options: Unpack[...]` with its keywords, which a notebook then completes."""
    *named, options = signature.parameters.values()
    (typed_dict,) = get_args(options.annotation)
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
        for name in typed_dict.__annotations__
    ]
    return signature.replace(parameters=[*named, *keywords])


def _check_keywords(
    function: str, signature: inspect.Signature, keywords: Mapping[str, object]
) -> None:
    """Raise on a keyword that the function does not have, and suggest the nearest that it has."""
    for name in keywords:
        if name not in signature.parameters:
            from difflib import get_close_matches

            close = get_close_matches(name, signature.parameters, 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise UsageError(f"{function}() has no option {quote(name)}.{hint}")
