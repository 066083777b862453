"""The Good Judgment Project's survey forecasts, a row for each option, with ifps.csv."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase

import polars as pl

from brierkit.errors import InputError
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import (
    Fault,
    blank,
    check_rows,
    parse_numbers,
    parse_times,
    row_count_note,
    stack_files,
    with_headers,
)

FORECASTS = (
    "ifp_id",
    "user_id",
    "forecast_id",
    "fcast_type",
    "answer_option",
    "value",
    "timestamp",
)
QUESTIONS = ("ifp_id", "q_type", "q_status", "date_start", "date_to_close", "date_closed", "n_opts")
WITHDRAWAL = 4  # a value of fcast_type
ORDERED = 6  # a value of q_type


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file has all, or all but one, of the survey's columns."""
    return bool(with_headers(files, FORECASTS, len(FORECASTS) - 1))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read the survey forecasts, ending each at its withdrawal, and the questions in ifps.csv."""
    if not (surveys := with_headers(files, FORECASTS, len(FORECASTS) - 1)):
        return Export([])
    lists = with_headers(files, QUESTIONS, len(QUESTIONS) - 2)
    if not (lists := [file for file in lists if file.stem.lower() == "ifps"] or lists):
        raise InputError(
            f"{surveys[0].name} holds Good Judgment Project forecasts, whose outcomes are in "
            "ifps.csv. Give that too, with --questions."
        )
    questions = _questions(stack_files(lists, (*QUESTIONS, "outcome"), ("q_text", "options")))
    sheet = stack_files(surveys, FORECASTS)
    sound = check_rows(sheet, blank(*FORECASTS), reading.skip_invalid)
    sheet = sheet.filter(sound)
    labels = questions.cells.select("options", ifp_id="question").unique("ifp_id", keep="first")
    rows = sheet.frame.select(*FORECASTS[:-1], *parse_times(sheet, reading, "timestamp"))
    rows = rows.join(labels, "ifp_id", "left", maintain_order="left")
    rows = rows.with_columns(parse_numbers(sheet, "fcast_type"))

    forecast, offered = ("ifp_id", "user_id", "forecast_id"), pl.col("options").list.len()
    withdrawal = pl.col("fcast_type") == WITHDRAWAL
    reasons = rows.select(
        pl.when(pl.col("user_id").is_in(["NULL", "NA"])).then(pl.lit("no_forecaster"))
        .when(withdrawal).then(pl.lit("withdrawal"))
        .when(pl.len().over(forecast) < offered).then(pl.lit("incomplete"))
    ).to_series()  # fmt: skip
    roles = {
        "time": rows["timestamp"],
        "option": rows.select(_label(pl.col("answer_option")).alias("answer_option")).to_series(),
        "p": sheet.frame["value"],
    }
    if (reasons == "withdrawal").any():
        next_withdrawal = pl.when(withdrawal).then("timestamp").backward_fill()
        until = next_withdrawal.over("ifp_id", "user_id", order_by="timestamp")
        roles["until"] = rows.select(until.alias("fcast_type")).to_series()
    table = Table.of(sheet, question="ifp_id", forecaster="user_id", **roles)
    table = table.knowing(unit="fraction")
    excluded = dict(reasons.drop_nulls().value_counts().iter_rows())
    excluded["invalid"] = int((~sound).sum())
    notes = row_count_note(
        excluded.get("no_forecaster", 0), "no_forecaster", "Left out {} with no user."
    )
    notes += row_count_note(
        excluded.get("incomplete", 0),
        "incomplete",
        "Left out {} of forecasts that lack some of their options in 'answer_option'.",
    )
    kept = table.take(reasons.is_null().arg_true())
    return Export([*surveys, *lists], [kept], [questions], notes, excluded)


def _questions(sheet: Sheet) -> Table:
    """Build the questions table from ifps.csv. A voided question is annulled."""
    size = parse_numbers(sheet, "n_opts")
    odd = ~size.is_between(2, len(ascii_lowercase)).fill_null(False)
    check_rows(
        sheet, [*blank("ifp_id", "q_status"), Fault(odd, "n_opts", "is no number of options")]
    )
    labels = map(_options, sheet.frame["options"], size.cast(pl.Int64))
    dates = [pl.col(name).replace(["NA", "NULL"], None) for name in QUESTIONS if "date" in name]
    frame = sheet.frame.with_columns(*dates, options=pl.Series(list(labels), dtype=pl.List(str)))
    voided = pl.col("q_status").str.to_lowercase() == "voided"
    outcome = pl.when(voided).then(pl.lit("annulled")).otherwise(_label(pl.col("outcome")))
    table = Table.of(
        replace(sheet, frame=frame),
        question="ifp_id",
        title="q_text",
        options="options",
        ordered=parse_numbers(sheet, "q_type") == ORDERED,
        outcome=frame.select(outcome.alias("outcome")).to_series(),
        opens="date_start",
        closes="date_to_close",
        resolves="date_closed",
        # The branches of a conditional question share the number before the dash.
        cluster=pl.col("ifp_id").str.replace("-.*", ""),
    )
    return replace(table, own=sheet.frame.drop("q_desc", strict=False))


def _options(text: str | None, size: int) -> list[str]:
    """Parse the labels in "(a) Yes, (b) No". Return the letters if the labels are unclear."""
    labels = [label.strip(" ,;") for label in re.split(r"\([a-z]\)", text or "")[1:]]
    clear = len({label.casefold() for label in labels if label}) == len(labels) == size
    return labels if clear else list(ascii_lowercase[:size])


def _label(letter: pl.Expr) -> pl.Expr:
    """Convert an option's letter to its label in the row's `options`."""
    places = {name: place for place, name in enumerate(ascii_lowercase)}
    place = letter.str.to_lowercase().replace_strict(places, default=None, return_dtype=pl.Int64)
    return pl.coalesce(pl.col("options").list.get(place, null_on_oob=True), letter)
