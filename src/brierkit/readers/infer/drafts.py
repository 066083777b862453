"""The roles that only a second table can show: wide headers, and the columns that join."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from brierkit.data import Note
from brierkit.errors import InputError, listing, quote
from brierkit.readers.infer import headers
from brierkit.readers.infer.roles import (
    FORECASTING,
    TIME_ROLES,
    Named,
    Roles,
    is_probability,
    sample,
)
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.questions import positions_in
from brierkit.readers.parse.times import NO_DATE, times
from brierkit.readers.tables import Sheet, Table, as_text, find_column, fold, tidy_text

FILE_NAME = "the file's name"


@dataclass
class Draft:
    """A sheet whose roles may still change."""

    sheet: Sheet
    roles: Roles
    reading: ReadOptions
    stems: dict[str, str] = field(default_factory=dict)  # by the name in `places`

    @property
    def forecasting(self) -> bool:
        return bool(self.roles.keys() & FORECASTING)


def _likely_columns(sheet: Sheet, reading: ReadOptions) -> list[str]:
    def texts(column: pl.Series) -> list[str]:
        return [t for t in as_text(sample(column)) if t and fold(t) not in cells.BLANKS]

    def counts_rows(column: pl.Series) -> bool:
        some = as_text(column.head(20)).to_list()
        return len(some) > 1 and some == [str(n) for n in range(1, len(some) + 1)]

    return [c.name for c in sheet.frame if is_probability(texts(c), reading) and not counts_rows(c)]


def no_forecasts(sheet: Sheet, reading: ReadOptions) -> InputError:
    if sheet.frame.width < 2:
        return InputError(
            f"{sheet.name} is not a table with columns, and forecasts in prose or a list cannot be "
            "read reliably. Put them in a table with the columns question, p and outcome."
        )
    likely = [c for c in _likely_columns(sheet, reading) if "outcome" not in headers.ranks(c)]
    if any(re.fullmatch(r"0?[.,]\d+|[\d.]+%", column) for column in likely):
        return InputError(
            f"{sheet.name} has no header. Add a first row such as question,p,outcome."
        )
    return InputError(
        f"No column of {sheet.name} is clearly the probability. Name it with --col p=COLUMN"
        + (f"; {listing(likely)} could be it. " if likely else ". ")
        + "If each is a forecaster, give --wide forecasters. " * (len(likely) > 1)
        + f"The columns in its header row are {listing(sheet.frame.columns, 20)}."
    )


def unread_dates(one: Draft) -> Iterator[Note]:
    """Columns whose names promised dates that their cells did not hold."""
    used = {column for columns in one.roles.values() for column in columns}
    vacant = set(TIME_ROLES) - one.roles.keys() - Named.of(one.reading).given.keys()
    for column in one.sheet.frame.columns:
        ranks = headers.ranks(column)
        named = any(ranks.get(role, 9) <= 1 for role in vacant) or (
            fold(column) == "date" and "time" in vacant
        )
        if named and column not in used:
            texts = [
                t for t in as_text(sample(one.sheet.frame[column])) if t and fold(t) not in NO_DATE
            ]
            if texts:
                text = f"{quote(column)} goes unused: {quote(texts[0])} is not a whole date."
                yield Note("unread_dates", text)


def find_wide(one: Draft, questions: Sequence[Sheet]) -> None:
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
        raise no_forecasts(one.sheet, one.reading)
    # A question that the other table lacks is still counted, if its header is like the rest.
    forms = {re.sub(r"\d+", "0", column) for column in matched}
    alike = [
        c
        for c in free
        if c in matched or (c in likely and (not matched or re.sub(r"\d+", "0", c) in forms))
    ]
    one.roles["p"] = tuple(alike)
    one.reading = replace(one.reading, wide=wide)


def join(questions: Draft, forecasts: Sequence[Draft], exported: Sequence[Table]) -> None:
    """Find the columns by which a questions table and the forecasts name the same questions."""
    sheet = questions.sheet
    named = Named.of(questions.reading).in_sheet(sheet).get("question")
    facts = {c for r, cs in questions.roles.items() if r not in ("question", "title") for c in cs}
    free = [column for column in sheet.frame.columns if column not in facts]
    ids = [tidy_text(other.cells["question"].unique()) for other in exported]
    for one in forecasts:
        if one.reading.wide == "questions":
            ids.append(pl.Series(one.roles["p"]))
            continue
        if "question" not in one.roles:
            one.roles["question"] = _key_of_forecasts(one, sheet, named or free)
            one.sheet = with_file_names(one.sheet, one.roles, one.stems)
        elif not named and (shared := _shared_id(one, sheet, free)):
            one.roles |= {"title": one.roles["question"], "question": shared}
        same = tuple(filter(None, (find_column(c, free) for c in one.roles["question"])))
        if len(same) == len(one.roles["question"]):
            named = named or same
        elif not named:
            ids.append(_ids(one.sheet, one.roles["question"][0]))
    key = named or _key_of_questions(questions, free, ids)
    if (guess := questions.roles.get("question")) and "title" in headers.ranks(guess[0]):
        questions.roles.setdefault("title", guess)
    questions.roles["question"] = key
    if questions.roles.get("title") == key:
        del questions.roles["title"]


def with_file_names(sheet: Sheet, roles: Roles, stems: dict[str, str]) -> Sheet:
    """The sheet with a column of its files' names, if those name the questions."""
    if roles.get("question") != (FILE_NAME,):
        return sheet
    names = sheet.places["file"].replace_strict(stems, return_dtype=pl.String)
    return replace(sheet, frame=sheet.frame.with_columns(names.alias(FILE_NAME)))


def _ids(sheet: Sheet, column: str) -> pl.Series:
    return tidy_text(sheet.frame[column].unique()).drop_nulls()


def _shared_id(one: Draft, questions: Sheet, keys: Sequence[str]) -> tuple[str, ...]:
    """The column of ids that both tables have, if only the forecasts have the wording."""
    both = [c for c in keys if find_column(c, one.sheet.frame.columns)]
    shared = [c for c in both if headers.words(c) in (["id"], ["no"], ["nr"], ["number"], [])]
    column = one.roles["question"][0]
    if len(shared) != 1 or find_column(column, keys) or "id" in headers.words(column):
        return ()
    if any((positions_in(_ids(questions, c), _ids(one.sheet, column)) >= 0).any() for c in keys):
        return ()
    return (one.sheet.column(shared[0]),)


def _key_of_forecasts(one: Draft, questions: Sheet, keys: Sequence[str]) -> tuple[str, ...]:
    """The columns that both tables have, or else the one whose text is mostly in the other."""
    used = {column for columns in one.roles.values() for column in columns}
    unused = [column for column in one.sheet.frame.columns if column not in used]
    if shared := tuple(column for column in unused if find_column(column, keys)):
        return shared
    known = pl.concat([pl.Series(dtype=pl.String), *(_ids(questions, key) for key in keys)])
    words = known.filter(known.cast(pl.Float64, strict=False).is_null()).unique()
    found = [
        column
        for column in unused
        if len(ids := _ids(one.sheet, column)) > 1 and (positions_in(ids, words) >= 0).mean() > 0.5
    ]
    stems = pl.Series(list(one.stems.values()), dtype=pl.String)
    if not found and (positions_in(stems, known.unique()) >= 0).any():
        return (FILE_NAME,)
    if len(found) != 1:
        raise InputError(
            f"No one column of {one.sheet.name} names the questions of {questions.name}. "
            "Name it with --col question=COLUMN."
        )
    return (found[0],)


def _key_of_questions(
    questions: Draft, free: Sequence[str], ids: Sequence[pl.Series]
) -> tuple[str, ...]:
    """The column that holds the most of the forecasts' ids."""
    sheet, guess = questions.sheet, questions.roles.get("question", ())
    known = pl.concat([some.rename("id") for some in ids]).drop_nulls().unique()
    shares = {c: int((positions_in(_ids(sheet, c), known) >= 0).sum()) for c in free}
    best = [column for column, share in shares.items() if share and share == max(shares.values())]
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
