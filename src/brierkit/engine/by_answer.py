"""The default timing: which forecasts stand, and which are scored, at which ticks.

For a score, each answer is timed alone. To compare entrants, all the answers on a question share
its moments: either every moment of its window, or a few at which entrants came in.
"""

from dataclasses import replace

import numpy as np

from brierkit.arrays import Flags, Ints, count_by, marked, run_starts
from brierkit.engine.answers import Answers, Treatment
from brierkit.engine.steps import Spans, Steps
from brierkit.engine.timing import Clock, Timing, window_clock
from brierkit.engine.windows import NEVER


def answer_clock(answers: Answers, timing: Timing) -> Clock:
    """Continuous time through each question's window."""
    windows = answers.batch.windows
    line = window_clock(timing, windows)
    if not (endless := windows.end == NEVER).any():
        return line
    # One more tick gives the last answer on an endless question a moment to stand in.
    ticks = line.ticks + (endless & answers.by_question(~answers.treated(Treatment.PRICES)))
    return replace(line, ticks=ticks, scheduled=np.maximum(line.scheduled, ticks))


def standing_spans(answers: Answers, line: Clock, spans: Spans) -> Spans:
    """Give a span to each forecast as its record has it. Many of them are empty.

    `spans` has one for every forecast, from when it was made to when it was replaced. A form's last
    entries all start when the last of them came in, and a first sample stands for its answer.
    """
    whole = answers.treated(Treatment.FORM, Treatment.SAMPLES)
    if not whole.any():
        return spans
    entries = answers.last_entries()
    samples = answers.by_forecast(answers.treated(Treatment.SAMPLES))
    latest = line.bounds[:-1].copy()
    np.maximum.at(latest, spans.question[entries], spans.start[entries])
    start = np.where(entries, latest.take(spans.question), spans.start)
    start[samples] = np.repeat(start.take(answers.first), answers.size)[samples]
    end = np.where(answers.by_forecast(whole), start, spans.end)
    stands = entries | (samples & answers.batch.first)
    end[stands] = line.bounds[1:].take(spans.question[stands])
    return replace(spans, start=start, end=end)


def scored_alone(
    answers: Answers, timing: Timing, line: Clock, spans: Spans
) -> tuple[Spans, Flags]:
    """The scored spans, and for each forecast whether its answer is weighted by time.

    `spans` comes from `standing_spans`. Any other answer is scored at a single tick.
    """
    batch = answers.batch
    timed = [Treatment.PRICES] if timing.first_only else [Treatment.PRICES, Treatment.BY_TIME]
    by_time = answers.by_forecast(answers.treated(*timed))
    if by_time.all():
        return spans.where(spans.end > spans.start), by_time
    picked = batch.first
    if batch.until is not None:  # a forecast that was withdrawn at once never stood
        stood = np.flatnonzero(batch.stop > batch.time)
        picked = marked(stood[run_starts(batch.pair.take(stood))], len(spans))
    if batch.record is not None:
        picked = picked & ~answers.by_forecast(answers.treated(Treatment.FORM))
        picked |= answers.last_entries() | answers.by_forecast(answers.treated(Treatment.SAMPLES))
    if not line.ticks.all():
        picked = picked & (line.ticks > 0).take(spans.question)
    end = np.where(by_time, spans.end, spans.start + picked)
    return replace(spans, end=end).where(end > spans.start), by_time


def scored_together(
    answers: Answers, timing: Timing, line: Clock, spans: Spans
) -> tuple[Clock, Spans, Flags]:
    """The clock and spans on which entrants are compared, and `scored_alone`'s flags.

    `spans` has the forecasts that stand. A question that is not compared by time keeps only its
    shared moments, each as one tick.
    """
    if timing.pair:
        by_time, moments = _pair_moments(answers, timing.pair, line, spans)
    else:
        by_time, moments = _field_moments(answers, line, spans)
    flags = by_time.take(answers.batch.question)
    if by_time.all():
        return line, spans, flags
    before = np.searchsorted(moments, line.bounds)
    kept = np.maximum(np.diff(before), 1)
    ticks, scheduled = (np.where(by_time, all_, kept) for all_ in (line.ticks, line.scheduled))
    shared = replace(line, ticks=ticks, scheduled=scheduled)

    def moved(tick: Ints) -> Ints:
        question = spans.question
        since_opening = np.where(
            by_time.take(question),
            tick - line.bounds.take(question),
            np.searchsorted(moments, tick) - before.take(question),
        )
        return since_opening + shared.bounds.take(question)

    start, end = moved(spans.start), moved(spans.end)
    return shared, replace(spans, start=start, end=end).where(end > start), flags


def _field_moments(answers: Answers, line: Clock, spans: Spans) -> tuple[Flags, Ints]:
    """The questions on which a field is compared by time, and the ticks kept on the others.

    Those are the ticks at which an entrant joins someone else. Where nobody changed a forecast,
    the last of them says all that the others do.
    """
    batch, prices = answers.batch, answers.treated(Treatment.PRICES)
    through_time = answers.by_question(~answers.treated(Treatment.FORM, Treatment.SAMPLES))
    scheduled = (batch.windows.closes < NEVER) & batch.timed
    by_time = (scheduled & through_time) | ~answers.by_question(~prices)
    if by_time.all():
        return by_time, spans.start[:0]
    ticks = np.sort(spans.start[spans.cell_starts()])
    question = np.searchsorted(line.bounds, ticks, "right") - 1
    earliest = run_starts(question)
    cut_short = spans.end < line.bounds[1:].take(spans.question)
    moving = answers.by_question(answers.treated(Treatment.FIRST, Treatment.PRICES))
    if batch.until is not None:
        moving |= marked(spans.question[cut_short], len(moving))
    kept = np.roll(earliest, -1) | (moving.take(question) & ~earliest)
    return by_time, np.unique(ticks[kept])


def _pair_moments(
    answers: Answers, pair: tuple[int, ...], line: Clock, spans: Spans
) -> tuple[Flags, Ints]:
    """The questions on which two entrants are compared by time, and the ticks kept on the others.

    That is the first tick at which both stand. Where they never meet, each keeps their own first.
    """
    theirs = np.isin(answers.batch.entrant.take(answers.first), pair)
    by_time = answers.by_question(theirs & answers.treated(Treatment.BY_TIME))
    by_time |= ~answers.by_question(theirs & ~answers.treated(Treatment.PRICES))
    if by_time.all():
        return by_time, spans.start[:0]
    sides = [spans.where(spans.entrant == who) for who in pair]
    one, other = (Steps.of(line, side, np.empty((0, len(side)))) for side in sides)
    both = one.beside(other)
    shared = both.edges[:-1][both.stands]
    question = np.searchsorted(line.bounds, shared, "right") - 1
    apart = count_by(question, len(by_time)) == 0
    alone = [side.start[side.cell_starts() & apart.take(side.question)] for side in sides]
    return by_time, np.unique(np.concatenate([shared[run_starts(question)], *alone]))
