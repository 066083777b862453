"""Files of no known export, from their sheets to tables under the roles' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import polars as pl

from brierkit.data import Note
from brierkit.readers.files.sources import File
from brierkit.readers.infer import format_1, forms, joins
from brierkit.readers.infer.given import GivenColumns, expressions_in
from brierkit.readers.infer.headers import ZONE
from brierkit.readers.infer.intervals import as_answer_key
from brierkit.readers.infer.pairs import Context, choose_pair, no_forecasts, unused_columns
from brierkit.readers.infer.readings import Reading, read_forecasts, read_questions
from brierkit.readers.infer.shapes import shape
from brierkit.readers.infer.sheets import Source, sort_sources, stacked
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse.cleanup import without_totals
from brierkit.readers.tables import FILE_NAME, FORECASTING, Sheet, Table, as_text, stack

# A file so named holds a period or a part of one forecaster's record.
_PART_OF_A_RECORD = re.compile(
    r"(?i)\d{4}|(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|"
    r"sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?|week|day|month|q\d|part|fold|split|chunk|"
    r"batch|updates?|snapshot|train|test|val)(?![a-z])"
)
FEWEST_MATCHING_OUTCOMES = 4


@dataclass(frozen=True)
class Purpose:
    """What the caller will do with the forecasts, as far as that bears on reading them."""

    name_by_file: bool = False  # call a forecaster who has no name by their file
    unfinished: bool = False  # no outcomes are needed, and there may be only questions
    reference: str | None = None  # a column to score against, which is no forecaster
    by: tuple[str, ...] = ()  # the columns to group by


@dataclass
class Plain:
    forecasts: list[Table] = field(default_factory=list)
    questions: list[Table] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)


def read_plain(
    files: Sequence[File],
    question_files: Sequence[File],
    options: ReadOptions,
    exported: Sequence[Table],
    purpose: Purpose,
) -> Plain:
    """Read the files. `exported` are the tables of exports, whose questions these may name."""
    notes: list[Note] = []
    tidy = any(file.is_tidy_questions for file in question_files)
    given = stacked(files, options, notes, questions=False, tidy=tidy, by=purpose.by)
    listed = stacked(question_files, options, notes, questions=True, tidy=tidy, by=purpose.by)
    if any(source.sample.given.get("low") for source in given):
        given, listed = (
            [replace(source, sample=as_answer_key(source.sample)) for source in some]
            for some in (given, listed)
        )
    sheets = [source.sheet for source in given + listed]
    if not exported:  # a misspelt --col is the likely cause of whatever else would go wrong
        named = GivenColumns.of(options)
        named.check(sheets[0].name, [sheet.frame.columns for sheet in sheets])
        tables = [source.sheet.frame.columns for source in given]
        if any("p" in named.roles_in(columns) for columns in tables):
            # A listed column that only the questions have would go unscored.
            GivenColumns({"p": named.given["p"]}).check(sheets[0].name, tables)
    has_exported = any(role in table for table in exported for role in FORECASTING)
    needs_forecasts = not (purpose.unfinished or has_exported)
    sources, keys = sort_sources(given, listed, notes, needs_forecasts)
    if not sources and needs_forecasts:
        raise no_forecasts(keys[0].sample)

    context = Context(
        outcome_optional=purpose.unfinished
        or "outcome" in GivenColumns.of(options).given
        or any("outcome" in table for table in exported),
        joined=bool(keys or exported),
        reference=purpose.reference,
    )
    read_key = format_1.read_questions if options.format_1 else read_questions
    key_readings = [read_key(key.sample) for key in keys]
    readings = []
    for source in sources:
        if options.format_1 and (stored := _read_as_stored(source, context, keys, key_readings)):
            readings.append(stored)
            continue
        own = replace(context, by_names=source.sample.tidy)
        if any(other.names_outcome for other in sources if other is not source):
            own = replace(own, outcome_optional=own.outcome_optional or not source.names_outcome)
        readings.append(_read_source(source, own, keys, key_readings, notes))
    if keys and (sources or exported):
        key_readings = _joined(keys, key_readings, sources, readings, exported)
    notes += [note for reading in readings + key_readings for note in reading.notes]

    options = replace(options, questions=None)
    questions = [_table_of(*key, options) for key in zip(keys, key_readings, strict=True)]
    name_rows, name_by_file = _naming(sources, readings, exported, purpose, options, notes)
    forecasts = [
        without_totals(
            _table_of(source, reading, options, name_rows, name_by_file),
            source.sheet,
            _in_sheet(reading, source.sheet),
            options,
            notes,
        )
        for source, reading in zip(sources, readings, strict=True)
    ]
    return Plain(forecasts, questions, notes, sheets)


def _read_as_stored(
    source: Source, context: Context, keys: list[Source], key_readings: list[Reading]
) -> Reading | None:
    """Return the reading of one sheet of forecasts under a plan of format 1, if it has one."""
    sample = source.sample
    reading = format_1.read_forecasts(sample, [key.sheet for key in keys], context.joined)
    if reading is None or not keys or reading.wide == "question" or "question" in sample.given:
        return reading
    others = {role: names for role, names in reading.roles.items() if role != "question"}
    question = joins.key_of_forecasts(
        source.sheet,
        format_1.free_columns(sample, others),
        source.stems,
        keys[0].sheet,
        joins.key_columns(keys[0].sample, key_readings[0]),
    )
    return replace(reading, roles=others | {"question": question})


def _read_source(
    source: Source,
    context: Context,
    keys: list[Source],
    key_readings: list[Reading],
    notes: list[Note],
) -> Reading:
    """Return the reading of one sheet of forecasts.

    A form renames its key's questions, and a class derives the key's outcome. Those changes are
    made in `keys` and `key_readings`.
    """
    if not keys:
        return read_forecasts(choose_pair(source.sample, context), context, None)
    if not source.names_outcome and (form := forms.match_form(source.sample, keys[0].sheet)):
        context = replace(context, form=form.columns)
    else:
        form = None
    place = next((n for n, reading in enumerate(key_readings) if "outcome" in reading.roles), None)
    if place is not None:
        outcome = keys[place].sample[key_readings[place].roles["outcome"][0]]
        single = len(key_readings[place].roles["outcome"]) == 1
        context = replace(context, key=outcome if single else None, outcome_optional=True)
    pair = choose_pair(source.sample, context)
    if place is not None and pair.outcome.elsewhere and pair.outcome.derivation == "class":
        roles = key_readings[place].roles | {"outcome": pair.outcome.source}
        expressions = expressions_in(roles, keys[place].sample.frame)
        key_readings[place] = replace(key_readings[place], roles=roles, expressions=expressions)
    if pair.forecast.shape == "questions":
        if form and not pair.forecast.given:
            notes += form.notes
        if form and form.key is not keys[0].sheet:
            keys[0] = keys[0].rewrite(form.key)
        return read_forecasts(pair, context, None)
    question = source.sample.given.get("question") or joins.key_of_forecasts(
        source.sheet,
        unused_columns(pair),
        source.stems,
        keys[0].sheet,
        joins.key_columns(keys[0].sample, key_readings[0]),
    )
    return read_forecasts(pair, context, question)


def _joined(
    keys: Sequence[Source],
    key_readings: Sequence[Reading],
    sources: Sequence[Source],
    readings: Sequence[Reading],
    exported: Sequence[Table],
) -> list[Reading]:
    """Return the questions tables' readings, each with the columns that the forecasts name."""
    named = [r.roles.get("question", ()) for r in readings if r.wide != "question"]

    def ids() -> list[pl.Series]:
        found = [as_text(table.cells["question"].unique()) for table in exported]
        for source, reading in zip(sources, readings, strict=True):
            sheet = joins.with_file_names(source.sheet, reading, source.stems)
            found.append(joins.question_ids(sheet, reading))
        return found

    return [
        joins.joined(key.sample, reading, named, ids)
        for key, reading in zip(keys, key_readings, strict=True)
    ]


def _in_sheet(reading: Reading, sheet: Sheet) -> dict[str, tuple[str, ...]]:
    """Return the roles' columns that are the sheet's own, and no expressions."""
    roles, own = reading.roles.items(), set(sheet.frame.columns)
    return {role: tuple(name for name in names if name in own) for role, names in roles}


def _naming(
    sources: Sequence[Source],
    readings: Sequence[Reading],
    exported: Sequence[Table],
    purpose: Purpose,
    options: ReadOptions,
    notes: list[Note],
) -> tuple[bool, bool]:
    """Say whether the ids of rows need their file's name, and whether forecasters take it."""
    named = purpose.name_by_file or any("forecaster" in table for table in exported)
    named |= any("forecaster" in r.roles or r.wide == "forecaster" for r in readings)
    # A sheet of both intervals and yes/no rows is two sources.
    stems = list({name: stem for s in sources for name, stem in s.stems.items()}.values())
    if len(stems) < 2:
        return False, named
    if any(reading.wide or reading.roles.get("question") == (FILE_NAME,) for reading in readings):
        return True, named
    people = not options.format_1 and not any(map(_PART_OF_A_RECORD.search, _own_parts(stems)))
    tables = [shape(s.sheet, r, options) for s, r in zip(sources, readings, strict=True)]
    if all("question" in reading.roles for reading in readings):
        same_cases, same_questions = False, not named and _share_questions(tables, people)
    elif options.format_1:
        same_cases = same_questions = False
    else:
        same_cases = same_questions = (people or purpose.name_by_file) and _list_same_cases(tables)
    if same_questions and not named:
        text = "The files forecast the same questions, so each is taken as one forecaster's."
        notes.append(Note("named_by_file", text))
    return not same_cases, named or same_questions


def _own_parts(stems: Sequence[str]) -> list[str]:
    """Return the files' names without the words that they all have."""
    words = [re.split(r"[\W_]+", stem) for stem in stems]
    common = set.intersection(*map(set, words))
    own = [" ".join(word for word in some if word not in common) for some in words]
    numbered = all(part.replace(" ", "").isdigit() for part in own)
    return list(stems) if numbered else own


def _share_questions(tables: Sequence[Table], people: bool) -> bool:
    """Say whether two files forecast one question at one time, which one forecaster would not.

    If the files may be `people`, it is enough that they share most of their questions.
    """
    keys = stack([t.cells.select(pl.col("^(question|time|file)$")) for t in tables])
    keys = keys.drop_nulls("question").unique()
    if keys.drop("file").is_duplicated().any():
        return True
    asked = keys.select("question", "file").unique()
    return people and 2 * int(asked["question"].is_duplicated().sum()) > asked.height


def _list_same_cases(tables: Sequence[Table]) -> bool:
    """Say whether the files have the same outcomes, row for row, and so the same cases."""
    if not all("outcome" in table for table in tables):
        return False
    rows = stack([table.cells.select("file", "row", "outcome") for table in tables])
    files = [file.drop("file") for file in rows.partition_by("file", maintain_order=True)]
    telling = files[0].height >= FEWEST_MATCHING_OUTCOMES and files[0]["outcome"].n_unique() > 1
    return telling and all(one.equals(other) for one, other in pairwise(files))


def _table_of(
    source: Source,
    reading: Reading,
    options: ReadOptions,
    name_rows: bool = False,
    name_by_file: bool = False,
) -> Table:
    """Shape a source. The table has a recipe if any part of its files can be shaped alone."""
    recipe = partial(_shaped, reading, options, name_rows, source.stems, name_by_file)
    whole = source.rewritten or "email" in reading.roles
    table = replace(recipe(source.sheet), recipe=None if whole else recipe)
    # `tidy` has put the rows in order and merged the spellings already.
    return table.knowing(format_1=True, keep_row_order=True) if source.sample.tidy else table


def _shaped(
    reading: Reading,
    options: ReadOptions,
    name_rows: bool,
    stems: dict[str, str],
    name_by_file: bool,
    sheet: Sheet,
) -> Table:
    """Shape any rows of a source, with the zone and the forecasters that their files give."""
    table = shape(
        joins.with_file_names(sheet, reading, stems), reading, options, name_rows=name_rows
    )
    if ZONE in sheet.frame and options.timezone == "UTC":
        table = table.knowing(timezone=str(sheet.frame[ZONE].drop_nulls().first() or "UTC"))
    if not name_by_file or "forecaster" in table or reading.roles.get("question") == (FILE_NAME,):
        return table
    names = table.cells["file"].replace_strict(stems, return_dtype=pl.String)
    columns = {**table.columns, "forecaster": FILE_NAME}
    return replace(table, cells=table.cells.with_columns(forecaster=names), columns=columns)
