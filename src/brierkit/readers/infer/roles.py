"""Which column plays which role, from its name and its content together."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.data import KIND, RECORD
from brierkit.errors import InputError, UsageError, listing, quote
from brierkit.readers.infer import headers
from brierkit.readers.options import ODDS_UNITS, ReadOptions
from brierkit.readers.parse import cells
from brierkit.readers.parse.times import NO_DATE, times
from brierkit.readers.tables import (
    FORECAST_ROLES,
    QUESTION_ROLES,
    Sheet,
    as_text,
    find_column,
    fold,
)

TIME_ROLES = ("time", "until", "opens", "closes", "resolves")
FORECASTING = ("p", "probabilities", "value", "values", "bid")  # a table of forecasts has one
_SAMPLE = 60
# The roles that content can tell apart choose first.
_ORDER = (
    *("option", "quantile", "sample", "value", "values", "levels", "probabilities", "p"),
    *("bid", "ask", "liquidity"),
    *("resolves", "closes", "opens", "until", "time", "outcome", "side", "weight", "cluster"),
    *("record", "kind", "options", "ordered", "status", "question", "title", "forecaster"),
)

Roles = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Named:
    """What --col says."""

    given: Mapping[str, str]

    @classmethod
    def of(cls, reading: ReadOptions) -> "Named":
        given = {}
        for item in reading.columns:
            role, equals, column = item.partition("=")
            if not equals or fold(role) not in (*FORECAST_ROLES, *QUESTION_ROLES):
                raise UsageError(
                    f"--col takes ROLE=COLUMN, not {quote(item)}. "
                    f"The roles are {', '.join((*FORECAST_ROLES, *QUESTION_ROLES))}."
                )
            given[fold(role)] = column.strip()
        return cls(given)

    def in_sheet(self, sheet: Sheet) -> Roles:
        """The roles that are left unused, or whose columns this sheet has."""
        found = {r: resolve(text, sheet.frame.columns) for r, text in self.given.items()}
        return {role: columns for role, columns in found.items() if columns is not None}

    def check(self, sheets: Sequence[Sheet]) -> None:
        found = {role for sheet in sheets for role in self.in_sheet(sheet)}
        for role, text in self.given.items():
            if role not in found and sheets:
                columns = list({c: None for sheet in sheets for c in sheet.frame.columns})
                absent = [p for p in re.split("[,+]", text) if resolve(p, columns) is None]
                raise UsageError(
                    f"--col {role}: {sheets[0].name} has no column {listing(absent or [text])}. "
                    f"The columns are {listing(columns, 20)}."
                )


def resolve(text: str, columns: Sequence[str]) -> tuple[str, ...] | None:
    if not text:
        return ()
    if whole := find_column(text, columns):
        return (whole,)
    for separators in (",", "[,+]"):
        parts = [
            [found]
            if (found := find_column(part, columns))
            else [c for c in columns if fnmatch.fnmatchcase(fold(c), fold(part))]
            for part in re.split(separators, text)
        ]
        if all(parts):
            return tuple(dict.fromkeys(column for part in parts for column in part))
    return None


def find_roles(sheet: Sheet, reading: ReadOptions, *, questions: bool = False) -> Roles:
    """Each role's columns. `questions` says that the sheet holds no forecasts."""
    named = Named.of(reading)
    roles = named.in_sheet(sheet)
    if questions:
        roles = {r: c for r, c in roles.items() if r in ("question", *QUESTION_ROLES)}
    taken = {column for columns in roles.values() for column in columns}
    candidates: dict[str, list[tuple[int, str]]] = {}
    for column in sheet.frame.columns:
        for role, rank in headers.ranks(column).items():
            candidates.setdefault(role, []).append((rank, column))
    if questions:  # a question's only date is the day on which it resolved
        dates = [(9, c) for _, c in candidates.get("time", []) if fold(c) == "date"]
        candidates.setdefault("resolves", []).extend(dates)
    for role in _ORDER:
        elsewhere = role in named.given and role in QUESTION_ROLES
        if role in roles or elsewhere or not _is_sought(role, roles, reading, questions):
            continue
        free = sorted((rank, c) for rank, c in candidates.get(role, []) if c not in taken)
        best: list[tuple[int, str]] = []
        for rank, column in free:
            if (not best or rank == best[0][0]) and _fits(role, sheet.frame[column], reading, rank):
                best.append((rank, column))
        chosen = only_column(sheet, role, _telling(sheet, role, [c for _, c in best]), questions)
        if role == "time" and "time" not in roles:
            chosen = _with_clock(sheet, chosen, [column for _, column in free])
        if chosen:
            roles[role] = chosen
            taken.update(chosen)
    if "status" not in roles and len(roles.get("outcome", ())) == 1:
        roles["status"] = _resolved_flag(sheet, roles["outcome"][0], taken)
    roles = {role: columns for role, columns in roles.items() if columns}
    return roles if questions else _reconsidered(sheet, roles, named)


def _resolved_flag(sheet: Sheet, outcome: str, taken: set[str]) -> tuple[str, ...]:
    """A yes/no column "Resolved", if some row shows that it is not the outcome over again."""
    for column in sheet.frame.columns:
        if column not in taken and headers.is_resolved_flag(column):
            flags, outcomes = (cells.meanings(sheet.frame[c], {}) for c in (column, outcome))
            if ((flags == 1) & (outcomes == 0)).any():
                return (column,)
    return ()


def _is_sought(role: str, roles: Roles, reading: ReadOptions, questions: bool) -> bool:
    if questions:
        return role == "question" or role in QUESTION_ROLES
    if role == {"forecasters": "forecaster", "questions": "question", "times": "time"}.get(
        reading.wide or ""
    ):
        return False
    if role == "value":
        return bool(roles.get("quantile") or roles.get("sample"))
    if role in ("bid", "ask"):
        return not roles.keys() & {"p", "probabilities", "values"} or reading.max_spread is not None
    if role == "liquidity":
        return reading.min_liquidity is not None
    if role == "side":
        return len(roles.get("p", ())) == 1 and not roles.get("option")
    if role == "title":
        return bool(roles.get("question"))
    return not (role in ("probabilities", "option") and len(roles.get("p", ())) > 1)


def _telling(sheet: Sheet, role: str, columns: list[str]) -> list[str]:
    """Of rivals, an empty column gives way, and so do bare 0s and 1s to probabilities."""

    def tells(column: pl.Series) -> bool:
        if role == "p" and column.dtype != pl.List:
            return bool(np.isin(cells.meanings(column, {}), (cells.UNKNOWN, cells.ANNULLED)).any())
        return column.null_count() < len(column)

    return [c for c in columns if len(columns) > 1 and tells(sample(sheet.frame[c]))] or columns


def only_column(sheet: Sheet, role: str, columns: list[str], questions: bool) -> tuple[str, ...]:
    """The one plausible column. A header that is there twice makes two."""
    if len(columns) > 1 and not (role == "title" or (role == "question" and questions)):
        first = sheet.frame[columns[0]]
        if not all(sheet.frame[column].equals(first) for column in columns[1:]):
            several = (
                " If each holds an option, name them all: --col p=A,B,C. If each is a forecaster, "
                "a question or a time, add --wide forecasters, questions or times."
            )
            raise InputError(
                f"In {sheet.name}, more than one column could be {role}: {listing(columns)}. "
                f"Choose with --col {role}=COLUMN." + several * (role == "p")
            )
    return tuple(columns[:1])


def _with_clock(sheet: Sheet, chosen: tuple[str, ...], free: list[str]) -> tuple[str, ...]:
    """A date, and its time of day if that has a column to itself."""
    clocks = [column for column in free if _is_clock(sample(sheet.frame[column]))]
    if chosen and clocks and times(sample(sheet.frame[chosen[0]]), "UTC").bare:
        return (*chosen, clocks[0])
    return chosen


def _is_clock(some: pl.Series) -> bool:
    clock = r"(1899-12-3\d )?\d\d?:\d\d[\d:.]* ?([ap]m)?"
    return len(some) > 0 and all(re.fullmatch(clock, fold(text)) for text in as_text(some))


def sample(column: pl.Series) -> pl.Series:
    """A few of a column's filled cells, from all along it."""
    filled = column.drop_nulls() if column.has_nulls() else column
    return filled[np.arange(0, len(filled), len(filled) // _SAMPLE + 1)]


def _fits(role: str, column: pl.Series, reading: ReadOptions, rank: int) -> bool:
    """Whether a column's content suits a role. One with the role's own name gets the benefit of
    the doubt, so that its bad cells are reported."""
    if role in TIME_ROLES and column.dtype in (pl.Date, pl.Datetime):
        return True
    if role == "p" and rank == 0:
        return True
    some = sample(column)
    texts = [text for text in map(fold, as_text(some).drop_nulls()) if text not in cells.BLANKS]
    if not texts:
        return role in ("p", "outcome") and rank <= 1 if len(some) == 0 or rank else rank == 0
    listed = [text.startswith(("[", "{")) for text in texts]
    if role in ("values", "levels"):
        return all(listed)
    if role in ("probabilities", "options"):
        separated = any(re.search(r"[|;]", text) for text in texts)
        if role == "options":
            return any(listed) or (separated and rank == 0)
        return rank == 0 or (rank == 1 and separated) or (all(listed) and rank <= 2)
    if role in TIME_ROLES:
        if all(text in NO_DATE for text in texts) or _is_clock(some):
            return False
        return rank == 0 or any(
            times(some.head(8), "UTC", day_first=day).values.is_not_null().any()
            for day in (False, True)
        )
    if role == "p":
        # "Prediction" may as well hold the question, so it needs more than a half.
        share = 0.8 if "question" in headers.ranks(column.name) else 0.5
        return (
            rank == 0
            or all(listed)
            or is_probability([t for t in texts if t[0] not in "[{"], reading, share)
        )
    if role in ("outcome", "side", "ordered"):
        words = cells.own_words(reading)
        found = np.array([cells.meaning(text, words) for text in set(texts)])
        if role == "ordered":
            return not np.isinf(found).any()
        decided, unknown = np.isfinite(found).sum(), (found == cells.UNKNOWN).sum()
        return (role == "outcome" and rank <= 1) or bool(decided and decided >= unknown)
    if role == "weight" and re.search(r"[(\[]", column.name):  # Weight (kg)
        return False
    if role in ("quantile", "value", "weight", "bid", "ask", "liquidity"):
        return any(cells.number(text)[1] != cells.BAD for text in texts)
    if role == "record":
        return set(texts) <= set(RECORD.categories)
    if role == "kind":
        return set(texts) <= set(KIND.categories)
    if role == "question" and rank >= 3:  # "Prediction" may hold a number, or yes and no
        answers = all(cells.meaning(text, {}) != cells.UNKNOWN for text in texts)
        numeric = all(cells.number(text)[1] != cells.BAD for text in texts)
        return "id" in headers.words(column.name) or not (answers or numeric)
    return True


def could_play(column: pl.Series, roles: Sequence[str]) -> bool:
    """Whether a column might be given one of these roles unasked."""
    ranks = headers.ranks(column.name) | ({"resolves": 9} if fold(column.name) == "date" else {})
    sure = [r for r in roles if r in ranks and r not in ("value", "liquidity", "bid", "ask")]
    return any(_fits(role, column, ReadOptions(), ranks[role]) for role in sure)


def is_probability(texts: Sequence[str], reading: ReadOptions, share: float = 0.5) -> bool:
    """Whether that share of these cells could be probabilities, and most are no mere bounds."""
    read = [cells.number(text, unit=reading.unit) for text in texts]
    most = np.inf if reading.unit in ODDS_UNITS else 100
    fitting = [value for value, _ in read if abs(value) <= most]
    bounds = sum(abs(spelling) == cells.BOUND for _, spelling in read)
    return len(fitting) >= share * len(read) > 0 and (2 * bounds <= len(read) or len(read) < 3)


def _reconsidered(sheet: Sheet, roles: Roles, named: Named) -> Roles:
    """Undo the guesses that the table as a whole speaks against."""
    frame = sheet.frame

    def guessed(role: str) -> bool:
        return role in roles and role not in named.given

    for role in ("quantile", "sample"):
        if "value" not in roles and guessed(role):
            del roles[role]
    if guessed("bid") != guessed("ask") and not ("bid" in roles and "ask" in roles):
        roles.pop("bid" if guessed("bid") else "ask")
    if guessed("side") and not _takes_sides(sheet, roles["side"][0], roles["p"][0]):
        del roles["side"]
    if guessed("forecaster") and fold(roles["forecaster"][0]) == "name" and "question" not in roles:
        unique = frame[roles["forecaster"][0]].is_unique().all()
        if unique and "question" not in named.given and len(roles.get("p", ())) == 1:
            roles["question"] = roles.pop("forecaster")
    return roles


def _takes_sides(sheet: Sheet, side: str, p: str) -> bool:
    """Whether p is confidence in a yes or a no. A "no" at over 50% is the only sign of it."""
    values = cells.numbers(sheet.frame[p]).values
    values = np.where(values > 1, values / 100, values)
    noes = values[cells.meanings(sheet.frame[side], {}) == 0]
    if not (noes > 0.5).any():
        return False
    if headers.is_confidence(p) and not (values < 0.5).any():
        return True
    if "answer" in fold(side) and not headers.is_confidence(p):  # the outcome over again
        return False
    raise InputError(
        f"In {sheet.name}, {quote(side)} says no where {quote(p)} is over 50%. If that is "
        f"confidence in the row's pick, give --col side={quote(side)}. If it is the chance of "
        "yes, give --col side=."
    )
