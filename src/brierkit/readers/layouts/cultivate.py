"""Replies of the Cultivate Labs API: questions, prediction sets and, if given, scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from brierkit.errors import InputError
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import (
    Fault,
    blank,
    check_rows,
    parse_numbers,
    parse_times,
    require_records,
    sheet_of,
    with_keys,
)

QUESTION = (
    "id",
    "name",
    "published_at",
    "starts_at",
    "ends_at",
    "resolved_at",
    "voided_at",
    "use_ordinal_scoring",
    "parent_id",
)
# Types of question in which several answers may win, or a forecast is a trade on one of them.
SEPARATE_ANSWERS = ("ExclusiveMarket", "RollingMarket", "RollingQuestion")
ANSWER = ("question_id", "id", "name", "probability", "resolved_at", "correctness_known_at")
MEMBER = ("membership_id", "membership_guid")
PREDICTION = ("question_id", *MEMBER, "created_at", "answer_id", "forecasted_probability")
SCORES = {"score": "value", "relative": "relative_brier_score"}
# Each reply's key, and a key that tells its records where they come as a bare list.
REPLIES = {"prediction_sets": "predictions", "questions": "answers", "scores": "scoreable_id"}

Pages = list[tuple[File, list[dict[str, Any]]]]  # each file with its records

name, member = pl.col("name"), pl.coalesce(MEMBER)


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file holds prediction sets."""
    return bool(
        with_keys(files, "prediction_sets")
        or with_keys(files, "answer_id", "forecasted_probability")
    )


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Join the prediction sets to their questions' answers, and attach any scores."""
    replies = {key: [(f, r) for f in files if (r := _reply(f, key)) is not None] for key in REPLIES}
    sets, listed, scored = replies.values()
    if not sets:
        return Export([])
    if not listed:
        raise InputError(
            f"{sets[0][0].name} holds Cultivate Labs forecasts, whose outcomes are in the reply of "
            "/api/v1/questions?status=all. Give that too."
        )
    listed, sets = _split_by_answer(listed, sets)
    questions = Sheet.stack([sheet_of(file.name, items, QUESTION) for file, items in listed])
    answers = _answers(_child_records(listed, "answers", ANSWER, {"question_id": "id"}), reading)
    inherited = {key: key for key in ("question_id", *MEMBER, "created_at")}
    sheet = _child_records(sets, "predictions", PREDICTION, inherited)
    known = answers.select("question_id", "side", "name", "yes_no", answer_id="id")
    rows = sheet.frame.join(known, ["question_id", "answer_id"], "left", maintain_order="left")
    asked = pl.col("question_id").is_in(answers["question_id"].unique().implode())
    faults = [
        *blank("question_id", "created_at", "answer_id", "forecasted_probability"),
        Fault(member.is_null(), MEMBER[0], "names nobody"),
        Fault(
            rows.select(asked & name.is_null()).to_series(), "answer_id", "is not the question's"
        ),
    ]
    sound = check_rows(sheet, faults, reading.skip_invalid)
    # A yes/no forecast may hold both sides, and then its No says nothing more.
    both = pl.col("side").any().over("question_id", member, "created_at")
    implied = rows.select((pl.col("yes_no") & ~pl.col("side") & both).fill_null(False)).to_series()
    chance, no = parse_numbers(sheet, "forecasted_probability"), pl.col("yes_no") & ~pl.col("side")
    table = Table.of(
        sheet,
        question="question_id",
        forecaster=member,
        time="created_at",
        option=rows.select(pl.when(~pl.col("yes_no")).then(name).alias("answer_id")).to_series(),
        p=rows.select(
            pl.when(no).then(1 - chance).otherwise(chance).alias(chance.name)
        ).to_series(),
    ).knowing(unit="fraction")
    return Export(
        [file for some in replies.values() for file, _ in some],
        [table.take((sound & ~implied).arg_true())],
        [_questions(questions, answers)],
        excluded={"other_side": int((sound & implied).sum()), "invalid": int((~sound).sum())},
        attachments={"cultivate scores": _scores(scored)} if scored else {},
    )


def _reply(file: File, key: str) -> list[dict[str, Any]] | None:
    """Return a file's records if it is a reply of this kind, or else None."""
    if file.format != "json":
        return None
    items = file.json.get(key) if isinstance(file.json, dict) else file.json
    if items == [] and isinstance(file.json, dict):  # the page after the last
        return []
    first = items[0] if isinstance(items, list) and items else None
    if isinstance(first, dict) and REPLIES[key] in first:
        return require_records(file.name, items, key)
    return None


def _split_by_answer(listed: Pages, sets: Pages) -> tuple[Pages, Pages]:
    """Split the questions whose answers are forecast separately into one for each answer."""
    split: set[str] = set()

    def questions(file: File, question: dict[str, Any]) -> list[dict[str, Any]]:
        """Return a question for each separate answer, or else the question itself."""
        answers = require_records(file.name, question.get("answers"), "answers")
        if len(answers) < 2 or not str(question.get("type")).endswith(SEPARATE_ANSWERS):
            return [question]
        split.add(str(question.get("id")))
        return [
            question
            | {
                "id": f"{question.get('id')}/{answer.get('id')}",
                "name": f"{question.get('name')} [{answer.get('name')}]",
                "ends_at": answer.get("ends_at") or question.get("ends_at"),
                "parent_id": question.get("id"),
                "answers": [answer],
            }
            for answer in answers
        ]

    def forecasts(file: File, made: dict[str, Any]) -> list[dict[str, Any]]:
        """Return a prediction set for each answer of a split question, or else the set itself."""
        if (parent := str(made.get("question_id"))) not in split:
            return [made]
        return [
            made | {"question_id": f"{parent}/{one.get('answer_id')}", "predictions": [one]}
            for one in require_records(file.name, made.get("predictions"), "predictions")
        ]

    listed = [(f, [part for item in items for part in questions(f, item)]) for f, items in listed]
    sets = [(f, [part for item in items for part in forecasts(f, item)]) for f, items in sets]
    return listed, sets


def _child_records(
    replies: Pages,
    key: str,
    columns: Sequence[str],
    inherited: dict[str, str],
) -> Sheet:
    """Make a sheet of the records under `key` in each record.

    `inherited` maps a column of the sheet to the key of the parent record that fills it.
    """
    sheets = []
    for file, items in replies:
        inner = [
            child | {own: item.get(theirs) for own, theirs in inherited.items()}
            for item in items
            for child in require_records(file.name, item.get(key), key)
        ]
        sheets.append(sheet_of(f"{file.name} ({key})", inner, columns))
    return Sheet.stack(sheets)


def _answers(sheet: Sheet, reading: ReadOptions) -> pl.DataFrame:
    """Parse the answers, and mark those of yes/no questions (`yes_no`) and the yes `side`."""
    check_rows(sheet, blank("question_id", "id", "name"))
    times = parse_times(sheet, reading, "resolved_at", "correctness_known_at")
    answers = sheet.frame.with_columns(parse_numbers(sheet, "probability"), *times)
    word, alone = name.str.to_lowercase(), pl.len() == 1
    return answers.unique("id", keep="last", maintain_order=True).with_columns(
        yes_no=(alone | ((pl.len() == 2) & word.is_in(["yes", "no"]).all())).over("question_id"),
        side=(alone | (word == "yes")).over("question_id"),
    )


def _questions(sheet: Sheet, answers: pl.DataFrame) -> Table:
    """Build the questions table, taking each outcome from the question's answers.

    An answer's `probability` is the crowd's until it resolves, and then its outcome. A question
    with no single winning answer is annulled.
    """
    final, yes_no = pl.col("probability"), pl.col("yes_no").first()
    winners = name.filter(final == 1)
    clean = final.is_in([0.0, 1.0]).all() & (yes_no | (winners.len() == 1))
    happened = final.filter("side").first().cast(pl.String)
    facts = answers.group_by(id="question_id").agg(
        options=name,
        yes_no=yes_no,
        outcome=pl.when(final.is_null().all())
        .then(None)
        .when(~clean)
        .then(pl.lit("annulled"))
        .when(yes_no)
        .then(happened)
        .otherwise(winners.first()),
        all_resolved=pl.col("resolved_at").is_not_null().all(),
        known=pl.coalesce("correctness_known_at", "resolved_at").max(),
    )
    sheet = sheet.filter(pl.col("id").is_last_distinct())
    rows = sheet.frame.join(facts, "id", "left", maintain_order="left")
    resolved = pl.col("all_resolved") | pl.col("resolved_at").is_not_null()
    voided = pl.when(pl.col("voided_at").is_not_null()).then(pl.lit("annulled"))
    known = pl.col("known").dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ")
    derived = rows.select(
        pl.when(~pl.col("yes_no")).then("options").alias("answers"),
        voided.when(resolved).then("outcome").alias("probability"),
        pl.when(resolved).then(pl.coalesce(known, "resolved_at")).alias("correctness_known_at"),
    )
    roles = dict(zip(("options", "outcome", "resolves"), derived, strict=True))
    if sheet.frame["parent_id"].is_not_null().any():
        roles["cluster"] = sheet.frame["parent_id"]
    table = Table.of(
        sheet,
        question="id",
        title="name",
        ordered=pl.col("use_ordinal_scoring").fill_null("false"),
        opens=pl.coalesce("starts_at", "published_at"),
        closes="ends_at",
        **roles,
    )
    return replace(table, own=table.own.drop("id", "parent_id"))


def _scores(replies: Pages) -> pl.DataFrame:
    """List the site's scores, with a row for each question, forecaster and figure."""
    keys = ("type", "scoreable_id", *MEMBER, *SCORES.values())
    sheet = Sheet.stack([sheet_of(file.name, items, keys) for file, items in replies])
    sheet = sheet.filter(pl.col("type").str.ends_with("QuestionBrierScore") & member.is_not_null())
    figures = {figure: parse_numbers(sheet, key) for figure, key in SCORES.items()}
    return sheet.frame.select(question="scoreable_id", forecaster=member, **figures).unpivot(
        index=["question", "forecaster"], variable_name="figure", value_name="exported"
    )
