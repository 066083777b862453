"""What was asked, said and seen on each question, for results that list questions one by one."""

from collections.abc import Callable

import numpy as np
import polars as pl

from brierkit.arrays import Floats, Ints
from brierkit.data import Forecasts
from brierkit.engine import BatchScorer, Prepared
from brierkit.engine.steps import alone

CELL_KEYS = ["question", "entrant"]

Figure = Callable[[BatchScorer, Ints], Floats]  # a number for each of these forecasts in a batch


def said_and_seen(prepared: Prepared, cells: pl.DataFrame) -> pl.DataFrame:
    """Give each cell's `p`, and its question's `outcome` and `title`.

    `p` is the `stated` forecast, averaged as the score is. It is null in a cell that was filled in.
    """
    said = pl.concat(prepared.map(cell_averages, {"p": stated}), rechunk=False)
    said = cells.select(CELL_KEYS).join(said, CELL_KEYS, "left", maintain_order="left")
    questions = described(prepared.data.questions).select("outcome", "title")
    return said.select("p").hstack(questions[cells["question"]])


def cell_averages(scorer: BatchScorer, figures: dict[str, Figure]) -> pl.DataFrame:
    """Average each figure over the scored time, and any repeated samples, of a batch's cells."""
    spans, samples = scorer.spans, scorer.moments.samples
    forecasts = np.arange(len(scorer.batch.time)) if samples else spans.forecast
    values = np.array([figure(scorer, forecasts) for figure in figures.values()])
    if samples:
        values = samples.sample_means(values).take(spans.forecast, axis=-1)
    cells = scorer.cell_means((spans, alone(spans, values)))
    return pl.DataFrame(scorer.cell_ids(cells) | dict(zip(figures, cells.mean, strict=True)))


def input_order(data: Forecasts) -> Ints:
    """Number the questions in the order of their own table, or else of their first forecasts."""
    listed = data.listed
    if data.stored is None:
        keys = data.questions.select("question", row=pl.int_range(pl.len()))
    else:  # whose parts hold the questions in no useful order
        keys = pl.concat(data.stored.gather(_first_rows))
        listed = listed.sort("row", "question") if listed.height else listed
    order = ["row", "question"]
    if listed.height:
        ids = listed.select(pl.col("question").unique(maintain_order=True)).with_row_index("listed")
        keys = keys.join(ids, "question", "left", maintain_order="left")
        order.insert(0, "listed")
    places = keys.select(pl.arg_sort_by(order, nulls_last=True).arg_sort())
    return places.to_series().to_numpy().astype(np.int64)


def _first_rows(part: Forecasts) -> pl.DataFrame:
    """Find the row of each question's first forecast, or null if it has none."""
    firsts = part.forecasts.group_by(index="question").agg(pl.col("row").min())
    questions = part.questions.select("question").with_row_index()
    return questions.join(firsts, "index", "left", maintain_order="left")


def described(questions: pl.DataFrame) -> pl.DataFrame:
    """List each question's id, wording and kind, and its outcome as text."""
    kind, outcome = pl.col("kind"), pl.col("outcome")
    position = pl.when(kind == "options").then(outcome).cast(pl.Int64)
    return questions.select(
        "question",
        title=pl.coalesce("title", "question"),
        kind=kind,
        outcome=pl.when(kind == "binary")
        .then(pl.when(outcome == 1).then(pl.lit("yes")).otherwise(pl.lit("no")))
        .when(kind == "options")
        .then(pl.col("options").list.get(position, null_on_oob=True))
        .otherwise(outcome.round_sig_figs(10).cast(pl.String).str.strip_suffix(".0")),
    )


def stated(scorer: BatchScorer, forecast: Ints) -> Floats:
    """Reduce each forecast to a number: the chance of yes or of the winner, or the median."""
    batch = scorer.batch
    values = batch.prediction.take(forecast, axis=-1)
    if batch.kind == "binary":
        return values
    if batch.kind == "options":
        return scorer.happened(values, batch.question[forecast])
    if batch.levels is None:
        return np.asarray(np.nanmedian(values, axis=0))
    return _median_of_quantiles(batch.levels.take(forecast, axis=-1), values)


def _median_of_quantiles(levels: Floats, values: Floats) -> Floats:
    """Interpolate each column of quantiles linearly to the level 0.5, or take the nearest end."""
    column = np.arange(levels.shape[1])
    below = np.maximum((levels <= 0.5).sum(axis=0) - 1, 0), column
    above = np.minimum((levels < 0.5).sum(axis=0), (levels >= 0).sum(axis=0) - 1), column
    gap = levels[above] - levels[below]
    part = np.divide(0.5 - levels[below], gap, out=np.zeros_like(gap), where=gap > 0)
    return np.asarray(values[below] + part * (values[above] - values[below]))
