"""Columns of Python, NumPy, pandas or Polars values as a sheet. Objects become dotted columns."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from brierkit.readers import limits
from brierkit.readers.files.grids import column_names
from brierkit.readers.infer.headers import ranks
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet

_TYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64, date: pl.Date}
_MOST_FIELDS = 200  # an object with more keys than this is a lookup table, and stays one column
_SAMPLE = 200  # objects, from which to tell whether they hold numbers

Column = tuple[str, Any]


def sheet_of_columns(
    name: str, keys: Sequence[Any], columns: Sequence[Any], *, dotted: bool = True
) -> Sheet:
    """A sheet of these columns. With `dotted`, each field of an object is a column of its own."""
    named = [(str(key), _plain(values)) for key, values in zip(keys, columns, strict=True)]
    if dotted:
        named = [found for key, values in named for found in _spread(name, key, values, 1)]
    labels = column_names(name, [key for key, _ in named])
    series = [_series(name, values) for _, values in named]
    return Sheet.of(name, pl.DataFrame(dict(zip(labels, series, strict=True))))


def _plain(values: Any) -> pl.Series | list[Any]:
    """A typed column as a Polars series, and any other as a list."""
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values
    if hasattr(values, "isna"):
        return _from_pandas(values)
    if isinstance(values, np.ndarray) and values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    if isinstance(values, np.ndarray) and values.dtype != object and values.ndim <= 2:
        seconds = values.dtype.kind == "M" and values.dtype != "datetime64[D]"
        return pl.Series(values.astype("datetime64[us]") if seconds else values)
    return list(values)


def _from_pandas(values: Any) -> pl.Series | list[Any]:
    pandas = sys.modules["pandas"]
    dtype = values.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        dtype = dtype.categories.dtype
    if isinstance(dtype, pandas.IntervalDtype | pandas.PeriodDtype):
        codes, labels = pandas.factorize(values)  # Polars has no such types, so they are labels
        positions = pl.Series(codes).set(pl.Series(codes < 0), None)
        return pl.Series([str(label) for label in labels], dtype=pl.String).gather(positions)
    if values.dtype != object:
        try:
            return pl.Series(pl.from_pandas(values))
        except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
            pass  # pyarrow is not installed, or has no such type
    return list(values.astype(object).where(values.notna(), None))


def _spread(name: str, key: str, values: pl.Series | list[Any], depth: int) -> Iterator[Column]:
    """A column, or if it holds objects, a column for each of their fields."""
    if isinstance(values, pl.Series):
        has_objects = values.dtype == pl.Struct
    else:
        has_objects = any(issubclass(kind, Mapping) for kind in set(map(type, values)))
    if not has_objects:
        yield key, values
        return
    if depth > limits.JSON_DEPTH:
        raise limits.too_deep(name)
    some = values.drop_nulls().head(_SAMPLE) if isinstance(values, pl.Series) else values
    objects = list(islice((value for value in some if isinstance(value, Mapping)), _SAMPLE))
    numeric = depth == 1 and all(_is_number(v) for item in objects for v in item.values())
    if numeric and _are_option_chances(key, objects):
        yield key, values
        return
    fields = _fields(values)
    if numeric or not fields:  # --col may yet name it as the options' probabilities
        yield key, values
    elif isinstance(values, list):
        others = [None if isinstance(value, Mapping) else value for value in values]
        if any(value is not None for value in others):
            yield key, others
    for field, column in fields:
        yield from _spread(name, f"{key}.{field}", column, depth + 1)


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        return cells.number(value)[1] != cells.BAD
    return not isinstance(value, bool | list | tuple | Mapping)


def _are_option_chances(key: str, objects: Sequence[Mapping[Any, Any]]) -> bool:
    """Whether objects of numbers are named as probabilities, and their keys as options."""
    if not ranks(key).keys() & {"p", "probabilities"}:
        return False
    chances = [ranks(str(field)).get("p", 9) for field in set(chain.from_iterable(objects))]
    return min(chances, default=9) > 1


def _fields(values: pl.Series | list[Any]) -> list[Column]:
    """Each field of a column's objects, null where there is no object. None if they are many."""
    if isinstance(values, pl.Series):
        fields = values.struct.unnest().get_columns()
        return [(field.name, field) for field in fields] if len(fields) <= _MOST_FIELDS else []
    objects = [value if isinstance(value, Mapping) else {} for value in values]
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > _MOST_FIELDS:
        return []
    return [(str(key), [item.get(key) for item in objects]) for key in keys]


def _series(name: str, values: pl.Series | list[Any]) -> pl.Series:
    """A column, typed if its values agree on a type and otherwise as text."""
    if isinstance(values, pl.Series):
        return values
    types = set(map(type, values)) - {type(None)}
    if any(issubclass(found, np.generic | np.ndarray) for found in types):
        values = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in values]
        types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float}:
            return pl.Series(values, dtype=pl.Float64, strict=False)
        if len(types) == 1 and (dtype := _TYPES.get(next(iter(types)))):
            return pl.Series(values, dtype=dtype)
        if types == {list} and all(type(i) in (int, float) for v in values for i in v or ()):
            lists = [None if v is None else [float(item) for item in v] for v in values]
            return pl.Series(lists, dtype=pl.List(pl.Float64))
    except (OverflowError, TypeError, UnicodeError):
        pass  # a number too large for its type, or half of a surrogate pair
    return pl.Series([_text(name, value) for value in values], dtype=pl.String)


def _text(name: str, value: Any) -> str | None:
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list | tuple | dict):
        level = [value]
        for _ in range(limits.JSON_DEPTH):
            inside = (v.values() if isinstance(v, dict) else v for v in level)
            level = [v for items in inside for v in items if isinstance(v, list | tuple | dict)]
            if not level:
                return json.dumps(value, default=str, skipkeys=True)
        raise limits.too_deep(name)
    return str(value).encode(errors="replace").decode()
