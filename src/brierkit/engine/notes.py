"""The notes on what preparing left out, and on timings that may mislead."""

from typing import TYPE_CHECKING

import polars as pl

from brierkit.data import Note, plural
from brierkit.engine.batches import Batch
from brierkit.engine.windows import DAY, NEVER
from brierkit.errors import listing

if TYPE_CHECKING:
    from brierkit.engine.prepared import Prepared


ALL_LATE = (
    "Every forecast is dated at or after its question's end. If those dates only say when a model "
    "was run, as in a backtest, ignore them with --col time="
)


def exclusion_notes(prepared: "Prepared") -> list[Note]:
    """Note the questions and rows that cannot be scored, where the user may not expect it."""
    protocol, excluded, notes = prepared.protocol, prepared.counts.excluded, []
    if "closes_before_opens" in excluded:
        ids = prepared.data.questions.filter(pl.col("closes") < pl.col("opens"))["question"]
        message = (
            f"Left out {plural(len(ids), 'question')} whose close comes before the opening: "
            f"{listing(ids.to_list(), 3)}. Mend the dates, or ignore them with --col closes="
        )
        notes.append(Note("closes_before_opens", message))
    if prepared.unanswered and prepared.in_play.any():
        fate = "are not scored" if protocol.before_first == "skip" else "are filled in"
        message = (
            f"Resolved questions with no forecast at all ({prepared.unanswered:,}) {fate}, and do "
            "not count in coverage."
        )
        notes.append(Note("unanswered_questions", message))
    if prepared.all_late:
        notes.append(Note("all_late", ALL_LATE))
    if "other_kind" in excluded:
        message = (
            f"{plural(excluded['other_kind'], 'row')} are of a kind that --rule "
            f"{protocol.rule} does not score. Choose another --rule to score those."
        )
        notes.append(Note("other_kind", message))
    return notes


def dated_notes(prepared: "Prepared") -> list[Note]:
    """Note the forecasts that had only a date, and were timed with their day's last price."""
    if prepared.contents.meeting is None or not (
        count := sum(prepared.batches.gather(_count_dated))
    ):
        return []
    message = f"{plural(count, 'forecast')} with only a date took the price at that day's end."
    return [Note("dated_forecasts", message)]


def checkpoint_notes(prepared: "Prepared") -> list[Note]:
    """Warn of a scored moment at which the outcome may have leaked."""
    timing, times, notes = prepared.timing, prepared.windows, []
    leaky = 0
    if timing.mode in ("before", "fraction"):
        unplanned = (times.closes == NEVER) | timing.from_resolution
        leaky = prepared.count_in_play(unplanned & (times.resolves < NEVER))
    if leaky:
        message = (
            f"On {plural(leaky, 'question')} the checkpoint is counted from the resolution, "
            "which can leak the outcome: questions often resolve early because they happened."
        )
        notes.append(Note("anchored_on_resolution", message))
    at_the_end = (
        timing.mode == "last"
        or (timing.mode == "before" and timing.amount < DAY // 24)
        or (timing.mode == "fraction" and timing.amount == 1)
    )
    if prepared.data.priced and prepared.timed and at_the_end:
        message = (
            "These are final prices, which often already know the result. Score an earlier "
            "moment, such as --at 24h."
        )
        notes.append(Note("final_prices", message))
    return notes


def _count_dated(batches: list[Batch]) -> int:
    return sum(batch.dated for batch in batches)
