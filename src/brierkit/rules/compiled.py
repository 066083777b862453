"""Formulas as compiled loops. Importing this loads Numba, so only large inputs do."""

import functools
import inspect
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable

from brierkit.rules import reductions
from brierkit.rules.runner import FORMULAS, ScoreAndFlags
from brierkit.runtime import cached_on_disk

# Nothing here allocates, and counting references to each row would cost more than scoring it.
OPTIONS = {"error_model": "numpy", "_nrt": False, "fastmath": False}
ANY_ORDER = OPTIONS | {"fastmath": {"reassoc"}}

_lock = threading.Lock()


def _case(inputs: Any, index: Any) -> Any:
    """Select each input's number or row for one case. This exists only in compiled code."""


@overload(_case, strict=False, jit_options=OPTIONS)  # type: ignore[untyped-decorator]
def _case_of_types(inputs: Any, index: Any) -> Any:
    """Implement `_case` by the type of the first input, recursing for the others."""
    if not len(inputs):
        return lambda inputs, index: ()
    if not isinstance(inputs[0], numba.types.Array):
        return lambda inputs, index: inputs[:1] + _case(inputs[1:], index)
    if inputs[0].ndim == 1:
        return lambda inputs, index: (1.0 * inputs[0][index],) + _case(inputs[1:], index)  # noqa: RUF005

    def row(inputs: Any, index: Any) -> Any:
        shared = len(inputs[0]) == 1
        return (inputs[0][np.uintp(0) if shared else index],) + _case(inputs[1:], index)  # noqa: RUF005

    return row


def _for_one_case(reduction: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    """Make a decorator that has compiled code call a loop in place of a reduction."""

    def register(loop: Callable[..., Any]) -> None:
        options = ANY_ORDER | {"forceinline": True}
        overload(reduction, strict=False, jit_options=options)(lambda *types: loop)

    return register


@_for_one_case(reductions.row_sum)
def _row_sum(row: Any) -> float:
    total = 0.0
    for k in range(len(row)):
        total += row[k]
    return total


@_for_one_case(reductions.any_negative)
def _any_negative(row: Any) -> bool:
    negative = False
    for k in range(len(row)):
        negative |= row[k] < 0
    return negative


@_for_one_case(reductions.item_at)
def _item_at(row: Any, position: float) -> Any:
    return row[int(position) if 0 <= position < len(row) else 0]


@_for_one_case(reductions.squared_shares)
def _squared_shares(row: Any, total: float) -> float:
    squares = 0.0
    for k in range(len(row)):
        squares += (row[k] / total) ** 2
    return squares


def compiled(formula: Callable[..., ScoreAndFlags]) -> Callable[..., tuple[float, bool]]:
    """Compile a formula into `loop(scores, *inputs)`, which applies it to every case.

    The loop writes into `scores` unless that is empty. It returns the sum of the scores, and
    whether any case was invalid.
    """
    with _lock:
        for function in FORMULAS:
            _register(function)
        return _loop(formula)


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    """Let Numba inline a formula wherever it is called."""
    register_jitable(forceinline=True, **(ANY_ORDER if FORMULAS[function] else OPTIONS))(function)


@functools.cache
def _loop(formula: Callable[..., ScoreAndFlags]) -> Callable[..., tuple[float, bool]]:
    """Build the loop for one formula, cached in memory and on disk."""
    # Numba's disk cache watches this file and the closure, but not the files of the formulas.
    folder = Path(inspect.getfile(formula)).parent
    last_edited = max(path.stat().st_mtime_ns for path in folder.glob("*.py"))

    def loop(scores: Any, *inputs: Any) -> tuple[float, bool]:
        _ = last_edited  # puts it in the closure
        total, invalid = 0.0, False
        for case in range(len(inputs[0])):
            # Unsigned, or the check for a negative index would keep this from vectorising.
            score, flags = formula(*_case(inputs, np.uintp(case)))
            total += score
            if len(scores):
                scores[case] = score
            for flag in flags:
                invalid |= flag
        return total, invalid

    loop.__qualname__ = formula.__name__
    return cached_on_disk(numba.njit(loop, nogil=True, **ANY_ORDER))  # type: ignore[no-any-return]
