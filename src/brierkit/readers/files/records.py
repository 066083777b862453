"""Read the tables in a Python object: a frame, records, a dict of columns, or a document.

The fields of nested objects become columns with dotted names.
"""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import chain, islice
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, listing
from brierkit.readers import limits
from brierkit.readers.files.grids import column_names
from brierkit.readers.infer.headers import is_known, ranks
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet

_FORECAST_KEYS = ("forecasts", "predictions")
_WRAPPING_KEYS = (*_FORECAST_KEYS, "results", "data", "records", "items", "rows", "samples")
_TYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64, date: pl.Date}
_MOST_FIELDS = 200  # an object with more keys than this is a lookup table, and stays one column
_SAMPLE = 200  # objects, from which to tell whether they hold numbers
_JSON = json.JSONEncoder(default=str, skipkeys=True, check_circular=False)

NamedColumn = tuple[str, Any]
Record = Mapping[Any, Any]


def read_object(name: str, data: Any, notes: list[Note]) -> list[Sheet]:
    """Find the tables in an object. A dict may hold several, at any depth, beside other facts."""
    pandas = sys.modules.get("pandas")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if pandas and isinstance(data, pandas.DataFrame):
        data = data.reset_index(allow_duplicates=True) if any(data.index.names) else data
        return [sheet_of_columns(name, list(data.columns), [column for _, column in data.items()])]
    if isinstance(data, np.ndarray) and (fields := data.dtype.names):
        return [sheet_of_columns(name, fields, [data.ravel()[field] for field in fields])]
    if isinstance(data, pl.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        frame = pl.DataFrame(data)
        return [sheet_of_columns(name, frame.columns, frame.get_columns())]
    if isinstance(data, Mapping):
        return _from_mapping(name, data, notes)
    if isinstance(data, list | tuple) and data and _all_mappings(data):
        if inner := key_of_inner_records(data[0]):
            data = _flattened(data, inner)
        return [sheet_of_records(name, data, dotted=True)]
    raise InputError(
        f"{name} holds no table. It needs a list of records, such as "
        '[{"question": "Rain?", "p": 0.7, "outcome": 1}].'
    )


def sheet_of_records(name: str, records: Sequence[Record], *, dotted: bool) -> Sheet:
    """Make a sheet with a column for each key, and with `dotted`, for each nested field."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_columns(name, len(keys))
    limits.check_grid(name, len(keys) * len(records), sum(map(len, records)))
    columns = [[record.get(key) for record in records] for key in keys]
    return sheet_of_columns(name, keys, columns, dotted=dotted)


def _from_mapping(name: str, data: Record, notes: list[Note]) -> list[Sheet]:
    """Read a dict as columns, as a wrapper of tables, as records by id, or as one record."""
    values = list(data.values())
    if data.keys() - {"index"} == {"columns", "data"}:  # as pandas splits a frame
        with suppress(TypeError, ValueError):
            records = [dict(zip(data["columns"], row, strict=True)) for row in data["data"]]
            return read_object(name, records, notes)
    columns = _columns(data)
    even = len(columns) == len(data) and len({len(column) for column in values}) == 1
    if even and not all(map(_is_records, values)):
        return [sheet_of_columns(name, list(data), values)]
    if not _is_keyed_records(data) and (tables := list(_wrapped_tables(name, data, ()))):
        return _from_wrapped(name, tables, notes)
    if values and _all_mappings(values):
        if any(is_known(str(key)) for key in data):  # columns, each keyed by row
            rows = list({row: None for column in values for row in column})
            limits.check_grid(name, len(rows) * len(values), sum(map(len, values)))
            columns = {key: [cells.get(row) for row in rows] for key, cells in data.items()}
            return [sheet_of_columns(name, list(columns), list(columns.values()))]
        return read_object(name, [{"id": key, **record} for key, record in data.items()], notes)
    if len(columns) == len(values):
        raise InputError(f"{name} needs columns that are all of one length.")
    if outcomes := [column for key, column in columns.items() if _names_role([key], "outcome")]:
        columns = {
            key: column for key, column in columns.items() if len(column) == len(outcomes[0])
        }
        if len(columns) > 1:  # beside facts about them all, such as the model's name
            return [sheet_of_columns(name, list(columns), list(columns.values()))]
    return read_object(name, [data], notes)


def _columns(data: Record) -> dict[Any, Any]:
    """Pick a dict's values that could be columns: any sequence but text."""
    return {
        key: value
        for key, value in data.items()
        if hasattr(value, "__len__") and not isinstance(value, str | Mapping)
    }


def _names_role(keys: Any, role: str) -> bool:
    """Say whether any of the keys could name this role."""
    return any(role in ranks(str(key)) for key in keys)


def _is_keyed_records(data: Record) -> bool:
    """Say whether a dict holds records by id, like {"q1": {"p": 0.7, "outcome": 1}, ...}."""
    if not data or not _all_mappings(list(data.values())):
        return False
    first = next(iter(data.values()))
    facts = [key for key, value in first.items() if not isinstance(value, list | Mapping)]
    return _names_role(facts, "outcome") or _names_role(facts, "question")


def _wrapped_tables(name: str, data: Record, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Yield each table inside a dict, with the dotted path to it."""
    if len(path) > limits.JSON_DEPTH:
        raise limits.too_deep(name)
    for key, value in data.items():
        inner = (*path, str(key))
        if _is_records(value):
            yield ".".join(inner), value
        elif isinstance(value, Mapping):
            if key in _WRAPPING_KEYS and (_is_keyed_records(value) or _is_columns(value)):
                yield ".".join(inner), value
            else:
                yield from _wrapped_tables(name, value, inner)


def _is_columns(data: Record) -> bool:
    """Say whether a dict is a table of columns, of which one is the outcome."""
    return _names_role(
        [key for key, cells in _columns(data).items() if not _is_records(cells)], "outcome"
    )


def _from_wrapped(name: str, tables: list[tuple[str, Any]], notes: list[Note]) -> list[Sheet]:
    """Read the outermost tables, and any longer one. A short inner one is taken for a summary."""
    depth = min(path.count(".") for path, _ in tables)
    longest = max(len(table) for path, table in tables if path.count(".") == depth)
    kept = {path: t for path, t in tables if path.count(".") == depth or len(t) > longest}
    if unread := [path for path, _ in tables if path not in kept]:
        notes.append(Note("sheets", f"In {name}, {listing(unread)} went unread."))
    return [
        sheet
        for path, table in kept.items()
        for sheet in read_object(f"{name} ({path})" if len(kept) > 1 else name, table, notes)
    ]


def key_of_inner_records(record: Record) -> str | None:
    """Find the key under which a question, or a model's run, holds its forecasts."""
    for key in _WRAPPING_KEYS:
        if _is_records(held := record.get(key)):
            own_forecast = _names_role(record, "p")
            if key in _FORECAST_KEYS or (_names_role(held[0], "p") and not own_forecast):
                return key
    return None


def _flattened(outer_records: Sequence[Record], inner: str) -> list[Record]:
    """Make a record of each inner forecast, with its outer fields. None gives a blank record."""
    first = outer_records[0]
    are_questions = _names_role(first.keys() - {inner}, "outcome") or not _names_role(
        first[inner][0], "outcome"
    )
    records: list[Record] = []
    for number, record in enumerate(outer_records, 1):
        outer = {key: value for key, value in record.items() if key != inner}
        if are_questions and not _names_role(outer, "question"):
            outer["question"] = number
        held = record.get(inner)
        for forecast in held if _is_records(held) else [{"p": held} if held else {}]:
            own = {f"inner {k}" if k in outer else k: value for k, value in forecast.items()}
            records.append(outer | own)
    return records


def _is_records(value: Any) -> TypeGuard[list[Record]]:
    return isinstance(value, list) and bool(value) and _all_mappings(value)


def _all_mappings(items: Sequence[Any]) -> bool:
    return all(issubclass(kind, Mapping) for kind in set(map(type, items)))


def sheet_of_columns(
    name: str, keys: Sequence[Any], columns: Sequence[Any], *, dotted: bool = True
) -> Sheet:
    """Make a sheet of these columns. With `dotted`, each nested field is a column too."""
    named = [(str(key), _series_or_list(values)) for key, values in zip(keys, columns, strict=True)]
    if dotted:
        named = [found for key, values in named for found in _unnest(name, key, values, 1)]
    labels = column_names(name, [key for key, _ in named])
    series = [_series(name, values) for _, values in named]
    return Sheet.of(name, pl.DataFrame(dict(zip(labels, series, strict=True))))


def _series_or_list(values: Any) -> pl.Series | list[Any]:
    """Convert a column that has a type to a Polars series, and any other to a list."""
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


def ordered_labels(values: Any) -> pl.Series | None:
    """Convert an ordered pandas categorical of labels to an enum, which keeps their order."""
    dtype: Any = getattr(values, "dtype", None)
    if not getattr(dtype, "ordered", False) or dtype.categories.dtype.kind != "O":
        return None  # numbers and dates have an order of their own
    labels = [str(label) for label in dtype.categories]
    if len(set(labels)) < len(labels):
        return None
    codes = pl.Series(getattr(values, "array", values).codes, dtype=pl.Int64)
    return pl.Series(labels, dtype=pl.Enum(labels)).gather(codes.replace(-1, None))


def _from_pandas(values: Any) -> pl.Series | list[Any]:
    """Convert a pandas column to a series, or to a list if Polars cannot take it."""
    pandas = sys.modules["pandas"]
    dtype = values.dtype
    if (ordered := ordered_labels(values)) is not None:
        return ordered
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


def _unnest(
    name: str, key: str, values: pl.Series | list[Any], depth: int
) -> Iterator[NamedColumn]:
    """Yield a column as it is, or if it holds objects, a column for each of their fields."""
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
        yield from _unnest(name, f"{key}.{field}", column, depth + 1)


def _is_number(value: Any) -> bool:
    """Say whether a value could be a number or a blank, even as text."""
    if isinstance(value, str):
        return cells.number(value)[1] != cells.BAD
    return not isinstance(value, bool | list | tuple | Mapping)


def _are_option_chances(key: str, objects: Sequence[Mapping[Any, Any]]) -> bool:
    """Say whether objects of numbers are named as probabilities, and their keys as options."""
    if not ranks(key).keys() & {"p", "probabilities"}:
        return False
    chances = [ranks(str(field)).get("p", 9) for field in set(chain.from_iterable(objects))]
    return min(chances, default=9) > 1


def _fields(values: pl.Series | list[Any]) -> list[NamedColumn]:
    """Split a column's objects into a column for each field, unless there are too many fields."""
    if isinstance(values, pl.Series):
        fields = values.struct.unnest().get_columns()
        return [(field.name, field) for field in fields] if len(fields) <= _MOST_FIELDS else []
    objects = [value if isinstance(value, Mapping) else {} for value in values]
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) > _MOST_FIELDS:
        return []
    return [(str(key), [item.get(key) for item in objects]) for key in keys]


def _series(name: str, values: pl.Series | list[Any]) -> pl.Series:
    """Make a series of the values' common type, or of text if they have none."""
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
    return pl.Series([cell_text(name, value) for value in values], dtype=pl.String)


def cell_text(name: str, value: Any) -> str | None:
    """Convert a value to text: a time as ISO 8601, and a list or dict as JSON."""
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
                return _JSON.encode(value)
        raise limits.too_deep(name)
    return str(value).encode(errors="replace").decode()
