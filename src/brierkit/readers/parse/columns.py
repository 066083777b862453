"""Parse another column of the input, such as a market's price, as probabilities."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.data import Forecasts
from brierkit.errors import InputError, Problem, quote
from brierkit.readers.infer.headers import says_percent, words
from brierkit.readers.options import ODDS_UNITS, UNITS, AmbiguityError, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.choices import remove_margin
from brierkit.readers.parse.dialect import infer_dialect, possible_units
from brierkit.readers.parse.ragged import Ragged
from brierkit.readers.parse.rows import NOT_A_PROBABILITY
from brierkit.readers.tables import Sheet, Table, as_text

_ODDS_WORDS = {"odds", "moneyline"}
_SAMPLE = 10_000  # cells, from which to tell odds


def unit_of(column: pl.Series, data: Forecasts | None = None) -> str:
    """Return the unit that --reference-unit gives, or else infer the column's own.

    Numbers are odds if they are valid as such, and the header or --unit speaks of odds.
    """
    options = (
        data.read_options if data and isinstance(data.read_options, ReadOptions) else ReadOptions()
    )
    if options.reference_unit:
        return options.reference_unit
    name = data.files[0] if data and data.files else "the data"
    table = _table(name, column, None)
    flat = column
    if "probabilities" in table:
        flat = cells.number_lists(column).explode(empty_as_null=False, keep_nulls=False)
    read = cells.numbers(flat.head(_SAMPLE))
    bare = read.values[cells.is_bare(read.spelling) & ~np.isnan(read.values)]
    outside = len(bare) > 0 and bool(((bare > 1) | (bare < 0)).all())
    units = possible_units(column.name, bare) if outside else []
    of_odds = bool(_ODDS_WORDS.intersection(words(column.name))) or options.unit in ODDS_UNITS
    if units and units[0] in ODDS_UNITS and (of_odds or bare.min() < 0):
        return units[0]
    try:
        unit = infer_dialect(table, ReadOptions()).unit
    except AmbiguityError as error:
        units = [str(alternative["unit"]) for alternative in error.alternatives]
        if options.unit in units:
            return str(options.unit)
    else:
        # A long shot at 21 must not make percentages of decimal odds.
        if unit != "percent" or units[:1] != ["decimal-odds"] or says_percent(column.name):
            return unit
    raise AmbiguityError(
        f"In {name}, the unit of {quote(column.name)} is unclear. Say what its numbers are with "
        f"--reference-unit {' or '.join(units or UNITS)}.",
        alternatives=[{"reference_unit": unit} for unit in units],
    )


def _table(name: str, column: pl.Series, rows: pl.Series | None) -> Table:
    """Wrap a column as a table of forecasts, so that its dialect can be inferred."""
    some = column.drop_nulls().head(20).to_list() if column.dtype == pl.String else []
    listed = column.dtype.is_nested() or any(text.lstrip().startswith("[") for text in some)
    sheet = Sheet.of(name, column.to_frame())
    if rows is not None:
        sheet = replace(sheet, places=sheet.places.with_columns(row=rows))
    return Table.of(sheet, **{"probabilities" if listed else "p": column})


def parse_probabilities(
    column: pl.Series, data: Forecasts, rows: pl.Series | None = None, keep_margin: bool = False
) -> pl.Series:
    """Parse a column of the input as probabilities, or lists of them. Blanks are null.

    Its unit is that of `unit_of`. `rows` are its cells' row numbers, for messages; without them it
    has a cell for each question. Lists of odds lose their margin, unless `keep_margin`.
    """
    name = data.files[0] if data.files else "the data"
    table = _table(name, column, rows)
    unit = unit_of(column, data)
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
    if unit in ODDS_UNITS and not keep_margin:
        vectors.values = remove_margin(vectors.values, vectors.owner, "multiplicative")
    return vectors.series().rename(column.name)
