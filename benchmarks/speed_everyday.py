"""What most people bring: a column of probabilities and one of outcomes, or a large tournament.

The loop of small scores races a stated time. To race another version in the same run instead, set
BRIERKIT_BASELINE to its `src` folder.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl
from harness import Race
from model_diagnostics.scoring import SquaredError, decompose
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, roc_auc_score
from speed_crowd import crowd_scores, with_duckdb
from speed_score import scores
from tournaments import duckdb_scores, saved

import brierkit as bk

CALLS = 100  # in the loop
SECONDS_PER_CALL = 0.009  # of release 0.1.0
PARTS = ("miscalibration", "discrimination", "uncertainty", "score")
# Reads a table, and then runs the loop once for each line that it is sent.
BASELINE = f"""
import sys, json, polars, brierkit
table = polars.DataFrame(json.loads(input()))
for _ in sys.stdin:
    print([brierkit.score(table).rows["score"][0] for _ in range({CALLS})][-1], flush=True)
"""


def cases(size):
    rng = np.random.default_rng(0)
    p = rng.beta(2, 2, size)
    return (rng.random(size) < p).astype(np.int64), p


def score(*source):
    return bk.score(*source).rows["score"][0]


def printed_score(*source):
    result = bk.score(*source)
    repr(result)
    return result.rows["score"][0]


def calibration(*source):
    return bk.calibration(*source).rows.select(*PARTS, "auc").row(0)


def peers_calibration(y, p):
    calibration_curve(y, p, n_bins=10)
    parts = decompose(y, p, scoring_function=SquaredError())
    return *parts.select(PARTS).row(0), roc_auc_score(y, p)


def loop(table):
    return [score(table) for _ in range(CALLS)][-1]


@contextmanager
def baseline_loop(table):
    """The same loop under another version, in a process that has already started."""
    if "BRIERKIT_BASELINE" not in os.environ:
        yield {"release 0.1.0, as stated": CALLS * SECONDS_PER_CALL}
        return
    environment = os.environ | {"PYTHONPATH": os.environ["BRIERKIT_BASELINE"]}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", BASELINE]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        print(json.dumps(table.to_dict(as_series=False)), file=process.stdin)

        def run():
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield {"the baseline": run}


def races():
    y, p = cases(1_500_000)
    table = pl.DataFrame({"p": p, "outcome": y})
    sources = {"a table": (table,), "arrays": (y, p)}
    peer = {"scikit-learn": partial(brier_score_loss, y, p)}
    for name, source in sources.items():
        yield Race(f"score: 1.5M cases, {name}", partial(score, *source), peer, 1)
    yield Race("score: 1.5M cases, a table, printed", partial(printed_score, table), peer)
    peer = {"model-diagnostics and scikit-learn": partial(peers_calibration, y, p)}
    for name, source in sources.items():
        yield Race(f"calibration: 1.5M cases, {name}", partial(calibration, *source), peer, 2)

    small = table.head(100)
    with baseline_loop(small) as peer:
        yield Race(f"score: 100 rows, {CALLS} times", partial(loop, small), peer, 3)

    path = saved()
    peer = {"DuckDB": partial(with_duckdb, path)}
    yield Race("score: 1M rows, daily, against the crowd", partial(crowd_scores, path), peer, 10)
    path = saved(10_000_000, 20_000)
    yield Race(
        "score: 10M rows", partial(scores, path), {"DuckDB": partial(duckdb_scores, path)}, 3
    )
