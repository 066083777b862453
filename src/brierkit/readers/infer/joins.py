"""The columns by which a table of forecasts and a table of questions name the same questions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from brierkit.errors import InputError, listing
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.given import with_expressions
from brierkit.readers.infer.headers import VAGUE
from brierkit.readers.infer.readings import Reading
from brierkit.readers.infer.roles import surest
from brierkit.readers.parse.questions import positions_in
from brierkit.readers.tables import FILE_NAME, Sheet, find_column, tidy_text

Names = tuple[str, ...]
# Headers of text that is about a question or its outcome, and may not be meant for publishing.
_REMARKS = frozenset(
    {"note", "notes", "comment", "comments", "remark", "remarks", "private", "internal"}
    | {"source", "sources", "reason", "reasoning", "rationale", "explanation", "evidence", "why"}
)


def key_columns(sample: Sample, reading: Reading) -> list[str]:
    """Return the columns of a questions table that could name its questions."""
    if named := sample.given.get("question"):
        return list(named)
    roles = {
        role: names for role, names in reading.roles.items() if role not in ("question", "title")
    }
    facts = {name for names in roles.values() for name in names}
    return [name for name in sample.frame.columns if name not in facts]


def key_of_forecasts(
    sheet: Sheet,
    free: Sequence[Column],
    stems: Mapping[str, str],
    questions: Sheet,
    keys: list[str],
) -> Names:
    """Return the columns of a sheet of forecasts that name the questions of another.

    In order of preference, that is a column named as the question, the columns that both tables
    have, a column whose text is mostly in the other table, or the file's name.
    """
    keys = [key for key in keys if key in questions.frame]
    guesses = [column.name for column in surest("question", free)]
    if same := [name for name in guesses if find_column(name, keys)]:
        return (same[0],)
    known = pl.concat(
        [pl.Series(dtype=pl.String), *(_ids(questions, key) for key in keys)]
    ).unique()
    for name in guesses:
        if (positions_in(_ids(sheet, name), known) >= 0).any():
            return (name,)
    unused = [c.name for c in free if c.rank("forecaster") > VAGUE and c.rank("time") > VAGUE]
    shared = tuple(name for name in unused if find_column(name, keys))
    if guesses:
        numbers = {"id", "no", "nr", "number"}
        numbering = tuple(name for name in shared if set(headers.words(name)) <= numbers)
        return (
            numbering
            if len(numbering) == 1 and "id" not in headers.words(guesses[0])
            else (guesses[0],)
        )
    if shared := shared or tuple(c.name for c in free if find_column(c.name, keys)):
        return shared
    words = known.filter(known.cast(pl.Float64, strict=False).is_null())
    found = [
        name
        for name in unused
        if len(ids := _ids(sheet, name)) > 1 and (positions_in(ids, words) >= 0).mean() > 0.5
    ]
    names = pl.Series(list(stems.values()), dtype=pl.String)
    if not found and (positions_in(names, known) >= 0).any():
        return (FILE_NAME,)
    if len(found) != 1:
        raise InputError(
            f"No one column of {sheet.name} names the questions of {questions.name}. "
            "Name it with --col question=COLUMN."
        )
    return (found[0],)


def joined(
    sample: Sample, reading: Reading, keys: Sequence[Names], ids: Callable[[], list[pl.Series]]
) -> Reading:
    """Return a questions table's reading, with the columns that hold the forecasts' questions.

    `keys` are the columns that name the questions in each sheet of forecasts, and `ids` gives the
    names that the forecasts use.
    """
    free = key_columns(sample, reading)
    alike = [tuple(find_column(name, free) or "" for name in key) for key in keys]
    key = sample.given.get("question") or next((k for k in alike if k and all(k)), None)
    key = key or _holding_most(sample.sheet, reading, free, ids())
    roles = dict(reading.roles)
    if (guess := roles.get("question")) and "title" in headers.ranks(guess[0]):
        roles.setdefault("title", guess)
    if roles.get("title") == key:
        del roles["title"]
    elif "title" not in roles and (wording := _wording(sample, key, free)):
        roles["title"] = wording
    return replace(reading, roles=roles | {"question": key})


def _wording(sample: Sample, key: Names, free: Sequence[str]) -> Names:
    """Return the first column that has a phrase of its own for each question, if ids are codes."""
    if sample.tidy or sample.options.format_1 or "title" in sample.given_anywhere:
        return ()
    ids = [label for name in key for label in sample[name].counts]
    if len(sample) < 2 or any(" " in label or label.isalpha() for label in ids):
        return ()
    for column in (sample[name] for name in free if name not in key):
        phrases = sum(label.count(" ") >= 2 for label in column.counts)
        is_wording = len(column.counts) == len(sample) and 2 * phrases > len(sample)
        if is_wording and not column.says(_REMARKS) and not column.is_dates:
            return (column.name,)
    return ()


def question_ids(sheet: Sheet, reading: Reading) -> pl.Series:
    """Return the names by which a sheet of forecasts calls its questions."""
    if reading.wide == "question":
        return pl.Series(reading.roles["p"])
    if not (key := reading.roles.get("question")):
        return pl.Series(dtype=pl.String)
    if key[0] not in sheet.frame:
        sheet = replace(sheet, frame=with_expressions(sheet.frame, reading.expressions))
    return _ids(sheet, key[0])


def with_file_names(sheet: Sheet, reading: Reading, stems: Mapping[str, str]) -> Sheet:
    """Add a column of the files' names, if those name the questions."""
    if reading.roles.get("question") != (FILE_NAME,):
        return sheet
    names = sheet.places["file"].replace_strict(stems, return_dtype=pl.String)
    return replace(sheet, frame=sheet.frame.with_columns(names.alias(FILE_NAME)))


def _ids(sheet: Sheet, column: str) -> pl.Series:
    return tidy_text(sheet.frame[column].unique()).drop_nulls()


def _holding_most(
    sheet: Sheet, reading: Reading, free: Sequence[str], ids: Sequence[pl.Series]
) -> Names:
    """Return the column that holds the most of the forecasts' ids."""
    guess = reading.roles.get("question", ())
    known = pl.concat([some.rename("id") for some in ids]).drop_nulls().unique()
    shares = {name: int((positions_in(_ids(sheet, name), known) >= 0).sum()) for name in free}
    best = [name for name, share in shares.items() if share and share == max(shares.values())]
    if set(guess) & set(best):
        return guess
    # Small numbers match by chance, so they need a header that speaks for them.
    numbered = known.cast(pl.Float64, strict=False).is_not_null().all()
    if len(best) == 1 and (not numbered or "question" in headers.ranks(best[0]) or not guess):
        return (best[0],)
    raise InputError(
        f"No one column of {sheet.name} holds the forecasts' questions, such as "
        f"{listing(known.sort().head(3).to_list())}. Give both tables a column of the same ids, "
        "or name it with --col question=COLUMN."
    )
