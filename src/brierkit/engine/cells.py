"""The shard function: spans become one cell for each entrant and question.

A table of cells has these columns:

    question, entrant   rows of the questions and entrants tables
    share, weight       the cell's own weight, and that times its question's
    score, outcome      the mean loss over the scored time, and the outcome's position
    score_1, outcome_1, score_2, outcome_2
                        the same under the two outcomes that would have been most extreme

Own cells add `covered`: the share of the window with one's own forecast standing, NaN if the
cell is all filled in. Matched cells add `reference`, `reference_1` and `reference_2`.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from brierkit.arrays import Flags, Floats, Ints, marked, ratio, stable_order, sum_by, weighted
from brierkit.engine.batches import Batch, Columns
from brierkit.engine.crowd import Crowd
from brierkit.engine.losses import probability_losses
from brierkit.engine.moments import Moments, gaps, standing
from brierkit.engine.protocol import PROBABILITY_KINDS, Protocol
from brierkit.engine.references import CROWD, UNIFORM, Reference
from brierkit.engine.steps import Overlap, Runs, Spans, Steps, alone
from brierkit.engine.timing import Timing, window_clock
from brierkit.engine.windows import NEVER
from brierkit.runtime import cached_property

Part = tuple[Spans, Overlap]


@dataclass(frozen=True)
class Setup:
    """All that the first pass settled. With it, a shard is scored knowing nothing of the others."""

    protocol: Protocol
    timing: Timing
    reference: Reference
    shown: Flags  # for each entrant


@dataclass(frozen=True)
class BatchScorer:
    """One shard under one setup. Each stage is worked out when it is first asked for."""

    batch: Batch
    setup: Setup

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.batch, self.setup.timing)

    @cached_property
    def spans(self) -> Spans:
        """The scored spans of the entrants who are shown."""
        scored, shown = self.moments.scored, self.setup.shown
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
            return probability_losses(self.setup.protocol, predictions)
        from brierkit.engine.numeric import numeric_losses

        return numeric_losses(self.setup.protocol, self.batch, forecast)

    def outcome(self, question: Ints) -> Ints:
        """Which line of `losses` came about. A numeric forecast has only that line."""
        if self.setup.protocol.numeric:
            return np.zeros_like(question)
        return self.batch.windows.outcome.astype(np.int64).take(question)

    def happened(self, losses: Floats, question: Ints) -> Floats:
        """Each column's loss under the outcome that came about."""
        return losses.take(self.outcome(question) * len(question) + np.arange(len(question)))

    def track(self, reference: Reference) -> Steps:
        """A reference's losses through time."""
        protocol, clock = self.setup.protocol, self.moments.clock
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
        reference, spans = self.setup.reference, self.spans
        if reference.source in ("none", "base-rate"):
            return None
        if reference.source in ("uniform", "question"):
            return self.own.beside(self._constant(reference)[:, self.own.question])
        if reference.source == "row":
            assert self.batch.beside is not None
            given = self.batch.beside.take(spans.forecast, axis=-1)
            return self.tally(
                self._with(alone(spans, probability_losses(self.setup.protocol, given)))
            )
        return self.against(self.track(reference), members=reference.source == "crowd")

    def against(self, track: Steps, members: bool = False) -> "CellMeans":
        """Own losses above a track's. `members` says that `self.crowd` made the track."""
        known = members and self.spans is self.crowd.spans
        parts = [self._with(self.crowd.over_own_spans(track) if known else track.over(self.spans))]
        if self.filled:
            missing, filler = self.filled
            parts.append((missing, filler.beside(track).over(missing)))
        return self.tally(*parts)

    def _with(self, theirs: Overlap) -> Part:
        both = np.empty((2 * len(theirs.total), len(self.spans)))
        weighted(self.own_losses, theirs.ticks, out=both[: len(theirs.total)])
        both[len(theirs.total) :] = theirs.total
        return self.spans, Overlap(theirs.ticks, theirs.first, both)

    def tally(self, *parts: Part) -> "CellMeans":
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
        prorated: Flags | bool = (
            self.setup.timing.mode == "every" and self.setup.protocol.after_close != "stop"
        )
        if (by_time := self.moments.by_time) is not None and by_time.any():
            prorated = by_time.take(forecast) & (forecast >= 0)
        if np.any(prorated):
            closes = clock.bounds[:-1] + clock.scheduled
            np.divide(ticks, closes.take(question) - cells.first(first), out=share, where=prorated)
        return CellMeans(question, entrant, forecast, ticks, share, cells.total(total) / ticks)

    def table(self, tally: "CellMeans", matched: bool = False) -> Columns:
        """A tally of losses as a table of cells."""
        windows, size = self.batch.windows, len(tally.question)
        own, theirs = np.split(tally.mean, 2) if matched else (tally.mean, None)
        happened = self.outcome(tally.question)
        picks: dict[str, Ints | int] = {"": happened, "_1": 0, "_2": len(own) - 1}
        if len(own) > 2:
            with np.errstate(invalid="ignore"):
                gap = own if theirs is None else np.nan_to_num(own - theirs)
            picks |= {"_1": gap.argmin(axis=0), "_2": gap.argmax(axis=0)}
        columns: Columns = {
            "question": windows.id.take(tally.question),
            "entrant": tally.entrant,
            "weight": tally.share * windows.weight.take(tally.question),
            "share": tally.share,
        }
        for end, pick in picks.items():
            columns[f"outcome{end}"] = np.full(size, pick, np.int16)
            slot = None if isinstance(pick, int) else pick * size + np.arange(size)
            for name, losses in (("score", own), ("reference", theirs)):
                if losses is not None:
                    columns[name + end] = losses[pick] if slot is None else losses.take(slot)
        return columns

    def covered(self) -> Floats:
        """For each own cell, the share of the window with the entrant's forecast standing."""
        batch, timing, own = self.batch, self.setup.timing, self.own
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
        batch, timing = self.batch, self.setup.timing
        reasons = Counter(batch.excluded)
        shown, ticks = self.setup.shown, self.moments.clock.ticks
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
        fillers = {"uniform": UNIFORM, "crowd": CROWD, "reference": self.setup.reference}
        if (reference := fillers.get(self.setup.protocol.before_first)) is None:
            return None
        filler = self.track(reference)
        return gaps(self.spans, np.flatnonzero(self.setup.shown), self.setup.timing, filler), filler

    def _constant(self, reference: Reference) -> Floats:
        return probability_losses(self.setup.protocol, reference.by_question(self.batch))


@dataclass(frozen=True)
class CellMeans:
    """A shard's cells as arrays."""

    question: Ints
    entrant: Ints
    forecast: Ints  # one of the entrant's own in the cell; -1 if it is all filled in
    ticks: Ints
    share: Floats  # the cell's weight before its question's
    mean: Floats  # (values, cells)

    def beside(self, values: Floats) -> "CellMeans":
        """The cells that have these further values, which are NaN in the others."""
        both = replace(self, mean=np.concatenate([self.mean, values]))
        given = ~np.isnan(values[0])
        return both if given.all() else CellMeans(*(a[..., given] for a in vars(both).values()))


@dataclass(frozen=True)
class BatchCells:
    own: Columns
    matched: Columns | None
    excluded: Counter[str]


def score_batch(scorer: BatchScorer) -> BatchCells:
    own = scorer.table(scorer.own) | {"covered": scorer.covered()}
    both = scorer.matched()
    return BatchCells(own, scorer.table(both, matched=True) if both else None, scorer.excluded())


def _merged(parts: tuple[Part, ...]) -> Part:
    spans, overlap = (
        [
            np.concatenate(arrays, axis=-1)
            for arrays in zip(*(vars(x).values() for x in side), strict=True)
        ]
        for side in zip(*parts, strict=True)
    )
    order = stable_order(*spans[:3])
    return Spans(*(a[order] for a in spans)), Overlap(*(a[..., order] for a in overlap))
