"""A daily score against the crowd's median, which the peers must expand into a grid."""

from functools import partial

import duckdb
import pandas as pd
from harness import Race
from tournaments import saved

import brierkit as bk


def crowd_scores(path):
    rows = bk.score(path, every="1d", reference="crowd", after_close="stop").rows
    return rows["reference_score"].to_numpy()


def with_duckdb(path):
    query = """
        WITH spans AS (
            SELECT question, forecaster, p, outcome,
                ceil(epoch(time - opens) / 86400)::INT AS first,
                ceil(epoch(lead(time, 1, closes) OVER pair - opens) / 86400)::INT AS stop
            FROM read_parquet(?)
            WINDOW pair AS (PARTITION BY question, forecaster ORDER BY time)
        ), grid AS MATERIALIZED (
            SELECT question, forecaster, p, outcome, unnest(range(first, stop)) AS day FROM spans
        ), crowd AS (
            SELECT question, day, median(p) AS median FROM grid GROUP BY ALL HAVING count(*) > 1
        ), cells AS (
            SELECT forecaster, avg((p - outcome) ** 2) AS own, avg((median - outcome) ** 2) AS crowd
            FROM grid JOIN crowd USING (question, day) GROUP BY question, forecaster
        )
        SELECT avg(own), avg(crowd) AS crowd FROM cells GROUP BY forecaster ORDER BY forecaster
    """
    return duckdb.execute(query, [str(path)]).fetchnumpy()["crowd"]


def with_pandas(path):
    made, pair = pd.read_parquet(path), ["question", "forecaster"]
    grid = made.drop_duplicates(pair)[[*pair, "opens", "closes"]]
    grid = grid.loc[grid.index.repeat((grid.closes - grid.opens).dt.days)]
    days = pd.to_timedelta(grid.groupby(level=0).cumcount(), "D")
    grid["time"] = (grid.opens + days).astype(made.time.dtype)
    standing = made[[*pair, "time", "p", "outcome"]].sort_values("time")
    grid = pd.merge_asof(grid.sort_values("time"), standing, on="time", by=pair).dropna()
    crowd = grid.groupby(["question", "time"]).p
    grid["own"] = (grid.p - grid.outcome) ** 2
    grid["crowd"] = (crowd.transform("median") - grid.outcome) ** 2
    cells = grid[crowd.transform("size") > 1].groupby(pair)[["own", "crowd"]].mean()
    return cells.groupby("forecaster").mean().crowd.to_numpy()


def races():
    path, name = saved(), "score: 1M rows, daily, against the crowd"
    yield Race(name, partial(crowd_scores, path), {"pandas": partial(with_pandas, path)}, 50)
