"""The tables that `tidy`, `combine` and `recalibrate` write, and the paths that they go to."""

import os
from pathlib import Path

import polars as pl

from brierkit.errors import UsageError, quote
from brierkit.files import check_target
from brierkit.views.formats import spreadsheet_safe

TABLE_SUFFIXES = (".csv", ".parquet")


def given_path(flag: str, value: object) -> Path | None:
    """Return an option's path, or None if it was not given. Raise if it is anything else."""
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"{flag} takes the path of a file.")
    return Path(value)


def check_table_target(output: Path) -> Path:
    """Return the path with any ~ expanded. Raise if --output cannot write a table there."""
    path = check_target(output)
    if path.suffix.lower() not in TABLE_SUFFIXES:
        suffixes = " or ".join(TABLE_SUFFIXES)
        raise UsageError(f"--output must end in {suffixes}, unlike {quote(path)}.")
    return path


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write a table as CSV if the path ends so, and otherwise as Parquet."""
    if path.suffix.lower() == ".csv":
        # Without the mark, Excel takes UTF-8 for the local code page.
        spreadsheet_safe(table).write_csv(
            path, include_bom=True, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ"
        )
    else:
        table.write_parquet(path)
