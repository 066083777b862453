import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from brierkit.api.intake import read, takes
from brierkit.data import RECORD, Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.files import replacing
from brierkit.options import Options, option
from brierkit.readers import ReadOptions
from brierkit.readers.canonical import canonical_tables
from brierkit.views.formats import spreadsheet_safe

FORMATS = ("csv", "parquet")


@dataclass(frozen=True, kw_only=True)
class TidyOptions(Options):
    timing: str | None = option(None, **vars(Protocol.specs()["timing"]))


@takes(TidyOptions, ReadOptions)
def tidy(
    source: object, output: str | os.PathLike[str], format: str = "csv", **options: Any
) -> Forecasts:
    """Write the input as clean tables: forecasts, questions, and the rows left out with reasons.

    The folder can then be given to any command, with no reading options. It keeps the kind of
    record, which sets the timing, and the clusters.
    """
    if format not in FORMATS:
        raise UsageError(f"format= cannot be {quote(format)}. Choose from {', '.join(FORMATS)}.")
    folder, given = Path(output).expanduser(), [source, options.get("questions")]
    flat = [item for s in given for item in (s if isinstance(s, list | tuple) else [s])]
    inputs = [Path(item).expanduser() for item in flat if isinstance(item, str | os.PathLike)]
    if any(path.is_dir() and folder.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise UsageError(f"{quote(folder)} is in an input folder. Write to another.")
    for twin in (folder / f"forecasts.{other}" for other in FORMATS if other != format):
        if twin.exists():
            raise UsageError(f"{quote(twin)} would be read beside the new tables. Use another -o.")
    timing = TidyOptions.take(options).timing
    data = read(source, **options)
    if timing:
        data = replace(data, forecasts=data.forecasts.with_columns(record=pl.lit(timing, RECORD)))
    # No file appears until all three are written.
    with ExitStack() as written:
        for name, table in canonical_tables(data).items():
            path = written.enter_context(replacing(folder / f"{name}.{format}"))
            if format == "csv":
                # Without the mark, Excel takes UTF-8 for the local code page.
                spreadsheet_safe(table).write_csv(
                    path, include_bom=True, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ"
                )
            else:
                table.write_parquet(path)
    return data
