"""Seeded tournaments of any shape, and the closed-form queries that score them."""

import functools

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
from harness import FOLDER

DAY = 86_400_000_000
START = 20_000 * DAY


def table(rows, questions, forecasters, seed=0, prefix="", first_question=0):
    """Unsorted rows with text ids. Each question runs for 30 to 120 days."""
    rng = np.random.default_rng(seed)
    question = rng.integers(questions, size=rows) if questions < rows else rng.permutation(rows)
    chance = rng.beta(2, 2, questions)
    opens = START + rng.integers(365, size=questions) * DAY
    length = rng.integers(30, 121, size=questions) * DAY
    return pl.DataFrame(
        {
            "question": question + first_question,
            "forecaster": rng.integers(forecasters, size=rows),
            "time": opens[question] + (rng.random(rows) * length[question]).astype(np.int64),
            "p": np.clip(chance[question] + rng.normal(0, 0.15, rows), 0.001, 0.999),
            "outcome": (rng.random(questions) < chance).astype(np.int8)[question],
            "opens": opens[question],
            "closes": (opens + length)[question],
        }
    ).with_columns(
        pl.format(prefix + "q{}", "question").alias("question"),
        pl.format(prefix + "user{}", "forecaster").alias("forecaster"),
        pl.col("time", "opens", "closes").cast(pl.Datetime("us")),
    )


@functools.cache
def saved(rows=1_000_000, questions=2_000, forecasters=100, suffix="parquet", prefix=""):
    path = FOLDER / f"{rows}-{questions}-{forecasters}-{len(prefix)}.{suffix}"
    getattr(table(rows, questions, forecasters, prefix=prefix), f"write_{suffix}")(path)
    return path


def in_turn(name, tables):
    """Tables as one Parquet file, of which only one is ever in memory."""
    path, writer = FOLDER / name, None
    for rows in map(pl.DataFrame.to_arrow, tables):
        writer = writer or pq.ParquetWriter(path, rows.schema)
        writer.write_table(rows, row_group_size=len(rows) // 8)
    writer.close()
    return path


def duckdb_scores(path):
    """Each forecaster's time-weighted score, by name."""
    query = """
        WITH spans AS (
            SELECT question, forecaster, (p - outcome) * (p - outcome) AS loss,
                epoch_us(lead(time, 1, closes) OVER pair) - epoch_us(time) AS length
            FROM read_parquet(?)
            WINDOW pair AS (PARTITION BY question, forecaster ORDER BY time)
        ), cells AS (
            SELECT forecaster, sum(loss * length) / sum(length) AS score
            FROM spans GROUP BY question, forecaster
        )
        SELECT avg(score) AS score FROM cells GROUP BY forecaster ORDER BY forecaster
    """
    return duckdb.execute(query, [str(path)]).fetchnumpy()["score"]


def polars_scores(path):
    pair = ["question", "forecaster"]
    last = pl.any_horizontal(pl.col(c).ne_missing(pl.col(c).shift(-1)) for c in pair)
    length = (
        pl.when(last).then("closes").otherwise(pl.col("time").shift(-1)) - pl.col("time")
    ).to_physical()
    loss = (pl.col("p") - pl.col("outcome")) ** 2
    return (
        pl.scan_parquet(path)
        .with_columns(
            pl.col("question").cast(pl.Categorical).to_physical(),
            pl.col("forecaster").cast(pl.Categorical),
        )
        .sort("question", pl.col("forecaster").to_physical(), "time")
        .select(*pair, length=length, area=loss * length)
        .group_by(pair)
        .agg(score=pl.col("area").sum() / pl.col("length").sum())
        .group_by("forecaster")
        .agg(pl.col("score").mean())
        .sort(pl.col("forecaster").cast(pl.String))
        .collect()["score"]
        .to_numpy()
    )
