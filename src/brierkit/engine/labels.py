"""From a `--by` name to labels: a column, an expression, bands or a period."""

import re
from dataclasses import replace

import polars as pl

from brierkit.data import CountedNote, Forecasts, Note
from brierkit.engine.variables import (
    BANDS,
    NUMBER,
    Bands,
    Variable,
    column_names,
    merged_spellings,
    question_values,
    value_counts,
)
from brierkit.errors import UsageError, listing, quote
from brierkit.readers import find_column
from brierkit.readers.expressions import column_sql

PERIODS = {"month": "%Y-%m", "quarter": "%Y-Q%q", "year": "%Y"}


def split_names(data: Forecasts, text: str) -> list[str]:
    """Split at commas, except those in a column's name, in brackets or quotes, or among edges."""
    known = column_names(data)
    if find_column(text, known):
        return [text]
    names: list[str] = []
    for part in text.split(","):
        is_edge = bool(names and BANDS.fullmatch(names[-1]) and re.fullmatch(NUMBER, part))
        if is_edge or (names and _is_unfinished(names[-1], known)):
            names[-1] += f",{part}"
        else:
            names.append(part)
    return [name.strip() for name in names]


def find_labels(data: Forecasts, name: str, notes: list[Note]) -> pl.Series | Variable:
    """Return each question's label under one `--by` name, adding to `notes`.

    If labels vary within a question, return the variable that gives each forecast's.
    """
    variable, bands = _variable(data, name)
    if variable is None:
        return _derived(data, name)
    values = question_values(data, variable)
    relabelled = variable
    if isinstance(bands, Bands):
        relabelled = replace(variable, bands=bands)
    elif bands is not None:
        counts = _counts(data, variable, values, resolved_only=True)
        relabelled = replace(variable, bands=Bands.of_equal_count(counts, bands))
    elif _is_text(name, variable.values(_without_rows(data)) if values is None else values):
        relabelled = replace(variable, spellings=merged_spellings(_counts(data, variable, values)))
        notes += _merging_notes(name, relabelled)
    if values is not None:
        return relabelled.relabel(values)
    # Values that vary within a question may yet be in one band, or be spellings of one label.
    values = None if relabelled == variable else question_values(data, relabelled)
    return relabelled if values is None else values


def _is_unfinished(text: str, known: list[str]) -> bool:
    """Return whether an expression stops inside brackets or quotation marks."""
    if find_column(text, known):
        return False
    bare = re.sub("'[^']*'|\"[^\"]*\"", "", text)
    return "'" in bare or '"' in bare or bare.count("(") > bare.count(")")


def _variable(data: Forecasts, name: str) -> tuple[Variable | None, Bands | int | None]:
    """Find what a `--by` name stands for, and the bands that it asks for after a colon."""
    banded = BANDS.fullmatch(name)
    if banded is None or find_column(name, column_names(data)):
        return Variable.find(data, name), None
    variable = Variable.find(data, banded[1])
    if variable is None:
        raise _no_column(data, banded[1])
    if isinstance(variable.source, str):  # an expression reads a column's text as numbers
        variable = Variable.of_expression(data, column_sql(variable.source))
    dtype = variable.values(data if variable.of_questions else _without_rows(data)).dtype
    if not dtype.is_numeric():
        raise UsageError(
            f"Bands are ranges of a number, and {quote(banded[1])} does not hold numbers. "
            "Leave out the colon and what follows it."
        )
    return variable, Bands.parse(name, banded[2])


def _no_column(data: Forecasts, name: str) -> UsageError:
    """Build the error for a `--by` name that is no column."""
    return UsageError(
        f"--by {quote(name)} is not a column. Choose from "
        f"{listing([*data.spare_columns, 'outcome', *PERIODS], 23)}."
    )


def _derived(data: Forecasts, name: str) -> pl.Series:
    """Label questions by a field of their own, or by the period in which they resolved."""
    if name in ("question", "kind", "cluster", "outcome"):
        return data.questions[name]
    if name.lower() not in PERIODS:
        raise _no_column(data, name)
    ended = data.questions.select(pl.coalesce("resolves", "closes")).to_series()
    if len(ended) and ended.is_null().all():
        raise UsageError(
            f"--by {name} goes by when questions resolved, and no column gives that. "
            "Name one with --col resolves=COLUMN."
        )
    return ended.dt.convert_time_zone(data.timezone).dt.strftime(PERIODS[name.lower()])


def _without_rows(data: Forecasts) -> Forecasts:
    """Drop every forecast, so that a variable's type can be found cheaply."""
    columns = data.forecast_columns.clear()
    return replace(data, forecasts=data.forecasts.clear(), forecast_columns=columns)


def _is_text(name: str, values: pl.Series) -> bool:
    """Return whether labels are text. Raise if they are lists."""
    if values.dtype.is_nested():
        raise UsageError(f"--by {quote(name)} has several values in one forecast. Use another.")
    return isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum)


def _counts(
    data: Forecasts, variable: Variable, values: pl.Series | None, resolved_only: bool = False
) -> pl.DataFrame:
    """Count the questions that have each of `values`; without them, the forecasts with each."""
    if values is not None:
        return value_counts(values.filter(_resolved(data)) if resolved_only else values)
    parts = pl.concat(data.parts.gather(_counts_in_part, variable, resolved_only))
    return parts.group_by("value").agg(pl.sum("count"))


def _counts_in_part(data: Forecasts, variable: Variable, resolved_only: bool) -> pl.DataFrame:
    """Count one part's forecasts by their value of a variable."""
    values = variable.values(data)
    if resolved_only:
        values = values.filter(_resolved(data).gather(data.forecasts["question"]))
    return value_counts(values)


def _resolved(data: Forecasts) -> pl.Series:
    """Mark the resolved questions."""
    return data.questions["status"] == "resolved"


def _merging_notes(name: str, variable: Variable) -> list[Note]:
    """Note the spellings of a label that were merged, if any."""
    merged = sorted((written, shown) for written, shown in variable.spellings.items() if shown)
    if not merged:
        return []
    example = f"{quote(merged[0][0])} into {quote(merged[0][1])}"
    text = f"Merged {{}} of a label in {quote(name)}, such as {example}."
    return [CountedNote.of("respelled_label", len(merged), "other spelling", text)]
