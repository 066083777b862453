"""Prepared forecasts: sorted batches under a resolved protocol, which analyses share.

`prepare` makes the one pass over the whole input. `Prepared.under` and `Prepared.retimed` apply
other options to the same batches, and `Prepared.cells` scores them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints, is_constant
from brierkit.data import Counts, Forecasts, Note
from brierkit.engine.answers import Census, Treatment
from brierkit.engine.batches import Batch
from brierkit.engine.cells import BatchCells, BatchScorer, InContext, ScoringContext, score_batch
from brierkit.engine.dated import Meeting
from brierkit.engine.groups import Grouping, Rows, find_forecaster, group
from brierkit.engine.losses import resolve_rule
from brierkit.engine.notes import checkpoint_notes, dated_notes, exclusion_notes
from brierkit.engine.protocol import Protocol
from brierkit.engine.references import UNIFORM, BaseRates, Reference, resolve_reference
from brierkit.engine.resolved import ResolvedProtocol
from brierkit.engine.sorting import (
    BatchContents,
    census_of_part,
    sort_input,
)
from brierkit.engine.timing import Timing, parse_deadline, parse_timing
from brierkit.engine.timing_choice import (
    applied_timing,
    check_all_timed,
    implies_continuous,
    resolve_timing,
)
from brierkit.engine.windows import Windows, activity, exclusions, windows
from brierkit.errors import InputError, UsageError, listing
from brierkit.rules.registry import rule_of
from brierkit.runtime import (
    BATCHES_AT_ONCE,
    BLOCK,
    PARTS_AT_ONCE,
    ColumnBuffer,
    Columns,
    InMemory,
    Parts,
    in_threads,
    release_memory,
)

Output = TypeVar("Output")

MAX_FILLED_CELLS = 50_000_000


def prepare(
    data: Forecasts, protocol: Protocol, *, comparing: bool = False, pair: bool = False
) -> "Prepared":
    """Resolve the protocol on this data, and sort the forecasts into batches.

    `comparing` sets forecasters against each other, at moments that they share. With `pair`, those
    are the moments shared by the two forecasters who are shown.
    """
    return _resolve(data, protocol, comparing, pair, earlier=None)


@dataclass(frozen=True)
class Cells:
    """Every batch's cells, merged. The columns are described in `engine.cells`."""

    own: pl.DataFrame
    matched: pl.DataFrame | None  # None with no reference, or with one that goes by result row
    counts: Counts

    @classmethod
    def merge(cls, prepared: "Prepared", stream: Iterable[list[BatchCells]]) -> "Cells":
        """Concatenate batches' cells as they arrive, and add up the rows that were excluded."""
        own, matched = (ColumnBuffer(prepared.pairs, prepared.pairs > BLOCK) for _ in range(2))
        excluded = Counter[str]()
        for outputs in stream:
            own.extend([part.own for part in outputs])
            matched.extend([part.matched for part in outputs if part.matched is not None])
            excluded = sum((part.excluded for part in outputs), excluded)
            del outputs  # before the next are made
        return cls(
            _as_frame(own.columns()),
            _as_frame(matched.columns()) if matched.columns() else None,
            prepared.counts.excluding(**excluded),
        )


def _as_frame(columns: Columns) -> pl.DataFrame:
    """Make a frame in which the constant columns that are equal, as weights of 1, share memory."""
    stored: dict[object, pl.Series] = {}
    series = []
    for name, values in columns.items():
        key = (values.dtype, values[0]) if is_constant(values) else name
        if key not in stored:
            stored[key] = pl.Series(values)
        series.append(stored[key].alias(name))
    return pl.DataFrame(series)


@dataclass(frozen=True)
class Prepared(InContext):
    """Forecasts in sorted batches, under a resolved protocol. Analyses reach them through `map`."""

    data: Forecasts
    asked: Protocol  # as it was given to `prepare` or `under`
    context: ScoringContext
    grouping: Grouping
    windows: Windows
    in_play: Flags  # for each question: resolved, suited to the rule, and forecast by someone
    counts: Counts  # before any timing
    batches: Parts  # each part is a list of batches
    contents: BatchContents
    census: Census
    unanswered: int  # resolved questions that nobody forecast

    @property
    def pairs(self) -> int:
        """The number of answers: pairs of entrant and question."""
        return int(self.census.answers.sum())

    @property
    def updated_pairs(self) -> int:
        """The number of answers whose forecast changed."""
        return int(self.census.updated.sum())

    @property
    def timed(self) -> bool:
        """Whether the input says when forecasts were made."""
        return "time" in self.data.forecasts

    @property
    def all_late(self) -> bool:
        """Whether there are forecasts to score, and every one came after its question's end."""
        return not self.pairs and bool(self.in_play.any())

    @property
    def judged_by_hits(self) -> bool:
        """Whether a log's intervals are scored with no rival, so that only hit rates say much."""
        return self.protocol.numeric and self.data.has_intervals and not self.protocol.rival

    @property
    def several(self) -> bool:
        """Whether a pooled figure is over more than one entrant."""
        return bool(self.without_reference().shown.sum() > 1)

    # Passes over the batches.

    def map(self, function: Callable[..., Output], *arguments: Any) -> list[Output]:
        """Call `function(scorer, *arguments)` on each batch. There is always at least one."""
        release_memory(self.pairs)
        found = self.batches.gather(_map_batches, self.context, function, arguments)
        return [output for part in found for output in part]

    def map_parts(self, function: Callable[..., Any], *arguments: Any) -> Parts:
        """Do as `map` does, but leave each part's list of outputs where that part lies."""
        return self.batches.map(_map_batches, self.context, function, arguments)

    def stream(self, function: Callable[..., Output], *arguments: Any) -> Iterator[list[Output]]:
        """Yield the outputs of `map` a few at a time, so that they are never all held at once."""
        parts, count, step = self.batches, len(self.data.part_slices), PARTS_AT_ONCE
        if isinstance(parts, InMemory):
            parts = InMemory([[batch] for part in parts.items for batch in part])
            count, step = len(parts.items), BATCHES_AT_ONCE
        for start in range(0, count, step):
            yield replace(self, batches=parts[start : start + step]).map(function, *arguments)
        release_memory(self.pairs)

    def cells(self, function: Callable[..., BatchCells] = score_batch, *arguments: Any) -> Cells:
        """Score each batch with `function(scorer, *arguments)`, and merge the cells."""
        return Cells.merge(self, self.stream(function, *arguments))

    def concat(
        self, function: Callable[..., tuple[pl.DataFrame, Counter[str]]], *arguments: Any
    ) -> tuple[pl.DataFrame, Counts]:
        """Merge the table, and the count of excluded rows, that `function` gives for each batch."""
        outputs = self.map(function, *arguments)
        excluded = sum((rows for _, rows in outputs), Counter[str]())
        return pl.concat([table for table, _ in outputs]), self.counts.excluding(**excluded)

    def rows(self, cells: pl.DataFrame, pooled: bool = False) -> Rows:
        """Assign each cell to a result row: its group and, unless `pooled`, its forecaster."""
        return self.grouping.rows(cells["question"].to_numpy(), cells["entrant"].to_numpy(), pooled)

    def shown_census(self) -> Census:
        """Count the answers of the entrants who are shown, without one who is the reference."""
        judged = self.without_reference()
        return self.census if judged.shown.all() else Census.total(judged.map(_shown_census))

    def notes(self) -> list[Note]:
        """List the notes from reading, grouping and timing, which every result carries."""
        notes = [*self.data.notes, *self.grouping.notes]
        notes += exclusion_notes(self) + checkpoint_notes(self) + dated_notes(self)
        if self.timing.by_answer and self.census.has(Treatment.FORM):
            from brierkit.engine.forms import form_notes

            notes += form_notes(self)
        return notes

    def count_in_play(self, questions: Flags) -> int:
        """Count the marked questions that are in play."""
        return int(np.count_nonzero(questions & self.in_play))

    # The same batches under other options.

    def under(
        self, protocol: Protocol, *, comparing: bool = False, pair: bool = False
    ) -> "Prepared":
        """Return what `prepare` would for this data and another protocol.

        The batches are sorted again only if their `BatchContents` must differ.
        """
        return _resolve(self.data, protocol, comparing, pair, earlier=self)

    def retimed(self, together: bool | None = None, **timing_options: Any) -> "Prepared":
        """Apply other timing options. With neither `every` nor `at`, the timing is the default.

        `together` says whether entrants are scored at moments that they share; None keeps that.
        """
        changes: dict[str, Any] = {"every": None, "at": None, **timing_options}
        protocol = replace(self.protocol, **changes)
        if together is None:
            together = self.timing.together
        timing = resolve_timing(self, protocol, together)
        if protocol.every or protocol.at:
            record, after_close = None, protocol.after_close or "prorate"
        else:
            record, after_close = self.census.record, None
        applied = applied_timing(self, timing)
        protocol = replace(protocol, timing=record, after_close=after_close, applied_timing=applied)
        return self._with(protocol=protocol, timing=timing)._with_base_rate_filler()

    def with_follower(self, name: str) -> "Prepared":
        """Compare one of a pair at the other's moments alone, as a reference column is."""
        follower = self.grouping.entrants["name"].index_of(name)
        return self._with(timing=replace(self.timing, follower=follower))

    def as_scored(self) -> "Prepared":
        """Go from the shared moments of a comparison to the timing that `score` gives."""
        if self.timing.by_answer and self.timing.together:
            return self.retimed(together=False)
        return self

    def first_forecasts(self) -> "Prepared":
        """Score each updated answer on its first forecast, if the timing is the default.

        Calibration is judged so, since stale forecasts make honest people look miscalibrated.
        Prices stay weighted by time.
        """
        if not (self.timing.by_answer and self.census.has(Treatment.BY_TIME)):
            return self
        return self._with(timing=replace(self.timing, first_only=True))

    def showing(self, entrants: Flags) -> "Prepared":
        """Score only the marked entrants."""
        return self._with(shown=entrants)

    def without_reference(self) -> "Prepared":
        """Hide a forecaster who is the reference, so that they are not pooled with the others."""
        shown = self.shown.copy()
        shown[list(self.reference.rivals)] = False
        return self.showing(shown) if shown.any() else self

    def _with(self, **changes: Any) -> "Prepared":
        """Replace fields of the scoring context."""
        return replace(self, context=replace(self.context, **changes))

    def _with_base_rate_filler(self) -> "Prepared":
        """Work out the base rates now, if they are to fill in for missing forecasts.

        The rates depend on the cells' weights, which are the same whatever fills in.
        """
        if self.protocol.before_first != "reference" or self.reference.label != "hindsight":
            return self
        cells = self._with(reference=UNIFORM).cells().own
        questions, groups = self.data.questions, self.grouping.question_group
        rates = BaseRates(questions, cells, groups[cells["question"].to_numpy()])
        return self._with(reference=rates.as_forecasts(self.reference, cells, questions.height))


def _map_batches(
    batches: list[Batch],
    context: ScoringContext,
    function: Callable[..., Output],
    arguments: tuple[Any, ...],
) -> list[Output]:
    """Call `function` with a scorer for each batch of one part."""
    return in_threads(
        lambda batch: function(BatchScorer(copy(batch), context), *arguments), batches
    )


def _shown_census(scorer: BatchScorer) -> Census:
    return Census.of(scorer.batch, scorer.shown)


# Resolving the protocol.


def _resolve(
    data: Forecasts, asked: Protocol, comparing: bool, pair: bool, earlier: Prepared | None
) -> Prepared:
    """Resolve the rule, groups, reference and timing, reusing what still holds of `earlier`."""
    parse_timing(asked, data.timezone)  # a mistyped option should fail before the slow part
    deadline = parse_deadline(asked, data.timezone)
    active = pl.concat(data.parts.gather(activity), how="diagonal")
    answered = (active["forecasts"] > 0).to_numpy()
    forecast = data.questions if answered.all() else data.questions.filter(answered)
    protocol = resolve_rule(asked, forecast, data.has_intervals)
    scorable, counts = _scorable_questions(data, protocol, active["rows"].to_numpy())
    in_play = scorable & answered
    if protocol.transform == "log1p":
        _check_transformable(data.questions.filter(in_play))

    if earlier and earlier.contents.deadline == deadline:
        times = earlier.windows
    else:
        times = windows(data.questions, active, data.bare_dates, deadline)
    if earlier and earlier.grouping.by == protocol.by:
        grouping = earlier.grouping
    else:
        grouping = group(data, protocol.by)
    reference = resolve_reference(protocol, data, times, grouping)
    _check_filler(protocol, reference)

    # A filler stands in on the questions that nobody answered too.
    batched = in_play if protocol.before_first == "skip" or protocol.numeric else scorable
    shown = _shown_entrants(protocol, grouping, int(np.count_nonzero(batched)))
    row_reference = protocol.reference if reference.source == "row" else None
    two = tuple(np.flatnonzero(shown).tolist()) if pair and shown.sum() == 2 else ()
    contents = BatchContents(
        batched,
        deadline,
        grouping.roster.columns,
        protocol.timing,
        row_reference,
        protocol.price_of,
        Meeting.of(data, reference.rivals, two) if protocol.dates_meet_last_price else None,
    )
    if earlier and earlier.contents.serves(contents, earlier.census):
        batches, contents, census = earlier.batches, earlier.contents, earlier.census
    else:
        batches = sort_input(data, contents, active, times, grouping.roster, reference)
        census = Census.total(batches.gather(census_of_part))

    comparing = comparing or pair
    every, at = protocol.every, protocol.at
    if (comparing or reference.rivals) and every is None and at in (None, "first", "last"):
        check_all_timed(data)
    if every is None and at is None and implies_continuous(data, protocol, census):
        every = "continuous"
    resolved = ResolvedProtocol.of(
        protocol,
        by=grouping.by,
        split_by=grouping.roster.columns if grouping.splits else (),
        rival=reference.title if reference.rivals else None,
        reference_kind=reference.source,
        reference_title=reference.title,
        reference_label=reference.label,
        reference_detail=reference.explanation,
        columns=data.roles,
        example=data.example,
    )
    untimed = Prepared(
        data=data,
        asked=asked,
        context=ScoringContext(resolved, Timing("once", pair=two), reference, shown),
        grouping=grouping,
        windows=times,
        in_play=in_play,
        counts=counts,
        batches=batches,
        contents=contents,
        census=census,
        unanswered=int(np.count_nonzero(scorable & ~answered)),
    )
    return untimed.retimed(comparing, every=every, at=at)


def _scorable_questions(data: Forecasts, protocol: Protocol, rows: Ints) -> tuple[Flags, Counts]:
    """Mark the questions that the rule can score, and count the others' `rows` as excluded."""
    scorable, counts = np.ones(len(rows), np.bool_), data.counts
    for reason, applies in exclusions(data.questions, rule_of(protocol).kinds):
        if applies.any():
            left_out = scorable & applies.to_numpy()
            counts = counts.excluding(**{reason: int(rows[left_out].sum())})
            scorable &= ~left_out
    return scorable, counts


def _check_transformable(questions: pl.DataFrame) -> None:
    """Raise if log(1 + outcome) is undefined for any question."""
    if ids := questions.filter(pl.col("outcome") <= -1)["question"].to_list():
        raise InputError(
            f"--transform log1p needs outcomes above -1, unlike those of {listing(ids, 3)}. "
            "Leave them out with --where, or drop --transform."
        )


def _check_filler(protocol: Protocol, reference: Reference) -> None:
    """Raise if anything but a forecaster is to fill in for a numeric forecast."""
    by_rival = protocol.before_first == "reference" and reference.rivals
    if protocol.numeric and protocol.before_first != "skip" and not by_rival:
        raise UsageError(
            "Only a forecaster can stand in for a numeric forecast: "
            "use --before-first reference --reference NAME."
        )


def _shown_entrants(protocol: Protocol, grouping: Grouping, questions: int) -> Flags:
    """Mark the entrants whom --forecaster names, or everyone. Raise if too many would be filled."""
    names = grouping.entrants["name"]
    shown = np.ones(len(names), np.bool_)
    if protocol.forecaster:
        exact = set(names.filter(names.is_in(protocol.forecaster)))
        wanted = [
            name if name in exact else find_forecaster(names, name, "--forecaster")
            for name in protocol.forecaster
        ]
        shown = names.is_in(wanted).fill_null(False).to_numpy()
    if protocol.before_first != "skip" and int(shown.sum()) * questions > MAX_FILLED_CELLS:
        raise UsageError(
            f"--before-first would score all {questions:,} questions for {shown.sum():,} "
            f"forecasters, over the limit of {MAX_FILLED_CELLS:,} pairs. Narrow it with "
            "--forecaster or --where."
        )
    return shown
