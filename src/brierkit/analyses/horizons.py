"""Accuracy by horizon, on the questions that have a forecast at every one."""

from collections import Counter
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from brierkit.analyses.checks import checks
from brierkit.analyses.findings import Findings
from brierkit.analyses.score_notes import poolable, pooled_mean, score_notes
from brierkit.analyses.scorecard import Card, Pooling
from brierkit.arrays import Flags, Ints
from brierkit.data import Forecasts, Note, plural
from brierkit.engine import Cells, Protocol, Scorer, Study, prepare
from brierkit.engine.cells import Setup, ShardCells, score_shard
from brierkit.engine.groups import labelled
from brierkit.engine.timing import timing_words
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
    first = first.unrivalled() if options.pooled else first
    studies = [first.retimed(at=name) for name in names]
    parts, available = zip(*first.map(_matched, [s.setup for s in studies]), strict=True)
    reached = [
        name for name, count in zip(names, np.sum(available, axis=0)[1:], strict=True) if count
    ]
    if not protocol.at and 0 < len(reached) < len(names):
        return horizons(data, replace(protocol, at=",".join(reached)), options)
    cells = [Cells.merge(shards, first.counts) for shards in zip(*parts, strict=True)]

    tables = [Card.of(s, c, options.pooled).table() for s, c in zip(studies, cells, strict=True)]
    at = pl.Series("at", names).gather(np.repeat(np.arange(len(names)), tables[0].height))
    by, rows = tables[0].columns[: len(first.protocol.by)], pl.concat(tables)
    rows = labelled(rows.select(by), rows.drop(by).insert_column(1, at))
    rows = rows[np.arange(rows.height).reshape(len(names), -1).T.ravel()]
    listed = replace(first.protocol, at=",".join(names))
    words = _words(names, studies)
    notes = dict.fromkeys(note for study in studies for note in study.notes())
    left_out = _left_out(first, cells[0], names, np.sum(available, axis=0))
    # Certainty at the first horizon is a warning; at the last it is only to be expected.
    checked = [n for n in checks(first, cells[0]) if not (left_out and n.code == "low_coverage")]
    return Findings(
        "horizons",
        rows,
        replace(listed, words={**listed.words, "timing": words}),
        cells[0].counts,
        [
            *notes,
            *_longshots(studies, names),
            *left_out,
            *score_notes(studies[-1], cells[-1], tables[-1], timing_chosen=True),
            *checked,
        ],
        _verdict(names, studies, cells),
    )


def _matched(scorer: Scorer, setups: list[Setup]) -> tuple[list[ShardCells], Ints]:
    """Each horizon's cells that every other has too, and how many it had to begin with."""
    shard, entrants = scorer.shard, len(scorer.setup.shown)
    scorers = [Scorer(shard, setup) for setup in setups]
    parts = [score_shard(each) for each in scorers]

    def keys(cells: pl.DataFrame) -> pl.Series:
        return cells["question"].cast(pl.Int64) * entrants + cells["entrant"]

    def in_all(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
        common = reduce(lambda a, b: a.filter(a.is_in(b.implode())), map(keys, tables)).implode()
        return [table.filter(keys(table).is_in(common)) for table in tables]

    own = in_all([part.own for part in parts])
    references = [part.matched for part in parts if part.matched is not None]
    matched = in_all(references) if references else [None] * len(own)

    rows = pl.DataFrame({"question": shard.windows.id[shard.question], "entrant": shard.entrant})
    kept: Flags = keys(rows).is_in(keys(own[0]).implode()).to_numpy()
    unused, shown = np.ones_like(kept), scorer.setup.shown[shard.entrant]
    for each in scorers:
        unused[each.spans.forecast] = False
    excluded = Counter(shard.excluded) + Counter(
        other_forecaster=shard.count_rows(~shown),
        missing_a_horizon=shard.count_rows(shown & ~kept),
        not_at_scored_time=shard.count_rows(kept & unused),
    )
    pairs = np.count_nonzero(shard.first & shown)
    available = np.array([pairs, *(part.own.height for part in parts)])
    return [ShardCells(o, m, excluded) for o, m in zip(own, matched, strict=True)], available


def _words(names: list[str], studies: list[Study]) -> str:
    if len({study.setup.timing.mode for study in studies}) > 1:
        return " ".join(study.protocol.words["timing"] for study in studies)
    listed = f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
    return timing_words(replace(studies[0].protocol, at=listed), studies[0].setup.timing)


def _left_out(study: Study, cells: Cells, names: list[str], available: Ints) -> list[Note]:
    pairs, *each = (int(count) for count in available)
    if (missing := pairs - cells.own.height) <= 0:
        return []
    questions = int(study.in_play.sum()) - cells.own["question"].n_unique()
    several = study.setup.shown.sum() > 1
    noun = "answer" if several else "question"
    counts = ", ".join(f"{count:,} at {name}" for name, count in zip(names, each, strict=True))
    message = (
        f"To keep the rows comparable, this leaves out {missing:,} of {plural(pairs, noun)}"
        + f" ({plural(questions, 'question')} altogether)" * bool(several and questions)
        + f" for lack of a forecast at some horizon. Each horizon alone has {counts}."
    )
    return [Note("horizons_matched", message)]


def _longshots(studies: list[Study], names: list[str]) -> list[Note]:
    """For prices, the calibration slope at each horizon."""
    if not studies[0].data.priced or studies[0].protocol.numeric:
        return []
    from brierkit.analyses.calibration.analysis import pooled_slope

    slopes = [(name, pooled_slope(study)) for name, study in zip(names, studies, strict=True)]
    figures = [
        f"{slope:.2f} ({low:.2f} to {high:.2f}) at {name}"
        for name, (slope, low, high) in slopes
        if np.isfinite(slope)
    ]
    message = (
        "The favourite-longshot slope, on all questions open at each horizon, is "
        f"{', '.join(figures)}. Above 1, longshots were priced too high and favourites too low."
    )
    return [Note("favourite_longshot", message)] * bool(figures)


def _verdict(names: list[str], studies: list[Study], cells: list[Cells]) -> str:
    if cells[0].own.is_empty():
        return "No question has a forecast at every horizon. List nearer ones with --at."
    when = [f"on {at} forecasts" if at in ("first", "last") else f"at {at}" for at in names]
    ends = [f"{pooled_mean(studies[i], cells[i].own):.4f} {when[i]}" for i in (0, -1)]
    change = f"went from {ends[0]} to {ends[1]}" if len(names) > 1 else f"was {ends[0]}"
    if len(names) > 1 and cells[0].own["score"].equals(cells[-1].own["score"]):
        change = f"was {ends[0].split()[0]} throughout, as no forecast changed"
    questions = plural(poolable(studies[0], cells[0].own)["question"].n_unique(), "question")
    overall = "overall " * bool(
        studies[0].unrivalled().setup.shown.sum() > 1 or studies[0].protocol.by
    )
    return (
        f"On the same {questions}, the {overall}score {change} ({studies[0].protocol.direction})."
    )
