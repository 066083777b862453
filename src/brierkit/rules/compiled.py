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

from brierkit.rules.cases import FORMULAS, Verdict
from brierkit.runtime import cached_on_disk

# Nothing here allocates, and counting references to each row would cost more than scoring it.
OPTIONS = {"error_model": "numpy", "_nrt": False, "fastmath": False}
ANY_ORDER = OPTIONS | {"fastmath": {"reassoc"}}

_lock = threading.Lock()


def _case(inputs: Any, index: Any) -> Any:
    """Each input's number or row for one case. Exists only in compiled code."""


@overload(_case, strict=False, jit_options=OPTIONS)  # type: ignore[untyped-decorator]
def _case_of_types(inputs: Any, index: Any) -> Any:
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


def compiled(verdict: Callable[..., Verdict]) -> Callable[..., tuple[float, bool]]:
    """A loop that fills any `scores`, and returns their sum and whether it met a fault."""
    with _lock:
        for function in FORMULAS:
            _register(function)
        return _loop(verdict)


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, **(ANY_ORDER if FORMULAS[function] else OPTIONS))(function)


@functools.cache
def _loop(verdict: Callable[..., Verdict]) -> Callable[..., tuple[float, bool]]:
    # Numba's disk cache watches this file and the closure, but not the files of the formulas.
    edition = max(p.stat().st_mtime_ns for p in Path(inspect.getfile(verdict)).parent.glob("*.py"))

    def loop(scores: Any, *inputs: Any) -> tuple[float, bool]:
        _ = edition
        total, faulty = 0.0, False
        for case in range(len(inputs[0])):
            # Unsigned, or the check for a negative index would keep this from vectorising.
            score, flags = verdict(*_case(inputs, np.uintp(case)))
            total += score
            if len(scores):
                scores[case] = score
            for flag in flags:
                faulty |= flag
        return total, faulty

    loop.__qualname__ = verdict.__name__
    return cached_on_disk(numba.njit(loop, nogil=True, **ANY_ORDER))  # type: ignore[no-any-return]
