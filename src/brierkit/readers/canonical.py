"""Write `Forecasts` as plain tables that read back the same, with no options."""

import polars as pl

from brierkit.data import Forecasts
from brierkit.readers.infer.headers import UNUSED, ZONE
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.cells import meanings, own_words
from brierkit.readers.parse.output import EXCLUDED, EXCLUDED_COLUMNS
from brierkit.readers.tables import (
    FORECAST_ROLES,
    HEADERS,
    INTERVAL_ROLES,
    QUESTION_ROLES,
    as_text,
    find_column,
)


def canonical_tables(data: Forecasts) -> dict[str, pl.DataFrame]:
    """Return the tables that `tidy` writes: forecasts, questions and excluded rows."""
    nothing = pl.DataFrame(schema=dict.fromkeys(EXCLUDED_COLUMNS, pl.String))
    either: tuple[str, ...] = (*FORECAST_ROLES, *QUESTION_ROLES)
    if not data.has_intervals:  # beside other forecasts, a column of such a name takes no role
        either = tuple(role for role in either if role not in INTERVAL_ROLES)
    return {
        "forecasts": _with_own(_forecasts(data), data.forecast_columns, data, either),
        "questions": _with_own(_questions(data), data.question_columns, data, QUESTION_ROLES),
        "excluded": data.attachments.get(EXCLUDED, nothing),
    }


def _forecasts(data: Forecasts) -> pl.DataFrame:
    """Lay out the forecasts, with names in place of codes."""
    questions = data.questions.select("question", "kind")[data.forecasts["question"]]
    table = data.forecasts.drop("row", "rows", strict=False).with_columns(
        questions["question"], data.forecasters.gather(data.forecasts["forecaster"])
    )
    if data.bare_dates:
        table = table.with_columns(pl.col("time").dt.convert_time_zone(data.timezone).dt.date())
    if data.timezone != "UTC":
        table = table.with_columns(pl.lit(data.timezone).alias(ZONE))
    if "values" in table:
        chosen = questions["kind"] == "options"
        table = table.with_columns(
            probabilities=pl.when(chosen).then("values"), values=pl.when(~chosen).then("values")
        )
    if data.has_intervals and "levels" in table and table["levels"].list.len().max() == 2:
        values, levels = pl.col("values").list, pl.col("levels").list
        table = table.with_columns(
            low=values.first(), high=values.last(), level=(levels.last() - levels.first()).round(10)
        ).drop("values", "levels")
    return _without_empty_columns(table, "question")


def _questions(data: Forecasts) -> pl.DataFrame:
    """Lay out the questions, with outcomes as words, labels or numbers."""
    table, number = data.questions, pl.col("outcome")
    label = pl.col("options").list.get(number.cast(pl.Int64, strict=False), null_on_oob=True)
    table = table.with_columns(
        outcome=pl.when(kind="binary")
        .then(pl.when(number == 1).then(pl.lit("yes")).when(number == 0).then(pl.lit("no")))
        .when(kind="options")
        .then(label)
        .otherwise(as_text(table["outcome"])),
        ordered=pl.when(pl.col("options").is_not_null()).then("ordered"),
        weight=pl.when((pl.col("weight") != 1).any()).then("weight"),
    )
    return _without_empty_columns(table, "question", "outcome")


def _without_empty_columns(table: pl.DataFrame, *always: str) -> pl.DataFrame:
    """Drop the columns that are all null, except those named in `always`."""
    return pl.DataFrame([c for c in table if c.name in always or c.null_count() < table.height])


def _with_own(
    table: pl.DataFrame, own: pl.DataFrame, data: Forecasts, roles: tuple[str, ...]
) -> pl.DataFrame:
    """Add the input's other columns. Any that has a role's own name is marked as unused."""
    labels = [
        label for role, label in data.roles.items() if role != "sample" or "value" in data.roles
    ]
    sources = {name for label in labels for name in (label, *label.split(" or "))}
    sources |= {
        name
        for role in ("probabilities", "outcome")
        for name in data.roles.get(role, "").split(",")
    }
    sources |= {role for role, label in data.roles.items() if label == HEADERS}
    sources.add(ZONE)
    for column in own:
        if is_pick := column.name == data.roles.get("side"):
            column = _picks(column, data)
        if is_pick or column.name not in sources:
            name = column.name
            taken = bool(find_column(name, [*table.columns, *roles]))
            while taken:
                name = f"{UNUSED} {name}"
                taken = name in table or name in own
            table = table.with_columns(column.alias(name))
    return table


def _picks(column: pl.Series, data: Forecasts) -> pl.Series:
    """Spell the picks as yes and no. `p` no longer needs them, but a price beside them may."""
    reading = data.read_options
    said = meanings(column, own_words(reading) if isinstance(reading, ReadOptions) else {})
    return pl.Series("side", said).replace_strict({0.0: "no", 1.0: "yes"}, default=None)
