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
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from brierkit.arrays import Flags, Floats, Ints, marked, ratio, stable_order, sum_by, weighted
from brierkit.engine.batches import Batch, Columns
from brierkit.engine.crowd import Crowd
from brierkit.engine.losses import probability_losses
from brierkit.engine.moments import Moments, gaps, standing
from brierkit.engine.references import CROWD, UNIFORM, Reference
from brierkit.engine.resolved import ResolvedProtocol
from brierkit.engine.steps import Overlap, Runs, Spans, Steps, alone
from brierkit.engine.timing import Timing, window_clock
from brierkit.engine.windows import NEVER
from brierkit.rules.registry import PROBABILITY_KINDS
from brierkit.runtime import cached_property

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


Setup = ScoringContext


@dataclass(frozen=True)
class BatchScorer:
    """One shard under one setup. Each stage is worked out when it is first asked for."""

    batch: Batch
    setup: ScoringContext

    @property
    def protocol(self) -> ResolvedProtocol:
        """What the options came to."""
        return self.setup.protocol

    @property
    def timing(self) -> Timing:
        """The timing options, parsed."""
        return self.setup.timing

    @property
    def reference(self) -> Reference:
        """What the scores are compared with."""
        return self.setup.reference

    @property
    def shown(self) -> Flags:
        """For each entrant, whether they are scored."""
        return self.setup.shown

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.batch, self.timing)

    @cached_property
    def spans(self) -> Spans:
        """The scored spans of the entrants who are shown."""
        scored, shown = self.moments.scored, self.shown
        return scored if shown.all() else scored.where(shown[scored.entrant])

    @cached_property
    def runs(self) -> Runs:
        return Runs.of(self.spans)

    @cached_property
    def crowd(self) -> Crowd:
        return Crowd(self.moments.clock, self.moments.standing)

    def predictions(self, spans: Spans) -> Floats:
        everything = len(spans) == len(self.batch.time) and spans is self.moments.scored
        return (
            self.batch.prediction if everything else self.batch.prediction.take(spans.forecast, -1)
        )

    def losses(self, spans: Spans) -> Floats:
        """The loss of each span's forecast under each outcome: (outcomes, spans).

        A repeated sample has the mean loss of its answer's samples.
        """
        if samples := self.moments.samples:
            everything = self._losses(self.batch.prediction, np.arange(len(self.batch.time)))
            return samples.sample_means(everything).take(spans.forecast, axis=-1)
        return self._losses(self.predictions(spans), spans.forecast)

    def _losses(self, predictions: Floats, forecast: Ints) -> Floats:
        if self.batch.kind in PROBABILITY_KINDS:
            return probability_losses(self.protocol, predictions)
        from brierkit.engine.numeric import numeric_losses

        return numeric_losses(self.protocol, self.batch, forecast)

    def outcome(self, question: Ints) -> Ints:
        """Which line of `losses` came about. A numeric forecast has only that line."""
        if self.protocol.numeric:
            return np.zeros_like(question)
        return self.batch.windows.outcome.astype(np.int64).take(question)

    def happened(self, losses: Floats, question: Ints) -> Floats:
        """Pick from each column of `losses` the one for its question's actual outcome."""
        return _under_outcome(losses, self.outcome(question))

    def track(self, reference: Reference) -> Steps:
        """A reference's losses through time."""
        protocol, clock = self.protocol, self.moments.clock
        if reference.source == "rival":
            spans = self.crowd.spans.where(np.isin(self.crowd.spans.entrant, reference.rivals))
            return Steps.of(clock, spans, self.losses(spans))
        if reference.source != "crowd":
            return Steps.constant(clock, self._constant(reference))
        if samples := self.moments.samples:
            said = samples.sample_means(self.batch.prediction).take(self.crowd.spans.forecast, -1)
        else:
            said = self.predictions(self.crowd.spans)
        median = self.crowd.median(np.atleast_2d(said)).values
        if self.batch.kind == "binary":
            return self.crowd.steps(probability_losses(protocol, median[0]))
        total = median.sum(axis=0)
        rescaled = np.where(total > 0, ratio(median, total), 1 / len(median))
        return self.crowd.steps(probability_losses(protocol, rescaled))

    @cached_property
    def own(self) -> "CellMeans":
        """Each entrant's losses over their scored time, filled in as the protocol asks."""
        parts = [(self.spans, alone(self.spans, self.own_losses))]
        if self.filled:
            missing, filler = self.filled
            parts.append((missing, filler.over(missing)))
        return self.tally(*parts)

    def matched(self) -> "CellMeans | None":
        """Own losses above the reference's, over only the moments at which both stand."""
        reference, spans = self.reference, self.spans
        if reference.source in ("none", "base-rate"):
            return None
        if reference.source in ("uniform", "question"):
            return self.own.beside(self._constant(reference)[:, self.own.question])
        if reference.source == "row":
            assert self.batch.beside is not None
            given = self.batch.beside.take(spans.forecast, axis=-1)
            return self.tally(self._with(alone(spans, probability_losses(self.protocol, given))))
        return self.against(self.track(reference), members=reference.source == "crowd")

    def against(self, track: Steps, members: bool = False) -> "CellMeans":
        """Own losses above a track's. `members` says that `self.crowd` made the track."""
        known = members and self.spans is self.crowd.spans
        parts = [self._with(self.crowd.over_own_spans(track) if known else track.over(self.spans))]
        if self.filled:
            missing, filler = self.filled
            parts.append((missing, filler.beside(track).over(missing)))
        return self.tally(*parts)

    def _with(self, theirs: Overlap) -> ScoredSpans:
        both = np.empty((2 * len(theirs.total), len(self.spans)))
        weighted(self.own_losses, theirs.ticks, out=both[: len(theirs.total)])
        both[len(theirs.total) :] = theirs.total
        return self.spans, Overlap(theirs.ticks, theirs.first, both)

    def tally(self, *parts: ScoredSpans) -> "CellMeans":
        """Average any values over each cell's ticks, and weight the cell as the protocol says."""
        spans, overlap = parts[0] if len(parts) == 1 else _merged(parts)
        ticks, first, total = overlap.ticks, overlap.first, overlap.total
        if not (counted := ticks > 0).all():
            spans, kept = spans.where(counted), np.flatnonzero(counted)
            ticks, first, total = ticks.take(kept), first.take(kept), total.take(kept, axis=1)
        cells = self.runs if spans is self.spans else Runs.of(spans)
        question, entrant, forecast = map(
            cells.first, (spans.question, spans.entrant, spans.forecast)
        )
        if len(parts) > 1:
            forecast = np.maximum.reduceat(spans.forecast, cells.starts)
        ticks, share, clock = cells.ticks(ticks), np.ones(len(question)), self.moments.clock
        prorated: Flags | bool = self.timing.mode == "every" and self.protocol.after_close != "stop"
        if (by_time := self.moments.by_time) is not None and by_time.any():
            prorated = by_time.take(forecast) & (forecast >= 0)
        if np.any(prorated):
            closes = clock.bounds[:-1] + clock.scheduled
            np.divide(ticks, closes.take(question) - cells.first(first), out=share, where=prorated)
        return CellMeans(question, entrant, forecast, ticks, share, cells.total(total) / ticks)

    def table(
        self, means: "CellMeans", matched: bool = False, columns: Collection[str] = ALL_COLUMNS
    ) -> Columns:
        """Build a table of cells from mean losses, with the optional `columns` that are named.

        If `matched`, the reference's losses follow the entrant's own in `means`.
        """
        windows, size = self.batch.windows, len(means.question)
        own, theirs = np.split(means.mean, 2) if matched else (means.mean, None)
        table: Columns = {
            "question": windows.id.take(means.question),
            "entrant": means.entrant,
            "weight": means.share * windows.weight.take(means.question),
        }
        if "share" in columns:
            table["share"] = means.share
        outcomes: dict[str, Ints | int] = {"": self.outcome(means.question)}
        if "outcome_1" in columns:
            outcomes["_1"], outcomes["_2"] = _extreme_outcomes(own, theirs)
        for suffix, outcome in outcomes.items():
            if f"outcome{suffix}" in columns:
                table[f"outcome{suffix}"] = np.full(size, outcome, np.int16)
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
        """For each own cell, the share of the window with the entrant's forecast standing."""
        batch, timing, own = self.batch, self.timing, self.own
        clock = window_clock(timing, batch.windows)
        if timing.mode == "every" and not self.filled:
            return own.ticks / clock.ticks.take(own.question)
        pair = np.cumsum(batch.first) - 1
        if batch.until is None and timing.max_age == NEVER and not self.filled:
            # Nothing lapses, so an answer stands from its first forecast to the end.
            began = batch.time[batch.first].take(pair.take(own.forecast))
            left = clock.bounds[1:].take(own.question) - clock.tick(own.question, began)
            return ratio(left, clock.ticks.take(own.question))
        spans = standing(batch, Timing("every", clock.step, timing.max_age), clock)
        ticks = np.append(sum_by(pair[spans.forecast], spans.end - spans.start, len(pair)), np.nan)
        return ratio(ticks[np.append(pair, -1)[own.forecast]], clock.ticks[own.question])

    def used(self, spans: Spans) -> Flags:
        """Mark the forecasts behind these spans. One sample stands for all of its answer's."""
        used = marked(spans.forecast, len(self.batch.time))
        samples = self.moments.samples
        return samples.sample_means(used.astype(np.float64)) > 0 if samples else used

    def excluded(self) -> Counter[str]:
        """Why the rows that were not scored were not."""
        batch, timing = self.batch, self.timing
        reasons = Counter(batch.excluded)
        shown, ticks = self.shown, self.moments.clock.ticks
        checkpoint = timing.checkpoint
        if shown.all() and not checkpoint and batch.rows is None and not self.moments.samples:
            return reasons + Counter(not_at_scored_time=len(batch.time) - len(self.spans))
        left = ~self.used(self.spans)
        for reason, fine, code in (
            ("other_forecaster", shown, batch.entrant),
            ("not_open_at_checkpoint", (ticks > 0) | (not checkpoint), batch.question),
        ):
            if not fine.all():
                holds = left & ~fine.take(code)
                reasons[reason], left = batch.count_rows(holds), left ^ holds
        return reasons + Counter(not_at_scored_time=batch.count_rows(left))

    @cached_property
    def own_losses(self) -> Floats:
        return self.losses(self.spans)

    @cached_property
    def filled(self) -> tuple[Spans, Steps] | None:
        fillers = {"uniform": UNIFORM, "crowd": CROWD, "reference": self.reference}
        if (reference := fillers.get(self.protocol.before_first)) is None:
            return None
        filler = self.track(reference)
        return gaps(self.spans, np.flatnonzero(self.shown), self.timing, filler), filler

    def _constant(self, reference: Reference) -> Floats:
        return probability_losses(self.protocol, reference.by_question(self.batch))


@dataclass(frozen=True)
class CellMeans:
    """A shard's cells as arrays."""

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


def _merged(parts: tuple[ScoredSpans, ...]) -> ScoredSpans:
    spans, overlap = (
        [
            np.concatenate(arrays, axis=-1)
            for arrays in zip(*(vars(x).values() for x in side), strict=True)
        ]
        for side in zip(*parts, strict=True)
    )
    order = stable_order(*spans[:3])
    return Spans(*(a[order] for a in spans)), Overlap(*(a[..., order] for a in overlap))
