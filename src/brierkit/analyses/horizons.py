"""Accuracy by horizon, on the questions that have a forecast at every one."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from brierkit.analyses.caveats import Caveat, LowCoverage
from brierkit.analyses.checks import run_checks, score_caveats
from brierkit.analyses.evidence import Evidence, find_series, summarise_evidence
from brierkit.analyses.findings import Findings
from brierkit.analyses.pooled import poolable, pooled_mean
from brierkit.analyses.scorecard import Pooling, Scorecard
from brierkit.arrays import Flags, Ints
from brierkit.data import Forecasts, Note
from brierkit.engine import BatchScorer, Cells, Prepared, Protocol, ResolvedProtocol, prepare
from brierkit.engine.cells import BatchCells, ScoringContext, score_batch
from brierkit.engine.groups import labelled
from brierkit.engine.timing import Timing
from brierkit.errors import UsageError

DEFAULT_HORIZONS = "30d,7d,24h"
MAX_HORIZONS = 100


@dataclass(frozen=True)
class Horizon:
    """What was found at one horizon."""

    name: str  # as --at gave it
    protocol: ResolvedProtocol
    timing: Timing
    score: float  # over all forecasters, on the answers that every horizon has
    answers: int  # that had a forecast at this horizon, whether or not at the others
    slope: tuple[float, float, float] | None  # for prices: the calibration slope and its limits


@dataclass(frozen=True)
class HorizonFacts:
    """What `horizons` found, beyond its rows. An answer is one forecaster's on one question."""

    horizons: list[Horizon]
    questions: int  # that were scored
    overall: bool  # a horizon's `score` is over several rows or forecasters
    several_forecasters: bool
    answers: int  # in all
    answers_left_out: int  # for lack of a forecast at some horizon
    questions_left_out: int  # that lost all their answers so
    evidence: Evidence
    input_notes: list[Note]
    caveats: list[Caveat]


def horizons(data: Forecasts, protocol: Protocol, options: Pooling) -> Findings:
    """Score the same answers at each of the horizons that `protocol.at` lists, with commas."""
    if protocol.every:
        raise UsageError("horizons scores checkpoints. List them with --at, and drop --every.")
    names = _parse_horizons(protocol.at or DEFAULT_HORIZONS, data)
    first = prepare(data, replace(protocol, at=names[0]))
    return _score_horizons(first, names, options.pooled, drop_unreached=not protocol.at)


def horizons_prepared(prepared: Prepared, at: str, options: Pooling) -> Findings:
    """Run `horizons` on forecasts that are prepared already, under any timing."""
    names = _parse_horizons(at, prepared.data)
    first = prepared.under(replace(prepared.asked, at=names[0], every=None))
    return _score_horizons(first, names, options.pooled, drop_unreached=False)


def _parse_horizons(text: str, data: Forecasts) -> list[str]:
    """Split a list of horizons, and raise if it is too long or does not suit the data."""
    names = list(dict.fromkeys(name.strip() for name in text.split(",")))
    if len(names) > MAX_HORIZONS:
        raise UsageError(f"--at lists {len(names):,} horizons; the limit is {MAX_HORIZONS}.")
    if "time" not in data.forecasts and "horizon" in data.spare_columns:
        raise UsageError("These forecasts give their own horizons. Use `score --by horizon`.")
    return names


def _score_horizons(
    first: Prepared, names: list[str], pooled: bool, drop_unreached: bool
) -> Findings:
    """Match the answers across the horizons, and score them at each. `first` is at the first."""
    if pooled:
        first = first.without_reference()
    timed = [first.retimed(at=name) for name in names]
    matches = first.map(_match_horizons, [prepared.context for prepared in timed])
    answers = sum(match.answers for match in matches)
    answers_at = np.sum([match.answers_at for match in matches], axis=0).tolist()
    reached = [name for name, count in zip(names, answers_at, strict=True) if count]
    if drop_unreached and 0 < len(reached) < len(names):
        first = first.under(replace(first.asked, at=reached[0]))
        return _score_horizons(first, reached, pooled, drop_unreached=False)

    tables, found = [], []
    for number, (name, prepared) in enumerate(zip(names, timed, strict=True)):
        slope = _price_slope(prepared)
        cells = _matched_cells(prepared, matches, number)
        tables.append(Scorecard.of(prepared, cells, pooled).table())
        score = pooled_mean(prepared, cells.own)
        found.append(
            Horizon(name, prepared.protocol, prepared.timing, score, answers_at[number], slope)
        )
        if number == 0:
            counts, answers_left_out = cells.counts, max(answers - cells.own.height, 0)
            questions = poolable(prepared, cells.own)["question"].n_unique()
            questions_left_out = int(prepared.in_play.sum()) - cells.own["question"].n_unique()
            # Certainty at the first horizon is a warning; at the last it is only to be expected.
            checks = run_checks(prepared, cells)
        if number == len(names) - 1:
            caveats = score_caveats(prepared, cells, tables[-1])
        del cells  # one horizon's may fill much of memory

    if answers_left_out:  # the note on those says why coverage is low
        checks = [caveat for caveat in checks if not isinstance(caveat, LowCoverage)]
    facts = HorizonFacts(
        horizons=found,
        questions=questions,
        overall=first.several or bool(first.protocol.by),
        several_forecasters=bool(first.shown.sum() > 1),
        answers=answers,
        answers_left_out=answers_left_out,
        questions_left_out=questions_left_out,
        evidence=summarise_evidence(first, find_series(first)),
        input_notes=list(dict.fromkeys(note for prepared in timed for note in prepared.notes())),
        caveats=[*caveats, *checks],
    )
    rows = _interleave(tables, names, len(first.protocol.by))
    protocol = replace(first.protocol, at=",".join(names))
    return Findings("horizons", rows, protocol, counts, [], facts=facts)


def _interleave(tables: list[pl.DataFrame], names: list[str], by_columns: int) -> pl.DataFrame:
    """Join the horizons' tables, add the column `at`, and put each forecaster's rows together."""
    at = pl.Series("at", names).gather(np.repeat(np.arange(len(names)), tables[0].height))
    by, rows = tables[0].columns[:by_columns], pl.concat(tables)
    rows = labelled(rows.select(by), rows.drop(by).insert_column(1, at))
    return rows[np.arange(rows.height).reshape(len(names), -1).T.ravel()]


def _price_slope(prepared: Prepared) -> tuple[float, float, float] | None:
    """Fit the calibration slope of a market's prices. Return None where there is none."""
    if not prepared.data.priced or prepared.protocol.numeric:
        return None
    from brierkit.analyses.calibration.fit import pooled_slope

    slope = pooled_slope(prepared)
    return slope if np.isfinite(slope[0]) else None


@dataclass(frozen=True)
class _HorizonMatch:
    """For each horizon, which of a batch's cells every other horizon has too."""

    own: list[Flags]
    matched: list[Flags]  # among the cells that the reference has too; empty with no reference
    excluded: Counter[str]
    answers: int
    answers_at: list[int]  # for each horizon


def _match_horizons(scorer: BatchScorer, contexts: list[ScoringContext]) -> _HorizonMatch:
    """Find a batch's answers that have a forecast at every horizon, and count the other rows."""
    batch, entrants = scorer.batch, len(scorer.shown)
    own_keys, matched_keys = [], []
    unused = np.ones(len(batch.question), np.bool_)
    for context in contexts:
        at_horizon = BatchScorer(batch, context)
        own_keys.append(at_horizon.own.question * entrants + at_horizon.own.entrant)
        if matched := at_horizon.matched():
            matched_keys.append(matched.question * entrants + matched.entrant)
        unused[at_horizon.spans.forecast] = False
    own = _in_every_list(own_keys)
    kept = _is_among(batch.question * entrants + batch.entrant, own_keys[0][own[0]])
    shown = scorer.shown[batch.entrant]
    excluded = Counter(batch.excluded) + Counter(
        other_forecaster=batch.count_rows(~shown),
        missing_a_horizon=batch.count_rows(shown & ~kept),
        not_at_scored_time=batch.count_rows(kept & unused),
    )
    return _HorizonMatch(
        own=own,
        matched=_in_every_list(matched_keys) if matched_keys else [],
        excluded=excluded,
        answers=int(np.count_nonzero(batch.first & shown)),
        answers_at=[len(keys) for keys in own_keys],
    )


def _in_every_list(key_lists: list[Ints]) -> list[Flags]:
    """Mark, in each ascending list, the keys that all the lists have."""
    common = reduce(lambda keys, others: keys[_is_among(keys, others)], key_lists)
    return [_is_among(keys, common) for keys in key_lists]


def _is_among(keys: Ints, ascending: Ints) -> Flags:
    """Mark the keys that are in an ascending list, by binary search."""
    return np.asarray(np.append(ascending, -1)[np.searchsorted(ascending, keys)] == keys)


def _matched_cells(prepared: Prepared, matches: list[_HorizonMatch], horizon: int) -> Cells:
    """Score one horizon, and keep the cells that every horizon has."""
    remaining = iter(matches)  # in the order in which the batches arrive

    def keep_matched(cells: BatchCells) -> BatchCells:
        match = next(remaining)
        kept = cells.where(match.own[horizon], match.matched[horizon] if match.matched else None)
        return replace(kept, excluded=match.excluded)

    stream = ([keep_matched(cells) for cells in some] for some in prepared.stream(score_batch))
    return Cells.merge(prepared, stream)
