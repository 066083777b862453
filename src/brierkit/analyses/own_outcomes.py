"""Forecasters who each have their own outcome, as models that rate their own answers do.

The reader makes each such answer a question, named "case | forecaster", whose cluster is the case.
"""

from dataclasses import replace

import polars as pl

from brierkit.data import RECORD, Forecasts

FIRST_QUESTIONS = 100  # whose names are looked at


def has_own_outcomes(data: Forecasts) -> bool:
    """Say whether each question is one forecaster's answer to the case that is its cluster."""
    first = data.questions.head(FIRST_QUESTIONS)
    if len(data.forecasters) < 2 or first["cluster"].has_nulls() or "p" not in data.forecasts:
        return False
    named = first.select(pl.col("question").str.starts_with(pl.col("cluster") + " | ").all()).item()
    return named and all(data.parts.gather(_one_forecaster_each))


def _one_forecaster_each(part: Forecasts) -> bool:
    return part.forecasts.n_unique(["question", "forecaster"]) == part.forecasts.n_unique(
        "question"
    )


def joined_by_case(data: Forecasts) -> Forecasts:
    """Make one question of each case, so that forecasters can be compared on it.

    Each forecast becomes the chance that it gave to what happened, and each outcome a yes. That
    keeps every score. Repeated trials become samples, whose scores are averaged.
    """
    if not has_own_outcomes(data):
        return data
    data = data.in_memory()
    for status in ("unresolved", "annulled"):
        data = data.only(data.questions["status"] != status, status)
    answers = data.questions.with_row_index("first").filter(status="resolved")
    cases = answers.unique("cluster", keep="first", maintain_order=True)
    own = data.questions[data.forecasts["question"]]
    case = own["cluster"].replace_strict(cases["cluster"], range(cases.height))
    p = pl.when(own["outcome"] == 1).then("p").otherwise(1 - pl.col("p"))
    forecasts = data.forecasts.drop("time", "until", strict=False).with_columns(
        question=case.cast(pl.UInt32), p=p, record=pl.lit("samples", RECORD)
    )
    questions = cases.drop("first").with_columns(
        question="cluster", outcome=pl.lit(1.0), cluster=pl.lit(None, pl.String)
    )
    columns = data.question_columns
    return replace(
        data,
        forecasts=forecasts,
        questions=questions,
        question_columns=columns[cases["first"]] if columns.width else columns,
    )
