"""Which forecasts are scored at which ticks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from brierkit.arrays import Flags, Ints, run_ends, stable_order
from brierkit.engine.answers import Answers, Treatment
from brierkit.engine.batches import Batch
from brierkit.engine.by_answer import answer_clock, scored_alone, scored_together, standing_spans
from brierkit.engine.steps import Spans, Steps
from brierkit.engine.timing import Clock, Timing, clock
from brierkit.engine.windows import NEVER
from brierkit.runtime import cached_property


def standing(batch: Batch, timing: Timing, line: Clock) -> Spans:
    """Each forecast over the ticks at which it stands: what the crowd and rivals are made of."""
    if timing.picks and timing.together:
        return _picked(batch, timing, line)
    spans = _until_replaced(batch, timing, line)
    return spans.where(spans.end > spans.start)


@dataclass(frozen=True)
class Moments:
    """A shard's forecasts on the clock that scores them."""

    clock: Clock
    scored: Spans
    stood: Callable[[], Spans]  # works out `standing`, which many analyses never need
    by_time: Flags | None = None  # by answer: the forecasts whose answers are weighted by time
    samples: Answers | None = None  # by answer, if some answers are repeated samples

    @classmethod
    def of(cls, batch: Batch, timing: Timing) -> "Moments":
        if timing.by_answer:
            return cls._by_answer(batch, timing)
        line = clock(timing, batch.windows)
        if timing.picks:
            return cls(line, _picked(batch, timing, line), lambda: standing(batch, timing, line))
        spans = standing(batch, timing, line)
        return cls(line, spans, lambda: spans)

    @classmethod
    def _by_answer(cls, batch: Batch, timing: Timing) -> "Moments":
        answers = Answers.of(batch)
        samples = answers if answers.treated(Treatment.SAMPLES).any() else None
        line = answer_clock(answers, timing)
        spans = standing_spans(answers, line, _until_replaced(batch, timing, line))

        def stood() -> Spans:
            return spans.where(spans.end > spans.start)

        if timing.together:
            line, shared, by_time = scored_together(answers, timing, line, stood())
            return cls(line, shared, lambda: shared, by_time, samples)
        scored, by_time = scored_alone(answers, timing, line, spans)
        return cls(line, scored, (lambda: scored) if by_time.all() else stood, by_time, samples)

    @cached_property
    def standing(self) -> Spans:
        """What the crowd and rivals are made of. A forecast stands on after it was scored."""
        return self.stood()


def _until_replaced(batch: Batch, timing: Timing, line: Clock) -> Spans:
    """A span for every forecast, which is empty if it stands at no tick."""
    start = line.tick(batch.question, batch.time)
    if batch.until is None and timing.max_age == NEVER:
        end = batch.following(start, line.bounds[1:])
    else:
        end = line.tick(batch.question, _lapse(batch, timing))
    return Spans(batch.question, batch.entrant, start, end, np.arange(len(start)))


def _lapse(batch: Batch, timing: Timing) -> Ints:
    if timing.max_age == NEVER:
        return batch.stop
    # At a tick, a forecast exactly as old as the limit still stands.
    return np.minimum(batch.stop, batch.time + timing.max_age + (not timing.continuous))


def _picked(batch: Batch, timing: Timing, line: Clock) -> Spans:
    """Each entrant's first or last forecast, at the tick when it was made."""
    made = batch.time
    if timing.mode == "last":
        # Posting a standing forecast again does not move the moment it was made.
        fresh = batch.first | batch.update | (np.roll(_lapse(batch, timing), 1) < made)
        made = made[np.maximum.accumulate(np.arange(len(made)) * fresh)]
    spans = Spans(batch.question, batch.entrant, made, made, np.arange(len(made)))
    spans = spans.where(batch.stop > batch.time)
    starts = spans.cell_starts()
    spans = spans.where(run_ends(starts) if timing.mode == "last" else starts)
    start = (
        line.bounds[spans.question] if timing.together else line.tick(spans.question, spans.start)
    )
    return replace(spans, start=start, end=start + 1).where(line.ticks[spans.question] > 0)


def gaps(own: Spans, entrants: Ints, timing: Timing, filler: Steps) -> Spans:
    """Where each of these entrants has no forecast of their own, unanswered questions included."""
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
