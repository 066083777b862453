"""The first pass: settle what depends on the whole input, and deal the questions into shards."""

from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl

from brierkit.arrays import Flags, Ints
from brierkit.data import RECORD, Counts, Forecasts
from brierkit.engine.answers import Census, Treatment
from brierkit.engine.batches import Batch, deal
from brierkit.engine.cells import Setup
from brierkit.engine.groups import Grouping, Roster, group
from brierkit.engine.losses import rule_words, settle_rule
from brierkit.engine.prepared import Prepared, find_forecaster
from brierkit.engine.protocol import RULES, Protocol
from brierkit.engine.references import Reference, settle_reference
from brierkit.engine.timing import Timing, parse_deadline, parse_timing
from brierkit.engine.windows import Windows, activity, exclusions, windows
from brierkit.errors import InputError, UsageError, listing
from brierkit.runtime import in_threads

MAX_FILLED_CELLS = 50_000_000


def prepare(
    data: Forecasts, protocol: Protocol, *, comparing: bool = False, pair: bool = False
) -> Prepared:
    """Settle the protocol on this data.

    `comparing` sets forecasters against each other, at moments that they share. With `pair`, those
    are the moments shared by the two forecasters who are shown.
    """
    # A mistyped option should fail before the slow part.
    parse_timing(protocol, data.timezone)
    deadline = parse_deadline(protocol, data.timezone)
    active = pl.concat(data.parts.gather(activity), how="diagonal")
    forecast = (active["forecasts"] > 0).to_numpy()
    protocol = settle_rule(protocol, data.questions.filter(forecast))
    scorable, counts = _scorable(data, protocol, active["rows"].to_numpy())
    in_play = scorable & forecast
    if protocol.transform:
        _check_transformable(data.questions.filter(in_play))
    times = windows(data.questions, active, data.bare_dates, deadline)
    grouping = group(data, protocol.by)
    reference = settle_reference(protocol, data, times, grouping)
    _check_filler(protocol, reference)
    # What stands in for a missing forecast does so on questions that nobody answered too.
    dealt = in_play if protocol.before_first == "skip" or protocol.numeric else scorable
    shown = _shown(protocol, grouping, int(dealt.sum()))
    shapes = active.select("width", "forecasts", kind=data.questions["kind"], in_play=dealt)
    each = [(shapes[rows], times.take(rows)) for rows in data.part_slices]
    by_row = replace(reference, forecasts=pl.DataFrame())
    record = _record(data, protocol.timing)
    batches = data.parts.map(_shards, grouping.roster, by_row, record, each=each)
    census = Census.total(batches.gather(_census))

    comparing = comparing or pair
    every, at = protocol.every, protocol.at
    if (comparing or reference.rivals) and every is None and at in (None, "first", "last"):
        _check_all_timed(data)
    if every is None and at is None and _implies_continuous(data, protocol, census):
        every = "continuous"
    protocol = replace(
        protocol,
        by=grouping.by,
        rival=reference.title if reference.rivals else None,
        reference_label=reference.label,
        words={"rule": rule_words(protocol), "timing": "", "reference": reference.words},
        columns=data.roles,
        example=data.example,
    )
    two = tuple(np.flatnonzero(shown).tolist()) if pair and shown.sum() == 2 else ()
    setup = Setup(protocol, Timing("once", pair=two), reference, shown)
    unanswered = int((scorable & ~forecast).sum())
    prepared = Prepared(data, setup, grouping, times, in_play, counts, batches, census, unanswered)
    return prepared.retimed(comparing, every=every, at=at)


def _record(data: Forecasts, chosen: str | None) -> pl.Expr | None:
    """Each row's kind of record, if there is one to give, as far as the data has times for it."""
    if chosen is None and "record" not in data.forecasts:
        return None
    record = pl.lit(chosen, RECORD) if chosen else pl.col("record")
    if "time" in data.forecasts:
        return record
    # Row order picks a form's last entry only if the user said that it is a form.
    kept = ["samples", "form"] if chosen or "record" in data.roles else ["samples"]
    return pl.when(record.is_in(kept)).then(record).otherwise(pl.lit("answers", RECORD))


def _implies_continuous(data: Forecasts, protocol: Protocol, census: Census) -> bool:
    """Whether an option was given that has a meaning only for forecasts that stand through time."""
    if "time" not in data.forecasts:
        return False
    if protocol.max_age or protocol.after_close:
        return True
    # On a form, or among samples, the only gaps are questions that were skipped.
    return protocol.before_first != "skip" and not census.only(Treatment.FORM, Treatment.SAMPLES)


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
    data: Forecasts,
    questions: tuple[pl.DataFrame, Windows],
    roster: Roster,
    reference: Reference,
    record: pl.Expr | None,
) -> list[Batch]:
    table = data.forecasts.with_columns(*reference.by_row(data), entrant=roster.entrant(data))
    if record is not None:
        if "record" not in table:  # a part of a large input may hold plain answers alone
            table = table.with_columns(record=pl.lit("answers", RECORD))
        table = table.with_columns(record=record)
    return deal(table, *questions)


def _census(batches: list[Batch]) -> Census:
    return Census.total(in_threads(lambda batch: Census.of(copy(batch)), batches))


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
