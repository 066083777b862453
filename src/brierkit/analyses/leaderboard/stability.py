"""Does the winner depend on the protocol? The same forecasts, ranked with one choice changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from brierkit.analyses.leaderboard.facts import Stability
from brierkit.analyses.leaderboard.methods import METHODS, Method
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.engine import Prepared, Protocol
from brierkit.engine.windows import NEVER
from brierkit.errors import UsageError

OTHER_RULES = {"brier": None, "log": 0.001, "spherical": None}  # with the floor that each gets


@dataclass(frozen=True)
class Variant:
    """One choice changed: the scoring, the timing or the method."""

    name: str  # the options that would choose it
    protocol: Protocol | None = None
    timing: dict[str, str] = field(default_factory=dict)
    method: Method | None = None


def rank_under_variants(standings: Standings) -> tuple[pl.DataFrame | None, Stability]:
    """Rank the rows under each variant, and count the variants that unseat a leader.

    The table has a column of ranks for each variant. It is None if there is nothing to compare.
    """
    ranks, skipped = {}, {}
    for variant in _variants(standings):
        try:
            other = _rerank(standings, variant)
        except UsageError as error:
            skipped[variant.name] = str(error)
            continue
        if other.ranked.any():
            rank = dict(zip(other.rows.keys[other.ranked], other.rank[other.ranked], strict=True))
            in_order = [rank.get(key) for key in standings.rows.keys]
            ranks[variant.name] = pl.Series(in_order, dtype=pl.Int64)
    if not ranks or np.count_nonzero(standings.ranked) < 2:
        return None, Stability(leader=None, leaders=0, variants=0, upsets=0, skipped=skipped)

    table = pl.DataFrame(ranks)
    is_leader = standings.in_main_group & (standings.rank == 1)
    leaders = standings.rows.labels["forecaster"].filter(is_leader)
    upsets = sum(not column.eq_missing(1).all() for column in table.filter(is_leader))
    leader = leaders[0] if len(leaders) == 1 else None
    return table, Stability(leader, len(leaders), table.width, upsets, skipped)


def _rerank(standings: Standings, variant: Variant) -> Standings:
    """Rate everyone again under a variant."""
    prepared = standings.prepared
    if variant.protocol is not None:
        prepared = prepared.under(variant.protocol, comparing=True)
    if variant.timing:
        prepared = prepared.retimed(None, **variant.timing)
    return Standings.of(prepared, variant.method or standings.method, standings.min_coverage)


def _variants(standings: Standings) -> Iterator[Variant]:
    """List the other scorings, timings and methods."""
    yield from _scoring_variants(standings.prepared)
    yield from _timing_variants(standings.prepared)
    for method in METHODS.values():
        if method is not standings.method:
            yield Variant(f"--method {method.name}", method=method)


def _scoring_variants(prepared: Prepared) -> Iterator[Variant]:
    """List the other rules for probabilities, or switch the transform for numbers."""
    protocol, asked = prepared.protocol, prepared.asked
    if protocol.numeric and protocol.transform:
        yield Variant("no --transform", replace(asked, transform=None))
    elif protocol.numeric:
        transform = "symlog" if prepared.data.has_intervals else "log1p"
        yield Variant(f"--transform {transform}", replace(asked, transform=transform))
    else:
        for rule, floor in OTHER_RULES.items():
            if rule != protocol.rule:
                name = f"--rule {rule} --floor {floor}" if floor else f"--rule {rule}"
                yield Variant(name, replace(asked, rule=rule, floor=floor, scale=None, multi=None))


def _timing_variants(prepared: Prepared) -> Iterator[Variant]:
    """List the other timings that could change the ranks on this data."""
    protocol = prepared.protocol
    windows = prepared.windows.take(np.flatnonzero(prepared.in_play))
    scheduled = windows.closes < NEVER
    ended_early = (windows.end < windows.closes)[scheduled].any()
    # A form's entries and repeated samples do not stand through time.
    timed = prepared.timed and protocol.timing not in ("form", "samples")
    updated = prepared.updated_pairs > 0

    if timed and protocol.every != "continuous":
        yield Variant("--every continuous", timing={"every": "continuous"})
    if (timed or updated) and protocol.at != "first":
        yield Variant("--at first", timing={"at": "first"})
    if timed and scheduled.any() and protocol.at != "50%":
        yield Variant("--at 50%", timing={"at": "50%"})
    if updated and protocol.at != "last":
        yield Variant("--at last", timing={"at": "last"})
    by_time = protocol.every or (timed and not protocol.at)
    if by_time and ended_early and protocol.after_close != "stop":
        every = protocol.every or "continuous"
        yield Variant("--after-close stop", timing={"every": every, "after_close": "stop"})
