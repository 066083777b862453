"""Text pasted into the grid. The reader of files finds its table and the columns' roles."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from brierkit.api.analyses import score
from brierkit.errors import BrierkitError, listing, quote
from brierkit.readers import Purpose, ReadOptions, Upload
from brierkit.readers.files.grids import known_names
from brierkit.readers.files.sources import expand
from brierkit.readers.infer import headers
from brierkit.readers.infer.columns import Column, Sample
from brierkit.readers.options import AmbiguityError
from brierkit.readers.parse import cells
from brierkit.readers.parse.dialect import infer_dialect
from brierkit.readers.pipeline import InputTables, find_tables
from brierkit.readers.tables import Sheet, Table, as_text
from brierkit.web.calculator import scored
from brierkit.web.grid import (
    MOST_ROWS,
    OPTIONAL_COLUMNS,
    Grid,
    Row,
    bare_value,
    made_distinct,
    one_line,
)
from brierkit.web.mistakes import find_mistakes

MOST_BYTES = 1_000_000
MOST_COLUMNS = 10  # the grid would leave out too much of a wider table
GRID_ROLES = {"question", "title", "p", "outcome", "time", "closes"}
CATEGORY_WORDS = frozenset({"category", "topic", "tag", "tags", "type", "domain", "group"})
BENCHMARK_WORDS = headers.BENCHMARK | {"benchmark", "reference"}
AS_FILE = {"file": True}


def pasted(content: bytes) -> dict[str, Any]:
    """Read pasted text, and answer with one of three things.

    `rows` are forecasts for the grid, with the optional `columns` that they fill, whether they had
    a `header`, and `remarks` on the reading. `file` says that the grid cannot hold the table.
    `cells` is any other text, to go wherever the cursor is.
    """
    if len(content) > MOST_BYTES:
        return AS_FILE
    text = content.decode(errors="replace").rstrip("\r\n")
    upload = Upload("pasted", f"{text}\n".encode())
    block, sample = _cells(text), _first_table(upload)
    if sample is None or _is_column_of_numbers(block, sample):
        return {"cells": block}
    reference = _benchmark(sample)
    try:
        found = _find_forecasts(upload, sample, reference)
    except AmbiguityError:
        return AS_FILE
    if found is None:  # the steps for files say what a table with a header lacks
        return AS_FILE if known_names(sample.frame.columns) > 1 else {"cells": block}
    table = found.forecasts[0]
    if found.exports or found.questions or len(found.forecasts) > 1 or not _suits_grid(table):
        return AS_FILE
    columns, remarks = _grid_columns(table)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    optional = [name for name in OPTIONAL_COLUMNS if name in columns]
    if not _scores_the_same(rows, optional, upload, reference):
        return AS_FILE
    if any(note.code == "summary" for note in found.notes):
        remarks.append("The closing row of totals is left out.")
    header = not any(note.code == "no_header" for note in found.notes)
    return {"rows": rows, "columns": optional, "header": header, "remarks": remarks}


def _cells(text: str) -> list[list[str]]:
    """Cut text as a spreadsheet copies it: at tabs and line ends, outside quotation marks."""
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True))
    except csv.Error:
        rows = [line.split("\t") for line in text.splitlines()]
    return [[one_line(cell) for cell in row] or [""] for row in rows]


def _find_forecasts(upload: Upload, sample: Sample, reference: str | None) -> InputTables | None:
    """Give a table's columns their roles, or return None if it holds no forecasts.

    The grid shows what it took and needs no outcomes yet. So where the plain reading fails, the
    only numbers of a table with no header are its chances, and the outcome may be absent.
    """
    numbers = [c.name for c in sample if c.could_be_chances and not c.is_yes_no]
    named: tuple[str, ...] = ()
    if len(numbers) == 1 and headers.is_made_up(numbers[0]):
        named = (f"p={numbers[0]}",)
    for columns in (named, (*named, "outcome=")):
        try:
            return find_tables(upload, ReadOptions(columns=columns), Purpose(reference=reference))
        except AmbiguityError:
            raise
        except BrierkitError:
            continue
    return None


def _first_table(upload: Upload) -> Sample | None:
    """Return the text's table, or None if it has no columns."""
    with suppress(BrierkitError):
        for sheet in expand(upload)[0].sheets:
            if sheet.frame.width > 1:
                return Sample(sheet, ReadOptions())
    return None


def _is_column_of_numbers(block: list[list[str]], sample: Sample) -> bool:
    """Say whether lines such as 0,7 have decimal commas. A column of 1 and 0 would be outcomes."""
    if any(len(row) > 1 or cells.number(row[0])[1] == cells.BAD for row in block):
        return False
    return len(block) == 1 or not list(sample)[-1].is_yes_no


def _benchmark(sample: Sample) -> str | None:
    """Find a column of chances that is named like a benchmark, if another has chances too."""
    chances = [column for column in sample if column.could_be_chances and not column.is_yes_no]
    if len(chances) < 2:
        return None
    return next((column.name for column in chances if column.says(BENCHMARK_WORDS)), None)


def _suits_grid(table: Table) -> bool:
    """Say whether the grid has room for a table's rows, and a column for each of its roles."""
    if "overflow" in table or (table.claim and table.claim.derived):
        return False
    fits = len(table) <= MOST_ROWS and table.own.width <= MOST_COLUMNS
    return fits and table.columns.keys() <= GRID_ROLES


def _grid_columns(table: Table) -> tuple[dict[str, list[str]], list[str]]:
    """Return the cells of each of the grid's columns, and remarks on those of the table."""
    # A question's wording tells more than its id, which the grid has no column for.
    roles = [role for role in table.columns if role != "question" or _is_worded_by_ids(table)]
    series = {"question" if role == "title" else role: table.cells[role] for role in roles}
    used = {table.columns[role] for role in roles}
    used |= {name for label in used for name in label.split("+")}
    sample = Sample(Sheet.of(table.name, table.own), ReadOptions())
    spare = [column for column in sample if column.name not in used and not column.is_empty]
    remarks = []

    def take(name: str, candidates: Sequence[Column]) -> None:
        """Fill one of the grid's columns from the first of some that have no role."""
        if candidates and name not in series:
            series[name] = table.own[candidates[0].name]
            spare.remove(candidates[0])

    take("benchmark", [c for c in spare if c.could_be_chances and c.says(BENCHMARK_WORDS)])
    take("category", [c for c in spare if c.says(CATEGORY_WORDS)])
    answers = [column for column in spare if column.is_yes_no]
    if "outcome" not in series and len(answers) == 1:
        take("outcome", answers)
        remarks.append(f"{quote(answers[0].name)} is taken as what happened.")
    texts = [c for c in spare if not (c.is_numeric or c.is_dates or c.is_yes_no)]
    take(
        "question", sorted(texts, key=lambda column: (column.rank("question"), -len(column.counts)))
    )
    if spare:
        remarks.append(f"The grid has no column for {listing([c.name for c in spare])}.")

    columns = {name: _texts(column) for name, column in series.items()}
    columns["p"] = _with_unit(columns["p"], table)
    wording = columns.get("question")
    if wording and not _is_worded_by_ids(table) and table.cells["question"].is_unique().all():
        # The reader takes no row for an update, so the grid must not either.
        columns["question"] = made_distinct(wording, list(map(bool, wording)))
    return columns, remarks


def _is_worded_by_ids(table: Table) -> bool:
    """Say whether the column that tells the questions apart is also their wording."""
    return "question" in table.columns and "title" not in table


def _texts(column: pl.Series) -> list[str]:
    """Write a column's cells for the grid."""
    if column.dtype == pl.Boolean:
        column = column.replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
    return [one_line(text or "") for text in as_text(column)]


def _with_unit(chances: list[str], table: Table) -> list[str]:
    """Add the sign to bare percentages, since the grid will not have the header that told it."""
    with suppress(BrierkitError):
        if infer_dialect(table, ReadOptions()).unit == "percent":
            return [f"{text}%" if bare_value(text) >= 0 else text for text in chances]
    return chances


def _scores_the_same(
    rows: list[Row], optional: list[str], upload: Upload, reference: str | None
) -> bool:
    """Say whether the grid would give the command's figures. Mistakes are for the grid to mark."""
    try:
        expected = score([upload], reference=reference).rows
    except BrierkitError:
        return True
    grid = Grid.of({"rows": rows, "columns": optional})
    if find_mistakes(grid):
        return True
    try:
        found = scored(grid)[1].rows
    except BrierkitError:
        return False
    figures = pl.col("score", "n").round(12)
    return found.select(figures).equals(expected.select(figures))
