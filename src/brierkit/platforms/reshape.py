"""Convert forecasts from any source to the shape that a platform's rules expect."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints
from brierkit.data import KIND, STATUS, TIME, Forecasts
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.groups import question_column
from brierkit.engine.windows import NEVER, Windows, activity, microseconds, windows
from brierkit.platforms.scores import Unsupported

TWO_OPTIONS = (pl.col("kind") == "options") & (pl.col("options").list.len() == 2)
_LOWER = pl.col("options").list.eval(pl.element().str.to_lowercase())
YES_AND_NO = TWO_OPTIONS & _LOWER.list.contains("yes") & _LOWER.list.contains("no")
# Of two options, the one that a yes/no question would ask about.
YES_SIDE = pl.when(TWO_OPTIONS).then((_LOWER.list.last() == "yes").cast(pl.Int64))


def prepare_reshaped(data: Forecasts, title: str, **protocol: str | None) -> Prepared:
    """Prepare forecasts for the engine under a platform's fixed protocol.

    With no times, each forecast stands for the whole of its question.
    """
    kinds = data.questions["kind"]
    if len(kinds) and not kinds.is_in(["binary", "options"]).any():
        raise Unsupported(f"{title} needs probabilities, and these are forecasts of numbers.")
    if "time" not in data.forecasts:
        protocol["every"] = None
    return prepare(data, Protocol.from_keywords({"reference": "uniform", **protocol}))


def windows_of(data: Forecasts) -> Windows:
    """Return the opening, close and end of each question."""
    return windows(data.questions, activity(data), data.bare_dates)


def first_forecast_times(data: Forecasts) -> Ints:
    """Return the time of each question's first forecast, which may precede its opening."""
    first = np.full(data.questions.height, NEVER)
    if "time" in data.forecasts:
        question = data.forecasts["question"].cast(pl.Int64).to_numpy()
        np.minimum.at(first, question, microseconds(data.forecasts["time"]))
    return first


def with_windows(data: Forecasts, opens: Ints, end: Ints) -> Forecasts:
    """Replace each question's dates with this opening and end, in microseconds."""
    times = {"opens": opens, "closes": np.full(len(end), NEVER), "resolves": end}
    columns = {name: pl.Series(t).replace(NEVER, None).cast(TIME) for name, t in times.items()}
    return replace(data, questions=data.questions.with_columns(**columns))


def require_times(data: Forecasts, title: str) -> Forecasts:
    """Keep the questions that can be scored day by day, or raise if there are none.

    That needs the time of each forecast, and a close or resolution time for the question.
    """
    if "time" not in data.forecasts:
        raise Unsupported(
            f"{title} needs the time of each forecast. Name its column with --col time=COLUMN."
        )
    resolved = pl.col("status") == "resolved"
    endless = data.questions.select(resolved & pl.coalesce("closes", "resolves").is_null())
    if endless.to_series().sum() == data.questions.select(resolved.sum()).item() > 0:
        raise Unsupported(
            f"{title} needs the time at which each question ended. "
            "Name its column with --col resolves=COLUMN."
        )
    return drop_questions(data, endless.to_series().to_numpy(), "no_end")


def drop_questions(data: Forecasts, questions: Flags, reason: str) -> Forecasts:
    """Drop the forecasts on the flagged questions, and count them under `reason`."""
    return data.only(pl.Series(~questions), reason)


def never_withdrawn(data: Forecasts) -> Forecasts:
    """Ignore withdrawals, so that each forecast stands until it is replaced."""
    return replace(data, forecasts=data.forecasts.drop("until", strict=False))


def as_yes_no(data: Forecasts, chosen: pl.Series, p: pl.Series, outcome: pl.Series) -> Forecasts:
    """Turn the `chosen` questions into yes/no questions.

    `p` has a probability for each forecast, and `outcome` a value for each question.
    """
    questions = data.questions.with_columns(
        kind=pl.when(chosen).then(pl.lit("binary", KIND)).otherwise("kind"),
        outcome=pl.when(chosen & (pl.col("status") == "resolved"))
        .then(outcome)
        .otherwise("outcome"),
        options=pl.when(~chosen).then("options"),
    )
    given = pl.when(chosen.gather(data.forecasts["question"])).then(p)
    column = given.otherwise("p") if "p" in data.forecasts else given
    return replace(data, forecasts=data.forecasts.with_columns(p=column), questions=questions)


def one_option(data: Forecasts, position: pl.Expr) -> Forecasts:
    """Turn each question for which `position` is not null into "Does that option win?"."""
    asked = data.questions.select(position.cast(pl.Int64)).to_series()
    if "values" not in data.forecasts or asked.is_null().all():
        return data
    p = data.forecasts["values"].list.get(asked.gather(data.forecasts["question"]))
    happened = (data.questions["outcome"] == asked).cast(pl.Float64)
    return as_yes_no(data, asked.is_not_null(), p, happened)


def yes_no_only(data: Forecasts, title: str) -> Forecasts:
    """Keep only yes/no questions, converting those with two options. Raise if none is left."""
    data = one_option(data, YES_SIDE)
    binary = data.questions["kind"] == "binary"
    if not binary.any():
        raise Unsupported(f"{title} scores only yes/no questions, and there are none here.")
    return drop_questions(
        data, (~binary & (data.questions["status"] == "resolved")).to_numpy(), "other_kind"
    )


def split_options(data: Forecasts) -> tuple[Forecasts, pl.DataFrame]:
    """Split each multiple-choice question into a yes/no question for each option.

    Also return a table with each new question's `parent` (its row in `data`) and `option`.
    """
    data = one_option(data, pl.when(YES_AND_NO).then(YES_SIDE))
    several = pl.col("kind") == "options"
    questions = data.questions.with_row_index("parent").with_columns(option="options")
    if "values" not in data.forecasts or not questions.select(several.any()).item():
        return data, questions.select("parent", option=pl.lit(None, pl.String))
    width = questions["options"].list.len().fill_null(1).cast(pl.Int64)
    questions = questions.with_columns(place=pl.int_ranges(width)).explode("place")
    questions = questions.with_columns(
        option=pl.col("option").list.get("place"),
        kind=pl.when(several).then(pl.lit("binary", KIND)).otherwise("kind"),
        outcome=pl.when(several).then(pl.col("outcome") == pl.col("place")).otherwise("outcome"),
        options=pl.lit(None, pl.List(pl.String)),
    )
    table, place = data.forecasts.drop("values", "levels", strict=False), pl.col("place")
    split = (data.questions["kind"] == "options").gather(table["question"])
    chances = data.forecasts["values"].filter(split)
    copies = table.filter(split).with_columns(p=chances, place=pl.int_ranges(chances.list.len()))
    table = pl.concat([table.filter(~split), copies.explode("p", "place")], how="diagonal")
    # A forecast's input rows are counted once, with its first option.
    rows = pl.col("rows").fill_null(1) if "rows" in table else pl.lit(1)
    first = (width.cum_sum() - width).gather(table["question"])
    table = table.with_columns(
        question=(place.fill_null(0) + first).cast(pl.UInt32),
        rows=pl.when(place > 0).then(0).otherwise(rows).cast(pl.UInt32),
    )
    apart = replace(
        data, forecasts=table.drop("place"), questions=questions.select(data.questions.columns)
    )
    return apart, questions.select("parent", "option")


def find_question_column(data: Forecasts, *names: str) -> pl.Series | None:
    """Return each question's value in the first of these columns that the input has."""
    found = find_header(names, data.question_columns.columns + data.forecast_columns.columns)
    return None if found is None else question_column(data, found)


def find_header(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """Return the first column that matches one of `names`, as `Is Bot` matches `is_bot`."""
    spelled = {re.sub(r"\W+", "_", column.lower()): column for column in columns}
    return next((spelled[name] for name in names if name in spelled), None)


def as_resolved(data: Forecasts) -> Forecasts:
    """Mark every question as resolved, for work that needs no outcomes.

    The engine skips questions that are not resolved.
    """
    return replace(data, questions=data.questions.with_columns(status=pl.lit("resolved", STATUS)))
