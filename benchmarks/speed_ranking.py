"""`leaderboard` and `compare`, with their intervals, against a query for plain scores."""

from functools import partial

import numpy as np
import polars as pl
from harness import FOLDER, Race, command
from tournaments import duckdb_scores, saved

import brierkit as bk

SHAPES = {
    "10,000 forecasters": {"forecasters": 10_000},
    "100 forecasters": {},
    "100,000 forecasters": {"forecasters": 100_000},
    "ten to a question": {"questions": 100_000, "forecasters": 10_000},
    "one question": {"questions": 1, "forecasters": 1_000},
}


def unchecked(function, *arguments, **options):
    """The two sides do different work, so there are no answers to compare."""
    function(*arguments, **options)


def contest(entrants, questions):
    """A row for each entrant and a column for each question, in percent, with some skips."""
    rng = np.random.default_rng(0)
    names = [f"q{number}" for number in range(questions)]
    said = rng.integers(1, 100, (entrants, questions)).astype(float)
    said[rng.random(said.shape) < 0.08] = np.nan
    answers, outcomes = (FOLDER / f"{name}-{entrants}.csv" for name in ("answers", "outcomes"))
    table = pl.DataFrame(said, names).fill_nan(None).cast(pl.Int64)
    table.with_row_index("forecaster").write_csv(answers)
    pl.DataFrame({"question": names, "outcome": rng.integers(2, size=questions)}).write_csv(
        outcomes
    )
    wide = ["--wide", "questions", "--col", "p=q*", "--unit", "percent"]
    return command("leaderboard", answers, "--questions", outcomes, *wide)


def races():
    def against_duckdb(name, path, function, target=None, **options):
        peers = {"DuckDB, plain scores": partial(duckdb_scores, path)}
        return Race(name, partial(unchecked, function, path, **options), peers, target)

    for name, shape in SHAPES.items():
        yield against_duckdb(f"leaderboard: 1M rows, {name}", saved(**shape), bk.leaderboard, 0.5)
    for method in ("peer", "median-relative", "pairwise"):
        name = f"leaderboard: 1M rows, 100 forecasters, {method}"
        yield against_duckdb(name, saved(), bk.leaderboard, method=method)
    yield against_duckdb("compare: 1M rows", saved(questions=50_000, forecasters=2), bk.compare)
    tiny = {"our command on 4 entrants": contest(4, 10)}
    yield Race("leaderboard command: 3,295 entrants, 50 questions", contest(3_295, 50), tiny, 1 / 3)
