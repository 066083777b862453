"""The ways to rate a field, and how each reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from brierkit.analyses.gaps import Estimate, cell_gaps
from brierkit.analyses.leaderboard.adjusted import HALF_TRUSTED_AT, adjusted
from brierkit.analyses.leaderboard.field import Field, Ratings
from brierkit.analyses.leaderboard.pairwise import pairwise
from brierkit.arrays import Floats
from brierkit.engine import Protocol


@dataclass(frozen=True)
class Method:
    rate: Callable[[Field], Ratings]
    crowd: Literal["mean", "median"] | None  # whose score each cell is matched with
    unit: Literal["score", "difference", "ratio"]
    words: str


def default_method(protocol: Protocol) -> str:
    return "pairwise" if protocol.numeric else "adjusted"


def _raw(field: Field) -> Ratings:
    score = field.cells["score"].to_numpy()
    mean = field.mean(score, np.zeros_like(score), field.worst, signed=False)

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = mean.limits(tail)
        return field.possible(low), field.possible(high)

    def contribution() -> Floats:
        with np.errstate(invalid="ignore"):
            return field.parts(score - field.group_mean(mean.value)[field.design.entrant])

    return Ratings(mean.value, Estimate(mean.value, limits), mean, score, contribution)


def _summed(field: Field) -> Ratings:
    gap, *possible = cell_gaps(field.cells)
    mean, weight = field.mean(gap, *possible), field.design.entrant_weight

    def limits(tail: Floats | float) -> tuple[Floats, Floats]:
        low, high = mean.limits(tail)
        return low * weight * field.scale, high * weight * field.scale

    total = Estimate(mean.value * weight * field.scale, limits)
    return Ratings(total.value, total, total, gap, lambda: gap * field.cells["weight"].to_numpy())


METHODS = {
    "adjusted": Method(
        adjusted,
        "mean",
        "score",
        "Adjusted is the score corrected for which questions one answered, when, and against "
        "whom. Rating, which sets the rank, pulls it towards the average until there is evidence: "
        f"half way at {HALF_TRUSTED_AT} questions.",
    ),
    "score": Method(
        _raw, None, "score", "Rating is the raw score, whichever questions one answered."
    ),
    "peer": Method(
        _summed,
        "mean",
        "difference",
        "Rating is one's score minus the mean score of all standing forecasts, summed over "
        "questions. A skip adds 0.",
    ),
    "median-relative": Method(
        _summed,
        "median",
        "difference",
        "Rating is one's score minus the median score of all standing forecasts, summed over "
        "questions. A skip adds 0.",
    ),
    "pairwise": Method(
        pairwise,
        None,
        "ratio",
        "Rating is relative skill: the geometric mean of one's score ratios with each forecaster "
        "on the questions both answered. Below 1 is better; the intervals are approximate.",
    ),
}
