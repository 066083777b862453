"""Converting lists and NumPy, pandas, Polars and xarray objects to arrays that line up."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brierkit.errors import InputError, quote

Array = NDArray[Any]


def _library(values: object) -> str:
    """Return the name of the package that an object comes from, without importing it."""
    return type(values).__module__.partition(".")[0]


def is_masked(values: object) -> bool:
    """Return whether the values are a masked array, without importing `numpy.ma`."""
    return isinstance(values, np.ndarray) and hasattr(values, "mask")


def with_masks(values: Any) -> Any:
    """Load a Dask array or stack a list of masked rows, since `np.asarray` would drop the masks."""
    if _library(values) == "dask":
        return values.compute()
    has_rows = isinstance(values, list | tuple) and values and isinstance(values[0], np.ndarray)
    if has_rows and any(map(is_masked, values)) and len(set(map(np.shape, values))) == 1:
        return np.ma.stack(values)
    return values


def as_array(values: Any, name: str) -> Array:
    """Convert values of any type to an array, uncopied where possible. Masked ones become NaN."""
    if type(values) is np.ndarray:
        return values
    if is_masked(values):
        found = np.asarray(values)
        if not values.mask.any():
            return found
        return np.where(values.mask, np.nan, found if is_numeric(found) else found.astype(object))
    try:
        found = np.asarray(values)
        if found.dtype == object and found.ndim == 1 and len(found) and np.ndim(found[0]):
            found = np.array(found.tolist())  # a column of lists
    except ValueError:
        raise InputError(f"The rows of {name} differ in length. Make them all as long.") from None
    except TypeError:
        raise InputError(f"{name} must be one array, not a {type(values).__name__}.") from None
    if found.dtype == object and (pandas := sys.modules.get("pandas")):
        return np.where(pandas.isna(found), np.nan, found)
    return found


def is_numeric(values: Array) -> bool:
    """Return whether an array holds booleans, integers or floats."""
    return values.dtype.kind in "biuf"


def as_numbers(values: Any, name: str) -> Array:
    """Convert values to an array of some numeric type, with NaN for those that are missing."""
    found = as_array(values, name)
    if is_numeric(found):
        return found
    for value in found.flat:
        if value is not None and (found.dtype != object or not hasattr(value, "__float__")):
            raise InputError(
                f"{name} must hold numbers, but holds {quote(value)} ({type(value).__name__}). "
                "Convert it to numbers first."
            )
    try:
        return found.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers, in rows of one length.") from None


def rounded_like(threshold: Array, values: Array) -> Array:
    """Round a threshold to the precision of the values, so that 0.7 in 32 bits is at 0.7."""
    return threshold.astype(values.dtype, copy=False) if values.dtype.kind == "f" else threshold


def column_names(values: Any) -> list[Any] | None:
    """Return the labels of the last axis, or None if it has none."""
    if _library(values) == "xarray":
        labels = values.indexes.get(values.dims[-1]) if values.ndim else None
    elif _library(values) == "pandas" and hasattr(values, "axes"):
        holds_rows = values.ndim == 1 and len(values) and np.ndim(values.iloc[0])
        labels = values.axes[-1]
        unnamed = type(labels).__name__ == "RangeIndex" and (labels.start, labels.step) == (0, 1)
        if holds_rows or unnamed:
            return None
    else:
        labels = getattr(values, "column_names", None) or getattr(values, "columns", None)
        if fields := getattr(getattr(values, "dtype", None), "fields", None):  # a Polars struct
            labels = [getattr(field, "name", field) for field in fields]
    return None if labels is None else list(labels)


def widen_probabilities(p: Array) -> Array:
    """Copy probabilities to 64 bits, restoring the short decimals that fewer bits had rounded.

    A 32-bit 0.7 is 0.699999988, which would otherwise fall in the bucket under 70%.
    """
    wide = p.astype(np.float64)
    if p.dtype.kind == "f" and p.dtype.itemsize < wide.dtype.itemsize:
        short = wide.round(np.finfo(p.dtype).precision)
        return np.where(short.astype(p.dtype) == p, short, wide)
    return wide


def check_labels_agree(inputs: dict[str, Any], axes: int) -> None:
    """Raise if pandas, Polars or xarray inputs label their first `axes` differently.

    Cases are paired by position, which would then pair the wrong ones.
    """
    first_seen: dict[tuple[str, int], tuple[str, Any]] = {}
    for name, values in inputs.items():
        for (what, axis), labels in _axis_labels(values, axes).items():
            other, expected = first_seen.setdefault((what, axis), (name, labels))
            agree = labels.equals(expected) if hasattr(labels, "equals") else labels == expected
            if not agree:
                raise InputError(
                    f"{other} and {name} differ in their {what}, so their cases may not pair up. "
                    f"Align them first, or pass np.asarray({name}) to pair by position."
                )


def _axis_labels(values: Any, axes: int) -> dict[tuple[str, int], Any]:
    """Collect the dimension names, indexes and columns of the first `axes`, by sort and axis."""
    library = _library(values)
    found: dict[tuple[str, int], Any] = {}
    if library == "xarray":
        dimensions = values.dims[:axes]
        for axis, dimension in enumerate(dimensions):
            found["dimensions", axis] = dimension
        for axis, dimension in enumerate(dimensions):
            if dimension in values.indexes:
                found["index", axis] = values.indexes[dimension]
    if library in ("pandas", "polars") and axes > 1 and len(getattr(values, "columns", ())) > 1:
        found["columns", 1] = list(values.columns)
    if library == "pandas" and axes and hasattr(values, "axes"):
        found["index", 0] = values.index
    return found
