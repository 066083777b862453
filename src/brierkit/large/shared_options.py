"""A long list of options that all questions share, kept apart from them while they are moved.

A list of 1,000 labels beside each of 100,000 questions would take 1.6 GB. Polars holds a constant
column as one value, through filters and expressions alike. But saving it, or taking it as a series
as in `questions["options"]`, copies it into every row.
"""

import polars as pl

MANY_OPTIONS = 10
Labels = tuple[str, ...]


def without_shared_options(questions: pl.DataFrame) -> tuple[pl.DataFrame, Labels]:
    """If all the questions have one long list of options, take it out and return it too."""
    first = questions.select("options").head(1).to_series().to_list()
    if not first or len(first[0] or ()) < MANY_OPTIONS:
        return questions, ()
    same = pl.col("options").eq_missing(pl.lit(first[0], pl.List(pl.String)))
    if not questions.select(same.all()).item():
        return questions, ()
    return questions.with_columns(options=pl.lit(None, pl.List(pl.String))), tuple(first[0])


def with_options(questions: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """Put back what `without_shared_options` took out, as a constant column."""
    if not labels:
        return questions
    return questions.with_columns(options=pl.lit(list(labels), pl.List(pl.String)))
