"""Another column of the input, such as a market's price, as probabilities."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.data import Forecasts
from brierkit.errors import InputError, Problem, quote
from brierkit.readers.options import ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.parse.rows import NOT_A_PROBABILITY
from brierkit.readers.parse.settle import settle
from brierkit.readers.tables import Sheet, Table, as_text


def is_percent(column: pl.Series) -> bool:
    """Whether `parse_probabilities` reads the column's bare numbers as percentages."""
    return settle(_table("the data", column, None), ReadOptions()).unit == "percent"


def _table(name: str, column: pl.Series, rows: pl.Series | None) -> Table:
    some = column.drop_nulls().head(20).to_list() if column.dtype == pl.String else []
    listed = column.dtype.is_nested() or any(text.lstrip().startswith("[") for text in some)
    sheet = Sheet.of(name, column.to_frame())
    if rows is not None:
        sheet = replace(sheet, places=sheet.places.with_columns(row=rows))
    return Table.of(sheet, **{"probabilities" if listed else "p": column})


def parse_probabilities(
    column: pl.Series, data: Forecasts, rows: pl.Series | None = None
) -> pl.Series:
    """Another column of the input as probabilities, or as lists of them. Blanks are null.

    Its unit is told from its own cells. `rows` are its cells' row numbers, for messages;
    without them it has a cell for each question.
    """
    name = data.files[0] if data.files else "the data"
    table = _table(name, column, rows)
    unit = settle(table, ReadOptions()).unit
    lists = cells.number_lists(column) if "probabilities" in table else None
    flat = column if lists is None else lists.explode(empty_as_null=False, keep_nulls=False)
    read = cells.probabilities(flat, unit)
    sizes = None if lists is None else lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    bad = read.bad if sizes is None else Ragged(read.values, sizes).any(read.bad)
    if bad.any():
        places = np.flatnonzero(bad)[:10]
        reason, remedy = NOT_A_PROBABILITY
        problems = []
        for place, text in zip(places.tolist(), as_text(column.gather(places)), strict=True):
            where = "" if rows is not None else f", on {quote(data.questions['question'][place])}"
            row = None if rows is None else rows[place]
            problems.append(Problem(name, row, column.name, text, reason + where, remedy))
        raise InputError(
            f"The column {quote(column.name)} cannot be read as probabilities.", problems
        )
    if sizes is None:
        return pl.Series(column.name, read.values, nan_to_null=True)
    filled = Ragged(read.values, sizes).any(~np.isnan(read.values))
    vectors = Ragged(np.nan_to_num(read.values), sizes).filter(filled, blank=True)
    return vectors.series().rename(column.name)
