"""Read a long JSON Lines file straight into columns, with Arrow.

Arrow is given the fields and types of a sample, and stops at a block that departs from them. That
block then joins the sample. A file that no types fit is read like any JSON, as Python objects,
which allows mixed types and names bad lines.
"""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from brierkit.readers.files.records import read_object
from brierkit.readers.tables import Sheet
from brierkit.runtime import in_threads

LEAST_BYTES = 2**21  # Python reads a shorter file sooner than it imports Arrow
SAMPLE_BYTES = 2**16
BLOCK_BYTES = 2**20
MOST_TRIES = 4


class _MisfitError(Exception):
    """A block holds a line that is not one record of the expected types."""

    def __init__(self, block: memoryview) -> None:
        self.block = block


def read_regular_lines(name: str, content: bytes) -> Sheet | None:
    """Read a record from each line, if every field keeps to one plain type. Else return None."""
    if len(content) < LEAST_BYTES or not content.startswith(b"{"):
        return None
    blocks = _cut_into_blocks(content)
    sample = bytes(blocks[0])
    for _ in range(MOST_TRIES):
        if (schema := _schema_of(name, sample)) is None:
            return None
        try:
            sheet = _sheet(name, in_threads(partial(_read_block, schema=schema), blocks))
        except _MisfitError as misfit:
            sample += misfit.block
        else:
            has_gaps = any(map(_has_gaps, sheet.frame.select(pl.selectors.list())))
            return None if has_gaps else sheet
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
    """Find Arrow's types for some lines, or None unless they give the columns that objects do."""
    try:
        records = [json.loads(line) for line in sample.splitlines()]
        (expected,) = read_object(name, records, [])
    except (ValueError, RecursionError):
        return None

    import pyarrow as pa

    try:
        schema = pa.schema(pa.array(records).type)
        found = _sheet(name, [_read_block(memoryview(sample), schema)])
    except (pa.ArrowException, OverflowError, UnicodeError, _MisfitError):
        return None
    return schema if found.frame.schema == expected.frame.schema else None


def _read_block(block: memoryview, schema: Any) -> Any:
    """Parse lines into an Arrow table, with a row for each."""
    import pyarrow as pa
    from pyarrow import json as arrow_json

    lines = 1 + np.count_nonzero(np.frombuffer(block[:-1], np.uint8) == ord("\n"))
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


def _sheet(name: str, tables: list[Any]) -> Sheet:
    """Join Arrow tables into a sheet. A field that is always null becomes a column of text."""
    import pyarrow as pa

    (sheet,) = read_object(name, pl.from_arrow(pa.concat_tables(tables), rechunk=False), [])
    return replace(sheet, frame=sheet.frame.cast({pl.Null: pl.String}))


def _has_gaps(lists: pl.Series) -> bool:
    """Say whether any list holds a null, which makes its column one of text."""
    return lists.explode(empty_as_null=False, keep_nulls=False).has_nulls()
