"""Relative skill from pairwise comparisons, as scoringutils and the hubverse define it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from brierkit.arrays import Flags, Floats, Ints
from brierkit.runtime import LARGE_BLOCK


def log_relative_skill(forecaster: Ints, question: Ints, weight: Floats, score: Floats) -> Floats:
    """Return a value for each cell, whose weighted mean for a forecaster is their log skill.

    With T[i, j] the total score of i on the questions that j answered too,

        log skill of i = mean over j of log(T[i, j] / T[j, i]).

    In that total, a question weighs the geometric mean of the two cells' weights. Each value is the
    log skill plus the cell's first-order influence on it, so their spread gives its standard error.
    Forecasters and questions are numbered from 0, and the cells are sorted by question.
    """
    forecasters, root_weight = int(forecaster.max()) + 1, np.sqrt(weight)
    totals = np.zeros((forecasters, forecasters))
    for block in _blocks(forecaster, question, root_weight, score):
        totals += block.scores @ block.weights.T

    has_ratio = (totals > 0) & (totals.T > 0)  # not where either side scored zero
    rivals = np.maximum(has_ratio.sum(axis=1), 1)
    log_skill = _summed_log_ratios(totals, has_ratio) / rivals
    log_skill[~has_ratio.diagonal()] = -np.inf

    reciprocals = np.divide(1, totals, out=np.zeros_like(totals), where=has_ratio)
    influence = np.empty(len(forecaster))
    for block in _blocks(forecaster, question, root_weight, score):
        on_own_totals = score[block.cells] * (reciprocals @ block.weights)[block.position]
        on_rivals_totals = (reciprocals.T @ block.scores)[block.position]
        influence[block.cells] = on_own_totals - on_rivals_totals
    weight_per_rival = np.bincount(forecaster, weight) / rivals
    values: Floats = log_skill[forecaster] + influence / root_weight * weight_per_rival[forecaster]
    return values


def _summed_log_ratios(totals: Floats, has_ratio: Flags) -> Floats:
    """Sum log(T[i, j] / T[j, i]) over the j with whom each i has a ratio."""
    logs = np.log(totals, out=np.zeros_like(totals), where=has_ratio)
    return np.asarray(logs.sum(axis=1) - logs.sum(axis=0))


@dataclass(frozen=True)
class _QuestionBlock:
    """Consecutive questions as dense forecaster-by-question matrices, with 0 for no answer."""

    cells: slice
    position: tuple[Ints, Ints]  # of each of those cells in the matrices
    weights: Floats  # the square roots of the weights
    scores: Floats  # times those


def _blocks(
    forecaster: Ints, question: Ints, root_weight: Floats, score: Floats
) -> Iterator[_QuestionBlock]:
    """Lay the cells out as matrices, a block of questions at a time."""
    forecasters, questions = int(forecaster.max()) + 1, int(question[-1]) + 1
    width = 4 * LARGE_BLOCK // forecasters
    for first in range(0, questions, width):
        cells = slice(*np.searchsorted(question, [first, first + width]))
        position = forecaster[cells], question[cells] - first
        weights, scores = np.zeros((2, forecasters, min(width, questions - first)))
        weights[position] = root_weight[cells]
        scores[position] = root_weight[cells] * score[cells]
        yield _QuestionBlock(cells, position, weights, scores)
