"""--where: which rows of a table to keep."""

import re
from collections.abc import Sequence

import numpy as np

from brierkit.arrays import Flags
from brierkit.errors import UsageError, listing, quote
from brierkit.readers.parse.cells import word_key
from brierkit.readers.tables import Table, as_text, distinct, find_column, fold


def kept_rows(tables: Sequence[Table], where: Sequence[str], strict: bool = True) -> list[Flags]:
    """For each table, the rows that pass. Several values for one column mean any of them.

    With `strict`, a value that no row has is a mistake.
    """
    conditions: dict[tuple[str, bool], set[str]] = {}
    names: dict[str, str] = {}
    for condition in where:
        if not (found := re.fullmatch(r"(.+?)(!=|==?)(.*)", condition, re.DOTALL)):
            raise UsageError(
                f"--where takes COLUMN=VALUE or COLUMN!=VALUE, not {quote(condition)}."
            )
        conditions.setdefault(
            (names.setdefault(fold(found[1]), found[1].strip()), found[2] != "!="), set()
        ).add(word_key(found[3]))
    kept = [np.ones(len(table), bool) for table in tables]
    for (name, equal), values in conditions.items():
        columns = [find_column(name, table.own.columns) for table in tables]
        if not any(columns):
            known = list({column: None for table in tables for column in table.own.columns})
            raise UsageError(
                f"--where: there is no column {quote(name)}. There are {listing(known, 20)}."
            )
        seen: dict[str, None] = {}
        for table, column, keep in zip(tables, columns, kept, strict=True):
            if column:
                codes, first = distinct(table.own[column])
                texts = as_text(table.own[column].gather(first)).fill_null("").to_list()
                seen |= dict.fromkeys(texts)
                keep &= (
                    np.array([word_key(text) in values for text in texts], bool).take(codes)
                    == equal
                )
        if strict and equal and not values & set(map(word_key, seen)):
            raise UsageError(
                f"--where leaves no row: {quote(name)} is never {listing(sorted(values))}. "
                f"It holds {listing(list(seen))}."
            )
    return kept
