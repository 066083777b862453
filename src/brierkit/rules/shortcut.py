"""The commonest call, where the general route's bookkeeping would cost ten times the sum."""

from typing import Any

import numpy as np
from numpy import empty, ndarray

from brierkit.rules.cases import BLOCK, LOOPS, Value, Verdict, charge, formula
from brierkit.rules.chances import dot
from brierkit.rules.inputs import array
from brierkit.rules.verdicts import yes_no_faults

_FLOAT, _BITS = np.dtype(np.float64), np.dtype(np.uint64)
_OUTCOMES = np.dtype(np.int64), _FLOAT, np.dtype(np.bool_)
_BITS_OF_ONE = np.ones(1).view(_BITS).item()
_CALL_SECONDS = 1e-6


@formula
def _error(y: Value, p: Value) -> Verdict:
    return p - y, yes_no_faults(y, p)


def plain_brier(y: Any, p: Any) -> float | None:
    """The mean Brier score of flat, valid yes/no arrays of one block at most, or else None."""
    if type(y) is list and type(p) is list and len(p) <= BLOCK:
        y, p = array(y, "y"), array(p, "p")
    if not (type(y) is type(p) is ndarray and p.dtype is _FLOAT and y.ndim == p.ndim == 1):
        return None
    size = len(p)
    if not (0 < size == len(y) <= BLOCK and y.dtype in _OUTCOMES):
        return None
    if loop := LOOPS.get(_error):
        errors = empty(size)
        if loop(errors, y, p):
            return None
    elif _plainly_valid(y, p):
        errors = p - y
        charge(_error, _CALL_SECONDS)
    else:
        return None
    total = dot(errors, errors)
    return total / size if total == total else None


def _plainly_valid(y: Any, p: Any) -> bool:
    # As unsigned, the bits of a negative number or a NaN exceed those of 1. Of NumPy's
    # reductions, argmax has the least overhead.
    bits = p.view(_BITS)
    if bits.item(bits.argmax()) > _BITS_OF_ONE:
        return False
    if y.dtype.kind == "f":
        return not np.count_nonzero(y != y.astype(np.bool_))
    return y.dtype.kind == "b" or bool(0 <= y.item(y.view(_BITS).argmax()) <= 1)
