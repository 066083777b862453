"""Lists, NumPy, pandas, Polars and xarray as arrays whose cases are known to line up."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brierkit.errors import InputError, quote

Array = NDArray[Any]


def library(values: object) -> str:
    """The package that an object comes from, found without importing it."""
    return type(values).__module__.partition(".")[0]


def is_masked(values: object) -> bool:
    return isinstance(values, np.ndarray) and hasattr(values, "mask")


def loaded(values: Any) -> Any:
    """The values as a masked array, if they hold masks that NumPy's conversion would drop."""
    if library(values) == "dask":
        return values.compute()
    rows = isinstance(values, list | tuple) and values and isinstance(values[0], np.ndarray)
    if rows and any(map(is_masked, values)) and len(set(map(np.shape, values))) == 1:
        return np.ma.stack(values)
    return values


def array(values: Any, name: str) -> Array:
    """The values, of whatever type, uncopied where possible. Masked ones become NaN."""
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
    return values.dtype.kind in "biuf"


def numbers(values: Any, name: str) -> Array:
    """The values as an array of any numeric type, with NaN for those that are missing."""
    found = array(values, name)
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
    """The threshold at the precision of the values, so that 0.7 stored in 32 bits is at 0.7."""
    return threshold.astype(values.dtype, copy=False) if values.dtype.kind == "f" else threshold


def column_names(values: Any) -> list[Any] | None:
    """The labels of the last axis, where the values have any."""
    if library(values) == "xarray":
        labels = values.indexes.get(values.dims[-1]) if values.ndim else None
    elif library(values) == "pandas" and hasattr(values, "axes"):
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


def same_labels(inputs: dict[str, Any], axes: int) -> None:
    """Refuse to pair cases by position where the labels of the first `axes` pair them otherwise."""
    seen: dict[tuple[str, int], tuple[str, Any]] = {}
    for name, values in inputs.items():
        for key, labels in _labels(values, axes).items():
            other, expected = seen.setdefault(key, (name, labels))
            if not (labels.equals(expected) if hasattr(labels, "equals") else labels == expected):
                raise InputError(
                    f"{other} and {name} differ in their {key[0]}, so their cases may not pair up. "
                    f"Align them first, or pass np.asarray({name}) to pair by position."
                )


def _labels(values: Any, axes: int) -> dict[tuple[str, int], Any]:
    source = library(values)
    if source == "xarray":
        dims = dict(enumerate(values.dims[:axes]))
        return {("dimensions", axis): dim for axis, dim in dims.items()} | {
            ("index", axis): values.indexes[dim]
            for axis, dim in dims.items()
            if dim in values.indexes
        }
    if source in ("pandas", "polars") and axes > 1 and len(getattr(values, "columns", ())) > 1:
        found = {("columns", 1): list(values.columns)}
    else:
        found = {}
    if source == "pandas" and axes and hasattr(values, "axes"):
        found["index", 0] = values.index
    return found
