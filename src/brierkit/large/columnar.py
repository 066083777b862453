"""Parquet and Arrow files: how much their rows weigh, and any range of them."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from brierkit.errors import InputError
from brierkit.large.scratch import Folder, explain_disk_errors
from brierkit.large.weights import row_weight
from brierkit.runtime import cached_property

WEIGHED_ROWS = 100
HEAVY_ROW_GROUP = 8_000_000  # usual rows; a heavier one is copied before it is split
COPY_WEIGHT = 1_000_000  # usual rows in each file of a copy
COLUMNS_AT_ONCE = 50  # each holds a page of about 1 MB while it is copied
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class Columnar:
    """A Parquet or Arrow file on disk."""

    name: str
    path: Path
    format: str  # parquet or ipc
    # Arrow files to read in its place. Each group holds some of the columns, `copy_rows` a file.
    copies: tuple[tuple[Path, ...], ...] = ()
    copy_rows: int = 0

    @cached_property
    def schema(self) -> pl.Schema:
        with self._explain_errors():
            return self._scan().collect_schema()

    @cached_property
    def height(self) -> int:
        with self._explain_errors():
            return int(self._scan().select(pl.len()).collect().item())

    @cached_property
    def row_weight(self) -> float:
        """How many rows of the usual width one of its rows counts as, going by the first ones."""
        lists = [name for name, dtype in self.schema.items() if dtype.is_nested()]
        texts = [name for name, dtype in self.schema.items() if dtype in (pl.String, pl.Binary)]
        return row_weight(len(self.schema), self._row_bytes(lists), self._row_bytes(texts))

    def rows(self, start: int, stop: int) -> pl.DataFrame:
        """Read the rows from `start` up to `stop`."""
        if not self.copies:
            with self._explain_errors():
                return self._scan().slice(start, stop - start).collect(engine="streaming")
        first, last = start // self.copy_rows, (stop - 1) // self.copy_rows
        with explain_disk_errors():
            groups = [
                pl.concat(pl.read_ipc(path.read_bytes()) for path in paths[first : last + 1])
                for paths in self.copies
            ]
        side_by_side = pl.concat(groups, how="horizontal")
        return side_by_side.slice(start - first * self.copy_rows, stop - start)

    def made_seekable(self, folder: Folder) -> Self:
        """Return the same file, read from a copy in the folder if its row groups are too heavy."""
        if self.format != "parquet" or self.row_weight == 1:
            return self
        from brierkit.large.parquet import largest_row_group

        with self._explain_errors():
            if largest_row_group(self.path) * self.row_weight <= HEAVY_ROW_GROUP:
                return self
        rows, columns = max(1, int(COPY_WEIGHT / self.row_weight)), self.schema.names()
        copies = []
        for start in range(0, len(columns), COLUMNS_AT_ONCE):
            batches = self._batches(columns[start : start + COLUMNS_AT_ONCE], rows)
            copies.append(tuple(_save(batch, folder) for batch in batches))
        return replace(self, copies=tuple(copies), copy_rows=rows)

    def _row_bytes(self, columns: list[str]) -> float:
        """Estimate the bytes that these columns take in a row, from the first rows."""
        if not columns or not self.height:
            return 0
        if self.format == "parquet" and self.schema[columns[0]].is_nested():
            top = next(self._batches(columns, WEIGHED_ROWS))
        else:
            with self._explain_errors():
                chosen = self._scan().select(pl.selectors.by_name(columns))
                top = chosen.head(WEIGHED_ROWS).collect(engine="in-memory")
        # A slice of lists is said to take as much as the whole, so it is copied first.
        return top[range(top.height)].estimated_size() / top.height

    def _batches(self, columns: list[str], rows: int) -> Iterator[pl.DataFrame]:
        """Yield these columns of a Parquet file, so many rows at a time."""
        from brierkit.large.parquet import ReadError, read_batches

        with self._explain_errors(ReadError):
            yield from read_batches(self.path, columns, rows)

    def _scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if self.format == "parquet" else pl.scan_ipc
        return scan(self.path, glob=False, hive_partitioning=False)

    @contextmanager
    def _explain_errors(self, *errors: type[Exception]) -> Iterator[None]:
        """Turn a library's errors into one that says the file is damaged, or a `MemoryError`."""
        damage: tuple[type[BaseException], ...] = (*_POLARS_ERRORS, OSError, *errors)
        try:
            yield
        except damage as error:
            if f"(os error {errno.ENOMEM})" in str(error):  # Polars maps the file into memory
                raise MemoryError(str(error)) from error
            kind = "Parquet" if self.format == "parquet" else "Arrow"
            raise InputError(
                f"{self.name} is a damaged or unfinished {kind} file. Export or copy it again."
            ) from error


def _save(rows: pl.DataFrame, folder: Folder) -> Path:
    """Write rows to a new Arrow file in the folder, and return its path."""
    path = folder.new_path()
    with explain_disk_errors():
        path.write_bytes(rows.write_ipc(None, compression="lz4").getvalue())
    return path
