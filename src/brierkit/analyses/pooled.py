"""One score over all forecasters, and how it would move under another timing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from brierkit.arrays import Floats, ratio, weighted
from brierkit.engine import BatchScorer, Prepared, ResolvedProtocol
from brierkit.engine.answers import Census, Treatment
from brierkit.engine.losses import on_reported_scale
from brierkit.stats.units import Units


@dataclass(frozen=True)
class PooledScore:
    """A score over every answer, on the scale that is shown."""

    value: float
    several_forecasters: bool


@dataclass(frozen=True)
class UnusedUpdates:
    """The updates that the default timing leaves out, on questions with no scheduled close."""

    unused: int
    forecasts: int  # used or not

    @property
    def are_most(self) -> bool:
        """Whether over half of the forecasts went unused."""
        return 2 * self.unused > self.forecasts


def without_reference_row(rows: pl.DataFrame, protocol: ResolvedProtocol) -> pl.DataFrame:
    """Drop the rows of the forecaster who is the reference, unless there are no others."""
    if not protocol.rival:
        return rows
    others = rows.filter(pl.col("forecaster").ne_missing(protocol.rival))
    return others if others.height else rows


def poolable(prepared: Prepared, cells: pl.DataFrame) -> pl.DataFrame:
    """Drop the cells of the forecaster who is the reference."""
    if not prepared.protocol.rival:
        return cells
    return cells.filter(prepared.without_reference().shown[cells["entrant"].to_numpy()])


def pooled_mean(prepared: Prepared, cells: pl.DataFrame) -> float:
    """Average the scores of these cells by weight, on the scale that is shown."""
    cells = poolable(prepared, cells)
    units = Units.of(np.zeros(cells.height, np.int64), cells["weight"].to_numpy(), 1)
    return float(on_reported_scale(units.mean(cells["score"].to_numpy()), prepared.protocol)[0])


def pooled_score(prepared: Prepared) -> PooledScore:
    """Compute the `pooled_mean` of all the prepared forecasts, without building their cells."""
    sums = prepared.without_reference().map(_loss_and_weight, largest_weight(prepared))
    loss, weight = np.sum(sums, axis=0)
    return PooledScore(
        on_reported_scale(float(ratio(loss, weight)), prepared.protocol), prepared.several
    )


def _loss_and_weight(scorer: BatchScorer, largest: float) -> tuple[float, float]:
    """Sum the weighted losses of a batch's cells, and their weights."""
    weight = cell_weights(scorer, largest)
    loss = scorer.happened(scorer.own.mean, scorer.own.question)
    return weighted(loss, weight).sum(), weight.sum()


def largest_weight(prepared: Prepared) -> float:
    """Find the largest question weight. Weights are divided by it, so that sums do not overflow."""
    return float(prepared.windows.weight.max(initial=0, where=prepared.in_play)) or 1.0


def cell_weights(scorer: BatchScorer, largest_weight: float) -> Floats:
    """Compute the weight of each of a batch's cells, relative to the largest question weight."""
    return scorer.own.share * (scorer.batch.windows.weight / largest_weight)[scorer.own.question]


def score_by_time(prepared: Prepared) -> PooledScore | None:
    """Compute the pooled score under --every continuous, unless the dates are in doubt."""
    if prepared.data.unsure_dates:
        return None
    return pooled_score(prepared.retimed(every="continuous"))


def score_of_first_forecasts(prepared: Prepared) -> PooledScore:
    """Compute the pooled score under --at first."""
    return pooled_score(prepared.retimed(at="first"))


def count_updates(prepared: Prepared) -> Census | None:
    """Count the shown answers by treatment. None unless the default timing met an update."""
    if prepared.timing.by_answer and prepared.timed and prepared.updated_pairs:
        return prepared.shown_census()
    return None


def count_unused_updates(prepared: Prepared) -> UnusedUpdates:
    """Count the forecasts that follow a first one on a question with no scheduled close."""
    census = count_updates(prepared)
    if census is None:
        return UnusedUpdates(unused=0, forecasts=0)
    unused = census.forecasts[Treatment.FIRST] - census.answers[Treatment.FIRST]
    return UnusedUpdates(int(unused), int(census.forecasts.sum()))
