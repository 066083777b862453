"""Compare the scores that an export carries with those computed from its forecasts."""

from typing import Any

import polars as pl

from brierkit.data import Forecasts, Note, plural
from brierkit.errors import quote

LISTED_DIFFERENCES = 10


def join_exported(
    exported: pl.DataFrame, cells: pl.DataFrame, names: pl.Series, data: Forecasts
) -> pl.DataFrame:
    """Join each exported score to its cell, and put our value in the column `computed`.

    `exported` has a row for each `question`, `forecaster` and `figure`. Scores on questions that
    were not read, and figures that the cells do not have, are dropped.
    """
    ids = data.questions["question"]
    ours = cells.with_columns(
        question=ids.gather(cells["question"]), forecaster=names.gather(cells["forecaster"])
    )
    figures = [name for name in exported["figure"].unique() if name in cells]
    wanted = pl.col("question").is_in(ids.implode()) & pl.col("figure").is_in(figures)
    both = exported.filter(wanted).join(
        ours, ["question", "forecaster"], "left", maintain_order="left"
    )
    values = [pl.when(pl.col("figure") == name).then(name) for name in figures]
    return both.with_columns(computed=pl.coalesce(*values, pl.lit(None, pl.Float64)))


def report_reproduced(
    checked: pl.DataFrame, uncheckable: int = 0
) -> tuple[list[Note], dict[str, pl.DataFrame]]:
    """Return notes on how many exported scores were reproduced, and a table of the others.

    `checked` has the columns `question`, `forecaster`, `figure`, `exported`, `computed` and
    `agree`. `uncheckable` counts further scores whose forecasts the export lacks.
    """
    if not checked.is_empty():
        checked = checked.drop_nulls("exported")
    if checked.is_empty():
        return [], {}
    differences = checked.filter(~pl.col("agree").fill_null(False))
    differences = differences.select("question", "forecaster", "figure", "exported", "computed")
    agreeing, total = checked.height - differences.height, checked.height + uncheckable
    message = f"Reproduced {agreeing:,} of the export's {plural(total, 'score')}."
    if uncheckable:
        message += f" It lacks the forecasts behind {uncheckable:,} of them."
    notes = [Note("reproduced", message)]
    if differences.height:
        listed = [_difference_text(row) for row in differences.head(LISTED_DIFFERENCES).to_dicts()]
        if more := differences.height - len(listed):
            listed.append(f"and {more:,} more, marked under --per-question")
        notes.append(Note("scores_differ", f"These differ: {'; '.join(listed)}."))
    return notes, {"differences": differences}


def _difference_text(row: dict[str, Any]) -> str:
    computed = "none" if row["computed"] is None else f"{row['computed']:.9g}"
    return (
        f"{quote(row['question'])}, {quote(row['forecaster'] or 'you')}, {row['figure']}: "
        f"exported {row['exported']:.9g}, computed {computed}"
    )
