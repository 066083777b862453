"""Ten and a hundred million rows. This needs about 15 GB of temporary disk."""

from functools import partial

import pyarrow.parquet as pq
from harness import FOLDER, Race, command
from speed_score import scores
from tournaments import duckdb_scores, polars_scores, saved, table

MILLION = 1_000_000


def large(millions):
    """Each million rows is on a thousand questions of its own, and makes 100,000 cells."""
    path, writer = FOLDER / f"{millions}M.parquet", None
    for number in range(millions):
        rows = table(MILLION, 1_000, 100, seed=number, first_question=number * 1_000).to_arrow()
        writer = writer or pq.ParquetWriter(path, rows.schema)
        writer.write_table(rows, row_group_size=MILLION // 8)
    writer.close()
    return path


def races():
    path = saved(10 * MILLION, 20_000)
    peers = {"DuckDB": partial(duckdb_scores, path), "Polars": partial(polars_scores, path)}
    yield Race("score: 10M rows", partial(scores, path), peers, 2)
    small, big = (command("score", large(n), "--rows-in-memory", MILLION) for n in (10, 100))
    yield Race("command: 100M rows, on disk", big, {"our 10M on disk": small}, 1 / 12)
