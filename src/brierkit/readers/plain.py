"""Files of no known export: which hold forecasts, which hold questions, and how they join."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers import cells
from brierkit.readers.questions import positions_in
from brierkit.readers.reading import Reading
from brierkit.readers.roles import (
    FORECASTING,
    Named,
    Roles,
    find_roles,
    is_probability,
    sample,
    wording_as_title,
)
from brierkit.readers.shapes import shape
from brierkit.readers.sources import File
from brierkit.readers.tables import Sheet, Table, as_text, find_column, fold, tidy_text
from brierkit.readers.times import times

EXCLUDED_HEADER = ["file", "row", "column", "reason", "detail"]  # of the list that `tidy` writes


@dataclass
class Plain:
    forecasts: list[Table] = field(default_factory=list)
    questions: list[Table] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@dataclass
class _Found:
    sheet: Sheet
    roles: Roles
    reading: Reading
    stems: dict[str, str] = field(default_factory=dict)  # by the name in `places`

    @property
    def forecasting(self) -> bool:
        return bool(self.roles.keys() & FORECASTING)


def read_plain(
    files: Sequence[File],
    question_files: Sequence[File],
    reading: Reading,
    exported: Sequence[Table],
    name_by_file: bool,
) -> Plain:
    """`exported` are the tables of recognised exports, whose questions these files may name."""
    plain = Plain()
    given = _stacked(files, reading, plain.notes, questions=False)
    listed = _stacked(question_files, reading, plain.notes, questions=True)
    Named.of(reading).check([sheet for sheet, _ in given + listed])
    found = [_Found(sheet, find_roles(sheet, reading), reading, stems) for sheet, stems in given]
    others = [sheet for sheet, _ in listed]
    others += [one.sheet for one in found if not one.forecasting and _has_facts(one.roles)]
    found = [one for one in found if one.forecasting or not _has_facts(one.roles)]
    if not found and not any(role in table for table in exported for role in FORECASTING):
        raise _no_forecasts(others[0], reading)
    questions = [_Found(s, find_roles(s, reading, questions=True), reading) for s in others]
    for one in found:
        if not one.forecasting:
            _find_wide(one, others)
        if not (questions or exported):
            one.roles = wording_as_title(one.sheet, one.roles, reading)
    for table in questions:
        _find_key(table, found, exported)
        plain.questions.append(shape(table.sheet, table.roles, reading))
    several = sum(len(one.stems) for one in found) > 1
    for one in found:
        table = shape(one.sheet, one.roles, one.reading, name_rows=several)
        named = any("forecaster" in other for other in exported) or any(
            "forecaster" in other.roles for other in found
        )
        if "forecaster" not in table and (name_by_file or named):
            names = table.cells["file"].replace_strict(one.stems)
            columns = {**table.columns, "forecaster": "the file's name"}
            table = replace(
                table, cells=table.cells.with_columns(forecaster=names), columns=columns
            )
        plain.forecasts.append(table)
    return plain


def _has_facts(roles: Roles) -> bool:
    return bool(roles.keys() & {"outcome", "closes", "resolves"})


def _stacked(
    files: Sequence[File], reading: Reading, notes: list[Note], *, questions: bool
) -> list[tuple[Sheet, dict[str, str]]]:
    """One sheet for each set of headers, and the stems of the files in it."""
    groups: dict[frozenset[str], list[Sheet]] = {}
    stems: dict[frozenset[str], dict[str, str]] = {}
    for file in files:
        if file.member and (list(file.headers) == EXCLUDED_HEADER or _is_prose(file)):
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


def _chosen_sheets(file: File, reading: Reading, notes: list[Note], questions: bool) -> list[Sheet]:
    """Of a file's several tables, the one with forecasts and the one with their questions."""
    sheets = file.sheets
    titles = [sheet.name.removeprefix(file.name)[2:-1] for sheet in sheets]
    if reading.sheet and any(titles):
        if title := find_column(reading.sheet, titles):
            if not questions or len(sheets) == 1:
                return [sheets[titles.index(title)]]
        elif not questions:
            raise UsageError(
                f"{file.name} has no sheet {quote(reading.sheet)}. It has {listing(titles)}."
            )
    if len(sheets) == 1:
        return sheets
    roles = [find_roles(sheet, reading) for sheet in sheets]
    forecasts = [n for n, found in enumerate(roles) if found.keys() & FORECASTING]
    facts = [n for n, found in enumerate(roles) if n not in forecasts and "outcome" in found]
    main = facts if questions else forecasts
    if len(main) != 1:
        raise InputError(
            f"{file.name} has several tables: {listing(titles, 20)}. Choose one with --sheet."
        )
    if not questions and "outcome" not in roles[main[0]] and len(facts) == 1:
        main = main + facts
    if len(main) < len(sheets):
        others = listing([title for n, title in enumerate(titles) if n not in main])
        notes.append(Note("sheets", f"In {file.name}, {others} went unread. --sheet chooses."))
    return [sheets[n] for n in main]


def _likely_columns(sheet: Sheet, reading: Reading) -> list[str]:
    def texts(column: pl.Series) -> list[str]:
        return [t for t in as_text(sample(column)) if t and fold(t) not in cells.BLANKS]

    return [column.name for column in sheet.frame if is_probability(texts(column), reading)]


def _no_forecasts(sheet: Sheet, reading: Reading) -> InputError:
    if sheet.frame.width < 2:
        return InputError(
            f"{sheet.name} is not a table with columns, and forecasts in prose or a list cannot be "
            "read reliably. Put them in a table with the columns question, p and outcome."
        )
    likely = _likely_columns(sheet, reading)
    return InputError(
        f"No column of {sheet.name} is clearly the probability. Name it with --col p=COLUMN"
        + (f"; {listing(likely)} could be it. " if likely else ". ")
        + f"The columns in its header row are {listing(sheet.frame.columns, 20)}."
    )


def _find_wide(one: _Found, questions: Sequence[Sheet]) -> None:
    """With no column of probabilities, the headers may be questions' ids or dates."""
    taken = {column for columns in one.roles.values() for column in columns}
    free = [column for column in one.sheet.frame.columns if column not in taken]
    wide, matched = one.reading.wide, list[str]()
    if wide in (None, "questions") and "question" not in one.roles:
        keys = pl.Series([fold(column) for column in free], dtype=pl.String)
        for column in (column for sheet in questions for column in sheet.frame):
            listed = keys.is_in(tidy_text(column).str.to_lowercase().implode())
            if listed.sum() > max(1, len(matched)):
                wide, matched = (
                    "questions",
                    [c for c, is_id in zip(free, listed, strict=True) if is_id],
                )
    if wide in (None, "times") and not matched and "time" not in one.roles:
        dated = times(pl.Series(free, dtype=pl.String), "UTC").values.is_not_null()
        dated |= times(pl.Series(free, dtype=pl.String), "UTC", day_first=True).values.is_not_null()
        if dated.sum() > 1:
            wide, matched = "times", [c for c, is_date in zip(free, dated, strict=True) if is_date]
    likely = set(
        _likely_columns(replace(one.sheet, frame=one.sheet.frame.select(free)), one.reading)
    )
    if wide in (None, "options") or not likely:
        raise _no_forecasts(one.sheet, one.reading)
    # A question that the other table lacks is still counted, if its header is like the rest.
    forms = {re.sub(r"\d+", "0", column) for column in matched}
    alike = [
        c
        for c in free
        if c in matched or (c in likely and (not matched or re.sub(r"\d+", "0", c) in forms))
    ]
    one.roles["p"] = tuple(alike)
    one.reading = replace(one.reading, wide=wide)


def _find_key(table: _Found, forecasts: Sequence[_Found], exported: Sequence[Table]) -> None:
    """The columns by which a questions table and the forecasts name the same questions."""
    sheet, named = table.sheet, Named.of(table.reading).in_sheet(table.sheet)
    facts = {c for role, cs in table.roles.items() if role not in ("question", "title") for c in cs}
    free = [column for column in sheet.frame.columns if column not in facts]
    ids = [tidy_text(other.cells["question"].unique()) for other in exported]
    for one in forecasts:
        if one.reading.wide == "questions":
            ids.append(pl.Series(one.roles["p"]))
            continue
        if "question" not in one.roles:
            used = {column for columns in one.roles.values() for column in columns}
            shared = {c: find_column(c, free) for c in one.sheet.frame.columns if c not in used}
            if not (key := tuple(column for column, match in shared.items() if match)):
                raise InputError(
                    f"No column of {one.sheet.name} names the questions of {sheet.name}. "
                    "Name it with --col question=COLUMN."
                )
            one.roles["question"] = key
        same = [find_column(column, free) for column in one.roles["question"]]
        if all(same) and not named.get("question"):
            _set_key(table, tuple(filter(None, same)))
            return
        ids.append(tidy_text(one.sheet.frame[one.roles["question"][0]].unique()))
    if named.get("question"):
        return
    known = pl.concat([some.rename("id") for some in ids]).unique()
    shares = {c: len(set(positions_in(tidy_text(sheet.frame[c]), known)) - {-1}) for c in free}
    best = [column for column, share in shares.items() if share and share == max(shares.values())]
    guess = table.roles.get("question", ())
    if not best or (len(best) > 1 and not set(guess) & set(best)):
        raise InputError(
            f"No one column of {sheet.name} holds the forecasts' questions, such as "
            f"{listing(known.drop_nulls().sort().head(3).to_list())}. Give both tables a column "
            "of the same ids, or name it with --col question=COLUMN."
        )
    _set_key(table, guess if set(guess) & set(best) else (best[0],))


def _set_key(table: _Found, key: tuple[str, ...]) -> None:
    table.roles["question"] = key
    if table.roles.get("title") == key:
        del table.roles["title"]
