"""Another column of the input, such as a market's price, as probabilities."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.data import Forecasts
from brierkit.errors import InputError, Problem, quote
from brierkit.readers import cells
from brierkit.readers.ragged import Ragged
from brierkit.readers.reading import Reading
from brierkit.readers.rows import NOT_A_PROBABILITY
from brierkit.readers.settle import settle
from brierkit.readers.tables import Sheet, Table, as_text


def parse_probabilities(
    column: pl.Series, data: Forecasts, rows: pl.Series | None = None
) -> pl.Series:
    """Another column of the input as probabilities, or as lists of them. Blanks are null.

    Its unit is told from its own cells. `rows` are its cells' row numbers, for messages.
    """
    name = data.files[0] if data.files else "the data"
    some = column.drop_nulls().head(20).to_list() if column.dtype == pl.String else []
    listed = column.dtype.is_nested() or any(text.lstrip().startswith("[") for text in some)
    sheet = Sheet.of(name, column.to_frame())
    if rows is not None:
        sheet = replace(sheet, places=sheet.places.with_columns(row=rows))
    table = Table.of(sheet, **{"probabilities" if listed else "p": column})
    unit = settle(table, Reading()).unit
    lists = cells.number_lists(column) if listed else None
    flat = column if lists is None else lists.explode(empty_as_null=False, keep_nulls=False)
    read = cells.probabilities(flat, unit)
    sizes = None if lists is None else lists.list.len().fill_null(0).to_numpy().astype(np.int64)
    bad = read.bad if sizes is None else Ragged(read.values, sizes).any(read.bad)
    if bad.any():
        places = np.flatnonzero(bad)[:10]
        problems = [
            Problem(
                name,
                None if rows is None else rows[int(place)],
                column.name,
                text,
                *NOT_A_PROBABILITY,
            )
            for place, text in zip(places, as_text(column.gather(places)), strict=True)
        ]
        raise InputError(
            f"The column {quote(column.name)} cannot be read as probabilities.", problems
        )
    if sizes is None:
        return pl.Series(column.name, read.values, nan_to_null=True)
    filled = Ragged(read.values, sizes).any(~np.isnan(read.values))
    vectors = Ragged(np.nan_to_num(read.values), sizes).filter(filled, blank=True)
    return vectors.series().rename(column.name)
