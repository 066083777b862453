"""The default timing, which treats each answer by its own shape.

An answer is one entrant's forecasts on one question. Its treatment follows from its kind of record,
its own rows and its question's scheduled close, and never from an outcome or another answer.

For a score, each answer is timed alone. To compare entrants, all the answers on a question share
its moments: either every moment of its window, or a few at which entrants came in.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, count_by, marked, run_ends, run_starts, sum_by
from brierkit.data import RECORD
from brierkit.engine.batches import Batch
from brierkit.engine.steps import Spans, Steps
from brierkit.engine.timing import Clock, Timing, window_clock
from brierkit.engine.windows import NEVER

RECORDS: tuple[str, ...] = tuple(RECORD.categories)


class Treatment(IntEnum):
    """How the default timing scores an answer."""

    SINGLE = 0  # one forecast, scored at the moment when it was made
    BY_TIME = 1  # updated or withdrawn, with a scheduled close: weighted by time
    FIRST = 2  # updated, with no scheduled close: its first forecast
    PRICES = 3  # weighted by time
    FORM = 4  # its last entry
    SAMPLES = 5  # the mean of the samples' scores


@dataclass(frozen=True)
class Answers:
    """A batch's answers. Each array has an entry for each answer."""

    batch: Batch
    first: Ints  # the position of its first forecast
    size: Ints  # how many forecasts it has
    question: Ints
    updated: Flags
    treatment: Ints

    @classmethod
    def of(cls, batch: Batch) -> "Answers":
        """Find a batch's answers, and choose the treatment of each."""
        first = np.flatnonzero(batch.first)
        size = np.diff(first, append=len(batch.first))
        question = batch.question.take(first)

        def anywhere(flags: Flags) -> Flags:
            """Mark the answers that have a marked forecast."""
            return flags if len(first) == len(flags) else np.logical_or.reduceat(flags, first)

        updated = changed = anywhere(batch.update)
        if batch.until is not None:
            withdrawn = batch.until < batch.following(batch.time, batch.windows.end)
            changed = updated | anywhere(withdrawn)
        scheduled = (batch.windows.closes < NEVER).take(question) & batch.timed
        treatment = np.where(updated, Treatment.FIRST, Treatment.SINGLE)
        treatment[changed & scheduled] = Treatment.BY_TIME
        if batch.record is not None:
            record = batch.record.take(first)
            for name in RECORDS[1:]:
                treatment[record == RECORDS.index(name)] = Treatment[name.upper()]
            updated = updated & (treatment != Treatment.SAMPLES)
        return cls(batch, first, size, question, updated, treatment)

    def treated(self, *treatments: Treatment) -> Flags:
        """Mark the answers that get any of these treatments."""
        return marked(np.array(treatments), len(Treatment)).take(self.treatment)

    def by_forecast(self, chosen: Flags) -> Flags:
        """Mark every forecast of the chosen answers."""
        return np.repeat(chosen, self.size)

    def by_question(self, chosen: Flags) -> Flags:
        """Mark the questions that have any of the chosen answers."""
        return marked(self.question[chosen], len(self.batch.windows))

    def last_entries(self) -> Flags:
        """Mark the last forecast of each answer on a form."""
        return self.by_forecast(self.treated(Treatment.FORM)) & run_ends(self.batch.first)

    def sample_means(self, values: Floats) -> Floats:
        """Replace each sample's values, shaped (..., forecasts), by the mean over its answer."""
        answer = np.repeat(np.arange(len(self.first)), self.size)
        means = sum_by(answer, values, len(self.first)) / self.size
        sampled = self.by_forecast(self.treated(Treatment.SAMPLES))
        return np.where(sampled, means.take(answer, axis=-1), values)


@dataclass(frozen=True)
class Census:
    """How many answers get each treatment. Each array is indexed by `Treatment`."""

    answers: Ints
    updated: Ints
    forecasts: Ints

    @classmethod
    def of(cls, batch: Batch, entrants: Flags | None = None) -> "Census":
        """Count a batch's answers: everyone's, or those of the marked entrants."""
        size = len(Treatment)
        if batch.never_replaced and batch.record is None and entrants is None:
            single = np.where(np.arange(size) == Treatment.SINGLE, len(batch.first), 0)
            return cls(single, np.zeros_like(single), single)
        answers = Answers.of(batch)
        treatment, updated, forecasts = answers.treatment, answers.updated, answers.size
        if entrants is not None:
            chosen = entrants.take(batch.entrant.take(answers.first))
            treatment, updated, forecasts = treatment[chosen], updated[chosen], forecasts[chosen]
        return cls(
            np.bincount(treatment, minlength=size),
            np.bincount(treatment[updated], minlength=size),
            np.bincount(treatment, forecasts, size).astype(np.int64),
        )

    @classmethod
    def total(cls, parts: list["Census"]) -> "Census":
        """Add up the counts of several batches or parts."""
        return cls(*np.sum([list(vars(part).values()) for part in parts], axis=0))

    def has(self, *treatments: Treatment) -> bool:
        """Return whether any answer gets one of these treatments."""
        return any(self.answers[treatment] for treatment in treatments)

    def only(self, *treatments: Treatment) -> bool:
        """Return whether there are answers, and each gets one of these treatments."""
        return bool(0 < self.answers[list(treatments)].sum() == self.answers.sum())

    @property
    def record(self) -> str | None:
        """The kind of record that every answer belongs to, if they share one."""
        for name in RECORDS[1:]:
            if self.has(Treatment[name.upper()]):
                return name if self.only(Treatment[name.upper()]) else None
        return "answers"


def answer_clock(answers: Answers, timing: Timing) -> Clock:
    """Build the default timing's clock, which runs continuously through each question's window."""
    windows = answers.batch.windows
    clock = window_clock(timing, windows)
    if not (endless := windows.end == NEVER).any():
        return clock
    # One more tick gives the last answer on an endless question a moment to stand in.
    ticks = clock.ticks + (endless & answers.by_question(~answers.treated(Treatment.PRICES)))
    return replace(clock, ticks=ticks, scheduled=np.maximum(clock.scheduled, ticks))


def standing_spans(answers: Answers, clock: Clock, spans: Spans) -> Spans:
    """Adjust when forecasts stand, for answers that are forms or samples.

    `spans` has one for every forecast, from when it was made to when it was replaced. On a form,
    the last entries all start when the latest came in. Among samples, the first stands for its
    answer. The other entries and samples get empty spans.
    """
    whole = answers.treated(Treatment.FORM, Treatment.SAMPLES)
    if not whole.any():
        return spans
    entries = answers.last_entries()
    samples = answers.by_forecast(answers.treated(Treatment.SAMPLES))
    latest = clock.bounds[:-1].copy()
    np.maximum.at(latest, spans.question[entries], spans.start[entries])
    start = np.where(entries, latest.take(spans.question), spans.start)
    start[samples] = np.repeat(start.take(answers.first), answers.size)[samples]
    end = np.where(answers.by_forecast(whole), start, spans.end)
    stands = entries | (samples & answers.batch.first)
    end[stands] = clock.bounds[1:].take(spans.question[stands])
    return replace(spans, start=start, end=end)


def scored_alone(
    answers: Answers, timing: Timing, clock: Clock, spans: Spans
) -> tuple[Spans, Flags]:
    """Time each answer by its treatment, whatever the other entrants did.

    `spans` comes from `standing_spans`. Return the scored spans, and for each forecast whether its
    answer is weighted by time. Any other answer is scored at a single tick.
    """
    batch = answers.batch
    timed = [Treatment.PRICES] if timing.first_only else [Treatment.PRICES, Treatment.BY_TIME]
    by_time = answers.by_forecast(answers.treated(*timed))
    if by_time.all():
        return spans.nonempty(), by_time
    picked = batch.first
    if batch.until is not None:  # a forecast that was withdrawn at once never stood
        stood = np.flatnonzero(batch.stop > batch.time)
        picked = marked(stood[run_starts(batch.pair.take(stood))], len(spans))
    if batch.record is not None:
        picked = picked & ~answers.by_forecast(answers.treated(Treatment.FORM))
        picked |= answers.last_entries() | answers.by_forecast(answers.treated(Treatment.SAMPLES))
    if not clock.ticks.all():
        picked = picked & (clock.ticks > 0).take(spans.question)
    end = np.where(by_time, spans.end, spans.start + picked)
    return replace(spans, end=end).nonempty(), by_time


def scored_together(
    answers: Answers, timing: Timing, clock: Clock, spans: Spans
) -> tuple[Clock, Spans, Flags]:
    """Time the answers on each question at the same moments, so that entrants can be compared.

    `spans` has the forecasts that stand. Return a new clock, the spans on it, and for each forecast
    whether it is weighted by time. A question that is not compared by time keeps only its shared
    moments, each as one tick.
    """
    if timing.pair:
        by_time, moments = _pair_moments(answers, timing, clock, spans)
    else:
        by_time, moments = _field_moments(answers, clock, spans)
    flags = by_time.take(answers.batch.question)
    if by_time.all():
        return clock, spans, flags
    before = np.searchsorted(moments, clock.bounds)
    kept = np.maximum(np.diff(before), 1)
    ticks, scheduled = (np.where(by_time, all_, kept) for all_ in (clock.ticks, clock.scheduled))
    shared = replace(clock, ticks=ticks, scheduled=scheduled)

    def moved(tick: Ints) -> Ints:
        """Convert a tick of each span from the old clock to the shared one."""
        question = spans.question
        since_opening = np.where(
            by_time.take(question),
            tick - clock.bounds.take(question),
            np.searchsorted(moments, tick) - before.take(question),
        )
        return since_opening + shared.bounds.take(question)

    start, end = moved(spans.start), moved(spans.end)
    return shared, replace(spans, start=start, end=end).nonempty(), flags


def _field_moments(answers: Answers, clock: Clock, spans: Spans) -> tuple[Flags, Ints]:
    """Mark the questions on which all entrants are compared by time, and list the others' ticks.

    Those are the ticks at which an entrant joins someone else. Where nobody changed a forecast,
    only the last of them is needed.
    """
    batch, prices = answers.batch, answers.treated(Treatment.PRICES)
    through_time = answers.by_question(~answers.treated(Treatment.FORM, Treatment.SAMPLES))
    scheduled = (batch.windows.closes < NEVER) & batch.timed
    by_time = (scheduled & through_time) | ~answers.by_question(~prices)
    if by_time.all():
        return by_time, spans.start[:0]
    ticks = np.sort(spans.start[spans.cell_starts()])
    question = clock.question_at(ticks)
    earliest = run_starts(question)
    cut_short = spans.end < clock.bounds[1:].take(spans.question)
    moving = answers.by_question(answers.treated(Treatment.FIRST, Treatment.PRICES))
    if batch.until is not None:
        moving |= marked(spans.question[cut_short], len(moving))
    kept = np.roll(earliest, -1) | (moving.take(question) & ~earliest)
    return by_time, np.unique(ticks[kept])


def _pair_moments(
    answers: Answers, timing: Timing, clock: Clock, spans: Spans
) -> tuple[Flags, Ints]:
    """Mark the questions on which two entrants are compared by time, and list the others' ticks.

    That is the first tick at which both stand. Where they never meet, each keeps their own first.
    """
    pair, entrant = timing.pair, answers.batch.entrant.take(answers.first)
    theirs = np.isin(entrant, pair)
    leading = theirs & (entrant != timing.follower)
    by_time = answers.by_question(leading & answers.treated(Treatment.BY_TIME))
    by_time |= ~answers.by_question(theirs & ~answers.treated(Treatment.PRICES))
    if by_time.all():
        return by_time, spans.start[:0]
    sides = [spans.where(spans.entrant == who) for who in pair]
    one, other = (Steps.of(clock, side, np.empty((0, len(side)))) for side in sides)
    both = one.beside(other)
    shared = both.edges[:-1][both.stands]
    question = clock.question_at(shared)
    apart = count_by(question, len(by_time)) == 0
    alone = [side.start[side.cell_starts() & apart.take(side.question)] for side in sides]
    return by_time, np.unique(np.concatenate([shared[run_starts(question)], *alone]))
