"""Confido's prediction export. Its `brier` column is Confido's own score, from -3 to 1."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import (
    blank,
    check_rows,
    display_name,
    parse_numbers,
    partly_blank,
    require_columns,
    row_count_note,
    with_headers,
)

ALWAYS = ("timestamp", "date", "time")
TELLING = ("nick", "brier", "question_id", "stdev")
OPTIONAL = (
    "question_id",
    "question",
    "user_id",
    "nick",
    "probability",
    "mean",
    "resolution",
    "brier",
)
NOT_BRIER = Note(
    "confido_brier",
    "The export's 'brier' column holds Confido's score, 1 - 4 x Brier, and is not used here. The "
    "export gives no closing or resolution times.",
)


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file is a Confido prediction export."""
    return bool(_export_files(files))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read the yes/no forecasts, and keep the export's scores as `confido_score`."""
    if not (mine := _export_files(files)):
        return Export([])
    sheet = Sheet.stack([_sheet(file) for file in mine])
    numeric = pl.col("probability").is_null() & pl.col("mean").is_not_null()
    rows, sheet = sheet.frame.height, sheet.filter(~numeric)
    if sheet.frame.is_empty():
        raise InputError(
            f"{sheet.name} has no 'probability': Confido scores only yes/no questions."
        )
    others = rows - sheet.frame.height
    unscored = partly_blank(
        sheet, "brier", pl.col("resolution").is_not_null().any().over("question_id")
    )
    sound = check_rows(sheet, [*blank("timestamp", "probability"), unscored], reading.skip_invalid)
    sheet = sheet.filter(sound)
    table = Table.of(
        sheet,
        question="question_id",
        title="question",
        forecaster=display_name("nick", "user_id").fill_null("group"),
        time="timestamp",
        p="probability",
        outcome="resolution",
    ).knowing(unit="fraction")
    own = table.own.select(
        "question_id",
        "question",
        "user_id",
        "nick",
        "date",
        confido_score=parse_numbers(sheet, "brier"),
    )
    notes = row_count_note(
        others, "numeric_rows", "Left out {} on numbers, which Confido does not score."
    )
    excluded = {"other_kind": others, "invalid": int((~sound).sum())}
    return Export(mine, [replace(table, own=own)], [], [NOT_BRIER, *notes], excluded)


def _export_files(files: Sequence[File]) -> list[File]:
    """Return the files that have the headers of a prediction export."""
    timed = with_headers(with_headers(files, ALWAYS, len(ALWAYS)), TELLING, 1)
    others = with_headers(timed, ("num_likes", "outcome"), 1)  # comments, or somebody's own log
    return [f for f in with_headers(timed, ("probability", "stdev", "brier"), 1) if f not in others]


def _sheet(file: File) -> Sheet:
    """Return a file's rows. A single question's export has no id, so the file's name is used."""
    sheet = require_columns(file.sheet, ALWAYS, OPTIONAL)
    named = pl.coalesce("question_id", "question", pl.lit(file.stem))
    return replace(sheet, frame=sheet.frame.with_columns(question_id=named))
