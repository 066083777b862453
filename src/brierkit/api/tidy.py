"""Writing any input as clean tables."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Unpack

import polars as pl

from brierkit.api.keywords import ReadKeywords, TimingChoice
from brierkit.api.loading import ExecutionOptions, Source, load
from brierkit.api.output import write_table
from brierkit.api.registry import accepts, all_keywords
from brierkit.data import RECORD, Forecasts
from brierkit.engine import Protocol
from brierkit.errors import UsageError, quote
from brierkit.files import replacing
from brierkit.options import Options, Texts
from brierkit.readers import ReadOptions
from brierkit.readers.canonical import canonical_tables

FORMATS = ("csv", "parquet")


@dataclass(frozen=True, kw_only=True)
class TidyOptions(Options):
    """The kind of record to write into the tables."""

    timing: str | None = Protocol.same_option("timing")


@accepts(TidyOptions, ReadOptions)
def tidy(
    source: Source,
    output: str | os.PathLike[str],
    format: Literal["csv", "parquet"] = "csv",
    *,
    questions: Source | None = None,
    columns: Texts | None = None,
    where: Texts | None = None,
    timing: TimingChoice | None = None,
    **options: Unpack[ReadKeywords],
) -> Forecasts:
    """Write the input as clean tables: forecasts, questions, and the rows left out with reasons.

    The folder can then be given to any command, with no reading options. It keeps the kind of
    record, which sets the timing, and the clusters.

    Parameters
    ----------
    source, questions, columns, where
        As in `read`.
    output
        The folder to write.
    format
        The tables' file format.
    timing
        The kind of record to write down. The default follows from the input's shape.
    **options
        Any other option of `brierkit tidy --help-all`, with underscores for dashes.

    Returns
    -------
    Forecasts
        What was written, as `read` gives it.

    Examples
    --------
    >>> import brierkit as bk
    >>> data = bk.tidy({"Credence": ["70%", "40%"], "Happened": ["yes", "no"]}, "clean")
    >>> round(bk.score("clean").rows["score"][0], 3)
    0.125
    """
    keywords = all_keywords(locals())
    if format not in FORMATS:
        raise UsageError(f"format= cannot be {quote(format)}. Choose from {', '.join(FORMATS)}.")
    folder = Path(output).expanduser()
    _check_folder(folder, format, inputs=[*_paths(source), *_paths(questions)])
    record = TidyOptions.from_keywords(keywords).timing
    data = load(source, ReadOptions.from_keywords(keywords), ExecutionOptions())
    if record:
        data = replace(data, forecasts=data.forecasts.with_columns(record=pl.lit(record, RECORD)))
    # No file appears until all three are written.
    with ExitStack() as written:
        for name, table in canonical_tables(data).items():
            write_table(table, written.enter_context(replacing(folder / f"{name}.{format}")))
    return data


def _paths(source: object) -> list[Path]:
    """List the paths in a source, passing over frames and other data in memory."""
    items = source if isinstance(source, list | tuple) else [source]
    return [Path(item).expanduser() for item in items if isinstance(item, str | os.PathLike)]


def _check_folder(folder: Path, format: str, inputs: list[Path]) -> None:
    """Raise if tables written to `folder` would later be read together with other forecasts."""
    if any(path.is_dir() and folder.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise UsageError(f"{quote(folder)} is in an input folder. Write to another.")
    for other_format in FORMATS:
        other = folder / f"forecasts.{other_format}"
        if other_format != format and other.exists():
            raise UsageError(f"{quote(other)} would be read beside the new tables. Use another -o.")
