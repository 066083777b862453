"""Wide input: hundreds of classes, a row for each option, and JSON Lines."""

import json
from functools import partial

import duckdb
import numpy as np
import polars as pl
from harness import FOLDER, Race
from sklearn.metrics import brier_score_loss

import brierkit as bk


def classifier(cases, classes):
    """The true classes, and the probabilities of a calibrated classifier."""
    random = np.random.default_rng(0)
    p = random.dirichlet(np.full(classes, 0.05), cases)
    y = (p.cumsum(axis=1) < random.random((cases, 1))).sum(axis=1)
    return np.minimum(y, classes - 1), p


def as_columns(y, p):
    names = [f"p_{number}" for number in range(p.shape[1])]
    return pl.DataFrame(p, schema=names).with_columns(outcome=y)


def as_lists(y, p):
    return pl.DataFrame({"probabilities": pl.Series(p).arr.to_list(), "outcome": y})


def json_lines(rows, text_bytes=0):
    """A record a line. With `text_bytes`, each has a model's reasoning, which no score needs."""
    random = np.random.default_rng(0)
    p = random.random(rows).round(3)
    outcome = (random.random(rows) < p).astype(int)
    text = "".join(random.choice(list("abcdefg "), rows + text_bytes))
    with (path := FOLDER / f"lines-{rows}-{text_bytes}.jsonl").open("w") as file:
        for row in range(rows):
            record = {"id": f"q{row}", "p": p[row], "outcome": int(outcome[row])}
            if text_bytes:
                record["reasoning"] = text[row : row + text_bytes]
            print(json.dumps(record), file=file)
    return path


def model_log(rows):
    """JSON Lines as a language model's harness writes them, with messages and token counts."""
    records = pl.read_ndjson(json_lines(rows, 1_000)).iter_rows(named=True)
    with (path := FOLDER / f"log-{rows}.jsonl").open("w") as file:
        for row, record in enumerate(records):
            record["messages"] = [{"role": "assistant", "content": record.pop("reasoning")}]
            record["usage"] = {"prompt_tokens": row % 900, "completion_tokens": 250}
            print(json.dumps(record), file=file)
    return path


def row_per_option(forecasts, options):
    random, path = np.random.default_rng(0), FOLDER / f"options-{forecasts}-{options}.parquet"
    forecast, option = np.divmod(np.arange(forecasts * options), options)
    question, forecaster = np.divmod(forecast, 20)
    columns = {
        "question": question,
        "forecaster": forecaster,
        "option": option,
        "outcome": question % options,
    }
    table = pl.DataFrame(columns).select(pl.format("id{}", name).alias(name) for name in columns)
    table.with_columns(p=random.dirichlet(np.ones(options), forecasts).ravel()).write_parquet(path)
    return path


def scores(*source):
    return bk.score(*source).rows["score"].to_numpy()


def calibrate(*source):
    bk.calibration(*source)


def duckdb_mean(path):
    query = "SELECT avg((p - outcome) ** 2) FROM read_ndjson(?)"
    return duckdb.execute(query, [str(path)]).fetchone()[0]


def duckdb_options(path):
    query = """
        SELECT sum((p - (option = outcome)::INT) ** 2) / count(DISTINCT question) AS score
        FROM read_parquet(?) GROUP BY forecaster ORDER BY forecaster
    """
    return duckdb.execute(query, [str(path)]).fetchnumpy()["score"]


def races():
    y, p = classifier(8_000, 800)
    peer = {"scikit-learn": partial(brier_score_loss, y, p, labels=np.arange(800))}
    yield Race("brier_score: 8,000 × 800 classes", partial(bk.brier_score, y, p), peer, 2)
    for shape, source in {
        "a column each": [as_columns(y, p)],
        "a column of lists": [as_lists(y, p)],
        "arrays": [y, p],
    }.items():
        yield Race(f"score: 8,000 × 800 classes, {shape}", partial(scores, *source), peer, 0.5)

    table = as_columns(*classifier(10_000, 1_000))
    peer = {"our score": partial(scores, table)}
    yield Race("calibration: 10,000 × 1,000 classes", partial(calibrate, table), peer)

    for name, path in {
        "1M JSON lines": json_lines(1_000_000),
        "50,000 JSON lines with 4 KB of unused text": json_lines(50_000, 4_000),
        "50,000 JSON lines with messages and usage": model_log(50_000),
    }.items():
        peer = {"DuckDB": partial(duckdb_mean, path)}
        yield Race(f"score: {name}", partial(scores, path), peer, 0.5)

    path = row_per_option(20_000, 50)
    peer = {"DuckDB": partial(duckdb_options, path)}
    yield Race(
        "score: 20,000 forecasts of 50 options, a row each", partial(scores, path), peer, 0.5
    )
