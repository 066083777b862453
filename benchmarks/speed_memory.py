"""The peak memory of whole commands, on ten million rows that each make a cell."""

import polars as pl
import pyarrow.parquet as pq
from harness import FOLDER, Race, command, measured
from tournaments import table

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
    path, writer = FOLDER / "cells.parquet", None
    turn = pl.format("user{}", pl.int_range(pl.len()).over("question"))
    for number in range(millions):
        rows = table(MILLION, questions, 1, seed=number, first_question=number * questions)
        rows = rows.with_columns(forecaster=turn).to_arrow()
        writer = writer or pq.ParquetWriter(path, rows.schema)
        writer.write_table(rows, row_group_size=MILLION // 8)
    writer.close()
    return path


def races():
    path = cells()
    for name, options in COMMANDS.items():
        run = command(*name.split(), path, *options, "--rows-in-memory", MILLION)
        peak = measured(run)[1]
        verdict = " MISSED" * (peak > MOST_MB)
        yield Race(f"{name}: 10M cells, on disk (peak {peak / 1e3:.1f} GB{verdict})", run, {})
