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

from brierkit.arrays import Flags, Ints
from brierkit.data import RECORD, Counts, Forecasts, Note, plural
from brierkit.engine.answers import RECORDS, Census, Treatment
from brierkit.engine.batches import Batch, sort_into_batches
from brierkit.engine.cells import BatchCells, BatchScorer, InContext, ScoringContext, score_batch
from brierkit.engine.dated import Meeting, with_dates_at_last_price
from brierkit.engine.groups import PERIODS, Grouping, Roster, Rows, group
from brierkit.engine.losses import resolve_rule
from brierkit.engine.protocol import Protocol
from brierkit.engine.references import UNIFORM, BaseRates, Reference, resolve_reference
from brierkit.engine.resolved import AppliedTiming, ResolvedProtocol
from brierkit.engine.timing import Timing, parse_deadline, parse_timing
from brierkit.engine.windows import DAY, NEVER, Windows, activity, exclusions, windows
from brierkit.errors import SHOWN_PROBLEMS, InputError, Problem, UsageError, listing, quote
from brierkit.readers import find_column
from brierkit.rules.registry import rule_of
from brierkit.runtime import (
    BATCHES_AT_ONCE,
    PARTS_AT_ONCE,
    ColumnBuffer,
    InMemory,
    Parts,
    in_threads,
    release_memory,
)

Output = TypeVar("Output")

MAX_FILLED_CELLS = 50_000_000
ALL_LATE = (
    "Every forecast is dated at or after its question's end. If those dates only say when a model "
    "was run, as in a backtest, ignore them with --col time="
)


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
        own, matched = ColumnBuffer(prepared.pairs), ColumnBuffer(prepared.pairs)
        excluded = Counter[str]()
        for outputs in stream:
            own.extend([part.own for part in outputs])
            matched.extend([part.matched for part in outputs if part.matched is not None])
            excluded = sum((part.excluded for part in outputs), excluded)
            del outputs  # before the next are made
        return cls(
            pl.DataFrame(own.columns()),
            pl.DataFrame(matched.columns()) if matched.columns() else None,
            prepared.counts.excluding(**excluded),
        )


@dataclass(frozen=True)
class BatchContents:
    """The choices that decide what the batches hold. No other option needs a new sort."""

    questions: Flags  # for each question: whether it is in a batch
    deadline: int
    split_by: tuple[str, ...]  # the --by columns that tell entrants apart
    record: str | None  # the kind of record that --timing imposes
    row_reference: str | None  # the reference, if it comes in the forecasts' rows
    price_of: str | None
    meeting: Meeting | None  # whose prices time the forecasts that have only a date

    def serves(self, wanted: "BatchContents", census: Census) -> bool:
        """Return whether batches with these contents and this census can stand for `wanted`."""
        # Imposing the kind of record that every answer has already changes nothing.
        imposes_nothing = wanted.record is not None and wanted.record == census.record
        return (
            np.array_equal(self.questions, wanted.questions)
            and self.deadline == wanted.deadline
            and self.split_by == wanted.split_by
            and (self.record == wanted.record or imposes_nothing)
            and wanted.row_reference in (None, self.row_reference)
            and (self.price_of, self.meeting) == (wanted.price_of, wanted.meeting)
        )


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
        notes += _exclusion_notes(self) + _checkpoint_notes(self) + _dated_notes(self)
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
        timing = _resolve_timing(self, protocol, together)
        if protocol.every or protocol.at:
            record, after_close = None, protocol.after_close or "prorate"
        else:
            record, after_close = self.census.record, None
        applied = _applied_timing(self, timing)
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
        batches = _sort_input(data, contents, active, times, grouping.roster, reference)
        census = Census.total(batches.gather(_census))

    comparing = comparing or pair
    every, at = protocol.every, protocol.at
    if (comparing or reference.rivals) and every is None and at in (None, "first", "last"):
        _check_all_timed(data)
    if every is None and at is None and _implies_continuous(data, protocol, census):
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
    for reason in data.questions.select(**exclusions(rule_of(protocol).kinds)):
        if reason.any():
            left_out = scorable & reason.to_numpy()
            counts = counts.excluding(**{reason.name: int(rows[left_out].sum())})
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


def find_forecaster(names: pl.Series, wanted: str, flag: str) -> str:
    """Return the name that matches `wanted` whatever the letter case, or raise for `flag`."""
    known = names.drop_nulls().unique(maintain_order=True).to_list()
    if (found := find_column(wanted, known)) is None:
        remedy = (
            f"Choose from {listing(known)}" if known else "Name them with --col forecaster=COLUMN"
        )
        raise UsageError(f"{flag} {quote(wanted)} is not a forecaster here. {remedy}.")
    return found


# Sorting the input.


def _sort_input(
    data: Forecasts,
    contents: BatchContents,
    active: pl.DataFrame,
    times: Windows,
    roster: Roster,
    reference: Reference,
) -> Parts:
    """Sort each part of the input into batches, where that part lies."""
    in_play = pl.Series("in_play", contents.questions)
    shapes = pl.DataFrame([active["width"], active["forecasts"], data.questions["kind"], in_play])
    questions = [(shapes[rows], times.take(rows)) for rows in data.part_slices]
    row_reference = replace(reference, forecasts=pl.DataFrame())  # the parts need only its column
    record = _record_column(data, contents.record)
    return data.parts.map(
        _sort_part, roster, row_reference, record, contents.meeting, each=questions
    )


def _sort_part(
    data: Forecasts,
    questions: tuple[pl.DataFrame, Windows],
    roster: Roster,
    reference: Reference,
    record: pl.Expr | None,
    meeting: Meeting | None,
) -> list[Batch]:
    """Give each forecast of a part its entrant, record and row reference, then sort them."""
    table = data.forecasts.with_columns(*reference.by_row(data), entrant=roster.entrant(data))
    if record is not None:
        if "record" not in table:  # a part of a large input may hold plain answers alone
            table = table.with_columns(record=pl.lit("answers", RECORD))
        table = table.with_columns(record=record)
    if meeting is not None and "time" in table:
        table = with_dates_at_last_price(table, data, questions[1].end, meeting)
    return sort_into_batches(table, *questions)


def _record_column(data: Forecasts, chosen: str | None) -> pl.Expr | None:
    """Return an expression for each row's kind of record, or None if all are plain answers.

    Without times, the kinds that need them become answers.
    """
    if chosen is None and "record" not in data.forecasts:
        return None
    record = pl.lit(chosen, RECORD) if chosen else pl.col("record")
    if "time" in data.forecasts:
        return record
    # Row order picks a form's last entry only if the user said that it is a form.
    kept = ["samples", "form"] if chosen or "record" in data.roles else ["samples"]
    return pl.when(record.is_in(kept)).then(record).otherwise(pl.lit("answers", RECORD))


def _census(batches: list[Batch]) -> Census:
    return Census.total(in_threads(lambda batch: Census.of(copy(batch)), batches))


# Resolving the timing.


def _implies_continuous(data: Forecasts, protocol: Protocol, census: Census) -> bool:
    """Return whether an option was given that makes sense only when weighting by time."""
    if "time" not in data.forecasts:
        return False
    if protocol.max_age or protocol.after_close:
        return True
    # On a form, or among samples, the only gaps are questions that were skipped.
    return protocol.before_first != "skip" and not census.only(Treatment.FORM, Treatment.SAMPLES)


def _resolve_timing(prepared: Prepared, protocol: Protocol, together: bool) -> Timing:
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


def _applied_timing(prepared: Prepared, timing: Timing) -> AppliedTiming:
    """Record the features of the data that bear on what this timing means."""
    census = prepared.census
    by_time = timing.mode == "every" or (timing.by_answer and census.has(Treatment.PRICES))
    return AppliedTiming(
        timing,
        treatments=frozenset(filter(census.has, Treatment)),
        endless_questions=prepared.count_in_play(prepared.windows.end == NEVER) if by_time else 0,
    )


def _check_timing(prepared: Prepared, timing: Timing) -> None:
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


def _depends_on_dates(prepared: Prepared, timing: Timing) -> bool:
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


def _check_all_timed(data: Forecasts) -> None:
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


def _untimed_repeats_error(prepared: Prepared) -> InputError:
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


# Notes.


def _exclusion_notes(prepared: Prepared) -> list[Note]:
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


def _dated_notes(prepared: Prepared) -> list[Note]:
    """Note the forecasts that had only a date, and were timed with their day's last price."""
    if prepared.contents.meeting is None or not (count := sum(prepared.batches.gather(_dated))):
        return []
    message = f"{plural(count, 'forecast')} with only a date took the price at that day's end."
    return [Note("dated_forecasts", message)]


def _dated(batches: list[Batch]) -> int:
    return sum(batch.dated for batch in batches)


def _checkpoint_notes(prepared: Prepared) -> list[Note]:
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
