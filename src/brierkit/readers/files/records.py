"""Tables from Python objects: frames, lists of dicts, dicts of columns and parsed JSON."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from itertools import chain
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from brierkit.errors import InputError
from brierkit.readers import limits
from brierkit.readers.files.delimited import column_names
from brierkit.readers.infer.headers import is_known, ranks
from brierkit.readers.tables import Sheet

_NESTED = ("forecasts", "predictions")
_TYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64, date: pl.Date}


def parse_json(name: str, content: bytes) -> Any:
    """A JSON document, or the list of a JSON Lines file's records."""
    line = 0
    try:
        try:
            return json.loads(content)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
        lines = [text for text in content.splitlines() if text.strip()]
        with suppress(json.JSONDecodeError):  # one call is far quicker, but cannot name the line
            if len(records := json.loads(b"[" + b",".join(lines) + b"]")) == len(lines):
                return records
        records = []
        for line, text in enumerate(content.splitlines()):  # noqa: B007
            records += [json.loads(text)] if text.strip() else []
    except RecursionError:
        raise _too_deep(name) from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {line + error.lineno}, character {error.colno}: this is not valid JSON "
            f"({error.msg}). Mend it there, or export the file again."
        ) from None
    except ValueError:
        raise InputError(f"{name} holds a number that is too long to read.") from None
    return records


def sheets_of(name: str, data: Any) -> list[Sheet]:
    """The tables in an object. A dict may hold several lists of records."""
    pandas = sys.modules.get("pandas")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if pandas and isinstance(data, pandas.DataFrame):
        data = data.reset_index(allow_duplicates=True) if any(data.index.names) else data
        return [_sheet(name, list(data.columns), [column for _, column in data.items()])]
    if isinstance(data, pl.DataFrame) or hasattr(data, "__arrow_c_stream__"):
        frame = pl.DataFrame(data)
        return [_sheet(name, frame.columns, frame.get_columns())]
    if isinstance(data, Mapping):
        return _from_mapping(name, data)
    if isinstance(data, list | tuple) and data and _all_mappings(data):
        if inner := next((key for key in _NESTED if _is_records(data[0].get(key))), None):
            data = _flattened(data, inner)
        keys = list(dict.fromkeys(chain.from_iterable(data)))
        limits.check_columns(name, len(keys))
        limits.check_grid(name, len(keys) * len(data), sum(map(len, data)))
        return [_sheet(name, keys, [[record.get(key) for record in data] for key in keys])]
    raise InputError(
        f"{name} holds no table. It needs a list of records, such as "
        '[{"question": "Rain?", "p": 0.7, "outcome": 1}].'
    )


def _from_mapping(name: str, data: Mapping[Any, Any]) -> list[Sheet]:
    values = list(data.values())
    if data.keys() - {"index"} == {"columns", "data"}:  # as pandas splits a frame
        with suppress(TypeError, ValueError):
            return sheets_of(
                name, [dict(zip(data["columns"], r, strict=True)) for r in data["data"]]
            )
    if values and all(isinstance(value, Mapping) for value in values):
        if any(is_known(str(key)) for key in data):  # columns, each keyed by row
            rows = list({row: None for column in values for row in column})
            limits.check_grid(name, len(rows) * len(values), sum(map(len, values)))
            return [_sheet(name, list(data), [[v.get(row) for row in rows] for v in values])]
        return sheets_of(name, [{"id": key, **record} for key, record in data.items()])
    columns = [v for v in values if hasattr(v, "__len__") and not isinstance(v, str | Mapping)]
    even = len(columns) == len(values) and len({len(column) for column in columns}) == 1
    if even and not all(map(_is_records, values)):
        return [_sheet(name, list(data), values)]
    if tables := {key: value for key, value in data.items() if _is_records(value)}:
        return [
            sheet
            for key, records in tables.items()
            for sheet in sheets_of(f"{name} ({key})" if len(tables) > 1 else name, records)
        ]
    if len(columns) == len(values):
        raise InputError(f"{name} needs columns that are all of one length.")
    return sheets_of(name, [data])


def _flattened(questions: Sequence[Mapping[Any, Any]], inner: str) -> list[Mapping[Any, Any]]:
    """A record for each of the forecasts that the questions hold. One with none is a blank."""
    records: list[Mapping[Any, Any]] = []
    for number, question in enumerate(questions, 1):
        outer = {key: value for key, value in question.items() if key != inner}
        if not any("question" in ranks(str(key)) for key in outer):
            outer["question"] = number
        held = question.get(inner)
        for record in held if _is_records(held) else [{"p": held} if held else {}]:
            own = {f"inner {k}" if k in outer else k: value for k, value in record.items()}
            records.append(outer | own)
    return records


def _is_records(value: Any) -> TypeGuard[list[Mapping[Any, Any]]]:
    return isinstance(value, list) and bool(value) and _all_mappings(value)


def _all_mappings(items: Sequence[Any]) -> bool:
    return all(issubclass(kind, Mapping) for kind in set(map(type, items)))


def _sheet(name: str, keys: Sequence[Any], columns: Sequence[Any]) -> Sheet:
    names = column_names(name, [str(key) for key in keys])
    series = {label: _series(name, column) for label, column in zip(names, columns, strict=True)}
    return Sheet.of(name, pl.DataFrame(series))


def _series(name: str, values: Any) -> pl.Series:
    """A column, typed if its values agree on a type and otherwise as text."""
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values
    if hasattr(values, "isna"):
        if values.dtype != object:
            try:
                return pl.Series(pl.from_pandas(values))
            except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
                pass  # pyarrow is not installed, or has no such type
        values = values.astype(object).where(values.notna(), None)
    if isinstance(values, np.ndarray) and values.dtype != object and values.ndim <= 2:
        seconds = values.dtype.kind == "M" and values.dtype != "datetime64[D]"
        return pl.Series(values.astype("datetime64[us]") if seconds else values)
    values = list(values)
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
        raise _too_deep(name)
    return str(value).encode(errors="replace").decode()


def _too_deep(name: str) -> InputError:
    return InputError(
        f"{name} is past the limit of {limits.JSON_DEPTH} levels of nesting. "
        "It needs a flat list of records."
    )
