"""The grid's cells that must be corrected, each with advice in the page's own terms.

Cells are parsed as a file's are. The grid is only stricter: where the reader would infer a meaning
from the whole column, such as a unit, the grid asks, so that no row changes the meaning of another.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from brierkit.errors import Problem, quote
from brierkit.readers.parse import cells
from brierkit.readers.parse.cleanup import spelling_keys
from brierkit.readers.parse.dialect import is_split
from brierkit.readers.parse.times import times
from brierkit.web.grid import Grid, bare_value

ADVICE = {
    "p": "Write a chance like 70% or 0.7.",
    "benchmark": "Write a chance like 70% or 0.7.",
    "outcome": "Write yes or no, or leave it empty for now.",
    "time": "Write a date like 2025-01-31 or 2025-01-31 14:00.",
    "closes": "Write a date like 2025-01-31 or 2025-01-31 14:00.",
}


@dataclass(frozen=True)
class Mistake:
    """A cell that must be corrected before there is a score."""

    row: int  # as the grid numbers it, from 1
    column: str
    message: str
    undated_update: bool = False  # counting the first or the last forecast would mend it too

    @classmethod
    def of(cls, problem: Problem, grid: Grid) -> "Mistake | None":
        """Restate a problem that the reader found, or return None if it is in no cell."""
        if problem.row not in grid.numbers or problem.column not in grid.columns:
            return None
        row, column = grid.numbers[problem.row], problem.column
        advice = ADVICE.get(column, "")
        return cls(row, column, f"{quote(grid.rows[row][column])} {problem.reason}. {advice}")


def find_mistakes(grid: Grid) -> list[Mistake]:
    """Find the unreadable cells or, if there are none, the rows that conflict."""
    found = [*_unclear_chances(grid, "p"), *_unclear_chances(grid, "benchmark")]
    outcomes = cells.meanings(grid.table["outcome"], {})
    found += _unreadable(grid, "outcome", outcomes == cells.UNKNOWN, "is not clear")
    # What the rows of one question must agree on. None is a blank.
    facts: dict[str, list[object]] = {"outcome": [None if np.isnan(y) else y for y in outcomes]}
    for name in ("time", "closes"):
        if grid.has(name):
            read = times(grid.table[name], "UTC")
            bad = read.bad
            if bad.any():
                bad = bad & times(grid.table[name], "UTC", day_first=True).bad
            found += _unreadable(grid, name, bad, "is not a whole date")
            if name == "closes":
                facts[name] = read.values.to_physical().to_list()
    if grid.has("category"):
        facts["category"] = spelling_keys(grid.table["category"]).to_list()
    if found:
        return found
    for name, values in facts.items():
        found += _contradictions(grid, name, dict(zip(grid.rows, values, strict=True)))
    return found or list(_undated_updates(grid))


def two_way_dates(grid: Grid) -> list[Mistake]:
    """Find the dates that change with the order of day and month, if no date tells the order."""
    found: list[Mistake] = []
    for name in filter(grid.has, ("time", "closes")):
        one, other = (times(grid.table[name], "UTC", day_first=way) for way in (False, True))
        if one.bad.any() or other.bad.any():
            return []
        differ = one.values.ne_missing(other.values).to_numpy()
        found += _unreadable(grid, name, differ, "could have its day or its month first")
    return found


def _unreadable(grid: Grid, name: str, bad: np.ndarray, reason: str) -> Iterator[Mistake]:
    """Yield a mistake for each marked cell of a column."""
    for (number, row), is_bad in zip(grid.rows.items(), bad, strict=True):
        if is_bad:
            yield Mistake(number, name, f"{quote(row[name])} {reason}. {ADVICE[name]}")


def _unclear_chances(grid: Grid, name: str) -> Iterator[Mistake]:
    """Yield a column's bad chances. Where bare numbers are on two scales, the rarer is marked."""
    if not grid.has(name):
        return
    bad = cells.probabilities(grid.table[name], "fraction").bad
    yield from _unreadable(grid, name, bad, "is not a probability")
    fractions, percentages = {}, {}
    for (number, row), is_bad in zip(grid.rows.items(), bad, strict=True):
        value = bare_value(row[name])
        if is_split(row[name]):
            meant = row[name].partition("/")[0].strip()
            yield Mistake(number, name, f"If {quote(row[name])} means {meant}%, write that.")
        elif is_bad:
            continue
        elif value > 1:
            percentages[number] = value
        elif value == 1 or (value > 0 and "/" not in row[name]):
            fractions[number] = value
    if percentages and len(percentages) < len(fractions):
        for number, value in percentages.items():
            advice = f"The others run from 0 to 1. If this is {value:g}%, add the % sign."
            yield Mistake(number, name, advice)
        return
    signed = any(text.endswith("%") for text in grid.column(name))
    only_ones = set(fractions.values()) == {1}
    if percentages or (signed and only_ones):
        for number, value in fractions.items():
            yield Mistake(number, name, f"Is this {value:g}% or {100 * value:g}%? Write which.")


def _contradictions(grid: Grid, name: str, facts: Mapping[int, object]) -> Iterator[Mistake]:
    """Yield each cell that differs from an earlier one of its question."""
    for numbers in grid.questions:
        stated = [number for number in numbers if facts[number] is not None]
        for number in stated[1:]:
            if facts[number] != facts[stated[0]]:
                yield Mistake(
                    number,
                    name,
                    f"Row {stated[0]} has {quote(grid.rows[stated[0]][name])} for the same "
                    "question. If this is another question, word it differently.",
                )


def _undated_updates(grid: Grid) -> Iterator[Mistake]:
    """Yield the updates that nothing puts in order. With no dates at all, the rows' order can."""
    dated = grid.has("time")
    if not dated and grid.at in ("first", "last"):
        return
    for numbers in grid.questions:
        forecasts = [number for number in numbers if grid.rows[number]["p"]]
        if len(forecasts) < 2:
            continue
        if dated:
            advice = "This question has several forecasts, so each needs its date."
            yield from (Mistake(n, "time", advice) for n in forecasts if not grid.rows[n]["time"])
        else:
            advice = f"Row {forecasts[0]} has the same question, so this is an update."
            yield from (Mistake(n, "question", advice, undated_update=True) for n in forecasts[1:])
