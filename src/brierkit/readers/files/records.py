"""The tables in a Python object: a frame, a list of dicts, a dict of columns, or a document."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeGuard

import numpy as np
import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, listing
from brierkit.readers import limits
from brierkit.readers.files.frames import sheet_of_columns
from brierkit.readers.infer.headers import is_known, ranks
from brierkit.readers.tables import Sheet

_FORECAST_KEYS = ("forecasts", "predictions")
_WRAPPING_KEYS = (*_FORECAST_KEYS, "results", "data", "records", "items", "rows", "samples")

Record = Mapping[Any, Any]


def read_object(name: str, data: Any, notes: list[Note]) -> list[Sheet]:
    """The tables in an object. A dict may hold several, at any depth, beside other facts."""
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
    """A sheet with a column for each key, and with `dotted`, for each field of an object."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    limits.check_columns(name, len(keys))
    limits.check_grid(name, len(keys) * len(records), sum(map(len, records)))
    columns = [[record.get(key) for record in records] for key in keys]
    return sheet_of_columns(name, keys, columns, dotted=dotted)


def _from_mapping(name: str, data: Record, notes: list[Note]) -> list[Sheet]:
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
    if outcomes := [column for key, column in columns.items() if _names([key], "outcome")]:
        columns = {
            key: column for key, column in columns.items() if len(column) == len(outcomes[0])
        }
        if len(columns) > 1:  # beside facts about them all, such as the model's name
            return [sheet_of_columns(name, list(columns), list(columns.values()))]
    return read_object(name, [data], notes)


def _columns(data: Record) -> dict[Any, Any]:
    return {
        key: value
        for key, value in data.items()
        if hasattr(value, "__len__") and not isinstance(value, str | Mapping)
    }


def _names(keys: Any, role: str) -> bool:
    return any(role in ranks(str(key)) for key in keys)


def _is_keyed_records(data: Record) -> bool:
    """Whether it is like {"q1": {"p": 0.7, "outcome": 1}, "q2": ...}, so its keys are ids."""
    if not data or not _all_mappings(list(data.values())):
        return False
    first = next(iter(data.values()))
    facts = [key for key, value in first.items() if not isinstance(value, list | Mapping)]
    return _names(facts, "outcome") or _names(facts, "question")


def _wrapped_tables(name: str, data: Record, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Each table inside a dict, with the dotted path to it."""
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
    return _names(
        [key for key, cells in _columns(data).items() if not _is_records(cells)], "outcome"
    )


def _from_wrapped(name: str, tables: list[tuple[str, Any]], notes: list[Note]) -> list[Sheet]:
    """The outermost tables, and any longer one. A short one further in is part of a summary."""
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
    """The key under which a question, or a model's run, holds its forecasts."""
    for key in _WRAPPING_KEYS:
        if _is_records(held := record.get(key)):
            own_forecast = _names(record, "p")
            if key in _FORECAST_KEYS or (_names(held[0], "p") and not own_forecast):
                return key
    return None


def _flattened(outer_records: Sequence[Record], inner: str) -> list[Record]:
    """A record for each of the forecasts that the records hold. One with none is a blank."""
    first = outer_records[0]
    are_questions = _names(first.keys() - {inner}, "outcome") or not _names(
        first[inner][0], "outcome"
    )
    records: list[Record] = []
    for number, record in enumerate(outer_records, 1):
        outer = {key: value for key, value in record.items() if key != inner}
        if are_questions and not _names(outer, "question"):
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
