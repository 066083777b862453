"""The few rows of a piece that bear on how the whole table is to be read."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.readers.filters import kept_rows
from brierkit.readers.parse.dialect import evidence_rows
from brierkit.readers.tables import Table, file_ends, fold

TESTED_VALUES = 20_000


def evidence(table: Table, where: Sequence[str]) -> Table:
    """The telling rows among those that pass `where`, and one with each value that it tests."""
    if not where:
        return table.take(_of_each_file(table))
    passing = np.flatnonzero(kept_rows([table], where, strict=False)[0])
    tested = [column for column in table.own if fold(column.name) in fold(" ".join(where))]
    examples = [column.arg_unique().head(TESTED_VALUES).to_numpy() for column in tested]
    return table.take(
        np.unique(np.concatenate([passing[_of_each_file(table.take(passing))], *examples]))
    )


def _of_each_file(table: Table) -> Ints:
    table = replace(table, own=pl.DataFrame())
    ends = file_ends(table.cells)
    if len(ends) == 1:
        return evidence_rows(table).astype(np.int64)
    bounds = pairwise([0, *ends])
    return np.concatenate(
        [evidence_rows(table.take(np.arange(start, stop))) + start for start, stop in bounds]
    )
