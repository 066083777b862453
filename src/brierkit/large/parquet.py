"""Parquet files whose row groups are too large to decode at once.

To give any rows of a list column, Polars decodes the whole row group, which is often the whole
file. PyArrow reads page by page, so it is loaded for such files alone.
"""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

# Arrow's own allocator reserves 1 GB at once, which a limit such as `ulimit -d` counts as used.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

import pyarrow as pa
import pyarrow.parquet as pq

READ_BUFFER = 2**16  # bytes

ReadError = pa.ArrowException


def largest_row_group(path: Path) -> int:
    """Count the rows in the file's largest row group."""
    metadata = pq.read_metadata(path)
    return int(max(metadata.row_group(n).num_rows for n in range(metadata.num_row_groups)))


def read_batches(path: Path, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
    """Yield these columns from top to bottom, so many rows at a time."""
    with pq.ParquetFile(path, buffer_size=READ_BUFFER, pre_buffer=False) as file:
        for batch in file.iter_batches(rows, columns=columns, use_threads=False):
            yield pl.DataFrame(batch)
