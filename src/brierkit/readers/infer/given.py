"""The roles that --col gives, as columns or expressions."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from brierkit.errors import UsageError, listing, quote
from brierkit.readers.expressions import Expression, is_expression, named_columns
from brierkit.readers.options import ReadOptions
from brierkit.readers.tables import FORECAST_ROLES, QUESTION_ROLES, Roles, find_column, fold

_NUMBER = r"[0-9]*\.?[0-9]+"
# For these roles a list may give each file's own header, as in `p=prob,score`.
_NAMED_BY_EACH_FILE = ("p", "outcome")


@dataclass(frozen=True)
class GivenColumns:
    """What --col says for each role. An empty text leaves the role unused."""

    given: Mapping[str, str]

    @classmethod
    def of(cls, options: ReadOptions) -> "GivenColumns":
        """Split each ROLE=COLUMN. Where a role is given twice, the later one holds."""
        given = {}
        for item in options.columns:
            role, equals, column = item.partition("=")
            if not equals or fold(role) not in (*FORECAST_ROLES, *QUESTION_ROLES):
                raise UsageError(
                    f"--col takes ROLE=COLUMN, not {quote(item)}. "
                    f"The roles are {', '.join((*FORECAST_ROLES, *QUESTION_ROLES))}."
                )
            given[fold(role)] = column.strip()
        return cls(given)

    def roles_in(self, columns: Sequence[str]) -> Roles:
        """Return the roles that are left unused, or that a table with these columns can fill.

        The text of an expression stands for its column.
        """
        found = {role: resolve(text, columns) for role, text in self.given.items()}
        for role in _NAMED_BY_EACH_FILE:
            if role in found and found[role] is None:
                own = [find_column(name, columns) for name in self.given[role].split(",")]
                if len(names := tuple(filter(None, own))) == 1:
                    found[role] = names
        if number := re.fullmatch(f"({_NUMBER})%?", self.given.get("level", "")):
            found["level"] = (number[1],)  # one confidence for every row
        return {role: names for role, names in found.items() if names is not None}

    def check(self, name: str, tables: Sequence[Sequence[str]]) -> None:
        """Raise `UsageError` for a role that none of the tables' columns can fill."""
        found = {role for columns in tables for role in self.roles_in(columns)}
        known = list({column: None for columns in tables for column in columns})
        for role, text in self.given.items():
            if role in found and (
                role not in _NAMED_BY_EACH_FILE or resolve(text, known) is not None
            ):
                continue
            if is_expression(re.sub(r"(?<=\S)[-+*/](?=\S)|\*$", "", text)):
                named_columns(text, known)  # which says what is wrong with it
            absent = [part for part in re.split("[,+]", text) if resolve(part, known) is None]
            if not absent:
                raise UsageError(
                    f"--col {role}: {quote(text)} takes columns from different tables. "
                    "Choose columns that are in one table, or join the tables first."
                )
            raise UsageError(
                f"--col {role}: {name} has no column {listing(absent)}. "
                f"The columns are {listing(known, 20)}."
            )


def resolve(text: str, columns: Sequence[str]) -> tuple[str, ...] | None:
    """Return the columns that a name, a list, a pattern or an expression stands for."""
    if not text:
        return ()
    if whole := find_column(text, columns):
        return (whole,)
    for separators in (",", "[,+]"):
        parts = [_matching(part, columns) for part in re.split(separators, text)]
        if all(parts):
            return tuple(dict.fromkeys(column for part in parts for column in part))
    if not is_expression(text):
        return None
    try:
        named_columns(text, columns)
    except UsageError:
        return None
    return (text,)


def expressions_in(roles: Roles, frame: pl.DataFrame) -> tuple[Expression, ...]:
    """Parse the roles' entries that are no column of the table."""
    texts = dict.fromkeys(name for names in roles.values() for name in names)
    columns = set(frame.columns)
    return tuple(
        Expression.constant(text) if re.fullmatch(_NUMBER, text) else Expression.parse(text, frame)
        for text in texts
        if text not in columns
    )


def with_expressions(frame: pl.DataFrame, expressions: Sequence[Expression]) -> pl.DataFrame:
    """Add a column for each expression, named by its text."""
    if not expressions:
        return frame
    return frame.with_columns(expression.evaluate_as_cells(frame) for expression in expressions)


def _matching(pattern: str, columns: Sequence[str]) -> list[str]:
    if found := find_column(pattern, columns):
        return [found]
    return [column for column in columns if fnmatch.fnmatchcase(fold(column), fold(pattern))]
