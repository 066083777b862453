"""Does the winner depend on the protocol? The same field under each other reasonable choice."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from brierkit.analyses.findings import Findings
from brierkit.analyses.leaderboard.methods import METHODS
from brierkit.analyses.leaderboard.standings import Standings
from brierkit.arrays import Ints
from brierkit.data import Note
from brierkit.engine import Prepared, Protocol, prepare
from brierkit.engine.windows import NEVER
from brierkit.errors import UsageError

LOG_FLOOR = 0.001


def stability(board: Findings, standings: Standings, asked: Protocol, order: Ints) -> Findings:
    """Add each row's rank under every variant. `order` gives the rows that the board shows."""
    rows, ranks, notes = standings.rows, {}, []
    for variant, rerank in _variants(standings, asked):
        try:
            other = rerank()
        except UsageError as error:
            notes.append(Note("variant_skipped", f"Not ranked under {variant}. {error}"))
            continue
        found = dict(zip(other.rows.keys[other.ranked], other.rank[other.ranked], strict=True))
        if found:
            ranks[variant] = pl.Series([found.get(key) for key in rows.keys], dtype=pl.Int64)
    if not ranks or np.count_nonzero(standings.ranked) < 2:
        return replace(board, notes=board.notes + notes)
    table = pl.DataFrame(ranks)
    first = standings.in_main_group & (standings.rank == 1)
    upset = [column.name for column in table.filter(first) if not column.eq_missing(1).all()]
    if np.count_nonzero(first) == 1:
        leader = rows.labels["forecaster"].filter(first)[0]
        subject = f"{leader} stays first"
    else:
        subject = "every leader stays first"
    verdict = (
        f"First place depends on the protocol: {subject} under {len(ranks) - len(upset)} of "
        f"{len(ranks)} other choices."
        if upset
        else f"First place does not depend on the protocol: {subject} under all {len(ranks)} "
        "other choices."
    )
    notes.append(Note("stability", f"Under the protocol above, {board.verdict}"))
    return replace(
        board,
        rows=board.rows.with_columns(stability=table[order].to_struct()),
        verdict=verdict,
        notes=board.notes + notes,
    )


def _variants(base: Standings, asked: Protocol) -> Iterator[tuple[str, Callable[[], Standings]]]:
    """Each changes one thing, and is named by the options that would choose it."""
    prepared, protocol = base.prepared, base.prepared.protocol
    name = next(name for name, method in METHODS.items() if method is base.method)

    def under(make: Callable[[], Prepared], method: str = name) -> Callable[[], Standings]:
        return lambda: Standings.of(make(), method, base.min_coverage)

    def ruled(changed: Protocol) -> Callable[[], Standings]:
        return under(partial(prepare, prepared.data, changed, comparing=True))

    if protocol.numeric:
        transform = None if protocol.transform else "log1p"
        label = "--transform log1p" if transform else "no --transform"
        yield label, ruled(replace(asked, transform=transform))
    else:
        plain = replace(asked, scale=None, multi=None, floor=None)
        for rule, floor in (("brier", None), ("log", LOG_FLOOR), ("spherical", None)):
            if rule != protocol.rule:
                label = f"--rule {rule} --floor {floor}" if floor else f"--rule {rule}"
                yield label, ruled(replace(plain, rule=rule, floor=floor))
    windows = prepared.windows.take(np.flatnonzero(prepared.in_play))
    scheduled = windows.closes < NEVER
    # A form's entries and repeated samples do not stand through time.
    timed = prepared.timed and protocol.timing not in ("form", "samples")
    every = protocol.every or ("continuous" if timed and not protocol.at else None)
    timings: list[tuple[dict[str, str], object]] = [
        ({"every": "continuous"}, timed),
        ({"at": "first"}, timed or prepared.updated_pairs),
        ({"at": "50%"}, timed and scheduled.any()),
        ({"at": "last"}, prepared.updated_pairs),
        ({"after_close": "stop"}, every and (windows.end < windows.closes)[scheduled].any()),
    ]
    for change, matters in timings:
        [(key, value)] = change.items()
        if matters and getattr(protocol, key) != value:
            kept = {"every": every} if key == "after_close" else {}
            yield (
                f"{Protocol.flag(key)} {value}",
                under(partial(prepared.retimed, None, **kept | change)),
            )
    for method in METHODS:
        if method != name:
            yield f"--method {method}", under(lambda: prepared, method)
