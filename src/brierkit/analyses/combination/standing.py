"""Pooling one batch: the forecasts that stand at each moment, by each method.

Entrants who differ in a `--by` column are pooled apart.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from brierkit.analyses.chances import every_sample
from brierkit.analyses.combination.members import Weights
from brierkit.arrays import Flags, Floats, Ints, count_by, marked, ratio, stable_order
from brierkit.data import RECORD, TIME
from brierkit.engine import BatchScorer
from brierkit.engine.answers import Answers, Treatment, standing_spans
from brierkit.engine.crowd import Crowd
from brierkit.engine.moments import until_replaced
from brierkit.engine.steps import Spans
from brierkit.engine.timing import Clock, Timing, scoring_clock
from brierkit.engine.windows import NEVER
from brierkit.runtime import cached_property
from brierkit.stats import pooling


@dataclass(frozen=True)
class Pooled:
    """The pools of a batch, or of a part of the input.

    The table has a row for each stretch of time in which a pool stays the same. Its `question` is
    a row of the questions table, `group` is that of its entrants, and `source` is the latest
    member's row in their part of the input. `record` and, with times, `time` and `until` are as in
    `Forecasts`. Each method has a column `p METHOD` or `values METHOD`.
    """

    table: pl.DataFrame
    used: Ints  # the rows of the part that came into a pool
    excluded: Counter[str]  # the other rows, by reason

    @classmethod
    def concat(cls, batches: list["Pooled"]) -> "Pooled":
        """Join the batches of one part."""
        return cls(
            pl.concat([batch.table for batch in batches], how="diagonal"),
            np.concatenate([batch.used for batch in batches]),
            sum((batch.excluded for batch in batches), Counter[str]()),
        )


def pool_batch(
    scorer: BatchScorer, group: Ints, least: Ints, methods: tuple[str, ...], weights: Weights | None
) -> Pooled:
    """Pool each group's members in a batch, and count the rows that came into no pool.

    `group` is for each entrant, and is -1 for those who are left out. `least` is the fewest
    members of a pool, for each question.
    """
    batch, answers = scorer.batch, Answers.of(scorer.batch)
    clock = scoring_clock(Timing("first"), batch.windows)  # every moment, to the last forecast
    spans = _standing(scorer, answers, clock)
    tables, used = [], np.zeros(len(batch.time), np.bool_)
    of_span = group[spans.entrant]
    for each in np.unique(of_span[of_span >= 0]).tolist() or [0]:
        alone = np.count_nonzero(group == each) == 1
        pool = _Pool.of(scorer, answers, clock, spans.where(of_span == each), alone, least)
        tables.append(pool.table(methods, weights).with_columns(group=pl.lit(each)))
        used |= pool.used()
    hidden = group[batch.entrant] < 0
    excluded = Counter(
        other_forecaster=batch.count_rows(hidden), not_pooled=batch.count_rows(~used & ~hidden)
    )
    sources = batch.source[used].astype(np.int64)
    return Pooled(pl.concat(tables), sources, Counter(batch.excluded) + excluded)


def picked_spans(scorer: BatchScorer) -> Spans:
    """Let each forecast that --at first or last picks stand to the end of its question."""
    picked, clock = scorer.moments.scored, scorer.moments.clock
    return replace(picked, end=clock.bounds[1:][picked.question])


def _standing(scorer: BatchScorer, answers: Answers, clock: Clock) -> Spans:
    """Find when each forecast is in its pool."""
    if scorer.timing.mode in ("first", "last"):
        return picked_spans(scorer)
    spans = until_replaced(scorer.batch, scorer.timing, clock)
    return (standing_spans(answers, clock, spans) if scorer.timing.by_answer else spans).nonempty()


@dataclass(frozen=True)
class _Pool:
    """One group's members on a batch's questions."""

    scorer: BatchScorer
    crowd: Crowd
    p: Floats  # (lines, spans), as in `stats.pooling`
    samples: Answers | None  # if a member is the mean of some samples
    priced: Flags  # for each question: every member is a series of prices
    least: Ints  # for each question of the input: the fewest members that make a pool

    @classmethod
    def of(
        cls,
        scorer: BatchScorer,
        answers: Answers,
        clock: Clock,
        spans: Spans,
        alone: bool,
        least: Ints,
    ) -> "_Pool":
        """Gather the members. A forecaster's samples are one member, unless they are `alone`."""
        batch, timing = scorer.batch, scorer.timing
        answer = np.repeat(np.arange(len(answers.first)), answers.size)[spans.forecast]
        unpriced = ~answers.treated(Treatment.PRICES)[answer]
        priced = ~marked(spans.question[unpriced], len(batch.windows))
        if timing.by_answer:
            # With no scheduled close only a first forecast is scored, so that must be everyone's.
            spans = _from_last_entry(clock, spans, (batch.windows.closes == NEVER) & ~priced)
        elif timing.picks:
            spans = _from_last_entry(clock, spans, np.ones_like(priced))

        p, samples = np.atleast_2d(batch.prediction), None
        if timing.by_answer and answers.treated(Treatment.SAMPLES).any():
            if alone:
                spans, _ = every_sample(answers, spans)
            else:
                p, samples = answers.sample_means(p), answers
        return cls(
            scorer, Crowd(clock, spans), p.take(spans.forecast, axis=1), samples, priced, least
        )

    @cached_property
    def changes(self) -> Ints:
        """The crowd's edges at which someone enters or leaves."""
        edges, enters, leaves = self.crowd.pieces
        return np.flatnonzero(marked(enters, len(edges)) | marked(leaves, len(edges)))

    @cached_property
    def question(self) -> Ints:
        """The question of each of the crowd's pieces."""
        return self.crowd.clock.question_at(self.crowd.pieces[0][:-1])

    @cached_property
    def stands(self) -> Flags:
        """Mark the pieces that have enough members for a pool."""
        return self.crowd.size >= self.least[self.scorer.batch.windows.id[self.question]]

    def used(self) -> Flags:
        """Mark the batch's forecasts that were in the pool at some time."""
        _, enters, leaves = self.crowd.pieces
        before = np.append(0, np.cumsum(self.stands))
        forecast = self.crowd.spans.forecast[before[leaves] > before[enters]]
        used = marked(forecast, len(self.scorer.batch.time))
        return self.samples.sample_means(used.astype(np.float64)) > 0 if self.samples else used

    def table(self, methods: tuple[str, ...], weights: Weights | None) -> pl.DataFrame:
        """Build this group's rows of `Pooled.table`."""
        batch, clock = self.scorer.batch, self.crowd.clock
        edges, enters, _ = self.crowd.pieces
        kept = self.stands[self.changes[:-1]]
        piece, following = self.changes[:-1][kept], self.changes[1:][kept]
        question = self.question[piece]
        entering = np.zeros(len(edges), np.int64)
        entering[enters] = self.crowd.spans.forecast
        latest = np.maximum.accumulate(marked(enters, len(edges)) * np.arange(len(edges)))

        # A pool that moves is weighted by time, whether or not one method's value happens to.
        moving = self.priced | (count_by(question, len(self.priced)) > 1)
        as_prices = (moving & (batch.windows.closes < NEVER) | self.priced)[question] & batch.timed
        columns = {
            "question": pl.Series(batch.windows.id[question], dtype=pl.UInt32),
            "source": pl.Series(batch.source[entering[latest[piece]]]),
            "record": pl.Series(["answers", "prices"], dtype=RECORD).gather(as_prices.astype(int)),
        }
        if batch.timed:
            zero = (clock.origin - clock.bounds[:-1])[question]
            lapses = (edges[following] < clock.bounds[1:][question]) & ~np.isin(following, piece)
            columns["time"] = pl.Series(zero + edges[piece]).cast(TIME)
            columns["until"] = (
                pl.Series(zero + edges[following]).set(pl.Series(~lapses), None).cast(TIME)
            )
        for method in methods:
            p = self.pooled(method, piece, weights)
            if batch.kind == "binary":
                columns[f"p {method}"] = pl.Series(p[0])
            else:
                vectors = pl.Series(p.T.ravel()).reshape((-1, len(p)))
                columns[f"values {method}"] = vectors.cast(pl.List(pl.Float64))
        return pl.DataFrame(columns)

    def pooled(self, method: str, piece: Ints, weights: Weights | None) -> Floats:
        """Compute one method's probabilities in some of the crowd's pieces."""
        if not len(piece):
            return self.p[:, :0]
        if method == "geometric":
            return pooling.from_log_scale(self._mean_logs[:, piece])
        if method == "extremized":
            factor = pooling.extremizing_factor(self.crowd.size[piece])
            return pooling.from_log_scale(factor * self._mean_logs[:, piece])
        if method == "mean":
            p = self._mean(np.ones(len(self.crowd.spans)))
        elif method == "median":
            p = self.crowd.median(self.p).values
        elif method == "trimmed":
            p = self._trimmed_mean()
        else:
            assert weights is not None
            batch, spans = self.scorer.batch, self.crowd.spans
            time = batch.time[spans.forecast] if batch.timed else None
            p = self._mean(weights(batch.windows.id[spans.question], spans.entrant, time))
        return pooling.normalised(self._with_certainty(p)[:, piece])

    @cached_property
    def _mean_logs(self) -> Floats:
        return self.crowd.mean(pooling.log_scale(self.p)).values

    def _mean(self, weight: Floats) -> Floats:
        """Average the probabilities in each piece, by weight."""
        means = self.crowd.mean(np.vstack([self.p * weight, weight])).values
        return ratio(means[:-1], means[-1])

    def _trimmed_mean(self) -> Floats:
        """Average each line in each piece, without its highest and lowest tenth."""
        (_, enters, leaves), question = self.crowd.pieces, self.crowd.spans.question
        bounds = np.searchsorted(question, np.arange(len(self.crowd.clock.bounds)))
        means = np.empty((len(self.p), len(self.crowd.size)))
        for line, mean in zip(self.p, means, strict=True):
            # The bits of floats that are not negative sort as the floats do.
            order = stable_order(question, np.abs(line).view(np.int64))
            mean[:] = pooling.running_trimmed_means(
                line[order], enters[order], leaves[order], bounds, len(mean)
            )
        return means

    def _with_certainty(self, p: Floats) -> Floats:
        """Restore exact 0 and 1 where every member gave them, which running sums may round off."""
        for certain in (0, 1):
            if (sure := self.p == certain).any():
                p = np.where(self.crowd.mean(sure.astype(np.float64)).values == 1, certain, p)
        return p


def _from_last_entry(clock: Clock, spans: Spans, waiting: Flags) -> Spans:
    """Start the spans of the `waiting` questions no earlier than their last member came in."""
    entries = np.flatnonzero(spans.cell_starts() & waiting[spans.question])
    latest = clock.bounds[:-1].copy()
    np.maximum.at(latest, spans.question[entries], spans.start[entries])
    return replace(spans, start=np.maximum(spans.start, latest[spans.question])).nonempty()
