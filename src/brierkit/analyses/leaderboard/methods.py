"""The methods of rating forecasters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from brierkit.analyses.gaps import cell_gaps
from brierkit.analyses.leaderboard.adjusted import rate_adjusted
from brierkit.analyses.leaderboard.pairwise import rate_pairwise
from brierkit.analyses.leaderboard.ratings import RatingData, Ratings
from brierkit.arrays import Floats
from brierkit.engine import Protocol
from brierkit.stats.intervals import Estimate, Tail


@dataclass(frozen=True)
class Method:
    """One way to rate, as `--method` names it."""

    name: str
    rate: Callable[[RatingData], Ratings]
    crowd: Literal["mean", "median"] | None  # the crowd's score that each cell is matched with
    unit: Literal["score", "difference", "ratio"]  # what kind of figure the rating is


def default_method(protocol: Protocol) -> str:
    """Name the method that suits the kind of forecast."""
    return "pairwise" if protocol.numeric else "adjusted"


def _rate_by_score(data: RatingData) -> Ratings:
    """Rate by the raw mean score."""
    score = data.cells["score"].to_numpy()
    mean = data.row_means(score, np.zeros_like(score), data.worst_scores, signed=False)

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        low, high = mean.limits(tail)
        return data.clip(low), data.clip(high)

    def contributions() -> Floats:
        with np.errstate(invalid="ignore"):
            return data.mean_terms(score - data.group_means(mean.value)[data.design.entrant])

    return Ratings(mean.value, Estimate(mean.value, limits), mean, score, contributions)


def _rate_by_summed_gap(data: RatingData) -> Ratings:
    """Rate by the weighted sum, over questions, of one's score minus the crowd's."""
    gap, least, most = cell_gaps(data.cells)
    mean = data.row_means(gap, least, most)

    def summed(means: Floats) -> Floats:
        return means * data.design.entrant_weight * data.weight_scale

    def limits(tail: Tail) -> tuple[Floats, Floats]:
        low, high = mean.limits(tail)
        return summed(low), summed(high)

    def contributions() -> Floats:
        return np.asarray(gap * data.cells["weight"].to_numpy())

    total = Estimate(summed(mean.value), limits)
    return Ratings(total.value, total, total, gap, contributions)


METHODS = {
    method.name: method
    for method in (
        Method("adjusted", rate_adjusted, crowd="mean", unit="score"),
        Method("score", _rate_by_score, crowd=None, unit="score"),
        Method("peer", _rate_by_summed_gap, crowd="mean", unit="difference"),
        Method("median-relative", _rate_by_summed_gap, crowd="median", unit="difference"),
        Method("pairwise", rate_pairwise, crowd=None, unit="ratio"),
    )
}
