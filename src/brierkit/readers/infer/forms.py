"""Forms: a row for each entry and a column for each question, with a key of the answers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import polars as pl

from brierkit.data import Note
from brierkit.errors import listing, quote
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.infer.headers import SURE, UNNAMED
from brierkit.readers.parse import cells
from brierkit.readers.tables import Sheet, as_text, fold, tidy_text

MOST_ENTRIES = 200_000  # rows that are searched for the key
_KEY_LABEL = (
    r"(?i)^\W*(the )?((answer|scoring) ?key|key|(correct |right |true )?answers?|outcomes?|"
    r"results?|resolutions?|resolved|actuals?|truth|solutions?|(what )?happened)\W*$"
)
_NUMBERED = re.compile(r"(?i)\W*(?:q(?:uestion)?\W*)?(\d{1,4})(?![\d%])(?:\W|$)")
_TYPED_ANSWER = r"(?i)^\s*(yes|no|y|n|true|false)\s*$"


@dataclass(frozen=True)
class Form:
    """The columns of a sheet that are a key's questions."""

    columns: tuple[Column, ...]
    key: Sheet  # in which the questions are called as the headers call them
    notes: tuple[Note, ...]


def split_key_row(sample: Sample) -> tuple[Sheet, Sheet, Note] | None:
    """Return a form without the row that is its key, that key as a table, and a note."""
    sheet = sample.sheet
    if sample.given.keys() & {"outcome"} or any(c.rank("outcome") <= SURE for c in sample):
        return None
    questions = [c.name for c in sample if c.could_be_chances and not c.counts_rows]
    if len(questions) < 2 or not 2 <= sheet.frame.height <= MOST_ENTRIES:
        return None
    labelled = [pl.col(pl.String).str.contains(_KEY_LABEL), pl.lit(False)]
    typed = pl.sum_horizontal(pl.col(questions).cast(pl.String).str.contains(_TYPED_ANSWER))
    marked = sheet.frame.select(pl.any_horizontal(labelled) | (2 * typed > len(questions)))
    rows = marked.to_series().fill_null(False).arg_true()
    if len(rows) != 1 or (key := _transposed(sheet.take(rows), questions)) is None:
        return None
    text = f"Row {key.places['row'][0]} of {sheet.name} is read as the key of answers."
    return sheet.filter(marked.to_series().fill_null(False).not_()), key, Note("key_row", text)


def one_row_key(sheet: Sheet, forms: Sequence[Sheet]) -> Sheet | None:
    """Return a sheet of one row, under a form's own headers, as a table of questions."""
    if sheet.frame.height != 1:
        return None
    known = {fold(name) for form in forms if form is not sheet for name in form.frame.columns}
    sample_of_roles = {"p", "outcome", "question"}
    if len(known & set(map(fold, sheet.frame.columns)) - sample_of_roles) < 2:
        return None
    if any(fold(name) in sample_of_roles for name in sheet.frame.columns):
        return None
    return _transposed(sheet, sheet.frame.columns)


def _transposed(row: Sheet, names: Sequence[str]) -> Sheet | None:
    """Return a row's yeses, noes and blanks with a row each, if that is what most cells are."""
    texts = {name: as_text(row.frame[name])[0] for name in names}
    answers = {n: text for n, text in texts.items() if cells.meaning(text, {}) != cells.UNKNOWN}
    halves = any(cells.number(text or "")[0] == 0.5 for text in answers.values())
    numbers = [text for name, text in texts.items() if name not in answers and _is_chance(text)]
    if (
        len(answers) < 2
        or len(answers) < len(texts) - 3
        or numbers
        or (halves and len(answers) < 4)
    ):
        return None
    frame = pl.DataFrame(
        {"question": list(answers), "outcome": list(answers.values())},
        {"question": pl.String, "outcome": pl.String},
    )
    return Sheet(row.name, frame, row.places[[0] * frame.height])


def _is_chance(text: str | None) -> bool:
    return 0 <= cells.number(text or "")[0] <= 100


def match_form(sample: Sample, key: Sheet) -> Form | None:
    """Find the columns whose headers are a key's questions, by their wording or their numbers."""
    free = [column for column in sample.free if column.rank("p") > SURE]
    if len(free) < 2 or "question" in sample.given:
        return None
    by_header = {column.name: column for column in free}
    best: dict[str, Column] = {}
    ids = pl.Series(dtype=pl.String)
    # Wording comes first, and so wins a tie: a form and its key can be numbered differently.
    for series in sorted(key.frame.head(20_000), key=_is_numbering):
        these = tidy_text(series)
        found = match_headers(by_header, these.drop_nulls().to_list())
        if len(found) > max(1, len(best)):
            best, ids = {one: by_header[header] for one, header in found.items()}, these
    if not any(column.could_be_chances for column in best.values()):
        return None
    matched = set(best.values())
    unmatched_ids = [one for one in ids.drop_nulls() if one not in best]
    forms = {re.sub(r"\d+", "0", column.name) for column in matched}
    numbered = all(_NUMBERED.match(column.name) for column in matched)
    places = [place for place, column in enumerate(free) if column in matched]
    columns, notes, left = [], [], []
    for place, column in enumerate(free):
        if column in matched:
            columns.append(column)
        elif column.could_be_chances and not column.counts_rows and not column.is_dates:
            near = get_close_matches(column.name, unmatched_ids[:200], 1, 0.8)
            alike = re.sub(r"\d+", "0", column.name) in forms
            alike |= numbered and bool(_NUMBERED.match(column.name))
            if near and not alike:
                text = f"The key lacks {quote(column.name)}; the nearest is {quote(near[0])}."
                notes.append(Note("near_question", f"{text} Spell them alike to score it."))
            if near or alike or places[0] < place < places[-1]:
                columns.append(column)  # to be counted as a question that the key lacks
            elif all(column.rank(role) == UNNAMED for role in ("forecaster", "time", "weight")):
                left.append(column.name)
    if left:
        notes.append(Note("not_in_key", f"Not in the key, and so not scored: {listing(left)}."))
    renamed = {one: column.name for one, column in best.items() if fold(one) != fold(column.name)}
    if renamed:
        key = replace(
            key, frame=key.frame.with_columns(tidy_text(key.frame[ids.name]).replace(renamed))
        )
    return Form(tuple(columns), key, tuple(notes))


def match_headers(headers: Collection[str], ids: Sequence[str]) -> dict[str, str]:
    """Return the header that each id names: in full, or else by the number that it starts with."""
    by_name = {fold(_without_number(header)): header for header in headers}
    by_name |= {fold(header): header for header in headers}
    if len(found := {one: by_name[fold(one)] for one in ids if fold(one) in by_name}) > 1:
        return found
    by_number = {m[1]: header for header in headers if (m := _NUMBERED.match(header))}
    if len(by_number) < 2 or len(set(ids)) < len(ids):
        return {}
    numbers = {one: match[1] for one in ids if (match := _NUMBERED.fullmatch(one))}
    return {one: by_number[number] for one, number in numbers.items() if number in by_number}


def _is_numbering(column: pl.Series) -> bool:
    return all(_NUMBERED.fullmatch(one) for one in tidy_text(column.head(20)).drop_nulls())


def _without_number(header: str) -> str:
    """Drop the number before a header's wording, as in "3. Will it rain?"."""
    number = _NUMBERED.match(header)
    return header[number.end() :] if number else header
