"""Timing options as clocks. Every clock is a grid, and spans are measured by counting its ticks.

Continuous time ticks each microsecond, `--every 1d` once a day, and a checkpoint once.
"""

import re
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import Literal

import numpy as np

from brierkit.arrays import Ints, select
from brierkit.engine.protocol import Protocol
from brierkit.engine.windows import DAY, NEVER, Windows
from brierkit.errors import UsageError, quote
from brierkit.readers import parse_moment
from brierkit.runtime import cached_property

UNITS = {
    "s|secs?|seconds?": DAY // 86_400,
    "m|mins?|minutes?": DAY // 1_440,
    "h|hrs?|hours?": DAY // 24,
    "d|days?": DAY,
    "w|weeks?": 7 * DAY,
    "y|years?": 365 * DAY,
}
NUMBER = r"(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})"

# "answer" is the default, and "once" is what it comes to where there are no times and no repeats.
Mode = Literal["answer", "once", "first", "last", "every", "before", "after", "fraction", "moment"]


@dataclass(frozen=True)
class Timing:
    """The timing options, parsed."""

    mode: Mode
    amount: int | Fraction = 1  # the step, the offset, the share of the window, or the moment
    max_age: int = NEVER
    from_resolution: bool = False
    schedule: int = 0  # the least time planned for a question with no close
    together: bool = False  # entrants are compared, so they are scored at moments that they share
    pair: tuple[int, ...] = ()  # the two entrants who are compared, if it is only those
    follower: int | None = None  # the one of those who is a column in the other's rows
    first_only: bool = False  # by answer, but an updated one is scored on its first forecast

    @property
    def by_answer(self) -> bool:
        """Whether this is the default timing, which treats each answer by its own shape."""
        return self.mode == "answer"

    @property
    def checkpoint(self) -> bool:
        """Whether each question is scored at one moment, which is the same for everyone."""
        return self.mode in ("before", "after", "fraction", "moment")

    @property
    def continuous(self) -> bool:
        """Whether forecasts are weighted by time, and not on a grid."""
        return self.mode == "every" and self.amount == 1

    @property
    def picks(self) -> bool:
        """Whether each forecaster is scored on one chosen forecast, at a moment of their own."""
        return self.mode in ("once", "first", "last")


@dataclass(frozen=True)
class Clock:
    """A batch's questions laid end to end on one line of ticks."""

    origin: Ints  # the time of each question's first tick
    step: int
    ticks: Ints  # how many come before the question's end
    scheduled: Ints  # and how many before its scheduled close

    @cached_property
    def bounds(self) -> Ints:
        """Where each question starts on the line, and where the last one stops."""
        return np.cumulative_sum(self.ticks, include_initial=True)

    def question_at(self, ticks: Ints) -> Ints:
        """Find the question to which each tick belongs."""
        return np.searchsorted(self.bounds, ticks, "right") - 1

    def tick(self, question: Ints, time: Ints) -> Ints:
        """Return the first tick at or after each time, kept within its question."""
        ticks = _ticks(time - select(self.origin, question), self.step)
        np.minimum(ticks, select(self.ticks, question), out=ticks)
        ticks += select(self.bounds, question)
        return ticks


def parse_timing(protocol: Protocol, timezone: str, together: bool = False) -> Timing:
    """Parse the protocol's timing options. Dates without a zone are in `timezone`."""
    max_age = duration(protocol.max_age, "--max-age") if protocol.max_age else NEVER
    mode, amount = _parse_mode(protocol, timezone)
    return Timing(mode, amount, max_age, protocol.anchor == "resolves", together=together)


def _parse_mode(protocol: Protocol, timezone: str) -> tuple[Mode, int | Fraction]:
    """Parse --every or --at into a mode and its amount."""
    if protocol.every is not None:
        step = 1 if protocol.every.lower() == "continuous" else duration(protocol.every, "--every")
        if not step:
            raise UsageError("--every needs a step above zero, such as 1d, or continuous.")
        return "every", step
    if protocol.at is None:
        return "once", 1
    at = protocol.at.strip().lower()
    if at in ("first", "last"):
        return ("first" if at == "first" else "last"), 1
    if (share := re.fullmatch(NUMBER + r"\s*%", at)) and Fraction(share[1]) <= 100:
        return "fraction", Fraction(share[1]) / 100
    if (length := _parse_length(at.removeprefix("+"))) is not None:
        return ("after" if at.startswith("+") else "before"), length
    if not re.fullmatch(r"[+-]?[\d.]+%?", at) and (moment := parse_moment(protocol.at, timezone)):
        return "moment", _microseconds(moment)
    several = " For several, use `horizons`." if "," in at else ""
    raise UsageError(
        f"--at cannot be {quote(protocol.at)}. Give a time before the close (24h, 30d), after "
        f"opening (+7d), a share of the window (50%), a date (2025-06-01), first or last.{several}"
    )


def parse_deadline(protocol: Protocol, timezone: str) -> int:
    """Parse --deadline into microseconds, or return NEVER if there is none."""
    if protocol.deadline is None:
        return NEVER
    if (moment := parse_moment(protocol.deadline, timezone)) is None:
        raise UsageError(
            f"--deadline cannot be {quote(protocol.deadline)}. Give a date or a time, such as "
            "2025-06-01 or '2025-06-01 18:00'."
        )
    return _microseconds(moment)


def _microseconds(moment: datetime) -> int:
    """Count the microseconds since 1970, without the rounding of a float."""
    return int(moment.replace(microsecond=0).timestamp()) * 10**6 + moment.microsecond


def duration(text: str, flag: str) -> int:
    """Parse a length such as 30d into microseconds, or raise an error that names `flag`."""
    if (length := _parse_length(text.strip().lower())) is None:
        raise UsageError(
            f"{flag} cannot be {quote(text)}. Give a length such as 15min, 12h, 30d or 2w."
        )
    return length


def _parse_length(text: str) -> int | None:
    """Parse a number and a unit into microseconds, or return None."""
    for names, size in UNITS.items():
        if match := re.fullmatch(rf"{NUMBER}\s*(?:{names})", text):
            return min(round(Fraction(match[1]) * size), NEVER // 2)
    return None


def scoring_clock(timing: Timing, windows: Windows) -> Clock:
    """Build the clock on which a timing other than the default scores."""
    if timing.mode == "every":
        return window_clock(timing, windows)
    if timing.picks and timing.together:
        once = np.ones(len(windows), dtype=np.int64)
        return Clock(windows.opens, 1, once, once)
    if timing.picks:
        # One more tick gives the last forecast of an endless question a moment to stand in.
        ticks = windows.horizon - windows.opens + (windows.end == NEVER)
        return Clock(windows.opens, 1, ticks, ticks)
    moment = checkpoint(timing, windows)
    ticks = ((windows.opens <= moment) & (moment < windows.end)).astype(np.int64)
    return Clock(moment, 1, ticks, ticks)


def window_clock(timing: Timing, windows: Windows) -> Clock:
    """Build the clock that runs from each opening to each end, on which coverage is measured."""
    step = int(timing.amount) if timing.mode == "every" else 1
    assumed = np.maximum(windows.horizon, windows.opens + timing.schedule)
    planned = np.where(windows.closes == NEVER, assumed, windows.closes)
    ticks, scheduled = (_ticks(end - windows.opens, step) for end in (windows.horizon, planned))
    return Clock(windows.opens, step, ticks, scheduled)


def checkpoint(timing: Timing, windows: Windows) -> Ints:
    """Return the moment scored in each question, or NEVER where there is nothing to count from."""
    if timing.mode == "moment":
        return np.full(len(windows), timing.amount)
    if timing.mode == "after":
        return windows.opens + int(timing.amount)
    deadline = windows.resolves if timing.from_resolution else windows.closes
    deadline = np.where(deadline == NEVER, windows.end, deadline)
    if timing.mode == "before":
        moment = deadline - int(timing.amount)
    else:
        share = Fraction(timing.amount).limit_denominator(10**6)
        whole, rest = np.divmod(deadline - windows.opens, share.denominator)
        moment = (
            windows.opens + whole * share.numerator + rest * share.numerator // share.denominator
        )
    # 0h and 100% mean the last instant, not the first one too late.
    return np.where(deadline == NEVER, NEVER, np.minimum(moment, deadline - 1))


def _ticks(length: Ints, step: int) -> Ints:
    """Count the ticks that come before the end of each length. This overwrites `length`."""
    if length.min(initial=0) < 0:
        np.maximum(length, 0, out=length)
    if step > 1:
        length += step - 1
        length //= step
    return length
