"""A study: shards under a settled protocol, from which every analysis gets its cells."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints
from brierkit.data import Counts, Forecasts, Note, plural
from brierkit.data.parts import InMemory, Parts
from brierkit.engine.answers import RECORDS, Census, Treatment
from brierkit.engine.batches import Batch
from brierkit.engine.cells import BatchCells, BatchScorer, Setup, score_batch
from brierkit.engine.forms import form_notes
from brierkit.engine.groups import PERIODS, Grouping, Rows
from brierkit.engine.protocol import Protocol
from brierkit.engine.references import UNIFORM, BaseRates
from brierkit.engine.room import ColumnBuffer, make_room
from brierkit.engine.timing import Timing, parse_timing
from brierkit.engine.timing_words import timing_words
from brierkit.engine.windows import DAY, NEVER, Windows
from brierkit.errors import SHOWN_PROBLEMS, InputError, Problem, UsageError, listing, quote
from brierkit.readers import find_column
from brierkit.runtime import CORES, in_threads

Output = TypeVar("Output")

PARTS_AT_ONCE = 4  # parts
ALL_LATE = (
    "Every forecast is dated at or after its question's end. If those dates only say when a model "
    "was run, as in a backtest, ignore them with --col time="
)


@dataclass(frozen=True)
class Cells:
    """Every shard's cells, merged. The columns are described in `engine.cells`."""

    own: pl.DataFrame
    matched: pl.DataFrame | None  # None with no reference, or with one that goes by result row
    counts: Counts

    @classmethod
    def merge(cls, prepared: "Prepared", stream: Iterable[list[BatchCells]]) -> "Cells":
        """Merge them as they arrive, emptying each batch, so that they are never held twice."""
        own, matched, excluded = (
            ColumnBuffer(prepared.pairs),
            ColumnBuffer(prepared.pairs),
            Counter[str](),
        )
        for outputs in stream:
            own.extend([part.own for part in outputs])
            matched.extend([part.matched for part in outputs if part.matched is not None])
            excluded = sum((part.excluded for part in outputs), excluded)
            outputs.clear()
            make_room(own.size)
        counts, both = prepared.counts.excluding(**excluded), matched.columns()
        return cls(pl.DataFrame(own.columns()), pl.DataFrame(both) if both else None, counts)


@dataclass(frozen=True)
class Prepared:
    """Forecasts made ready under a settled protocol. Analyses reach their rows through `map`."""

    data: Forecasts
    setup: Setup
    grouping: Grouping
    windows: Windows
    in_play: Flags  # for each question: resolved, suited to the rule, and forecast by someone
    counts: Counts  # before any timing
    batches: Parts  # each a list of shards
    census: Census
    unanswered: int  # resolved questions that nobody forecast

    @property
    def protocol(self) -> Protocol:
        return self.setup.protocol

    @property
    def pairs(self) -> int:
        """How many answers there are: pairs of entrant and question."""
        return int(self.census.answers.sum())

    @property
    def updated_pairs(self) -> int:
        return int(self.census.updated.sum())

    @property
    def timed(self) -> bool:
        return "time" in self.data.forecasts

    @property
    def all_late(self) -> bool:
        """Whether there are forecasts to score, and every one came after its question's end."""
        return not self.pairs and bool(self.in_play.any())

    @property
    def several(self) -> bool:
        """Whether a pooled figure is over more than one entrant."""
        return bool(self.without_reference().setup.shown.sum() > 1)

    def map(self, function: Callable[..., Output], *arguments: Any) -> list[Output]:
        """Call `function(scorer, *arguments)` on each shard. There is always at least one."""
        found = self.batches.gather(_on_each, self.setup, function, arguments)
        return [output for part in found for output in part]

    def stream(self, function: Callable[..., Output], *arguments: Any) -> Iterator[list[Output]]:
        """`map`, a few parts or shards at a time, for outputs that are merged as they arrive."""
        parts, count, step = self.batches, len(self.data.part_slices), PARTS_AT_ONCE
        if isinstance(parts, InMemory):
            parts = InMemory([[batch] for part in parts.items for batch in part])
            count, step = len(parts.items), 2 * PARTS_AT_ONCE * CORES
        for start in range(0, count, step):
            yield replace(self, batches=parts[start : start + step]).map(function, *arguments)

    def cells(self, function: Callable[..., BatchCells] = score_batch, *arguments: Any) -> Cells:
        return Cells.merge(self, self.stream(function, *arguments))

    def rows(self, cells: pl.DataFrame, pooled: bool = False) -> Rows:
        return self.grouping.rows(cells["question"].to_numpy(), cells["entrant"].to_numpy(), pooled)

    def retimed(self, together: bool | None = None, **timing_options: Any) -> "Prepared":
        """The same forecasts under other timing options, without sorting them again.

        With neither `every` nor `at`, the timing is the default.
        """
        protocol = replace(replace(self.protocol, every=None, at=None), **timing_options)
        together = self.setup.timing.together if together is None else together
        timing = parse_timing(protocol, self.data.timezone, together or not self.timed)
        if protocol.every or protocol.at:
            protocol = replace(protocol, timing=None, after_close=protocol.after_close or "prorate")
        else:
            protocol = replace(protocol, timing=self.census.record, after_close=None)
            if self.timed or self.census.has(Treatment.FORM, Treatment.SAMPLES):
                timing = replace(timing, mode="answer", together=together)
        if together and self.timed:
            timing = replace(timing, pair=self.setup.timing.pair)
        self._check(timing)
        # Where one of the two dates is missing throughout, the other stands in, and is named.
        closes, resolves = (
            self._count(t < NEVER) for t in (self.windows.closes, self.windows.resolves)
        )
        if bool(closes) != bool(resolves):
            timing = replace(timing, from_resolution=bool(resolves))
        longest = timing.mode == "every" and protocol.after_close == "longest"
        if longest or (timing.by_answer and self.census.has(Treatment.PRICES)):
            runs = self.windows.horizon - self.windows.opens
            open_ended = self.in_play & (self.windows.closes == NEVER)
            timing = replace(timing, schedule=int(runs[open_ended].max(initial=0)))
        words = timing_words(protocol, timing, self.census)
        if self.grouping.splits:
            columns = listing(self.grouping.roster.columns)
            words += f" A forecaster has a separate series, in the crowd too, for each {columns}."
        by_time = timing.mode == "every" or (timing.by_answer and self.census.has(Treatment.PRICES))
        if by_time and (endless := self._count(self.windows.end == NEVER)):
            words += f" With no end given, {plural(endless, 'question')} ran to the last forecast."
        protocol = replace(protocol, words={**protocol.words, "timing": words})
        return replace(self, setup=replace(self.setup, protocol=protocol, timing=timing))._filled()

    def as_scored(self) -> "Prepared":
        """A study for comparing entrants, under the timing that `score` gives each of them."""
        timing = self.setup.timing
        return self.retimed(together=False) if timing.by_answer and timing.together else self

    def first_forecasts(self) -> "Prepared":
        """The default timing, with each updated answer scored on its first forecast.

        Calibration is judged so, since stale forecasts make honest people look miscalibrated.
        Prices stay weighted by time, and a timing that the user chose stays as it is.
        """
        timing = self.setup.timing
        if not (timing.by_answer and self.census.has(Treatment.BY_TIME)):
            return self
        return replace(self, setup=replace(self.setup, timing=replace(timing, first_only=True)))

    def shown_census(self) -> Census:
        """The census of the entrants who are shown, without one who is the reference."""
        judged = self.without_reference()
        return self.census if judged.setup.shown.all() else Census.total(judged.map(_shown_census))

    def without_reference(self) -> "Prepared":
        """For pooling: a forecaster who is the reference must not be pooled with the others."""
        shown = self.setup.shown.copy()
        shown[list(self.setup.reference.rivals)] = False
        return replace(self, setup=replace(self.setup, shown=shown)) if shown.any() else self

    def notes(self) -> list[Note]:
        """What the reader and the first pass have to say."""
        notes = [*self.data.notes, *self.grouping.notes]
        timing, excluded = self.setup.timing, self.counts.excluded
        if "closes_before_opens" in excluded:
            ids = self.data.questions.filter(pl.col("closes") < pl.col("opens"))["question"]
            message = (
                f"Left out {plural(len(ids), 'question')} whose close comes before the opening: "
                f"{listing(ids.to_list(), 3)}. Mend the dates, or ignore them with --col closes="
            )
            notes.append(Note("closes_before_opens", message))
        if self.unanswered and self.in_play.any():
            fate = "are not scored" if self.protocol.before_first == "skip" else "are filled in"
            message = (
                f"Resolved questions with no forecast at all ({self.unanswered:,}) {fate}, and do "
                "not count in coverage."
            )
            notes.append(Note("unanswered_questions", message))
        if self.all_late:
            notes.append(Note("all_late", ALL_LATE))
        if "other_kind" in excluded:
            message = (
                f"{plural(excluded['other_kind'], 'row')} are of a kind that --rule "
                f"{self.protocol.rule} does not score. Choose another --rule to score those."
            )
            notes.append(Note("other_kind", message))
        unplanned = (self.windows.closes == NEVER) | timing.from_resolution
        leaky = self._count(unplanned & (self.windows.resolves < NEVER))
        if timing.mode in ("before", "fraction") and leaky:
            message = (
                f"On {plural(leaky, 'question')} the checkpoint is counted from the resolution, "
                "which can leak the outcome: questions often resolve early because they happened."
            )
            notes.append(Note("anchored_on_resolution", message))
        final = {"last": True, "before": timing.amount < DAY // 24, "fraction": timing.amount == 1}
        if self.data.priced and self.timed and final.get(timing.mode):
            message = (
                "These are final prices, which often already know the result. Score an earlier "
                "moment, such as --at 24h."
            )
            notes.append(Note("final_prices", message))
        if timing.by_answer and self.census.has(Treatment.FORM):
            notes += form_notes(self)
        return notes

    def _count(self, holds: Flags) -> int:
        return int(np.count_nonzero(holds & self.in_play))

    def _check(self, timing: Timing) -> None:
        needs_times = timing.mode == "every" or timing.checkpoint or timing.max_age < NEVER
        if not self.timed and (needs_times or self.protocol.deadline):
            raise UsageError(
                "This timing needs to know when each forecast was made, and no column says. "
                "Name one with --col time=COLUMN."
            )
        dated = self._count(self.windows.end < NEVER) or not self.in_play.any()
        if timing.mode in ("before", "fraction") and not dated:
            raise UsageError(
                "This checkpoint counts from when each question closes, and no column says. "
                "Name one with --col closes=COLUMN, or use --at +7d, a date, first or last."
            )
        apart = self.timed and not timing.together and not self.census.only(Treatment.FORM)
        uses_dates = (
            needs_times
            or self.protocol.deadline is not None
            or (timing.by_answer and self.timed and self._spans_matter(timing))
            or self.setup.reference.label == "ex ante"
            or (self.setup.reference.source in ("crowd", "rival") and apart)
            or any(name.lower() in PERIODS for name in self.protocol.by)
        )
        if uses_dates:
            self.data.require_dates()
        default = timing.by_answer or timing.mode == "once"
        if default and not self.timed and self.census.has(Treatment.FIRST):
            raise _repeats(self)

    def _spans_matter(self, timing: Timing) -> bool:
        """Whether the default timing depends on how far apart the forecasts' dates are."""
        if self.census.has(Treatment.BY_TIME, Treatment.PRICES):
            return True
        if not timing.together or self.census.only(Treatment.FORM, Treatment.SAMPLES):
            return False
        scheduled = not timing.pair and self._count(self.windows.closes < NEVER) > 0
        return scheduled or self.census.has(Treatment.FIRST)

    def _filled(self) -> "Prepared":
        """A base rate that fills gaps must be known first. Filled weights do not depend on it."""
        reference = self.setup.reference
        if (self.protocol.before_first, reference.label) != ("reference", "hindsight"):
            return self
        cells = replace(self, setup=replace(self.setup, reference=UNIFORM)).cells().own
        questions, groups = self.data.questions, self.grouping.question_group
        rates = BaseRates(questions, cells, groups[cells["question"].to_numpy()])
        reference = rates.as_forecasts(reference, cells, questions.height)
        return replace(self, setup=replace(self.setup, reference=reference))


def _on_each(
    batches: list[Batch], setup: Setup, function: Callable[..., Output], arguments: tuple[Any, ...]
) -> list[Output]:
    return in_threads(lambda batch: function(BatchScorer(copy(batch), setup), *arguments), batches)


def _shown_census(scorer: BatchScorer) -> Census:
    return Census.of(scorer.batch, scorer.setup.shown)


def find_forecaster(names: pl.Series, wanted: str, flag: str) -> str:
    """The forecaster whom the user means, whatever the letter case."""
    known = names.drop_nulls().unique(maintain_order=True).to_list()
    if (found := find_column(wanted, known)) is None:
        remedy = (
            f"Choose from {listing(known)}" if known else "Name them with --col forecaster=COLUMN"
        )
        raise UsageError(f"{flag} {quote(wanted)} is not a forecaster here. {remedy}.")
    return found


def _repeats(prepared: Prepared) -> InputError:
    data = prepared.data
    sources = prepared.batches.gather(_update_sources)
    repeats = pl.concat(
        data.parts.gather(_located, each=[some[:SHOWN_PROBLEMS] for some in sources])
    )
    place = ", ".join(data.files[:3]), data.roles.get("question")
    problems = [
        Problem(
            place[0], row, place[1], question, "was forecast in an earlier row", "Which counts?"
        )
        for row, question in repeats.sort("row").iter_rows()
    ]
    return InputError(
        f"There is no time column to say which of {plural(sum(map(len, sources)), 'repeat')} "
        "stands. Pick by row order with --at first or --at last, or tell the rows apart with "
        "--col time=COLUMN, --col forecaster=COLUMN or --col question=A+B.",
        problems,
    )


def _update_sources(batches: list[Batch]) -> Ints:
    sources = []
    for batch in batches:
        plain = batch.record is None or batch.record == RECORDS.index("answers")
        sources.append(batch.source[batch.update & plain])
    return np.sort(np.concatenate(sources))


def _located(data: Forecasts, sources: Ints) -> pl.DataFrame:
    found = data.forecasts[sources]
    return found.select("row", question=data.questions["question"].gather(found["question"]))
