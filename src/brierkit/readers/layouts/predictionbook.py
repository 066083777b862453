"""PredictionBook's my_predictions, as JSON with every estimate or as CSV with only their mean."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import Note
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import (
    blank,
    check_rows,
    display_name,
    parse_flags,
    parse_times,
    require_records,
    sheet_of,
    stack_files,
    with_headers,
    with_keys,
)

TELLING = ("description_with_group", "mean_confidence", "last_judgement_at", "prediction_group_id")
TIMES = ("created_at", "deadline", "last_judgement_at")
PREDICTION = ("id", "description", "outcome", "withdrawn", "mean_confidence", *TIMES)
RESPONSE = ("prediction", "user_id", "user_label", "confidence", "created_at")
EVERYONE = "everyone's mean"  # or the result would read as the user's own
ONLY_MEANS = Note(
    "mean_confidence",
    "PredictionBook's CSV holds only the mean of everyone's estimates and updates on each "
    "prediction, so that is what is scored. For your own estimates, use its JSON export.",
)


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file is a PredictionBook export, in CSV or JSON."""
    return bool(with_headers(files, TELLING, 3) or _json_exports(files))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read every estimate from the JSON export, or else the mean estimates from the CSV."""
    if documents := _json_exports(files):
        predictions, responses = zip(*map(_sheets, documents), strict=True)
        questions = _questions(Sheet.stack(predictions), reading)
        sheet = Sheet.stack(responses)
        name = display_name("user_label", "user_id")
        roles = {"question": "prediction", "time": "created_at", "p": "confidence"}
        forecasts = Table.of(sheet, forecaster=name, **roles).knowing(unit="percent")
        return Export(documents, [forecasts], [questions])
    if not (tables := with_headers(files, TELLING, 3)):
        return Export([])
    sheet = stack_files(tables, PREDICTION)
    means = Table.of(sheet, question="id", forecaster=pl.lit(EVERYONE), p="mean_confidence")
    return Export(
        tables, [means.knowing(unit="percent")], [_questions(sheet, reading)], [ONLY_MEANS]
    )


def _json_exports(files: Sequence[File]) -> list[File]:
    """Return the files that are JSON exports."""
    found = with_keys(files, "predictions", "mean_confidence", "deadline")
    return [file for file in found if isinstance(file.json, dict)]


def _sheets(file: File) -> tuple[Sheet, Sheet]:
    """Return a JSON export's predictions (its questions) and responses (its forecasts)."""
    predictions = require_records(file.name, file.json.get("predictions"), "predictions")
    responses = [
        response | {"prediction": prediction.get("id")}
        for prediction in predictions
        for response in require_records(file.name, prediction.get("responses"), "responses")
    ]
    return (
        sheet_of(file.name, predictions, (*PREDICTION, "creator_label", "visibility")),
        sheet_of(f"{file.name} (responses)", responses, RESPONSE),
    )


def _questions(sheet: Sheet, reading: ReadOptions) -> Table:
    """Build the questions table. A withdrawn prediction is annulled."""
    check_rows(sheet, blank("id", "created_at", "withdrawn"))
    zoned = pl.col(TIMES).cast(pl.String).str.replace(" UTC$", "Z")
    typed = parse_times(
        replace(sheet, frame=sheet.frame.with_columns(zoned)),
        reading,
        *TIMES,
        ends=("deadline", "last_judgement_at"),
    )
    withdrawn = parse_flags(sheet, "withdrawn")
    outcome = pl.when(withdrawn).then(pl.lit("annulled")).otherwise("outcome").alias("outcome")
    # A deadline is free text on the site, and many lie before the prediction was made.
    deadline = typed.select(pl.when(pl.col("deadline") > pl.col("created_at")).then("deadline"))
    return Table.of(
        sheet,
        question="id",
        title="description",
        outcome=sheet.frame.select(outcome).to_series(),
        opens=typed["created_at"],
        closes=deadline.to_series(),
        resolves=typed["last_judgement_at"],
    )
