"""The peak memory of whole commands, on ten million rows that each make a cell."""

import polars as pl
from harness import FOLDER, Race, command, measured
from tournaments import in_turn, table

MILLION = 1_000_000
MOST_MB = 3_000
COMMANDS = {
    "score": (),
    "compare": ("--pair", "user0", "user1"),
    "horizons": (),
    "leaderboard": (),
    "calibration": (),
    "calibration --pooled": (),
    "report": ("-o", FOLDER / "report.html"),
}


def cells(millions=10, questions=10_000):
    """Each million rows is on questions of its own, which about 100 forecasters answer once."""
    turn = pl.format("user{}", pl.int_range(pl.len()).over("question"))
    parts = (
        table(MILLION, questions, 1, seed=n, first_question=n * questions) for n in range(millions)
    )
    return in_turn("cells.parquet", (rows.with_columns(forecaster=turn) for rows in parts))


def questions(millions=10):
    """One forecaster answers each question once."""
    parts = (
        table(MILLION, MILLION, 1, seed=n, first_question=n * MILLION) for n in range(millions)
    )
    return in_turn("questions.parquet", parts)


def peak_of(name, path, shape):
    run = command(*name.split(), path, *COMMANDS[name], "--rows-in-memory", MILLION)
    peak = measured(run)[1]
    verdict = " MISSED" * (peak > MOST_MB)
    return Race(f"{name}: {shape}, on disk (peak {peak / 1e3:.1f} GB{verdict})", run, {})


def races():
    path = cells()
    for name in COMMANDS:
        yield peak_of(name, path, "10M cells")
    path = questions()
    for name in ("score", "calibration", "report"):
        yield peak_of(name, path, "10M questions")
