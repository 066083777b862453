"""The few rows of a piece that bear on how the whole table is to be read."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.readers.filters import kept_rows
from brierkit.readers.roles import TIME_ROLES
from brierkit.readers.tables import Table, fold
from brierkit.readers.times import NUMERIC_DATE

ORDINARY_ROWS = 500
ODD_VALUES = 20_000  # every date in fifty years
CHANCES = ("p", "probabilities", "bid", "ask")
OTHERS = ("quantile", "value", "weight", "liquidity", "outcome", "option")


def evidence(table: Table, where: Sequence[str]) -> Table:
    """The telling rows among those that pass `where`, and one with each value that it tests."""
    if not where:
        return table.take(_telling(table))
    passing = np.flatnonzero(kept_rows([table], where, strict=False)[0])
    tested = [column for column in table.own if fold(column.name) in fold(" ".join(where))]
    examples = [column.arg_unique().head(ODD_VALUES).to_numpy() for column in tested]
    return table.take(np.unique(np.concatenate([passing[_telling(table.take(passing))], *examples])))


def _telling(table: Table) -> Ints:
    """Some ordinary rows, the extremes, and the first of each value that could change a verdict."""
    wanted = [pl.int_range(pl.len().clip(0, ORDINARY_ROWS))]
    for role, dtype in table.cells.schema.items():
        column, is_text = pl.col(role), dtype in (pl.String, pl.Categorical, pl.Enum)
        text = column.cast(pl.String)
        if role in TIME_ROLES and is_text:
            wanted.append(_firsts(pl.coalesce(text.str.extract(NUMERIC_DATE, 0), text.str.head(4))))
        elif role in CHANCES and isinstance(dtype, pl.List) and dtype.inner.is_numeric():
            between = column.list.eval(pl.element().is_between(0, 1, "none")).list.any()
            wanted += [column.list.max().arg_max(), between.arg_max()]
        elif role in CHANCES and (is_text or dtype.is_numeric()):
            number = (text if is_text else column).cast(pl.Float64, strict=False)
            odd = pl.when(~number.is_between(0, 1).fill_null(False)).then(column)
            between = number.is_between(0, 1, "none").arg_max()
            wanted += [number.arg_max(), number.arg_min(), between, _firsts(odd)]
        elif role in OTHERS and (is_text or role in ("outcome", "option")):
            wanted.append(_firsts(column))
    found = table.cells.select(
        e.drop_nulls().cast(pl.Int64).implode().alias(str(n)) for n, e in enumerate(wanted)
    )
    return np.unique(np.concatenate([rows[0].to_numpy() for rows in found]))


def _firsts(values: pl.Expr) -> pl.Expr:
    return values.arg_unique().head(ODD_VALUES)
