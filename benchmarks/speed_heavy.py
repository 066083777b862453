"""The peak memory of `score` on few but heavy rows. This needs about 6 GB of temporary disk."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
from harness import FOLDER, Race, measured

ROWS, CLASSES, TEXT_BYTES = 100_000, 1_000, 20_000
MOST_MB = 2_000


def long_lines():
    """JSON Lines whose records each carry a model's reasoning, and their Brier score."""
    random = np.random.default_rng(0)
    p = random.random(ROWS).round(3)
    outcome = (random.random(ROWS) < p).astype(int)
    text = "".join(random.choice(list("abcdefg "), ROWS + TEXT_BYTES))
    with (path := FOLDER / "long.jsonl").open("w") as file:
        for n in range(ROWS):
            record = {"id": n, "p": p[n], "outcome": int(outcome[n])}
            print(json.dumps(record | {"reasoning": text[n : n + TEXT_BYTES]}), file=file)
    return path, np.mean((p - outcome) ** 2)


def many_classes(as_list):
    """A Parquet file of one row group, as the usual writers make it, and its Brier score."""
    random = np.random.default_rng(0)
    p, outcome = random.dirichlet(np.ones(CLASSES), ROWS), random.integers(CLASSES, size=ROWS)
    if as_list:
        table = pl.Series("probabilities", p).arr.to_list().to_frame()
    else:
        table = pl.DataFrame(p, schema=[f"p_{n}" for n in range(CLASSES)])
    table.with_columns(outcome=outcome).write_parquet(path := FOLDER / "classes.parquet")
    return path, np.mean(np.einsum("ij,ij->i", p, p) - 2 * p[np.arange(ROWS), outcome] + 1)


def check_score(path, expected):
    """Run the command with no option that bears on reading or memory."""
    command = [sys.executable, "-m", "brierkit", "score", path, "--format", "json"]
    output = subprocess.run(command, check=True, capture_output=True).stdout
    np.testing.assert_allclose(json.loads(output)["rows"][0]["score"], expected, rtol=1e-9)


INPUTS = {
    "JSON lines of 20 KB": long_lines,
    "rows of 1,000 classes, as a list": partial(many_classes, as_list=True),
    "rows of 1,000 classes, as columns": partial(many_classes, as_list=False),
}


def races():
    for name, make in INPUTS.items():
        path, expected = make()
        run = partial(check_score, path, expected)
        peak = measured(run)[1]
        verdict = " MISSED" if peak > MOST_MB else ""
        yield Race(f"score: 100,000 {name} (peak {peak / 1e3:.1f} GB{verdict})", run, {})
        path.unlink()
