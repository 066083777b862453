"""A list of options that all questions share, held once.

The questions of a large input are gathered in memory. A list of 1,000 labels beside each of 100,000
questions would take 1.6 GB. Polars holds a constant column as one value, through filters and
expressions alike. Only taking it as a series, as in `questions["options"]`, spells it out.
"""

import polars as pl

MANY_OPTIONS = 10

Labels = tuple[str, ...]


def without_shared_options(questions: pl.DataFrame) -> tuple[pl.DataFrame, Labels]:
    """If all the questions have one long list of options, take it out and return it beside them."""
    options = questions["options"]
    if options.is_empty() or options.has_nulls() or len(options[0]) < MANY_OPTIONS:
        return questions, ()
    if not (options == options.head(1)).all():
        return questions, ()
    return questions.with_columns(options.clear(len(options))), tuple(options[0])


def with_options(questions: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """Put back what `without_shared_options` took out."""
    if not labels:
        return questions
    return questions.with_columns(options=pl.lit(list(labels), pl.List(pl.String)))
