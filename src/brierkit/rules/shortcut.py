"""The commonest call, where the general route's bookkeeping would cost ten times the sum."""

from typing import Any

import numpy as np
from numpy import ndarray, subtract

from brierkit.rules.chances import PIECE
from brierkit.rules.inputs import array

_FLOAT, _INT, _BITS, _BOOL = map(np.dtype, (np.float64, np.int64, np.uint64, np.bool_))
_OUTCOMES = np.array([0.0, 1.0])
_BITS_OF_ONE = _OUTCOMES.view(_BITS)[1]


def plain_brier(y: Any, p: Any) -> float | None:
    """The mean Brier score of short, flat, valid yes/no arrays, or else None."""
    if not type(y) is type(p) is ndarray:
        if not (type(y) is type(p) is list and len(p) <= PIECE):
            return None
        y, p = array(y, "y"), array(p, "p")
    size: int = p.size
    kind = y.dtype
    if not (p.dtype is _FLOAT and y.ndim == p.ndim == 1 and 0 < size == len(y) <= PIECE):
        return None
    # As unsigned, the bits of a negative number or a NaN exceed those of 1. Here getfield
    # and argmax stand in for view and max, which have more overhead.
    bits = p.getfield(_BITS)
    if bits[bits.argmax()] > _BITS_OF_ONE:
        return None
    try:
        # The look-up takes only 0, 1, -1 and -2, and the last two have a byte of 255.
        if kind is _INT and 255 not in y.tobytes():
            errors = _OUTCOMES[y]
            subtract(errors, p, errors)
        elif kind is _BOOL or (
            kind is _FLOAT and y.astype(_BOOL).astype(_FLOAT).tobytes() == y.tobytes()
        ):
            errors = p - y
        else:
            return None
    except IndexError:
        return None
    return float(errors.dot(errors)) / size
