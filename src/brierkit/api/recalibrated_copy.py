"""A copy of a table, with its probabilities recalibrated."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from brierkit.analyses.recalibration.maps import RecalibrationMap, aligned
from brierkit.api.loading import ExecutionOptions, load
from brierkit.data import Forecasts, Note, plural
from brierkit.engine.batches import matrix
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.files import replacing
from brierkit.readers import ReadOptions
from brierkit.readers.files.sources import File, expand
from brierkit.readers.infer.given import resolve
from brierkit.readers.tables import Sheet
from brierkit.stats.recalibration.yes_no import YesNoMap
from brierkit.views.formats import spreadsheet_safe

COLUMN = "p_recalibrated"
KEPT_ROLES = ("p", "probabilities", "forecaster")
GUARDED_NUMBER = r"^'([+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?)$"


def write_copy(
    source: object, output: Path, maps: RecalibrationMap, reading: ReadOptions, fitted: Forecasts
) -> Note:
    """Copy a table with its recalibrated probabilities added, and say what was written."""
    if not maps.maps:
        raise InputError("No forecast has an outcome yet, so there is no map to apply.")
    files = [] if isinstance(source, Forecasts) else expand(source, "the table", reading)
    if len(files) != 1:
        raise UsageError("--output copies one table. Name it with --apply FILE.")
    columns = fitted.roles.get("p", "").split(",")
    if len(columns) > 1 and set(columns) <= set(files[0].sheet.frame.columns):
        raise InputError(
            f"{files[0].sheet.name} has a column for each of several forecasters, and one "
            "can be recalibrated at a time. Choose it with --col p=COLUMN."
        )
    sheet, data = files[0].sheet, _read_new(files[0], reading, fitted, maps)
    if data.forecasts.is_empty():
        raise InputError(f"{sheet.name} has no forecasts. Name their column with --col p=COLUMN.")
    if data.layout or data.forecasts["row"].is_duplicated().any() or "option" in data.roles:
        raise InputError(
            f"{sheet.name} does not have one forecast in each row, so no column can be added. "
            "Give a plain table with a column for the probability, or one for each option."
        )
    if reading.unit is None:
        _check_unit_is_clear(sheet, data.roles.get("p"))
    added = recalibrated_columns(data, maps)
    if taken := [name for name in added.columns if name in sheet.frame]:
        raise InputError(f"{sheet.name} has a column {quote(taken[0])} already. Rename it.")
    added = added.with_columns(row=data.forecasts["row"])
    added = sheet.places.select("row").join(added, "row", "left", maintain_order="left").drop("row")
    table = sheet.frame.hstack(added)
    with replacing(output) as scratch:
        if output.suffix.lower() == ".csv":
            # Cells were read as text, but -3.5 is no formula and must stay a number.
            unguarded = pl.col(pl.String).str.replace(GUARDED_NUMBER, "${1}")
            spreadsheet_safe(table).with_columns(unguarded).write_csv(scratch, include_bom=True)
        else:
            table.write_parquet(scratch)
    message = f"Wrote {plural(table.height, 'row')} to {quote(output)}, with {COLUMN}."
    if blank := added.to_series().null_count():
        message += f" It is blank in {blank:,}, which have no forecast or no map of their own."
    if added.width == 1:
        message += f" To use it, give --col p={COLUMN}."
    return Note("applied", message)


def _read_new(
    file: File, reading: ReadOptions, fitted: Forecasts, maps: RecalibrationMap
) -> Forecasts:
    """Read a table that may have no outcomes. Columns that it shares keep their roles."""
    given = dict(entry.partition("=")[::2] for entry in reading.columns)
    roles = {role: column for role, column in fitted.roles.items() if role in KEPT_ROLES}
    if list(maps.maps) == [""] and not fitted.roles.keys() & {"forecaster", "option"}:
        # One map serves every row, so nothing hangs on who forecast what.
        roles |= {"forecaster": "", "question": ""}
    columns = tuple(
        f"{role}={column}"
        for role, column in (roles | given).items()
        if resolve(column, file.sheet.frame.columns) is not None
    )
    reading = replace(reading, columns=columns, questions=None, where=())
    return load([file], reading, ExecutionOptions(rows_in_memory=2**32), unfinished=True)


def _check_unit_is_clear(sheet: Sheet, column: str | None) -> None:
    """Raise if the probabilities are only a bare 0 or 1, since that 1 may be certainty or 1%."""
    if column not in sheet.frame.columns or sheet.frame[column].dtype.is_nested():
        return
    numbers = sheet.frame[column].drop_nulls().cast(pl.Float64, strict=False)
    if set(numbers.unique()) in ({1}, {0, 1}):
        raise InputError(
            f"{sheet.name} has no number but 0 or 1 in {quote(column)}, so 1 could be 1% or "
            "certainty. Say which with --unit percent or --unit fraction, or write 1% or 100%."
        )


def recalibrated_columns(
    data: Forecasts, maps: RecalibrationMap, yes_no_only: bool = False
) -> pl.DataFrame:
    """Recalibrate each forecast: one column for yes/no, or one for each option.

    With `yes_no_only`, forecasts of any other kind are left blank.
    """
    forecasts, lists = data.forecasts, data.questions["options"]
    yes_no = yes_no_only or bool((data.questions["kind"] == "binary").all())
    labels: tuple[str, ...] = ()
    if yes_no:
        names, p = [COLUMN], forecasts["p"].to_numpy()
    elif lists.has_nulls() or not (lists == lists.head(1)).all():
        raise InputError("A table that is copied needs the same options in every row.")
    else:
        labels = tuple(lists[0])
        names = [f"{COLUMN}_{label}" for label in labels]
        p = matrix(forecasts["values"], len(labels))

    mapped = np.full(p.shape, np.nan)
    rows = forecasts.select("forecaster").with_row_index()
    if yes_no_only:
        rows = rows.filter(data.questions["kind"].gather(forecasts["question"]) == "binary")
    for code, chosen in rows.group_by("forecaster").agg("index").iter_rows():
        found = maps.for_forecaster(data.forecasters[code])
        if found and yes_no_only and not isinstance(found, YesNoMap):
            # One temperature serves all of this forecaster's questions, as if yes were an option.
            mapped[chosen] = found(np.stack([p[chosen], 1 - p[chosen]]))[0]
        elif found:
            mapped[..., chosen] = aligned(found, maps, labels, yes_no)(p[..., chosen])
    if np.isnan(mapped).all():
        raise InputError(
            f"The maps are for {listing(list(maps.maps), 5)}, and no row of the table names one as "
            "its forecaster. Add a forecaster column, or fit one map with --pooled and no --by."
        )
    return pl.DataFrame(dict(zip(names, np.atleast_2d(mapped), strict=True)), nan_to_null=True)
