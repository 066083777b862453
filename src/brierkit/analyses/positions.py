"""Files that name no questions can still be set side by side, if they line up row for row."""

from dataclasses import replace

import polars as pl

from brierkit.data import Forecasts, Note
from brierkit.errors import InputError, listing

REMEDY = "Give each file a column of question ids, and name it with --col question=COLUMN."


def joined_by_position(data: Forecasts) -> Forecasts:
    """Merge the questions that the reader numbered as `file:row`. Others are left as they are."""
    ids = data.questions["question"]
    if len(data.files) < 2 or len(data.forecasters) < 2 or not ids.str.contains(":").any():
        return data
    parts = ids.str.extract_groups(r"^(?<file>.*):(?<row>\d{1,10})$").struct.unnest()
    numbered = parts["file"].is_in(data.files).fill_null(False)
    if not numbered.any():
        return data
    files = listing(parts["file"].filter(numbered).unique(maintain_order=True).to_list(), 3)
    if not numbered.all():
        raise InputError(f"The other forecasts have question ids, and {files} none. {REMEDY}")
    row = pl.col("row").cast(pl.Int64)
    table = data.questions.select("status", "outcome", *parts).with_row_index("id")
    table = table.with_columns(row=row, position=row - row.min().over("file"))
    if table.group_by("file").agg(pl.col("position").max())["position"].n_unique() > 1:
        raise InputError(f"{files} have no question ids, and differ in length. {REMEDY}")
    table = table.with_columns(first=pl.col("id").min().over("position"))
    other = table[table["first"]]
    differ = table["outcome"].ne_missing(other["outcome"]) | (table["status"] != other["status"])
    differ |= data.questions["options"].ne_missing(data.questions["options"][table["first"]])
    if differ.any():
        one, two = (side.filter(differ).row(0, named=True) for side in (other, table))
        raise InputError(
            f"There are no question ids, and the outcome in {one['file']}, row {one['row']} is not "
            f"that in {two['file']}, row {two['row']}, so the rows do not line up. {REMEDY}"
        )
    data, kept = data.in_memory(), table["id"] == table["first"]
    merged = (kept.cum_sum() - 1).gather(table["first"])
    columns = data.question_columns
    note = Note("joined_by_position", "With no question ids, the files were matched row by row.")
    return replace(
        data,
        forecasts=data.forecasts.with_columns(question=merged.gather(data.forecasts["question"])),
        questions=data.questions.filter(kept),
        question_columns=columns.filter(kept) if columns.width else columns,
        notes=(*data.notes, note),
    )
