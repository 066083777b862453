"""The first pass: settle what depends on the whole input, and deal the questions into shards."""

from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints
from brierkit.data import Counts, Forecasts
from brierkit.engine.association import telling_runs
from brierkit.engine.cells import Setup
from brierkit.engine.groups import Grouping, Roster, group
from brierkit.engine.losses import rule_words, settle_rule
from brierkit.engine.protocol import RULES, Protocol
from brierkit.engine.references import Reference, settle_reference
from brierkit.engine.shards import Shard, deal
from brierkit.engine.study import Study, find_forecaster
from brierkit.engine.timing import Timing, parse_timing
from brierkit.engine.windows import NEVER, Windows, activity, exclusions, windows
from brierkit.errors import InputError, UsageError, listing
from brierkit.runtime import in_threads

MAX_FILLED_CELLS = 50_000_000


def prepare(data: Forecasts, protocol: Protocol, *, comparing: bool = False) -> Study:
    """Settle the protocol on this data.

    `comparing` is for setting forecasters against each other: time-weighting is then the default
    wherever it is possible, and first or last forecasts count as made together.
    """
    parse_timing(protocol, data.timezone)  # a mistyped option should fail before the slow part
    active = pl.concat(data.parts.gather(activity), how="diagonal")
    forecast = (active["forecasts"] > 0).to_numpy()
    protocol = settle_rule(protocol, data.questions.filter(forecast))
    scorable, counts = _scorable(data, protocol, active["rows"].to_numpy())
    in_play = scorable & forecast
    if protocol.transform:
        _check_transformable(data.questions.filter(in_play))
    times = windows(data.questions, active, data.bare_dates)
    grouping = group(data, protocol.by)
    reference = settle_reference(protocol, data, times, grouping)
    _check_filler(protocol, reference)
    # What stands in for a missing forecast does so on questions that nobody answered too.
    dealt = in_play if protocol.before_first == "skip" or protocol.numeric else scorable
    shown = _shown(protocol, grouping, int(dealt.sum()))
    shapes = active.select("width", "forecasts", kind=data.questions["kind"], in_play=dealt)
    each = [(shapes[rows], times.take(rows)) for rows in data.part_slices]
    by_row = replace(reference, forecasts=pl.DataFrame())
    shards = data.parts.map(_shards, grouping.roster, by_row, each=each)

    # That a market moves is no reason to treat a forecast posted once as one that was kept up.
    ignored = reference.rivals if "time" in data.forecasts and not comparing else ()
    pairs, updated = np.sum(shards.gather(_count_pairs, ignored), axis=0).tolist()
    every, at, after_close = protocol.every, protocol.at, protocol.after_close
    if (comparing or reference.rivals) and every is None and at in (None, "first", "last"):
        _check_all_timed(data)
    if every is None and at is None and "time" in data.forecasts:
        has_ends = bool((times.end[in_play] < NEVER).any())
        weighted = (comparing and has_ends) or 0 < pairs <= 2 * updated
        every, at = ("continuous", None) if weighted else (None, "first")
        binary = np.flatnonzero(in_play & (data.questions["kind"] == "binary").to_numpy())
        if weighted and not after_close and telling_runs(times, binary):
            after_close = "longest"
    protocol = replace(
        protocol,
        after_close=after_close or "prorate",
        by=grouping.by,
        rival=reference.title if reference.rivals else None,
        reference_label=reference.label,
        words={"rule": rule_words(protocol), "timing": "", "reference": reference.words},
        columns=data.roles,
        example=data.example,
    )
    setup = Setup(protocol, Timing("once"), reference, shown)
    unanswered = int((scorable & ~forecast).sum())
    study = Study(data, setup, grouping, times, in_play, counts, shards, pairs, updated, unanswered)
    return study.retimed(comparing, every=every, at=at)


def _scorable(data: Forecasts, protocol: Protocol, rows: Ints) -> tuple[Flags, Counts]:
    """The questions that can be scored, and the counts with the others' rows excluded."""
    scorable, counts = np.ones(len(rows), np.bool_), data.counts
    for holds in data.questions.select(**exclusions(RULES[protocol.rule or ""])):
        left_out = scorable & holds.to_numpy()
        counts = counts.excluding(**{holds.name: int(rows[left_out].sum())})
        scorable &= ~left_out
    return scorable, counts


def _check_all_timed(data: Forecasts) -> None:
    """A forecast with no time stands from the opening, when a market has yet to learn anything."""
    if "time" not in data.forecasts:
        return
    timed = pl.concat(data.parts.gather(_timed_forecasters))
    if untimed := data.forecasters.filter(
        ~data.forecasters.is_in(timed.implode(), nulls_equal=True)
    ).to_list():
        raise UsageError(
            f"The forecasts of {listing(untimed, 3)} have no times, so no moment sets them against "
            "the others'. Add a time column, or name a moment, such as --at 7d or --at 2025-06-01."
        )


def _timed_forecasters(data: Forecasts) -> pl.Series:
    if "time" not in data.forecasts:
        return data.forecasters.clear()
    if not data.forecasts["time"].has_nulls():
        return data.forecasters
    return data.forecasters.gather(data.forecasts.drop_nulls("time")["forecaster"].unique())


def _check_filler(protocol: Protocol, reference: Reference) -> None:
    by_rival = protocol.before_first == "reference" and reference.rivals
    if protocol.numeric and protocol.before_first != "skip" and not by_rival:
        raise UsageError(
            "Only a forecaster can stand in for a numeric forecast: "
            "use --before-first reference --reference NAME."
        )


def _shards(
    data: Forecasts, questions: tuple[pl.DataFrame, Windows], roster: Roster, reference: Reference
) -> list[Shard]:
    table = data.forecasts.with_columns(*reference.by_row(data), entrant=roster.entrant(data))
    return deal(table, *questions)


def _count_pairs(shards: list[Shard], ignored: tuple[int, ...]) -> Ints:
    return np.asarray(np.sum(in_threads(lambda shard: shard.count_pairs(ignored), shards), axis=0))


def _check_transformable(questions: pl.DataFrame) -> None:
    if ids := questions.filter(pl.col("outcome") <= -1)["question"].to_list():
        raise InputError(
            f"--transform log1p needs outcomes above -1, unlike those of {listing(ids, 3)}. "
            "Leave them out with --where, or drop --transform."
        )


def _shown(protocol: Protocol, grouping: Grouping, questions: int) -> Flags:
    names = grouping.entrants["name"]
    exact = set(names.filter(names.is_in(protocol.forecaster))) if protocol.forecaster else set()
    wanted = [
        n if n in exact else find_forecaster(names, n, "--forecaster") for n in protocol.forecaster
    ]
    shown = (
        names.is_in(wanted).fill_null(False).to_numpy() if wanted else np.ones(len(names), np.bool_)
    )
    if protocol.before_first != "skip" and int(shown.sum()) * questions > MAX_FILLED_CELLS:
        raise UsageError(
            f"--before-first would score all {questions:,} questions for {shown.sum():,} "
            f"forecasters, over the limit of {MAX_FILLED_CELLS:,} pairs. Narrow it with "
            "--forecaster or --where."
        )
    return shown
