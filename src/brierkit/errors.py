"""The errors that a user's mistake raises. The command prints them and exits with status 2."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

SHOWN_PROBLEMS = 10
SHOWN_READINGS = 3
SHOWN_CHARACTERS = 60


class BrierkitError(ValueError):
    """The base of every error that brierkit raises on purpose."""

    exit_status = 2

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments than their message, so a copy skips `__init__`.
        return type(self).__new__, (type(self), *self.args), vars(self)


class UsageError(BrierkitError):
    """An option is malformed, or does not suit the data."""


@dataclass(frozen=True)
class Problem:
    """One bad cell or row: where it is, what is wrong and what to do."""

    file: str
    row: int | None
    column: str | None
    value: str | None
    reason: str
    remedy: str

    def __str__(self) -> str:
        place = [self.file]
        if self.row is not None:
            place.append(f"row {self.row}")
        if self.column is not None:
            place.append(f"column {quote(self.column)}")
        value = "" if self.value is None else f"{quote(self.value)} "
        return f"{', '.join(place)}: {value}{self.reason}. {self.remedy}"


class OpenChoiceError(UsageError):
    """The data can be scored, once one more option settles a choice."""


class InputError(BrierkitError):
    """The data cannot be read as it is. `problems` holds the first bad rows, if any."""

    def __init__(self, message: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(message)
        self.problems = tuple(problems[:SHOWN_PROBLEMS])

    def __str__(self) -> str:
        return "\n  ".join([self.args[0], *map(str, self.problems)])


class InvalidRowsError(InputError):
    """Some rows cannot be read. For a large input, `count` adds up those of every part."""

    def __init__(self, count: int, problems: Sequence[Problem], mostly: bool = False) -> None:
        """Word the advice. `mostly` means that too few rows are left to give a fair figure."""
        rows, them = ("rows", "them") if count > 1 else ("row", "it")
        advice = f"Correct {them}, or count and leave {them} out with --skip-invalid."
        if mostly:
            advice = "That is too many to leave out. Check the choice of columns (--col)."
        if count > SHOWN_PROBLEMS:
            whole = len(problems) >= SHOWN_PROBLEMS
            advice += f" The first {SHOWN_PROBLEMS}:" if whole else " For example:"
        super().__init__(
            f"{count:,} {rows} cannot be read. {advice}",
            sorted(problems, key=lambda problem: (problem.file, problem.row or 0)),
        )
        self.mostly = mostly
        self.count = count


@dataclass(frozen=True)
class OfferedReading:
    """One way to read an input, which has been tried and works."""

    # Reading options to add to those already given, as the library's keywords. Options that
    # repeat are tuples of text: {"columns": ("p=home_prob", "outcome=won"), "unit": "percent"}.
    options: Mapping[str, object]
    example: str  # a real row in words
    n: int  # the forecasts that would be scored


class AmbiguousInputError(InputError):
    """The data can be read in ways that give different scores.

    `readings` holds up to three. Each has the `options` to add to the call, an `example` row in
    words, and `n`, the number of forecasts that it would score.
    """

    def __init__(self, message: str, readings: Sequence[OfferedReading]) -> None:
        super().__init__(message)
        self.readings = tuple(readings[:SHOWN_READINGS])


class BrokenPlanError(BrierkitError):
    """Something that a frozen plan sealed has changed."""

    exit_status = 1


def quote(text: object) -> str:
    """Write users' text for a message: quoted, escaped and cut short."""
    text = str(text)
    return repr(text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…")


def listing(items: Sequence[object], most: int = 8) -> str:
    """Quote the first few items, and say how many more there are."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(quote(item) for item in items[:most]) + more
