"""Files of no known export: which hold forecasts, and which hold questions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers.files.sources import File
from brierkit.readers.infer.doubts import check_rivals, check_unnamed_question, wording_as_title
from brierkit.readers.infer.drafts import (
    FILE_NAME,
    Draft,
    find_wide,
    join,
    no_forecasts,
    unread_dates,
    with_file_names,
)
from brierkit.readers.infer.headers import ZONE, ranks
from brierkit.readers.infer.roles import FORECASTING, Named, Roles, find_roles
from brierkit.readers.infer.shapes import shape
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.typed import without_totals
from brierkit.readers.tables import Sheet, Table, find_column, stack

_QUESTION_FILES = re.compile(r"(?i)question|outcome|resolution|answers|results")


@dataclass
class Plain:
    forecasts: list[Table] = field(default_factory=list)
    questions: list[Table] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)


def read_plain(
    files: Sequence[File],
    question_files: Sequence[File],
    reading: ReadOptions,
    exported: Sequence[Table],
    name_by_file: bool,
    unfinished: bool,
) -> Plain:
    """`exported` are the tables of recognised exports, whose questions these files may name."""
    plain = Plain()
    given = _stacked(files, reading, plain.notes, questions=False)
    listed = _stacked(question_files, reading, plain.notes, questions=True)
    plain.sheets = [sheet for sheet, _ in given + listed]
    if not exported:  # a misspelt --col is the likely cause of whatever else would go wrong
        Named.of(reading).check(plain.sheets)
    found = [Draft(sheet, find_roles(sheet, reading), reading, stems) for sheet, stems in given]
    others = [sheet for sheet, _ in listed]
    lacking = not listed and any("outcome" not in one.roles for one in found)
    forecasts = [one for one in found if not _lists_questions(one, lacking)]
    if forecasts or unfinished or exported:  # or else they may be wide, with outcomes beside them
        others += [one.sheet for one in found if _lists_questions(one, lacking)]
        found = forecasts
    if unfinished and not others and not any(one.forecasting for one in found) and not exported:
        others, found = [one.sheet for one in found], []
    if not (found or unfinished or any(role in t for t in exported for role in FORECASTING)):
        raise no_forecasts(others[0], reading)
    questions = [Draft(s, find_roles(s, reading, questions=True), reading) for s in others]
    for one in found:
        check_rivals(one.sheet, one.roles, reading)
        if not one.forecasting:
            find_wide(one, others)
        if not (questions or exported):
            check_unnamed_question(one.sheet, one.roles, reading)
            one.roles = wording_as_title(one.sheet, one.roles, reading)
    for one in questions:
        if found or exported:
            join(one, found, exported)
    plain.notes += [note for one in found + questions for note in unread_dates(one)]
    plain.questions = [_shaped(one, False, False) for one in questions]
    several = sum(len(one.stems) for one in found) > 1
    named = name_by_file or any("forecaster" in table for table in exported)
    named |= any("forecaster" in one.roles for one in found)
    if several and not named and (named := _files_clash(found)):
        text = "The files forecast the same questions, so each is taken as one forecaster's."
        plain.notes.append(Note("named_by_file", text))
    plain.forecasts = [
        without_totals(_shaped(one, several, named), one.sheet, one.roles, reading, plain.notes)
        for one in found
    ]
    return plain


def _shaped(one: Draft, name_rows: bool, name_by_file: bool) -> Table:
    reading = replace(one.reading, questions=None)
    recipe = partial(_table, one.roles, reading, name_rows, one.stems, name_by_file)
    return replace(recipe(one.sheet), recipe=recipe)


def _table(
    roles: Roles,
    reading: ReadOptions,
    name_rows: bool,
    stems: dict[str, str],
    name_by_file: bool,
    sheet: Sheet,
) -> Table:
    table = shape(with_file_names(sheet, roles, stems), roles, reading, name_rows=name_rows)
    if ZONE in sheet.frame and reading.timezone == "UTC":
        table = table.knowing(timezone=str(sheet.frame[ZONE].drop_nulls().first() or "UTC"))
    if not name_by_file or "forecaster" in table or roles.get("question") == (FILE_NAME,):
        return table
    names = table.cells["file"].replace_strict(stems, return_dtype=pl.String)
    columns = {**table.columns, "forecaster": FILE_NAME}
    return replace(table, cells=table.cells.with_columns(forecaster=names), columns=columns)


def _files_clash(found: Sequence[Draft]) -> bool:
    """Whether two files forecast one question at one time, which one forecaster would not."""
    keys = []
    for one in found:
        if "question" not in one.roles or one.reading.wide:
            return False
        roles: Roles = {role: one.roles[role] for role in ("question", "time") if role in one.roles}
        keys.append(shape(one.sheet, roles, one.reading).cells.select(*roles, "file"))
    return bool(stack(keys).drop_nulls("question").unique().drop("file").is_duplicated().any())


def _lists_questions(one: Draft, outcomes_lacking: bool) -> bool:
    """A table of questions may have a column like market_prob, which makes it no forecaster."""
    if not one.forecasting:
        return bool(one.roles.keys() & {"outcome", "closes", "resolves"})
    if not outcomes_lacking or "outcome" not in one.roles or "forecaster" in one.roles:
        return False
    guessed = "p" in one.roles and ranks(one.roles["p"][0]).get("p", 0) > 1
    return guessed or all(map(_QUESTION_FILES.match, one.stems.values()))


def _stacked(
    files: Sequence[File], reading: ReadOptions, notes: list[Note], *, questions: bool
) -> list[tuple[Sheet, dict[str, str]]]:
    """One sheet for each set of headers, and the stems of the files in it."""
    groups: dict[frozenset[str], list[Sheet]] = {}
    stems: dict[frozenset[str], dict[str, str]] = {}
    for file in files:
        if file.member and _is_prose(file):
            continue
        for sheet in _chosen_sheets(file, reading, notes, questions):
            key = frozenset(sheet.frame.columns)
            groups.setdefault(key, []).append(sheet)
            stems.setdefault(key, {})[sheet.name] = file.stem
    if files and not groups:
        raise InputError(f"There is no table in {listing([file.name for file in files])}.")
    return [(Sheet.stack(groups[key]), stems[key]) for key in groups]


def _is_prose(file: File) -> bool:
    notes = re.match(r"(?i)readme|licen[cs]e|notes|changelog", file.stem)
    return file.suffix in (".md", ".txt") and (bool(notes) or len(file.headers) < 2)


def _chosen_sheets(
    file: File, reading: ReadOptions, notes: list[Note], questions: bool
) -> list[Sheet]:
    """Of a file's several tables, the one with forecasts and the one with their questions."""
    sheets = file.sheets
    titles = [sheet.name.removeprefix(file.name)[2:-1] for sheet in sheets]
    named = find_column(reading.sheet, titles) if reading.sheet else None
    if reading.sheet and any(titles) and not (named or questions):
        raise UsageError(
            f"{file.name} has no sheet {quote(reading.sheet)}, only {listing(titles)}."
        )
    if len(sheets) == 1:
        return sheets
    roles = [_likely_roles(sheet, reading) for sheet in sheets]
    forecasts = [n for n, found in enumerate(roles) if found.keys() & FORECASTING]
    facts = [n for n, found in enumerate(roles) if n not in forecasts and "outcome" in found]
    main = facts if questions else forecasts
    if named and (not questions or titles.index(named) in facts):
        main = [titles.index(named)]
    if len(main) != 1:
        raise InputError(
            f"{file.name} has several tables: {listing(titles, 20)}. Choose one with --sheet."
        )
    lacking = not questions and reading.questions is None and "outcome" not in roles[main[0]]
    if lacking and len(facts) == 1 and facts != main:
        main = main + facts
    if len(main) < len(sheets) and not named and not questions:
        others = listing([title for n, title in enumerate(titles) if n not in main])
        notes.append(Note("sheets", f"In {file.name}, {others} went unread. --sheet chooses."))
    return [sheets[n] for n in main]


def _likely_roles(sheet: Sheet, reading: ReadOptions) -> Roles:
    """A sheet whose roles are ambiguous is a candidate; its error can wait until it is chosen."""
    try:
        return find_roles(sheet, reading)
    except InputError:
        return {"p": (), "outcome": ()}
