"""Fatebook's personal and tournament exports. Each option of a question is a yes/no question."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import Note, plural
from brierkit.readers.layouts import Export, File, ReadOptions, Sheet, Table
from brierkit.readers.layouts._exports import (
    CUT_OFF,
    Fault,
    blank,
    check_rows,
    parse_numbers,
    parse_times,
    partly_blank,
    stack_files,
    with_headers,
)

TITLE, OPTION, AUTHOR = "Question title", "Multiple choice option", "Question created by"
NAME, CHANCE, MADE = "Forecast created by", "Forecast (scale = 0-1)", "Forecast created at"
OPENS, DUE, RESOLVED = "Question created at", "Question resolve by", "Resolved at"
OUTCOME, PUBLIC = "Resolution", "Question shared publicly"
SCORES = {
    "score": "Your Brier score for this question",
    "relative": "Your relative Brier score for this question",
}
OLDER = {"Question resolution": OUTCOME, "Question resolved at": RESOLVED}
TELLING = (NAME, CHANCE, MADE, AUTHOR, OPENS, DUE)


def recognises(files: Sequence[File]) -> bool:
    """Tell whether any file has most of a Fatebook export's headers."""
    return bool(with_headers(files, TELLING, 4))


def read(files: Sequence[File], reading: ReadOptions) -> Export:
    """Read the forecasts with their questions, and attach the export's own scores."""
    if not (mine := with_headers(files, TELLING, 4)):
        return Export([])
    optional = (OPTION, PUBLIC, *SCORES.values())
    sheet = stack_files(mine, (TITLE, *TELLING, OUTCOME, RESOLVED), optional, OLDER)
    sound = check_rows(sheet, _faults(sheet), reading.skip_invalid)
    sheet = sheet.filter(sound)
    rows = _with_question_ids(sheet, reading)
    voided, notes = _find_ambiguous(rows)
    exported = rows.select("question", "parent", *SCORES).drop_nulls("score")
    if reading.timezone == "UTC":
        notes.append(Note("assumed_zone", "Fatebook's times name no zone, and are read as UTC."))
    named = rows.select(
        question=pl.col("question"),
        forecaster=NAME,
        time=MADE,
        title=pl.concat_str(TITLE, OPTION, separator=": ", ignore_nulls=True),
        outcome=pl.when(voided).then(pl.lit("annulled")).otherwise(OUTCOME),
        opens=OPENS,
        # Nothing stops a question from being due before it is asked.
        closes=pl.when(pl.col(DUE) > pl.col(OPENS)).then(DUE),
        resolves=RESOLVED,
    )
    if rows[OPTION].is_not_null().any():
        # A question's options are one cluster, and weigh 1 together.
        named = named.hstack(
            rows.select(
                cluster=pl.when(pl.col(OPTION).is_not_null()).then("parent"),
                weight=1 / pl.col("question").n_unique().over("parent"),
            )
        )
    # Each role takes the name of the export's column behind it, for errors to cite.
    sources = {"forecaster": NAME, "time": MADE, "outcome": OUTCOME, "opens": OPENS}
    sources |= {"closes": DUE, "resolves": RESOLVED, "weight": OPTION}
    roles = {column.name: column.alias(sources.get(column.name, TITLE)) for column in named}
    table = Table.of(sheet, p=CHANCE, **roles).knowing(unit="fraction")
    table = replace(table, own=table.own.drop("Question notes", "Question comments", strict=False))
    attachments = {"fatebook scores": exported.unique(maintain_order=True)}
    return Export(mine, [table], [], notes, {"invalid": int((~sound).sum())}, attachments)


def _faults(sheet: Sheet) -> list[Fault]:
    """List the ways in which a row can be damaged."""
    outcome = pl.col(OUTCOME).str.to_uppercase()
    decided = outcome.is_in(["YES", "NO"])
    return [
        *blank(TITLE, MADE, OPENS, DUE),
        Fault(~decided & (outcome != "AMBIGUOUS"), OUTCOME, "is not YES, NO or AMBIGUOUS"),
        Fault(decided & pl.col(RESOLVED).is_null(), RESOLVED, CUT_OFF),
        partly_blank(sheet, PUBLIC),
    ]


def _with_question_ids(sheet: Sheet, reading: ReadOptions) -> pl.DataFrame:
    """Parse the rows, and add the ids `parent` and `question`, which the export lacks.

    The parent's id is its title, followed by its opening time and author where titles repeat. The
    question's id adds the option.
    """
    typed = parse_times(sheet, reading, MADE, OPENS, DUE, RESOLVED, ends=(DUE, RESOLVED))
    scores = {figure: parse_numbers(sheet, column) for figure, column in SCORES.items()}
    rows = sheet.frame.select(TITLE, OPTION, AUTHOR, NAME, CHANCE, OUTCOME, *typed, **scores)
    parent = pl.col(TITLE)
    for mark in (pl.col(OPENS).dt.strftime("%Y-%m-%d %H:%M:%S"), pl.col(AUTHOR).fill_null("")):
        repeated = mark.n_unique().over(parent) > 1
        told_apart = pl.when(repeated).then(pl.format("{} ({})", parent, mark)).otherwise(parent)
        rows, parent = rows.with_columns(parent=told_apart), pl.col("parent")
    joined = pl.concat_str(parent, OPTION, separator=": ", ignore_nulls=True)
    # The option "b" of the question "a" is not the question "a: b".
    apart = pl.when(parent.n_unique().over(joined) > 1).then(pl.format("{} [{}]", parent, OPTION))
    return rows.with_columns(
        pl.col(NAME).fill_null("(no name)"), question=pl.coalesce(apart, joined)
    )


def _find_ambiguous(rows: pl.DataFrame) -> tuple[pl.Series, list[Note]]:
    """Flag the rows of multiple-choice questions that were resolved as ambiguous.

    Such a question reads NO for every option, and so does one that no option won. It is known to be
    ambiguous only if the exporter forecast on it and has no score. A note counts the doubtful rest.
    """
    scored = pl.col("score").is_not_null()
    counts = rows.filter(scored).group_by(NAME).agg(n=pl.col("parent").n_unique())
    exporters = counts.filter(pl.col("n") == pl.col("n").max())[NAME]
    theirs = pl.col(NAME).filter(pl.col(NAME).is_in(exporters.implode())).n_unique()
    all_no = (
        pl.col(OUTCOME).str.to_uppercase().eq_missing("NO") & pl.col(OPTION).is_not_null()
    ).all()
    at_once = pl.col(RESOLVED).n_unique() == 1
    marks = rows.select(
        "parent",
        doubtful=(all_no & at_once & ~scored.any()).over("parent"),
        told=(theirs == max(len(exporters), 1)).over("parent"),
    )
    unsure = marks.filter("doubtful", ~pl.col("told"))["parent"].n_unique()
    notes = []
    if unsure:
        message = (
            f"On {plural(unsure, 'question')} every option reads NO. That is scored as none of "
            "them happening, though Fatebook exports an ambiguous question in the same way."
        )
        notes.append(Note("all_options_no", message))
    return marks["doubtful"] & marks["told"], notes
