"""`calibration`, bands included, against the query that computes plain scores of the same rows."""

from functools import partial

import numpy as np
import polars as pl
from harness import FOLDER, Race, command
from tournaments import duckdb_scores, saved

import brierkit as bk

# The timing that has bands, and the one that the query computes.
TIMINGS = {"with bands": {"at": "last"}, "time-weighted": {"every": "continuous"}}
SHAPES = {
    "100 forecasters": {},
    "10,000 forecasters": {"forecasters": 10_000},
    "1M questions, one forecaster": {"questions": 1_000_000, "forecasters": 1},
}


def calibration(path, **options):
    rows = bk.calibration(path, **options).rows
    return rows["score"].to_numpy() if options.get("every") and rows.height > 1 else None


def contest(entrants=3_295, questions=50):
    """One answer each in whole percentages, as in a large yearly contest."""
    rng, path = np.random.default_rng(0), FOLDER / "contest.csv"
    chance, size = rng.beta(2, 2, questions), entrants * questions
    columns = {
        "forecaster": np.repeat(np.arange(entrants), questions),
        "question": np.tile(np.arange(questions), entrants),
        "p": (np.tile(chance, entrants) + rng.normal(0, 0.2, size)).clip(0.01, 0.99).round(2),
        "outcome": np.tile(rng.random(questions) < chance, entrants),
    }
    pl.DataFrame(columns).write_csv(path)
    return path


def races():
    for name, shape in SHAPES.items():
        path = saved(**shape)
        for timing, options in TIMINGS.items():
            ours, peers = (
                partial(calibration, path, **options),
                {"DuckDB": partial(duckdb_scores, path)},
            )
            yield Race(f"calibration: 1M rows, {name}, {timing}", ours, peers, 1 / 3)
    tiny = {"a file of 100 rows": command("calibration", saved(100, 100, 1, "csv"))}
    yield Race("calibration: 3,295 entrants", command("calibration", contest()), tiny, 1 / 3)
