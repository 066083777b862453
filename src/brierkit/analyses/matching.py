"""Matching forecasters' rows to shared questions, where the input gave each their own.

Two kinds of input need it before forecasters can be compared:

- Files with no question ids. The reader names their questions "file:row", and they are matched
  row by row.
- Forecasters who each have their own outcome, as models that rate their own answers do. The reader
  names each answer "case | forecaster", with the case as its cluster, and they are matched by case.
"""

from dataclasses import replace

import polars as pl

from brierkit.data import RECORD, Forecasts, Note
from brierkit.errors import InputError, listing

NAMES_CHECKED = 100  # the first questions, whose names show whether they are answers to cases
REMEDY = "Give each file a column of question ids, and name it with --col question=COLUMN."


def match_questions(data: Forecasts) -> Forecasts:
    """Merge the questions that are really one. Return `data` itself if there are none."""
    return _match_by_case(_match_by_position(data))


def has_own_outcomes(data: Forecasts) -> bool:
    """Say whether each question is one forecaster's answer to the case that is its cluster."""
    first = data.questions.head(NAMES_CHECKED)
    if len(data.forecasters) < 2 or first["cluster"].has_nulls() or "p" not in data.forecasts:
        return False
    named = first.select(pl.col("question").str.starts_with(pl.col("cluster") + " | ").all()).item()
    return named and all(data.parts.gather(_one_forecaster_each))


def _one_forecaster_each(data: Forecasts) -> bool:
    """Say whether no question has more than one forecaster."""
    answers = data.forecasts.n_unique(["question", "forecaster"])
    return answers == data.forecasts.n_unique("question")


def _match_by_position(data: Forecasts) -> Forecasts:
    """Merge the questions at the same position in files that have no question ids."""
    places = _file_positions(data)
    if places is None:
        return data
    first = places.with_row_index("id").select(pl.col("id").min().over("position")).to_series()
    _check_rows_line_up(data.questions, places, first)
    data = data.in_memory()
    kept = first == pl.int_range(len(first), eager=True)
    merged = (kept.cum_sum() - 1).gather(first)
    columns = data.question_columns
    note = Note("joined_by_position", "With no question ids, the files were matched row by row.")
    return replace(
        data,
        forecasts=data.forecasts.with_columns(question=merged.gather(data.forecasts["question"])),
        questions=data.questions.filter(kept),
        question_columns=columns.filter(kept) if columns.width else columns,
        notes=(*data.notes, note),
    )


def _file_positions(data: Forecasts) -> pl.DataFrame | None:
    """Return each question's `file`, `row` and `position` in it, or None if questions have ids.

    Raise if only some files have ids, or if the files differ in length.
    """
    ids = data.questions["question"]
    if len(data.files) < 2 or len(data.forecasters) < 2 or not ids.str.contains(":").any():
        return None
    places = ids.str.extract_groups(r"^(?<file>.*):(?<row>\d{1,10})$").struct.unnest()
    numbered = places["file"].is_in(data.files).fill_null(False)
    if not numbered.any():
        return None
    files = listing(places["file"].filter(numbered).unique(maintain_order=True).to_list(), 3)
    if not numbered.all():
        raise InputError(f"The other forecasts have question ids, and {files} none. {REMEDY}")
    row = pl.col("row").cast(pl.Int64)
    places = places.with_columns(row=row, position=row - row.min().over("file"))
    if places.group_by("file").agg(pl.col("position").max())["position"].n_unique() > 1:
        raise InputError(f"{files} have no question ids, and differ in length. {REMEDY}")
    return places


def _check_rows_line_up(questions: pl.DataFrame, places: pl.DataFrame, first: pl.Series) -> None:
    """Raise unless each question has the status, outcome and options of its `first` twin."""
    # As expressions: taking `options` out as a series would copy shared labels for every question.
    agrees = pl.all_horizontal(
        pl.col(name).eq_missing(pl.col(name).gather(first))
        for name in ("status", "outcome", "options")
    )
    differing = questions.select((~agrees).arg_true()).to_series()
    if differing.is_empty():
        return
    one, two = places.row(first[differing[0]], named=True), places.row(differing[0], named=True)
    raise InputError(
        f"There are no question ids, and the outcome in {one['file']}, row {one['row']} is not "
        f"that in {two['file']}, row {two['row']}, so the rows do not line up. {REMEDY}"
    )


def _match_by_case(data: Forecasts) -> Forecasts:
    """Make one question of each case on which forecasters have their own outcomes.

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
    answered = data.questions.select("cluster", "outcome")[data.forecasts["question"]]
    case = answered["cluster"].replace_strict(cases["cluster"], range(cases.height))
    p = pl.when(answered["outcome"] == 1).then("p").otherwise(1 - pl.col("p"))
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
