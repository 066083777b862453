"""Task ids: the columns that say what a forecast is about, however each file typed them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import polars as pl

from brierkit.errors import InputError, Problem
from brierkit.readers.files.sources import File
from brierkit.readers.tables import Sheet, as_text, fold, tidy_text

MISSING = "NA"  # as R writes it in a CSV file; in Parquet it is null
_MISSING_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_RESERVED = {
    "output_type",
    "output_type_id",
    "value",
    "oracle_value",
    "observation",
    "observed",
    "predicted",
    "quantile_level",
    "sample_id",
    "predicted_label",
}


def task_ids(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Return an id for each row's question, made of the columns that identify it."""
    # A forecast's rows lie together, so each id is spelled once for them all.
    starts = run_starts(frame.select(columns))
    first_rows = frame.select(columns).filter(starts)
    parts = pl.DataFrame([tidy_text(column).fill_null(MISSING) for column in first_rows])
    ids = parts.select(pl.concat_str(pl.all(), separator=" / ")).to_series()
    return ids.gather(starts.cum_sum() - 1).alias("+".join(columns))


def run_starts(frame: pl.DataFrame) -> pl.Series:
    """Mark the first row, and each row that differs from the one above."""
    changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return frame.select(changed | (pl.int_range(pl.len()) == 0)).to_series()


def files_under(files: Sequence[File], folder: str) -> list[File]:
    """Return the files that lie anywhere below a folder of this name."""
    return [file for file in files if f"/{folder}/" in f"/{file.name}"]


def folders_below(file: File, folder: str) -> tuple[str, ...]:
    """Return the folders between `folder` and the file."""
    return PurePosixPath(f"/{file.name}".rpartition(f"/{folder}/")[2]).parts[:-1]


def snake_case(header: str) -> str:
    """Respell a header such as "Output Type" as "output_type"."""
    return fold(header).replace(" ", "_")


def has_header(file: File, name: str) -> bool:
    """Tell whether a file has this header, in any case and with spaces or underscores."""
    return name in map(snake_case, file.headers)


def with_standard_headers(sheet: Sheet) -> Sheet:
    """Undo a restyling of the headers, such as "Output Type", if it shows in a reserved one."""
    names = [snake_case(name) for name in sheet.frame.columns]
    restyled = _RESERVED.intersection(names).difference(sheet.frame.columns)
    if not restyled or len(set(names)) < len(names):
        return sheet
    return replace(sheet, frame=sheet.frame.rename(snake_case))


def check_dates(sheets: Sequence[Sheet], name: str) -> None:
    """Raise if only some of a column's dates are ISO dates, since the rest would match none."""
    holders = [sheet for sheet in sheets if name in sheet.frame]
    values = pl.concat([sheet.frame[name].unique(maintain_order=True) for sheet in holders])
    is_iso = values.str.contains(r"^\d{4}-\d\d-\d\d")
    odd = values.filter(~is_iso & (values != MISSING))
    if odd.is_empty() or not is_iso.any():
        return
    rows = (sheet.filter(pl.col(name) == odd[0]).places.select("file", "row") for sheet in holders)
    file, row = next(found for found in rows if found.height).row(0)
    problem = Problem(file, row, name, odd[0], "is no ISO date", "Write it like 2025-01-31.")
    raise InputError("This hub's files write their dates in different ways.", [problem])


def with_partitions(file: File, folder: str) -> Sheet:
    """Return a file's rows, with a column for each `key=value` folder on its path."""
    sheet, columns = with_standard_headers(file.sheet), {}
    for name in folders_below(file, folder):
        key, equals, cell = map(unquote, name.partition("="))
        if equals and key not in sheet.frame:
            columns[key] = pl.lit(MISSING if cell == _MISSING_PARTITION else cell)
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
