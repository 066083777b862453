"""Combine built partitions into one `Forecasts`, whose rows stay in the partitions."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import Counts, Forecasts, merged_notes
from brierkit.errors import InvalidRowsError
from brierkit.large.shared_options import Labels, with_options, without_shared_options
from brierkit.large.stored import PartitionStore
from brierkit.readers.pipeline import (
    raise_if_none_matched,
)
from brierkit.readers.tables import stack


def combine_partitions(partitions: PartitionStore, first_names: Sequence[str] = ()) -> Forecasts:
    """Gather the partitions' questions, names, counts and notes, or raise their errors.

    The forecasters are in the order of `first_names`, and then in the order that they are met.
    """
    results = partitions.gather(_without_rows)
    if invalid := [error for error in results if isinstance(error, InvalidRowsError)]:
        partitions.discard()
        problems = [problem for error in invalid for problem in error.problems]
        mostly = 2 * sum(error.mostly for error in invalid) > len(results)
        raise InvalidRowsError(sum(error.count for error in invalid), problems, mostly)
    built = [result for result in results if isinstance(result, tuple)]
    summaries = [summary for summary, _ in built]
    counts = sum((summary.counts for summary in summaries), Counts())
    notes = merged_notes(note for summary in summaries for note in summary.notes)
    if not counts.rows_used and counts.excluded.get("no_question"):
        partitions.discard()
        raise_if_none_matched(counts, notes)
    timed = [
        summary for summary in summaries if "time" in summary.forecasts and summary.counts.rows_used
    ]
    filled = [summary for summary in summaries if summary.counts.rows_used] or summaries
    names = pl.concat(summary.forecasters for summary in filled)
    first = pl.Series(names.name, first_names, pl.String)
    in_input_order = first.filter(first.is_in(names.implode())).append(names)
    return replace(
        summaries[0],
        forecasts=stack([summary.forecasts for summary in filled]),
        questions=_all_questions(built),
        forecasters=in_input_order.unique(maintain_order=True),
        counts=counts,
        forecast_columns=stack([summary.forecast_columns for summary in filled]),
        question_columns=stack([summary.question_columns for summary in summaries]),
        listed=stack([summary.listed for summary in summaries]),
        notes=notes,
        example=min(filled, key=lambda summary: summary.example_row).example,
        priced=any(summary.priced for summary in summaries),
        bare_dates=bool(timed) and all(summary.bare_dates for summary in timed),
        stored=partitions,
        part_sizes=tuple(summary.questions.height for summary in summaries),
    )


def _without_rows(
    data: Forecasts | InvalidRowsError,
) -> tuple[Forecasts, Labels] | InvalidRowsError:
    """Return a partition without its forecast rows, and the options that its questions share."""
    if not isinstance(data, Forecasts):
        return data
    questions, labels = without_shared_options(data.questions)
    summary = replace(
        data,
        forecasts=data.forecasts.clear(),
        questions=questions,
        forecast_columns=data.forecast_columns.clear(),
        attachments={},
    )
    return summary, labels


def _all_questions(built: Sequence[tuple[Forecasts, Labels]]) -> pl.DataFrame:
    """Stack the partitions' questions. Options that all of them share are held once."""
    lists = {labels for summary, labels in built if summary.questions.height}
    if len(lists) == 1:
        return with_options(
            _compact(pl.concat(summary.questions for summary, _ in built)), lists.pop()
        )
    return _compact(pl.concat(with_options(summary.questions, labels) for summary, labels in built))


def _compact(questions: pl.DataFrame) -> pl.DataFrame:
    """Make numbers contiguous, so that the engine needs no copy, and shrink all-null text."""

    def compact(column: pl.Series) -> pl.Series:
        if column.dtype == pl.String and column.null_count() == len(column):
            return pl.concat([column.clear(len(chunk)) for chunk in column.get_chunks()])
        numbers = column.dtype.is_numeric() or column.dtype.is_temporal()
        return column.rechunk() if numbers else column

    return pl.DataFrame([compact(column) for column in questions])
