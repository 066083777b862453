"""Events that take several rows of a table, though no column is their id."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations

import numpy as np

from brierkit.readers.infer import headers, picks
from brierkit.readers.infer.columns import Column
from brierkit.readers.infer.groups import Groups
from brierkit.readers.infer.headers import UNNAMED

MOST_LABELS = 12  # columns that are tried as parts of a key
TELLING_REPEATS = 10  # of each of two outcomes, which chance seldom gives
FEWEST_RACES = 3
MOST_RUNNERS = 30  # on average
MINOR_RUNNERS = 0.05  # the chance in a race that may be left to runners who are not listed


def label_columns(columns: Sequence[Column]) -> list[str]:
    """Return the columns that may be a part of an event's name, and not of its result."""
    results = headers.STATISTIC | headers.POINTS | {"actual", "final"}
    found = []
    for column in columns:
        if column.says(results) or column.rank("outcome") < UNNAMED or column.is_lists:
            continue
        if column.is_numeric:
            if column.is_whole and (
                column.says(headers.IDENTIFIER | headers.PERIOD) or not column.subject
            ):
                found.append(column.name)
        elif column.series.n_unique() > 1 and not _is_answer(column):
            found.append(column.name)
    return found[:MOST_LABELS]


def _is_answer(column: Column) -> bool:
    """Say whether a column is a pick, rather than the name of a bet."""
    return picks.is_pick(column) and "name" not in column.words


def keys_of(
    labels: Sequence[str], longest: int = 2, day: Sequence[str] = ()
) -> Iterator[tuple[str, ...]]:
    """Yield each column, then each pair and so on. The columns of the `day` count as one."""
    parts: list[Sequence[str]] = [[name] for name in labels]
    if day:
        parts.append(day)
    for size in range(1, longest + 1):
        for some in combinations(parts, size):
            yield tuple(chain.from_iterable(some))


def race_key(groups: Groups, labels: Sequence[str], snapshots: Sequence[str]) -> tuple[str, ...]:
    """Return the columns that name a race: rows whose chances sum to 1, with one winner.

    `snapshots` are the columns of the time and the forecaster, under which a race may recur.
    """
    known = np.isfinite(groups.meanings) & ~np.isnan(groups.chances)
    chances, wins = groups.chances[known], groups.meanings[known]
    if wins.sum() < FEWEST_RACES or abs(chances.sum() / wins.sum() - 1) > 2 * MINOR_RUNNERS:
        return ()

    def share_balanced(key: Sequence[str], most_winners: float = np.inf) -> float:
        """In any set of whole races, the chances add up to the number of winners."""
        codes = groups.codes(key)[known]
        expected, winners = np.bincount(codes, chances), np.bincount(codes, wins)
        balanced = np.abs(expected - winners) <= MINOR_RUNNERS * winners
        return float((balanced & (winners >= 1) & (winners <= most_winners))[codes].mean())

    key: list[str] = []
    for name in sorted([*snapshots, *labels], key=lambda name: -groups.count([name])):
        if share_balanced([*key, name]) >= 0.8:
            key.append(name)
    if not key or share_balanced(key, 1) < 0.8 or 1.5 * groups.count(key) > len(groups):
        return ()
    # What names a runner recurs with the race, unlike the id of a row.
    runner = [
        name for name in labels if groups.varies([name], key) and not groups.is_unique([name])
    ]
    return _without_snapshots(groups, key, runner, snapshots)


def _without_snapshots(
    groups: Groups, key: list[str], runner: list[str], snapshots: Sequence[str]
) -> tuple[str, ...]:
    """Drop the columns, such as a date, under which the same runners have the same results."""
    fewest_first = sorted(key, key=lambda name: groups.count([name]))
    for name in sorted(fewest_first, key=lambda name: name not in snapshots):
        rest = [other for other in key if other != name]
        before, after = groups.count([*key, *runner]), groups.count([*rest, *runner])
        # A few races may have namesakes, but that is no reason to tell a race's dates apart.
        allowed = 0.1 if name in snapshots else 0
        if rest and 1.2 * after <= before and groups.contradicted([*rest, *runner]) <= allowed:
            key = rest
    for name in fewest_first:
        rest = [other for other in key if other != name]
        if rest and groups.count(rest) == groups.count(key):
            key = rest
    return tuple(name for name in groups.frame.columns if name in key)


def recurring_key(
    groups: Groups, labels: Sequence[str], snapshots: Sequence[str]
) -> tuple[str, ...]:
    """Return the columns that name an event which recurs under other dates or models.

    The rows of each such event have one outcome, too often for that to be chance.
    """
    for key in keys_of(labels, 3 if len(labels) <= 6 else 2):
        if groups.is_unique(key) or groups.contradicted(key):
            continue
        others = [name for name in labels if name not in key and not groups.is_unique([name])]
        told_apart = 10 * groups.count([*key, *snapshots, *others]) >= 9 * len(groups)
        if told_apart and _repeats_are_telling(groups, key):
            return key
    return ()


def _repeats_are_telling(groups: Groups, key: Sequence[str]) -> bool:
    """Say whether at least two outcomes each recur in several events, and often."""
    codes, outcomes = groups.codes(key), groups.outcomes
    telling = 0
    for outcome in np.unique(outcomes[outcomes >= 0])[:20]:
        rows = codes[outcomes == outcome]
        events = len(np.unique(rows))
        telling += events > 1 and len(rows) - events >= max(TELLING_REPEATS, events / 2)
    return telling > 1


def shared_key(
    groups: Groups, labels: Sequence[str], forecaster: Sequence[str], day: Sequence[str] = ()
) -> tuple[str, ...]:
    """Return the columns that name each case which several forecasters answered once each."""
    for key in keys_of(labels, day=day):
        recurs = 1.5 * groups.count(key) <= len(groups)
        if recurs and groups.is_unique([*key, *forecaster]):
            return key
    return ()
