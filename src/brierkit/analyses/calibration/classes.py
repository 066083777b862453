"""Splitting each question into a yes/no question for each option: one against the rest."""

from dataclasses import replace

import polars as pl

from brierkit.data import Forecasts
from brierkit.data.forecasts import KIND
from brierkit.engine import Protocol
from brierkit.errors import UsageError
from brierkit.readers import find_column


def one_against_rest(data: Forecasts, protocol: Protocol) -> tuple[Forecasts, Protocol]:
    """Make each option a yes/no question, and group by its label in a column named `class`.

    A yes/no question has the one class "yes".
    """
    if not data.questions["kind"].is_in(["binary", "options"]).all():
        raise UsageError("--per-class is for probabilities, and these forecasts are of numbers.")
    if protocol.before_first != "skip":
        raise UsageError("--per-class judges only forecasts that were made. Drop --before-first.")
    data = data.in_memory()
    classes = (
        data.questions.select(label=pl.col("options").fill_null(["yes"]))
        .with_row_index("parent")
        .with_columns(position=pl.int_ranges(pl.col("label").list.len()))
        .explode("label", "position")
    )
    happened = pl.col("outcome") == classes["position"]
    questions = data.questions[classes["parent"]].with_columns(
        question=pl.concat_str("question", classes["label"], separator=": "),
        outcome=pl.when(kind="options").then(happened.cast(pl.Float64)).otherwise("outcome"),
        kind=pl.lit("binary", KIND),
        options=pl.lit(None, pl.List(pl.String)),
        ordered=False,
    )
    forecasts, parent = _split_forecasts(data.forecasts, classes)
    name = "class"
    if any(find_column(name, text.split(",")) for text in protocol.by):
        name = "forecast_class"
    labelled = _repeated(data.question_columns, classes["parent"], name)
    split = replace(
        data,
        forecasts=forecasts,
        questions=questions,
        forecast_columns=_repeated(data.forecast_columns, parent, name),
        question_columns=pl.DataFrame([*labelled, classes["label"].alias(name)]),
    )
    return split, replace(protocol, by=(*protocol.by, name), reference="base-rate", multi=None)


def _split_forecasts(table: pl.DataFrame, classes: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Make a forecast for each option, and return beside them the position of each one's source."""
    chances = [pl.col("values")] if "values" in table else []
    if "p" in table:
        chances.append(pl.concat_list("p"))
    first_class = (classes["position"] == 0).arg_true()
    rows = pl.col("rows").fill_null(1) if "rows" in table else pl.lit(1)
    split = (
        table.with_columns(p=pl.coalesce(chances), question=first_class.gather(table["question"]))
        .drop("values", strict=False)
        .with_row_index("parent")
        .with_columns(position=pl.int_ranges(pl.col("p").list.len()))
        .explode("p", "position")
        .with_columns(
            question=(pl.col("question") + pl.col("position")).cast(pl.UInt32),
            # The first option stands for the input's rows, so that each is counted once.
            rows=pl.when(position=0).then(rows).otherwise(0).cast(pl.UInt32),
        )
    )
    return split.drop("parent", "position"), split["parent"]


def _repeated(columns: pl.DataFrame, rows: pl.Series, reserved: str) -> pl.DataFrame:
    """Select these rows of the input's own columns, leaving out any with the reserved name."""
    kept = [each.gather(rows) for each in columns if not find_column(reserved, [each.name])]
    return pl.DataFrame(kept)
