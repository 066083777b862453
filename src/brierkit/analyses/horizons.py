"""Accuracy by horizon, on the questions that have a forecast at every one."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from brierkit.analyses.checks import checks
from brierkit.analyses.evidence import evidence_words
from brierkit.analyses.findings import Findings
from brierkit.analyses.score_notes import poolable, pooled_mean, score_notes
from brierkit.analyses.scorecard import Pooling, Scorecard
from brierkit.analyses.series import find_series
from brierkit.arrays import Flags, Ints
from brierkit.data import Forecasts, Note, plural
from brierkit.engine import BatchScorer, Cells, Prepared, Protocol, prepare
from brierkit.engine.cells import BatchCells, Setup, score_batch
from brierkit.engine.groups import labelled
from brierkit.engine.timing_words import timing_words
from brierkit.errors import UsageError

DEFAULT_HORIZONS = "30d,7d,24h"
MAX_HORIZONS = 100


def horizons(data: Forecasts, protocol: Protocol, options: Pooling) -> Findings:
    """`protocol.at` lists the horizons, with commas."""
    if protocol.every:
        raise UsageError("horizons scores checkpoints. List them with --at, and drop --every.")
    names = list(dict.fromkeys(at.strip() for at in (protocol.at or DEFAULT_HORIZONS).split(",")))
    if len(names) > MAX_HORIZONS:
        raise UsageError(f"--at lists {len(names):,} horizons; the limit is {MAX_HORIZONS}.")
    if "time" not in data.forecasts and "horizon" in data.spare_columns:
        raise UsageError("These forecasts give their own horizons. Use `score --by horizon`.")
    first = prepare(data, replace(protocol, at=names[0]))
    first = first.without_reference() if options.pooled else first
    studies = [first.retimed(at=name) for name in names]
    matches = first.map(_match, [prepared.setup for prepared in studies])
    available = np.sum([match.available for match in matches], axis=0)
    reached = [name for name, count in zip(names, available[1:], strict=True) if count]
    if not protocol.at and 0 < len(reached) < len(names):
        return horizons(data, replace(protocol, at=",".join(reached)), options)

    notes = list(dict.fromkeys(note for prepared in studies for note in prepared.notes()))
    notes += _longshots(studies, names)
    tables, means = [], []
    # One horizon's cells at a time, as they may fill much of memory.
    for number, prepared in enumerate(studies):
        cells = _matched_cells(prepared, matches, number)
        tables.append(Scorecard.of(prepared, cells, options.pooled).table())
        means.append(pooled_mean(prepared, cells.own))
        if number == 0:
            counts, questions = cells.counts, poolable(prepared, cells.own)["question"].n_unique()
            left_out = _left_out(prepared, cells, names, available)
            # Certainty at the first horizon is a warning; at the last it is only to be expected.
            checked = [
                n for n in checks(prepared, cells) if not (left_out and n.code == "low_coverage")
            ]
        if prepared is studies[-1]:
            notes += left_out + score_notes(prepared, cells, tables[-1]) + checked
        del cells

    at = pl.Series("at", names).gather(np.repeat(np.arange(len(names)), tables[0].height))
    by, rows = tables[0].columns[: len(first.protocol.by)], pl.concat(tables)
    rows = labelled(rows.select(by), rows.drop(by).insert_column(1, at))
    rows = rows[np.arange(rows.height).reshape(len(names), -1).T.ravel()]
    words = {**first.protocol.words, "timing": _words(names, studies)}
    words |= evidence_words(first, find_series(first))
    protocol = replace(first.protocol, at=",".join(names), words=words)
    return Findings(
        "horizons", rows, protocol, counts, notes, _verdict(first, names, means, questions)
    )


@dataclass(frozen=True)
class _Match:
    """For each horizon, which of a shard's cells every other horizon has too."""

    own: list[Flags]
    matched: list[Flags]
    excluded: Counter[str]
    available: Ints  # the pairs of question and entrant, then each horizon's cells


def _match(scorer: BatchScorer, setups: list[Setup]) -> _Match:
    batch, entrants = scorer.batch, len(scorer.setup.shown)
    own, matched = [], []
    unused = np.ones(len(batch.question), np.bool_)
    for each in (BatchScorer(batch, setup) for setup in setups):
        own.append(each.own.question * entrants + each.own.entrant)
        if both := each.matched():
            matched.append(both.question * entrants + both.entrant)
        unused[each.spans.forecast] = False
    own_masks = _in_all(own)
    kept = _among(batch.question * entrants + batch.entrant, own[0][own_masks[0]])
    shown = scorer.setup.shown[batch.entrant]
    excluded = Counter(batch.excluded) + Counter(
        other_forecaster=batch.count_rows(~shown),
        missing_a_horizon=batch.count_rows(shown & ~kept),
        not_at_scored_time=batch.count_rows(kept & unused),
    )
    available = np.array([np.count_nonzero(batch.first & shown), *map(len, own)])
    return _Match(own_masks, _in_all(matched) if matched else [], excluded, available)


def _in_all(key_lists: list[Ints]) -> list[Flags]:
    common = reduce(lambda keys, others: keys[_among(keys, others)], key_lists)
    return [_among(keys, common) for keys in key_lists]


def _among(keys: Ints, ascending: Ints) -> Flags:
    return np.asarray(np.append(ascending, -1)[np.searchsorted(ascending, keys)] == keys)


def _matched_cells(prepared: Prepared, matches: list[_Match], horizon: int) -> Cells:
    remaining = iter(matches)

    def kept(part: BatchCells) -> BatchCells:
        match = next(remaining)
        own = {name: values[match.own[horizon]] for name, values in part.own.items()}
        both = part.matched and {n: v[match.matched[horizon]] for n, v in part.matched.items()}
        return BatchCells(own, both, match.excluded)

    return Cells.merge(
        prepared, ([*map(kept, outputs)] for outputs in prepared.stream(score_batch))
    )


def _words(names: list[str], studies: list[Prepared]) -> str:
    if len({prepared.setup.timing.mode for prepared in studies}) > 1:
        return " ".join(prepared.protocol.words["timing"] for prepared in studies)
    listed = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
    return timing_words(replace(studies[0].protocol, at=listed), studies[0].setup.timing)


def _left_out(prepared: Prepared, cells: Cells, names: list[str], available: Ints) -> list[Note]:
    pairs, *each = (int(count) for count in available)
    if (missing := pairs - cells.own.height) <= 0:
        return []
    questions = int(prepared.in_play.sum()) - cells.own["question"].n_unique()
    several = prepared.setup.shown.sum() > 1
    noun = "answer" if several else "question"
    counts = ", ".join(f"{count:,} at {name}" for name, count in zip(names, each, strict=True))
    whole = f" ({plural(questions, 'question')} altogether)" if several and questions else ""
    message = (
        f"To keep the rows comparable, this leaves out {missing:,} of {plural(pairs, noun)}"
        f"{whole} for lack of a forecast at some horizon. Each horizon alone has {counts}."
    )
    return [Note("horizons_matched", message)]


def _longshots(studies: list[Prepared], names: list[str]) -> list[Note]:
    """For prices, the calibration slope at each horizon."""
    if not studies[0].data.priced or studies[0].protocol.numeric:
        return []
    from brierkit.analyses.calibration.analysis import pooled_slope

    slopes = [(name, pooled_slope(prepared)) for name, prepared in zip(names, studies, strict=True)]
    figures = [
        f"{slope:.2f} ({low:.2f} to {high:.2f}) at {name}"
        for name, (slope, low, high) in slopes
        if np.isfinite(slope)
    ]
    message = (
        "The favourite-longshot slope, on all questions open at each horizon, is "
        f"{', '.join(figures)}. Above 1, longshots were priced too high and favourites too low."
    )
    return [Note("favourite_longshot", message)] if figures else []


def _verdict(prepared: Prepared, names: list[str], means: list[float], questions: int) -> str:
    if not questions:
        return "No question has a forecast at every horizon. List nearer ones with --at."
    when = [f"on {at} forecasts" if at in ("first", "last") else f"at {at}" for at in names]
    ends = [f"{means[i]:.4f} {when[i]}" for i in (0, -1)]
    change = f"went from {ends[0]} to {ends[1]}" if len(names) > 1 else f"was {ends[0]}"
    if len(names) > 1 and len(set(means)) == 1:
        change = f"was {means[0]:.4f} throughout, as no forecast changed"
    overall = "overall " if prepared.several or prepared.protocol.by else ""
    same = plural(questions, "question")
    return f"On the same {same}, the {overall}score {change} ({prepared.protocol.direction})."
