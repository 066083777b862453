"""Pooling a crowd. The peers give five plain scores: no weights, best member or intervals."""

from functools import partial

import numpy as np
import polars as pl
from harness import FOLDER, Race
from tournaments import saved

import brierkit as bk

PLAIN = ["mean", "median", "trimmed", "geometric", "extremized"]


def survey(questions=2000, forecasters=500):
    rng, path = np.random.default_rng(0), FOLDER / "survey.parquet"
    question, forecaster = np.indices((questions, forecasters)).reshape(2, -1)
    table = {
        "question": pl.Series(question).cast(pl.String),
        "forecaster": pl.Series(forecaster).cast(pl.String),
        "p": rng.uniform(0.01, 0.99, len(question)),
        "outcome": question % 2,
    }
    pl.DataFrame(table).sample(fraction=1, shuffle=True, seed=0).write_parquet(path)
    return path


def ours(path, **options):
    return bk.combine(path, **options).rows.filter(pl.col("method").is_in(PLAIN))["score"]


def pooled_scores(standing, moment):
    p, n = pl.col("p"), pl.len().cast(pl.Float64)
    log_odds = (p / (1 - p)).log().mean()
    factor = n * ((3 * n**2 - 3 * n + 1).sqrt() - 2) / (n**2 - n - 1)
    pools = standing.group_by(moment).agg(
        pl.first("outcome"),
        size=pl.len(),
        mean=p.mean(),
        median=p.median(),
        trimmed=p.sort().slice(pl.len() // 10, pl.len() - 2 * (pl.len() // 10)).mean(),
        geometric=1 / (1 + (-log_odds).exp()),
        extremized=1 / (1 + (-factor * log_odds).exp()),
    )
    losses = ((pl.col(PLAIN) - pl.col("outcome")) ** 2).mean()
    by_question = pools.filter(pl.col("size") > 1).group_by("question").agg(losses)
    return by_question.select(pl.mean(*PLAIN)).collect().row(0)


def once_with_polars(path):
    return pooled_scores(pl.scan_parquet(path), ["question"])


def daily_with_polars(path):
    def day(time):
        return ((time - pl.col("opens")).dt.total_microseconds() / 86_400e6).ceil().cast(pl.Int32)

    following = pl.col("time").shift(-1).over("question", "forecaster", order_by="time")
    days = pl.int_ranges(day(pl.col("time")), day(following.fill_null(pl.col("closes"))))
    grid = pl.scan_parquet(path).select("question", "p", "outcome", day=days).explode("day")
    return pooled_scores(grid.drop_nulls("day"), ["question", "day"])


def races():
    path = survey()
    peers = {"Polars": partial(once_with_polars, path)}
    yield Race("combine: 1M rows, no times", partial(ours, path), peers)
    path = saved()
    daily = partial(ours, path, every="1d", after_close="stop")
    yield Race("combine: 1M rows, daily", daily, {"Polars": partial(daily_with_polars, path)})
    yield Race("combine: 1M rows, at every moment", partial(ours, path), {})
