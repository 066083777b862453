"""A shard's scored forecasts as weighted yes/no statements, from which calibration is judged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from brierkit.analyses.pooled import cell_weights as cell_weights
from brierkit.arrays import Floats, Ints, ratio, stable_order
from brierkit.engine import BatchScorer, Protocol
from brierkit.engine.answers import Answers, Treatment
from brierkit.engine.steps import Spans
from brierkit.rules.registry import rule_of


@dataclass(frozen=True)
class Stated:
    """Each scored forecast, stand-ins included, in order of cell and time."""

    cell: Ints  # a position in `scorer.own`
    question: Ints  # a position in the shard's windows
    weight: Floats  # in the score
    values: Floats  # (1, forecasts) for yes/no; otherwise (width, forecasts)

    @classmethod
    def of(cls, scorer: BatchScorer, largest_weight: float) -> "Stated":
        own, spans = scorer.own, scorer.spans
        values = np.atleast_2d(scorer.predictions(spans))
        ticks: NDArray[Any] = spans.end - spans.start
        if samples := scorer.moments.samples:
            spans, ticks = _every_sample(samples, spans)
            values = np.atleast_2d(scorer.predictions(spans))
        if scorer.setup.protocol.before_first != "skip":
            missing, more_ticks, more_values = _stand_ins(scorer)
            spans = Spans(*map(np.append, vars(spans).values(), vars(missing).values()))
            order = stable_order(spans.question, spans.entrant, spans.start)
            spans = Spans(*(column[order] for column in vars(spans).values()))
            values, ticks = np.hstack([values, more_values]), np.append(ticks, more_ticks)
            values, ticks = values[:, order], ticks[order]
        cell = np.cumsum(spans.cell_starts()) - 1
        weight = (cell_weights(scorer, largest_weight) / own.ticks)[cell] * ticks
        stated = cls(cell, spans.question, weight, values)
        return stated if weight.all() else cls(*(a[..., weight > 0] for a in vars(stated).values()))


@dataclass(frozen=True)
class Chances:
    """Statements "this has chance p", and whether it happened. A forecast may make several."""

    cell: Ints
    event: Ints  # the option or split; 0 on a yes/no question
    p: Floats
    y: Floats
    weight: Floats

    @classmethod
    def of(cls, scorer: BatchScorer, stated: Stated, splits: bool = False) -> "Chances":
        """With `splits`, the events are "this option or an earlier one", as ranked rules score."""
        p, y = stated.values, happened(scorer, stated)
        if splits and scorer.batch.kind != "binary":
            p, y = np.minimum(np.cumsum(p[:-1], axis=0), 1), np.cumsum(y[:-1], axis=0)
        weight = stated.weight * event_weight(scorer.setup.protocol, len(stated.values))
        columns: tuple[NDArray[Any], ...] = (stated.cell, np.arange(len(p))[:, None], p, y, weight)
        return cls(*(np.broadcast_to(column, p.shape).ravel() for column in columns))


def happened(scorer: BatchScorer, stated: Stated) -> Floats:
    """1 or 0 beside each of `stated.values`."""
    options = np.arange(len(stated.values))[:, None] + (scorer.batch.kind == "binary")
    return np.asarray(scorer.outcome(stated.question) == options, np.float64)


def event_weight(protocol: Protocol, width: int) -> float:
    """What an option's or split's yes/no loss counts for in its question's loss."""
    if width == 1 or protocol.multi == "winner":
        return 1.0
    weight = rule_of(protocol).event_weight
    return 1.0 if weight is None else weight(width, protocol)


def _every_sample(answers: Answers, spans: Spans) -> tuple[Spans, Floats]:
    """A span for each of an answer's repeated samples, where one stood for all, and its share of
    that one's ticks.
    """
    answer = np.searchsorted(answers.first, spans.forecast, "right") - 1
    sampled = answers.treated(Treatment.SAMPLES)[answer]
    copies = np.where(sampled, answers.size[answer], 1)
    first = np.where(sampled, answers.first[answer], spans.forecast)
    forecast = np.arange(copies.sum()) + np.repeat(first - (np.cumsum(copies) - copies), copies)
    repeated = Spans(*(np.repeat(column, copies) for column in vars(spans).values()))
    return replace(repeated, forecast=forecast), np.repeat(
        (spans.end - spans.start) / copies, copies
    )


def _stand_ins(scorer: BatchScorer) -> tuple[Spans, Ints, Floats]:
    """The gaps that are filled, their scored ticks, and the mean forecast that fills each."""
    # The engine tracks a filler's losses. Under this rule they give its probabilities back.
    protocol = replace(scorer.setup.protocol, rule="brier", multi="winner", scale="0-1")
    filled = replace(scorer, setup=replace(scorer.setup, protocol=protocol)).filled
    assert filled is not None
    missing, filler = filled
    chances = 1 - np.sqrt(filler.values[int(scorer.batch.kind == "binary") :])
    overlap = replace(filler, values=chances).over(missing)
    stands = overlap.ticks > 0
    means = np.clip(ratio(overlap.total, overlap.ticks), 0, 1)
    return missing.where(stands), overlap.ticks[stands], means[:, stands]
