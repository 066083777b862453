"""A batch's scored forecasts as weighted yes/no statements, from which calibration is judged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brierkit.analyses.pooled import cell_weights
from brierkit.arrays import Floats, Ints, ratio, stable_order
from brierkit.engine import BatchScorer, Protocol
from brierkit.engine.answers import Answers, Treatment
from brierkit.engine.cells import CellMeans
from brierkit.engine.steps import Spans, Steps
from brierkit.rules.registry import rule_of


@dataclass(frozen=True)
class WeightedForecasts:
    """Each scored forecast with its weight, fillers included, in order of cell and time."""

    cell: Ints  # a position in `scorer.own`
    question: Ints  # a position in the batch's windows
    forecast: Ints  # a position in the batch; -1 for a filler
    weight: Floats  # in the score
    values: Floats  # (1, forecasts) for yes/no; otherwise (width, forecasts)

    @classmethod
    def of(cls, scorer: BatchScorer, largest_weight: float) -> "WeightedForecasts":
        """Weight each forecast by its cell's weight and its share of the cell's scored time."""
        spans = scorer.spans
        ticks: NDArray[Any] = spans.end - spans.start
        if samples := scorer.moments.samples:
            spans, ticks = every_sample(samples, spans)
        values = np.atleast_2d(scorer.predictions(spans))
        if scorer.filled:
            spans, ticks, values = _with_fillers(scorer, spans, ticks, values)
        cell = np.cumsum(spans.cell_starts()) - 1
        weight = (cell_weights(scorer, largest_weight) / scorer.own.ticks)[cell] * ticks
        if weight.all():
            return cls(cell, spans.question, spans.forecast, weight, values)
        kept = weight > 0
        return cls(
            cell[kept], spans.question[kept], spans.forecast[kept], weight[kept], values[:, kept]
        )


@dataclass(frozen=True)
class Chances:
    """Statements "this has chance p", and whether it happened. A forecast may make several."""

    cell: Ints
    event: Ints  # the option or split; 0 on a yes/no question
    p: Floats
    y: Floats
    weight: Floats

    @classmethod
    def of(cls, scorer: BatchScorer, stated: WeightedForecasts, splits: bool = False) -> "Chances":
        """Make a statement of each option of each forecast.

        With `splits`, the events are "this option or an earlier one", as ranked rules score them.
        """
        p, y = stated.values, happened(scorer, stated)
        if splits and scorer.batch.kind != "binary":
            p, y = np.minimum(np.cumsum(p[:-1], axis=0), 1), np.cumsum(y[:-1], axis=0)
        weight = stated.weight * event_weight(scorer.protocol, len(stated.values))
        columns: tuple[NDArray[Any], ...] = (stated.cell, np.arange(len(p))[:, None], p, y, weight)
        return cls(*(np.broadcast_to(column, p.shape).ravel() for column in columns))


def happened(scorer: BatchScorer, stated: WeightedForecasts) -> Floats:
    """Mark each of `stated.values` with 1 if its outcome came about, and otherwise with 0."""
    # A yes/no forecast has one value, the chance of outcome 1.
    outcomes = np.array([1]) if scorer.batch.kind == "binary" else np.arange(len(stated.values))
    return np.asarray(scorer.outcome(stated.question) == outcomes[:, None], np.float64)


def weighted_pieces(
    scorer: BatchScorer, steps: Steps, cells: CellMeans, largest_weight: float
) -> tuple[Ints, Floats]:
    """Find the question of each piece of a step function, and its weight in the score.

    `cells` has at most one cell for each question, whose weight its pieces share by their length.
    A piece weighs nothing where the function does not stand, or its question has no cell.
    """
    windows = scorer.batch.windows
    per_tick = np.zeros(len(windows))
    per_tick[cells.question] = cells.share / cells.ticks
    per_tick *= windows.weight / largest_weight
    question = steps.clock.question_at(steps.edges[:-1])
    return question, per_tick[question] * np.diff(steps.edges) * steps.stands


def event_weight(protocol: Protocol, width: int) -> float:
    """Find what an option's or split's yes/no loss counts for in its question's loss."""
    if width == 1 or protocol.multi == "winner":
        return 1.0
    weight = rule_of(protocol).event_weight
    return 1.0 if weight is None else weight(width, protocol)


def every_sample(answers: Answers, spans: Spans) -> tuple[Spans, Floats]:
    """Give each of an answer's repeated samples its own span, and an equal share of the ticks.

    The engine lets one span stand for all of an answer's samples.
    """
    answer = np.searchsorted(answers.first, spans.forecast, "right") - 1
    sampled = answers.treated(Treatment.SAMPLES)[answer]
    copies = np.where(sampled, answers.size[answer], 1)
    first = np.where(sampled, answers.first[answer], spans.forecast)
    forecast = np.arange(copies.sum()) + np.repeat(first - (np.cumsum(copies) - copies), copies)
    repeated = Spans(*(np.repeat(column, copies) for column in vars(spans).values()))
    ticks = np.repeat((spans.end - spans.start) / copies, copies)
    return replace(repeated, forecast=forecast), ticks


def _with_fillers(
    scorer: BatchScorer, spans: Spans, ticks: NDArray[Any], values: Floats
) -> tuple[Spans, NDArray[Any], Floats]:
    """Add a span for each gap that --before-first fills, with the filler's mean forecast there."""
    assert scorer.filled is not None
    assert scorer.filler is not None
    gaps, _ = scorer.filled
    overlap = scorer.reference_steps(scorer.filler, values=np.atleast_2d).over(gaps)
    filled = overlap.ticks > 0
    means = np.clip(ratio(overlap.total, overlap.ticks), 0, 1)

    gaps = gaps.where(filled)
    spans = Spans(**{name: np.append(own, vars(gaps)[name]) for name, own in vars(spans).items()})
    ticks = np.append(ticks, overlap.ticks[filled])
    values = np.hstack([values, means[:, filled]])
    order = stable_order(spans.question, spans.entrant, spans.start)
    spans = Spans(**{name: column[order] for name, column in vars(spans).items()})
    return spans, ticks[order], values[:, order]
