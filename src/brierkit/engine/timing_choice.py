"""Resolving a protocol's timing on the data, and refusing one that the data cannot support."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from brierkit.arrays import Ints
from brierkit.data import Forecasts, plural
from brierkit.engine.answers import RECORDS, Census, Treatment
from brierkit.engine.batches import Batch
from brierkit.engine.groups import PERIODS
from brierkit.engine.protocol import Protocol
from brierkit.engine.resolved import AppliedTiming
from brierkit.engine.timing import Timing, parse_timing
from brierkit.engine.windows import NEVER
from brierkit.errors import SHOWN_PROBLEMS, InputError, Problem, UsageError, listing

if TYPE_CHECKING:
    from brierkit.engine.prepared import Prepared


def implies_continuous(data: Forecasts, protocol: Protocol, census: Census) -> bool:
    """Return whether an option was given that makes sense only when weighting by time."""
    if "time" not in data.forecasts:
        return False
    if protocol.max_age or protocol.after_close:
        return True
    # On a form, or among samples, the only gaps are questions that were skipped.
    return protocol.before_first != "skip" and not census.only(Treatment.FORM, Treatment.SAMPLES)


def resolve_timing(prepared: "Prepared", protocol: Protocol, together: bool) -> Timing:
    """Parse the protocol's timing options, check them against the data, and complete them."""
    census, times = prepared.census, prepared.windows
    timing = parse_timing(protocol, prepared.data.timezone, together or not prepared.timed)
    chosen = protocol.every or protocol.at
    if not chosen and (prepared.timed or census.has(Treatment.FORM, Treatment.SAMPLES)):
        timing = replace(timing, mode="answer", together=together)
    if together and prepared.timed:
        timing = replace(timing, pair=prepared.timing.pair, follower=prepared.timing.follower)
    _check_timing(prepared, timing)

    # Where one of the two dates is missing throughout, the other stands in, and is named.
    has_closes = prepared.count_in_play(times.closes < NEVER) > 0
    has_resolves = prepared.count_in_play(times.resolves < NEVER) > 0
    if has_closes != has_resolves:
        timing = replace(timing, from_resolution=has_resolves)
    longest = timing.mode == "every" and protocol.after_close == "longest"
    if longest or (timing.by_answer and census.has(Treatment.PRICES)):
        durations = times.horizon - times.opens
        open_ended = prepared.in_play & (times.closes == NEVER)
        timing = replace(timing, schedule=int(durations[open_ended].max(initial=0)))
    return timing


def applied_timing(prepared: "Prepared", timing: Timing) -> AppliedTiming:
    """Record the features of the data that bear on what this timing means."""
    census = prepared.census
    by_time = timing.mode == "every" or (timing.by_answer and census.has(Treatment.PRICES))
    return AppliedTiming(
        timing,
        treatments=frozenset(filter(census.has, Treatment)),
        endless_questions=prepared.count_in_play(prepared.windows.end == NEVER) if by_time else 0,
    )


def _check_timing(prepared: "Prepared", timing: Timing) -> None:
    """Raise if the data lacks the times or dates that this timing needs."""
    needs_times = timing.mode == "every" or timing.checkpoint or timing.max_age < NEVER
    if not prepared.timed and (needs_times or prepared.protocol.deadline):
        raise UsageError(
            "This timing needs to know when each forecast was made, and no column says. "
            "Name one with --col time=COLUMN."
        )
    needs_ends = timing.mode in ("before", "fraction") and prepared.in_play.any()
    if needs_ends and not prepared.count_in_play(prepared.windows.end < NEVER):
        raise UsageError(
            "This checkpoint counts from when each question closes, and no column says. "
            "Name one with --col closes=COLUMN, or use --at +7d, a date, first or last."
        )
    if needs_times or _depends_on_dates(prepared, timing):
        prepared.data.require_dates()
    is_default = timing.by_answer or timing.mode == "once"
    if is_default and not prepared.timed and prepared.census.has(Treatment.FIRST):
        raise _untimed_repeats_error(prepared)


def _depends_on_dates(prepared: "Prepared", timing: Timing) -> bool:
    """Return whether the result would change if day and month were read the other way round."""
    protocol, reference, census = prepared.protocol, prepared.reference, prepared.census
    if protocol.deadline is not None or reference.label == "ex ante":
        return True
    if any(name.lower() in PERIODS for name in protocol.by):
        return True
    if not prepared.timed:
        return False
    at_own_moments = not timing.together and not census.only(Treatment.FORM)
    if reference.source in ("crowd", "rival") and at_own_moments:
        return True
    if not timing.by_answer:
        return False
    if census.has(Treatment.BY_TIME, Treatment.PRICES):
        return True
    if not timing.together or census.only(Treatment.FORM, Treatment.SAMPLES):
        return False
    scheduled = not timing.pair and prepared.count_in_play(prepared.windows.closes < NEVER) > 0
    return scheduled or census.has(Treatment.FIRST)


def check_all_timed(data: Forecasts) -> None:
    """Raise if a forecaster without times would be compared with a timed one.

    Untimed forecasts stand from the opening, so the comparison would be unfair.
    """
    if "time" not in data.forecasts:
        return
    timed = pl.concat(data.parts.gather(_timed_forecasters))
    is_timed = data.forecasters.is_in(timed.implode(), nulls_equal=True)
    if untimed := data.forecasters.filter(~is_timed).to_list():
        raise UsageError(
            f"The forecasts of {listing(untimed, 3)} have no times, so no moment sets them against "
            "the others'. Add a time column, or name a moment, such as --at 7d or --at 2025-06-01."
        )


def _timed_forecasters(data: Forecasts) -> pl.Series:
    """Name the forecasters who have at least one forecast with a time."""
    if "time" not in data.forecasts:
        return data.forecasters.clear()
    if not data.forecasts["time"].has_nulls():
        return data.forecasters
    return data.forecasters.gather(data.forecasts.drop_nulls("time")["forecaster"].unique())


def _untimed_repeats_error(prepared: "Prepared") -> InputError:
    """Build the error for forecasts that differ from an earlier row's, with no times to go by."""
    data = prepared.data
    updates = prepared.batches.gather(_update_positions)
    first_few = [positions[:SHOWN_PROBLEMS] for positions in updates]
    repeats = pl.concat(data.parts.gather(_rows_and_questions, each=first_few))
    files, column = ", ".join(data.files[:3]), data.roles.get("question")
    problems = [
        Problem(files, row, column, question, "was forecast in an earlier row", "Which counts?")
        for row, question in repeats.sort("row").iter_rows()
    ]
    return InputError(
        f"There is no time column to say which of {plural(sum(map(len, updates)), 'repeat')} "
        "stands. Pick by row order with --at first or --at last, or tell the rows apart with "
        "--col time=COLUMN, --col forecaster=COLUMN or --col question=A+B.",
        problems,
    )


def _update_positions(batches: list[Batch]) -> Ints:
    """Find the updates of plain answers, as positions in their part's forecasts table."""
    positions = []
    for batch in batches:
        plain = batch.record is None or batch.record == RECORDS.index("answers")
        positions.append(batch.source[batch.update & plain])
    return np.sort(np.concatenate(positions))


def _rows_and_questions(data: Forecasts, positions: Ints) -> pl.DataFrame:
    """Look up the input's row number and the question's id for some forecasts."""
    found = data.forecasts[positions]
    return found.select("row", question=data.questions["question"].gather(found["question"]))
