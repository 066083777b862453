"""Reductions of a row, for formulas that would otherwise take a step of NumPy for each item.

Here a row is shaped (items, cases), or (items,) if all cases share it. `compiled` tells Numba how
to do each for one case.
"""

from typing import Any

import numpy as np


def row_sum(row: Any) -> Any:
    """Add up the items."""
    return row.sum(axis=0)


def any_negative(row: Any) -> Any:
    """Say whether any item is under 0."""
    return np.fmin.reduce(row, axis=0) < 0


def item_at(row: Any, position: Any) -> Any:
    """Pick an item. A position that is missing or out of range picks any."""
    index = np.nan_to_num(position).clip(0, len(row) - 1).astype(np.intp)
    return row[index] if row.ndim == 1 else row[index, np.arange(len(index))]


def squared_shares(row: Any, total: Any) -> Any:
    """Add up the squares of the items, each divided by the total."""
    shares = row.reshape(len(row), -1) / total
    return np.einsum("ij,ij->j", shares, shares)
