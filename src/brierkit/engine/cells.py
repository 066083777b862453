"""Scoring one batch: its spans become one cell for each entrant and question.

`BatchScorer.table` builds every table of cells. It always has these columns:

    question, entrant   rows of the questions and entrants tables
    weight              the cell's share times its question's weight
    score               the mean loss over the scored time
    reference           in matched cells, the reference's mean loss over the same time

The others are built on request:

    share               the cell's weight before its question's
    outcome             the position of the outcome that came about
    outcome_1, outcome_2
                        the two outcomes under which the cell would have been most extreme
    score_1, score_2    the score under those; matched cells add reference_1 and reference_2
    worst               the highest score under any outcome
    least, most         in matched cells, the extremes of score minus reference over the outcomes
    covered             in own cells, the share of the window in which the entrant's forecast
                        stood; NaN if the cell is all filled in. `score_batch` adds it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import (
    Flags,
    Floats,
    Ints,
    constant,
    marked,
    ratio,
    select,
    stable_order,
    sum_by,
    weighted,
)
from brierkit.engine.batches import Batch
from brierkit.engine.crowd import Crowd
from brierkit.engine.losses import probability_losses
from brierkit.engine.moments import Moments, gaps, standing
from brierkit.engine.references import CROWD, UNIFORM, Reference
from brierkit.engine.resolved import ResolvedProtocol
from brierkit.engine.steps import Overlap, Runs, Spans, Steps, alone
from brierkit.engine.timing import Timing, window_clock
from brierkit.engine.windows import NEVER
from brierkit.rules.registry import PROBABILITY_KINDS
from brierkit.runtime import Columns, cached_property

ScoredSpans = tuple[Spans, Overlap]

# The optional columns that a scorecard needs, and those left without its intervals and coverage.
SLIM_COLUMNS = ("outcome", "outcome_1", "outcome_2")
ALL_COLUMNS = (*SLIM_COLUMNS, "share", "score_1", "score_2", "covered")


@dataclass(frozen=True)
class ScoringContext:
    """All that depends on the whole input. With it, a batch is scored without the others."""

    protocol: ResolvedProtocol
    timing: Timing
    reference: Reference
    shown: Flags  # for each entrant


class InContext:
    """Gives a class that holds a `ScoringContext` its fields as attributes."""

    context: ScoringContext

    @property
    def protocol(self) -> ResolvedProtocol:
        """What the options came to."""
        return self.context.protocol

    @property
    def timing(self) -> Timing:
        """The timing options, parsed."""
        return self.context.timing

    @property
    def reference(self) -> Reference:
        """What the scores are compared with."""
        return self.context.reference

    @property
    def shown(self) -> Flags:
        """For each entrant, whether they are scored. The others still belong to the crowd."""
        return self.context.shown


@dataclass(frozen=True)
class BatchScorer(InContext):
    """Scores one batch. Each stage is worked out when it is first asked for.

    The stages are: `moments` (which forecasts count, and when), `spans`, their `losses`, each
    cell's means (`own` and `matched`), and the `table` of cells.
    """

    batch: Batch
    context: ScoringContext

    @cached_property
    def moments(self) -> Moments:
        """The clock, and the ticks at which each forecast stands and is scored."""
        return Moments.of(self.batch, self.timing)

    @cached_property
    def spans(self) -> Spans:
        """The scored spans of the entrants who are shown."""
        scored, shown = self.moments.scored, self.shown
        return scored if shown.all() else scored.where(shown[scored.entrant])

    @cached_property
    def runs(self) -> Runs:
        """The scored spans, grouped into cells."""
        return Runs.of(self.spans)

    @cached_property
    def crowd(self) -> Crowd:
        """Every standing forecast, whether or not its entrant is shown."""
        return Crowd(self.moments.clock, self.moments.standing)

    def predictions(self, spans: Spans) -> Floats:
        """Return the forecast that stands in each span, along the last axis."""
        if spans is self.moments.scored and len(spans) == len(self.batch.time):
            return self.batch.prediction
        return self.batch.prediction.take(spans.forecast, axis=-1)

    def losses(self, spans: Spans) -> Floats:
        """Compute the loss of each span's forecast under each outcome, as (outcomes, spans).

        A repeated sample has the mean loss of its answer's samples.
        """
        if samples := self.moments.samples:
            everything = self._losses(self.batch.prediction, np.arange(len(self.batch.time)))
            return samples.sample_means(everything).take(spans.forecast, axis=-1)
        return self._losses(self.predictions(spans), spans.forecast)

    def _losses(self, predictions: Floats, forecast: Ints) -> Floats:
        """Apply the rule to predictions, which are the batch's at the positions `forecast`."""
        if self.batch.kind in PROBABILITY_KINDS:
            return probability_losses(self.protocol, predictions)
        from brierkit.engine.numeric import numeric_losses

        return numeric_losses(self.protocol, self.batch, forecast)

    def outcome(self, question: Ints) -> Ints:
        """Return the line of `losses` that came about on each question. Numbers have only one."""
        if self.protocol.numeric:
            return np.zeros_like(question)
        return select(self.batch.windows.outcome, question).astype(np.int64)

    def happened(self, losses: Floats, question: Ints) -> Floats:
        """Pick from each column of `losses` the one for its question's actual outcome."""
        return _under_outcome(losses, self.outcome(question))

    def reference_steps(
        self, reference: Reference, values: Callable[[Floats], Floats] | None = None
    ) -> Steps:
        """Return a reference's losses as a step function of time.

        Give `values` to follow something else. It maps predictions to (values, forecasts).
        """
        clock, samples = self.moments.clock, self.moments.samples
        if reference.source == "rival":
            spans = self.crowd.spans.where(np.isin(self.crowd.spans.entrant, reference.rivals))
            if values is None:
                return Steps.of(clock, spans, self.losses(spans))
            if samples:
                means = samples.sample_means(values(self.batch.prediction))
                return Steps.of(clock, spans, means.take(spans.forecast, axis=-1))
            return Steps.of(clock, spans, values(self.predictions(spans)))
        values = values or partial(probability_losses, self.protocol)
        if reference.source == "crowd":
            return self.crowd.steps(values(self._crowd_median()))
        return Steps.constant(clock, values(reference.by_question(self.batch)))

    def _crowd_median(self) -> Floats:
        """Return the median forecast in each of the crowd's pieces, rescaled to sum to 1."""
        spans = self.crowd.spans
        if samples := self.moments.samples:
            predictions = samples.sample_means(self.batch.prediction).take(spans.forecast, -1)
        else:
            predictions = self.predictions(spans)
        median = self.crowd.median(np.atleast_2d(predictions)).values
        if self.batch.kind == "binary":
            return np.asarray(median[0])
        total = median.sum(axis=0)
        return np.where(total > 0, ratio(median, total), 1 / len(median))

    @cached_property
    def own(self) -> "CellMeans":
        """Each entrant's mean losses over their scored time, filled in as the protocol asks."""
        parts = [(self.spans, alone(self.spans, self.own_losses))]
        if self.filled:
            missing, filler = self.filled
            parts.append((missing, filler.over(missing)))
        return self.cell_means(*parts)

    def matched(self) -> "CellMeans | None":
        """Average own and reference losses over only the moments at which both stand.

        Return None with no reference, or with the base rate, which depends on the result's rows.
        """
        reference, spans = self.reference, self.spans
        if reference.source in ("none", "base-rate"):
            return None
        if reference.source in ("uniform", "question"):
            losses = probability_losses(self.protocol, reference.by_question(self.batch))
            return self.own.beside(losses[:, self.own.question])
        if reference.source == "row":
            assert self.batch.row_reference is not None
            given = self.batch.row_reference.take(spans.forecast, axis=-1)
            losses = probability_losses(self.protocol, given)
            return self.cell_means(self._beside_own(alone(spans, losses)))
        return self.against(self.reference_steps(reference), members=reference.source == "crowd")

    def against(self, reference_steps: Steps, members: bool = False) -> "CellMeans":
        """Average own losses and a step function's over the moments at which both stand.

        `members` says that `self.crowd` made the function, which spares a search for its pieces.
        """
        if members and self.spans is self.crowd.spans:
            overlap = self.crowd.over_own_spans(reference_steps)
        else:
            overlap = reference_steps.over(self.spans)
        parts = [self._beside_own(overlap)]
        if self.filled:
            missing, filler = self.filled
            parts.append((missing, filler.beside(reference_steps).over(missing)))
        return self.cell_means(*parts)

    def _beside_own(self, theirs: Overlap) -> ScoredSpans:
        """Stack own losses above another's totals, over the ticks at which the other stands."""
        both = np.empty((2 * len(theirs.total), len(self.spans)))
        weighted(self.own_losses, theirs.ticks, out=both[: len(theirs.total)])
        both[len(theirs.total) :] = theirs.total
        return self.spans, Overlap(theirs.ticks, theirs.first, both)

    def cell_means(self, *parts: ScoredSpans) -> "CellMeans":
        """Average values over each cell's ticks, and weight the cell as the protocol says.

        The parts are the entrants' own spans and, where there is a filler, those that it fills.
        """
        spans, overlap = parts[0] if len(parts) == 1 else _merge_in_order(parts)
        ticks, first, total = overlap.ticks, overlap.first, overlap.total
        if not (counted := ticks > 0).all():
            spans, kept = spans.where(counted), np.flatnonzero(counted)
            ticks, first, total = ticks.take(kept), first.take(kept), total.take(kept, axis=1)
        cells = self.runs if spans is self.spans else Runs.of(spans)
        question, entrant = cells.first(spans.question), cells.first(spans.entrant)
        if len(parts) == 1:
            forecast = cells.first(spans.forecast)
        else:  # a filled span has -1
            forecast = np.maximum.reduceat(spans.forecast, cells.starts)
        ticks, share = cells.ticks(ticks), constant(1.0, len(question))
        if np.any(prorated := self._prorated(forecast)):
            # The ticks that were scored, over those from the first of them to the scheduled close.
            clock, share = self.moments.clock, np.ones(len(question))
            closes = clock.bounds[:-1] + clock.scheduled
            np.divide(ticks, closes.take(question) - cells.first(first), out=share, where=prorated)
        return CellMeans(question, entrant, forecast, ticks, share, cells.total(total) / ticks)

    def _prorated(self, forecast: Ints) -> Flags | bool:
        """Mark the cells, given a forecast from each, that count in proportion to their time."""
        by_time = self.moments.by_time
        if by_time is not None and by_time.any():
            return np.asarray(by_time.take(forecast) & (forecast >= 0))
        return self.timing.mode == "every" and self.protocol.after_close != "stop"

    def cell_ids(self, means: "CellMeans") -> Columns:
        """Identify cells by their `question` in the whole input, and their `entrant`."""
        return {"question": select(self.batch.windows.id, means.question), "entrant": means.entrant}

    def table(
        self, means: "CellMeans", matched: bool = False, columns: Collection[str] = ALL_COLUMNS
    ) -> Columns:
        """Build a table of cells from mean losses, with the optional `columns` that are named.

        If `matched`, the reference's losses follow the entrant's own in `means`.
        """
        windows, size = self.batch.windows, len(means.question)
        own, theirs = np.split(means.mean, 2) if matched else (means.mean, None)
        table: Columns = {
            **self.cell_ids(means),
            "weight": means.share * select(windows.weight, means.question),
        }
        if "share" in columns:
            table["share"] = means.share
        outcomes: dict[str, Ints | int] = {"": self.outcome(means.question)}
        if "outcome_1" in columns:
            outcomes["_1"], outcomes["_2"] = _extreme_outcomes(own, theirs)
        for suffix, outcome in outcomes.items():
            if f"outcome{suffix}" in columns:
                table[f"outcome{suffix}"] = np.broadcast_to(np.asarray(outcome, np.int16), size)
            if not suffix or f"score{suffix}" in columns:
                table[f"score{suffix}"] = _under_outcome(own, outcome)
                if theirs is not None:
                    table[f"reference{suffix}"] = _under_outcome(theirs, outcome)
        if "worst" in columns:
            table["worst"] = own.max(axis=0)
        if theirs is not None and "least" in columns:
            with np.errstate(invalid="ignore"):
                differences = own - theirs
            table["least"], table["most"] = differences.min(axis=0), differences.max(axis=0)
        return table

    def covered(self) -> Floats:
        """Compute each own cell's share of the window in which the entrant's forecast stood."""
        batch, timing, own = self.batch, self.timing, self.own
        if not batch.timed and not self.filled and timing.max_age == NEVER:
            return constant(1.0, len(own.question))
        clock = window_clock(timing, batch.windows)
        if timing.mode == "every" and not self.filled:
            return own.ticks / clock.ticks.take(own.question)
        answer = np.cumsum(batch.first) - 1
        if batch.until is None and timing.max_age == NEVER and not self.filled:
            # Nothing lapses, so an answer stands from its first forecast to the end.
            began = batch.time[batch.first].take(answer.take(own.forecast))
            left = clock.bounds[1:].take(own.question) - clock.tick(own.question, began)
            return ratio(left, clock.ticks.take(own.question))
        spans = standing(batch, Timing("every", clock.step, timing.max_age), clock)
        # The entry at -1 is for cells that are all filled in.
        ticks = np.append(
            sum_by(answer[spans.forecast], spans.end - spans.start, len(answer)), np.nan
        )
        return ratio(ticks[np.append(answer, -1)[own.forecast]], clock.ticks[own.question])

    def used(self, spans: Spans) -> Flags:
        """Mark the forecasts behind these spans. One sample stands for all of its answer's."""
        used = marked(spans.forecast, len(self.batch.time))
        samples = self.moments.samples
        return samples.sample_means(used.astype(np.float64)) > 0 if samples else used

    def excluded(self) -> Counter[str]:
        """Count the input rows that were not scored, by the first reason that applies."""
        batch, shown, checkpoint = self.batch, self.shown, self.timing.checkpoint
        reasons = Counter(batch.excluded)
        if shown.all() and not checkpoint and batch.rows is None and not self.moments.samples:
            return reasons + Counter(not_at_scored_time=len(batch.time) - len(self.spans))
        unused = ~self.used(self.spans)
        if not shown.all():
            hidden = unused & ~shown.take(batch.entrant)
            reasons["other_forecaster"] = batch.count_rows(hidden)
            unused &= ~hidden
        if checkpoint and not (is_open := self.moments.clock.ticks > 0).all():
            closed = unused & ~is_open.take(batch.question)
            reasons["not_open_at_checkpoint"] = batch.count_rows(closed)
            unused &= ~closed
        return reasons + Counter(not_at_scored_time=batch.count_rows(unused))

    @cached_property
    def own_losses(self) -> Floats:
        """The `losses` of the scored spans."""
        return self.losses(self.spans)

    @property
    def filler(self) -> Reference | None:
        """What --before-first puts in place of a missing forecast, if anything."""
        fillers = {"uniform": UNIFORM, "crowd": CROWD, "reference": self.reference}
        return fillers.get(self.protocol.before_first)

    @cached_property
    def filled(self) -> tuple[Spans, Steps] | None:
        """The spans in which an entrant has no forecast, and the filler's losses; or None."""
        if self.filler is None:
            return None
        losses = self.reference_steps(self.filler)
        return gaps(self.spans, np.flatnonzero(self.shown), self.timing, losses), losses


@dataclass(frozen=True)
class CellMeans:
    """The time-weighted mean of some values in each of a batch's cells."""

    question: Ints
    entrant: Ints
    forecast: Ints  # one of the entrant's own in the cell; -1 if it is all filled in
    ticks: Ints
    share: Floats  # the cell's weight before its question's
    mean: Floats  # (values, cells)

    def where(self, chosen: Flags) -> "CellMeans":
        """Keep the marked cells."""
        if chosen.all():
            return self
        return CellMeans(*(values[..., chosen] for values in vars(self).values()))

    def beside(self, values: Floats) -> "CellMeans":
        """Append further lines of values, and keep the cells in which they are not NaN."""
        return replace(self, mean=np.concatenate([self.mean, values])).where(~np.isnan(values[0]))


@dataclass(frozen=True)
class BatchCells:
    """One batch's tables of cells, and its excluded input rows by reason."""

    own: Columns
    matched: Columns | None
    excluded: Counter[str]

    def where(self, own: Flags, matched: Flags | None = None) -> "BatchCells":
        """Keep the marked own cells and, if `matched` is given, the marked matched cells."""
        kept = replace(self, own={name: values[own] for name, values in self.own.items()})
        if self.matched is None or matched is None:
            return kept
        return replace(
            kept, matched={name: values[matched] for name, values in self.matched.items()}
        )


def score_batch(scorer: BatchScorer, columns: Collection[str] = ALL_COLUMNS) -> BatchCells:
    """Build a batch's own cells, and those matched with the reference, with optional `columns`."""
    own = scorer.table(scorer.own, columns=columns)
    if "covered" in columns:
        own["covered"] = scorer.covered()
    means = scorer.matched()
    matched = None if means is None else scorer.table(means, matched=True, columns=columns)
    return BatchCells(own, matched, scorer.excluded())


def cell_table(
    batch: Batch, question: Ints, entrant: Ints, /, **figures: NDArray[Any]
) -> pl.DataFrame:
    """Build a table of cells from figures worked out elsewhere, such as a platform's.

    `question` holds positions in the batch, and becomes rows of the questions table. NaN is null.
    """
    keys = {"question": batch.windows.id[question], "entrant": entrant}
    return pl.DataFrame(keys | figures, nan_to_null=True)


def _under_outcome(losses: Floats, outcome: Ints | int) -> Floats:
    """Pick one loss from each column of (outcomes, columns)."""
    if isinstance(outcome, int):
        return np.asarray(losses[outcome])
    return losses.take(outcome * len(outcome) + np.arange(len(outcome)))


def _extreme_outcomes(own: Floats, theirs: Floats | None) -> tuple[Ints | int, Ints | int]:
    """Find each cell's two outcomes with the least and the most loss, less the reference's.

    With at most two outcomes, they are simply the first and the last.
    """
    if len(own) <= 2:
        return 0, len(own) - 1
    with np.errstate(invalid="ignore"):
        differences = own if theirs is None else np.nan_to_num(own - theirs)
    return differences.argmin(axis=0), differences.argmax(axis=0)


def _merge_in_order(parts: tuple[ScoredSpans, ...]) -> ScoredSpans:
    """Concatenate spans and their overlaps, sorted by question, entrant and start."""

    def concatenate(records: Sequence[Spans | Overlap]) -> list[NDArray[Any]]:
        fields = zip(*(vars(record).values() for record in records), strict=True)
        return [np.concatenate(arrays, axis=-1) for arrays in fields]

    spans = concatenate([spans for spans, _ in parts])
    overlap = concatenate([overlap for _, overlap in parts])
    order = stable_order(*spans[:3])
    return Spans(*(a[order] for a in spans)), Overlap(*(a[..., order] for a in overlap))
