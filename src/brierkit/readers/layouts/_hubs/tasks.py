"""Task ids: the columns that say what a forecast is about, however each file typed them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import polars as pl

from brierkit.readers.files.sources import File
from brierkit.readers.tables import Sheet, as_text

MISSING = "NA"  # as R writes it in a CSV file; in Parquet it is null
_MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def task_ids(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Return an id for each row's question, made of the columns that identify it."""
    parts = pl.DataFrame([as_text(frame[name]).fill_null(MISSING) for name in columns])
    joined = pl.concat_str(pl.all(), separator=" / ")
    return parts.select(joined.alias("+".join(columns))).to_series()


def files_under(files: Sequence[File], folder: str) -> list[File]:
    """Return the files that lie anywhere below a folder of this name."""
    return [file for file in files if f"/{folder}/" in f"/{file.name}"]


def folders_below(file: File, folder: str) -> tuple[str, ...]:
    """Return the folders between `folder` and the file."""
    return PurePosixPath(f"/{file.name}".rpartition(f"/{folder}/")[2]).parts[:-1]


def with_partitions(file: File, folder: str) -> Sheet:
    """Return a file's rows, with a column for each `key=value` folder on its path."""
    sheet, columns = file.sheet, {}
    for name in folders_below(file, folder):
        key, equals, value = map(unquote, name.partition("="))
        if equals and key not in sheet.frame:
            columns[key] = pl.lit(MISSING if value == _MISSING_PARTITION else value)
    return replace(sheet, frame=sheet.frame.with_columns(**columns))


def stack_with_text_ids(sheets: Sequence[Sheet], value: str) -> Sheet:
    """Stack sheets, and spell the ids, which are all columns but `value`, in one way."""
    sheet = Sheet.stack(sheets)
    ids = [spelled_alike(column) for column in sheet.frame.drop(value)]
    return replace(sheet, frame=sheet.frame.with_columns(ids))


def spelled_alike(ids: pl.Series) -> pl.Series:
    """Return ids as text in which null is NA, 1.50 is 1.5, and a midnight is its date.

    Teams save the same ids from R and Python, in CSV and Parquet. Leading zeros are kept.
    """
    text = as_text(ids).fill_null(MISSING)
    distinct = text.unique()
    plain = (
        distinct.str.strip_chars()
        .str.replace(r"^(-?\d+)(?:\.0+|(\.\d*[1-9])0+)$", "${1}${2}")
        .str.replace(r"^(\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?(Z|\+00:00)?$", "${1}")
        .replace("", MISSING)
    )
    return text if plain.equals(distinct) else text.replace(distinct, plain)
