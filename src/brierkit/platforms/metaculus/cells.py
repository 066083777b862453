"""Metaculus's five scores in one batch, for each forecaster and for both aggregates.

A forecast's log mass is the log of the probability that it gave to the outcome. A piece is a
stretch of time in which the crowd's forecasts do not change.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Floats, Ints, sum_by
from brierkit.engine import BatchScorer
from brierkit.engine.batches import Batch
from brierkit.engine.crowd import Crowd
from brierkit.engine.steps import Spans
from brierkit.engine.timing import Clock
from brierkit.engine.windows import microseconds
from brierkit.platforms.metaculus.community import community
from brierkit.platforms.metaculus.context import MetaculusContext, timeline
from brierkit.platforms.metaculus.segments import CrowdSegments
from brierkit.platforms.scores import BatchScores, batch_cells
from brierkit.runtime import cached_property

SCORES = ("baseline", "peer", "spot_baseline", "spot_peer", "relative")
COVERAGE = {name: f"{name}_coverage" for name in SCORES} | {"baseline": "coverage"}
COLUMNS = (*SCORES, *COVERAGE.values())
TINY = 1e-12  # stands in for a mass of 0, which the site does not take

Figures = dict[str, Floats]


@dataclass(frozen=True)
class Peers:
    """The crowd that peer scores compare with: peer score = factor x (log mass - level)."""

    segments: CrowdSegments
    factor: Floats  # 100 x n / (n - 1) for the n forecasts in each piece, halved for numbers
    level: Floats  # the crowd's mean log mass in each piece

    @cached_property
    def lengths(self) -> Ints:
        """The length of the segment that each piece starts; 0 where the crowd is empty."""
        return self.segments.lengths(self.segments.crowd.size > 0)

    def at_spot(self, question: Ints, log_mass: Floats, spot: Ints) -> Floats:
        """Compute peer scores against the crowd's last entry strictly before the spot time.

        The score is NaN where there is no such entry.
        """
        segments, size = self.segments, self.segments.crowd.size
        latest_entry = np.maximum.accumulate(np.where(size > 0, np.arange(len(size)), 0))
        entry = latest_entry[segments.piece_at(spot - 1)]
        own = (segments.question[entry] == np.arange(len(spot))) & (size[entry] > 0)
        factor = np.where(own & (spot > segments.opens), self.factor[entry], np.nan)
        return np.asarray(factor[question] * (log_mass - self.level[entry][question]))


@dataclass(frozen=True)
class CommunityPrediction:
    """The recency-weighted prediction that relative scores compare with, in each piece."""

    segments: CrowdSegments
    level: Floats  # its log mass
    exists: Flags

    @cached_property
    def stands(self) -> Flags:
        """Whether there is a prediction in each piece, after the question has opened."""
        segments = self.segments
        return self.exists & (segments.edges[1:] > segments.opens[segments.question])

    @cached_property
    def lengths(self) -> Ints:
        """The length of the segment that each piece starts; 0 where no prediction stands."""
        return self.segments.lengths(self.stands)


@dataclass(frozen=True)
class BatchContext:
    """One batch with its part of the context, and the formulas that need both."""

    batch: Batch
    context: MetaculusContext
    clock: Clock
    spans: Spans

    @cached_property
    def moments(self) -> list[Ints]:
        """Each question's opening, close and spot time as ticks. The last may precede the clock."""
        shift, context = self.clock.bounds[:-1] - self.clock.origin, self.context
        return [
            t[self.batch.windows.id] + shift for t in (context.opens, context.closes, context.spot)
        ]

    @cached_property
    def uniform(self) -> Floats:
        """The baseline's probability of each numeric question's outcome; NaN for others."""
        return self.context.uniform[self.batch.windows.id]

    def log_mass(self, question: Ints, prediction: Floats) -> Floats:
        """Return the log of the probability that each forecast gave to the outcome."""
        outcome = self.batch.windows.outcome.astype(np.int64)[question]
        if len(prediction) == 1:
            mass = np.where(outcome, prediction[0], 1 - prediction[0])
        else:
            mass = prediction[outcome, np.arange(len(question))]
        return np.asarray(np.log(np.maximum(mass, TINY)))

    def baseline(self, question: Ints, prediction: Floats, log_mass: Floats) -> Floats:
        """Compute each forecast's baseline score.

        It is 100 x (log mass / log k + 1) for k options, and 50 x (log mass - log uniform) for a
        number.
        """
        options = 2 if len(prediction) == 1 else np.maximum((prediction > 0).sum(axis=0), 2)
        score: Floats = 100 * (log_mass / np.log(options) + 1)
        if np.isnan(self.uniform).all():
            return score
        numeric = 50 * (log_mass - np.log(self.uniform)[question])
        return np.where(np.isnan(numeric), score, numeric)

    def segments(self, crowd: Spans) -> CrowdSegments:
        """Cut the time line wherever one of the `crowd`'s forecasts starts or ends."""
        return CrowdSegments(Crowd(self.clock, crowd, least=1), self.spans, *self.moments[:2])

    def peers(self, segments: CrowdSegments, size: Floats | Ints, level: Floats) -> Peers:
        """Build the peers from the crowd's size and mean log mass in each piece."""
        unit = np.where(np.isnan(self.uniform), 100, 50)[segments.question]
        factor = np.where(size > 1, unit * size / np.maximum(size - 1, 1), 0.0)
        return Peers(segments, factor, level)

    def exported(self, rows: pl.DataFrame) -> tuple[CrowdSegments, Floats, Floats]:
        """Return a downloaded aggregate's segments, and its size and log mass in each piece."""
        place = np.full(len(self.context.opens), -1)
        place[self.batch.windows.id] = np.arange(len(self.batch.windows))
        rows = rows.filter(place[rows["question"]] >= 0)
        question = place[rows["question"]]
        start, end = (self.clock.tick(question, microseconds(rows[t])) for t in ("time", "until"))
        spans = Spans(question, question, start, end, np.arange(len(start))).where(end > start)
        segments = self.segments(spans)
        values = rows.select(pl.col("count").fill_null(0), pl.col("p").clip(TINY).log())
        size, level = segments.crowd.mean(values.to_numpy().T[:, spans.forecast]).values
        return segments, size.round(), level

    def time_averages(self, question: Ints, figures: Figures) -> Figures:
        """Divide integrals over time by the scheduled window, or for `relative` the actual one.

        Spot scores are not integrals, and stay as they are.
        """
        context, ids = self.context, self.batch.windows.id
        planned, actual = (
            np.where(context.timed, np.maximum(end - context.opens, 1), np.nan)[ids][question]
            for end in (context.planned, context.closes)
        )
        averages = {}
        for name in COLUMNS:
            if name.startswith("spot"):
                averages[name] = figures[name]
            elif name.startswith("relative"):
                averages[name] = figures[name] / actual
            else:
                averages[name] = figures[name] / planned
        return averages


def metaculus_cells(
    scorer: BatchScorer,
    context: MetaculusContext,
    exported: Mapping[str, pl.DataFrame] | None,
    brief: bool,
) -> BatchScores:
    """Compute a batch's scores and coverages, for each forecaster and for both aggregates.

    `exported` holds the aggregates that stand in for a crowd which the download lacks.
    `brief` leaves out the community prediction, and with it relative scores.
    """
    batch, (clock, spans) = scorer.batch, timeline(scorer)
    local, size = BatchContext(batch, context, clock, spans), len(batch.windows)
    prediction = np.atleast_2d(scorer.predictions(spans))
    log_mass = local.log_mass(spans.question, prediction)
    aggregates: list[Floats] = []
    if exported is None:
        peers, benchmark, aggregates = _crowd_from_pool(local, prediction, log_mass, brief)
    else:
        peers = local.peers(*local.exported(exported["geometric_mean"]))
        segments, _, level = local.exported(exported["recency_weighted"])
        benchmark = CommunityPrediction(segments, level, segments.crowd.size > 0)

    figures, used = _forecaster_figures(local, peers, benchmark, prediction, log_mass)
    first = spans.cell_starts()
    questions, entrants, parts = [spans.question[first]], [spans.entrant[first]], [figures]
    # The aggregates' codes follow the forecasters'.
    for code, values in enumerate(aggregates, len(context.bot)):
        questions.append(np.arange(size))
        entrants.append(np.full(size, code))
        parts.append(_aggregate_figures(local, peers, benchmark, values))
    question, entrant = np.concatenate(questions), np.concatenate(entrants)
    figures = {name: np.concatenate([part[name] for part in parts]) for name in COLUMNS}
    figures = local.time_averages(question, figures)
    cells, unused = batch_cells(batch, used, question, entrant, **figures)
    return cells.filter(pl.any_horizontal(pl.col(SCORES).is_not_null())), unused


def _crowd_from_pool(
    local: BatchContext, prediction: Floats, log_mass: Floats, brief: bool
) -> tuple[Peers, CommunityPrediction, list[Floats]]:
    """Compute the peers, the community prediction and each aggregate's values from the pool."""
    batch, spans = local.batch, local.spans
    ids = batch.windows.id
    pooled = local.context.pooled[ids]
    # Where the pool has no forecast at all, everyone is a peer, but there is no community.
    member = local.context.in_pool(ids[spans.question], spans.entrant) | ~pooled[spans.question]
    segments = local.segments(spans.where(member))
    crowd, question = segments.crowd, segments.question
    peers = local.peers(segments, crowd.size, crowd.mean(log_mass[None, member]).values[0])
    if brief:
        nowhere = np.zeros(len(question), np.bool_)
        return peers, CommunityPrediction(segments, np.zeros(len(question)), nowhere), []
    rows, numeric = batch.source[crowd.spans.forecast], ~np.isnan(local.uniform)
    aggregates = community(crowd, prediction[:, member], rows, numeric)
    level, exists = local.log_mass(question, aggregates[0]), (crowd.size > 0) & pooled[question]
    return peers, CommunityPrediction(segments, level, exists), aggregates


def _forecaster_figures(
    local: BatchContext,
    peers: Peers,
    benchmark: CommunityPrediction,
    prediction: Floats,
    log_mass: Floats,
) -> tuple[Figures, Ints]:
    """Integrate each forecaster's scores over time, and take their spot scores.

    Also return the forecasts that counted. A score with no coverage is NaN.
    """
    spans = local.spans
    opens, closes, spot = (moment[spans.question] for moment in local.moments)
    ticks = np.maximum(np.minimum(spans.end, closes) - np.maximum(spans.start, opens), 0)
    baseline = local.baseline(spans.question, prediction, log_mass)
    factors = peers.factor * peers.lengths
    factor = peers.segments.earned(factors)
    peer_level = peers.segments.earned(factors * peers.level)
    relative_ticks = benchmark.segments.ticks_earned(benchmark.lengths)
    community_level = benchmark.segments.earned(benchmark.level * benchmark.lengths)
    by_span = {
        "baseline": baseline * ticks,
        "peer": factor * log_mass - peer_level,
        "relative": (log_mass * relative_ticks - community_level) / np.log(2),
        "coverage": ticks,
        "peer_coverage": peers.segments.ticks_earned(peers.lengths),
        "relative_coverage": relative_ticks,
    }
    starts = spans.cell_starts()
    first, cell = np.flatnonzero(starts), np.cumsum(starts) - 1
    figures = {name: np.add.reduceat(x, first, dtype=np.float64) for name, x in by_span.items()}

    at_spot = np.flatnonzero((spans.start <= spot) & (spot < spans.end))
    spot_peer = peers.at_spot(spans.question[at_spot], log_mass[at_spot], local.moments[2])
    for name, values in (("spot_baseline", baseline[at_spot]), ("spot_peer", spot_peer)):
        figures[name] = sum_by(cell[at_spot], values, len(first))
        figures[COVERAGE[name]] = sum_by(cell[at_spot], ~np.isnan(values), len(first))
    for name, coverage in COVERAGE.items():
        figures[name][figures[coverage] == 0] = np.nan
    return figures, np.concatenate([spans.forecast[ticks > 0], spans.forecast[at_spot]])


def _aggregate_figures(
    local: BatchContext, peers: Peers, benchmark: CommunityPrediction, values: Floats
) -> Figures:
    """Score an aggregate on each question, given its values in each piece.

    Unlike a forecaster, it scores 0 rather than NaN where it has no forecast.
    """
    stands, lengths, level = benchmark.stands, benchmark.lengths, benchmark.level
    segments, size = peers.segments, len(local.uniform)
    question, spot = segments.question, local.moments[2]
    log_mass = local.log_mass(question, values)
    baseline = local.baseline(question, values, log_mass)
    ticks = np.where(stands, segments.inside(segments.edges[1:]) - segments.begins, 0)
    peer_ticks = np.where(stands, peers.lengths, 0)
    figures = {
        "baseline": baseline * ticks,
        "peer": peers.factor * (log_mass - peers.level) * peer_ticks,
        "relative": (log_mass - level) / np.log(2) * lengths,
        "coverage": ticks,
        "peer_coverage": peer_ticks,
        "relative_coverage": lengths,
    }
    piece, each = segments.piece_at(spot), np.arange(size)
    there = stands[piece] & (question[piece] == each)
    spot_peer = peers.at_spot(each, log_mass[piece], spot)
    first = np.searchsorted(question, each)
    return {name: np.add.reduceat(x, first, dtype=np.float64) for name, x in figures.items()} | {
        "spot_baseline": np.where(there, baseline[piece], 0.0),
        "spot_peer": np.where(there, np.nan_to_num(spot_peer), 0.0),
        "spot_baseline_coverage": there.astype(np.float64),
        "spot_peer_coverage": (there & ~np.isnan(spot_peer)).astype(np.float64),
    }
