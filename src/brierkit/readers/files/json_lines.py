"""Read a long JSON Lines file straight into columns, with Arrow.

Arrow is given the types of the first records, and stops at any record that departs from them. Such
a file is then read like any JSON, as Python objects, which allows mixed types and names bad lines.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from brierkit.readers.files.records import read_object
from brierkit.readers.tables import Sheet
from brierkit.runtime import blocks, in_threads

LEAST_BYTES = 2**21  # Python reads a shorter file sooner than it imports Arrow
SAMPLE_BYTES = 2**17
BLOCK_BYTES = 2**22  # Arrow parses so many at once, and no line may be longer


def read_regular_lines(name: str, content: bytes) -> Sheet | None:
    """Read records that all have the fields and types of the first ones. Else return None."""
    if len(content) < LEAST_BYTES or not content.startswith(b"{"):
        return None
    head = content[: content.find(b"\n", SAMPLE_BYTES) + 1]
    try:
        records = [json.loads(line) for line in head.splitlines()]
        (expected,) = read_object(name, records, [])
    except (ValueError, RecursionError):
        return None
    lines = _count_lines(content)
    if expected.frame.width * lines > len(content):  # nearly empty, and perhaps past a limit
        return None

    import pyarrow as pa

    try:
        schema = pa.schema(pa.array(records).type)
        if _read_columns(name, head, schema).frame.schema != expected.frame.schema:
            return None  # such as objects that are kept as text
        sheet = _read_columns(name, content, schema)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    lists = sheet.frame.select(pl.selectors.list())
    if sheet.frame.height != lines or any(map(_has_gaps, lists)):
        return None
    return sheet


def _read_columns(name: str, content: bytes, schema: Any) -> Sheet:
    """Parse lines into a sheet. Raise `ArrowInvalid` if any does not fit the schema."""
    import pyarrow as pa
    from pyarrow import json as arrow_json

    table = arrow_json.read_json(
        pa.BufferReader(content),
        arrow_json.ReadOptions(block_size=BLOCK_BYTES),
        arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    (sheet,) = read_object(name, pl.from_arrow(table, rechunk=False), [])
    return replace(sheet, frame=sheet.frame.cast({pl.Null: pl.String}))


def _count_lines(content: bytes) -> int:
    """Count the lines, of which the last needs no end."""
    text = np.frombuffer(content, np.uint8)[:-1]
    parts = blocks(len(text), 2**20)
    return 1 + int(sum(in_threads(lambda part: np.count_nonzero(text[part] == ord("\n")), parts)))


def _has_gaps(lists: pl.Series) -> bool:
    """Say whether any list holds a null, which makes its column one of text."""
    return lists.explode(empty_as_null=False, keep_nulls=False).has_nulls()
