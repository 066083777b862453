"""The day-by-day platforms against their rules written out slowly, on random plain tables.

Times are in days. A row is (forecaster, start, chances of each outcome, withdrawal).
"""

import math
import random
from collections import defaultdict
from itertools import pairwise
from statistics import mean, median
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pytest import approx

import brierkit as bk

NEVER = 99


def drawn(rng, name):
    def quarters(low, high):
        return rng.randint(4 * low, 4 * high) / 4

    opens, width, rows = quarters(0, 2), rng.choice([2, 2, 3, 4]), []
    for who in "abcde"[: rng.randint(1, 5)]:
        for time in sorted({quarters(-1, 9) for _ in range(rng.randint(1, 5))}):
            chances = np.array([rng.randint(1, 20) for _ in range(width)])
            until = time + quarters(1, 3) if rng.random() < 0.15 else NEVER
            rows.append((who, time, chances / chances.sum(), until))
    closes, resolves = (opens + 0.25 + quarters(0, 9) for _ in range(2))
    facts = {"opens": opens, "closes": closes, "resolves": resolves}
    facts |= {"name": name, "outcome": rng.randrange(width)}
    return SimpleNamespace(**facts, facts=facts, rows=rows, width=width, end=min(closes, resolves))


def runs(q):
    """Each forecaster's (start, end, chances), oldest first."""
    found = defaultdict(list)
    for who, time, chances, until in q.rows:
        later = [row[1] for row in q.rows if row[0] == who and row[1] > time]
        found[who].append((time, min([until, *later]), chances))
    return found


def fatebook_day(forecasts, start, end):
    carried = [p for time, p in forecasts if time <= start][-1:]
    new = [(time, p) for time, p in forecasts if start <= time < end]
    if not new:
        return carried[0] if carried else None
    held = [(start, p) for p in carried] + new
    shares = [((b[0] - a[0]) / (end - start), a[1]) for a, b in pairwise(held)]
    return sum(w * p for w, p in shares) + (1 - sum(w for w, _ in shares)) * new[-1][1]


def fatebook(q):
    life, people = q.resolves - q.opens, runs(q)
    for option in range(q.width) if q.width > 2 else [1]:
        totals = defaultdict(lambda: np.zeros(2))
        for day in range(math.ceil(life)):
            start, end, losses = q.opens + day, min(q.opens + day + 1, q.resolves), {}
            for who, run in people.items():
                if (p := fatebook_day([(t, c[option]) for t, _, c in run], start, end)) is not None:
                    losses[who] = 2 * (p - (q.outcome == option)) ** 2
            for who, loss in losses.items():
                totals[who] += np.array([loss, loss - median(losses.values())]) * (end - start)
        for who, (score, relative) in totals.items():
            figures = score / life, relative / life if len(people) > 1 else None
            yield who, str(option) if q.width > 2 else None, figures


def good_judgment(q, ordinal=False, whole_first_day=False, first_of_day=False):
    days = range(math.ceil(q.opens) if whole_first_day else int(q.opens), int(q.end))
    truth, records = np.eye(q.width)[q.outcome], defaultdict(list)
    for day in days:
        losses = {}
        for who, run in runs(q).items():
            made = [c for start, _, c in run if first_of_day and int(start // 1) == day]
            for chances in (made or [c for start, end, c in run if start < day + 1 <= end])[:1]:
                splits = 2 * (np.cumsum(chances - truth) ** 2).sum() / (q.width - 1)
                losses[who] = splits if ordinal else ((chances - truth) ** 2).sum()
        for who, loss in losses.items():
            records[who].append((loss, loss - median(losses.values())))
    for who, record in records.items():
        losses, gaps = zip(*record, strict=True)
        yield who, None, (mean(losses), sum(gaps) / len(days))


def brier_fyi(q):
    markets, daily = {}, defaultdict(dict)
    for who, run in runs(q).items():
        run = [(start, min(end, q.end), c[q.outcome]) for start, end, c in run if start < q.end]
        if run and all(a[1] == b[0] for a, b in pairwise(run)):
            markets[who] = run
            for day in range(math.floor(run[0][0]), math.ceil(run[-1][1])):
                held = [max(min(end, day + 1) - max(start, day), 0) for start, end, _ in run]
                daily[who][day] = (1 - np.average([p for *_, p in run], weights=held)) ** 2
    firsts, lasts = (sorted(map(pick, daily.values())) for pick in (min, max))
    period = range(firsts[1], lasts[-2] + 1) if len(markets) > 1 else ()
    for who, run in markets.items():
        (p,) = (p for start, end, p in run if start <= (run[0][0] + run[-1][1]) / 2 < end)
        gaps = [
            loss - median(other[day] for other in daily.values() if day in other)
            for day, loss in daily[who].items()
            if day in period
        ]
        yield who, None, ((1 - p) ** 2, mean(gaps) if gaps else None)


@pytest.mark.parametrize(
    ("literal", "options"),
    [
        (fatebook, {}),
        (good_judgment, {}),
        (good_judgment, {"ordinal": True, "whole_first_day": True}),
        (good_judgment, {"first_of_day": True}),
        (brier_fyi, {}),
    ],
)
def test_against_the_rules_written_out(question, literal, options):
    rng, tables, expected = random.Random(0), [], {}
    for q in (drawn(rng, f"q{number}") for number in range(80)):
        rows = [(who, t, list(c) if q.width > 2 else c[1], until) for who, t, c, until in q.rows]
        tables.append(question(*rows, **q.facts))
        expected |= {(q.name, who, option): found for who, option, found in literal(q, **options)}
    table = pl.concat(tables, how="diagonal").sample(fraction=1, shuffle=True, seed=0)
    platform = literal.__name__.replace("_", "-")
    rows = bk.score(table, platform=platform, per_question=True, **options).rows.to_dicts()
    ours = {(row["question"], row["forecaster"], row.get("option")): row for row in rows}
    assert ours.keys() == expected.keys()
    for key, row in ours.items():
        tolerance = 1e-6 if literal is brier_fyi else 1e-12
        assert (row["score"], row["relative"]) == approx(expected[key], abs=tolerance)
