"""`score`, with validation and intervals, against queries that compute the scores alone."""

from functools import partial

from harness import Race, command, python
from tournaments import duckdb_scores, polars_scores, saved

import brierkit as bk

SHAPES = {
    "1M rows": {},
    "1M rows, 10,000 forecasters": {"forecasters": 10_000},
    "1M rows, 100,000 forecasters": {"forecasters": 100_000},
    "1M rows on one question": {"questions": 1, "forecasters": 1_000},
    "1M questions, a row each": {"questions": 1_000_000},
    "1M rows, long text ids": {"prefix": "a long identifier that a platform might well use/" * 2},
}


def scores(path, **options):
    return bk.score(path, **({"every": "continuous"} | options)).rows["score"].to_numpy()


def races():
    for name, shape in SHAPES.items():
        path = saved(**shape)
        peers = {"DuckDB": partial(duckdb_scores, path), "Polars": partial(polars_scores, path)}
        yield Race(f"score: {name}", partial(scores, path), peers, 2)
    by_second, by_day = (partial(bk.score, saved(), every=step) for step in ("1s", "1d"))
    yield Race("score: a one-second grid", by_second, {"our daily grid": lambda: by_day() and None})
    small = command("score", saved(100, 20, 1, "csv"))
    yield Race(
        "command: 100 rows",
        small,
        {"importing Polars and NumPy": python("-c", "import polars, numpy")},
        0.4,
    )
