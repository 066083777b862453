"""Shard functions that set entrants against the crowd's scores, or against each other.

Their cells are slim: `question, entrant, weight, score`, and under the log rule `worst`, the
highest score under any outcome. Own cells add `covered`. Matched cells add `reference`, and `least`
and `most`: the extremes of score minus reference over the outcomes.
"""

from dataclasses import replace

import numpy as np

from brierkit.arrays import Flags, Floats, marked, ratio, run_ends, run_starts
from brierkit.engine.batches import Columns
from brierkit.engine.cells import BatchCells, BatchScorer, CellMeans, Setup
from brierkit.engine.moments import standing
from brierkit.engine.references import Reference
from brierkit.engine.steps import Steps
from brierkit.engine.timing import clock
from brierkit.rules.registry import rule_of

# What stands in the crowd's scores for an infinite log loss that did not come about: a 0.1% miss.
LOG_LOSS_CAP = 6.9


def own_cells(scorer: BatchScorer) -> BatchCells:
    own = _table(scorer, scorer.own) | {"covered": scorer.covered().astype(np.float32)}
    return BatchCells(own, None, scorer.excluded())


def ranking_cells(
    scorer: BatchScorer, as_scored: Setup, crowd: str | None, with_expected_gap: bool
) -> BatchCells:
    """Own cells as `score` times them, and as matched cells those that a rating rests on.

    The latter are matched with the crowd's "mean" or "median" score, or else stand alone.
    `with_expected_gap` adds that column to them; it needs probabilities, and nothing filled in.
    """
    same_timing = as_scored.timing == scorer.setup.timing
    cells = own_cells(scorer if same_timing else BatchScorer(scorer.batch, as_scored))
    if crowd is None:
        return cells if same_timing else replace(cells, matched=_table(scorer, scorer.own))
    return replace(cells, matched=_against_crowd(scorer, crowd == "median", with_expected_gap))


def _against_crowd(scorer: BatchScorer, median: bool, with_expected_gap: bool) -> Columns:
    """Cells matched with the mean or median score of all standing forecasts.

    A matched cell's share is that of its question's whole window, so late entry earns less.
    """
    protocol, crowd, line = scorer.setup.protocol, scorer.crowd, scorer.moments.clock
    if protocol.before_first in ("uniform", "reference"):
        crowd = replace(crowd, least=1)  # whoever is filled in makes the second
    members = scorer.spans is crowd.spans
    losses = scorer.own_losses if members else scorer.losses(crowd.spans)
    if rule_of(protocol).infinite_on_sure_miss:
        losses = np.where(np.isinf(losses), LOG_LOSS_CAP, losses)
    crowd_losses = crowd.median(losses) if median else crowd.mean(losses)
    both = scorer.against(crowd_losses, members)
    window = line.ticks if protocol.after_close == "stop" else line.scheduled
    both = replace(both, share=both.ticks / window.take(both.question))
    matched = _table(scorer, both, matched=True)
    if with_expected_gap:
        matched["expected_gap"] = _expected_gap(scorer, crowd_losses)
    return matched


def _expected_gap(scorer: BatchScorer, crowd_losses: Steps) -> Floats:
    """Each matched cell's expected score minus the crowd's, were the median forecast right."""
    crowd, spans = scorer.crowd, scorer.spans
    chances = crowd.median(np.atleast_2d(scorer.predictions(crowd.spans))).values
    if scorer.batch.kind == "binary":
        chances = np.concatenate([1 - chances, chances])
    else:
        total = chances.sum(axis=0)
        chances = np.where(total > 0, ratio(chances, total), 1 / len(chances))
    crowd_expects = (chances * crowd_losses.values).sum(axis=0)
    track = crowd.steps(np.vstack([chances, crowd_expects]))
    overlap = crowd.over_own_spans(track) if spans is crowd.spans else track.over(spans)
    losses = np.where(np.isinf(scorer.own_losses), LOG_LOSS_CAP, scorer.own_losses)
    gaps = (losses * overlap.total[:-1]).sum(axis=0) - overlap.total[-1]
    expected: Floats = scorer.tally((spans, replace(overlap, total=gaps[None]))).mean[0]
    return expected


def head_to_head(scorer: BatchScorer, a: int, b: int, counted: Flags, timed: bool) -> BatchCells:
    """Own cells, and a's matched with b's on the `counted` questions. Both are filled in alike."""
    due = wanted = counted[scorer.batch.windows.id]
    if timed and scorer.setup.timing.picks:
        scorer, apart = _at_one_moment(scorer, a, b)
        wanted = due & ~apart
    cells, spans = own_cells(scorer), scorer.spans
    tracks = [scorer.track(Reference("rival", rivals=(who,))) for who in (a, b)]
    if scorer.filled:
        tracks = [track.otherwise(scorer.filled[1]) for track in tracks]
    lost = np.zeros((2, len(scorer.batch.question)), dtype=np.bool_)
    for who, rival in ((a, tracks[1]), (b, tracks[0])):
        mine = spans.where(spans.entrant == who)
        lost[0] |= scorer.used(mine.where(~due[mine.question]))
        shared = (rival.over(mine).ticks > 0) & wanted[mine.question]
        lost[1] |= scorer.used(mine.where(~shared & due[mine.question]))
    held, unshared = map(scorer.batch.count_rows, lost)
    cells.excluded.update(not_yet_due=held, not_shared=unshared)
    both = scorer.against(tracks[1])
    kept = (both.entrant == a) & wanted[both.question]
    both = CellMeans(*(values[..., kept] for values in vars(both).values()))
    return replace(cells, matched=_table(scorer, both, matched=True))


def _at_one_moment(scorer: BatchScorer, a: int, b: int) -> tuple[BatchScorer, Flags]:
    """Keep only the forecasts that stood at the first or last moment at which both had one.

    The flags mark the questions that both answered, but never at the same time.
    """
    batch, timing = scorer.batch, replace(scorer.setup.timing, together=False)
    line = clock(timing, batch.windows)
    spans = standing(batch, timing, line)
    sides = [spans.where(spans.entrant == who) for who in (a, b)]
    one, other = (Steps.of(line, side, np.array([side.forecast], np.float64)) for side in sides)
    both = one.beside(other)
    forecasts = both.values[:, both.stands].astype(np.int64)
    starts = run_starts(batch.question[forecasts[0]])
    chosen = forecasts[:, starts if timing.mode == "first" else run_ends(starts)].ravel()
    met, *answered = (
        marked(question, len(batch.windows))
        for question in (batch.question[chosen], *(side.question for side in sides))
    )
    dropped = met[batch.question] & np.isin(batch.entrant, (a, b))
    dropped[chosen] = False
    batch = replace(batch, until=np.where(dropped, batch.time, batch.stop))
    return replace(scorer, batch=batch), answered[0] & answered[1] & ~met


def _table(scorer: BatchScorer, tally: CellMeans, matched: bool = False) -> Columns:
    windows, question = scorer.batch.windows, tally.question
    own, theirs = np.split(tally.mean, 2) if matched else (tally.mean, None)
    happened = scorer.outcome(question) * len(question) + np.arange(len(question))
    columns: Columns = {
        "question": windows.id.take(question),
        "entrant": tally.entrant.astype(np.int32),
        "weight": tally.share * windows.weight.take(question),
        "score": own.take(happened),
    }
    if rule_of(scorer.setup.protocol).infinite_on_sure_miss:
        columns["worst"] = own.max(axis=0)
    if theirs is not None:
        with np.errstate(invalid="ignore"):
            gaps = own - theirs
        columns |= {"reference": theirs.take(happened), "least": gaps.min(0), "most": gaps.max(0)}
    return columns
