"""The shard function: Metaculus's five scores for each forecaster and both aggregates."""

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
from brierkit.platforms.metaculus.segments import Segments
from brierkit.platforms.metaculus.setting import Setting, timeline
from brierkit.platforms.scores import Part, part
from brierkit.runtime import cached_property

SCORES = ("baseline", "peer", "spot_baseline", "spot_peer", "relative")
COVERAGE = {name: f"{name}_coverage" for name in SCORES} | {"baseline": "coverage"}
COLUMNS = (*SCORES, *COVERAGE.values())
TINY = 1e-12  # stands in for a mass of 0, which the site does not take

Figures = dict[str, Floats]


@dataclass(frozen=True)
class Peers:
    """A peer score is `factor` times the amount by which a log mass exceeds `level`."""

    segments: Segments
    factor: Floats  # in each piece, like the rest
    level: Floats

    @cached_property
    def lengths(self) -> Ints:
        return self.segments.lengths(self.segments.crowd.size > 0)

    def at_spot(self, question: Ints, log_mass: Floats, spot: Ints) -> Floats:
        """The score against the last entry strictly before the spot time, if there is one."""
        segments, size = self.segments, self.segments.crowd.size
        entry = np.maximum.accumulate(np.arange(len(size)) * (size > 0))[
            segments.piece_at(spot - 1)
        ]
        own = (segments.question[entry] == np.arange(len(spot))) & (size[entry] > 0)
        factor = np.where(own & (spot > segments.opens), self.factor[entry], np.nan)
        return np.asarray(factor[question] * (log_mass - self.level[entry][question]))


@dataclass(frozen=True)
class Sheet:
    """One shard, with its questions' moments as ticks of its clock."""

    batch: Batch
    setting: Setting
    clock: Clock
    spans: Spans

    @cached_property
    def moments(self) -> list[Ints]:
        """Each question's opening, close and spot time. The last may lie before its clock."""
        shift, setting = self.clock.bounds[:-1] - self.clock.origin, self.setting
        return [
            t[self.batch.windows.id] + shift for t in (setting.opens, setting.closes, setting.spot)
        ]

    @cached_property
    def uniform(self) -> Floats:
        return self.setting.uniform[self.batch.windows.id]

    def log_mass(self, question: Ints, prediction: Floats) -> Floats:
        outcome = self.batch.windows.outcome.astype(np.int64)[question]
        if len(prediction) == 1:
            mass = np.where(outcome, prediction[0], 1 - prediction[0])
        else:
            mass = prediction[outcome, np.arange(len(question))]
        return np.asarray(np.log(np.maximum(mass, TINY)))

    def baseline(self, question: Ints, prediction: Floats, log_mass: Floats) -> Floats:
        options = 2 if len(prediction) == 1 else np.maximum((prediction > 0).sum(axis=0), 2)
        score: Floats = 100 * (log_mass / np.log(options) + 1)
        if np.isnan(self.uniform).all():
            return score
        numeric = 50 * (log_mass - np.log(self.uniform)[question])
        return np.where(np.isnan(numeric), score, numeric)

    def segments(self, crowd: Spans) -> Segments:
        return Segments(Crowd(self.clock, crowd, least=1), self.spans, *self.moments[:2])

    def peers(self, segments: Segments, size: Floats | Ints, level: Floats) -> Peers:
        unit = np.where(np.isnan(self.uniform), 100, 50)[segments.question]
        return Peers(segments, unit * (size > 1) * size / np.maximum(size - 1, 1), level)

    def exported(self, rows: pl.DataFrame) -> tuple[Segments, Floats, Floats]:
        """One of a download's own aggregates, with its size and log mass in each piece."""
        place = np.full(len(self.setting.opens), -1)
        place[self.batch.windows.id] = np.arange(len(self.batch.windows))
        rows = rows.filter(place[rows["question"]] >= 0)
        question = place[rows["question"]]
        start, end = (self.clock.tick(question, microseconds(rows[t])) for t in ("time", "until"))
        spans = Spans(question, question, start, end, np.arange(len(start))).where(end > start)
        segments = self.segments(spans)
        values = rows.select(pl.col("count").fill_null(0), pl.col("p").clip(TINY).log())
        size, level = segments.crowd.mean(values.to_numpy().T[:, spans.forecast]).values
        return segments, size.round(), level

    def shares(self, question: Ints, figures: Figures) -> Figures:
        """Integrals over ticks become shares of the scheduled window, or of the actual one."""
        setting, ids = self.setting, self.batch.windows.id
        planned, actual = (
            np.where(setting.timed, np.maximum(end - setting.opens, 1), np.nan)[ids][question]
            for end in (setting.planned, setting.closes)
        )
        windows = {"relative": actual, "relative_coverage": actual}
        return {
            name: figures[name] / (1 if name.startswith("spot") else windows.get(name, planned))
            for name in COLUMNS
        }


def metaculus_cells(
    scorer: BatchScorer, setting: Setting, exported: Mapping[str, pl.DataFrame] | None, brief: bool
) -> Part:
    """`exported` holds the aggregates that stand in for a crowd which the download lacks.
    `brief` leaves out the community prediction, and with it relative scores."""
    batch, (clock, spans) = scorer.batch, timeline(scorer)
    sheet, ids = Sheet(batch, setting, clock, spans), batch.windows.id
    prediction = np.atleast_2d(scorer.predictions(spans))
    log_mass = sheet.log_mass(spans.question, prediction)
    aggregates = []
    if exported is None:
        pooled = setting.pooled[ids]
        # Where the pool has no forecast at all, everyone is a peer, but there is no community.
        member = setting.in_pool(ids[spans.question], spans.entrant) | ~pooled[spans.question]
        segments = sheet.segments(spans.where(member))
        crowd, question = segments.crowd, segments.question
        peers = sheet.peers(segments, crowd.size, crowd.mean(log_mass[None, member]).values[0])
        rows, numeric = batch.source[crowd.spans.forecast], ~np.isnan(sheet.uniform)
        aggregates = [] if brief else community(crowd, prediction[:, member], rows, numeric)
        level = np.zeros(len(question)) if brief else sheet.log_mass(question, aggregates[0])
        stands = (crowd.size > 0) & pooled[question] & (not brief)
    else:
        peers = sheet.peers(*sheet.exported(exported["geometric_mean"]))
        segments, _, level = sheet.exported(exported["recency_weighted"])
        stands = segments.crowd.size > 0
    stands &= segments.edges[1:] > segments.opens[segments.question]
    lengths = segments.lengths(stands)

    opens, closes, spot = (moment[spans.question] for moment in sheet.moments)
    ticks = np.maximum(np.minimum(spans.end, closes) - np.maximum(spans.start, opens), 0)
    baseline = sheet.baseline(spans.question, prediction, log_mass)
    peer_ticks, factors = peers.segments.ticks_earned(peers.lengths), peers.factor * peers.lengths
    factor, expected = (peers.segments.earned(x) for x in (factors, factors * peers.level))
    relative_ticks, community_level = (
        segments.ticks_earned(lengths),
        segments.earned(level * lengths),
    )
    starts = spans.cell_starts()
    first, cell = np.flatnonzero(starts), np.cumsum(starts) - 1
    figures = {
        "baseline": baseline * ticks,
        "peer": factor * log_mass - expected,
        "relative": (log_mass * relative_ticks - community_level) / np.log(2),
        "coverage": ticks,
        "peer_coverage": peer_ticks,
        "relative_coverage": relative_ticks,
    }
    figures = {name: np.add.reduceat(x, first, dtype=np.float64) for name, x in figures.items()}
    at_spot = np.flatnonzero((spans.start <= spot) & (spot < spans.end))
    spot_peer = peers.at_spot(spans.question[at_spot], log_mass[at_spot], sheet.moments[2])
    for name, values in (("spot_baseline", baseline[at_spot]), ("spot_peer", spot_peer)):
        figures[name] = sum_by(cell[at_spot], values, len(first))
        figures[COVERAGE[name]] = sum_by(cell[at_spot], ~np.isnan(values), len(first))
    for name, coverage in COVERAGE.items():
        figures[name][figures[coverage] == 0] = np.nan

    question, entrant = spans.question[first], spans.entrant[first]
    parts = [(question, entrant, figures)]
    everywhere = np.arange(len(ids))
    for code, values in enumerate(aggregates, len(setting.bot)):
        own = _aggregate(sheet, peers, values, stands, lengths, level)
        parts.append((everywhere, np.full(len(ids), code), own))
    question, entrant = (np.concatenate([one[side] for one in parts]) for side in (0, 1))
    figures = {name: np.concatenate([one[2][name] for one in parts]) for name in COLUMNS}
    used = np.concatenate([spans.forecast[ticks > 0], spans.forecast[at_spot]])
    cells, unscored = part(batch, used, question, entrant, **sheet.shares(question, figures))
    return cells.filter(pl.any_horizontal(pl.col(SCORES).is_not_null())), unscored


def _aggregate(
    sheet: Sheet, peers: Peers, values: Floats, stands: Flags, lengths: Ints, level: Floats
) -> Figures:
    """An aggregate has a forecast for each piece that it stands in, and scores 0 elsewhere."""
    segments, size = peers.segments, len(sheet.uniform)
    question, spot = segments.question, sheet.moments[2]
    log_mass = sheet.log_mass(question, values)
    baseline = sheet.baseline(question, values, log_mass)
    ticks = (segments.inside(segments.edges[1:]) - segments.begins) * stands
    peer_ticks = peers.lengths * stands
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
        "spot_baseline_coverage": there * 1.0,
        "spot_peer_coverage": (there & ~np.isnan(spot_peer)) * 1.0,
    }
