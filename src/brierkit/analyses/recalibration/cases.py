"""The scored forecasts as arrays of cases, to which a map is fitted and by which it is judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from brierkit.analyses.chances import WeightedForecasts
from brierkit.analyses.pooled import largest_weight
from brierkit.arrays import Floats, Ints, joined, run_starts, sum_by
from brierkit.engine import BatchScorer, Prepared, Protocol
from brierkit.engine.losses import probability_losses
from brierkit.engine.windows import option_counts
from brierkit.runtime import HELD_PROBABILITIES
from brierkit.stats.sampling import systematic_weights


@dataclass(frozen=True)
class Cases:
    """Scored forecasts, each with its outcome and its weight in the score."""

    cell: Ints
    outcome: Ints  # 1 for yes, or an option's position
    weight: Floats
    width: Ints  # the number of options; 1 on a yes/no question
    # (cases,) if all are yes/no. Otherwise (options, cases), padded with NaN, in which a yes/no
    # question has the options no and yes.
    p: Floats

    @classmethod
    def concat(cls, batches: Sequence["Cases"], starts: Ints, options: bool) -> "Cases":
        """Join batches whose cells are numbered from `starts`. With `options`, `p` is a matrix."""
        p = [batch.p for batch in batches]
        if options:
            p = [np.array([1 - each, each]) if each.ndim == 1 else each for each in p]
            widest = max(map(len, p))
            p = [np.pad(e, [(0, widest - len(e)), (0, 0)], constant_values=np.nan) for e in p]
        return cls(
            cell=joined([batch.cell + start for batch, start in zip(batches, starts, strict=True)]),
            outcome=joined([batch.outcome for batch in batches]),
            weight=joined([batch.weight for batch in batches]),
            width=joined([batch.width for batch in batches]),
            p=np.concatenate(p, axis=-1),
        )

    def take(self, chosen: Ints) -> "Cases":
        """Select some cases."""
        return Cases(**{name: each.take(chosen, axis=-1) for name, each in vars(self).items()})

    def losses(self, p: Floats, protocol: Protocol) -> Floats:
        """Score these probabilities under each outcome, shaped (outcomes, cases)."""
        if p.ndim == 1:
            return probability_losses(protocol, p)
        losses = np.full(p.shape, np.nan)
        for width in np.flatnonzero(np.bincount(self.width)):
            chosen = self.width == width
            stated = p[1, chosen] if width == 1 else p[:width, chosen]
            losses[: max(width, 2), chosen] = probability_losses(protocol, stated)
        return losses


@dataclass(frozen=True)
class SampledCells:
    """Every scored cell, with as many of their cases as may be held in memory."""

    question: Ints  # for each cell, as are the next three
    entrant: Ints
    weight: Floats
    made: Ints  # when its first scored forecast was made; or else when its question opened
    sample: Cases
    whole: bool  # the sample is all of the cases
    starts: Ints  # each batch's first cell

    @classmethod
    def of(cls, prepared: Prepared) -> "SampledCells":
        """Gather every batch's cells and its share of the sample."""
        cells = max(prepared.pairs, 1)
        widest = option_counts(prepared.data.questions, 1)[prepared.in_play].max(initial=1)
        rate = max(HELD_PROBABILITIES, cells) / (cells * widest)
        batches = prepared.map(_batch_cells, largest_weight(prepared), rate)
        starts = np.cumsum([0, *(len(batch.question) for batch in batches[:-1])])
        samples = [batch.sample for batch in batches]
        return cls(
            question=joined([batch.question for batch in batches]),
            entrant=joined([batch.entrant for batch in batches]),
            weight=joined([batch.weight for batch in batches]),
            made=joined([batch.made for batch in batches]),
            sample=Cases.concat(samples, starts, any(each.p.ndim > 1 for each in samples)),
            whole=all(batch.whole for batch in batches),
            starts=starts,
        )

    @property
    def has_options(self) -> bool:
        """Whether any question has options."""
        return self.sample.p.ndim > 1

    def every_case(self, prepared: Prepared) -> Iterator[Cases]:
        """Yield all the cases, a few batches at a time. No cell is split."""
        if self.whole:
            yield self.sample
            return
        done = 0
        for batches in prepared.stream(_batch_cases, largest_weight(prepared)):
            yield Cases.concat(batches, self.starts[done : done + len(batches)], self.has_options)
            done += len(batches)


def _batch_cases(scorer: BatchScorer, largest: float) -> Cases:
    """List one batch's cases."""
    return _as_cases(scorer, WeightedForecasts.of(scorer, largest))


def _as_cases(scorer: BatchScorer, stated: WeightedForecasts) -> Cases:
    """Make cases of a batch's forecasts, and number the cells that carry weight."""
    return Cases(
        cell=np.cumsum(run_starts(stated.cell)) - 1,
        outcome=scorer.outcome(stated.question),
        weight=stated.weight,
        width=np.full(len(stated.cell), len(stated.values)),
        p=stated.values[0] if scorer.batch.kind == "binary" else stated.values,
    )


def _batch_cells(scorer: BatchScorer, largest: float, rate: float) -> SampledCells:
    """List one batch's cells, and sample at most about `rate` cases from each."""
    stated, batch = WeightedForecasts.of(scorer, largest), scorer.batch
    cases, first = _as_cases(scorer, stated), np.flatnonzero(run_starts(stated.cell))
    question, forecast = stated.question[first], stated.forecast[first]
    made = batch.windows.opens[question]
    if batch.timed:
        made = np.where(forecast < 0, made, np.maximum(made, batch.time[forecast]))
    question = batch.windows.id[question].astype(np.int64)
    entrant = scorer.own.entrant[stated.cell[first]]
    weight = sum_by(cases.cell, cases.weight, len(first))
    sample = cases
    if np.diff(first, append=len(cases.cell)).max(initial=0) > rate:
        kept = systematic_weights(cases.cell, cases.weight, question + entrant * np.sqrt(2), rate)
        sample = replace(cases, weight=kept).take(np.flatnonzero(kept))
    return SampledCells(
        question, entrant, weight, made, sample, sample is cases, np.zeros(1, np.int64)
    )
