"""Sorting every part of the input into batches, and the choices that decide what those hold."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.data import RECORD, Forecasts
from brierkit.engine.answers import Census
from brierkit.engine.batches import Batch, sort_into_batches
from brierkit.engine.dated import Meeting, with_dates_at_last_price
from brierkit.engine.groups import Roster
from brierkit.engine.references import Reference
from brierkit.engine.windows import Windows
from brierkit.runtime import (
    Parts,
    in_threads,
)


@dataclass(frozen=True)
class BatchContents:
    """The choices that decide what the batches hold. No other option needs a new sort."""

    questions: Flags  # for each question: whether it is in a batch
    deadline: int
    split_by: tuple[str, ...]  # the --by columns that tell entrants apart
    record: str | None  # the kind of record that --timing imposes
    row_reference: str | None  # the reference, if it comes in the forecasts' rows
    price_of: str | None
    meeting: Meeting | None  # whose prices time the forecasts that have only a date

    def serves(self, wanted: "BatchContents", census: Census) -> bool:
        """Return whether batches with these contents and this census can stand for `wanted`."""
        # Imposing the kind of record that every answer has already changes nothing.
        imposes_nothing = wanted.record is not None and wanted.record == census.record
        return (
            np.array_equal(self.questions, wanted.questions)
            and self.deadline == wanted.deadline
            and self.split_by == wanted.split_by
            and (self.record == wanted.record or imposes_nothing)
            and wanted.row_reference in (None, self.row_reference)
            and (self.price_of, self.meeting) == (wanted.price_of, wanted.meeting)
        )


def sort_input(
    data: Forecasts,
    contents: BatchContents,
    active: pl.DataFrame,
    times: Windows,
    roster: Roster,
    reference: Reference,
) -> Parts:
    """Sort each part of the input into batches, where that part lies."""
    in_play = pl.Series("in_play", contents.questions)
    shapes = pl.DataFrame([active["width"], active["forecasts"], data.questions["kind"], in_play])
    questions = [(shapes[rows], times.take(rows)) for rows in data.part_slices]
    row_reference = replace(reference, forecasts=pl.DataFrame())  # the parts need only its column
    record = _record_column(data, contents.record)
    return data.parts.map(
        _sort_part, roster, row_reference, record, contents.meeting, each=questions
    )


def _sort_part(
    data: Forecasts,
    questions: tuple[pl.DataFrame, Windows],
    roster: Roster,
    reference: Reference,
    record: pl.Expr | None,
    meeting: Meeting | None,
) -> list[Batch]:
    """Give each forecast of a part its entrant, record and row reference, then sort them."""
    table = data.forecasts.with_columns(*reference.by_row(data), entrant=roster.entrant(data))
    if record is not None:
        if "record" not in table:  # a part of a large input may hold plain answers alone
            table = table.with_columns(record=pl.lit("answers", RECORD))
        table = table.with_columns(record=record)
    if meeting is not None and "time" in table:
        table = with_dates_at_last_price(table, data, questions[1].end, meeting)
    return sort_into_batches(table, *questions)


def _record_column(data: Forecasts, chosen: str | None) -> pl.Expr | None:
    """Return an expression for each row's kind of record, or None if all are plain answers.

    Without times, the kinds that need them become answers.
    """
    if chosen is None and "record" not in data.forecasts:
        return None
    record = pl.lit(chosen, RECORD) if chosen else pl.col("record")
    if "time" in data.forecasts:
        return record
    # Row order picks a form's last entry only if the user said that it is a form.
    kept = ["samples", "form"] if chosen or "record" in data.roles else ["samples"]
    return pl.when(record.is_in(kept)).then(record).otherwise(pl.lit("answers", RECORD))


def census_of_part(batches: list[Batch]) -> Census:
    """Count the treatments of one part's answers."""
    return Census.total(in_threads(lambda batch: Census.of(copy(batch)), batches))
