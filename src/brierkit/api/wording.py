"""The library's errors and notes name Python keywords, where the source names flags."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from brierkit.analyses.findings import Findings
from brierkit.errors import AmbiguousInputError, BrierkitError, InputError, OfferedReading
from brierkit.readers import ReadOptions
from brierkit.views.spelling import Groups, in_python, literal, reading_in_words

Output = TypeVar("Output")

_flags_kept = ContextVar("flags_kept", default=False)


@contextmanager
def keeping_flags(keep: bool = True) -> Iterator[None]:
    """Leave messages as they are written, for a caller that is not Python code."""
    token = _flags_kept.set(keep)
    try:
        yield
    finally:
        _flags_kept.reset(token)


def for_caller(text: str) -> str:
    """Respell the flags in a sentence as Python keywords, unless the caller keeps flags."""
    return text if _flags_kept.get() else in_python(text)


def call_from_python(
    function: Callable[..., Output],
    groups: Groups,
    arguments: Sequence[object],
    options: Mapping[str, Any],
) -> Output:
    """Call a public function, and respell the options in what it returns or raises."""
    if _flags_kept.get():
        return function(*arguments, **options)
    reword = partial(in_python, groups=groups)
    try:
        # One public function may call another. Only the outer one respells.
        with keeping_flags():
            output = function(*arguments, **options)
    except BrierkitError as error:
        reword_error(error, reword)
        if isinstance(error, AmbiguousInputError):
            offers = [
                _offered_call(function.__name__, arguments, options, reading)
                for reading in error.readings
            ]
            error.args = ("\n".join([error.args[0], *offers]),)
        raise
    return reworded(output, reword)


def reword_error(error: BrierkitError, reword: Callable[[str], str]) -> None:
    """Rewrite an error's message, and its problems' advice, in place."""
    error.args = tuple(reword(part) if isinstance(part, str) else part for part in error.args)
    if isinstance(error, InputError):
        error.problems = tuple(
            replace(problem, reason=reword(problem.reason), remedy=reword(problem.remedy))
            for problem in error.problems
        )


def reworded(output: Output, reword: Callable[[str], str]) -> Output:
    """Copy what a public function returned, with its sentences rewritten."""
    changes: dict[str, Any] = {}
    notes: Any = getattr(output, "notes", ())
    if any(reword(note.message) != note.message for note in notes):
        changes["notes"] = type(notes)(replace(n, message=reword(n.message)) for n in notes)
    if isinstance(output, Findings):
        words = {topic: reword(text) for topic, text in output.protocol.words.items()}
        changes["protocol"] = output.protocol.with_words(words)
        changes["verdict"] = reword(output.verdict)
    if results := getattr(output, "results", None):
        changes["results"] = {name: reworded(result, reword) for name, result in results.items()}
    return replace(output, **changes) if changes else output  # type: ignore[type-var]


def with_reading(given: Mapping[str, Any], reading: OfferedReading) -> dict[str, Any]:
    """Add an offered reading's options to those given. One that repeats keeps both values."""
    options = {name: value for name, value in given.items() if value is not None}
    for name, value in reading.options.items():
        if isinstance(value, tuple) and name in options:
            value = (*getattr(ReadOptions(**{name: options[name]}), name), *value)
        options[name] = value
    return options


def _offered_call(
    function: str, arguments: Sequence[object], given: Mapping[str, Any], reading: OfferedReading
) -> str:
    """Write a reading in words, above the Python call that would choose it."""
    options = with_reading(given, reading)
    if "columns" in reading.options:
        options["columns"] = dict(entry.split("=", 1) for entry in options["columns"])
    parts = [_source_code(argument, "data") for argument in arguments]
    parts += [f"{name}={_source_code(value, name)}" for name, value in options.items()]
    return f"\n  {reading_in_words(reading)}\n  bk.{function}({', '.join(parts)})"


def _source_code(value: object, variable: str) -> str:
    """Write a path or an option's value as Python. Data in memory is written as `variable`."""
    if isinstance(value, os.PathLike):
        return literal(os.fspath(value))
    if isinstance(value, list | tuple) and all(isinstance(v, str | os.PathLike) for v in value):
        return literal([os.fspath(item) for item in value])
    if isinstance(value, Mapping) and all(isinstance(v, str) for v in value.values()):
        return literal(value)
    return literal(value) if isinstance(value, str | int | float | None) else variable
