"""Batch functions that score entrants against the crowd's scores, or against each other.

Their cells have few of the optional columns that `engine.cells` describes. Own cells have
`covered`, matched cells have `least` and `most`, and under the log rule both have `worst`.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from brierkit.arrays import Flags, Floats, marked, ratio, run_ends, run_starts
from brierkit.engine.cells import BatchCells, BatchScorer, CellMeans, ScoringContext
from brierkit.engine.moments import standing
from brierkit.engine.references import Reference
from brierkit.engine.steps import Steps
from brierkit.engine.timing import scoring_clock
from brierkit.rules.registry import rule_of
from brierkit.runtime import Columns

# What stands in the crowd's scores for an infinite log loss that did not come about: a 0.1% miss.
LOG_LOSS_CAP = 6.9


def own_cells(scorer: BatchScorer) -> BatchCells:
    """Score each entrant's own forecasts, matched with nothing."""
    own = _table(scorer, scorer.own) | {"covered": scorer.covered().astype(np.float32)}
    return BatchCells(own, None, scorer.excluded())


def ranking_cells(
    scorer: BatchScorer,
    as_scored: ScoringContext,
    crowd: Literal["mean", "median"] | None,
    with_expected_gap: bool,
) -> BatchCells:
    """Build own cells as `score` times them and, as matched cells, those that a rating rests on.

    The latter are matched with the `crowd`'s mean or median score. With no `crowd` they stand
    alone, and are left out if they equal the own cells. `with_expected_gap` adds that column to
    them, which needs probabilities and nothing filled in.
    """
    same_timing = as_scored.timing == scorer.timing
    cells = own_cells(scorer if same_timing else BatchScorer(scorer.batch, as_scored))
    if crowd is not None:
        return replace(cells, matched=_against_crowd(scorer, crowd, with_expected_gap))
    if same_timing:
        return cells
    return replace(cells, matched=_table(scorer, scorer.own))


def _against_crowd(
    scorer: BatchScorer, average: Literal["mean", "median"], with_expected_gap: bool
) -> Columns:
    """Match each cell with the average score of all the forecasts that stood at the same moments.

    A matched cell's share is that of its question's whole window, so late entry earns less.
    """
    protocol, crowd, timeline = scorer.protocol, scorer.crowd, scorer.moments.clock
    if protocol.before_first in ("uniform", "reference"):
        crowd = replace(crowd, least=1)  # whoever is filled in makes the second
    everyone_is_scored = scorer.spans is crowd.spans
    losses = scorer.own_losses if everyone_is_scored else scorer.losses(crowd.spans)
    if rule_of(protocol).infinite_on_sure_miss:
        losses = _capped(losses)
    crowd_losses = crowd.median(losses) if average == "median" else crowd.mean(losses)
    means = scorer.against(crowd_losses, everyone_is_scored)
    window = timeline.ticks if protocol.after_close == "stop" else timeline.scheduled
    means = replace(means, share=means.ticks / window.take(means.question))
    matched = _table(scorer, means, matched=True)
    if with_expected_gap:
        matched["expected_gap"] = _expected_gap(scorer, crowd_losses)
    return matched


def _expected_gap(scorer: BatchScorer, crowd_losses: Steps) -> Floats:
    """Return each matched cell's expected score minus the crowd's, were the median forecast right.

    That is Σ over outcomes of median chance × (own loss − crowd's loss), averaged over time.
    """
    crowd, spans = scorer.crowd, scorer.spans
    chances = crowd.median(np.atleast_2d(scorer.predictions(crowd.spans))).values
    if scorer.batch.kind == "binary":
        chances = np.concatenate([1 - chances, chances])
    else:
        total = chances.sum(axis=0)
        chances = np.where(total > 0, ratio(chances, total), 1 / len(chances))
    crowd_expects = (chances * crowd_losses.values).sum(axis=0)
    steps = crowd.steps(np.vstack([chances, crowd_expects]))
    overlap = crowd.over_own_spans(steps) if spans is crowd.spans else steps.over(spans)
    summed_chances, summed_crowd_expects = overlap.total[:-1], overlap.total[-1]
    gaps = (_capped(scorer.own_losses) * summed_chances).sum(axis=0) - summed_crowd_expects
    expected: Floats = scorer.cell_means((spans, replace(overlap, total=gaps[None]))).mean[0]
    return expected


def head_to_head(scorer: BatchScorer, a: int, b: int, due: Flags, timed: bool) -> BatchCells:
    """Build own cells, and entrant a's matched with b's on the questions that are `due`.

    Where the protocol fills in missing forecasts, it does so for both.
    """
    due = compared = due[scorer.batch.windows.id]
    if timed and scorer.timing.picks:
        scorer, never_together = at_one_moment(scorer, a, b)
        compared = due & ~never_together
    cells = own_cells(scorer)
    losses_a, losses_b = _losses_through_time(scorer, a), _losses_through_time(scorer, b)

    not_due, not_shared = np.zeros((2, len(scorer.batch.question)), dtype=np.bool_)
    for entrant, rival_losses in ((a, losses_b), (b, losses_a)):
        spans = scorer.spans.where(scorer.spans.entrant == entrant)
        shared = (rival_losses.over(spans).ticks > 0) & compared[spans.question]
        not_due |= scorer.used(spans.where(~due[spans.question]))
        not_shared |= scorer.used(spans.where(~shared & due[spans.question]))
    cells.excluded.update(
        not_yet_due=scorer.batch.count_rows(not_due), not_shared=scorer.batch.count_rows(not_shared)
    )

    means = scorer.against(losses_b)
    means = means.where((means.entrant == a) & compared[means.question])
    return replace(cells, matched=_table(scorer, means, matched=True))


def _losses_through_time(scorer: BatchScorer, entrant: int) -> Steps:
    """Return one entrant's losses as a step function, filled in as the protocol asks."""
    losses = scorer.reference_steps(Reference("rival", rivals=(entrant,)))
    if scorer.filled is None:
        return losses
    _, filler = scorer.filled
    return losses.otherwise(filler)


def at_one_moment(scorer: BatchScorer, a: int, b: int) -> tuple[BatchScorer, Flags]:
    """Keep only the forecasts that stood at the first or last moment at which both had one.

    The flags mark the questions that both answered, but never at the same time.
    """
    batch, timing = scorer.batch, replace(scorer.timing, together=False)
    timeline, questions = scoring_clock(timing, batch.windows), len(batch.windows)
    spans = standing(batch, timing, timeline)
    spans_a, spans_b = spans.where(spans.entrant == a), spans.where(spans.entrant == b)
    # Step functions whose value is the position of the forecast that stands.
    standing_a = Steps.of(timeline, spans_a, np.array([spans_a.forecast], np.float64))
    standing_b = Steps.of(timeline, spans_b, np.array([spans_b.forecast], np.float64))
    both = standing_a.beside(standing_b)
    pairs = both.values[:, both.stands].astype(np.int64)
    is_first = run_starts(batch.question[pairs[0]])
    chosen = pairs[:, is_first if timing.mode == "first" else run_ends(is_first)].ravel()

    together = marked(batch.question[chosen], questions)
    both_answered = marked(spans_a.question, questions) & marked(spans_b.question, questions)
    dropped = together[batch.question] & np.isin(batch.entrant, (a, b))
    dropped[chosen] = False
    # A forecast is dropped by withdrawing it at the moment that it was made.
    batch = replace(batch, until=np.where(dropped, batch.time, batch.stop))
    return replace(scorer, batch=batch), both_answered & ~together


def _capped(losses: Floats) -> Floats:
    """Replace infinite log losses by the cap."""
    return np.where(np.isinf(losses), LOG_LOSS_CAP, losses)


def _table(scorer: BatchScorer, means: CellMeans, matched: bool = False) -> Columns:
    """Build a table of cells with the columns that ratings and comparisons need."""
    columns = ["least", "most"]
    if rule_of(scorer.protocol).infinite_on_sure_miss:
        columns.append("worst")
    return scorer.table(means, matched, columns) | {"entrant": means.entrant.astype(np.int32)}
