"""--where: which rows of a table to keep."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from brierkit.arrays import Flags
from brierkit.errors import UsageError, listing, quote
from brierkit.readers.expressions import Expression, is_expression, named_columns
from brierkit.readers.parse.cells import word_key
from brierkit.readers.tables import Table, as_text, distinct, find_column

_EQUALITY = re.compile(r"(.+?)(!=|==?)(.*)", re.DOTALL)
# After COLUMN=, these are the rest of an expression rather than a value.
_MORE_THAN_A_VALUE = re.compile(r"(?is)\s*'.*'\s*|.*\s(and|or)\s.*([<>=]|\s(is|in|like)\s).*")


def kept_rows(tables: Sequence[Table], where: Sequence[str], strict: bool = True) -> list[Flags]:
    """Return the rows of each table that pass. Several values for one column mean any of them.

    With `strict`, a value that no row has is a mistake.
    """
    known = list({column: None for table in tables for column in table.own.columns})
    kept = [np.ones(len(table), bool) for table in tables]
    values: dict[tuple[str, bool], set[str]] = {}
    for condition in where:
        found = _EQUALITY.fullmatch(condition)
        column = find_column(found[1], known) if found else None
        if found and column and not _MORE_THAN_A_VALUE.fullmatch(found[3]):
            values.setdefault((column, found[2] != "!="), set()).add(word_key(found[3]))
        elif found and not column and not is_expression(found[1]):
            if strict:
                name = quote(found[1].strip())
                raise UsageError(
                    f"--where: there is no column {name}. There are {listing(known, 20)}."
                )
        else:
            _keep_passing(tables, kept, condition, known, strict)
    for (column, equal), wanted in values.items():
        _keep_values(tables, kept, column, wanted, equal, strict)
    return kept


def passing_rows(frame: pl.DataFrame, where: Sequence[str]) -> Flags:
    """Return the rows of a frame that pass the conditions on its own columns."""
    return kept_rows([Table("", frame, frame, {})], where, strict=False)[0]


def _keep_passing(
    tables: Sequence[Table], kept: list[Flags], condition: str, known: list[str], strict: bool
) -> None:
    """Filter each table that has all of an expression's columns."""
    try:
        names = named_columns(condition, known)
    except UsageError:
        if strict:
            raise
        return  # the columns are another table's
    applied = False
    for table, keep in zip(tables, kept, strict=True):
        if all(find_column(name, table.own.columns) for name in names):
            passing = Expression.parse(condition, table.own).evaluate_checked(table.own)
            if passing.dtype not in (pl.Boolean, pl.Null):
                raise UsageError(
                    "--where takes COLUMN=VALUE, COLUMN!=VALUE or a condition such as "
                    f"'volume > 100', not {quote(condition)}."
                )
            keep &= passing.cast(pl.Boolean).fill_null(False).to_numpy()
            applied = True
    if strict and not applied:
        raise UsageError(
            f"No one table has all of {listing(names)}. Give a --where for each table."
        )


def _keep_values(
    tables: Sequence[Table],
    kept: list[Flags],
    name: str,
    wanted: set[str],
    equal: bool,
    strict: bool,
) -> None:
    """Filter each table that has the column."""
    seen: dict[str, None] = {}
    for table, keep in zip(tables, kept, strict=True):
        if column := find_column(name, table.own.columns):
            codes, first = distinct(table.own[column])
            texts = as_text(table.own[column].gather(first)).fill_null("").to_list()
            seen |= dict.fromkeys(texts)
            keep &= (
                np.array([word_key(text) in wanted for text in texts], bool).take(codes) == equal
            )
    if strict and equal and not wanted & set(map(word_key, seen)):
        raise UsageError(
            f"--where leaves no row: {quote(name)} is never {listing(sorted(wanted))}. "
            f"It holds {listing(list(seen))}."
        )
