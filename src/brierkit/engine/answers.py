"""Answers, and how the default timing treats each of them.

An answer is one entrant's forecasts on one question. Its treatment follows from its kind of record,
its own rows and its question's scheduled close, and never from an outcome or another answer.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, marked, run_ends, sum_by
from brierkit.data import RECORD
from brierkit.engine.batches import Batch
from brierkit.engine.windows import NEVER

RECORDS: tuple[str, ...] = tuple(RECORD.categories)


class Treatment(IntEnum):
    SINGLE = 0  # one forecast, scored at the moment when it was made
    BY_TIME = 1  # updated or withdrawn, with a scheduled close: weighted by time
    FIRST = 2  # updated, with no scheduled close: its first forecast
    PRICES = 3  # weighted by time
    FORM = 4  # its last entry
    SAMPLES = 5  # the mean of the samples' scores


@dataclass(frozen=True)
class Answers:
    """A shard's answers. Each array has an entry for each answer."""

    batch: Batch
    first: Ints  # the position of its first forecast
    size: Ints  # how many forecasts it has
    question: Ints
    updated: Flags
    treatment: Ints

    @classmethod
    def of(cls, batch: Batch) -> "Answers":
        first = np.flatnonzero(batch.first)
        size = np.diff(first, append=len(batch.first))
        question = batch.question.take(first)

        def anywhere(flags: Flags) -> Flags:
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
        """Count a shard's answers: everyone's, or those of the marked entrants."""
        answers, size = Answers.of(batch), len(Treatment)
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
        return cls(*np.sum([list(vars(part).values()) for part in parts], axis=0))

    def has(self, *treatments: Treatment) -> bool:
        return any(self.answers[treatment] for treatment in treatments)

    def only(self, *treatments: Treatment) -> bool:
        """Whether there are answers, and each gets one of these treatments."""
        return bool(0 < self.answers[list(treatments)].sum() == self.answers.sum())

    @property
    def record(self) -> str | None:
        """The kind of record that every answer belongs to, if they share one."""
        for name in RECORDS[1:]:
            if self.has(Treatment[name.upper()]):
                return name if self.only(Treatment[name.upper()]) else None
        return "answers"
