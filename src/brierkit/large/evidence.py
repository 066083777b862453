"""The few rows of a piece that bear on how the whole table is to be read."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.readers.filters import kept_rows
from brierkit.readers.infer.roles import TIME_ROLES
from brierkit.readers.parse.times import NUMERIC_DATE
from brierkit.readers.tables import Table, file_ends, fold

ORDINARY_ROWS = 500
ODD_VALUES = 20_000  # every date in fifty years
LONG_ROW = 1000  # bytes, as a long vector of probabilities takes
LONG_ROWS = 20  # so few of them hold numbers enough
CHANCES = ("p", "probabilities", "bid", "ask")
OTHERS = ("quantile", "value", "weight", "liquidity", "outcome", "option")


def evidence(table: Table, where: Sequence[str]) -> Table:
    """The telling rows among those that pass `where`, and one with each value that it tests."""
    if not where:
        return table.take(_of_each_file(table))
    passing = np.flatnonzero(kept_rows([table], where, strict=False)[0])
    tested = [column for column in table.own if fold(column.name) in fold(" ".join(where))]
    examples = [column.arg_unique().head(ODD_VALUES).to_numpy() for column in tested]
    return table.take(
        np.unique(np.concatenate([passing[_of_each_file(table.take(passing))], *examples]))
    )


def _of_each_file(table: Table) -> Ints:
    bounds = pairwise([0, *file_ends(table.cells)])
    return np.concatenate([_telling(table.cells[start:stop]) + start for start, stop in bounds])


def _telling(cells: pl.DataFrame) -> Ints:
    """Some ordinary rows, the extremes, and the first of each value that could change a verdict."""
    long_rows = "probabilities" in cells and cells.estimated_size() > LONG_ROW * cells.height
    wanted = [pl.int_range(pl.len().clip(0, LONG_ROWS if long_rows else ORDINARY_ROWS))]
    for role, dtype in cells.schema.items():
        column, is_text = pl.col(role), dtype in (pl.String, pl.Categorical, pl.Enum)
        text = column.cast(pl.String)
        if role in TIME_ROLES and is_text:
            wanted.append(_firsts(pl.coalesce(text.str.extract(NUMERIC_DATE, 0), text.str.head(4))))
        elif role in CHANCES and isinstance(dtype, pl.List) and dtype.inner.is_numeric():
            between = column.list.eval(pl.element().is_between(0, 1, "none")).list.any()
            wanted += [column.list.max().arg_max(), between.arg_max()]
        elif long_rows and role in ("probabilities", "outcome") and "option" not in cells:
            continue  # nearly every row has a new value, and would bring its vector along
        elif role in CHANCES and (is_text or dtype.is_numeric()):
            number = (text if is_text else column).cast(pl.Float64, strict=False)
            odd = pl.when(~number.is_between(0, 1).fill_null(False)).then(column)
            between = number.is_between(0, 1, "none")
            outvoting = pl.when(between & (number > 1).any()).then(number)
            wanted += [number.arg_max(), number.arg_min(), between.arg_max()]
            wanted += [_firsts(odd), _firsts(outvoting)]
        elif role in OTHERS and (is_text or role in ("outcome", "option")):
            wanted.append(_firsts(column))
    found = cells.select(
        e.drop_nulls().cast(pl.Int64).implode().alias(str(n)) for n, e in enumerate(wanted)
    )
    return np.unique(np.concatenate([rows[0].to_numpy() for rows in found]))


def _firsts(values: pl.Expr) -> pl.Expr:
    return values.arg_unique().head(ODD_VALUES)
