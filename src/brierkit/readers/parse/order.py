"""Which of two forecasts on one bare date is the newer, in a log that is kept newest first."""

from dataclasses import replace

import polars as pl

from brierkit.data import Forecasts, Note


def oldest_first(data: Forecasts) -> Forecasts:
    """Reverse the rows that run back in time, if two forecasts of one answer share a date.

    Of two forecasts at one instant, the later row stands. A whole file is reversed if its dates
    never rise. In any other file, so is each answer whose own dates never rise.
    """
    rows = data.forecasts
    if not data.bare_dates or rows["time"].is_sorted():
        return data
    answer = pl.col("question").cast(pl.UInt64) * 2**32 + pl.col("forecaster")
    keys = rows.select("time", answer=answer, file=(pl.col("row").cast(pl.Int64).diff() < 0))
    keys = keys.with_columns(pl.col("file").fill_null(False).cum_sum())
    tied = keys.select(pl.col("answer").hash(0) ^ pl.col("time").hash(1)).to_series()
    if tied.n_unique() == len(tied):
        return data
    step, position = pl.col("time").to_physical().diff(), pl.col("position")
    falls = (step.max() <= 0) & (step.min() < 0)
    order = keys.with_row_index("position").select(
        pl.when(falls.over("file"))
        .then(position.reverse().over("file"))
        .when(falls.over("file", "answer"))
        .then(position.reverse().over("file", "answer"))
        .otherwise(position)
    )[:, 0]
    if order.is_sorted():
        return data
    own = data.forecast_columns
    text = "The log runs newest first, so of two forecasts on one date the upper is the newer."
    return replace(
        data,
        forecasts=rows[order],
        forecast_columns=own[order] if own.width else own,
        notes=(*data.notes, Note("newest_first", text)),
    )
