"""What creeps into a table that is kept by hand: a row of totals, a name spelled two ways."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from brierkit.data import CountedNote, Note
from brierkit.errors import quote
from brierkit.readers.roles import Roles
from brierkit.readers.tables import (
    FORECAST_ROLES,
    QUESTION_ROLES,
    Positions,
    Sheet,
    Table,
    distinct,
    fold,
    from_one_file,
    tidy_text,
)

Identified = tuple[Positions, pl.Series, Positions]

_LAST_ROWS = 3
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|overall|(mean )?brier( score)?):?"
)


def without_totals(table: Table, sheet: Sheet, roles: Roles, notes: list[Note]) -> Table:
    """Blank a file's last rows if they are labelled as totals and name no question or person."""
    places, frame = sheet.places, sheet.frame
    ends = (
        [places.height] if from_one_file(places) else places["file"].rle().struct["len"].cum_sum()
    )
    for end in ends:
        for row in range(max(1, end - _LAST_ROWS), end):
            cells = frame.row(row, named=True)
            column = next((name for name, cell in cells.items() if cell is not None), "")
            if not isinstance(label := cells.get(column), str):
                continue
            if not _SUMMARY.fullmatch(fold(label)) or (frame[column] == label).sum() > len(ends):
                continue
            names = [*roles.get("forecaster", ()), *roles.get("option", ())]
            names += [name for name in roles.get("question", ()) if name != column]
            if all(cells[name] is None for name in names):
                file, number = places.select("file", "row").row(row)
                notes.append(
                    Note("summary", f"Row {number} of {file} sums up: it counts as blank.")
                )
                given = pl.col(r for r in (*FORECAST_ROLES, *QUESTION_ROLES) if r in table)
                others = (pl.col("row") != number) | (pl.col("file") != file)
                table = replace(table, cells=table.cells.with_columns(pl.when(others).then(given)))
    return table


def respelled(
    role: str, identified: Identified, listings: Sequence[Table], notes: list[Note]
) -> Identified:
    """Merge the spellings of each name. Those that a questions table lists stay apart."""
    codes, names, first = identified
    if names.head(1000).str.contains(r"^\S*\d\S*$").all():  # ids, which are exact
        return identified
    keys = spelling_keys(names)
    if keys.n_unique() == len(keys):
        return identified
    listed = pl.concat([names.clear(), *(tidy_text(t.cells[role]) for t in listings)]).unique()
    spellings = pl.DataFrame({"name": names, "key": keys, "listed": names.is_in(listed.implode())})
    best = pl.col("name").get(pl.col("listed").arg_max()).over("key")
    meant = spellings.select(pl.when("listed").then("name").otherwise(best)).to_series()
    if not len(changed := (meant != names).arg_true()):
        return identified
    example = f"{quote(names[changed[0]])} into {quote(meant[changed[0]])}"
    text = f"Merged {{}} of a {role}, such as {example}."
    notes.append(CountedNote.of(f"respelled_{role}", len(changed), "other spelling", text))
    merged, kept = distinct(meant)
    return merged.take(codes), meant.gather(kept), first.take(kept)


def spelling_keys(names: pl.Series) -> pl.Series:
    text = names.str.normalize("NFKC").str.replace_many(["\u200b", "’"], ["", "'"])
    text = text.str.replace_all(r"\s{2,}", " ").str.strip_suffix(".")
    worded = text.str.contains(" ", literal=True)
    # Where aB3 is an id, Ab3 is another, and so may abc and ABC be.
    if not text.filter(~worded).str.contains(r"\p{Ll}\p{Lu}").any():
        worded |= text.str.contains(r"^[\p{L}@.]{3,}$")
    return text.str.to_lowercase().zip_with(worded, text)
