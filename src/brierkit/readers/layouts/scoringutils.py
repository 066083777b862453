"""scoringutils' long tables: `observed`, `predicted`, and columns that identify the forecast."""

from collections.abc import Sequence

import polars as pl

from brierkit.data import Note
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._hubs.rounds import cluster_role, table_rounds
from brierkit.readers.layouts._hubs.tasks import (
    has_header,
    snake_case,
    task_ids,
    with_standard_headers,
)

# The column that marks each shape, and the roles that it and `predicted` play.
SHAPES = {
    "quantile_level": ("quantile", "value"),
    "sample_id": ("sample", "value"),
    "predicted_label": ("option", "p"),
}
# A yes/no table has no mark of its own, and is told from any other table by a hub's columns.
HUB_COLUMNS = {"target_end_date", "target_type", "horizon"}
ROW_NAMES = "column 1"  # what the empty header that R gives them is read as
OWN_EVENTS = (
    "Models have different outcomes for one target, so each was forecasting its own event. "
    "They share no question, and cannot be compared."
)


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file is a long table of scoringutils."""
    return any(map(_is_long_table, files))


def _is_long_table(file: File) -> bool:
    """Tell whether a file has `observed`, `predicted` and a column that marks a shape or a hub."""
    headers = set(map(snake_case, file.headers))
    return {"observed", "predicted"} <= headers and bool(headers & {*SHAPES, *HUB_COLUMNS})


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read the forecasts, identifying each question by the columns that have no other role."""
    named = reading.layout is not None
    mine = [f for f in files if _is_long_table(f) or (named and has_header(f, "predicted"))]
    if not mine:
        return Export(mine)
    sheet = Sheet.stack([with_standard_headers(file.sheet) for file in mine])
    # R writes a missing value as NA, which in any other column may be Namibia.
    missing = [
        name
        for name in ("model", "observed", "predicted")
        if sheet.frame.schema.get(name) == pl.String
    ]
    sheet = Sheet(
        sheet.name, sheet.frame.with_columns(pl.col(missing).replace("NA", None)), sheet.places
    )
    columns = sheet.frame.columns
    marker = next((name for name in SHAPES if name in columns), None)
    roles: dict[str, str | pl.Series] = {"p": "predicted"}
    if marker:
        roles = dict(zip(SHAPES[marker], (marker, "predicted"), strict=True))
    model = next((name for name in ("model", "model_id") if name in columns), None)
    if model:
        roles["forecaster"] = model
    unit = [
        name for name in columns if name not in ("observed", "predicted", marker, model, ROW_NAMES)
    ]
    if {"horizon", "target_end_date"} <= set(unit) and "forecast_date" in unit:
        unit.remove("forecast_date")  # teams submit one round on different days
    notes = []
    if unit and model and not marker:
        events = sheet.frame.drop_nulls("predicted").select(*unit, "observed").unique()
        if events.select(unit).is_duplicated().any():
            unit.append(model)
            notes.append(Note("own_events", OWN_EVENTS))
    if unit:
        roles["question"] = question = task_ids(sheet.frame, unit)
        roles |= cluster_role(sheet, table_rounds(sheet.frame, question), reading)
    return Export(mine, [Table.of(sheet, outcome="observed", **roles)], notes=notes)
