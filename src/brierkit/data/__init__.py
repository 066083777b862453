"""Validated forecasts, and the account of what happened to each row."""

from brierkit.data.accounts import CountedNote, Counts, Note, merged_notes, plural
from brierkit.data.forecasts import (
    FORECAST_SCHEMA,
    KIND,
    QUESTION_SCHEMA,
    RECORD,
    STATUS,
    TIME,
    Forecasts,
    values_in,
)

__all__ = [
    "FORECAST_SCHEMA",
    "KIND",
    "QUESTION_SCHEMA",
    "RECORD",
    "STATUS",
    "TIME",
    "CountedNote",
    "Counts",
    "Forecasts",
    "Note",
    "merged_notes",
    "plural",
    "values_in",
]
