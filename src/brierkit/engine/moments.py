"""Which forecasts are scored at which ticks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brierkit.arrays import Flags, Ints, run_ends, select, stable_order
from brierkit.engine.answers import (
    Answers,
    Treatment,
    answer_clock,
    scored_alone,
    scored_together,
    standing_spans,
)
from brierkit.engine.batches import Batch
from brierkit.engine.steps import Spans, Steps
from brierkit.engine.timing import Clock, Timing, scoring_clock
from brierkit.engine.windows import NEVER
from brierkit.runtime import cached_property


def standing(batch: Batch, timing: Timing, clock: Clock) -> Spans:
    """Find the ticks at which each forecast stands. The crowd and rivals are made of these."""
    if timing.picks and timing.together:
        return _picked(batch, timing, clock)
    return until_replaced(batch, timing, clock).nonempty()


@dataclass(frozen=True)
class Moments:
    """A batch's forecasts on the clock that scores them."""

    clock: Clock
    scored: Spans
    find_standing: Callable[[], Spans]  # called late, as many analyses never need `standing`
    by_time: Flags | None = None  # default timing: the forecasts that are weighted by time
    samples: Answers | None = None  # default timing, if some answers are repeated samples

    @classmethod
    def of(cls, batch: Batch, timing: Timing) -> "Moments":
        """Work out which of a batch's forecasts are scored under a timing, and at which ticks."""
        if timing.by_answer:
            return cls._by_answer(batch, timing)
        clock = scoring_clock(timing, batch.windows)
        if timing.picks:
            picked = _picked(batch, timing, clock)
            return cls(clock, picked, lambda: standing(batch, timing, clock))
        spans = standing(batch, timing, clock)
        return cls(clock, spans, lambda: spans)

    @classmethod
    def _by_answer(cls, batch: Batch, timing: Timing) -> "Moments":
        """Apply the default timing, which `engine.answers` defines."""
        answers = Answers.of(batch)
        samples = answers if answers.treated(Treatment.SAMPLES).any() else None
        clock = answer_clock(answers, timing)
        spans = standing_spans(answers, clock, until_replaced(batch, timing, clock))
        if timing.together:
            clock, shared, by_time = scored_together(answers, timing, clock, spans.nonempty())
            return cls(clock, shared, lambda: shared, by_time, samples)
        scored, by_time = scored_alone(answers, timing, clock, spans)
        if by_time.all():
            return cls(clock, scored, lambda: scored, by_time, samples)
        return cls(clock, scored, spans.nonempty, by_time, samples)

    @cached_property
    def standing(self) -> Spans:
        """The spans that make the crowd and rivals. A forecast stands on after it was scored."""
        return self.find_standing()


def until_replaced(batch: Batch, timing: Timing, clock: Clock) -> Spans:
    """Give every forecast a span, which is empty if it stands at no tick."""
    start = clock.tick(batch.question, batch.time)
    if batch.until is None and timing.max_age == NEVER:
        end = batch.following(start, clock.bounds[1:])
    else:
        end = clock.tick(batch.question, _lapse(batch, timing))
    return Spans(batch.question, batch.entrant, start, end, np.arange(len(start)))


def _lapse(batch: Batch, timing: Timing) -> Ints:
    """Return when each forecast stops standing: replaced, withdrawn, or older than --max-age."""
    if timing.max_age == NEVER:
        return batch.stop
    # At a tick of a grid, a forecast exactly as old as the limit still stands.
    grace = 0 if timing.continuous else 1
    return np.minimum(batch.stop, batch.time + timing.max_age + grace)


def _picked(batch: Batch, timing: Timing, clock: Clock) -> Spans:
    """Give each entrant's first or last forecast a span of one tick, at the time it was made.

    With `timing.together`, every entrant's span is the question's first tick.
    """
    made = batch.time
    if timing.mode == "last" and not batch.never_replaced:
        # Posting a standing forecast again does not move the moment it was made.
        fresh = batch.first | batch.update | (np.roll(_lapse(batch, timing), 1) < made)
        made = made[np.maximum.accumulate(np.where(fresh, np.arange(len(made)), 0))]
    spans = Spans(batch.question, batch.entrant, made, made, np.arange(len(made)))
    if not batch.never_replaced:
        spans = spans.where(batch.stop > batch.time)
        starts = spans.cell_starts()
        spans = spans.where(run_ends(starts) if timing.mode == "last" else starts)
    if timing.together:
        start = select(clock.bounds, spans.question)
    else:
        start = clock.tick(spans.question, spans.start)
    spans = replace(spans, start=start, end=start + 1)
    return spans if clock.ticks.all() else spans.where((clock.ticks > 0).take(spans.question))


def gaps(own: Spans, entrants: Ints, timing: Timing, filler: Steps) -> Spans:
    """Find the spans in which these entrants have no forecast, on unanswered questions too."""
    bounds = filler.clock.bounds
    everyone = np.repeat(np.arange(len(bounds) - 1), len(entrants))
    # An empty span at each question's end makes every gap the stretch before some span.
    question = np.concatenate([own.question, everyone])
    entrant = np.concatenate([own.entrant, np.tile(entrants, len(bounds) - 1)])
    order = stable_order(question, entrant)
    start, end = (np.concatenate([t, bounds[everyone + 1]])[order] for t in (own.start, own.end))
    after = Spans(question[order], entrant[order], start, end, np.full(len(order), -1))
    starts = after.cell_starts()
    before = np.where(starts, bounds[after.question], np.roll(end, 1))
    missing = replace(after, start=before, end=start)
    if not (timing.picks or timing.by_answer):
        return missing.where(start > before)
    # An unanswered question is scored at the filler's own first or last moment.
    missing = missing.where(starts & run_ends(starts) & (start > before))
    if timing.mode == "last":
        latest = np.maximum.accumulate(np.where(filler.stands, filler.edges[1:] - 1, -1))
        moment = latest[np.searchsorted(filler.edges, missing.end) - 1]
    else:
        moment = filler.over(missing).first
    inside = (missing.start <= moment) & (moment < missing.end)
    return replace(missing, start=moment, end=moment + 1).where(inside)
