"""`score`, with validation and intervals, against queries that compute the scores alone."""

from functools import partial

from harness import Race, command, python
from tournaments import duckdb_scores, polars_scores, saved

import brierkit as bk

MEAN_BRIER = """
import sys, pandas, sklearn.metrics
table = pandas.read_csv(sys.argv[1])
print(sklearn.metrics.brier_score_loss(table.outcome, table.p))
"""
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


def unchecked(function):
    def run():
        function()

    return run


def races():
    yield Race(
        "score: 1M rows", partial(scores, saved()), {"DuckDB": partial(duckdb_scores, saved())}, 2
    )
    for name, shape in SHAPES.items():
        path = saved(**shape)
        peers = {"DuckDB": partial(duckdb_scores, path), "Polars": partial(polars_scores, path)}
        yield Race(f"score: {name}", partial(scores, path), peers, 2)
    by_second, by_day = (partial(scores, saved(), every=step) for step in ("1s", "1d"))
    yield Race("score: a one-second grid", by_second, {"our daily grid": unchecked(by_day)})
    for analysis in (bk.score, bk.calibration, bk.leaderboard, bk.horizons):
        tenth = unchecked(partial(analysis, saved(100_000, 200)))
        name = f"{analysis.__name__}: 1M rows"
        yield Race(name, unchecked(partial(analysis, saved())), {"our 100,000 rows": tenth}, 1 / 12)
    small = saved(100, 20, 1, "csv")
    imports = {"importing Polars and NumPy": python("-c", "import polars, numpy")}
    yield Race("command: 100 rows", command("score", small), imports, 0.4)
    script = {"pandas and scikit-learn": python("-c", MEAN_BRIER, small)}
    yield Race("command: 100 rows", command("score", small), script, 2)
