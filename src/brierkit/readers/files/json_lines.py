"""Read a long JSON Lines file straight into columns, with Arrow.

Arrow is given the fields and types of a sample, and stops at a block that departs from them. That
block then joins the sample. A file that no types fit is read like any JSON, as Python objects,
which allows mixed types and names bad lines. Both ways give the same cells, except that Arrow
writes the objects of one column with the same keys, in one order.
"""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from brierkit.readers.files.records import cell_text, read_object
from brierkit.readers.tables import Sheet
from brierkit.runtime import in_threads

LEAST_BYTES = 2**21  # Python reads a shorter file sooner than it imports Arrow
SAMPLE_BYTES = 2**16
BLOCK_BYTES = 2**20
CELLS_AT_ONCE = 1_000  # as Python objects
MOST_TRIES = 4


class _MisfitError(Exception):
    """A block holds a line that is not one record of the expected types."""

    def __init__(self, block: memoryview) -> None:
        self.block = block


def read_regular_lines(name: str, content: bytes) -> Sheet | None:
    """Read a record from each line, if every field keeps to one type. Else return None."""
    if len(content) < LEAST_BYTES or not content.startswith(b"{"):
        return None
    blocks = _cut_into_blocks(content)
    sample = bytes(blocks[0])
    for _ in range(MOST_TRIES):
        if (schema := _schema_of(name, sample)) is None:
            return None
        try:
            return _sheet(name, in_threads(partial(_read_block, schema=schema), blocks))
        except _MisfitError as misfit:
            sample += misfit.block
    return None


def _cut_into_blocks(content: bytes) -> list[memoryview]:
    """Cut text into blocks of whole lines, without copying. The first is short, as a sample."""
    blocks, start, size = [], 0, SAMPLE_BYTES
    while start < len(content):
        end = content.find(b"\n", start + size) + 1 or len(content)
        blocks.append(memoryview(content)[start:end])
        start, size = end, BLOCK_BYTES
    return blocks


def _schema_of(name: str, sample: bytes) -> Any:
    """Find Arrow's types for some lines, or None unless they give the table that objects do."""
    try:
        records = [json.loads(line) for line in sample.splitlines() if line]
        (expected,) = read_object(name, records, [])
    except (ValueError, RecursionError):
        return None

    import pyarrow as pa

    try:
        schema = pa.schema(pa.array(records).type)
        found = _sheet(name, [_read_block(memoryview(sample), schema)])
    except (pa.ArrowException, OverflowError, UnicodeError, _MisfitError):
        return None
    if found is None or found.frame.schema != expected.frame.schema:
        return None
    return schema if found.frame.equals(expected.frame) else None


def _read_block(block: memoryview, schema: Any) -> Any:
    """Parse lines into an Arrow table, with a row for each that is not empty."""
    import pyarrow as pa
    from pyarrow import json as arrow_json

    text = np.frombuffer(block, np.uint8)
    first_bytes = text[np.append(0, np.flatnonzero(text[:-1] == ord("\n")) + 1)]
    lines = np.count_nonzero((first_bytes != ord("\n")) & (first_bytes != ord("\r")))
    if lines * len(schema) > len(block):  # nearly empty, so that a limit may apply
        raise _MisfitError(block)
    try:
        table = arrow_json.read_json(
            pa.BufferReader(block),
            arrow_json.ReadOptions(use_threads=False, block_size=len(block)),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowInvalid:
        raise _MisfitError(block) from None
    if len(table) != lines:
        raise _MisfitError(block)
    return table


def _sheet(name: str, tables: list[Any]) -> Sheet | None:
    """Join Arrow tables into the sheet that objects would give, or None if they cannot tell it."""
    import pyarrow as pa

    (sheet,) = read_object(name, pl.from_arrow(pa.concat_tables(tables), rechunk=False), [])
    frame = sheet.frame.cast({pl.Null: pl.String})
    columns = []
    for column in frame.select(pl.selectors.nested()):
        if _is_list_of_numbers(column):
            columns.append(column.cast(pl.List(pl.Float64)))
        elif _is_ambiguous(column) or _holds_options(column, frame):
            return None
        else:
            columns.append(_as_json(name, column))
    return replace(sheet, frame=frame.with_columns(columns))


def _is_list_of_numbers(column: pl.Series) -> bool:
    if not isinstance(column.dtype, pl.List) or not column.dtype.inner.is_numeric():
        return False
    return not _items(column).has_nulls()


def _items(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _as_json(name: str, nested: pl.Series) -> pl.Series:
    """Write lists or objects as text."""
    parts = (nested.slice(start, CELLS_AT_ONCE) for start in range(0, len(nested), CELLS_AT_ONCE))
    texts = ([cell_text(name, cell) for cell in part.to_list()] for part in parts)
    return pl.concat(pl.Series(nested.name, some, pl.String) for some in texts)


def _holds_options(column: pl.Series, frame: pl.DataFrame) -> bool:
    """Say whether objects were kept whole, as options' chances are. Arrow loses their order."""
    fields = [name for name in frame.columns if name.startswith(f"{column.name}.")]
    return column.dtype == pl.Struct and not fields


def _is_ambiguous(values: pl.Series) -> bool:
    """Say whether nested values could have been written in more than one way.

    A null among other values may be a missing key, and 1.0 among fractions may have been 1.
    """
    if values.dtype == pl.List:
        inside = [_items(values)]
    elif values.dtype == pl.Struct:
        inside = [field for field in values.drop_nulls().struct.unnest() if field.dtype != pl.Null]
    else:
        return values.dtype.is_float() and (values == values.floor()).any()
    return any(each.has_nulls() or _is_ambiguous(each) for each in inside)
